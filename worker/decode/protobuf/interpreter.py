"""A kernel that reads Protobuf records by a compiled message, and spells out the wanted fields.

Fields come in any order, or not at all, and a later one replaces an earlier. So a record is first
read into slots, by a table of entries, and then the slots are spelled, by a table of outputs.
The encoding is at https://protobuf.dev/programming-guides/encoding/.
"""

from worker.count import values
from worker.count.reasons import Reason, Verdicts
from worker.count.times.iso_and_epoch import write_digits
from worker.decode.extracts import store
from worker.decode.typed.spelling import (
    DATE_BYTES,
    INSTANT,
    MOST_SPELLED_BYTES,
    PACKED_INSTANT,
    begin_decimal,
    spell_long,
    spell_time,
    spell_unsigned,
)
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import byte_at, copy, index, inlined, item, same_bytes, subroutine
from worker.kernels.jit import kernel
from worker.kernels.texts import MISSING, NESTED
from worker.kernels.varints import unsigned_varint, unzigzag

# Wire types.
VARINT, FIXED64, SIZED, GROUP, GROUP_END, FIXED32 = range(6)
NONE = ANY_WIRE = -1

(
    # An entry is a field's number and wire type, and the slot that gets it.
    NUMBER, WIRE, SLOT,
    # For a message to be entered: its own entries.
    FIRST, STOP,
    # For a member of a oneof: the slot that says which is set, and this one's name. For a map's
    # entry: NONE, and the key that is wanted. Either empties the slots that it replaces.
    CASE_SLOT, NAME, CLEAR_FIRST, CLEAR_STOP,
    # For the list that is exploded: the program that reads its items.
    ITEM_PROGRAM,
) = range(10)  # fmt: skip
# A slot says whether it is set, and has a number, or a start and a length.
IS_SET, VALUE, LENGTH = range(3)
SLOT_WIDTH = 4
# An output spells a slot, if the slot of the message around it is set. With ABSENT it says what an
# unset slot gives: ZERO, NULL, MISSING or a constant.
OPERATION, FROM_SLOT, GUARD_SLOT, ABSENT, ARGUMENT, WANTED, LOOSE = range(7)
OUTPUT_WIDTH = 7
ZERO = -9
(
    TEXT, INT32, INT64, UINT32, UINT64, SINT32, SINT64, FLOAT, DOUBLE,
    # The argument is the first of its rows of symbols << 32 | the end of them.
    BOOL, ENUM,
    # The slot has a constant; the argument is a length that stands for no text.
    CONSTANT, NO_TEXT,
    # The argument is the first of the slots of this message's fields.
    TIMESTAMP, PACKED_TIMESTAMP, DURATION, DATE, DECIMAL,
) = range(18)  # fmt: skip

_MALFORMED = int(Reason.MALFORMED_PROTOBUF)
_MARK, _FLOAT, _DOUBLE = values.NUMBER_MARK, values.FLOAT, values.DOUBLE
_DASH = ord("-")
_LOW_32_BITS = 0xFFFFFFFF
_MOST_SECONDS, _MOST_DURATION_SECONDS = 1 << 40, 9 * 10**9
_KEY_TAG = 1 << 3 | SIZED


@inlined
def _int32(number: int) -> int:
    return (number & _LOW_32_BITS ^ 1 << 31) - (1 << 31)


@inlined
def _value(data: Bytes, wire: int, at: int, end: int) -> tuple[int, int, int]:
    """A number, or a start and a length; and its end, which is past `end` if it is not whole."""
    if wire in (VARINT, SIZED):
        number, at = unsigned_varint(data, at, end)
        if wire == VARINT:
            return number, 0, at
        return at, number, at + number if 0 <= number <= end - at else end + 1
    width, number = 8 if wire == FIXED64 else 4, 0
    if wire not in (FIXED64, FIXED32) or at + width > end:
        return 0, 0, end + 1
    for place in range(width):
        number |= byte_at(data, at + place) << 8 * place
    return number, 0, at + width


@subroutine
def _group_end(data: Bytes, at: int, end: int) -> int:
    depth = 1
    while depth and at <= end:
        tag, at = unsigned_varint(data, at, end)
        if tag & 7 in (GROUP, GROUP_END):
            depth += 1 if tag & 7 == GROUP else -1
        else:
            at = _value(data, tag & 7, at, end)[2]
    return at


