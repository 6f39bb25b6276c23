"""Kernels that walk Kafka's record batches (magic 2) and split them into columns.

The layout is at https://kafka.apache.org/documentation/#recordbatch. Nothing in it is trusted.
"""

import numpy as np

from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import (
    byte_at,
    index,
    inlined,
    int16_at,
    int32_at,
    int64_at,
    subroutine,
)
from worker.kernels.crc import crc32c
from worker.kernels.jit import kernel
from worker.kernels.varints import sized, unzigzag, varint

# Where each part of a batch's header is.
_LENGTH, _EPOCH, _MAGIC, _CRC, _ATTRIBUTES, _LAST_DELTA = 8, 12, 16, 17, 21, 23
_FIRST_TIME, _MAX_TIME, _PRODUCER, _COUNT, HEADER_BYTES = 27, 35, 43, 57, 61
_CODEC_BITS, _LOG_APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20
_LAST_CODEC = 4
_MAX_OFFSET = 2**62
_NOT_SMALL = 1 << 14
_OVERRUN_BYTES = 16

# How serializers that keep a value's schema id out of the value begin their headers.
_CONFLUENT_NAME = np.frombuffer(b"__value_schema_id", np.uint8)
# Then globalId, contentId, contentHash or artifactId, whichever the producer is set to write.
_APICURIO_NAME = np.frombuffer(b"apicurio.value.", np.uint8)
# The same for a key's.
_CONFLUENT_KEY_NAME = np.frombuffer(b"__key_schema_id", np.uint8)
_APICURIO_KEY_NAME = np.frombuffer(b"apicurio.key.", np.uint8)
_OF_VALUE, _OF_KEY = 1, 2
_AZURE_NAME = np.frombuffer(b"content-type", np.uint8)
_AZURE_VALUE = np.frombuffer(b"avro/binary+", np.uint8)

# The index has a row for each batch: where its header is, where its records lie, and its kind.
AT, START, END, KIND, FIRST_OFFSET, LAST_OFFSET = range(6)
# A kind from 0 up is a codec. A dropped batch gives no records, but its CRC is still checked:
# damage could be what makes it look like one to drop.
DROPPED, BAD_HEADER, OLD_MAGIC, BAD_CRC, UNKNOWN_CODEC, BAD_RECORD = range(-1, -7, -1)


@inlined
def _is_aborted(
    raw: Bytes, at: int, last_offset: int, aborted: Ints, begun: int, open_count: int
) -> tuple[bool, int, int]:
    """Follows aborted transactions from their first offset to their producer's next marker.

    `aborted` has rows of producer and first offset, by offset. The first `begun` have been reached,
    and the producers of those still open are moved to the first `open_count` rows.
    """
    while begun < len(aborted) and aborted[begun, 1] <= last_offset:
        aborted[open_count, 0] = aborted[begun, 0]
        begun, open_count = begun + 1, open_count + 1
    attributes, found = int16_at(raw, at + _ATTRIBUTES), False
    for row in range(open_count - 1, -1, -1):
        if aborted[row, 0] == int64_at(raw, at + _PRODUCER):
            found = attributes & _TRANSACTIONAL != 0
            if attributes & _CONTROL:
                open_count -= 1
                aborted[row, 0] = aborted[open_count, 0]
    return found, begun, open_count


@kernel()
def walk(raw: Bytes, fetch_offset: int, aborted: Ints, batches: Ints) -> tuple[int, int, int]:
    """Fills `batches`, or stops when it is full.

    Returns how many there are, the next offset and the last leader epoch.
    """
    at = count = begun = open_count = 0
    next_offset, previous_last, epoch = fetch_offset, -1, -1
    while at + _EPOCH <= len(raw) and count < len(batches):
        first, end = int64_at(raw, at), at + _EPOCH + int32_at(raw, at + _LENGTH)
        if end > len(raw):
            break
        last, kind = first, BAD_HEADER
        if end > at + _MAGIC and byte_at(raw, at + _MAGIC) < 2:
            kind = OLD_MAGIC
        elif end >= at + HEADER_BYTES:
            last += max(int32_at(raw, at + _LAST_DELTA), 0)
            # A damaged last offset must not reach over the next batch, or that would be lost too.
            if end + _LENGTH <= len(raw) and first < int64_at(raw, end) <= last:
                last = int64_at(raw, end) - 1
            attributes = int16_at(raw, at + _ATTRIBUTES)
            is_aborted, begun, open_count = _is_aborted(raw, at, last, aborted, begun, open_count)
            kind, epoch = attributes & _CODEC_BITS, int32_at(raw, at + _EPOCH)
            if is_aborted or attributes & _CONTROL or last < fetch_offset:
                kind = DROPPED
            if byte_at(raw, at + _MAGIC) != 2:
                kind = BAD_HEADER
        if not previous_last < first < _MAX_OFFSET:
            first = last = next_offset
            kind = BAD_HEADER
        has_no_length = end < at + HEADER_BYTES and kind != OLD_MAGIC
        # Nothing after it can be found, so passing over it must at least move the next fetch on.
        if has_no_length:
            last = max(last, next_offset)
        batches[count, AT], batches[count, START] = at, at + HEADER_BYTES
        batches[count, END], batches[count, KIND] = end, kind
        batches[count, FIRST_OFFSET], batches[count, LAST_OFFSET] = first, last
        count += 1
        next_offset, previous_last = max(next_offset, last + 1), last
        if has_no_length:
            break
        at = end
    return count, next_offset, epoch


