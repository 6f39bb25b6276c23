"""The model's array types, and the checks that its public functions share."""

import numpy as np
from numpy.typing import ArrayLike

from worker.kernels.arrays import Floats


def as_counts(values: ArrayLike, name: str) -> Floats:
    """Counts as floats, which are exact up to 2^53 and whose products cannot overflow."""
    counts = np.asarray(values, np.float64)
    if not np.all((counts >= 0) & (counts < np.inf)):
        raise ValueError(f"{name} must be finite, and 0 or more")
    return counts


def as_outcome_counts(n1: ArrayLike, n0: ArrayLike) -> tuple[Floats, Floats]:
    ones, zeros = np.broadcast_arrays(as_counts(n1, "n1"), as_counts(n0, "n0"))
    return ones, zeros


def as_effective_counts(
    n1: ArrayLike, n0: ArrayLike, dispersion: ArrayLike
) -> tuple[Floats, Floats]:
    """The independent observations that would tell as much: Kish's effective sample size."""
    design_effect = np.asarray(dispersion, np.float64)
    if not np.all((design_effect >= 1) & (design_effect < np.inf)):
        raise ValueError("dispersion must be finite, and 1 or more")
    ones, zeros = as_outcome_counts(n1, n0)
    # However alike they are, observations tell as much as one of them.
    design_effect = np.minimum(design_effect, np.maximum(ones + zeros, 1))
    return ones / design_effect, zeros / design_effect


def as_theta(values: ArrayLike) -> Floats:
    """NaN is let through: it is the estimate from no data."""
    theta = np.asarray(values, np.float64)
    if np.any((theta < 0) | (theta > 1)):
        raise ValueError("theta must be between 0 and 1")
    return theta


def error_rate(confidence: float) -> float:
    if not 0 < confidence < 1:
        raise ValueError("confidence must be above 0 and below 1")
    return 1 - confidence
