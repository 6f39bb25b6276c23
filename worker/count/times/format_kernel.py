"""A kernel for the common directives of --time-format, and for numbers of seconds or days.

It reads a text only where `parse_time` would give the same time, and leaves it all the others.
"""

import re

import numpy as np

from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS
from worker.count.times.formats import COUNTED_FROM, EPOCH, MONTH_NAMES, WEEKDAY_NAMES
from worker.count.times.iso_and_epoch import (
    END_MS,
    FIRST_MS,
    INSTANT,
    LOCAL,
    OTHER,
    day_start_ms,
    is_digit,
    two_digits,
)
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import byte_at, index, inlined, item
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts

# A step reads one of these into a part of the time, and then its _MARK, unless that is 0.
_PAIR, _NUMBER, _NOTHING, _LETTER, _NAME, _FRACTION, _OFFSET = range(7)
_KIND, _PART, _FEWEST, _MOST, _LOWEST, _HIGHEST, _MARK = range(7)
(
    _CENTURY, _YEAR, _MONTH, _DAY, _DAY_OF_YEAR, _HOUR, _HALF_DAY, _MINUTE, _SECOND, _MS,
    _OFFSET_MS, _UNUSED, _PART_COUNT,
) = range(13)  # fmt: skip
_NONE = -(2**40)
# By directive: the part, the fewest and most digits, and the lowest and highest value.
_NUMBERS = {
    "y": (_YEAR, 2, 2, 0, 99),
    "m": (_MONTH, 1, 2, 1, 12),
    "d": (_DAY, 1, 2, 1, 31),
    "j": (_DAY_OF_YEAR, 1, 3, 1, 365),
    "H": (_HOUR, 1, 2, 0, 23),
    "I": (_HOUR, 1, 2, 1, 12),
    "M": (_MINUTE, 1, 2, 0, 59),
    "S": (_SECOND, 1, 2, 0, 59),
}
_NAMES = {
    "b": (_MONTH, [name[:3] for name in MONTH_NAMES]),
    "B": (_MONTH, MONTH_NAMES),
    "a": (_UNUSED, [name[:3] for name in WEEKDAY_NAMES]),
    "A": (_UNUSED, WEEKDAY_NAMES),
    "p": (_HALF_DAY, ["am", "pm"]),
    "Z": (_UNUSED, ["utc", "gmt"]),
}
_WORDS = [word for _, words in _NAMES.values() for word in words]
# A row for each word: its letters, then zeros.
_SPELLINGS = np.array([list(word.encode().ljust(10, b"\0")) for word in _WORDS], np.uint8)
_BEGINNINGS = np.array([int.from_bytes(word[:2].encode()) for word in _WORDS])
_SPACE, _ZERO, _PLUS, _DASH, _COLON, _DOT, _CAPITAL_Z = b" 0+-:.Z"
_LOWER = 0x20


class FormatKernel:
    def __init__(self, time_format: str) -> None:
        self._counted_from = COUNTED_FROM.get(time_format)
        self._steps = None if self._counted_from else _steps_of(time_format)
        self._has_zone = bool({"%z", "%Z"} & set(re.findall("%.", time_format)))

    def read(self, texts: Texts, times_ms: Ints, kinds: Bytes) -> int:
        """Reads the texts whose kind is OTHER. Returns a bit for each kind that those now have."""
        if self._counted_from:
            unit_ms, origin = self._counted_from
            origin_ms = (origin.replace(tzinfo=EPOCH.tzinfo) - EPOCH).days * DAY_MS
            kind = INSTANT if origin.tzinfo else LOCAL
            return _read_counted(*texts.read_only(), unit_ms, origin_ms, kind, times_ms, kinds)
        if self._steps is None:
            return 1 << OTHER
        parts = np.zeros(_PART_COUNT, np.int64)
        parts[[_MONTH, _DAY, _DAY_OF_YEAR, _CENTURY]] = 1, 1, 1, _NONE
        kind = INSTANT if self._has_zone else LOCAL
        return _read(*texts.read_only(), self._steps, parts, kind, times_ms, kinds)


