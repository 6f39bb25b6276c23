"""How often an interval that is watched after every observation ever misses θ, and its width."""

from collections.abc import Callable, Iterator

import numpy as np

from bench.detection.run import Run
from bench.detection.tables import table
from worker.kernels.arrays import Floats, Ints
from worker.model import anytime_interval, interval

THETAS = (0.001, 0.01, 0.12, 0.5)
_OBSERVATIONS = 100_000
_RUNS = 2000
_WIDTHS_AT = (30, 100, 1000, 10_000, 100_000, 1_000_000, 1_000_000_000)
Interval = Callable[[Ints, Ints], tuple[Floats, Floats]]


def report(run: Run) -> Iterator[str]:
    rows = [
        [str(theta), *(f"{chance_of_missing(m, theta, _OBSERVATIONS):.2%}" for m in _METHODS)]
        for theta in THETAS
    ]
    title = f"The exact chance that a 95% interval ever misses θ in {_OBSERVATIONS:,} looks"
    yield table(title, ["θ", "anytime", "Wilson"], rows)

    rng, runs = np.random.default_rng(run.seed), run.count(_RUNS)
    sizes, rows = np.array(_WIDTHS_AT), []
    for theta in THETAS:
        ones = rng.binomial(sizes, theta, (runs, len(sizes)))
        anytime, wilson = (np.ptp(method(ones, sizes - ones), axis=0) for method in _METHODS)
        rows.append([str(theta), *(f"{ratio:.2f}" for ratio in anytime.mean(0) / wilson.mean(0))])
    header = ["θ", *(f"n = {size:,}" for size in _WIDTHS_AT)]
    yield table("The anytime interval's mean width over Wilson's", header, rows)


def chance_of_missing(method: Interval, theta: float, observations: int) -> float:
    """Carries forward the probability of each count of ones, along paths with no miss so far."""
    paths, first = np.ones(1), 0
    for fewest, most in zip(*_covering_counts(method, theta, observations), strict=True):
        paths = np.convolve(paths, [1 - theta, theta])[max(fewest - first, 0) : most - first + 1]
        first = max(first, fewest)
    return float(1 - paths.sum())


def _covering_counts(method: Interval, theta: float, observations: int) -> tuple[Ints, Ints]:
    """For each n, the fewest and the most ones whose interval holds θ. Both ends rise with ones."""
    sizes = np.arange(1, observations + 1)

    def first_past(end: int) -> Ints:
        below, above = np.full(observations, -1), sizes + 1
        while len(rows := np.flatnonzero(above - below > 1)):
            ones = (below[rows] + above[rows]) // 2
            past = method(ones, sizes[rows] - ones)[end] > theta
            above[rows[past]], below[rows[~past]] = ones[past], ones[~past]
        return above

    return first_past(1), first_past(0) - 1


_METHODS: tuple[Interval, ...] = (anytime_interval, interval)
