"""An interval for θ that may be looked at after every observation: a confidence sequence.

It holds each θ whose beta-binomial mixture likelihood ratio is still below 1 / (1 − confidence):

    M(θ) = B(cθ + n1, c(1 − θ) + n0) / (B(cθ, c(1 − θ)) θ^n1 (1 − θ)^n0),  c = 100

At the true θ, M is a martingale of mean 1, so by Ville's inequality the chance that it ever
reaches that bound is at most 1 − confidence. Where observations depend on each other, both
counts are first divided by the dispersion, and that promise is approximate.

Robbins (1970), Annals of Mathematical Statistics 41, 1397-1409.
Howard, Ramdas, McAuliffe and Sekhon (2021), Annals of Statistics 49, 1055-1080.
"""

from math import prod

import numpy as np
from numpy.typing import ArrayLike

from worker.kernels.arrays import Floats
from worker.model.checks import as_effective_counts, error_rate

PRIOR_OBSERVATIONS = 100.0
_MAX_LOG_ODDS = 80.0
# In ln M before the last move, which leaves about the square of it.
_TOLERANCE = 1e-3
_MAX_ROUNDS = 60
# Small enough for a block's temporaries to stay in the processor's cache.
_BLOCK = 4096


def anytime_interval(
    n1: ArrayLike, n0: ArrayLike, confidence: float = 0.95, dispersion: ArrayLike = 1
) -> tuple[Floats, Floats]:
    """(low, high): exactly 0 until there are two ones, and exactly 1 until there are two zeros.

    >>> np.round(anytime_interval(120, 880), 4).tolist()
    [0.0909, 0.1533]
    """
    ones, zeros = as_effective_counts(n1, n0, dispersion)
    bound = -np.log(error_rate(confidence))
    # Many small streams have the same counts.
    pairs, index = np.unique((ones + 1j * zeros).ravel(), return_inverse=True)
    # The high end for the ones is the low end for the zeros.
    hits, misses = np.append(pairs.real, pairs.imag), np.append(pairs.imag, pairs.real)
    log_odds = np.full(len(hits), -np.inf)
    # A first hit never raises M, since the prior's mean is θ: it takes two to rule out θ = 0.
    rows = np.flatnonzero(hits > 1)
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        log_odds[block] = _low_end(hits[block], misses[block], bound)
    low, high = 1 / (1 + np.exp(log_odds.reshape(2, -1) * [[-1], [1]]))
    return low[index].reshape(ones.shape), high[index].reshape(ones.shape)


def _low_end(hits: Floats, misses: Floats, bound: float) -> Floats:
    """The log-odds below the estimate at which ln M equals `bound`, by Newton's method."""
    c, n = PRIOR_OBSERVATIONS, hits + misses
    # The start is the root of the normal approximation, which has the form of Wilson's interval.
    z2 = (1 + c / n) * (2 * bound + np.log1p(n / c))
    reach = z2 / 2 + np.sqrt(z2 * (hits * misses / n + z2 / 4))
    log_odds: Floats = np.log(hits * hits / (hits * misses + n * reach))
    target = bound + _series(n + c)[0] - _series(np.array(c))[0] - np.log1p(n / c) / 2
    # The root stays between these, and a move that would leave them is replaced by bisection.
    outside = np.full(len(n), -_MAX_LOG_ODDS)
    inside = np.log(hits / np.maximum(misses, np.exp(-_MAX_LOG_ODDS)))
    rows = np.arange(len(n))
    for _ in range(_MAX_ROUNDS):
        guess = log_odds[rows]
        odds = np.exp(guess)
        q = 1 / (1 + odds)
        p = odds * q
        excess = hits[rows] * q - misses[rows] * p
        of_hits, hits_slope = _outcome_term(hits[rows], n[rows], p, excess)
        of_misses, misses_slope = _outcome_term(misses[rows], n[rows], q, -excess)
        gap = target[rows] - of_hits - of_misses
        low = outside[rows] = np.where(gap < 0, guess, outside[rows])
        high = inside[rows] = np.where(gap < 0, inside[rows], guess)
        with np.errstate(divide="ignore", invalid="ignore"):
            better = guess + gap / (q * hits_slope - p * misses_slope)
        trusted = (low <= better) & (better <= high)
        log_odds[rows] = np.where(trusted, better, (low + high) / 2)
        rows = rows[(np.abs(gap) > _TOLERANCE) | ~trusted]
        if not len(rows):
            break
    return log_odds


def _outcome_term(count: Floats, n: Floats, share: Floats, excess: Floats) -> tuple[Floats, Floats]:
    """One outcome's part of ln M, and its derivative by ln(share).

    Stirling's formula lets the terms of size n ln n cancel on paper rather than in floats.
    """
    before = PRIOR_OBSERVATIONS * share
    after = before + count
    expected = (n + PRIOR_OBSERVATIONS) * share
    near = np.abs(excess) < expected / 2
    log_ratio = np.log1p(excess / expected, out=np.log(after / expected), where=near)
    rest_after, slope_after = _stirling(after)
    rest_before, slope_before = _stirling(before)
    value = after * log_ratio - np.log(after / before) / 2 + rest_after - rest_before
    slope = before * (log_ratio + slope_after - slope_before) + count / (2 * after) - count
    return value, slope


def _stirling(x: Floats) -> tuple[Floats, Floats]:
    """ln Γ(x) − (x − ½) ln x + x − ½ ln 2π, and its derivative."""
    rest, slope = _series(x)
    # The series needs a large x, which Γ(x + 1) = x Γ(x) provides.
    small = np.flatnonzero(x < 5)
    if not len(small):
        return rest, slope
    y = x[small]
    far_rest, far_slope = _series(y + 5)
    stretch = np.log1p(5 / y)
    terms = [y + 1, y + 2, y + 3, y + 4]
    rest[small] = far_rest + (y + 0.5) * stretch - 5 + np.log((y + 5) ** 4 / prod(terms))
    slope[small] = far_slope + stretch - 0.5 / y - 0.5 / (y + 5) - sum(1 / run for run in terms)
    return rest, slope


def _series(x: Floats) -> tuple[Floats, Floats]:
    square = 1 / (x * x)
    return (1 / 12 - square * (1 / 360 - square / 1260)) / x, square * (square / 120 - 1 / 12)