def _steps_of(time_format: str) -> Ints | None:
    """None where the format has what the kernel does not read."""
    tokens = re.findall(r"%.| +|.", time_format, re.DOTALL)
    is_numeric = [bool(re.fullmatch(r"%[YymdjHIMSf]|\d", token)) for token in ["", *tokens, ""]]
    steps: list[list[int]] = []
    for at, token in enumerate(tokens):
        code = token[1:] if token[0] == "%" else ""
        # With no mark between two numbers, strptime may share their digits in other ways.
        is_packed = is_numeric[at] or is_numeric[at + 2]
        if code == "Y":
            steps += [[_PAIR, _CENTURY, 2, 2, 10, 99, 0], [_PAIR, _YEAR, 2, 2, 0, 99, 0]]
        elif code in _NUMBERS:
            part, fewest, most, lowest, highest = _NUMBERS[code]
            kind = _PAIR if most == 2 else _NUMBER
            steps.append([kind, part, most if is_packed else fewest, most, lowest, highest, 0])
        elif code in _NAMES:
            part, words = _NAMES[code]
            first = sum(len(_NAMES[each][1]) for each in list(_NAMES)[: list(_NAMES).index(code)])
            steps.append([_NAME, part, 0, 0, first, first + len(words) - 1, 0])
        elif code == "f":
            is_long = tokens[at - 1] in ".," and tokens[at - 2] == "%S" and not is_packed
            steps.append([_FRACTION, _MS, 1, 9 if is_long else 6, 0, 0, 0])
        elif code == "z":
            steps.append([_OFFSET, _OFFSET_MS, 0, 0, 0, 0, 0])
        elif code or not (token.isascii() and token.isprintable()) or token in "%\"'":
            return None
        elif token.isalpha():
            steps.append([_LETTER, _UNUSED, 0, 0, ord(token.lower()), 0, 0])
        elif steps and not steps[-1][_MARK]:
            steps[-1][_MARK] = ord(token[0])
        else:
            steps.append([_NOTHING, _UNUSED, 0, 0, 0, 0, ord(token[0])])
    parts = [step[_PART] for step in steps if step[_PART] != _UNUSED]
    has_two_days = _DAY_OF_YEAR in parts and bool({_MONTH, _DAY} & set(parts))
    is_sound = len(set(parts)) == len(parts) and _YEAR in parts and not has_two_days
    is_sound &= ("%I" in tokens) == ("%p" in tokens) and time_format == time_format.strip()
    return np.array(steps) if is_sound else None


@inlined
def _digits(data: Bytes, at: int, end: int, most: int) -> tuple[int, int]:
    """Their value, and where they end."""
    value, end = 0, min(end, at + most)
    while at < end and is_digit(byte_at(data, at)):
        value, at = value * 10 + byte_at(data, at) - _ZERO, at + 1
    return value, at


@inlined
def _name(data: Bytes, at: int, end: int, first: int, last: int) -> tuple[int, int]:
    """Its number from 1, and where it ends."""
    if at + 2 > end:
        return _NONE, at
    beginning = (byte_at(data, at) | _LOWER) << 8 | byte_at(data, at + 1) | _LOWER
    for number in range(first, last + 1):
        word, size = index(number), 2
        if _BEGINNINGS[word] != beginning:
            continue
        while at + size < end:
            if byte_at(data, at + size) | _LOWER != _SPELLINGS[word, index(size)]:
                break
            size += 1
        if not _SPELLINGS[word, index(size)]:
            return number - first + 1, at + size
    return _NONE, at


@inlined
def _offset_ms(data: Bytes, at: int, end: int) -> tuple[int, int]:
    if at < end and byte_at(data, at) == _CAPITAL_Z:
        return 0, at + 1
    if at + 5 > end or (byte_at(data, at) != _PLUS and byte_at(data, at) != _DASH):
        return _NONE, at
    after = at + 5 + (byte_at(data, at + 3) == _COLON)
    # What follows may be the offset's seconds.
    if after > end or (after < end and _ZERO <= byte_at(data, after) <= _COLON):
        return _NONE, at
    hours, minutes = two_digits(data, at + 1), two_digits(data, after - 2)
    if not (0 <= hours < 24 and 0 <= minutes < 60):
        return _NONE, at
    sign = 1 if byte_at(data, at) == _PLUS else -1
    return sign * (hours * HOUR_MS + minutes * MINUTE_MS), after