@kernel()
def check_run(raw: Bytes, batches: Ints, first: int, most_bytes: int) -> tuple[int, bool]:
    """Checks CRCs from batch `first` on, while batches are all compressed or all not.

    Returns where it stopped, and whether they are compressed. It stops at a faulty one too, and
    gives it the fault as its kind.
    """
    compressed = plain = False
    for row in range(first, len(batches)):
        at, end, kind = batches[row, AT], batches[row, END], batches[row, KIND]
        if kind < DROPPED or (kind > 0 and plain) or (kind == 0 and compressed):
            return row, compressed
        if at - batches[first, AT] > most_bytes:
            return row, compressed
        if crc32c(raw, at + _ATTRIBUTES, end) != int32_at(raw, at + _CRC) & 0xFFFFFFFF:
            batches[row, KIND] = BAD_CRC
            return row, compressed
        if kind > _LAST_CODEC:
            batches[row, KIND] = UNKNOWN_CODEC
            return row, compressed
        compressed, plain = compressed or kind > 0, plain or kind == 0
    return len(batches), compressed


@inlined
def _small(data: Bytes, at: int) -> tuple[int, int]:
    """A varint's bits, still zigzag, and its end. They reach _NOT_SMALL past two bytes."""
    bits = byte_at(data, at)
    if bits < 0x80:
        return bits, at + 1
    return bits & 0x7F | byte_at(data, at + 1) << 7, at + 2


@inlined
def _read_one(data: Bytes, at: int, end: int, column: int, spans: Int32s, numbers: Ints) -> int:
    """Does the work of `_read_any` if the record has small numbers and no headers; else gives -1.

    A record is read before it is checked, so _OVERRUN_BYTES must follow `end`.
    """
    length, key_start = _small(data, at)
    record_end, i = key_start + (length >> 1), index(column)
    if record_end > end or length & (_NOT_SMALL | 1):
        return -1
    delta_ms, key_start = _small(data, key_start + 1)
    delta, key_start = _small(data, key_start)
    key_bits, key_start = _small(data, key_start)
    key_end = key_start + (key_bits >> 1)
    if key_end > record_end or (delta_ms | delta | key_bits) >= _NOT_SMALL:
        return -1
    numbers[0, i], numbers[1, i] = unzigzag(delta_ms), unzigzag(delta)
    spans[0, i], spans[1, i] = key_start, unzigzag(key_bits)
    value_bits, value_start = _small(data, key_end)
    spans[2, i], spans[3, i] = value_start, unzigzag(value_bits)
    if value_start + (value_bits >> 1) + 1 != record_end or byte_at(data, record_end - 1):
        return -1
    if value_bits >= _NOT_SMALL or min(unzigzag(key_bits), unzigzag(value_bits)) < -1:
        return -1
    return record_end


@subroutine
def _read_usual(
    data: Bytes, at: int, end: int, count: int, stop: int, spans: Int32s, numbers: Ints
) -> tuple[int, int]:
    """Reads a batch's records for as long as `_read_one` can."""
    end = min(end, len(data) - _OVERRUN_BYTES)
    while count < stop and at < end:
        record_end = _read_one(data, at, end, count, spans, numbers)
        if record_end < 0:
            break
        at, count = record_end, count + 1
    return at, count


@subroutine
def _read_singles(
    raw: Bytes, data: Bytes, batches: Ints, row: int, count: int, spans: Int32s, numbers: Ints
) -> tuple[int, int]:
    """Reads batches for as long as each is one usual record, as from a producer that is not busy.

    Gives the new `row` and `count`.
    """
    while row < len(batches) and count < spans.shape[1]:
        batch = batches[index(row)]
        header, at, end, i = batch[AT], batch[START], batch[END], index(count)
        if batch[KIND] < 0 or not at < end <= len(data) - _OVERRUN_BYTES:
            break
        if int32_at(raw, header + _COUNT) != 1:
            break
        if _read_one(data, at, end, count, spans, numbers) != end or numbers[1, i]:
            break
        if int16_at(raw, header + _ATTRIBUTES) & _LOG_APPEND_TIME:
            numbers[0, i] = int64_at(raw, header + _MAX_TIME)
        else:
            numbers[0, i] += int64_at(raw, header + _FIRST_TIME)
        numbers[1, i] = batch[FIRST_OFFSET]
        row, count = row + 1, count + 1
    return row, count


