from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from bench.detection.replay import replay
from worker.model.shift import noise
from worker.model.shift.detector import THETA_SCALE
from worker.model.shift.parameters import parameters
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


def wander(rng, deviation, memory_steps, steps):
    """Factors whose logarithm is a stationary AR(1)."""
    kept = np.exp(-1 / memory_steps)
    return np.exp(lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(0, deviation, steps)))


def with_retries(rng, theta, requests, gap_ms):
    """Times and outcomes of single records. Half of the failures are retried, and fail again."""
    times_ms, failed = np.arange(requests) * gap_ms, rng.random(requests) < theta
    attempts, again_ms = [(times_ms, failed)], times_ms[failed]
    while len(again_ms := again_ms[rng.random(len(again_ms)) < 0.5]):
        again_ms = again_ms + rng.integers(2000, 10_000, len(again_ms))
        attempts.append((again_ms, np.ones(len(again_ms), bool)))
    times_ms, failed = map(np.concatenate, zip(*attempts, strict=True))
    order = np.argsort(times_ms)
    return times_ms[order], failed[order]
