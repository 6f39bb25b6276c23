"""Comparing numbers that are all distinct, with no Python for each.

The numbers that the options name cut the number line into stretches, and all the numbers in one
stretch mean the same. So a kernel lets the first of each stretch stand in for the rest, and only
that one is judged. The kernel works in floats. It leaves alone whatever is too near a cut for them
to tell, and `values.number_of` reads that exactly.
"""

from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from worker.count.values import DECIMAL, DOUBLE, FLOAT, MAX_DECIMAL_BYTES, NUMBER_MARK
from worker.kernels.arrays import Bytes, Floats, Int32s, Ints
from worker.kernels.byte_access import byte_at, index, inlined, item, subroutine, word_at
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts

# Relative errors, several times the most that rounding can add up to.
_DOUBLE_ERROR, _FLOAT_ERROR = 1e-13, 1e-6
# Below this a float of 32 bits has fewer digits.
_LEAST_FULL_FLOAT = 1e-37
_MAX_POWER = 280
_POWERS = np.array([float(f"1e{power}") for power in range(-_MAX_POWER, _MAX_POWER + 1)])
_FULL_MANTISSA = 10**17
_SPACE, _TAB, _CR, _LF, _QUOTE, _PLUS, _MINUS, _POINT, _COMMA, _ZERO, _E = b' \t\r\n"+-.,0e'
_LOWER_CASE = 0x20


class StandIns:
    def __init__(self, cuts: Iterable[Decimal], reads_java: bool) -> None:
        """With `reads_java`, Java's serialised integers are numbers too."""
        self._cuts = np.array(sorted({float(cut) for cut in cuts}), np.float64)
        self._reads_java = reads_java
        # Compiles the kernel now, so that a worker has it before it joins its group.
        self.put_in(Texts.of([]))

    def put_in(self, texts: Texts) -> Texts:
        """Texts that mean the same, record for record. With no cuts, the very same."""
        if not len(self._cuts):
            return texts
        starts, lengths = texts.starts.astype(np.int32), texts.lengths.astype(np.int32)
        firsts = np.full(len(self._cuts) + 1, -1, np.int64)
        _put_in(texts.read_only()[0], starts, lengths, self._cuts, self._reads_java, firsts)
        return Texts(texts.data, starts, lengths)


@inlined
def _is_padding(byte: int) -> bool:
    return byte <= _SPACE and byte in (_SPACE, _TAB, _CR, _LF)


@inlined
def _digit_at(data: Bytes, at: int, end: int) -> int:
    """Negative if there is none."""
    digit = byte_at(data, at) - _ZERO if at < end else -1
    return digit if digit <= 9 else -1


@inlined
def _exponent(data: Bytes, at: int, end: int) -> tuple[int, bool]:
    """Of all that follows a number's digits, and whether that is an exponent."""
    if end - at < 2 or byte_at(data, at) | _LOWER_CASE != _E:
        return 0, False
    sign = byte_at(data, at + 1)
    at += 2 if sign in (_PLUS, _MINUS) else 1
    first, exponent = at, 0
    while at < first + 3 and _digit_at(data, at, end) >= 0:
        exponent, at = 10 * exponent + _digit_at(data, at, end), at + 1
    if sign == _MINUS:
        exponent = -exponent
    return exponent, first < at == end


@inlined
def _spelled_number(data: Bytes, at: int, end: int) -> float:
    """NaN if it is no number, or one of a rare form."""
    while at < end and _is_padding(byte_at(data, at)):
        at += 1
    while at < end and _is_padding(byte_at(data, end - 1)):
        end -= 1
    if end - at > 2 and byte_at(data, at) == _QUOTE and byte_at(data, end - 1) == _QUOTE:
        at, end = at + 1, end - 1
    if at == end:
        return np.nan
    sign = byte_at(data, at)
    at += sign in (_PLUS, _MINUS)
    first, mantissa, power = at, 0, 0
    while _digit_at(data, at, end) >= 0:
        if mantissa < _FULL_MANTISSA:
            mantissa = 10 * mantissa + _digit_at(data, at, end)
        else:
            power += 1
        at += 1
    whole_digits, fraction_digits = at - first, 0
    mark = byte_at(data, at) if at < end else 0
    if mark in (_POINT, _COMMA):
        at += 1
        while _digit_at(data, at, end) >= 0:
            if mantissa < _FULL_MANTISSA:
                mantissa, power = 10 * mantissa + _digit_at(data, at, end), power - 1
            at, fraction_digits = at + 1, fraction_digits + 1
    if mark == _COMMA:
        if at < end or sign == _PLUS or not (whole_digits and fraction_digits):
            return np.nan
        if fraction_digits == 3 and whole_digits <= 3 and byte_at(data, first) != _ZERO:
            return np.nan
    exponent, is_whole_text = _exponent(data, at, end) if at < end else (0, True)
    power += exponent
    if not is_whole_text or whole_digits + fraction_digits == 0 or abs(power) > _MAX_POWER:
        return np.nan
    number: float = mantissa * _POWERS[index(power + _MAX_POWER)]
    return -number if sign == _MINUS else number


@subroutine
def _big_endian(data: Bytes, at: int, end: int) -> float:
    number = float((byte_at(data, at) ^ 0x80) - 0x80)
    for place in range(at + 1, end):
        number = 256 * number + byte_at(data, place)
    return number


@subroutine
def _marked_number(data: Bytes, at: int, length: int) -> tuple[float, float]:
    """One that begins with NUMBER_MARK, and its relative error."""
    kind = byte_at(data, at + 1)
    if kind == DOUBLE and length == 10:
        return float(np.int64(word_at(data, at + 2)).view(np.float64)), _DOUBLE_ERROR
    if kind == FLOAT and length == 6:
        bits = 0
        for place in range(4):
            bits |= byte_at(data, at + 2 + place) << 8 * place
        number = float(np.uint32(bits).view(np.float32))
        return number if abs(number) >= _LEAST_FULL_FLOAT else np.nan, _FLOAT_ERROR
    if kind == DECIMAL and length <= MAX_DECIMAL_BYTES:
        unit = _POWERS[index(_MAX_POWER - byte_at(data, at + 2))]
        return _big_endian(data, at + 3, at + length) * unit, _DOUBLE_ERROR
    return np.nan, 0.0


@kernel()
def _put_in(
    data: Bytes, starts: Int32s, lengths: Int32s, cuts: Floats, reads_java: bool, firsts: Ints
) -> None:
    """`firsts` gets the first record in each stretch."""
    for i in range(len(starts)):
        at, length = item(starts, i), item(lengths, i)
        if length <= 0:
            continue
        first_byte, error = byte_at(data, at), _DOUBLE_ERROR
        if first_byte == NUMBER_MARK and length > 3:
            number, error = _marked_number(data, at, length)
        elif first_byte == 0 and reads_java and length in (2, 4, 8):
            number = _big_endian(data, at, at + length)
        else:
            number = _spelled_number(data, at, at + length)
        if not np.isfinite(number):
            continue
        margin = abs(number) * error
        stretch = cuts_reached = 0
        for cut in range(len(cuts)):
            stretch += cuts[cut] < number - margin
            cuts_reached += cuts[cut] <= number + margin
        if stretch == cuts_reached:
            if firsts[index(stretch)] < 0:
                firsts[index(stretch)] = i
            first = index(firsts[index(stretch)])
            starts[i], lengths[i] = starts[first], lengths[first]
