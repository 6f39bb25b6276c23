"""Which partition a record is sent to, as Java's producer chooses by its key."""

from collections.abc import Iterator

import numpy as np

from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import byte_at, index, inlined, item
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts

_SEED, _MULTIPLIER, _32_BITS = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF


def rows_by_partition(keys: Texts, partition_count: int, turn: int) -> Iterator[tuple[int, Ints]]:
    """Each partition that gets any rows, and those in their order.

    Records with no key take turns, so that the partitions' event times advance together. `turn`
    is how many records came before these.
    """
    partitions, rows = np.empty(keys.size, np.int32), np.empty(keys.size, np.int64)
    ends = np.zeros(partition_count, np.int64)
    _sort(*keys.read_only(), turn, partitions, rows, ends)
    sizes = np.diff(ends, prepend=0)
    for partition in np.flatnonzero(sizes).tolist():
        yield partition, rows[ends[partition] - sizes[partition] : ends[partition]]


@inlined
def _little_endian(data: Bytes, start: int, length: int) -> int:
    number = 0
    for place in range(length):
        number |= byte_at(data, start + place) << 8 * place
    return number


@inlined
def _murmur2(data: Bytes, start: int, length: int) -> int:
    hashed, tail = _SEED ^ length, start + length - length % 4
    for at in range(start, tail, 4):
        word = _little_endian(data, at, 4) * _MULTIPLIER & _32_BITS
        word = (word ^ word >> 24) * _MULTIPLIER & _32_BITS
        hashed = hashed * _MULTIPLIER & _32_BITS ^ word
    if length % 4:
        hashed = (hashed ^ _little_endian(data, tail, length % 4)) * _MULTIPLIER & _32_BITS
    hashed = (hashed ^ hashed >> 13) * _MULTIPLIER & _32_BITS
    return hashed ^ hashed >> 15


@kernel()
def _sort(
    keys: Bytes, starts: Int32s, lengths: Int32s, turn: int,
    partitions: Int32s, rows: Ints, ends: Ints,
) -> None:  # fmt: skip
    """A counting sort. `ends` holds each partition's count, then its start, and at last its end."""
    turn %= len(ends)
    for row in range(len(starts)):
        partition = turn
        if lengths[row] >= 0:
            hashed = _murmur2(keys, item(starts, row), item(lengths, row))
            partition = (hashed & 0x7FFFFFFF) % len(ends)
        partitions[row] = partition
        ends[index(partition)] += 1
        turn = turn + 1 if turn + 1 < len(ends) else 0
    start = 0
    for partition in range(len(ends)):
        ends[partition], start = start, start + ends[partition]
    for row in range(len(starts)):
        place = index(item(partitions, row))
        rows[index(ends[place])] = row
        ends[place] += 1
