"""The daily and weekly cycles: when their profiles learn, and what they add to the log-odds.

Both are always learnt, as are the hours of the week (`week`), so a change of settings loses
nothing. Within an hour a profile slopes by the smaller of its changes to the hours on either side,
and not at all at a peak or an edge. So it follows a smooth cycle, and keeps a step on the hour as a
step.
"""

from math import log

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.model.shift.parameters import DAILY_USE, IGNORED, IN_FULL, WEEKLY_USE
from worker.model.shift.slots import (
    AGE_MINUTES,
    DAILY,
    DAYS,
    HABITS,
    HOUR_MIDDLE,
    HOUR_SLOPE,
    HOUR_VALUE,
    HOURS,
    PACE,
    PERIOD_ALERTED,
    PERIOD_ONES,
    PERIOD_ZEROS,
    PERIODS,
    WEEK_TRUST,
    WEEKLY,
    Tail,
    tail_of,
)
from worker.model.shift.usual import profile, week

HOUR_MINUTES, DAY_MINUTES = 60, 1440
# Steps further apart than this cannot show the cycle.
_SLOWEST_HOURLY_PACE = round(log(1.5 * HOUR_MINUTES), 6)
_SLOWEST_DAILY_PACE = round(log(13 * HOUR_MINUTES), 6)
_SLOWEST_WEEKLY_PACE = round(log(2 * DAY_MINUTES), 6)
# What a weekend may do to a stream that has not yet had one.
_UNSEEN_WEEKEND = 0.18
# The most that is allowed for an edge of office hours that are not yet learnt.
_GREATEST_EDGE = 0.6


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
    tail, is_hourly = tail_of(state), state[PACE] < _SLOWEST_HOURLY_PACE
    tail[HOUR_MIDDLE] = 0
    if is_hourly:
        week.close(tail, hours, days, minute // HOUR_MINUTES, phi)
    if state[PACE] < _SLOWEST_DAILY_PACE:
        profile.close(hours, minute // HOUR_MINUTES, phi)
    profile.discard(hours)
    if minute // DAY_MINUTES != next_minute // DAY_MINUTES:
        # Part of a stream's first day would show the daily cycle, and not the weekly.
        is_partial = state[PACE] < 1 and hours[PERIODS] < HOURS - 4 and days[PERIODS] == 0
        if state[PACE] < _SLOWEST_WEEKLY_PACE and not is_partial:
            profile.close(days, minute // DAY_MINUTES, phi)
        profile.discard(days)
        if is_hourly:
            week.review(tail, hours, days)


@kernel(inline="always")
def log_factor(state: Floats, parameters: Floats, minute: int) -> float:
    tail, hour = tail_of(state), minute // HOUR_MINUTES
    if tail[HOUR_MIDDLE] != hour + 0.5:
        tail[HOUR_VALUE], tail[HOUR_SLOPE] = value_and_slope(state, parameters, hour)
        tail[HOUR_MIDDLE] = hour + 0.5
    from_middle = (minute % HOUR_MINUTES + 0.5) / HOUR_MINUTES - 0.5
    return float(tail[HOUR_VALUE] + tail[HOUR_SLOPE] * from_middle)


@kernel()
def value_and_slope(state: Floats, parameters: Floats, hour: int) -> tuple[float, float]:
    tail, hours = tail_of(state), daily(state)
    value = slope = 0.0
    has_slope = state[PACE] < log(HOUR_MINUTES / 2)
    if uses_hours(state, parameters) and profile.is_seen(hours, hour):
        in_full = parameters[DAILY_USE] == IN_FULL
        value = profile.value(hours, hour, in_full)
        if has_slope:
            before = profile.value(hours, hour - 1, in_full)
            slope = _slope(before, value, profile.value(hours, hour + 1, in_full))
    days, day = weekly(state), hour // HOURS
    if _uses_days(state, parameters) and profile.is_seen(days, day):
        value += profile.value(days, day, parameters[WEEKLY_USE] == IN_FULL)
    trust = _week_trust(state, parameters)
    if trust > 0:
        own = week.departure(tail, hours, days, hour, value)
        if has_slope and own != 0:
            before = week.departure(tail, hours, days, hour - 1, value)
            after = week.departure(tail, hours, days, hour + 1, value)
            slope += trust * (_slope(before, own, after) - slope)
        value += trust * own
    return value, slope


@kernel()
def _slope(before: float, value: float, after: float) -> float:
    into, out_of = value - before, after - value
    if into * out_of <= 0:
        return 0.0
    return min(into, out_of) if into > 0 else max(into, out_of)


@kernel()
def leeway(
    state: Floats, parameters: Floats,
    first_minute: int, last_minute: int, baseline_minutes: float, earlier_change: float,
) -> float:  # fmt: skip
    """How far the cycles may be out between these minutes, in log-odds.

    A real edge seldom falls on the hour or at midnight in UTC, and clocks change. So for a few
    hours θ may stand anywhere in the range of the hours around, and for a few days anywhere in
    that of the week.

    A stream that has shifted by `earlier_change` in its first week may have office hours. The first
    edge looks like an incident, but the rest of that week's need not alert.
    """
    hours, days, largest = daily(state), weekly(state), 0.0
    minutes = last_minute - first_minute
    first_hour, last_hour = first_minute // HOUR_MINUTES, last_minute // HOUR_MINUTES
    if uses_hours(state, parameters) and minutes < 3 * HOUR_MINUTES:
        largest = profile.spread(hours, first_hour - 1, last_hour + 1)
        if not profile.is_seen(hours, last_hour):
            largest = profile.spread(hours, 0, HOURS - 1)
    if _uses_days(state, parameters) and minutes < 3 * DAY_MINUTES:
        if state[PACE] < _SLOWEST_DAILY_PACE:
            largest += profile.spread(days, 0, DAYS - 1)
        if days[PERIODS] <= DAYS and hours[PERIODS] + days[PERIODS] > 1:
            largest = max(largest, _UNSEEN_WEEKEND)
    if uses_hours(state, parameters) and minutes < DAY_MINUTES and week.may_be_weekend(last_hour):
        # A first weekend may lack the daily cycle, and what a second expects may be an incident.
        doubt = _week_trust(state, parameters) if week.is_young(tail_of(state)) else 0.0
        is_first = hours[PERIODS] < DAYS * HOURS and days[PERIODS] <= DAYS
        if is_first and _uses_days(state, parameters):
            doubt = 1.0
        whole = profile.spread(hours, 0, HOURS - 1) + profile.spread(days, 0, DAYS - 1)
        largest = max(largest, doubt * whole)
    is_young = uses_hours(state, parameters) and tail_of(state)[AGE_MINUTES] < DAYS * DAY_MINUTES
    if is_young and minutes < DAY_MINUTES:
        # An alert comes before the whole of an edge is seen.
        largest = max(largest, min(2 * earlier_change, _GREATEST_EDGE))
    if minutes >= DAY_MINUTES and hours[PERIODS] - minutes / HOUR_MINUTES < DAYS * HOURS:
        # A baseline from the first week may hold a day's worth of hours that were misjudged.
        doubt = _week_trust(state, parameters)
        if earlier_change > 0 and uses_hours(state, parameters):
            doubt = 1.0
        doubt *= min(DAY_MINUTES / baseline_minutes, 1.0)
        largest = max(largest, doubt * profile.spread(hours, 0, HOURS - 1))
    return largest


@kernel(inline="always")
def uses_hours(state: Floats, parameters: Floats) -> bool:
    return bool(parameters[DAILY_USE] != IGNORED and state[PACE] < _SLOWEST_DAILY_PACE)


@kernel(inline="always")
def _uses_days(state: Floats, parameters: Floats) -> bool:
    return bool(parameters[WEEKLY_USE] != IGNORED and state[PACE] < _SLOWEST_WEEKLY_PACE)


@kernel()
def _week_trust(state: Floats, parameters: Floats) -> float:
    is_used = parameters[WEEKLY_USE] != IGNORED and state[PACE] < _SLOWEST_HOURLY_PACE
    return float(tail_of(state)[WEEK_TRUST]) if is_used else 0.0
