"""The likelihood ratio of one step, for a shift of θ against none.

Of the outcome whose odds the shift multiplies by E, a step holds x where μ = np were expected,
with variance φμ(1 − p). The counts with that mean and variance in Katz's family (binomial at
φ = 1, then Poisson, then negative binomial) give

    ln ratio = x ln(1 + u) − (μ/a) ln(1 + au),  u = (E − 1) / (1 + (φ − 1)E),  a = 1 − φ(1 − p)

which is the exact binomial ratio at φ = 1, and allows for the long tail of bursts above it.

Only +, −, × and ÷ are used. So all shifts are worked out at once, and every machine gets the same
bits, which a replay on another worker relies on.
"""

from worker.kernels.jit import kernel
from worker.kernels.simd import Lanes, if_greater

# e^40 outweighs any budget, and e^−40 erases any evidence.
_MAX_LOG_RATIO = 40.0


@kernel(inline="always")
def likelihood_ratio(odds_ratio: Lanes, count: Lanes, size: float, p: Lanes, phi: float) -> Lanes:
    u = (odds_ratio - 1) / (1 + (phi - 1) * odds_ratio)
    a = 1 - phi * (1 - p)
    log_ratio = u * (count * _log1p_over(u) - size * p * _log1p_over(a * u))
    log_ratio = if_greater(log_ratio, _MAX_LOG_RATIO, _MAX_LOG_RATIO, log_ratio)
    return _exp(if_greater(log_ratio, -_MAX_LOG_RATIO, log_ratio, -_MAX_LOG_RATIO))


@kernel(inline="always")
def _log1p_over(y: Lanes) -> Lanes:
    """ln(1 + y) / y for 1 + y from 1/20 to 20, by Gauss's continued fraction for artanh."""
    half = 1 / (2 + y)
    z = y * half * y * half
    above = 305540235 + z * (
        -698377680 + z * (552473922 + z * (-175855680 + z * (19225635 + z * -327680)))
    )
    below = 305540235 + z * (
        -800224425 + z * (758107350 + z * (-312161850 + z * (52026975 + z * -2401245)))
    )
    return 2 * half * above / below


@kernel(inline="always")
def _exp(x: Lanes) -> Lanes:
    """Padé's approximant of e^(x/64), squared six times."""
    y = x * (1 / 64)
    even, odd = 120 + 12 * y * y, y * (60 + y * y)
    power = (even + odd) / (even - odd)
    for _ in range(6):
        power = power * power
    return power
