"""Varints: Protobuf's, and the zigzag ones of Kafka's records and of Avro."""

from worker.kernels.arrays import Bytes
from worker.kernels.byte_access import byte_at, inlined

_LOW_63_BITS = 2**63 - 1
_MOST_BYTES = 10


@inlined
def unzigzag(bits: int) -> int:
    return (bits >> 1 & _LOW_63_BITS) ^ -(bits & 1)


@inlined
def unsigned_varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The number at `at`, and where it ends: past `end` if it is cut short or too long.

    A start past `end` gives an end past `end`, so one check can follow a run of reads.
    """
    if at >= end:
        return 0, end + 1
    bits = byte = byte_at(data, at)
    shift = 0
    while byte >= 0x80:
        at, shift = at + 1, shift + 7
        if at >= end or shift > 63:
            return 0, end + 1
        byte = byte_at(data, at)
        # Taking 1 away clears the mark that the byte before left here.
        bits += (byte - 1) << shift
    return bits, at + 1


@inlined
def varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The same for a zigzag one."""
    bits, at = unsigned_varint(data, at, end)
    return unzigzag(bits), at


def read_varint(data: bytes | memoryview, at: int) -> tuple[int, int]:
    """A zigzag varint and its end, outside kernels. Raises IndexError if it is cut short."""
    bits = 0
    for count, byte in enumerate(data[at : at + _MOST_BYTES]):
        bits |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return unzigzag(bits), at + count + 1
    raise IndexError


@inlined
def sized(data: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """Bytes after their length, -1 for null: their start, length and end, as `varint` gives it."""
    length, at = varint(data, at, end)
    if length < -1 or length > end - at:
        return at, 0, end + 1
    return at, length, at + max(length, 0)
