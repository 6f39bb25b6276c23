"""One cycle's profile: what each hour of the day, or each day of the week, adds to the log-odds.

As a period ends, it is compared with the reference, which is the odds over about the last cycle,
and with its own value. The value becomes the mean over about 16 cycles, as in Winters's scheme.

An outlier is left out, so that an incident has no echo. If the period is an outlier the same way
in the next cycle too, it counts like any other, and in a third it replaces the value: the cycle has
changed. Half a cycle of outliers in a row is a new level, and moves the reference instead. An
outage is left out however often it comes.

The profile is trusted as far as it has predicted periods that it had not yet seen: by the slope of
their regression on it, for its smooth part and for the rest. So noise is not taken for a cycle.

Winters (1960), Management Science 6, 324-342.
"""

from worker.kernels.jit import kernel
from worker.model.shift.arithmetic import exp, log
from worker.model.shift.slots import (
    DAYS,
    HOURS,
    ODD_DOWN,
    ODD_RUN,
    ODD_TWICE,
    ODD_UP,
    PERIOD_ALERTED,
    PERIOD_ONES,
    PERIOD_ZEROS,
    PERIODS,
    PROFILE,
    REFERENCE_ODDS,
    SCATTER,
    SEEN,
    TRUST_SUMS,
    Tail,
)

MEMORY_CYCLES = 16
# A value is drawn towards 0 as by this many of the rarer outcome: a prior spread of about 30%.
_PRIOR_COUNT = 10.0
# The scatter at first, which weighs as much as half a cycle, and the least that it is taken to be.
FIRST_SCATTER, _LEAST_SCATTER = 0.2**2, 0.02**2
_OUTLIER_DEVIATIONS = 3.0
# In an outage, the outcome that is usually rarer has these odds or more.
_OUTAGE_ODDS = 4.0
# The slope at first, and 1 over its variance.
_PRIOR_TRUST, _PRIOR_TRUST_WEIGHT = 0.6, 4.0
_SMOOTH, _ROUGH = TRUST_SUMS, TRUST_SUMS + 2


@kernel(inline="always")
def is_seen(cycle: Tail, period: int) -> bool:
    return _has(cycle, SEEN, _wrapped(cycle, period))


@kernel(inline="always")
def raw_value(cycle: Tail, period: int) -> float:
    return float(cycle[PROFILE + _wrapped(cycle, period)])


@kernel()
def value(cycle: Tail, period: int, in_full: bool) -> float:
    whole = raw_value(cycle, period)
    if in_full:
        return whole
    smooth = _smooth_part(cycle, period)
    return _trust(cycle, _SMOOTH) * smooth + _trust(cycle, _ROUGH) * (whole - smooth)


@kernel()
def extremes(cycle: Tail, first_period: int, last_period: int) -> tuple[float, float]:
    low = high = raw_value(cycle, first_period)
    for period in range(first_period + 1, last_period + 1):
        value = raw_value(cycle, period)
        low, high = min(low, value), max(high, value)
    return low, high


@kernel()
def spread(cycle: Tail, first_period: int, last_period: int) -> float:
    low, high = extremes(cycle, first_period, last_period)
    return high - low


@kernel()
def close(cycle: Tail, period: int, phi: float) -> None:
    """Learn from the open period, which is the `period`th since 1970."""
    period = _wrapped(cycle, period)
    ones, zeros = float(cycle[PERIOD_ONES]), float(cycle[PERIOD_ZEROS])
    if ones + zeros == 0:
        return
    cycle[PERIODS] += 1
    if cycle[REFERENCE_ODDS] == 0:
        cycle[REFERENCE_ODDS], cycle[SCATTER] = (ones + 0.5) / (zeros + 0.5), FIRST_SCATTER
    deviation = _pull(cycle, period, 1.0, 0.5)
    usual_ones, usual_zeros = _usual_counts(cycle, period)
    chance = phi * (1 / (usual_ones + 0.5) + 1 / (usual_zeros + 0.5))
    variance = chance + max(cycle[SCATTER], _LEAST_SCATTER)
    beyond_chance = min(deviation * deviation, 4 * variance) - chance
    gain = 1 / (min(cycle[PERIODS], 2 * _length(cycle)) + _length(cycle) / 2)
    # Periods with few observations tell little of the scatter.
    gain *= FIRST_SCATTER / (FIRST_SCATTER + chance)
    cycle[SCATTER] = max(cycle[SCATTER] + gain * (beyond_chance - cycle[SCATTER]), 0.0)

    is_outlier = deviation * deviation > _OUTLIER_DEVIATIONS**2 * variance
    cycle[ODD_RUN] = cycle[ODD_RUN] + 1 if is_outlier else 0
    times_odd = _count_odd(cycle, period, deviation, is_outlier or cycle[PERIOD_ALERTED] > 0)
    if is_outlier and _is_outage(cycle):
        times_odd = 1
    if times_odd == 3 and is_outlier:
        cycle[PROFILE + period] += deviation
    elif times_odd != 1:
        _take(cycle, period, deviation, variance, phi)
    elif 2 * cycle[ODD_RUN] >= _length(cycle):
        cycle[REFERENCE_ODDS] *= exp(deviation)
        cycle[ODD_UP] = cycle[ODD_DOWN] = cycle[ODD_RUN] = 0
    _centre(cycle)
    discard(cycle)