@inlined
def _fill(data: Bytes, at: int, end: int, steps: Ints, parts: Ints) -> bool:
    for number in range(len(steps)):
        step = index(number)
        kind, value, start = steps[step, _KIND], 0, at
        if kind <= _NUMBER:
            value = two_digits(data, at) if kind == _PAIR and at + 2 <= end else -1
            at += 2
            if value < 0:
                value, at = _digits(data, start, end, steps[step, _MOST])
                if at - start < steps[step, _FEWEST]:
                    return False
            if not steps[step, _LOWEST] <= value <= steps[step, _HIGHEST]:
                return False
        elif kind == _FRACTION:
            value, at = _digits(data, at, end, 3)
            value *= 100 if at == start + 1 else 10 if at == start + 2 else 1
            at = _digits(data, at, end, steps[step, _MOST] - 3)[1]
            value = value if at > start else _NONE
        elif kind == _NAME:
            value, at = _name(data, at, end, steps[step, _LOWEST], steps[step, _HIGHEST])
        elif kind == _OFFSET:
            value, at = _offset_ms(data, at, end)
        elif kind == _LETTER:
            if at == end or byte_at(data, at) | _LOWER != steps[step, _LOWEST]:
                return False
            at += 1
        if value == _NONE:
            return False
        parts[index(steps[step, _PART])] = value
        mark = steps[step, _MARK]
        if mark:
            if at == end or byte_at(data, at) != mark:
                return False
            at += 1
            while mark == _SPACE and at < end and byte_at(data, at) == _SPACE:
                at += 1
    return at == end


@kernel()
def _read(
    data: Bytes, starts: Int32s, lengths: Int32s, steps: Ints, parts: Ints, kind: int,
    times_ms: Ints, kinds: Bytes,
) -> int:  # fmt: skip
    seen, last_date, date_ms = 0, -1, END_MS
    for i in range(len(starts)):
        if kinds[i] != OTHER:
            continue
        start, length, time_ms = item(starts, i), item(lengths, i), END_MS
        if length > 0 and _fill(data, start, start + length, steps, parts):
            year, hour = parts[_YEAR], parts[_HOUR]
            if parts[_CENTURY] == _NONE:
                year += 2000 if year <= 68 else 1900
            else:
                year += 100 * parts[_CENTURY]
            date = year << 9 | parts[_MONTH] << 5 | parts[_DAY]
            if date != last_date:
                last_date, date_ms = date, day_start_ms(year, parts[_MONTH], parts[_DAY])
            if parts[_HALF_DAY]:
                hour = hour % 12 + 12 * (parts[_HALF_DAY] - 1)
            if date_ms != END_MS:
                time_ms = date_ms + (parts[_DAY_OF_YEAR] - 1) * DAY_MS + hour * HOUR_MS
                time_ms += parts[_MINUTE] * MINUTE_MS + parts[_SECOND] * SECOND_MS + parts[_MS]
                time_ms -= parts[_OFFSET_MS]
        seen |= _put(time_ms, kind, times_ms, kinds, i)
    return seen


@inlined
def _put(time_ms: int, kind: int, times_ms: Ints, kinds: Bytes, i: int) -> int:
    # A zone may yet move a time by a day.
    kind = kind if FIRST_MS + DAY_MS <= time_ms < END_MS - DAY_MS else OTHER
    times_ms[index(i)], kinds[index(i)] = time_ms, kind
    return 1 << kind


@kernel()
def _read_counted(
    data: Bytes, starts: Int32s, lengths: Int32s, unit_ms: int, origin_ms: int, kind: int,
    times_ms: Ints, kinds: Bytes,
) -> int:  # fmt: skip
    seen, most_units = 0, END_MS // unit_ms
    for i in range(len(starts)):
        if kinds[i] != OTHER:
            continue
        start = item(starts, i)
        end, time_ms = start + item(lengths, i), END_MS
        units, at = _digits(data, start, end, 15)
        fraction, scale, is_number = 0, 1, at > start and units < most_units
        # Setting one bit turns a decimal comma into a point.
        if is_number and at + 1 < end and byte_at(data, at) | 2 == _DOT:
            point = at
            fraction, at = _digits(data, point + 1, end, 13)
            for _ in range(point + 1, at):
                scale *= 10
        if is_number and at == end:
            time_ms = origin_ms + units * unit_ms
            if unit_ms == DAY_MS:
                # To the nearest second, and a half to the even one.
                seconds, rest = fraction * 86_400 // scale, fraction * 86_400 % scale
                time_ms += (seconds + (2 * rest + seconds % 2 > scale)) * SECOND_MS
            else:
                time_ms += fraction * unit_ms // scale
        seen |= _put(time_ms, kind, times_ms, kinds, i)
    return seen
