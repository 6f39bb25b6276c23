"""The one place here that calls the shift detector itself, not the engine around it."""

from math import exp

import numba
import numpy as np

from worker.config.watch_settings import WatchSettings
from worker.kernels.arrays import Floats, Ints
from worker.model.shift import detector
from worker.model.shift.parameters import parameters
from worker.model.shift.slots import STATE_SIZE

TIME_MS, DIRECTION, ONSET_MS, BEFORE_N1, BEFORE_N0, AFTER_N1, AFTER_N0, EXPECTED = range(8)


class Theta:
    """Told nothing. Default settings, but for the budget."""

    def __init__(self, strictness: float) -> None:
        self._parameters = parameters(
            None, WatchSettings().min_shift, budget_steps=round(exp(strictness))
        )
        self._state = np.zeros(STATE_SIZE)

    def alerts(self, observations: Ints) -> Ints:
        positions, sizes = np.arange(len(observations)), np.ones_like(observations)
        return replay(self._state, self._parameters, positions, observations, sizes)[:, TIME_MS]


# Not cached: the cache would not notice a change to the detector.
@numba.njit
def replay(state: Floats, parameters: Floats, times_ms: Ints, ones: Ints, sizes: Ints) -> Ints:
    """A row for each alert, with the columns named above."""
    alerts = np.empty((len(ones), EXPECTED + 1), np.int64)
    found = np.empty(detector.FOUND_SIZE, np.int64)
    count = 0
    for i in range(len(ones)):
        direction = detector.step(
            state, parameters, times_ms[i], ones[i], sizes[i] - ones[i], found
        )
        if direction:
            alerts[count, TIME_MS], alerts[count, DIRECTION] = times_ms[i], direction
            for column in range(len(found)):
                alerts[count, ONSET_MS + column] = found[column]
            count += 1
    return alerts[:count].copy()
