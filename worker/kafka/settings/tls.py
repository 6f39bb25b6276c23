"""TLS contexts from client properties. Certificates and keys are PEM, in files or inline."""

import os
import re
import shlex
import ssl
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from worker.errors import UsageError
from worker.kafka.settings.properties import Properties
from worker.kafka.settings.sources import read_text

MAX_IDENTITY_BYTES = 60_000  # What a pipe holds.
_BLOCK = re.compile(r"-----BEGIN ([A-Z0-9 ]{1,40})-----((?:[^-]|-(?!-))*+)-----END \1-----")


def client_context(properties: Properties) -> ssl.SSLContext:
    context = trusting_context(properties, "ssl.ca")
    if properties.get("ssl.endpoint.identification.algorithm", "https") != "https":
        context.check_hostname = False
    if properties.get("enable.ssl.certificate.verification") == "false":
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if properties.get("ssl.enabled.protocols", "").strip() == "TLSv1.3":
        context.minimum_version = ssl.TLSVersion.TLSv1_3
    _load_identity(context, properties)
    return context


def trusting_context(properties: Properties, store: str) -> ssl.SSLContext:
    """Trusts the authorities in `store`.pem or `store`.location; with neither, the system's."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    location = properties.get(f"{store}.location", "")
    if location and os.path.isdir(location):  # noqa: PTH112 - Path's raises on a long name
        context.load_verify_locations(capath=location)
    elif location != "probe" and (authorities := _pem(properties, store)):
        try:
            context.load_verify_locations(cadata=authorities)
        except ssl.SSLError:
            raise UsageError(f"{store} (the truststore) holds no readable certificate") from None
    else:
        context.load_default_certs()
    return context


def _load_identity(context: ssl.SSLContext, properties: Properties) -> None:
    both = _pem(properties, "ssl.keystore")
    chain = _pem(properties, "ssl.certificate") or both
    key = _pem(properties, "ssl.key") or both or chain
    if not key:
        return
    if "CERTIFICATE" not in chain or "PRIVATE KEY" not in key:
        raise UsageError(
            "mutual TLS needs both a certificate and its key: "
            "set ssl.certificate.location and ssl.key.location"
        )
    # An empty password fails on an encrypted key, where none would prompt on the terminal.
    password = properties.get("ssl.key.password", "")
    try:
        with _as_file(chain) as chain_file, _as_file(key) as key_file:
            context.load_cert_chain(chain_file, key_file, password)
    except (OSError, ValueError):
        cause = "ssl.key.password does not open it" if "ENCRYPTED" in key else "it is damaged"
        raise UsageError(
            f"cannot use the client's TLS key: {cause}, or it does not belong to the certificate"
        ) from None


def _pem(properties: Properties, store: str) -> str:
    """The PEM blocks given inline or in a file; empty if neither is set."""
    if inline := properties.get(f"{store}.pem"):
        if blocks := _blocks(inline.replace("\\n", "\n")):
            return blocks
        raise UsageError(f"{store}.pem is not PEM text, from -----BEGIN to -----END")
    location = properties.get(f"{store}.location")
    if not location:
        return ""
    if "-----" in location or len(location) > 1000:
        raise UsageError(f"{store}.location takes a path; PEM text goes in {store}.pem")
    if blocks := _blocks(read_text(Path(location), f"{location} ({store}.location)")):
        return blocks
    raise UsageError(
        f"{location} is not PEM, and Theta cannot read Java keystores (JKS or PKCS12). Convert it: "
        f"keytool -importkeystore -srckeystore {shlex.quote(location)} -destkeystore store.p12 "
        "-deststoretype PKCS12 && openssl pkcs12 -in store.p12 -out store.pem"
    )


def _blocks(text: str) -> str:
    """Laid out for OpenSSL: in Java's properties files, PEM has lost its line breaks."""
    blocks = []
    for label, body in _BLOCK.findall(text):
        has_headers = ":" in body
        lines = body.strip() if has_headers else textwrap.fill("".join(body.split()), 64)
        blocks.append(f"-----BEGIN {label}-----\n{lines}\n-----END {label}-----\n")
    return "".join(blocks).encode("ascii", "replace").decode()


@contextmanager
def _as_file(pem: str) -> Iterator[str]:
    """Python loads keys only by path. A pipe gives one, and keeps the key off the disk."""
    if len(pem) > MAX_IDENTITY_BYTES:
        raise UsageError(f"the client's TLS chain is past the limit of {MAX_IDENTITY_BYTES} bytes")
    reader, writer = os.pipe()
    try:
        with os.fdopen(writer, "w") as pipe:
            pipe.write(pem)
        yield f"/dev/fd/{reader}"
    finally:
        os.close(reader)