@inlined
def _begins_with(data: Bytes, start: int, length: int, prefix: Bytes) -> bool:
    if length < len(prefix):
        return False
    same = 0
    while same < len(prefix) and byte_at(data, start + same) == byte_at(prefix, same):
        same += 1
    return same == len(prefix)


@inlined
def _names_schema(data: Bytes, name: int, name_length: int, value: int, value_length: int) -> int:
    """Whose schema id the header with its name and value at these places holds, or 0."""
    if name_length == len(_CONFLUENT_NAME) and _begins_with(
        data, name, name_length, _CONFLUENT_NAME
    ):
        return _OF_VALUE
    if name_length == len(_AZURE_NAME) and _begins_with(data, name, name_length, _AZURE_NAME):
        return _OF_VALUE if _begins_with(data, value, value_length, _AZURE_VALUE) else 0
    if _begins_with(data, name, name_length, _APICURIO_NAME):
        return _OF_VALUE
    if _begins_with(data, name, name_length, _CONFLUENT_KEY_NAME):
        return _OF_KEY
    return _OF_KEY if _begins_with(data, name, name_length, _APICURIO_KEY_NAME) else 0


@subroutine
def _read_any(
    data: Bytes, at: int, end: int, i: int, spans: Int32s, numbers: Ints
) -> tuple[int, int]:
    """Puts one record in column `i`, its time and offset as deltas.

    Gives its end, or -1, and whose schemas its headers name.
    """
    length, at = varint(data, at, end)
    if length < 1 or length > end - at:
        return -1, 0
    end = at + length
    numbers[0, i], at = varint(data, at + 1, end)
    numbers[1, i], at = varint(data, at, end)
    for part in range(0, 4, 2):
        spans[part, i], spans[part + 1, i], at = sized(data, at, end)
    header_count, at = varint(data, at, end)
    schemas = 0
    while header_count > 0 and at <= end:
        name, name_length, at = sized(data, at, end)
        value, value_length, at = sized(data, at if name_length >= 0 else end, end)
        schemas |= _names_schema(data, name, name_length, value, value_length)
        header_count -= 1
    return (end if at == end and header_count == 0 else -1), schemas


@kernel()
def split(
    raw: Bytes, data: Bytes, batches: Ints, row: int, done: int,
    spans: Int32s, numbers: Ints, with_schema: Ints,
) -> tuple[int, int, bool, int, int]:  # fmt: skip
    """Reads records from `data` until the columns are full, `done` records into batch `row`.

    `spans` gets the keys' starts and lengths, then the values'; `numbers` gets the times and
    offsets; `with_schema` lists the records that have a schema id in a header. Returns how many it
    read, how many it listed, whether a header named a key's schema, and the `row` and `done` to go
    on from; a batch's START follows the reading. It stops before a malformed batch, and gives it
    the kind BAD_RECORD.
    """
    count, listed, has_key_schema, room = 0, 0, False, spans.shape[1]
    while row < len(batches) and count < room:
        batch = batches[index(row)]
        header, at, end, first = batch[AT], batch[START], batch[END], count
        if batch[KIND] == DROPPED:
            row += 1
            continue
        record_count, listed_before = int32_at(raw, header + _COUNT), listed
        stop = min(room, count + record_count - done)
        while count < stop and at >= 0:
            at, count = _read_usual(data, at, end, count, stop, spans, numbers)
            if count < stop:
                at, schemas = _read_any(data, at, end, count, spans, numbers)
                with_schema[index(listed)] = count
                count, listed = count + 1, listed + (schemas & _OF_VALUE)
                has_key_schema |= schemas & _OF_KEY != 0
        done, batch[START] = done + count - first, at

        is_appended = int16_at(raw, header + _ATTRIBUTES) & _LOG_APPEND_TIME != 0
        first_ms = int64_at(raw, header + (_MAX_TIME if is_appended else _FIRST_TIME))
        first_offset, last_delta = batch[FIRST_OFFSET], batch[LAST_OFFSET] - batch[FIRST_OFFSET]
        times_ms, offsets, stray = numbers[0, first:count], numbers[1, first:count], 0
        for i in range(len(offsets)):
            stray |= offsets[i] | (last_delta - offsets[i])
            offsets[i] += first_offset
            times_ms[i] = first_ms + (0 if is_appended else times_ms[i])
        if at < 0 or stray < 0 or (done >= record_count and (at != end or record_count < 0)):
            batch[KIND] = BAD_RECORD
            return first, listed_before, has_key_schema, row, done
        if done == record_count:
            row, done = row + 1, 0
            if record_count == 1:
                row, count = _read_singles(raw, data, batches, row, count, spans, numbers)
    return count, listed, has_key_schema, row, done
