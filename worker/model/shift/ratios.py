"""The likelihood ratio of one step, for a shift of θ against none.

Of the outcome whose odds the shift multiplies by E, a step holds x where μ = np were expected,
with variance φμ(1 − p). The counts with that mean and variance in Katz's family (binomial at
φ = 1, then Poisson, then negative binomial) give

    ln ratio = x ln(1 + u) − (μ/a) ln(1 + au),  u = (E − 1) / (1 + (φ − 1)E),  a = 1 − φ(1 − p)

which is the exact binomial ratio at φ = 1, and allows for the long tail of bursts above it.
"""

from worker.kernels.jit import kernel
from worker.kernels.simd import Lanes, if_greater
from worker.model.shift.arithmetic import MAX_POWER, exp_of_lanes, log1p_over


@kernel(inline="always")
def likelihood_ratio(odds_ratio: Lanes, count: Lanes, size: float, p: Lanes, phi: float) -> Lanes:
    u = (odds_ratio - 1) / (1 + (phi - 1) * odds_ratio)
    a = 1 - phi * (1 - p)
    log_ratio = u * (count * log1p_over(u) - size * p * log1p_over(a * u))
    # e^40 outweighs any budget, and e^−40 erases any evidence.
    log_ratio = if_greater(log_ratio, MAX_POWER, MAX_POWER, log_ratio)
    return exp_of_lanes(if_greater(log_ratio, -MAX_POWER, log_ratio, -MAX_POWER))