@subroutine
def _has_key(data: Bytes, at: int, end: int, out: Bytes, key_start: int, key_length: int) -> bool:
    has_key = False
    while at < end:
        tag, at = unsigned_varint(data, at, end)
        start, length, at = _value(data, tag & 7, at, end)
        if tag == _KEY_TAG and at <= end:
            has_key = length == key_length and same_bytes(data, start, out, key_start, length)
    return has_key


@inlined
def _symbol(symbols: Ints, rows: int, number: int) -> int:
    """Its constant, or NONE. The rows are by number."""
    first, stop = rows >> 32, rows & _LOW_32_BITS
    low, high = first, stop
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if symbols[index(middle), 0] < number else (low, middle)
    return symbols[index(low), 1] if low < stop and symbols[index(low), 0] == number else NONE


@subroutine
def _spell_message(data: Bytes, operation: int, fields: Ints, out: Bytes, at: int) -> int:
    first, second = fields[0, VALUE], _int32(fields[1, VALUE])
    if operation <= PACKED_TIMESTAMP:
        kind = INSTANT if operation == TIMESTAMP else PACKED_INSTANT
        seconds = min(max(first, -_MOST_SECONDS), _MOST_SECONDS)
        return spell_time(kind, seconds * 1000 + second // 10**6, 1, out, at)
    if operation == DURATION:
        seconds = min(max(first, -_MOST_DURATION_SECONDS), _MOST_DURATION_SECONDS)
        length = begin_decimal(9, out, at)
        for place in range(8):
            out[at + length + place] = (seconds * 10**9 + second) >> 56 - 8 * place & 0xFF
        return length + 8
    third = fields[2, VALUE]
    if operation == DATE:
        if not (0 <= first <= 9999 and 0 <= second <= 99 and 0 <= third <= 99):
            return NESTED
        write_digits(first * 10**6 + second * 10**3 + third, DATE_BYTES, out, at)
        out[at + 4] = out[at + 7] = _DASH
        return DATE_BYTES
    if not 0 <= third <= 0xFF:
        return NESTED
    length = begin_decimal(third, out, at)
    out[at + length] = 0
    copy(data, first, fields[0, LENGTH], out, at + length)
    return int(length + max(fields[0, LENGTH], 1))


@subroutine
def _spell_number(operation: int, number: int, out: Bytes, at: int) -> int:
    if operation in (FLOAT, DOUBLE):
        out[at], out[at + 1] = _MARK, _FLOAT if operation == FLOAT else _DOUBLE
        for place in range(8):
            out[at + 2 + place] = number >> 8 * place & 0xFF
        return 6 if operation == FLOAT else 10
    if operation == UINT64:
        return spell_unsigned(number, out, at)
    if operation in (UINT32, SINT32):
        number &= _LOW_32_BITS
    if operation in (SINT32, SINT64):
        number = unzigzag(number)
    return spell_long(_int32(number) if operation in (INT32, ENUM) else number, out, at)


@inlined
def _read(
    data: Bytes, record: int, at: int, end: int, entries: Ints, slots: Ints, slot_count: int,
    out: Bytes, constants_at: int, items: Int32s, item_count: int,
) -> int:  # fmt: skip
    """Fills the slots. Gives the new `item_count`, or NONE if the record is malformed.

    Entry 0 is for the record itself. The slots past `slot_count` are a stack.
    """
    first, stop, depth = entries[0, FIRST], entries[0, STOP], slot_count
    # An item of a list comes without its tag.
    tag = entries[0, NUMBER] << 3 | entries[0, WIRE]
    while at < end or depth > slot_count:
        if at == end:
            depth -= 1
            first, stop, end = (
                slots[index(depth), 0],
                slots[index(depth), 1],
                slots[index(depth), 2],
            )
            continue
        if tag == 0:
            tag, at = unsigned_varint(data, at, end)
        number, wire, start, tag = tag >> 3, tag & 7, at, 0
        if wire == GROUP:
            value, length, at = 0, 0, _group_end(data, at, end)
        else:
            value, length, at = _value(data, wire, at, end)
        if at > end or not 0 < number < 1 << 29:
            return NONE
        for row in range(first, stop):
            entry = entries[index(row)]
            if entry[NUMBER] != number:
                continue
            if entry[ITEM_PROGRAM] != NONE:
                # Numbers may be packed, one after another in a single field.
                if wire != entry[WIRE] and wire != SIZED:
                    return NONE
                start = start if wire == entry[WIRE] else value
                while start < at:
                    item_end = _value(data, entry[WIRE], start, at)[2]
                    if item_end > at:
                        return NONE
                    listed = items[item_count]
                    listed[0], listed[1], listed[2] = record, start, item_end - start
                    listed[3], item_count, start = entry[ITEM_PROGRAM], item_count + 1, item_end
                continue
            # The library would take the default, but this record is of some other message.
            if entry[WIRE] not in (wire, ANY_WIRE):
                return NONE
            name, case = entry[NAME], entry[CASE_SLOT]
            if name != NONE:
                key_start, key_length = constants_at + (name >> 32), name & _LOW_32_BITS
                if case == NONE and not _has_key(data, value, at, out, key_start, key_length):
                    continue
                if case == NONE or slots[case, VALUE] != name:
                    _clear(slots, entry[CLEAR_FIRST], entry[CLEAR_STOP])
                if case != NONE:
                    slots[case, IS_SET], slots[case, VALUE] = 1, name
            slot = slots[index(entry[SLOT])]
            slot[IS_SET], slot[VALUE], slot[LENGTH] = 1, value, length
            if entry[STOP] > entry[FIRST]:
                slots[depth, 0], slots[depth, 1], slots[depth, 2] = first, stop, end
                first, stop, depth, at, end = entry[FIRST], entry[STOP], depth + 1, value, at
            break
    return item_count


@inlined
def _clear(slots: Ints, first: int, stop: int) -> None:
    for slot in range(first, stop):
        for column in range(SLOT_WIDTH):
            slots[index(slot), column] = 0


@kernel()
def run(
    data: Bytes, record_starts: Int32s, record_lengths: Int32s, records: Ints, done: int,
    entries: Ints, outputs: Ints, symbols: Ints, slots: Ints, constants_at: int,
    items: Int32s, item_count: int,
    starts: Int32s, lengths: Int32s, out: Bytes, used: int, verdicts: Verdicts,
) -> tuple[int, int, int]:  # fmt: skip
    """Reads `records[done:]` while `out` has room. Returns the new `done`, `used` and `item_count`.

    The program's constants are in `out` already, from `constants_at`. `items` gets a record, a
    start, a length and a program for each item, and has a row for each byte of the records.
    """
    slot_count = len(slots) // 2
    for i in range(done, len(records)):
        record = records[i]
        at, size = item(record_starts, record), item(record_lengths, record)
        # No two outputs copy the same bytes, unless one is a message and the other is in it.
        if used + 2 * size + len(outputs) * MOST_SPELLED_BYTES > len(out):
            return i, used, item_count
        _clear(slots, 0, slot_count)
        slots[0, IS_SET] = 1
        items_after = _read(
            data, record, at, at + size, entries, slots, slot_count,
            out, constants_at, items, item_count,
        )  # fmt: skip
        verdicts[record] = _MALFORMED if items_after == NONE else 0
        if items_after == NONE:
            continue
        item_count, exact = items_after, 0
        for row in range(len(outputs)):
            output = outputs[row]
            if not slots[index(output[GUARD_SLOT]), IS_SET]:
                continue
            operation, argument, slot = (
                output[OPERATION],
                output[ARGUMENT],
                slots[output[FROM_SLOT]],
            )
            number, constant, length = slot[VALUE], NONE, slot[LENGTH]
            if not slot[IS_SET] and output[ABSENT] != ZERO:
                constant = length = output[ABSENT]
            elif operation == TEXT:
                copy(data, number, length, out, used)
            elif operation == CONSTANT:
                constant = number
            elif operation == NO_TEXT:
                length = argument
            elif operation >= TIMESTAMP:
                length = _spell_message(data, operation, slots[argument:], out, used)
            else:
                if operation >= BOOL:
                    key = int(number != 0) if operation == BOOL else _int32(number)
                    constant = _symbol(symbols, argument, key)
                if constant == NONE:
                    length = _spell_number(operation, number, out, used)
            start = used
            if constant >= 0:
                start, length = constants_at + (constant >> 32), constant & _LOW_32_BITS
            else:
                used += max(length, 0)
            if length != MISSING:
                wanted, loose = output[WANTED], output[LOOSE]
                exact = store(starts, lengths, record, start, length, wanted, loose, exact)
    return len(records), used, item_count
