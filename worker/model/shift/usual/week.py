"""The hours of the week, for a stream whose weekend has another shape than its working days.

A daily profile times a weekly one cannot hold office hours. So each hour that is a weekend's
anywhere, from Friday 04:00 to Monday 08:00 UTC, also keeps its own mean log-odds over about four
weeks. The other hours share one midweek day. A value takes a byte.

These values are noisier than the profiles. They are used only as far as they differ from the
profiles by more than their noise explains, which for most streams is not at all.
"""

from math import sqrt

import numpy as np
from numpy.typing import NDArray

from worker.kernels.jit import kernel
from worker.model.shift.arithmetic import log
from worker.model.shift.slots import (
    DAYS,
    HOURS,
    PERIOD_ONES,
    PERIOD_ZEROS,
    REFERENCE_ODDS,
    WEEK_ODD_RUN,
    WEEK_PROFILES_SCATTER,
    WEEK_REFERENCE,
    WEEK_REPEATS,
    WEEK_SCATTER,
    WEEK_TRUST,
    WEEK_VALUES,
    WEEKEND_HOURS,
    Tail,
)
from worker.model.shift.usual import profile

_WEEK_HOURS = DAYS * HOURS
# 1970 began on a Thursday.
_WEEKEND_START = HOURS + 4
# A byte is log-odds in these steps, about _MIDDLE. 0 is an hour with no value.
_STEP, _MIDDLE = 1 / 64, 128
# With fewer of either outcome than this times φ, an hour's log-odds are mostly chance.
_LEAST_COUNT = 20
# The midweek hours that meet an earlier value in the first week.
_FIRST_REPEATS = _WEEK_HOURS - WEEKEND_HOURS - HOURS
_MEMORY_WEEKS = 4.0
# The scatter at first, the hours that this weighs, and the least that it is taken to be.
_FIRST_SCATTER, _FIRST_WEIGHT, _LEAST_SCATTER = 0.05**2, 4, 0.02**2
_OUTLIER_DEVIATIONS = 3.0
# A week's outliers pull a value as this many log-odds would: an incident has little echo, and a
# new shape is learnt in the end.
_OUTLIER_PULL = 0.2
# The values get no trust until they differ from the profiles by this many times their noise, and
# by enough to matter.
_PROOF, _LEAST_DIFFERENCE = 1.5, 0.035
# One odd hour, such as that of a weekly job, counts for no more than this.
_GREATEST_DIFFERENCE = 0.25
# They get none while the profiles' scatter is less than this share of theirs.
_STALE = 0.8


@kernel()
def close(tail: Tail, hours: Tail, days: Tail, hour: int, phi: float) -> None:
    """Learn from the daily cycle's open hour, which is the `hour`th since 1970."""
    ones, zeros = float(hours[PERIOD_ONES]), float(hours[PERIOD_ZEROS])
    # By the usual odds: to go by the hour's own would pick out the high ones.
    odds = hours[REFERENCE_ODDS]
    if (ones + zeros) * min(odds, 1.0) < _LEAST_COUNT * phi * (1 + odds):
        return
    log_odds = log((ones + 0.5) / (zeros + 0.5))
    if tail[WEEK_SCATTER] == 0:
        tail[WEEK_REFERENCE] = log_odds
        tail[WEEK_SCATTER] = tail[WEEK_PROFILES_SCATTER] = _FIRST_SCATTER
    values, place = _values(tail), _place(hour)
    seen = log_odds - tail[WEEK_REFERENCE]
    if values[place] == 0:
        values[place] = _packed(seen)
        return
    value = _unpacked(values[place])
    deviation = seen - value
    most = _OUTLIER_DEVIATIONS * sqrt(max(tail[WEEK_SCATTER], _LEAST_SCATTER))
    usual = _clipped(deviation, most)
    tail[WEEK_REPEATS] = min(tail[WEEK_REPEATS] + 1, _MEMORY_WEEKS * _WEEK_HOURS)
    gain = 1 / min(tail[WEEK_REPEATS] + _FIRST_WEIGHT, _WEEK_HOURS)
    tail[WEEK_SCATTER] += gain * (usual * usual - tail[WEEK_SCATTER])
    profiled = _profiled(hours, days, hour)
    off_profiles = _clipped(seen - profiled, most)
    tail[WEEK_PROFILES_SCATTER] += gain * (off_profiles**2 - tail[WEEK_PROFILES_SCATTER])
    tail[WEEK_REFERENCE] += usual / HOURS
    tail[WEEK_ODD_RUN] = tail[WEEK_ODD_RUN] + 1 if usual != deviation else 0
    if 2 * tail[WEEK_ODD_RUN] >= HOURS:
        # A new level.
        tail[WEEK_REFERENCE] += deviation
        tail[WEEK_ODD_RUN] = 0
    elif is_young(tail) and _was_incident(hours, days, value, seen, most):
        values[place] = _packed(seen)
    else:
        pull = _OUTLIER_PULL if place < WEEKEND_HOURS else _OUTLIER_PULL / 4
        values[place] = _packed(value + _clipped(deviation, max(most, pull)) / _weeks(tail))


