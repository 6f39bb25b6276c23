"""The ways to write a year's week or quarter."""

import re
from datetime import datetime, time, timedelta

from worker.config.time.weeks import Weeks, week_start

_WORD = r"(?:w|wk|week|[ck]w|ew|se)\.? ?"
_NAMED_WEEKS = [
    re.compile(rf"(?P<G>\d{{4}})[-/_, ]*{_WORD}(?P<V>\d\d?)(?:-?(?P<day>[1-7]))?", re.IGNORECASE),
    re.compile(rf"{_WORD}(?P<V>\d\d?)(?:[-/, ]+| of )(?P<G>\d{{4}})", re.IGNORECASE),
]
_BARE_WEEK = re.compile(r"(?P<G>\d{4})(?:[-/_ ]|(?=\d\d))(?P<V>\d\d?)")
_QUARTERS = [
    re.compile(r"(?P<year>\d{4})[-/ ]?q(?P<number>[1-4])", re.IGNORECASE),
    re.compile(r"q(?P<number>[1-4])[-/ ](?P<year>\d{4})", re.IGNORECASE),
]
_BARE_QUARTER = re.compile(r"(?P<year>\d{4}) (?P<number>[1-4])")


def find_week(text: str, takes_bare: bool) -> re.Match[str] | None:
    """With `takes_bare`, 2026-10 and 202610 are weeks too."""
    forms = [*_NAMED_WEEKS, *[_BARE_WEEK] * takes_bare]
    return next(filter(None, (form.fullmatch(text) for form in forms)), None)


def week_by_format(text: str, time_format: str) -> re.Match[str] | None:
    """For a format with %G and %V, and no other directive."""
    pattern = re.sub(r"(\\ )+", r"\\s+", re.escape(time_format))
    pattern = pattern.replace("%G", r"(?P<G>\d{4})").replace("%V", r"(?P<V>\d\d?)")
    return re.fullmatch(pattern, text, re.IGNORECASE)


def start_of(week: re.Match[str], weeks: Weeks | None) -> datetime:
    """Raises ValueError where its year has no such week."""
    day = int(week.groupdict().get("day") or 1)
    start = week_start(int(week["G"]), int(week["V"]), weeks)
    return datetime.combine(start, time()) + timedelta(days=day - 1)


def quarter_start(text: str, takes_bare: bool) -> datetime | None:
    forms = [*_QUARTERS, *[_BARE_QUARTER] * takes_bare]
    found = next(filter(None, (form.fullmatch(text) for form in forms)), None)
    return None if found is None else datetime(int(found["year"]), 3 * int(found["number"]) - 2, 1)
