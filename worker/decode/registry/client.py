"""Schemas by id from a Confluent-compatible Schema Registry."""

import base64
import http.client
import os
import ssl
import time
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import msgspec

from worker.errors import ThetaError, UsageError

TOKEN_VARIABLE = "THETA_SCHEMA_REGISTRY_TOKEN"
# The worker must come back to Kafka well within its transaction timeout.
DEADLINE_S = 3.0

_MAX_ANSWER_BYTES = 8 << 20
_MAX_REFERENCES = 200
_MAX_KEPT_BYTES = 32 << 20
# Subject, version and schema not found. Any other 404 is a wrong URL, and says nothing of the id.
_NOT_FOUND = (40401, 40402, 40403)


class RegistryDown(ThetaError):
    """The registry gave no verdict. The records may be good, so wait and try again."""


class _Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class _Answer(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Reference] | None = None


class _Refusal(msgspec.Struct):
    error_code: int


class Schema(msgspec.Struct, frozen=True):
    # AVRO, JSON or PROTOBUF.
    kind: str
    # The schemas that it refers to, each after those it needs, and then itself.
    texts: tuple[str, ...]


class Registry:
    """Takes a user and password from the URL, or else a bearer token from the environment."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            host, self._port = parts.hostname, parts.port
        except ValueError:
            host = None
        # An @ after the host means that a password was cut in two, and part is taken as the host.
        if not host or parts.scheme not in ("http", "https") or "@" in "".join(parts[2:]):
            raise UsageError(
                "--schema-registry must look like https://[USER:PASSWORD@]HOST[:PORT], "
                "with any / ? or # in the password percent-encoded"
            )
        self._host, self._path = host, quote(parts.path.rstrip("/"), safe="/%:")
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._name = f"the schema registry at {parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        self._headers = {"Accept": "application/vnd.schemaregistry.v1+json, application/json"}
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if parts.username is not None:
            pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            self._headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        elif token:
            if not (token.isascii() and token.isprintable()):
                raise UsageError(f"{TOKEN_VARIABLE} has characters that no token has")
            self._headers["Authorization"] = f"Bearer {token}"
        self._answers: dict[str, _Answer] = {}
        self._kept_bytes = 0

    def schema(self, schema_id: int) -> Schema | None:
        """None if the registry says that it has none. Blocks; raises RegistryDown."""
        deadline_s = time.monotonic() + DEADLINE_S
        answer = self._get(f"/schemas/ids/{schema_id}", deadline_s)
        if answer is None:
            return None
        texts: list[str] = []
        seen: set[_Reference] = set()

        def add(answer: _Answer) -> None:
            for reference in answer.references or ():
                if reference not in seen and len(seen) < _MAX_REFERENCES:
                    seen.add(reference)
                    subject = quote(reference.subject, safe="")
                    path = f"/subjects/{subject}/versions/{reference.version}?deleted=true"
                    if found := self._get(path, deadline_s):
                        add(found)
            texts.append(answer.schema)

        kind = answer.schema_type or "AVRO"
        if kind == "AVRO":
            add(answer)
        return Schema(kind, tuple(texts))

    def _get(self, path: str, deadline_s: float) -> _Answer | None:
        if path in self._answers:
            return self._answers[path]
        try:
            status, body = self._request(path, deadline_s)
        except ssl.SSLCertVerificationError as error:
            raise RegistryDown(
                f"{self._name} has a certificate that is not trusted ({error.verify_message}): "
                "set SSL_CERT_FILE to its authority's PEM file"
            ) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise RegistryDown(f"{self._name} does not answer ({cause})") from None
        if status in (401, 403):
            raise RegistryDown(
                f"{self._name} refuses us (HTTP {status}): "
                f"check USER:PASSWORD in the URL, or {TOKEN_VARIABLE}"
            )
        refusal = _decoded(body, _Refusal) if status == 404 else None
        if refusal and refusal.error_code in _NOT_FOUND:
            return None
        answer: _Answer | None = _decoded(body, _Answer) if status == 200 else None
        if answer is None:
            raise RegistryDown(f"{self._name} answers with no schema (HTTP {status})")
        if self._kept_bytes > _MAX_KEPT_BYTES:
            self._answers, self._kept_bytes = {}, 0
        self._answers[path] = answer
        self._kept_bytes += len(body) + 1024
        return answer

    def _request(self, path: str, deadline_s: float) -> tuple[int, bytes]:
        """Follows no redirect, which would carry the credentials elsewhere."""
        left_s = max(deadline_s - time.monotonic(), 0.001)
        connection = (
            http.client.HTTPSConnection(self._host, self._port, timeout=left_s, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(self._host, self._port, timeout=left_s)
        )
        try:
            connection.request("GET", self._path + path, headers=self._headers)
            with connection.getresponse() as response:
                body = bytearray()
                while len(body) <= _MAX_ANSWER_BYTES and (more := response.read1(1 << 16)):
                    if time.monotonic() > deadline_s:
                        raise TimeoutError
                    body += more
                return response.status, bytes(body)
        finally:
            connection.close()


def _decoded(body: bytes, kind: type) -> Any:
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError):
        return None
