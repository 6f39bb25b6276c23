"""Schemas by id from a Confluent-compatible Schema Registry."""

import copy
import os
import re
import time
import uuid
from collections.abc import Callable, Mapping
from http import HTTPStatus
from math import inf
from typing import TypeVar
from urllib.parse import quote, unquote, urlsplit

import msgspec

from worker.decode.registry.schema_ids import ApicurioId, SchemaId
from worker.errors import ThetaError, UsageError
from worker.http_client import (
    Answer,
    HttpClient,
    NoAnswer,
    UntrustedCertificate,
    basic_authorization,
)

TOKEN_VARIABLE = "THETA_SCHEMA_REGISTRY_TOKEN"
# The worker must come back to Kafka well within its transaction timeout.
DEADLINE_S = 3.0

_MAX_ANSWER_BYTES = 8 << 20
_MAX_REFERENCES = 200
_MAX_KEPT_BYTES = 32 << 20
# Subject, version and schema not found. Any other 404 is a wrong URL, and says nothing of the id.
_NOT_FOUND_CODES = (40401, 40402, 40403)
# Karapace's words for an id that it lacks, and also for one that the user's ACLs do not cover.
_ABSENT_OR_HIDDEN = "Schema not found"
_CONTEXT_PREFIX = re.compile(r":\.[^:]*:")
_APICURIO_PATH = "/apis/ccompat/"
_ASK_AGAIN_S = 60.0

# Gives headers that may change, such as a token. Raises ThetaError if it cannot.
Login = Callable[[], Mapping[str, str]]
_Body = TypeVar("_Body")


class RegistryDown(ThetaError):
    """The registry gave no verdict. The records may be good, so wait and try again."""


class _Version(msgspec.Struct, frozen=True):
    subject: str
    version: int


class _Place(msgspec.Struct):
    context: str


class _Entry(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Version] | None = None
    # Each of these is in some answers only.
    subject: str | None = None
    id: int | None = None
    max_id: int | None = None


class _NotFound(msgspec.Struct):
    error_code: int
    message: str | None = None


class Schema(msgspec.Struct, frozen=True):
    # AVRO, JSON or PROTOBUF.
    kind: str
    # The schemas that it refers to, each after those it needs, and then itself.
    texts: tuple[str, ...]


