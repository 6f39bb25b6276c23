"""Event times from text. Day and month are never told apart by a guess."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np

from worker.config.time.durations import MINUTE_MS, SECOND_MS, YEAR_MS
from worker.config.time.weeks import Weeks
from worker.config.time.zones import zone_named
from worker.count.checks.doubt import Doubt, Weight
from worker.count.reasons import Reason, Verdicts
from worker.count.text_cache import TextCache, as_texts, undecided
from worker.count.times import iso_and_epoch as kernels
from worker.count.times.format_kernel import FormatKernel
from worker.count.times.formats import (
    DAY_FIRST,
    EPOCH,
    LOCAL_EPOCH,
    MONTH_FIRST,
    checked_format,
    fits,
    formats_for,
    is_pattern,
    is_week,
    parse_time,
    with_day_and_month_swapped,
)
from worker.count.times.iso_and_epoch import END_MS, FIRST_MS, LATE_SECONDS, LOCAL, OTHER, TICKS
from worker.count.times.shapes import Part, format_of
from worker.count.times.week_texts import find_week, quarter_start, start_of, week_by_format
from worker.count.values import text_of, unpadded
from worker.kernels.arrays import Bools, Bytes, Ints
from worker.kernels.texts import Texts

_MS = timedelta(milliseconds=1)
_MAX_TIME_BYTES = 200
_MOST_SHAPES = 16
_MONTH = re.compile(r"(\d{4})-(\d\d)")
_YEAR_AND_NUMBER = re.compile(r"\d{4}[-/.]\d")
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)(?:[T ] ?(\d\d?)(:.*))?")
_COMPACT = re.compile(
    r"((?:19|20|21)\d\d)(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)?((?:\.\d+)?(?:Z|[+-]\d{4})?))?"
)
_YEAR_LAST = re.compile(r"\d\d?([-/.]) ?\d\d?\1 ?\d\d(\d\d)?\b.*")
# As Java and Python write a double. A spreadsheet's 1.7E+12 has lost the digits that matter.
_SCIENTIFIC = re.compile(r"\d\.(\d+[eE]|\d{9,}[eE]\+)\d\d?")
_ZONE_NAME = re.compile(r"(?<=[\dZ])\[[\w/+-]+\]$|(?<=[+-]\d{4}) [A-Z]{3,5}$")


class Times:
    """A local time that a clock change repeats or skips takes the offset from before the change."""

    def __init__(
        self,
        time_format: str | None,
        zone_name: str,
        weeks: Weeks | None = None,
        parts: Sequence[Part | None] = (),
    ) -> None:
        """`parts` says what each field holds, where the texts are several fields joined."""
        self._zone, self._weeks, self._parts = zone_named(zone_name), weeks, parts
        self._epochs_are_local = time_format == LOCAL_EPOCH
        self._order = time_format if time_format in (DAY_FIRST, MONTH_FIRST) else None
        self._format = checked_format(time_format or "", weeks) if is_pattern(time_format) else None
        # For --time-format, or else for the formats that the texts' shapes have shown.
        self._kernels = {self._format: FormatKernel(self._format)} if self._format else {}
        # `--weeks` says that 2026-10 is a week, unless its fields' names say otherwise.
        self._takes_bare_weeks = "week" in parts or (weeks is not None and not any(parts))
        self._rare = TextCache(self._time_ms, Reason.MISSING_TIME)
        self._offsets_ms = TextCache(self._offset_ms, 0, most_texts=1 << 20)
        # A bit for each kind of text that the kernel has met.
        self._kinds_seen = 0
        # Rejected texts which show that the others are misread, by the format that reads them.
        self._telling: dict[str, list[str]] = {}
        # A week 53 that only the MMWR calendar has.
        self._mmwr_week: str | None = None
        # With an order of day and month: the latest day of the month in dates such as 2026-03-01,
        # and whether any date has had its year last.
        self._latest_iso_day, self._has_year_last = 0, False

    def read(self, texts: Texts, verdicts: Verdicts) -> Ints:
        times_ms, kinds = np.empty(texts.size, np.int64), np.full(texts.size, OTHER, np.uint8)
        if self._format:
            seen = self._kernels[self._format].read(texts, times_ms, kinds)
        else:
            seen = self._read_usual_forms(texts, times_ms, kinds)
        if self._zone is not UTC and (seen & (1 << LOCAL | 1 << TICKS) or self._epochs_are_local):
            rows = np.flatnonzero(self._are_local(texts, kinds))
            minutes = as_texts(times_ms[rows] // MINUTE_MS)
            times_ms[rows] -= self._offsets_ms.read(minutes, verdicts[rows])
        if seen & 1 << OTHER:
            if self._format and seen == 1 << OTHER:
                return self._rare.read(undecided(texts, verdicts), verdicts)
            rows = np.flatnonzero((kinds == OTHER) & (verdicts == 0))
            reasons = verdicts[rows]
            times_ms[rows] = self._rare.read(texts.take(rows), reasons)
            verdicts[rows] = reasons
        return times_ms

    def doubts(self, field: str) -> Iterator[Doubt]:
        for time_format, texts in self._telling.items():
            is_epoch = texts[0].isdecimal() and not self._format
            # One month of 13 in a whole date may be a slip of the hand.
            if len(texts) > 1 or is_epoch or "%d" not in time_format:
                yield Doubt(
                    "time format",
                    Weight.MISTAKE,
                    f"{texts[0]!r} in {field!r} cannot be read as the other times are, so they "
                    f"are probably misread: try --time-format {time_format!r}",
                    Reason.AMBIGUOUS_DATE if is_epoch else Reason.UNREADABLE_TIME,
                )
        has_ticks = self._kinds_seen & (1 << TICKS | 1 << kernels.FILE_TIME)
        if has_ticks and self._kinds_seen & 1 << kernels.EARLY_NANOSECONDS:
            yield Doubt(
                "ticks",
                Weight.MISTAKE,
                f"some times in {field!r} could be .NET's or Windows' ticks, and others only "
                "nanoseconds from before 2001: write them as dates",
            )
        if self._mmwr_week:
            yield Doubt(
                "weeks",
                Weight.MISTAKE,
                f"{self._mmwr_week!r} in {field!r} is an MMWR week and no ISO week, so the others "
                "are probably misread: try --weeks mmwr",
                Reason.UNREADABLE_TIME,
            )
        if self._has_year_last and 0 < self._latest_iso_day <= 12:
            yield Doubt(
                "rewritten dates",
                Weight.LIKELY,
                f"some dates in {field!r} have the year first, and none of those has a day above "
                "12, as where a spreadsheet has swapped day and month: write all in one form",
            )

    def _read_usual_forms(self, texts: Texts, times_ms: Ints, kinds: Bytes) -> int:
        """Returns a bit for each kind that occurred."""
        seen = kernels.read_stamps(*texts.read_only(), times_ms, kinds)
        self._kinds_seen |= seen
        if seen & 1 << LATE_SECONDS:
            kinds[(kinds == LATE_SECONDS) & (times_ms > _a_year_ahead_ms())] = OTHER
            seen |= 1 << OTHER
        if self._order and seen & 1 << LOCAL and self._latest_iso_day <= 12:
            days = times_ms[kinds == LOCAL].astype("M8[ms]").astype("M8[D]")
            latest = int((days - days.astype("M8[M]")).astype(int).max()) + 1
            self._latest_iso_day = max(self._latest_iso_day, latest)
        if seen & 1 << OTHER and not self._epochs_are_local:
            seen = seen & ~(1 << OTHER) | self._read_by_shape(texts, times_ms, kinds)
        return seen

    def _read_by_shape(self, texts: Texts, times_ms: Ints, kinds: Bytes) -> int:
        """A few of the texts that are still unread show formats for the kernel to try on all."""
        seen, unread, tried = 0, 1 << OTHER, set[str]()
        formats = list(self._kernels)[-1:]
        while unread and len(tried) < _MOST_SHAPES:
            if not formats:
                rows = np.flatnonzero((kinds == OTHER) & (texts.lengths > 0))
                shown = (self._shape_of(texts.at(row)) for row in rows[:: len(rows) // 8 + 1])
                if not (formats := [each for each in set(shown) if each and each not in tried]):
                    break
            tried.add(time_format := formats.pop())
            # The last one used comes last, and is tried first on the next texts.
            kernel = self._kernels.pop(time_format, None) or FormatKernel(time_format)
            self._kernels[time_format] = kernel
            if len(self._kernels) > _MOST_SHAPES:
                del self._kernels[next(iter(self._kernels))]
            found = kernel.read(texts, times_ms, kinds)
            seen, unread = seen | found & ~(1 << OTHER), found & 1 << OTHER
        return seen | unread

    def _shape_of(self, value: bytes) -> str | None:
        if len(value) > _MAX_TIME_BYTES:
            return None
        text = text_of(value)
        self._has_year_last |= bool(_YEAR_LAST.fullmatch(text))
        return format_of(text, self._order, self._parts)

    def _are_local(self, texts: Texts, kinds: Bytes) -> Bools:
        are_local: Bools = (kinds == LOCAL) | (kinds == TICKS)
        if self._epochs_are_local:
            rows = np.flatnonzero(kinds != OTHER)
            # What the kernel reads is a number, unless a dash ends its year.
            are_local[rows] |= texts.data[texts.starts[rows] + 4] != ord("-")
        return are_local

    def _offset_ms(self, minute: bytes) -> int:
        local_ms = int.from_bytes(minute, "little", signed=True) * MINUTE_MS
        return local_ms - self._instant_ms((EPOCH + local_ms * _MS).replace(tzinfo=None))

    def _instant_ms(self, moment: datetime) -> int:
        return ((moment if moment.tzinfo else moment.replace(tzinfo=self._zone)) - EPOCH) // _MS

    def _time_ms(self, value: bytes) -> int | Reason:
        if len(value) > _MAX_TIME_BYTES:
            return Reason.UNREADABLE_TIME
        text = unpadded(text_of(value))
        if text in ("", "null"):
            return Reason.MISSING_TIME
        if not (self._format or self._order) and _YEAR_LAST.fullmatch(text):
            return Reason.AMBIGUOUS_DATE
        if not self._format and (date_format := _date_that_is_also_an_epoch(text)):
            self._note_telling(text, date_format)
            return Reason.AMBIGUOUS_DATE
        try:
            if self._format:
                time_ms = self._instant_ms(parse_time(text, self._format, self._weeks))
            else:
                time_ms = self._any_ms(text)
        except ValueError:
            self._note_unreadable(text)
            return Reason.UNREADABLE_TIME
        return time_ms if FIRST_MS <= time_ms < END_MS else Reason.UNREADABLE_TIME

    def _note_unreadable(self, text: str) -> None:
        """A month above 12 shows that what is read as months may be weeks or days."""
        week = None if self._format else find_week(text, self._takes_bare_weeks)
        if self._format and is_week(self._format):
            week = week_by_format(text, self._format)
        if week and self._weeks is None:
            with suppress(ValueError):
                start_of(week, "mmwr")
                self._mmwr_week = text
        if self._order and _YEAR_LAST.fullmatch(text):
            rivals = [with_day_and_month_swapped(format_of(text, self._order, self._parts) or "")]
        elif not self._format:
            rivals = formats_for(text) if _YEAR_AND_NUMBER.match(text) else []
        elif "%d" in self._format:
            rivals = [with_day_and_month_swapped(self._format)]
        else:
            rivals = [self._format.replace("%Y", "%G").replace("%m", "%V")]
        for rival in rivals:
            if fits(text, rival):
                self._note_telling(text, rival)

    def _note_telling(self, text: str, time_format: str) -> None:
        texts = self._telling.setdefault(time_format, [])
        if len(texts) < 2 and text not in texts:
            texts.append(text)

    def _any_ms(self, text: str) -> int:
        """The rarer forms. Those close to RFC 3339 are respelled for its kernel."""
        if week := find_week(text, self._takes_bare_weeks):
            return self._instant_ms(start_of(week, self._weeks))
        if quarter := quarter_start(text, takes_bare="quarter" in self._parts):
            return self._instant_ms(quarter)
        if _SCIENTIFIC.fullmatch(text):
            text = f"{Decimal(text):f}"
        text = _ZONE_NAME.sub("", text)
        spellings = [text]
        if _MONTH.fullmatch(text):
            spellings = [f"{text}-01"]
        elif parts := _YEAR_FIRST.fullmatch(text):
            year, _, month, day, hour, rest = parts.groups("")
            spellings = [f"{year}-{month:0>2}-{day:0>2}" + (hour and f"T{hour:0>2}{rest}")]
        elif parts := _COMPACT.fullmatch(text):
            year, month, day, hour, minute, second, rest = parts.groups("")
            spellings = [f"{year}-{month}-{day}T{hour:0>2}:{minute:0>2}:{second:0>2}{rest}"]
        if len(text) == 12 and text.isdigit():
            spellings.append(f"{text}000")
        times_ms, kinds = np.empty(len(spellings), np.int64), np.empty(len(spellings), np.uint8)
        kernels.read_stamps(*Texts.of(map(str.encode, spellings)).read_only(), times_ms, kinds)
        for spelling, time_ms, kind in zip(spellings, times_ms.tolist(), kinds, strict=True):
            if kind == OTHER:
                continue
            if kind in (LOCAL, TICKS) or (self._epochs_are_local and spelling[4] != "-"):
                return self._instant_ms((EPOCH + time_ms * _MS).replace(tzinfo=None))
            return int(time_ms)
        if time_format := format_of(text, self._order, self._parts):
            return self._instant_ms(parse_time(text, time_format))
        raise ValueError(text)


def _a_year_ahead_ms() -> int:
    return int(time.time() * SECOND_MS) + YEAR_MS


def _date_that_is_also_an_epoch(text: str) -> str | None:
    """The format, for digits that make a date and, as an epoch, a time long past or far ahead."""
    if not (len(text) in (10, 12) and text.isdecimal()):
        return None
    if len(text) == 10:
        if int(text) * SECOND_MS <= _a_year_ahead_ms():
            return None
        formats = ["%Y%m%d%H", "%y%m%d%H%M"]
    elif _COMPACT.fullmatch(text) and fits(text, "%Y%m%d%H%M"):
        return None
    else:
        formats = ["%y%m%d%H%M%S"]
    return next((each for each in formats if fits(text, each)), None)
