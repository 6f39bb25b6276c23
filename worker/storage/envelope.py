"""The envelope of all that Theta stores in Kafka for itself. See docs/storage.md."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec
import zstandard

from worker.errors import ThetaError
from worker.shards.ledger import START_AGAIN

VERSION = 1
# Under the broker's default limit of a little over 1 MB, with room for the batch around it.
MAX_RECORD_BYTES = 900_000

_MAGIC = b"\xce\xb8"  # θ in UTF-8
_PREFIX = struct.Struct("<2sHI")
Header = TypeVar("Header")


def seal(header: msgspec.Struct, body: bytes | memoryview = b"") -> bytes:
    packed = msgspec.msgpack.encode(header)
    compressed = zstandard.compress(body, level=1) if len(body) else b""
    return b"".join([_PREFIX.pack(_MAGIC, VERSION, len(packed)), packed, compressed])


def open_header(record: bytes, kind: type[Header]) -> Header:
    with reading_stored():
        magic, version, header_bytes = _PREFIX.unpack_from(record)
        if magic != _MAGIC:
            raise ValueError("it was not written by Theta")
        if version > VERSION:
            raise ThetaError(
                f"the group's state has format {version}, from a newer release of Theta; "
                f"this release reads up to format {VERSION}, so upgrade it"
            )
        return msgspec.msgpack.decode(record[_PREFIX.size :][:header_bytes], type=kind)


def open_body(record: bytes, into: memoryview) -> None:
    """Fill `into` with the body, which must have just that size."""
    with reading_stored():
        compressed = record[_PREFIX.size + _PREFIX.unpack_from(record)[2] :]
        body = zstandard.ZstdDecompressor().stream_reader(compressed)
        if len(into) and (body.readinto(into) != len(into) or body.read(1)):
            raise ValueError("its size is not what its header says")


@contextmanager
def reading_stored() -> Iterator[None]:
    try:
        yield
    except (ValueError, OverflowError, struct.error, zstandard.ZstdError) as error:
        raise ThetaError(
            f"a record in the group's state or tallies topic cannot be read ({error}); "
            f"{START_AGAIN}"
        ) from None
