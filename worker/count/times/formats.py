"""What --time-format takes, and which formats would read a time that cannot be read without one."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from worker.config.time.durations import DAY_MS, SECOND_MS
from worker.config.time.weeks import Weeks
from worker.count.times.week_texts import start_of, week_by_format
from worker.errors import UsageError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# An epoch in any unit that counts a wall clock's time as if it were UTC.
LOCAL_EPOCH = "local-epoch"
# The usual forms, and also dates with the year last.
DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
MONTH_NAMES = [
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
]  # fmt: skip
WEEKDAY_NAMES = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]

# A number of units, from an origin. Days have no zone, and so begin when --timezone's do.
COUNTED_FROM = {
    "%s": (SECOND_MS, EPOCH),
    "%Q": (1, EPOCH),
    "epoch-days": (DAY_MS, datetime(1970, 1, 1)),
    "spreadsheet": (DAY_MS, datetime(1899, 12, 30)),
}
_NUMBER = re.compile(r"-?\d{1,15}([.,]\d+)?")
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", "%%": "%%"}
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_ORDERS = ("%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d", "%Y %d %m", "%G %V", "%m %Y")
_OTHER_DATES = ("%b-%y", "%b %y", "%G %V", "%Y %m")
# strptime stops at microseconds.
_NANOSECONDS = re.compile(r"(?<=\d[.,]\d{6})\d{1,3}(?!\d)")
_FORMATS_BY_DIGITS = {
    4: ["%Y"],
    6: ["%Y%m", "%G%V", "%y%m%d"],
    8: ["%d%m%Y", "%m%d%Y"],
    10: ["%Y%m%d%H", "%y%m%d%H%M", "%s"],
    12: ["%y%m%d%H%M%S", "%Q"],
}
# As days, these numbers fall between 1997 and 2064 by one count only.
_EPOCH_DAYS, _SPREADSHEET_DAYS = range(10_000, 30_000), range(30_000, 60_000)
_LIKELY_YEARS = range(1900, 2100)


def is_pattern(time_format: str | None) -> bool:
    """Whether it names the one form that is read, in place of the usual ones."""
    return time_format not in (None, "", LOCAL_EPOCH, DAY_FIRST, MONTH_FIRST)


def parse_time(text: str, time_format: str, weeks: Weeks | None = None) -> datetime:
    """`time_format` has been through `checked_format`. Raises ValueError."""
    if time_format in COUNTED_FROM:
        unit_ms, origin = COUNTED_FROM[time_format]
        if not _NUMBER.fullmatch(text):
            raise ValueError(text)
        length_ms = Decimal(text.replace(",", ".")) * unit_ms
        # A fraction of a day is seldom exact: 0.041666666 is one o'clock.
        length_ms = round(length_ms, -3) if unit_ms == DAY_MS else length_ms
        try:
            return origin + timedelta(milliseconds=int(length_ms))
        except OverflowError:
            raise ValueError(text) from None
    if is_week(time_format):
        if week := week_by_format(text, time_format):
            return start_of(week, weeks)
        raise ValueError(text)
    try:
        time = datetime.strptime(text, time_format)
    except ValueError:
        if not re.search(r"%S[.,]%f(?!%[YymdjHIMS]|\d)", time_format):
            raise
        time = datetime.strptime(_NANOSECONDS.sub("", text), time_format)
    if "%Z" in time_format and not time.tzinfo:
        # strptime also takes this machine's own zone names, and then drops them.
        if not re.search("UTC|GMT", text, re.IGNORECASE):
            raise ValueError(text)
        time = time.replace(tzinfo=UTC)
    return time


def fits(text: str, time_format: str) -> bool:
    try:
        time = parse_time(text, time_format)
    except (ValueError, re.error):
        return False
    # Where nothing separates them, strptime would also take fields of one digit.
    is_packed = text.isdecimal() and time_format not in COUNTED_FROM
    return time.year in _LIKELY_YEARS and not (is_packed and time.strftime(time_format) != text)


def formats_for(text: str) -> list[str]:
    """The formats that read `text` as a likely time."""
    whole = re.fullmatch(r"(\d{1,15})([.,]\d+)?", text)
    if whole and int(whole[1]) in _SPREADSHEET_DAYS:
        return ["spreadsheet"]
    if whole and int(whole[1]) in _EPOCH_DAYS:
        return ["epoch-days"]
    if text.isdecimal():
        return [each for each in _FORMATS_BY_DIGITS.get(len(text), []) if fits(text, each)]
    dates = list(_OTHER_DATES)
    if mark := re.match(r"\d+([-/.] ?)\d", text):
        dates = [order.replace(" ", mark[1]) for order in _ORDERS]
    return [date + clock for date in dates for clock in _CLOCKS if fits(text, date + clock)]


def with_day_and_month_swapped(time_format: str) -> str:
    return re.sub("%[dm]", lambda code: "%m" if code[0] == "%d" else "%d", time_format)


def checked_format(time_format: str, weeks: Weeks | None = None) -> str:
    """Spells out shorthands, and refuses formats with which strptime is silently wrong."""
    if time_format in COUNTED_FROM:
        return time_format
    full = re.sub("%-?(.)", lambda code: _SHORTHANDS.get(f"%{code[1]}", f"%{code[1]}"), time_format)
    codes = _codes(full)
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
    elif codes & set("UWV") and not codes & set("aAuw") and not is_week(full):
        problem = "has a week but no weekday; only %V, with its year %G, needs none"
    elif weeks == "mmwr" and codes & set("UWV") and not is_week(full):
        problem = "does not count MMWR weeks: only %G and %V, with no weekday, follow --weeks"
    else:
        try:
            parse_time(EPOCH.strftime(full), full)
        except (ValueError, re.error):
            problem = "is not a strptime format"
    if problem:
        raise UsageError(f"--time-format {time_format!r} {problem} (an example: %d/%m/%Y %H:%M)")
    return full


def _codes(time_format: str) -> set[str]:
    return set(re.findall("%(.)", time_format))


def is_week(time_format: str) -> bool:
    return "%V" in time_format and _codes(time_format) == {"G", "V"}
