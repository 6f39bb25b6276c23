"""The daily and weekly cycles: when their profiles learn, and what they add to the log-odds.

Both are always learnt, so a change of settings loses nothing. Within an hour the daily profile
slopes by the smaller of its changes to the hours on either side, and not at all at a peak or an
edge. So it follows a smooth cycle, and keeps a step on the hour as a step.
"""

from math import log

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.model.shift.parameters import DAILY_USE, IGNORED, IN_FULL, WEEKLY_USE
from worker.model.shift.slots import (
    DAILY,
    DAYS,
    HABITS,
    HOURS,
    PACE,
    PERIOD_ALERTED,
    PERIOD_ONES,
    PERIOD_ZEROS,
    PERIODS,
    WEEKLY,
    Tail,
    tail_of,
)
from worker.model.shift.usual import profile

HOUR_MINUTES, DAY_MINUTES = 60, 1440
# Steps further apart than this cannot show the cycle.
_SLOWEST_DAILY_PACE = round(log(13 * HOUR_MINUTES), 6)
_SLOWEST_WEEKLY_PACE = round(log(2 * DAY_MINUTES), 6)
# What a weekend may do to a stream that has not yet had one.
_UNSEEN_WEEKEND = 0.18


@kernel(inline="always")
def daily(state: Floats) -> Tail:
    return tail_of(state)[DAILY:WEEKLY]


@kernel(inline="always")
def weekly(state: Floats) -> Tail:
    return tail_of(state)[WEEKLY:HABITS]


@kernel()
def count(state: Floats, ones: float, zeros: float, alerted: bool) -> None:
    """Add a block to the open hour and day."""
    for cycle in (daily(state), weekly(state)):
        cycle[PERIOD_ONES] += ones
        cycle[PERIOD_ZEROS] += zeros
    # An incident of an hour may not make its day an outlier, and would then be learnt.
    if alerted and state[PACE] < _SLOWEST_DAILY_PACE:
        weekly(state)[PERIOD_ALERTED] = 1


@kernel()
def close_hour(state: Floats, minute: int, next_minute: int, phi: float) -> None:
    """The hour of `minute` is over, and perhaps its day."""
    hours, days = daily(state), weekly(state)
    has_hours = state[PACE] < _SLOWEST_DAILY_PACE
    if has_hours:
        profile.close(hours, minute // HOUR_MINUTES, phi)
    profile.discard(hours)
    if minute // DAY_MINUTES != next_minute // DAY_MINUTES:
        # Part of a stream's first day would show the daily cycle, and not the weekly.
        is_partial = state[PACE] < 1 and hours[PERIODS] < HOURS - 4 and days[PERIODS] == 0
        if state[PACE] < _SLOWEST_WEEKLY_PACE and not is_partial:
            profile.close(days, minute // DAY_MINUTES, phi)
        profile.discard(days)


@kernel()
def log_factor(state: Floats, parameters: Floats, minute: int) -> float:
    total = 0.0
    hours, hour = daily(state), minute // HOUR_MINUTES
    if uses_hours(state, parameters) and profile.is_seen(hours, hour):
        in_full = parameters[DAILY_USE] == IN_FULL
        total = profile.value(hours, hour, in_full)
        into = total - profile.value(hours, hour - 1, in_full)
        out_of = profile.value(hours, hour + 1, in_full) - total
        if into * out_of > 0 and state[PACE] < log(HOUR_MINUTES / 2):
            slope = min(into, out_of) if into > 0 else max(into, out_of)
            total += slope * ((minute % HOUR_MINUTES + 0.5) / HOUR_MINUTES - 0.5)
    days, day = weekly(state), minute // DAY_MINUTES
    if _uses_days(state, parameters) and profile.is_seen(days, day):
        total += profile.value(days, day, parameters[WEEKLY_USE] == IN_FULL)
    return total


@kernel()
def leeway(state: Floats, parameters: Floats, first_minute: int, last_minute: int) -> float:
    """How far the cycles may be out between these minutes, in log-odds.

    A real edge seldom falls on the hour or at midnight in UTC, and clocks change. So for a few
    hours θ may stand anywhere in the range of the hours around, and for a few days anywhere in
    that of the week.
    """
    hours, days, largest = daily(state), weekly(state), 0.0
    minutes = last_minute - first_minute
    if uses_hours(state, parameters) and minutes < 3 * HOUR_MINUTES:
        largest = _range(hours, first_minute // HOUR_MINUTES - 1, last_minute // HOUR_MINUTES + 1)
        if not profile.is_seen(hours, last_minute // HOUR_MINUTES):
            largest = _range(hours, 0, HOURS - 1)
    if _uses_days(state, parameters) and minutes < 3 * DAY_MINUTES:
        if state[PACE] < _SLOWEST_DAILY_PACE:
            largest += _range(days, 0, DAYS - 1)
        if days[PERIODS] <= DAYS and hours[PERIODS] + days[PERIODS] > 1:
            largest = max(largest, _UNSEEN_WEEKEND)
    return largest


@kernel()
def _range(cycle: Tail, first_period: int, last_period: int) -> float:
    low = high = profile.raw_value(cycle, first_period)
    for period in range(first_period + 1, last_period + 1):
        value = profile.raw_value(cycle, period)
        low, high = min(low, value), max(high, value)
    return high - low


@kernel(inline="always")
def uses_hours(state: Floats, parameters: Floats) -> bool:
    return bool(parameters[DAILY_USE] != IGNORED and state[PACE] < _SLOWEST_DAILY_PACE)


@kernel(inline="always")
def _uses_days(state: Floats, parameters: Floats) -> bool:
    return bool(parameters[WEEKLY_USE] != IGNORED and state[PACE] < _SLOWEST_WEEKLY_PACE)
