"""The field of --version-by, as integers that are in the order of its numbers or times.

Up to 2^32 a rank counts millionths, which keeps fractions and a time's microseconds. Past that it
counts ones, which keeps log positions and nanoseconds.
"""

from decimal import Decimal

import numpy as np

from worker.config.input_settings import InputSettings
from worker.count.reasons import Reason, Verdicts
from worker.count.text_cache import TextCache
from worker.count.times.time_column import Times
from worker.count.values import number_of
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import byte_at, inlined, item
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts

_FINE_UP_TO, _MILLIONTHS = 2**32, 10**6
_COARSE_OFFSET = _FINE_UP_TO * _MILLIONTHS - _FINE_UP_TO
_MOST = 2**63 - 1 - _COARSE_OFFSET
_MOST_BYTES = 64
_ZERO, _POINT, _COLON, _DASH = b"0.:-"
# What the kernel makes of a text.
_READ, _EMPTY, _MAYBE_A_TIME, _OTHER = range(4)


class Ranks:
    def __init__(self, input_settings: InputSettings) -> None:
        formats = dict.fromkeys([None, input_settings.time_format])
        self._times = [Times(each, input_settings.timezone) for each in formats]
        self._numbers = TextCache(_rank_of_number, Reason.MISSING_VERSION)

    def read(self, texts: Texts, faults: Verdicts) -> Ints:
        """Sets a fault, or else 0, for each text."""
        ranks, kinds = np.empty(texts.size, np.int64), np.empty(texts.size, np.uint8)
        _read_decimals(*texts.read_only(), ranks, kinds)
        faults[:] = np.where(kinds == _EMPTY, Reason.MISSING_VERSION, 0)
        others = np.flatnonzero(kinds == _OTHER)
        unread = np.zeros(len(others), np.uint8)
        ranks[others] = self._numbers.read(texts.take(others), unread)
        faults[others] = np.where(unread == Reason.UNREADABLE_TIME, 0, unread)
        kinds[others[unread == Reason.UNREADABLE_TIME]] = _MAYBE_A_TIME
        rows = np.flatnonzero(kinds == _MAYBE_A_TIME)
        for times in self._times:
            if len(rows):
                some, unread = texts.take(rows), np.zeros(len(rows), np.uint8)
                microseconds = times.read(some, unread) * 1000
                _add_microseconds(*some.read_only(), microseconds)
                ranks[rows] = microseconds
                rows = rows[unread != 0]
        faults[rows] = Reason.UNREADABLE_VERSION
        return ranks


def _rank_of_number(value: bytes) -> int | Reason:
    """UNREADABLE_TIME is for what may yet be read as a time."""
    if len(value) > _MOST_BYTES:
        return Reason.UNREADABLE_VERSION
    if (number := number_of(value)) is None:
        return Reason.UNREADABLE_TIME
    if not -_FINE_UP_TO <= number <= _MOST:
        return Reason.UNREADABLE_VERSION
    if number < _FINE_UP_TO:
        return int(number * Decimal(_MILLIONTHS))
    return int(number) + _COARSE_OFFSET


@inlined
def _digit(data: Bytes, at: int) -> int:
    """-1 for any other byte."""
    digit = byte_at(data, at) - _ZERO
    return digit if 0 <= digit <= 9 else -1


@inlined
def _fraction(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """The millionths that the digits from `start` stand for, and where the digits end."""
    millionths, worth = 0, _MILLIONTHS
    while start < end and _digit(data, start) >= 0:
        worth //= 10
        millionths += worth * _digit(data, start)
        start += 1
    return millionths, start


@kernel()
def _read_decimals(data: Bytes, starts: Int32s, lengths: Int32s, ranks: Ints, kinds: Bytes) -> None:
    for i in range(len(starts)):
        start = at = item(starts, i)
        end, whole, millionths = start + item(lengths, i), 0, 0
        while at < end and whole < _MOST // 10 and _digit(data, at) >= 0:
            whole = 10 * whole + _digit(data, at)
            at += 1
        if start < at < end and byte_at(data, at) == _POINT:
            millionths, at = _fraction(data, at + 1, end)
        if end <= start:
            kinds[i] = _EMPTY
        elif at == end:
            kinds[i] = _READ
        else:
            is_dated = start < at < end and byte_at(data, at) == _DASH
            kinds[i] = _MAYBE_A_TIME if is_dated else _OTHER
        is_fine = whole < _FINE_UP_TO
        ranks[i] = whole * _MILLIONTHS + millionths if is_fine else whole + _COARSE_OFFSET


@kernel()
def _add_microseconds(data: Bytes, starts: Int32s, lengths: Int32s, microseconds: Ints) -> None:
    """Those of a second's fraction, which times in milliseconds have dropped."""
    for i in range(len(starts)):
        start = item(starts, i)
        end = start + item(lengths, i)
        for at in range(start + 3, end):
            if byte_at(data, at) == _POINT and byte_at(data, at - 3) == _COLON:
                microseconds[i] += _fraction(data, at + 1, end)[0] % 1000
                break
