"""The yardstick for steady, independent observations.

The contenders of `delays` share its interface: `alerts(observations)` gives the positions that
alerted. Each restarts after an alert, and has a strictness: the run between false alerts grows
about as e^strictness.
"""

import numba
import numpy as np

from worker.kernels.arrays import Floats, Ints


class Cusum:
    """Page's CUSUM, told θ before and after, and so the direction too."""

    def __init__(self, strictness: float, before: float, after: float) -> None:
        self._log_ratios = np.log([(1 - after) / (1 - before), after / before])
        self._limit = strictness - 6
        self._total = 0.0

    def alerts(self, observations: Ints) -> Ints:
        alerted, self._total = _cusum(self._log_ratios[observations], self._total, self._limit)
        return np.flatnonzero(alerted)


@numba.njit
def _cusum(log_ratios: Floats, total: float, limit: float) -> tuple[Ints, float]:
    alerted = np.zeros(len(log_ratios), np.bool_)
    for i in range(len(log_ratios)):
        total = max(total + log_ratios[i], 0.0)
        if total >= limit:
            alerted[i], total = True, 0.0
    return alerted, total
