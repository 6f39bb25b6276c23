"""OAUTHBEARER tokens, from OAuth 2's client credentials grant (RFC 6749, section 4.4)."""

import re
import threading
import time
from urllib.parse import urlencode

import msgspec
from kafka.net.sasl.oauth import AbstractTokenProvider  # noqa: TID251 - documented as public

from worker.errors import ThetaError, UsageError
from worker.http_client import HttpClient, NoAnswer, basic_authorization
from worker.kafka.settings.properties import OAUTH, Properties
from worker.kafka.settings.tls import trusting_context

# A token is fetched on a client's I/O thread, which must be back before its session times out.
TIMEOUT_S = 4
MAX_ANSWER_BYTES = 1 << 20
RENEW_AT_SHARE = 0.8


class NoToken(ThetaError):
    """The token endpoint gave no token."""


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """One for all of a process's clients, so that they share a token."""

    def __init__(self, properties: Properties) -> None:
        for name in ("token.endpoint.url", "client.id", "client.secret"):
            if not properties.get(OAUTH + name):
                raise UsageError(f"OAUTHBEARER needs {OAUTH}{name}")
        url = properties[OAUTH + "token.endpoint.url"]
        address = re.fullmatch(r"https?://([\w.:\[\]-]+)([/?][!-~]*)?", url, re.ASCII)
        if address is None:
            raise UsageError(f"{OAUTH}token.endpoint.url must be like https://HOST/PATH")
        self._url, self._host = url, address[1]
        self._extensions = _extensions(properties.get(OAUTH + "extensions", ""))

        form = {"grant_type": "client_credentials"}
        if scope := properties.get(OAUTH + "scope"):
            form["scope"] = scope
        self._form = urlencode(form).encode()
        # Not URL-encoded first: Java's client and librdkafka send them as they are.
        login = properties[OAUTH + "client.id"], properties[OAUTH + "client.secret"]
        headers = {
            "Authorization": basic_authorization(*login),
            "Accept": "application/json",
            "Content-Type": "application/x-www-form-urlencoded",
        }
        tls = trusting_context(properties, "https.ca")
        self._client = HttpClient(headers, MAX_ANSWER_BYTES, tls)

        self._lock = threading.Lock()
        self._token = ""
        self._renew_at_s = self._expires_at_s = 0.0

    def token(self) -> str:
        with self._lock:
            # The wall clock, since tokens also age while a machine sleeps.
            now_s = time.time()
            if now_s >= self._renew_at_s:
                try:
                    grant = self._fetch()
                except NoToken:
                    if time.time() >= self._expires_at_s:
                        raise
                else:
                    self._token = grant.access_token
                    self._renew_at_s = now_s + RENEW_AT_SHARE * grant.expires_in
                    self._expires_at_s = now_s + grant.expires_in
            return self._token

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def _fetch(self) -> _Grant:
        name = f"the token endpoint at {self._host}"
        try:
            status, body = self._client.call(self._url, TIMEOUT_S, self._form)
        except NoAnswer as error:
            raise NoToken(f"{name} {error}") from None
        if status in (400, 401, 403):
            raise NoToken(
                f"{name} answered HTTP {status}; check {OAUTH}client.id, client.secret and scope"
            )
        if status >= 300:
            raise NoToken(f"{name} answered HTTP {status}")
        try:
            return msgspec.json.decode(body, type=_Grant, strict=False)
        except (ValueError, RecursionError):
            raise NoToken(f"{name} did not answer with an access token") from None


def _extensions(text: str) -> dict[str, str]:
    pairs = [part.strip().partition("=") for part in text.split(",") if part.strip()]
    if not all(name.isalpha() and value and value.isprintable() for name, _, value in pairs):
        raise UsageError(f"{OAUTH}extensions must be NAME=VALUE[,NAME=VALUE]")
    return {name: value for name, _, value in pairs}
