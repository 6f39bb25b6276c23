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