@kernel()
def review(tail: Tail, hours: Tail, days: Tail) -> None:
    """Bring the values to the profiles' mean, and settle how far to trust them."""
    if tail[WEEK_REPEATS] == 0:
        return
    values, total, count = _values(tail), 0.0, 0
    for hour in range(_WEEK_HOURS):
        if values[_place(hour)]:
            total += _unpacked(values[_place(hour)]) - _profiled(hours, days, hour)
            count += 1
    offset = round(total / max(count, 1) / _STEP) * _STEP
    tail[WEEK_REFERENCE] += offset
    for place in range(len(values)):
        if values[place]:
            values[place] = _packed(_unpacked(values[place]) - offset)
    squares = 0.0
    for hour in range(_WEEK_HOURS):
        if values[_place(hour)]:
            difference = _unpacked(values[_place(hour)]) - _profiled(hours, days, hour)
            squares += min(difference * difference, _GREATEST_DIFFERENCE**2)
    noise = count * max(_PROOF * tail[WEEK_SCATTER] / _weeks(tail), _LEAST_DIFFERENCE**2)
    # They also differ when the profiles have been quicker to follow a change.
    is_stale = tail[WEEK_PROFILES_SCATTER] < _STALE * tail[WEEK_SCATTER]
    is_proved = tail[WEEK_REPEATS] >= HOURS and squares > noise and not is_stale
    tail[WEEK_TRUST] = 1 - noise * noise / (squares * squares) if is_proved else 0.0


@kernel()
def departure(tail: Tail, hours: Tail, days: Tail, hour: int, profiled: float) -> float:
    """The hour's own value less `profiled`."""
    packed = _values(tail)[_place(hour)]
    if packed == 0:
        return 0.0
    value = _unpacked(packed)
    if is_young(tail):
        # What was seen once, and is outside all that the profiles reach, was an incident.
        value = _within_reach(hours, days, value)
    return value - profiled


@kernel()
def _was_incident(hours: Tail, days: Tail, first: float, second: float, most: float) -> bool:
    """Whether an hour's first sight was far outside the profiles' reach, and its second not."""
    first_beyond = abs(first - _within_reach(hours, days, first))
    return first_beyond > most + abs(second - _within_reach(hours, days, second))


@kernel()
def _within_reach(hours: Tail, days: Tail, value: float) -> float:
    low_hour, high_hour = profile.extremes(hours, 0, HOURS - 1)
    low_day, high_day = profile.extremes(days, 0, DAYS - 1)
    return min(max(value, low_hour + low_day), high_hour + high_day)


@kernel(inline="always")
def may_be_weekend(hour: int) -> bool:
    return _place(hour) < WEEKEND_HOURS


@kernel(inline="always")
def is_young(tail: Tail) -> bool:
    """Whether some hours have been seen only once."""
    return bool(tail[WEEK_REPEATS] < _FIRST_REPEATS + _WEEK_HOURS)


@kernel(inline="always")
def _weeks(tail: Tail) -> float:
    """How many a value is the mean of, once it has taken the next."""
    later_repeats = max(float(tail[WEEK_REPEATS]) - _FIRST_REPEATS, 0.0)
    return min(2 + later_repeats // _WEEK_HOURS, _MEMORY_WEEKS)


@kernel(inline="always")
def _profiled(hours: Tail, days: Tail, hour: int) -> float:
    return profile.raw_value(hours, hour) + profile.raw_value(days, hour // HOURS)


@kernel(inline="always")
def _place(hour: int) -> int:
    into_weekend = (hour - _WEEKEND_START) % _WEEK_HOURS
    return into_weekend if into_weekend < WEEKEND_HOURS else WEEKEND_HOURS + hour % HOURS


@kernel(inline="always")
def _values(tail: Tail) -> NDArray[np.uint8]:
    return tail[WEEK_VALUES:].view(np.uint8)[: WEEKEND_HOURS + HOURS]


@kernel()
def _packed(value: float) -> int:
    steps = round(value / _STEP)
    return _MIDDLE + steps if abs(steps) < _MIDDLE else 0


@kernel(inline="always")
def _unpacked(packed: int) -> float:
    return (float(packed) - _MIDDLE) * _STEP


@kernel(inline="always")
def _clipped(value: float, most: float) -> float:
    return min(max(value, -most), most)
