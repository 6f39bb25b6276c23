"""River's drift detectors, behind the interface that `cusum` describes."""

from math import exp, log

import numpy as np
from river import drift

from worker.kernels.arrays import Ints


class _River:
    _detector: drift.ADWIN | drift.PageHinkley

    def alerts(self, observations: Ints) -> Ints:
        detector, positions = self._detector, []
        for position, observation in enumerate(observations.tolist()):
            detector.update(observation)
            if detector.drift_detected:
                positions.append(position)
        return np.array(positions, np.int64)


class Adwin(_River):
    """Tests every 4 observations, not river's default of 32, which would add to its delay."""

    def __init__(self, strictness: float) -> None:
        self._detector = drift.ADWIN(delta=exp(log(20_000) - strictness), clock=4)


class PageHinkley(_River):
    """Told θ before, and the smallest change from it that the tables hold."""

    def __init__(self, strictness: float, before: float, change: float) -> None:
        threshold = (strictness - 4.5) * before * (1 - before) / change
        self._detector = drift.PageHinkley(delta=change / 2, threshold=threshold, alpha=1.0)
