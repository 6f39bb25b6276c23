"""What a stream's detector takes as usual, for charts: the cycles' effect over any periods, and the
range that a period's θ ordinarily falls in."""

from typing import NamedTuple

import numpy as np

from worker.kernels.arrays import Floats, Ints
from worker.model.shift import detector
from worker.model.shift.parameters import MINUTE_MS
from worker.model.shift.slots import DAYS, HOURS
from worker.model.shift.usual import season, swings

# The share of ordinary periods that the range is meant to hold.
COVERAGE = 0.99
_WEEK_MINUTES = DAYS * HOURS * season.HOUR_MINUTES


class Band(NamedTuple):
    """θ for each period. `low` and `high` are NaN where it has no observations."""

    expected: Floats
    low: Floats
    high: Floats


def mean_factors(state: Floats, parameters: Floats, starts_ms: Ints, ends_ms: Ints) -> Floats:
    """What the cycles, as now known, multiply the odds by on average over each span."""
    by_hour = np.empty((DAYS * HOURS, 2))
    season.fill_week(state, parameters, by_hour)
    from_middle = (np.arange(season.HOUR_MINUTES) + 0.5) / season.HOUR_MINUTES - 0.5
    by_minute = np.exp(by_hour[:, :1] + by_hour[:, 1:] * from_middle).ravel()
    sums = np.append(0, by_minute.cumsum())
    first = starts_ms // MINUTE_MS
    past_last = np.maximum(-(-ends_ms // MINUTE_MS), first + 1)
    weeks = past_last // _WEEK_MINUTES - first // _WEEK_MINUTES
    summed = weeks * sums[-1] + sums[past_last % _WEEK_MINUTES] - sums[first % _WEEK_MINUTES]
    means: Floats = summed / (past_last - first)
    return means


def around(
    state: Floats, parameters: Floats, expected: Floats, sizes: Ints, lengths_ms: Ints
) -> Band:
    """For periods of these many observations and these lengths.

    A period's θ is taken as beta, with the variance of chance, clumps, bursts and swings. The ends
    are rounded outwards to whole counts.
    """
    from scipy.special import betaincinv

    sizes_or_nan = np.where(sizes > 0, sizes, np.nan)
    dispersion = np.full(len(sizes), detector.usual_dispersion(state, parameters))
    if detector.is_swinging(state, parameters):
        for swing, memory_minutes in enumerate(swings.MEMORY_MINUTES):
            share = swings.variance_of_mean(lengths_ms / MINUTE_MS / memory_minutes)
            dispersion += sizes * expected * (1 - expected) * swings.allowance(state, swing) * share
    concentration = np.maximum(sizes_or_nan / dispersion - 1, 0.01)
    a, b, tail = expected * concentration, (1 - expected) * concentration, (1 - COVERAGE) / 2
    low = np.floor(betaincinv(a, b, tail) * sizes) / sizes_or_nan
    high = np.ceil(betaincinv(a, b, 1 - tail) * sizes) / sizes_or_nan
    return Band(expected, low, high)
