"""What --time-format takes, and which formats would read a time that cannot be read without one."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from worker.config.durations import DAY_MS, SECOND_MS
from worker.errors import UsageError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# An epoch in any unit that counts a wall clock's time as if it were UTC.
LOCAL_EPOCH = "local-epoch"

# A number of units, from an origin. Days have no zone, and so begin when --timezone's do.
_COUNTED_FROM = {
    "%s": (SECOND_MS, EPOCH),
    "%Q": (1, EPOCH),
    "epoch-days": (DAY_MS, datetime(1970, 1, 1)),
    "spreadsheet": (DAY_MS, datetime(1899, 12, 30)),
}
_NUMBER = re.compile(r"-?\d{1,15}([.,]\d+)?")
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", "%%": "%%"}
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_DATES_WITH_NAMES = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y")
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


def parse_time(text: str, time_format: str) -> datetime:
    """`time_format` has been through `checked_format`. Raises ValueError."""
    if time_format in _COUNTED_FROM:
        unit_ms, origin = _COUNTED_FROM[time_format]
        if not _NUMBER.fullmatch(text):
            raise ValueError(text)
        length_ms = Decimal(text.replace(",", ".")) * unit_ms
        # A fraction of a day is seldom exact: 0.041666666 is one o'clock.
        length_ms = round(length_ms, -3) if unit_ms == DAY_MS else length_ms
        try:
            return origin + timedelta(milliseconds=int(length_ms))
        except OverflowError:
            raise ValueError(text) from None
    if _is_iso_week(time_format):
        monday = datetime.strptime(f"{text} 1", f"{time_format} %u")
        # strptime takes week 53 of a year that has 52 for the first of the next.
        if f"{monday:%G}" not in text:
            raise ValueError(text)
        return monday
    time = datetime.strptime(text, time_format)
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
    is_packed = text.isdecimal() and time_format not in _COUNTED_FROM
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
    dates = list(_DATES_WITH_NAMES)
    if mark := re.match(r"\d+([-/.] ?)\d", text):
        orders = ("%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d", "%Y %d %m", "%G %V")
        dates = [order.replace(" ", mark[1]) for order in orders]
    return [date + clock for date in dates for clock in _CLOCKS if fits(text, date + clock)]


def with_day_and_month_swapped(time_format: str) -> str:
    return re.sub("%[dm]", lambda code: "%m" if code[0] == "%d" else "%d", time_format)


def checked_format(time_format: str) -> str:
    """Spells out shorthands, and refuses formats with which strptime is silently wrong."""
    if time_format in (*_COUNTED_FROM, LOCAL_EPOCH):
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
    elif codes & set("UWV") and not codes & set("aAuw") and not _is_iso_week(full):
        problem = "has a week but no weekday; only an ISO week, %V with its year %G, needs none"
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


def _is_iso_week(time_format: str) -> bool:
    return "%V" in time_format and _codes(time_format) == {"G", "V"}
