from typing import NamedTuple

import numpy as np

from bench.detection.replay import replay
from worker.model.shift import detector


class Alert(NamedTuple):
    time_ms: int
    direction: int
    onset_ms: int
    before_n1: int
    before_n0: int
    after_n1: int
    after_n0: int


class Stream:
    """One detector, on the default settings unless told otherwise."""

    def __init__(self, every_ms=None, min_shift=0.1, season_ms=0, budget_steps=None, seed=0):
        self.state = np.zeros(detector.state_size(season_ms))
        self.parameters = detector.parameters(every_ms, min_shift, season_ms, budget_steps)
        self.rng = np.random.default_rng(seed)

    def feed(self, times_ms, ones, sizes):
        columns = (np.array(c, np.int64) for c in np.broadcast_arrays(times_ms, ones, sizes))
        return [Alert(*row) for row in replay(self.state, self.parameters, *columns).tolist()]

    def simulate(self, thetas, size, gap_ms=100):
        return self.feed(np.arange(len(thetas)) * gap_ms, self.rng.binomial(size, thetas), size)

    @property
    def dispersion(self):
        return detector.dispersion(self.state[None])[0]


def levels(*stretches):
    """Each stretch is a θ and a number of steps."""
    return np.repeat(*zip(*stretches, strict=True))
