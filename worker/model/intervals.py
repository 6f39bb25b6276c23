"""Confidence intervals for θ, valid for one look at a number of observations fixed beforehand.

Wilson's holds each θ with |θ̂ − θ| ≤ z √(θ(1 − θ)/n). Clopper and Pearson's holds each θ that
neither one-sided exact binomial test rejects, and is wider. Where observations depend on each
other, both counts are first divided by the dispersion.

Wilson (1927), Journal of the American Statistical Association 22, 209-212.
Clopper and Pearson (1934), Biometrika 26, 404-413.
Kish (1965), Survey Sampling, Wiley.
"""

from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from worker.kernels.arrays import Floats
from worker.model.checks import as_effective_counts, error_rate

Method = Literal["wilson", "clopper-pearson"]


def interval(
    n1: ArrayLike,
    n0: ArrayLike,
    confidence: float = 0.95,
    method: Method = "wilson",
    dispersion: ArrayLike = 1,
) -> tuple[Floats, Floats]:
    """(low, high): exactly 0 with no ones and exactly 1 with no zeros, so (0, 1) with no data.

    >>> np.round(interval(81, 182), 4).tolist()
    [0.2553, 0.3662]
    """
    if method not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(_METHODS)}")
    ones, zeros = as_effective_counts(n1, n0, dispersion)
    low, high = _METHODS[method](ones, zeros, error_rate(confidence) / 2)
    return np.where(ones > 0, low, 0.0), np.where(zeros > 0, np.minimum(high, 1.0), 1.0)


def _wilson(ones: Floats, zeros: Floats, tail: float) -> tuple[Floats, Floats]:
    z = -NormalDist().inv_cdf(tail)
    n = ones + zeros
    with np.errstate(invalid="ignore"):
        reach = ones + z * z / 2 + z * np.sqrt(ones * zeros / n + z * z / 4)
        # The low root comes from the product of the roots, so that nothing cancels.
        return ones * ones / (n * reach), reach / (n + z * z)


def _clopper_pearson(ones: Floats, zeros: Floats, tail: float) -> tuple[Floats, Floats]:
    from scipy.special import betainccinv, betaincinv

    return betaincinv(ones, zeros + 1, tail), betainccinv(ones + 1, zeros, tail)


_METHODS = {"wilson": _wilson, "clopper-pearson": _clopper_pearson}
