"""The Bernoulli model: an observation is 1 with probability θ, and 0 otherwise.

Arguments broadcast against each other, and results are arrays (with no axes for plain numbers).
Probabilities of data stay in log space, where 0 ln 0 is 0.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from worker.kernels.arrays import Bools, Floats
from worker.model.checks import as_counts, as_outcome_counts, as_theta, error_rate

# How far a quotient of two rounded numbers can lie from the exact one.
_ROUNDING = 2 * np.finfo(np.float64).eps


def estimate(n1: ArrayLike, n0: ArrayLike) -> Floats:
    """The maximum-likelihood θ = n1 / (n1 + n0); NaN with no data.

    >>> float(estimate(23, 27))
    0.46
    """
    ones, zeros = as_outcome_counts(n1, n0)
    with np.errstate(invalid="ignore"):
        return np.asarray(ones / (ones + zeros))


def log_likelihood(n1: ArrayLike, n0: ArrayLike) -> Floats:
    """The log-probability of the data at their own estimate; 0 with no data.

    >>> round(float(log_likelihood(23, 27)), 6)
    -34.497188
    """
    ones, zeros = as_outcome_counts(n1, n0)
    # From the rarer outcome's share, since 1 − θ loses its digits near θ = 1.
    rare, common = np.minimum(ones, zeros), np.maximum(ones, zeros)
    return log_probability(rare, common, estimate(rare, common))


def log_probability(n1: ArrayLike, n0: ArrayLike, theta: ArrayLike) -> Floats:
    """n1 ln θ + n0 ln(1 − θ): of one sequence with these counts. Minus infinity if impossible.

    >>> round(float(np.exp(log_probability(2, 1, 0.75))), 6)
    0.140625
    """
    ones, zeros = as_outcome_counts(n1, n0)
    p = as_theta(theta)
    with np.errstate(divide="ignore", invalid="ignore"):
        of_ones = np.where(ones > 0, ones * np.log(p), 0.0)
        return np.asarray(of_ones + np.where(zeros > 0, zeros * np.log1p(-p), 0.0))


def probability(x: ArrayLike, theta: ArrayLike) -> Floats:
    """θ where x is 1, and 1 − θ where it is 0.

    >>> probability([0, 1], 0.12).tolist()
    [0.88, 0.12]
    """
    outcomes, p = np.asarray(x), as_theta(theta)
    if not np.all((outcomes == 0) | (outcomes == 1)):
        raise ValueError("x must be 0 or 1")
    return np.where(outcomes == 1, p, 1 - p)


def decode(theta: ArrayLike) -> Bools:
    """Along a new last axis: whether 0, and whether 1, is a most likely outcome. Both are at 0.5.

    The likeliest data set is that outcome repeated, which is not a typical one.

    >>> decode([0.12, 0.5]).tolist()
    [[True, False], [True, True]]
    """
    p = as_theta(theta)
    return np.stack([p <= 0.5, p >= 0.5], axis=-1)


def sample(
    theta: ArrayLike,
    size: int | tuple[int, ...] | None = None,
    seed: int | np.random.Generator | None = None,
) -> NDArray[np.uint8]:
    """1 where a uniform draw from [0, 1) is below θ. By default, one draw for each θ.

    >>> sample([0, 1]).tolist()
    [0, 1]
    """
    p = as_theta(theta)
    if np.isnan(p).any():
        raise ValueError("theta is NaN: there is no model to sample from")
    draws = np.random.default_rng(seed).random(p.shape if size is None else size)
    return np.asarray(draws < p).view(np.uint8)


def at_least_one(theta: ArrayLike, among: ArrayLike) -> Floats:
    """1 − (1 − θ)^among, accurate at tiny θ.

    >>> round(float(at_least_one(0.12, 10)), 8)
    0.72149902
    """
    return np.asarray(0.0 - np.expm1(log_probability(0, as_counts(among, "among"), theta)))


def recruits(theta: ArrayLike, cases: ArrayLike, confidence: float | None = None) -> Floats:
    """How many to observe to expect `cases` ones: cases / θ, rounded up. Infinite at θ = 0.

    With `confidence`: the fewest that give at least that many ones with that probability.

    >>> float(recruits(0.12, 50)), float(recruits(0.12, 50, confidence=0.95))
    (417.0, 512.0)
    """
    p, wanted = np.broadcast_arrays(as_theta(theta), as_counts(cases, "cases"))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if confidence is not None:
            return _recruits_to_be_sure(p, np.ceil(wanted), error_rate(confidence))
        quotient = np.where(wanted > 0, wanted / np.abs(p), 0.0)
        # 21 / 0.35 is 60, though floats make it 60.00000000000001.
        nearest = np.rint(quotient)
        return np.where(abs(quotient - nearest) <= _ROUNDING * nearest, nearest, np.ceil(quotient))


def _recruits_to_be_sure(p: Floats, cases: Floats, risk: float) -> Floats:
    """Bisects P(fewer than c ones in n) = 1 − I_θ(c, n − c + 1), which falls as n grows."""
    from scipy.special import betaincc

    too_few = cases - 1
    # By Chernoff's bound, this many always suffice.
    enough = np.where(cases > 0, np.ceil(2 * (cases - np.log(risk)) / np.abs(p)), 0.0)
    while True:
        middle = np.floor(too_few / 2 + enough / 2)
        open_ = (too_few < middle) & (middle < enough)
        if not open_.any():
            return enough
        suffices = betaincc(cases, middle - cases + 1, p) <= risk
        enough = np.where(open_ & suffices, middle, enough)
        too_few = np.where(open_ & ~suffices, middle, too_few)
