"""The one way in which Theta calls an HTTP server.

- HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY are honoured, and certificates are verified.
- A call ends by its deadline, however slowly the name resolves or the answer comes.
- No redirect is followed, since it would carry credentials elsewhere.
- A failure quotes nothing from the URL, the headers or the answer: each may hold a secret.
"""

import base64
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from typing import NamedTuple

from worker.errors import ThetaError


class NoAnswer(ThetaError):
    """The text follows the server's name in a sentence: "does not answer (…)"."""


class UntrustedCertificate(NoAnswer):
    """The server's certificate could not be verified."""


class Answer(NamedTuple):
    status: int
    body: bytes


def basic_authorization(user: str, password: str) -> str:
    login = f"{user}:{password}".encode(errors="surrogateescape")
    return f"Basic {base64.b64encode(login).decode()}"


class HttpClient:
    """Sends `headers` with every call. Without `tls`, it trusts the system's authorities."""

    def __init__(
        self, headers: Mapping[str, str], max_answer_bytes: int, tls: ssl.SSLContext | None = None
    ) -> None:
        # Uncompressed, so that the limit holds for what is kept in memory.
        self._headers = {**headers, "Accept-Encoding": "identity", "User-Agent": "theta"}
        self._max_answer_bytes = max_answer_bytes
        self._tls = tls or ssl.create_default_context()

    def call(self, url: str, timeout_s: float, body: bytes | None = None) -> Answer:
        """A GET, or a POST of `body`. Blocks. Any status is an answer; raises NoAnswer."""
        return self._exchange(url, timeout_s, body, wants_body=True)[0]

    def post(self, url: str, timeout_s: float, body: bytes) -> tuple[int, str]:
        """As `call`, but reads no body. Gives the status, and any Retry-After header."""
        answer, retry_after = self._exchange(url, timeout_s, body, wants_body=False)
        return answer.status, retry_after

    def _exchange(
        self, url: str, timeout_s: float, body: bytes | None, wants_body: bool
    ) -> tuple[Answer, str]:
        # Here, so that commands which call no server do not wait for the import.
        import httpx2

        deadline_s = time.monotonic() + timeout_s
        outcome: Future[tuple[Answer, str]] = Future()
        try:
            client = httpx2.Client(headers=self._headers, verify=self._tls, timeout=timeout_s)
        except (ImportError, ValueError, httpx2.InvalidURL):
            raise NoAnswer(
                "cannot be called: HTTP_PROXY, HTTPS_PROXY and ALL_PROXY must look like "
                "http://[USER:PASSWORD@]HOST:PORT"
            ) from None

        def exchange() -> None:
            try:
                with client.stream("GET" if body is None else "POST", url, content=body) as reply:
                    content = self._read(reply.iter_raw(), deadline_s) if wants_body else b""
                retry_after = reply.headers.get("Retry-After", "")
                outcome.set_result((Answer(reply.status_code, content), retry_after))
            except Exception as error:
                outcome.set_exception(error)

        # The library's timeout is for each read, and does not cover resolving the name. So the
        # exchange runs on a thread that can be left behind.
        try:
            with client:
                threading.Thread(target=exchange, name="http-client", daemon=True).start()
                return outcome.result(timeout_s)
        except NoAnswer:
            raise
        except (TimeoutError, httpx2.TimeoutException):
            raise NoAnswer(f"does not answer in time{_proxy_hint(url)}") from None
        except httpx2.ProxyError:
            raise NoAnswer(f"is refused by the proxy{_proxy_hint(url)}") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
            raise _explained(error, url) from None

    def _read(self, chunks: Iterator[bytes], deadline_s: float) -> bytes:
        content = bytearray()
        for chunk in chunks:
            content += chunk
            if len(content) > self._max_answer_bytes:
                raise NoAnswer(f"answers with more than {self._max_answer_bytes:,} bytes")
            if time.monotonic() > deadline_s:
                raise TimeoutError
        return bytes(content)


def _explained(error: BaseException, url: str) -> NoAnswer:
    """In the system's words for the first cause. The library's own may quote a header."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return UntrustedCertificate(
            f"has a certificate that is not trusted ({cause.verify_message})"
        )
    reason = cause.strerror if isinstance(cause, OSError) else None
    return NoAnswer(f"does not answer ({reason or type(error).__name__}){_proxy_hint(url)}")


def _proxy_hint(url: str) -> str:
    from urllib.request import getproxies

    names = sorted(getproxies().keys() & {url.partition(":")[0].lower(), "all"})
    return f"; {names[-1].upper()}_PROXY is set, and NO_PROXY bypasses it" if names else ""
