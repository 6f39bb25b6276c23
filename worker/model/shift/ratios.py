"""The likelihood ratio of one step, for a shift of θ against none.

Of the outcome whose odds the shift multiplies by E, a step holds x where μ = np were expected,
with variance φμ(1 − p). The counts with that mean and variance in Katz's family (binomial at
φ = 1, then Poisson, then negative binomial) give

    ln ratio = x ln(1 + u) − (μ/a) ln(1 + au),  u = (E − 1) / (1 + (φ − 1)E),  a = 1 − φ(1 − p)

which is the exact binomial ratio at φ = 1, and allows for the long tail of bursts above it.

That is the ratio for clumps that grow. Where a step holds few clumps, a rise more often shows as
more of them: the negative binomial's shape r = μ / (d − 1), at d = φ(1 − p), grows by k = r(E − 1).

    ratio = Γ(r + k + x) Γ(r) / (Γ(r + x) Γ(r + k) d^k)

Under k = 1 this is concave in x, and so would favour a shift whenever counts vary less than φ says.
There it gives way to the line 1 + k ((r + x) / (r + μ) − 1), whose mean is 1 for any clumps.
"""

from worker.kernels.jit import kernel
from worker.kernels.simd import Lanes, if_greater
from worker.model.shift.arithmetic import MAX_POWER, exp_of_lanes, log, log1p_over


@kernel(inline="always")
def likelihood_ratio(odds_ratio: Lanes, count: Lanes, size: float, p: Lanes, phi: float) -> Lanes:
    u = (odds_ratio - 1) / (1 + (phi - 1) * odds_ratio)
    a = 1 - phi * (1 - p)
    log_ratio = u * (count * log1p_over(u) - size * p * log1p_over(a * u))
    return _bounded_exp(log_ratio)


@kernel(inline="always")
def ratio_for_more_clumps(rise: Lanes, count: float, mean: float, shape: float) -> Lanes:
    """`rise` is E − 1, `mean` is μ and `shape` is r."""
    more = rise * shape
    line = 1 + more * ((shape + count) / (shape + mean) - 1)
    # Γ(z) = Γ(z + 1) / z brings each argument to where Stirling's series is good.
    low, high = shape + 1, shape + 1 + count
    log_ratio = more * log(high / low * shape / (shape + mean))
    log_ratio = log_ratio + _log_gamma_rise(high, more) - _log_gamma_rise(low, more)
    curve = _bounded_exp(log_ratio) * (1 + rise) * (shape + count) / (shape + count + more)
    return if_greater(more, 1, curve, line)


@kernel(inline="always")
def _log_gamma_rise(z: float, k: Lanes) -> Lanes:
    """ln Γ(z + k) − ln Γ(z) − k ln z + k, for z of 1 or more."""
    y = k * (1 / z)
    return y * ((z + k - 0.5) * log1p_over(y) - 1 / (12 * (z + k)))


@kernel(inline="always")
def _bounded_exp(log_ratio: Lanes) -> Lanes:
    # e^40 outweighs any budget, and e^−40 erases any evidence.
    log_ratio = if_greater(log_ratio, MAX_POWER, MAX_POWER, log_ratio)
    return exp_of_lanes(if_greater(log_ratio, -MAX_POWER, log_ratio, -MAX_POWER))
