"""The envelope of all that Theta stores in Kafka for itself. See docs/storage.md."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import zstandard
from zstandard import ZstdError

from worker.errors import ThetaError
from worker.shards.ledger import START_AGAIN
from worker.storage.migrations import Header, read_header
from worker.storage.structures import FORMAT, NewerState

# Under the broker's default limit of a little over 1 MB, with room for the batch around it.
MAX_WRITTEN_BYTES = 900_000

MAGIC = b"\xce\xb8"  # θ in UTF-8
_PREFIX = struct.Struct("<2sHI")


def seal(header: msgspec.Struct, body: bytes | memoryview = b"") -> bytes:
    packed = msgspec.msgpack.encode(header)
    compressed = zstandard.compress(body, level=1) if len(body) else b""
    return b"".join([_PREFIX.pack(MAGIC, FORMAT, len(packed)), packed, compressed])


def open_header(record: bytes, kind: type[Header]) -> Header:
    with reading_stored():
        magic, version, header_bytes = _PREFIX.unpack_from(record)
        if magic != MAGIC or version < 1:
            raise ValueError("it was not written by Theta")
        if version > FORMAT:
            raise NewerState(f"format {version}")
        return read_header(record[_PREFIX.size : _PREFIX.size + header_bytes], version, kind)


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
    except (ValueError, TypeError, KeyError, OverflowError, struct.error, ZstdError) as error:
        if unknown := re.search("unknown (field `.*?`)", str(error)):
            raise NewerState(f"the {unknown[1]}") from None
        raise ThetaError(
            f"a record in the group's state or tallies topic cannot be read ({error}); "
            f"{START_AGAIN}"
        ) from None
