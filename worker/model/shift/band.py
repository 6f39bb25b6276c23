"""What a stream's detector takes as usual, for charts: the cycles' effect over any periods, and the
range that a period's θ ordinarily falls in.

Each argument but the first two has an item for each period, and `streams` are rows of `states`.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from worker.kernels.arrays import Floats, Ints
from worker.kernels.jit import kernel
from worker.model.shift import blocks, detector
from worker.model.shift.arithmetic import exp
from worker.model.shift.parameters import MINUTE_MS
from worker.model.shift.slots import DAYS, HOURS, SWINGS
from worker.model.shift.usual import season, swings
from worker.model.shift.usual.scales import BLOCK_MINUTES

# The share of ordinary periods that the range is meant to hold.
COVERAGE = 0.99
_HOUR_MS = season.HOUR_MINUTES * MINUTE_MS
_WEEK_HOURS = DAYS * HOURS
# For each hour of the week: its factor, its slope, and the sum of the factors before it.
_FACTOR, _SLOPE, _EARLIER = range(3)


class Band(NamedTuple):
    """θ for each period. `low` and `high` are NaN where it has no observations."""

    expected: Floats
    low: Floats
    high: Floats


def mean_factors(
    states: Floats, parameters: Floats, streams: Ints, starts_ms: Ints, ends_ms: Ints
) -> Floats:
    """What the cycles, as now known, multiply the odds by. Quickest with each stream's together."""
    spans_ms = np.column_stack([starts_ms, np.maximum(ends_ms, starts_ms + 1)])
    factors, week = np.empty(len(streams)), np.empty((_WEEK_HOURS + 1, 3))
    _fill_factors(states, parameters, streams, spans_ms, week, factors)
    return factors


def around(
    states: Floats, parameters: Floats,
    streams: Ints, expected: Floats, sizes: Ints, lengths_ms: Ints,
) -> Band:  # fmt: skip
    """The rarer outcome's count is taken as gamma, with the variance of chance, clumps, bursts and
    swings. Its quantiles are Wilson and Hilferty's, rounded outwards to whole counts."""
    noise = np.empty((len(streams), 1 + SWINGS))
    _fill_noise(states, parameters, streams, noise)
    memories = np.maximum(lengths_ms, 1)[:, None] / MINUTE_MS / swings.MEMORY_MINUTES
    swing_variance = (noise[:, 1:] * swings.variance_of_mean(memories)).sum(axis=1)
    size, rarer = np.where(sizes > 0, sizes, np.nan), np.minimum(expected, 1 - expected)
    mean = size * rarer
    relative_variance = (1 - rarer) * (noise[:, 0] / mean + (1 - rarer) * swing_variance)
    centre = 1 - relative_variance / 9
    reach = NormalDist().inv_cdf((1 + COVERAGE) / 2) * np.sqrt(relative_variance / 9)
    fewest = np.floor(mean * (centre - reach) ** 3).clip(0, size) / size
    most = np.ceil(mean * (centre + reach) ** 3).clip(1, size) / size
    low, high = np.where(expected < 0.5, (fewest, most), (1 - most, 1 - fewest))
    return Band(expected, low, high)


@kernel()
def _fill_noise(states: Floats, parameters: Floats, streams: Ints, noise: Floats) -> None:
    """The dispersion, then each swing's variance."""
    for row in range(len(streams)):
        state = states[streams[row]]
        noise[row, 0] = detector.usual_dispersion(state, parameters)
        is_swinging = detector.is_swinging(state, parameters)
        for swing in range(SWINGS):
            noise[row, 1 + swing] = swings.allowance(state, swing) if is_swinging else 0.0


@kernel()
def _fill_factors(
    states: Floats, parameters: Floats, streams: Ints, spans_ms: Ints, week: Floats, factors: Floats
) -> None:
    for row in range(len(streams)):
        if row == 0 or streams[row] != streams[row - 1]:
            state, week[0, _EARLIER] = states[streams[row]], 0
            # A block of four hours teaches the last of them.
            last_of_block = 3 if BLOCK_MINUTES[blocks.usual_scale(state)] > 60 else 0
            for hour in range(_WEEK_HOURS):
                value, slope = season.value_and_slope(state, parameters, hour | last_of_block)
                week[hour, _FACTOR], week[hour, _SLOPE] = exp(value), slope
                week[hour + 1, _EARLIER] = week[hour, _EARLIER] + week[hour, _FACTOR]
        start_ms, end_ms = spans_ms[row, 0], spans_ms[row, 1]
        week_start_ms = start_ms - start_ms % (_WEEK_HOURS * _HOUR_MS)
        summed = _integral(week, end_ms - week_start_ms) - _integral(week, start_ms - week_start_ms)
        factors[row] = summed * _HOUR_MS / (end_ms - start_ms)


@kernel()
def _integral(week: Floats, time_ms: int) -> float:
    """Of the factor over the hours since a week began, to first order in an hour's slope."""
    weeks, hour = divmod(time_ms // _HOUR_MS, _WEEK_HOURS)
    share = time_ms % _HOUR_MS / _HOUR_MS
    within = week[hour, _FACTOR] * share * (1 + week[hour, _SLOPE] * (share - 1) / 2)
    return float(weeks * week[_WEEK_HOURS, _EARLIER] + week[hour, _EARLIER] + within)
