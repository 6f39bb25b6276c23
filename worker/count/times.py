"""Event times from text. Day and month are never told apart by a guess."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from worker.config.durations import MINUTE_MS, SECOND_MS
from worker.count.reasons import Reason, Verdicts
from worker.count.text_cache import TextCache, as_texts
from worker.count.time_kernels import END_MS, FIRST_MS, INSTANT, LOCAL, OTHER, read_stamps
from worker.count.values import text_of, unpadded
from worker.errors import UsageError
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts

EPOCH_SECONDS = "%s"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MS = timedelta(milliseconds=1)
_MAX_TIME_BYTES = 200
_WEEK = re.compile(r"(\d{4})-?W(\d\d?)(?:-?([1-7]))?", re.IGNORECASE)
_MONTH = re.compile(r"(\d{4})-(\d\d)")
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)(?:[T ] ?(\d\d?)(:.*))?")
_COMPACT = re.compile(
    r"((?:19|20|21)\d\d)(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)?((?:\.\d+)?(?:Z|[+-]\d{4})?))?"
)
_YEAR_LAST = re.compile(r"\d\d?([-/.]) ?\d\d?\1 ?\d\d(\d\d)?\b.*")
# As Java and Python write a double. A spreadsheet's 1.7E+12 has lost the digits that matter.
_SCIENTIFIC = re.compile(r"\d\.(\d+[eE]|\d{9,}[eE]\+)\d\d?")
_SECONDS = re.compile(r"-?\d{1,12}(\.\d+)?")
_ZONE_NAME = re.compile(r"(?<=[\dZ])\[[\w/+-]+\]$|(?<=[+-]\d{4}) [A-Z]{3,5}$")
_OFFSET = re.compile(r"([+-])([01]\d):?([0-5]\d)")


class Times:
    """A local time that a clock change repeats or skips takes the offset from before the change."""

    def __init__(self, time_format: str | None, zone_name: str) -> None:
        self._zone = zone_named(zone_name)
        self._format = time_format and _checked(time_format)
        self._rare = TextCache(self._time_ms, Reason.MISSING_TIME)
        self._offsets_ms = TextCache(self._offset_ms, 0, most_texts=1 << 20)

    def read(self, texts: Texts, verdicts: Verdicts) -> Ints:
        if self._format:
            return self._rare.read(texts, verdicts)
        times_ms, kinds = np.empty(texts.size, np.int64), np.empty(texts.size, np.uint8)
        seen = read_stamps(*texts.read_only(), times_ms, kinds)
        if seen & 1 << LOCAL and self._zone is not UTC:
            rows = np.flatnonzero(kinds == LOCAL)
            minutes = as_texts(times_ms[rows] // MINUTE_MS)
            times_ms[rows] -= self._offsets_ms.read(minutes, verdicts[rows])
        if seen & 1 << OTHER:
            rows = np.flatnonzero((kinds == OTHER) & (verdicts == 0))
            reasons = verdicts[rows]
            times_ms[rows] = self._rare.read(texts.take(rows), reasons)
            verdicts[rows] = reasons
        return times_ms

    def _offset_ms(self, minute: bytes) -> int:
        local_ms = int.from_bytes(minute, "little", signed=True) * MINUTE_MS
        return local_ms - self._instant_ms((_EPOCH + local_ms * _MS).replace(tzinfo=None))

    def _instant_ms(self, time: datetime) -> int:
        return ((time if time.tzinfo else time.replace(tzinfo=self._zone)) - _EPOCH) // _MS

    def _time_ms(self, value: bytes) -> int | Reason:
        if len(value) > _MAX_TIME_BYTES:
            return Reason.UNREADABLE_TIME
        text = unpadded(text_of(value))
        if text in ("", "null"):
            return Reason.MISSING_TIME
        if not self._format and _YEAR_LAST.fullmatch(text):
            return Reason.AMBIGUOUS_DATE
        try:
            time_ms = self._formatted_ms(text, self._format) if self._format else self._any_ms(text)
        except ValueError:
            return Reason.UNREADABLE_TIME
        return time_ms if FIRST_MS <= time_ms < END_MS else Reason.UNREADABLE_TIME

    def _formatted_ms(self, text: str, time_format: str) -> int:
        if time_format == EPOCH_SECONDS and _SECONDS.fullmatch(text):
            return int(Decimal(text) * SECOND_MS)
        time = datetime.strptime(text, time_format)
        if "%Z" in time_format and not time.tzinfo:
            # strptime also takes this machine's own zone names, and then drops them.
            if not re.search("UTC|GMT", text, re.IGNORECASE):
                raise ValueError(text)
            time = time.replace(tzinfo=UTC)
        return self._instant_ms(time)

    def _any_ms(self, text: str) -> int:
        """Respells the rarer forms as the kernel reads them."""
        if week := _WEEK.fullmatch(text):
            return self._instant_ms(datetime.fromisocalendar(*map(int, week.groups("1"))))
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
        read_stamps(*Texts.of(map(str.encode, spellings)).read_only(), times_ms, kinds)
        for time_ms, kind in zip(times_ms.tolist(), kinds.tolist(), strict=True):
            if kind == INSTANT:
                return int(time_ms)
            if kind == LOCAL:
                return self._instant_ms((_EPOCH + time_ms * _MS).replace(tzinfo=None))
        raise ValueError(text)


def zone_named(name: str) -> tzinfo:
    if name.upper() in ("UTC", "Z"):
        return UTC
    if offset := _OFFSET.fullmatch(name):
        length = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return timezone(length if offset[1] == "+" else -length)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        ending = "/" + name.lower().replace(" ", "_")
        close = sorted(
            zone for zone in available_timezones() if f"/{zone.lower()}".endswith(ending)
        )
    example = min(close, default="Europe/Berlin or +01:00")
    raise UsageError(f"--timezone {name!r} is not a known zone: write it like {example}")


def _checked(time_format: str) -> str:
    """Spells out shorthands, and refuses formats with which strptime is silently wrong."""
    if time_format == EPOCH_SECONDS:
        return time_format
    shorthands = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", "%%": "%%"}
    full = re.sub("%-?(.)", lambda code: shorthands.get(f"%{code[1]}", f"%{code[1]}"), time_format)
    codes = set(re.findall("%(.)", full))
    problem = None
    if not codes & set("YyGcx"):
        problem = "has no year"
    elif "M" in codes and not codes & set("HI"):
        problem = "has minutes (%M) but no hour; the month is %m"
    elif "I" in codes and "p" not in codes:
        problem = "has a 12-hour clock (%I) but no AM or PM (%p); the 24-hour clock is %H"
    elif {"H", "p"} <= codes:
        problem = "has AM or PM (%p), which needs the 12-hour clock, %I"
    elif "d" in codes and not codes & set("mbB"):
        problem = "has a day but no month"
    elif codes & set("UWV") and not codes & set("aAuw"):
        problem = "has a week but no weekday; ISO weeks such as 2027-W05 need no format"
    else:
        try:
            datetime.strptime(_EPOCH.strftime(full), full)
        except (ValueError, re.error):
            problem = "is not a strptime format"
    if problem:
        raise UsageError(f"--time-format {time_format!r} {problem} (an example: %d/%m/%Y %H:%M)")
    return full