class Registry:
    """Takes a user and password from the URL, or else a token from `login` or the environment.

    An id is unique only within a context. The registry finds the right one by `topic`'s subject.
    """

    def __init__(self, url: str, topic: str | None = None, login: Login = dict) -> None:
        try:
            parts = urlsplit(url)
            host, _ = parts.hostname, parts.port
        except ValueError:
            host = None
        # An @ after the host means that a password was cut in two, and part is taken as the host.
        if not host or parts.scheme not in ("http", "https") or "@" in "".join(parts[2:]):
            raise UsageError(
                "--schema-registry must look like https://[USER:PASSWORD@]HOST[:PORT], "
                "with any / ? or # in the password percent-encoded"
            )
        origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        self._url = origin + quote(parts.path.rstrip("/"), safe="/%:")
        self._name = f"the schema registry at {origin}"
        self._subject = f"{topic}-value" if topic else None
        self._headers = {"Accept": "application/vnd.schemaregistry.v1+json, application/json"}
        if authorization := _authorization(parts.username, parts.password):
            self._headers["Authorization"] = authorization
        self._login = login if parts.username is None else dict
        self._client: tuple[dict[str, str], HttpClient] | None = None
        # Until when the last answer holds, and that answer.
        self._lacks_subject = 0.0, False
        self._entries: dict[str, _Entry] = {}
        self._kept_bytes = 0
        self._deadline_s = 0.0

    @property
    def is_apicurio(self) -> bool:
        return _APICURIO_PATH in self._url

    def for_keys(self) -> "Registry":
        registry = copy.copy(self)
        registry._subject = self._subject and f"{self._subject.removesuffix('-value')}-key"  # noqa: SLF001
        return registry

    def lacks_subject(self) -> bool:
        """Whether it says that no schema was registered for the topic. Raises RegistryDown."""
        if self._subject and time.monotonic() >= self._lacks_subject[0]:
            self._deadline_s = time.monotonic() + DEADLINE_S
            status, body = self._answer_now(f"{_versions_path(self._subject)}?deleted=true")
            not_found = _decoded(body, _NotFound) if status == HTTPStatus.NOT_FOUND else None
            lacks = not_found is not None and not_found.error_code == _NOT_FOUND_CODES[0]
            self._lacks_subject = time.monotonic() + _ASK_AGAIN_S if lacks else inf, lacks
        return self._lacks_subject[1]

    def schema(self, schema_id: SchemaId) -> Schema | None:
        """None if the registry has no such schema. Blocks; raises RegistryDown."""
        self._deadline_s = time.monotonic() + DEADLINE_S
        if isinstance(schema_id, ApicurioId):
            return self._apicurio_schema(schema_id)
        # A GUID is the same in every context.
        is_guid = isinstance(schema_id, uuid.UUID)
        path = f"/schemas/{'guids' if is_guid else 'ids'}/{schema_id}"
        query = f"?subject={quote(self._subject, safe='')}" if self._subject and not is_guid else ""
        entry = self._entry(path + query)
        if isinstance(entry, _NotFound) and query:
            # Some registries look only under that subject, and a producer may name its own.
            query = ""
            entry = self._entry(path)
        if isinstance(entry, _NotFound):
            if (
                isinstance(schema_id, int)
                and self._is_logged_in
                and entry.message == _ABSENT_OR_HIDDEN
            ):
                self._require_not_hidden(schema_id)
            return None
        kind = entry.schema_type or "AVRO"
        if kind not in ("AVRO", "PROTOBUF"):
            return Schema(kind, ())
        subject = entry.subject
        if entry.references and subject is None and query:
            versions = self._if_allowed(f"{path}/versions{query}", list[_Version])
            subject = versions[0].subject if versions else None
        if entry.references and subject is None and is_guid:
            places = self._if_allowed(f"{path}/ids", list[_Place])
            subject = f":{places[0].context}:" if places and places[0].context != "." else None
        return Schema(kind, tuple(self._texts(entry, subject or "", set())))

    @property
    def _is_logged_in(self) -> bool:
        return self._client is not None and "Authorization" in self._client[0]

    def _apicurio_schema(self, schema_id: ApicurioId) -> Schema | None:
        """From its own API, since the ids of the compatible one may be of either kind."""
        root = self._url.partition(_APICURIO_PATH)[0]
        path = f"/apis/registry/v2/ids/{schema_id.kind}/{schema_id.number}?dereference=true"
        status, body = self._get(path, root)
        if status == HTTPStatus.NOT_FOUND and _decoded(body, _NotFound) is not None:
            return None
        if status != HTTPStatus.OK:
            raise RegistryDown(f"{self._name} answers with no schema (HTTP {status})")
        # Any other kind is found to be no Avro, and its records are then read as JSON or rejected.
        return Schema("AVRO", (body.decode(errors="replace"),))

    def _texts(self, entry: _Entry, subject: str, seen: set[str]) -> list[str]:
        """The schemas that `entry` needs, and then its own."""
        texts = []
        context = _CONTEXT_PREFIX.match(subject)
        for reference in entry.references or ():
            # A reference that names no context is in that of the schema which makes it.
            name = reference.subject
            if context and not _CONTEXT_PREFIX.match(name):
                name = context[0] + name
            path = f"{_versions_path(name)}/{reference.version}?deleted=true"
            if path in seen or len(seen) >= _MAX_REFERENCES:
                continue
            seen.add(path)
            referred = self._entry(path)
            # A registry does not let a schema be deleted while another refers to it.
            if isinstance(referred, _NotFound):
                raise RegistryDown(
                    f"{self._name} does not show the subject {name}, which a schema refers to: "
                    "let this user read it"
                )
            texts += self._texts(referred, name, seen)
        return [*texts, entry.schema]

    def _require_not_hidden(self, schema_id: int) -> None:
        """Believes "not found" only if the topic's schemas are visible, or the id is not issued."""
        if self._subject and self._if_allowed(
            f"{_versions_path(self._subject)}?deleted=true", list[int]
        ):
            return
        if (highest_id := self._highest_id()) is not None and schema_id > highest_id:
            return
        raise RegistryDown(
            f"{self._name} does not show schema {schema_id}, as happens where an ACL is missing: "
            f"let this user read the subject {self._subject or 'of the topic'}, "
            "or whichever the producer uses"
        )

    def _highest_id(self) -> int | None:
        """The registry tells it only beside a schema that this user may read."""
        subjects = self._if_allowed("/subjects", list[str])
        if not subjects:
            return None
        latest = self._if_allowed(f"{_versions_path(subjects[0])}/latest", _Entry)
        if latest is None:
            return None
        entry = self._if_allowed(f"/schemas/ids/{latest.id}?fetchMaxId=true", _Entry)
        return entry.max_id if entry else None

    def _entry(self, path: str) -> _Entry | _NotFound:
        if path in self._entries:
            return self._entries[path]
        status, body = self._get(path)
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise RegistryDown(
                f"{self._name} refuses us (HTTP {status}): "
                f"check USER:PASSWORD in the URL, {TOKEN_VARIABLE} or the bearer.auth properties, "
                "and what that user may read"
            )
        not_found = _decoded(body, _NotFound) if status == HTTPStatus.NOT_FOUND else None
        if not_found and not_found.error_code in _NOT_FOUND_CODES:
            return not_found
        entry = _decoded(body, _Entry) if status == HTTPStatus.OK else None
        if entry is None:
            raise RegistryDown(f"{self._name} answers with no schema (HTTP {status})")
        if self._kept_bytes > _MAX_KEPT_BYTES:
            self._entries, self._kept_bytes = {}, 0
        self._entries[path] = entry
        self._kept_bytes += len(body) + 1024
        return entry

    def _if_allowed(self, path: str, kind: type[_Body]) -> _Body | None:
        """None where the registry lacks the path, or keeps it from this user."""
        status, body = self._answer_now(path)
        return _decoded(body, kind) if status == HTTPStatus.OK else None

    def _answer_now(self, path: str) -> Answer:
        answer = self._get(path)
        status = answer.status
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
            raise RegistryDown(f"{self._name} cannot answer now (HTTP {status})")
        return answer

    def _get(self, path: str, root: str | None = None) -> Answer:
        left_s = max(self._deadline_s - time.monotonic(), 0.001)
        try:
            headers = {**self._headers, **self._login()}
        except ThetaError as error:
            raise RegistryDown(f"{self._name} needs a token, but {error}") from None
        if self._client is None or self._client[0] != headers:
            self._client = headers, HttpClient(headers, _MAX_ANSWER_BYTES)
        try:
            return self._client[1].call((root or self._url) + path, left_s)
        except UntrustedCertificate as error:
            raise RegistryDown(
                f"{self._name} {error}: set SSL_CERT_FILE to its authority's PEM file"
            ) from None
        except NoAnswer as error:
            raise RegistryDown(f"{self._name} {error}") from None


def _authorization(user: str | None, password: str | None) -> str | None:
    if user is not None:
        return basic_authorization(unquote(user), unquote(password or ""))
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise UsageError(f"{TOKEN_VARIABLE} has characters that no token has")
    return f"Bearer {token}" if token else None


def _versions_path(subject: str) -> str:
    return f"/subjects/{quote(subject, safe='')}/versions"


def _decoded(body: bytes, kind: type[_Body]) -> _Body | None:
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError):
        return None
