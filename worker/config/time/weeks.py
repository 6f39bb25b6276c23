"""Numbered weeks. Week 1 is the first that has four days in its year, so it holds 4 January.

ISO weeks start on Monday. MMWR weeks, the epidemiological weeks of the Americas, start on Sunday.
"""

from datetime import date, timedelta
from typing import Literal

Weeks = Literal["iso", "mmwr"]


def first_weekday(weeks: Weeks | None) -> int:
    """As `date.weekday` numbers it: Monday is 0 and Sunday 6."""
    return 6 if weeks == "mmwr" else 0


def week_start(year: int, week: int, weeks: Weeks | None) -> date:
    """Raises ValueError where the year has no such week."""
    if not (1 < year < 9999 and 1 <= week <= 53):
        raise ValueError(f"there is no week {week} of {year}")
    start = _start_of_week_with(date(year, 1, 4), weeks) + timedelta(weeks=week - 1)
    if week_of(start, weeks) != (year, week):
        raise ValueError(f"{year} has no week {week}")
    return start


def week_of(day: date, weeks: Weeks | None) -> tuple[int, int]:
    """The year and number of the week that holds this day."""
    fourth_day = _start_of_week_with(day, weeks) + timedelta(days=3)
    return fourth_day.year, (fourth_day.timetuple().tm_yday + 6) // 7


def _start_of_week_with(day: date, weeks: Weeks | None) -> date:
    return day - timedelta(days=(day.weekday() - first_weekday(weeks)) % 7)
