"""Detectors behind one interface: `alerts(observations)` gives the positions that alerted.

Each restarts after an alert, and has a strictness: the run between false alerts grows about as
e^strictness.
"""

from math import exp, log

import numba
import numpy as np
from river import drift

from bench.detection.replay import TIME_MS, replay
from worker.config.watch_settings import WatchSettings
from worker.kernels.arrays import Floats, Ints
from worker.model.shift import detector


class Theta:
    """Told nothing. Default settings, but for the budget."""

    def __init__(self, strictness: float) -> None:
        self._parameters = detector.parameters(
            None, WatchSettings().min_shift, 0, round(exp(strictness))
        )
        self._state = np.zeros(detector.state_size(0))

    def alerts(self, observations: Ints) -> Ints:
        positions, sizes = np.arange(len(observations)), np.ones_like(observations)
        return replay(self._state, self._parameters, positions, observations, sizes)[:, TIME_MS]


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
