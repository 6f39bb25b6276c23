"""A detector told a stream's true cycle and noise, but not when θ rises or by how much.

It is a mixture of Shiryaev-Roberts statistics, one for each of several factors. Each factor, and
no rise at all, has a filter that tracks the wander and predicts the next count as beta-binomial.
Its threshold follows from the budget, half of which is left for the falls that it does not seek.
"""

from math import exp, lgamma, log

import numba
import numpy as np

from bench.detection.feeds.series import Series, Traits
from worker.config.time.durations import MINUTE_MS, YEAR_MS
from worker.kernels.arrays import Floats, Ints

# The first is no rise.
_FACTORS = np.array([1, 1.2, 1.5, 2, 3, 5, 10])
_STAKE = MINUTE_MS / YEAR_MS / 2 / (len(_FACTORS) - 1)


def told_alerts_ms(traits: Traits, minutes: Series) -> Ints:
    thetas, effects = traits.usual(minutes.times_ms)
    ones, sizes = minutes.ones.astype(float), minutes.sizes.astype(float)
    if traits.retries:
        # A request's retries straddle minutes, so a minute is not beta-binomial. Its effective
        # counts are close to binomial.
        ones, sizes, effects = ones / effects, sizes / effects, np.ones_like(effects)
    kept = exp(-MINUTE_MS / traits.memory_ms)
    alerted = _alerts(ones, sizes, thetas, effects, traits.wander_sd**2, kept)
    return minutes.times_ms[alerted]


@numba.njit
def _alerts(
    ones: Floats,
    sizes: Floats,
    thetas: Floats,
    effects: Floats,
    wander_variance: float,
    kept: float,
) -> Ints:
    alerted = np.zeros(len(ones), np.bool_)
    evidence, log_chances = np.zeros(len(_FACTORS)), np.zeros(len(_FACTORS))
    # What each filter believes of the wander's logarithm.
    levels, variances = np.zeros(len(_FACTORS)), np.full(len(_FACTORS), wander_variance)
    for i in range(len(ones)):
        for k in range(1, len(_FACTORS)):
            # A rise that begins now starts from what the filter for no rise believes.
            evidence[k] += _STAKE
            levels[k] += (levels[0] - levels[k]) * _STAKE / evidence[k]
        for k in range(len(_FACTORS)):
            level = levels[k] * kept
            variance = variances[k] * kept**2 + wander_variance * (1 - kept**2)
            theta = min(thetas[i] * _FACTORS[k] * exp(level), 0.99)
            correlation = (effects[i] - 1) / max(sizes[i] - 1, 1) + variance * theta / (1 - theta)
            log_chances[k] = _log_chance(ones[i], sizes[i], theta, min(correlation, 0.95))
            # The update of a gamma prior by a count, which is worth less where it is clumped.
            worth = variance / (effects[i] * (1 - theta))
            levels[k] = level + log((1 + worth * ones[i]) / (1 + worth * sizes[i] * theta))
            variances[k] = variance / (1 + worth * ones[i])
            evidence[k] *= exp(min(log_chances[k] - log_chances[0], 100))
        if evidence.sum() >= 1:
            alerted[i] = True
            evidence[:] = 0
    return alerted


@numba.njit
def _log_chance(ones: float, size: float, theta: float, correlation: float) -> float:
    """Beta-binomial, less the binomial coefficient."""
    if correlation < 1e-9:
        return ones * log(theta) + (size - ones) * log(1 - theta)
    concentration = 1 / correlation - 1
    a, b = theta * concentration, (1 - theta) * concentration
    return (
        (lgamma(a + ones) - lgamma(a))
        + (lgamma(b + size - ones) - lgamma(b))
        - (lgamma(concentration + size) - lgamma(concentration))
    )
