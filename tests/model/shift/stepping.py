from typing import NamedTuple

import numpy as np

from bench.detection.replay import replay
from worker.model.shift import noise
from worker.model.shift.detector import THETA_SCALE
from worker.model.shift.settings import parameters
from worker.model.shift.slots import STATE_SIZE


class Alert(NamedTuple):
    time_ms: int
    direction: int
    onset_ms: int
    before_n1: int
    before_n0: int
    after_n1: int
    after_n0: int
    scaled_expected: int

    @property
    def expected(self):
        return self.scaled_expected / THETA_SCALE


class Stream:
    """One detector, on the default settings unless told otherwise."""

    def __init__(self, every_ms=None, seed=0, **settings):
        self.state = np.zeros(STATE_SIZE)
        self.parameters = parameters(every_ms, **settings)
        self.rng = np.random.default_rng(seed)

    def feed(self, times_ms, ones, sizes):
        columns = (np.array(c, np.int64) for c in np.broadcast_arrays(times_ms, ones, sizes))
        return [Alert(*row) for row in replay(self.state, self.parameters, *columns).tolist()]

    def simulate(self, thetas, size, gap_ms=100):
        return self.feed(np.arange(len(thetas)) * gap_ms, self.rng.binomial(size, thetas), size)

    def describe(self):
        by_span, learning = np.empty((1, len(noise.SPANS_MS) + 1)), np.empty(1, np.bool_)
        noise.describe(self.state[None], self.parameters, np.zeros(1, np.int64), by_span, learning)
        return by_span[0], learning[0]

    @property
    def dispersion(self):
        return self.describe()[0][-1]

    @property
    def is_learning(self):
        return self.describe()[1]


def levels(*stretches):
    """Each stretch is a θ and a number of steps."""
    return np.repeat(*zip(*stretches, strict=True))
