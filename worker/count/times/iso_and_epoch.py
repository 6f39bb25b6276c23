"""Kernels for the times that differ in every record: RFC 3339 and epochs."""

import numpy as np

from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import byte_at, index, inlined, int16_at, item, word_at
from worker.kernels.jit import kernel

# The years 1000 to 9998. Outside them lie only stand-ins for no time, such as 0001 and 9999.
FIRST_MS, END_MS = -30_610_224_000_000, 253_370_764_800_000
# What `read_stamps` made of a text.
(
    # An instant, a time in no stated zone, or nothing.
    INSTANT, LOCAL, OTHER,
    # .NET's ticks, which have no zone, and Windows' file times. Both have 18 digits, as
    # nanoseconds had until 2001.
    TICKS, FILE_TIME, EARLY_NANOSECONDS,
    # Seconds from 2030 on, which may be the digits of a date.
    LATE_SECONDS,
) = range(7)  # fmt: skip
STAMP_BYTES = 24
# A decoder may give an instant as two bytes that begin no text, and then its milliseconds.
PACKED_MARK, PACKED_BYTES = int.from_bytes(b"\xfft", signed=True), 10

_DASH, _PLUS, _COLON, _DOT, _SPACE, _ZERO, _T, _U, _C, _Z = b"-+:. 0tucz"
_LOWER = 0x20
_MONTH_DAYS = np.array([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_NOT_DIGITS = -100_000
# Ticks count from the year 1, and file times from 1601.
_TICKS_AT_EPOCH_MS, _FILE_TIME_AT_EPOCH_MS = 62_135_596_800_000, 11_644_473_600_000
_YEAR_2000_MS, _YEAR_2100_MS = 946_684_800_000, 4_102_444_800_000
_LATE_SECONDS = 1_900_000_000
_STAMP = np.frombuffer(b"0000-00-00T00:00:00.000Z", np.uint8)


@inlined
def is_digit(char: int) -> bool:
    return bool(index(char - _ZERO) < index(10))


@inlined
def two_digits(data: Bytes, at: int) -> int:
    """Two digits as a number, or else one so far below zero that no sum with it is valid."""
    tens, units = byte_at(data, at), byte_at(data, at + 1)
    return tens * 10 + units - 11 * _ZERO if is_digit(tens) & is_digit(units) else _NOT_DIGITS


@inlined
def _fraction_ms(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The thousandths in a fraction at `at`, if one is there, and where it ends."""
    thousandths = 0
    # Setting one bit turns a decimal comma into a point.
    if at + 1 < end and byte_at(data, at) | 2 == _DOT and is_digit(byte_at(data, at + 1)):
        first = at = at + 1
        while at < end and is_digit(byte_at(data, at)):
            if at < first + 3:
                thousandths = thousandths * 10 + byte_at(data, at) - _ZERO
            at += 1
        thousandths *= 100 if at == first + 1 else 10 if at == first + 2 else 1
    return thousandths, at


@inlined
def _date_ms(data: Bytes, at: int) -> int:
    """END_MS unless there is a real YYYY-MM-DD at `at`."""
    year = two_digits(data, at) * 100 + two_digits(data, at + 2)
    month, day = two_digits(data, at + 5), two_digits(data, at + 8)
    return day_start_ms(year, month, day)


@inlined
def day_start_ms(year: int, month: int, day: int) -> int:
    """END_MS unless there is such a day."""
    if year < 1000 or not 1 <= month <= 12 or not 1 <= day <= _MONTH_DAYS[index(month)]:
        return END_MS
    if month == 2 and day == 29 and (year % 4 or (year % 100 == 0 and year % 400)):
        return END_MS
    # In a year that starts in March, the leap day comes last and months follow a straight line.
    year, month = (year, month - 3) if month > 2 else (year - 1, month + 9)
    days = year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day
    return (days - 719_469) * DAY_MS


@inlined
def _zone_ms(data: Bytes, at: int, end: int) -> int:
    """The offset that fills the span: Z, UTC, +01, +0100 or +01:00. Negative days for none."""
    length, sign = end - at, byte_at(data, at)
    if length == 1 and sign | _LOWER == _Z:
        return 0
    if length == 3 and sign | _LOWER == _U and byte_at(data, at + 1) | _LOWER == _T:
        return 0 if byte_at(data, at + 2) | _LOWER == _C else -DAY_MS
    has_minutes = length == 5 or (length == 6 and byte_at(data, at + 3) == _COLON)
    if (sign != _PLUS and sign != _DASH) or not (length == 3 or has_minutes):
        return -DAY_MS
    hours, minutes = two_digits(data, at + 1), two_digits(data, end - 2) if has_minutes else 0
    if not (0 <= hours < 24 and 0 <= minutes < 60):
        return -DAY_MS
    return (hours * HOUR_MS + minutes * MINUTE_MS) * (1 if sign == _PLUS else -1)


@inlined
def _calendar(data: Bytes, start: int, end: int) -> tuple[int, int]:
    time_ms, at = _date_ms(data, start), start + 16
    if time_ms == END_MS or start + 10 < end < at:
        return 0, OTHER
    if end == start + 10:
        return time_ms, LOCAL
    separator = byte_at(data, start + 10)
    if (separator | _LOWER != _T and separator != _SPACE) or byte_at(data, start + 13) != _COLON:
        return 0, OTHER
    hour, minute = two_digits(data, start + 11), two_digits(data, start + 14)
    second = thousandths = 0
    if at + 3 <= end and byte_at(data, at) == _COLON:
        second = two_digits(data, at + 1)
        thousandths, at = _fraction_ms(data, at + 3, end)
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second <= 60):
        return 0, OTHER
    # A leap second stays in its minute.
    time_ms += hour * HOUR_MS + minute * MINUTE_MS + min(second, 59) * SECOND_MS + thousandths
    if at == end:
        return time_ms, LOCAL
    at += at + 1 < end and byte_at(data, at) == _SPACE
    zone_ms = _zone_ms(data, at, end)
    return time_ms - zone_ms, OTHER if zone_ms == -DAY_MS else INSTANT


@inlined
def _eighteen_digits(data: Bytes, start: int, leading: int) -> tuple[int, int]:
    """`leading` is the first 13 digits. A tick is 100 ns."""
    ticks_ms = leading * 10 + byte_at(data, start + 13) - _ZERO
    if 0 <= ticks_ms - _TICKS_AT_EPOCH_MS < _YEAR_2100_MS:
        return ticks_ms - _TICKS_AT_EPOCH_MS, TICKS
    if _YEAR_2000_MS <= ticks_ms - _FILE_TIME_AT_EPOCH_MS < _YEAR_2100_MS:
        return ticks_ms - _FILE_TIME_AT_EPOCH_MS, FILE_TIME
    return leading // 10, EARLY_NANOSECONDS


@inlined
def _epoch(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """The number of digits gives the unit. 12 and 14 may be calendar times, and are left."""
    at, leading = start, 0
    while at < end and is_digit(byte_at(data, at)):
        if at < start + 13:
            leading = leading * 10 + byte_at(data, at) - _ZERO
        at += 1
    digits = at - start
    thousandths, at = _fraction_ms(data, at, end)
    if at < end or byte_at(data, start) == _ZERO:
        return 0, OTHER
    if digits == 9 or digits == 10:
        kind = INSTANT if leading < _LATE_SECONDS else LATE_SECONDS
        return leading * SECOND_MS + thousandths, kind
    if digits == 18:
        return _eighteen_digits(data, start, leading)
    if digits == 15:
        return leading // 10, INSTANT
    return leading, INSTANT if digits == 13 or digits == 16 or digits == 19 else OTHER


@kernel()
def read_stamps(data: Bytes, starts: Int32s, lengths: Int32s, times_ms: Ints, kinds: Bytes) -> int:
    """Fills `times_ms` and `kinds`. Returns a bit for each kind that occurred."""
    seen = 0
    for i in range(len(starts)):
        start, length = item(starts, i), item(lengths, i)
        time_ms, kind = 0, OTHER
        if length == PACKED_BYTES and int16_at(data, start) == PACKED_MARK:
            time_ms, kind = word_at(data, start + 2), INSTANT
        elif length >= 10 and byte_at(data, start + 4) == _DASH == byte_at(data, start + 7):
            time_ms, kind = _calendar(data, start, start + length)
        elif length >= 9:
            time_ms, kind = _epoch(data, start, start + length)
        if not FIRST_MS <= time_ms < END_MS:
            kind = OTHER
        times_ms[i], kinds[i] = time_ms, kind
        seen |= 1 << kind
    return seen


@inlined
def write_digits(number: int, width: int, target: Bytes, at: int) -> None:
    rest = index(number)
    for place in range(at + width - 1, at - 1, -1):
        target[index(place)] = index(_ZERO) + rest % index(10)
        rest //= index(10)


@inlined
def write_stamp(time_ms: int, target: Bytes, at: int) -> None:
    """Writes STAMP_BYTES of RFC 3339, in UTC. A time out of range gets the year 0000."""
    for place in range(STAMP_BYTES):
        target[index(at + place)] = _STAMP[place]
    if not FIRST_MS <= time_ms < END_MS:
        return
    days, day_ms = time_ms // DAY_MS + 719_468, time_ms % DAY_MS
    century = (4 * days + 3) // 146_097
    days -= century * 146_097 // 4
    year = (4 * days + 3) // 1461
    days -= year * 1461 // 4
    month = (5 * days + 2) // 153
    for number, width, place in (
        (century * 100 + year + (month >= 10), 4, 0),
        ((month + 2) % 12 + 1, 2, 5),
        (days - (153 * month + 2) // 5 + 1, 2, 8),
        (day_ms // HOUR_MS, 2, 11),
        (day_ms // MINUTE_MS % 60, 2, 14),
        (day_ms // SECOND_MS % 60, 2, 17),
        (day_ms % SECOND_MS, 3, 20),
    ):
        write_digits(number, width, target, at + place)
