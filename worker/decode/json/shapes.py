"""The quick way through a JSON record that has the shape of an earlier one.

A shape is the bytes between a valid record's plain values: its brackets, keys and white space. A
record with those very bytes, and any valid plain value in each gap, has the same fields in the
same places. So it needs no look at its keys or its nesting. Any other record gets the full scan.
"""

from numba.cpython.unsafe.numbers import trailing_zeros

from worker.count.reasons import Verdicts
from worker.decode.extracts import store
from worker.decode.json.tokens import (
    BAD,
    LOWER,
    OPEN_OBJECT,
    QUOTE,
    WINDOW_BYTES,
    number_end,
    stops_in_block,
    string_end,
    unescape,
    word_end,
)
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import byte_at, copy, index, inlined, item, subroutine
from worker.kernels.byte_masks import BLOCK_BITS, differences, non_digits
from worker.kernels.texts import MISSING, NESTED, NULL

# A shape has a step for each plain value, each wanted object or list, and the record's end. A step
# is where the bytes before its value lie, the fields that want the value, those of them that
# matched inexactly, and what the value is.
START, LENGTH, WANTED, LOOSE, KIND = range(5)
PLAIN, STRUCTURE, END = range(3)
MOST_STEPS = 2048
# `follow` may read this far past a record.
SLACK_BYTES = WINDOW_BYTES

_ZERO, _DOT, _E = b"0.e"


@inlined
def keep(
    data: Bytes, start: int, length: int, char: int, escaped: bool, out: Bytes, used: int
) -> tuple[int, int, int]:
    """Copies out a value that begins with `char`. Gives its start and length, and the new `used`.

    That first character goes before it, to tell a string from a number. A structure is not
    copied, and its start is in `data`.
    """
    if length < 0:
        return start, length, used
    out[index(used)] = char
    if escaped:
        length = unescape(data, start, start + length, out, used + 1) - used - 1
    else:
        copy(data, start, length, out, used + 1)
    return used + 1, length, used + 1 + length


@inlined
def _usual_number_end(data: Bytes, at: int) -> int:
    """With no branch for each digit. BAD for all but a short number with no sign or exponent."""
    others = non_digits(data, at)
    whole = length = trailing_zeros(others)
    if byte_at(data, at + whole) == _DOT:
        fraction = trailing_zeros(others >> whole + 1 | 1 << BLOCK_BITS)
        length = whole + 1 + fraction if fraction else BLOCK_BITS
    if length >= BLOCK_BITS or byte_at(data, at + length) | LOWER == _E:
        return BAD
    return BAD if (whole == 0) | (whole > 1) & (byte_at(data, at) == _ZERO) else at + length


@inlined
def _is_plain_string(data: Bytes, at: int, size: int) -> bool:
    """Whether the quote at `at` opens a string of `size` bytes, quotes included, with no escape.

    Most strings keep their size. Where the processor can guess so, it need not wait to learn where
    one ends before it goes on to the next.
    """
    if size > BLOCK_BITS:
        return False
    has_two_stops = stops_in_block(data, at) & (1 << size) - 1 == 1 | 1 << size - 1
    return has_two_stops & (byte_at(data, at + size - 1) == QUOTE) & (size > 1)


@subroutine
def _unusual_string_end(data: Bytes, at: int, end: int) -> tuple[int, bool]:
    at, escaped, _ = string_end(data, at, end, (at, 0))
    return at, escaped


@subroutine
def _unusual_value_end(data: Bytes, at: int, end: int) -> tuple[int, bool]:
    """Of a number or a word, and whether it stands for no value."""
    stop = number_end(data, at, end)
    return (stop, False) if stop != BAD else word_end(data, at, end)


@inlined
def _follow(
    data: Bytes, at: int, end: int, shape: Ints,
    record: int, starts: Int32s, lengths: Int32s, out: Bytes, used: int,
) -> int:  # fmt: skip
    """Gives the new `used`; or BAD, with some fields stored, if the record has another shape."""
    exact = 0
    for number in range(len(shape)):
        step = shape[number]
        known, left = step[START], step[LENGTH]
        if at + left > end:
            break
        while left > BLOCK_BITS and differences(data, at, known) == 1 << BLOCK_BITS:
            at, known, left = at + BLOCK_BITS, known + BLOCK_BITS, left - BLOCK_BITS
        if trailing_zeros(differences(data, at, known)) < left:
            break
        start = at = at + left
        char, length, escaped = byte_at(data, at), NESTED, False
        if step[KIND] == END:
            return used if at == end else BAD
        size = shape[number + 1, START] - known - left
        if step[KIND] == STRUCTURE:
            if char | LOWER != OPEN_OBJECT:
                break
        elif char == QUOTE and not step[WANTED] and _is_plain_string(data, at, size):
            at += size
        elif char == QUOTE:
            at += 1 + trailing_zeros(stops_in_block(data, at + 1))
            if byte_at(data, at) != QUOTE:
                at, escaped = _unusual_string_end(data, at, end)
            if not 0 <= at < end:
                break
            start, length, at = start + 1, at - start - 1, at + 1
        else:
            at, is_null = _usual_number_end(data, start), False
            if at == BAD:
                at, is_null = _unusual_value_end(data, start, end)
            if not 0 <= at <= end:
                break
            length = NULL if is_null else at - start
        if step[WANTED]:
            start, length, used = keep(data, start, length, char, escaped, out, used)
            exact = store(starts, lengths, record, start, length, step[WANTED], step[LOOSE], exact)
    return BAD


@subroutine
def follow(
    data: Bytes, record_starts: Int32s, record_lengths: Int32s, records: Ints, done: int,
    shape: Ints, starts: Int32s, lengths: Int32s, out: Bytes, used: int, verdicts: Verdicts,
) -> tuple[int, int]:  # fmt: skip
    """Reads `records[done:]` for as long as they have the shape. Gives `done` and `used`."""
    while done < len(records):
        record = item(records, done)
        at = item(record_starts, record)
        end = at + item(record_lengths, record)
        if end + SLACK_BYTES > len(data):
            break
        used_after = _follow(data, at, end, shape, record, starts, lengths, out, used)
        if used_after == BAD:
            for field in range(len(lengths)):
                lengths[field, record] = MISSING
            break
        done, used, verdicts[index(record)] = done + 1, used_after, 0
    return done, used
