"""The tokens of JSON, for kernels. Each reader returns where its token ends, or BAD."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from worker.kernels.arrays import Bytes
from worker.kernels.byte_access import byte_at, index, inlined, subroutine
from worker.kernels.byte_masks import BLOCK_BITS, byte_test

BAD = -1
QUOTE, BACKSLASH, SPACE = b'"\\ '
OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST, COMMA = b"{}[],"
_MINUS, _PLUS, _DOT, _ZERO, _E, _U = b"-+.0eu"
# Set in a square bracket, this bit makes it a brace.
LOWER = 0x20
WINDOW_BYTES = 64
# Where it starts, and a bit for each of its bytes that may end a string.
Window = tuple[int, int]

_UNESCAPED = np.zeros(256, np.int64)
_UNESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
# So far below zero for what is no digit that four digits with it in any place are too.
_HEX = np.full(256, -0x10000)
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
# Python writes the last three, which are not JSON, for floats; they must not cost the record.
_WORDS = np.array([b"true", b"false", b"null", b"NaN", b"Infinity", b"-Infinity"], "S10")
_WORDS = _WORDS.view(np.uint8).reshape(-1, 10)


def _may_end_string(builder: Any, block: Any, each: Callable[[int], Any]) -> Any:
    quote, backslash = (builder.icmp_unsigned("==", block, each(c)) for c in (QUOTE, BACKSLASH))
    control = builder.icmp_unsigned("<", block, each(SPACE))
    return builder.or_(builder.or_(quote, backslash), control)


def _is_quote_or_bracket(builder: Any, block: Any, each: Callable[[int], Any]) -> Any:
    braces = builder.or_(block, each(LOWER))
    opens, closes = (builder.icmp_unsigned("==", braces, each(c)) for c in b"{}")
    return builder.or_(builder.or_(opens, closes), builder.icmp_unsigned("==", block, each(QUOTE)))


_find_stops = byte_test(WINDOW_BYTES, _may_end_string)
stops_in_block = byte_test(BLOCK_BITS, _may_end_string)
_find_quotes_and_brackets = byte_test(BLOCK_BITS, _is_quote_or_bracket)


@inlined
def quote_or_bracket(data: Bytes, at: int) -> int:
    """The next quote or bracket from `at`, or some place before it."""
    if at + BLOCK_BITS > len(data):
        return at
    return at + int(trailing_zeros(_find_quotes_and_brackets(data, at)))


@inlined
def next_char(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The first byte from `at` that is not white space, or BAD at the end, and where it is."""
    while at < end:
        char = byte_at(data, at)
        if char > SPACE or not (char == SPACE or char == 10 or char == 13 or char == 9):
            return char, at
        at += 1
    return BAD, at


@inlined
def _code_unit(data: Bytes, at: int, end: int) -> int:
    """The value of a \\uXXXX at `at`; negative if there is none."""
    if at + 6 > end or byte_at(data, at) != BACKSLASH or byte_at(data, at + 1) != _U:
        return BAD
    unit = 0
    for digit in range(at + 2, at + 6):
        unit = unit * 16 + _HEX[index(byte_at(data, digit))]
    return unit


@inlined
def string_end(data: Bytes, at: int, end: int, window: Window) -> tuple[int, bool, Window]:
    """From just inside a string: where its closing quote is, and whether it has escapes.

    A window serves several strings, so that each need not wait for a vector comparison.
    """
    escaped, (base, stops) = False, window
    while True:
        if at - base < WINDOW_BYTES and stops >> (at - base):
            at += trailing_zeros(stops >> (at - base))
        elif at >= end:
            break
        elif at + WINDOW_BYTES <= len(data):
            base, stops = at, _find_stops(data, at)
            at += 0 if stops else WINDOW_BYTES
            continue
        if at >= end:
            break
        char = byte_at(data, at)
        if char == QUOTE:
            return at, escaped, (base, stops)
        if char == BACKSLASH:
            if at + 1 < end and _UNESCAPED[index(byte_at(data, at + 1))]:
                at += 1
            elif _code_unit(data, at, end) < 0:
                break
            escaped = True
        elif char < SPACE:
            break
        at += 1
    return BAD, escaped, window


@subroutine
def unescape(data: Bytes, at: int, end: int, target: Bytes, out: int) -> int:
    """Writes a valid string's content at `target[out]`, which never takes more bytes."""
    while at < end:
        code = byte_at(data, at)
        if code != BACKSLASH:
            at += 1
        elif byte_at(data, at + 1) != _U:
            code, at = _UNESCAPED[index(byte_at(data, at + 1))], at + 2
        else:
            code, low, at = _code_unit(data, at, end), _code_unit(data, at + 6, end), at + 6
            if code >> 10 == 0xD800 >> 10 and low >> 10 == 0xDC00 >> 10:
                code, at = 0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF), at + 6
            more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
            lead = (0xFF80 >> more & 0xFF) if more else 0
            for shift in range(6 * more, 0, -6):
                target[out] = lead | code >> shift & 0x3F
                lead, out = 0x80, out + 1
            code = lead | code & (0x3F if more else 0x7F)
        target[out] = code
        out += 1
    return out


@inlined
def _digits_end(data: Bytes, start: int, end: int) -> int:
    at = start
    while at < end and index(byte_at(data, at) - _ZERO) < index(10):
        at += 1
    return at if at > start else BAD


@inlined
def number_end(data: Bytes, at: int, end: int) -> int:
    at += byte_at(data, at) == _MINUS
    at = at + 1 if at < end and byte_at(data, at) == _ZERO else _digits_end(data, at, end)
    if 0 <= at < end and byte_at(data, at) == _DOT:
        at = _digits_end(data, at + 1, end)
    if 0 <= at < end - 1 and byte_at(data, at) | LOWER == _E:
        sign = byte_at(data, at + 1)
        at = _digits_end(data, at + 1 + ((sign == _PLUS) | (sign == _MINUS)), end)
    return at


@inlined
def word_end(data: Bytes, at: int, end: int) -> tuple[int, bool]:
    """Where true, false or null ends, and whether it stands for no value."""
    for word in range(len(_WORDS)):
        length = 0
        while at + length < end and byte_at(data, at + length) == _WORDS[word, length] != 0:
            length += 1
        if _WORDS[word, length] == 0:
            return at + length, word == 2 or word == 3
    return BAD, False
