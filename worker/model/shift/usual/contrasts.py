"""How a dispersion is learnt from contrasts between neighbouring counts.

Each contrast is a χ² with one degree of freedom, whose mean is 1 for independent observations at
any θ. The dispersion is their weighted mean. Later contrasts weigh more, so that what a young
stream showed before its cycles were known soon fades.
"""

from math import sqrt

from worker.kernels.jit import kernel

# A contrast has full weight once its rarer outcome has come this many times φ. Below that, weight
# goes by the count, so that a burst weighs as much as the observations in it.
_FULL_COUNT = 8.0


@kernel(inline="always")
def weight_of(information: float, phi: float) -> float:
    """`information` is n θ (1 − θ) over all that the contrast compares."""
    return min(information / (_FULL_COUNT * phi), 1.0)


@kernel(inline="always")
def gain(weight: float, total_weight: float) -> float:
    """How far the mean moves towards a contrast. `total_weight` includes it."""
    return min(weight / total_weight * (1 + total_weight / (total_weight + 20)), 1.0)


@kernel(inline="always")
def credible(mean: float, freedom: float) -> float:
    """The mean χ², drawn towards 1 as far as chance explains it: by half at 1.7 standard errors."""
    excess = max(mean - 1, 0.0)
    z_squared = excess * excess * freedom / 2
    return 1 + excess * z_squared * z_squared / (z_squared * z_squared + 8)


@kernel(inline="always")
def proven(mean: float, freedom: float, deviations: float) -> float:
    """The dispersion for an interval: exactly 1 unless the mean χ² is as rare as a normal variable
    this many deviations out, and otherwise raised for how little is known of it."""
    if freedom < 1 or mean <= 1:
        return 1.0
    # Wilson and Hilferty's approximation: the cube root of a mean χ² is close to normal.
    variance = 2 / (9 * freedom)
    root = 1 - variance + deviations * sqrt(variance)
    return mean * (1 + 6 / freedom) if mean > root * root * root else 1.0