@kernel(inline="always")
def discard(cycle: Tail) -> None:
    cycle[PERIOD_ONES] = cycle[PERIOD_ZEROS] = cycle[PERIOD_ALERTED] = 0


@kernel(inline="always")
def _is_outage(cycle: Tail) -> bool:
    ones, zeros = cycle[PERIOD_ONES], cycle[PERIOD_ZEROS]
    rarer, commoner = (ones, zeros) if cycle[REFERENCE_ODDS] < 1 else (zeros, ones)
    return bool(rarer > _OUTAGE_ODDS * commoner)


@kernel()
def _count_odd(cycle: Tail, period: int, deviation: float, is_odd: bool) -> int:
    """In how many cycles running the period has been odd this way, up to 3."""
    side, other_side = (ODD_UP, ODD_DOWN) if deviation > 0 else (ODD_DOWN, ODD_UP)
    times = 0
    if is_odd:
        times = 2 + _has(cycle, ODD_TWICE, period) if _has(cycle, side, period) else 1
    _mark(cycle, side, period, is_odd)
    _mark(cycle, other_side, period, False)
    _mark(cycle, ODD_TWICE, period, times == 2)
    return times


@kernel()
def _take(cycle: Tail, period: int, deviation: float, variance: float, phi: float) -> None:
    cycles = 1.0
    if is_seen(cycle, period):
        cycles = min(1 + max(cycle[PERIODS] // _seen_count(cycle), 1), MEMORY_CYCLES)
        smooth = _smooth_part(cycle, period)
        rough = raw_value(cycle, period) - smooth
        seen = raw_value(cycle, period) + deviation
        _regress(cycle, _SMOOTH, smooth, seen - _trust(cycle, _ROUGH) * rough, variance)
        _regress(cycle, _ROUGH, rough, seen - _trust(cycle, _SMOOTH) * smooth, variance)
    cycle[PROFILE + period] += _pull(cycle, period, cycles, _PRIOR_COUNT * phi)
    _mark(cycle, SEEN, period, True)
    cycle[REFERENCE_ODDS] *= exp(_pull(cycle, period, min(cycle[PERIODS], _length(cycle)), 0.5))


@kernel()
def _pull(cycle: Tail, period: int, periods: float, prior_count: float) -> float:
    """How far the open period moves the log-odds of this many like it, itself included."""
    usual_ones, usual_zeros = _usual_counts(cycle, period)
    ones = (periods - 1) * usual_ones + prior_count
    zeros = (periods - 1) * usual_zeros + prior_count
    more_ones = (ones + cycle[PERIOD_ONES]) / (ones + usual_ones)
    return log(more_ones * (zeros + usual_zeros) / (zeros + cycle[PERIOD_ZEROS]))


@kernel()
def _usual_counts(cycle: Tail, period: int) -> tuple[float, float]:
    odds = cycle[REFERENCE_ODDS] * exp(raw_value(cycle, period))
    zeros = (float(cycle[PERIOD_ONES]) + cycle[PERIOD_ZEROS]) / (1 + odds)
    return zeros * odds, zeros


@kernel()
def _centre(cycle: Tail) -> None:
    """Move the mean of the values into the reference, so that a period never seen is average."""
    mean = 0.0
    for period in range(_length(cycle)):
        mean += cycle[PROFILE + period]
    mean /= max(_seen_count(cycle), 1)
    for period in range(_length(cycle)):
        if _has(cycle, SEEN, period):
            cycle[PROFILE + period] -= mean
    cycle[REFERENCE_ODDS] *= exp(mean)


@kernel()
def _smooth_part(cycle: Tail, period: int) -> float:
    smooth = 0.0
    for distance in range(-2, 3):
        smooth += (3 - abs(distance)) / 9 * raw_value(cycle, period + distance)
    return smooth


@kernel()
def _regress(cycle: Tail, sums: int, x: float, y: float, variance: float) -> None:
    kept = 1 - 1 / (6 * _length(cycle))
    cycle[sums] = kept * cycle[sums] + x * y / variance
    cycle[sums + 1] = kept * cycle[sums + 1] + x * x / variance


@kernel(inline="always")
def _trust(cycle: Tail, sums: int) -> float:
    above = cycle[sums] + _PRIOR_TRUST * _PRIOR_TRUST_WEIGHT
    return min(max(float(above / (cycle[sums + 1] + _PRIOR_TRUST_WEIGHT)), 0.0), 1.0)


@kernel()
def _seen_count(cycle: Tail) -> int:
    bits, count = int(cycle[SEEN]), 0
    while bits:
        bits, count = bits & (bits - 1), count + 1
    return count


@kernel(inline="always")
def _length(cycle: Tail) -> int:
    return len(cycle) - PROFILE


@kernel(inline="always")
def _wrapped(cycle: Tail, period: int) -> int:
    # Division by a constant is many times cheaper.
    return period % HOURS if _length(cycle) == HOURS else period % DAYS


@kernel(inline="always")
def _has(cycle: Tail, bits: int, period: int) -> bool:
    return bool(int(cycle[bits]) >> period & 1)


@kernel(inline="always")
def _mark(cycle: Tail, bits: int, period: int, on: bool) -> None:
    cycle[bits] = int(cycle[bits]) & ~(1 << period) | int(on) << period
