"""Prevalence, corrected for a test that makes mistakes.

    prevalence = (θ + specificity − 1) / (sensitivity + specificity − 1), held to [0, 1]

Sensitivity and specificity are taken as known exactly.

Rogan and Gladen (1978), American Journal of Epidemiology 107, 71-76.
"""

import numpy as np
from numpy.typing import ArrayLike

from worker.kernels.arrays import Bools, Floats
from worker.model.checks import as_theta

# 1 − 0.95 is not quite 0.05 in floats, and that must not raise the flag.
_ROUNDING = 4 * np.finfo(np.float64).eps


def corrected_prevalence(
    theta: ArrayLike, low: ArrayLike, high: ArrayLike, sensitivity: float, specificity: float
) -> tuple[Floats, Floats, Floats, Bools]:
    """(value, low, high, out_of_range), from the share of positive tests and its interval.

    `out_of_range` marks a θ that such a test cannot give on average: below 1 − specificity or
    above the sensitivity. The value is then 0 or 1. Merely cutting the interval there would
    shrink it to nothing as the data grow less plausible, so it moves along with the value.

    >>> round(float(corrected_prevalence(45 / 150, 0.23, 0.38, 0.96, 0.89)[0]), 6)
    0.223529
    """
    youden = sensitivity + specificity - 1
    if not (youden > 0 and sensitivity <= 1 and specificity <= 1):
        raise ValueError("sensitivity and specificity must be at most 1, and add up to more than 1")
    seen, false_positives = as_theta(theta), 1 - specificity
    beyond = np.nan_to_num(seen - np.clip(seen, false_positives, sensitivity))

    def correct(share: Floats) -> Floats:
        return np.asarray(np.clip((share - false_positives) / youden, 0.0, 1.0))

    return (
        correct(seen),
        np.where(beyond < 0, 0.0, correct(as_theta(low) - beyond)),
        np.where(beyond > 0, 1.0, correct(as_theta(high) - beyond)),
        np.asarray(np.abs(beyond) > _ROUNDING),
    )
