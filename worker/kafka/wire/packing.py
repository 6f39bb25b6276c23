"""Columns of keys and values as the records of Kafka batches, with no Python object for each."""

import gzip
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from worker.kernels.arrays import Bytes, Int32s
from worker.kernels.byte_access import copy, inlined, item, subroutine
from worker.kernels.jit import kernel
from worker.kernels.texts import MISSING, Texts

_BATCH_BYTES = 512 << 10
_MAX_VARINT_BYTES = 5
# For a record's own varints, and for what `copy` may write past its span.
_RECORD_OVERHEAD_BYTES = 64
_NO_HEADERS = Texts.of([])


class Packed(NamedTuple):
    """What follows a batch's header. All its records have the batch's timestamp."""

    record_count: int
    data: memoryview
    is_gzipped: bool = False

    def gzipped(self) -> "Packed":
        """Gzip is the one codec that every service and client takes. Level 1 is its fastest."""
        data = gzip.compress(self.data, compresslevel=1, mtime=0)
        return Packed(self.record_count, memoryview(data), is_gzipped=True)


def pack(keys: Texts, values: Texts, headers: Texts = _NO_HEADERS) -> Iterator[Packed]:
    """Only a batch of one record can be larger than 512 KB. A MISSING key or value is null.

    `headers` holds name, value, name, value…, equally many for each record. A header whose value
    is MISSING is left out.
    """
    if not keys.size:
        return
    header_bytes = (headers.lengths.reshape(keys.size, -1) + _MAX_VARINT_BYTES).sum(axis=1)
    largest_bytes = int((keys.lengths + values.lengths + header_bytes).max())
    done = 0
    while done < keys.size:
        data = np.empty(max(_BATCH_BYTES, largest_bytes) + _RECORD_OVERHEAD_BYTES, np.uint8)
        count, size_bytes = _pack(
            *keys.read_only(), *values.read_only(), *headers.read_only(), done, data
        )
        yield Packed(count, data.data[:size_bytes])
        done += count


@inlined
def _width(number: int) -> int:
    width = 1
    while number >= 1 << 7 * width - 1:
        width += 1
    return width


@inlined
def _put(number: int, data: Bytes, at: int) -> int:
    """Writes a zigzag varint, and gives its end."""
    bits = number << 1 ^ number >> 63
    while bits >= 0x80:
        data[at] = bits & 0x7F | 0x80
        bits, at = bits >> 7, at + 1
    data[at] = bits
    return at + 1


@inlined
def _text_bytes(lengths: Int32s, i: int) -> int:
    return _width(item(lengths, i)) + max(item(lengths, i), 0)


@subroutine
def _put_text(texts: Bytes, starts: Int32s, lengths: Int32s, i: int, data: Bytes, at: int) -> int:
    length = item(lengths, i)
    at = _put(length, data, at)
    copy(texts, item(starts, i), length, data, at)
    return at + max(length, 0)


@kernel()
def _pack(
    keys: Bytes, key_starts: Int32s, key_lengths: Int32s,
    values: Bytes, value_starts: Int32s, value_lengths: Int32s,
    headers: Bytes, header_starts: Int32s, header_lengths: Int32s, first: int, data: Bytes,
) -> tuple[int, int]:  # fmt: skip
    texts_per_record, at = len(header_starts) // len(key_starts), 0
    for row in range(first, len(key_starts)):
        count, header_count = row - first, 0
        names = range(row * texts_per_record, (row + 1) * texts_per_record, 2)
        size = 2 + _width(count) + _text_bytes(key_lengths, row) + _text_bytes(value_lengths, row)
        for name in names:
            if header_lengths[name + 1] != MISSING:
                size += _text_bytes(header_lengths, name) + _text_bytes(header_lengths, name + 1)
                header_count += 1
        size += _width(header_count)
        if count and at + _width(size) + size > _BATCH_BYTES:
            return count, at
        at = _put(size, data, at)
        # No attributes, and no time after the batch's.
        data[at] = data[at + 1] = 0
        at = _put_text(keys, key_starts, key_lengths, row, data, _put(count, data, at + 2))
        at = _put_text(values, value_starts, value_lengths, row, data, at)
        at = _put(header_count, data, at)
        for name in names:
            if header_lengths[name + 1] != MISSING:
                at = _put_text(headers, header_starts, header_lengths, name, data, at)
                at = _put_text(headers, header_starts, header_lengths, name + 1, data, at)
    return len(key_starts) - first, at
