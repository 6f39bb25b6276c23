"""False alerts as a multiple of the budget, on new streams whose θ never shifts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bench.detection.replay import TIME_MS, replay
from bench.detection.tables import table
from worker.config.durations import DAY_MS, SECOND_MS, WEEK_MS
from worker.config.watch_settings import TICK_MS, WatchSettings
from worker.kernels.arrays import Floats, Ints
from worker.model.shift import detector

THETAS = (0.001, 0.01, 0.12, 0.5)
# Each stream lives for this many budgets. What it costs to learn φ is counted.
_BUDGETS_PER_STREAM = 20
_STEPS_PER_CELL = 2_000_000
_YOUTH_STEPS = 5000
Rng = np.random.Generator


class _Case(NamedTuple):
    # None is uneven: from 1 to 10,000, evenly on a logarithmic scale.
    size: int | None
    phi: float = 1
    bursts: bool = False

    def draw(self, rng: Rng, theta: float, count: int) -> tuple[Ints, Ints]:
        sizes = np.full(count, self.size or 10 ** rng.uniform(0, 4, count)).astype(np.int64)
        return overdispersed(rng, theta, sizes, self.phi), sizes


def report(seed: int, scale: float) -> Iterator[str]:
    rng = np.random.default_rng(seed)
    steps = round(_STEPS_PER_CELL * scale)
    cases = {f"steps of {size:,}": _Case(size) for size in (1, 10, 100, 1000, 10_000)}
    cases["uneven steps"] = _Case(None)
    cases["steps of 100, in bursts"] = _Case(100, bursts=True)
    for phi, sizes in ((5, (10, 100, 10_000)), (50, (100, 1000, 10_000))):
        cases |= {f"{phi}× variance, steps of {size:,}": _Case(size, phi) for size in sizes}
        cases[f"{phi}× variance, uneven steps"] = _Case(None, phi)
    thetas = [f"θ = {theta}" for theta in THETAS]
    for budget in (1000, 20_000):
        rows = [
            [name, *(f"{_steady(rng, steps, case, theta, budget):.2f}" for theta in THETAS)]
            for name, case in cases.items()
        ]
        title = f"False alerts over the budget, at one in {budget:,} steps"
        yield table(title, ["stream", *thetas], rows)

    rows = [
        [name, *(f"{_young(rng, steps, case, theta):.3f}" for theta in THETAS)]
        for name, case in cases.items()
    ]
    title = f"False alerts in a stream's first {_YOUTH_STEPS:,} steps, on the default budget"
    yield table(title, ["ten steps a second", *thetas], rows)

    rows = [
        [
            f"steps of {size:,}, {label}",
            *(f"{_cycling(rng, steps, size, season_ms, theta):.2f}" for theta in THETAS),
        ]
        for size in (1, 100, 10_000)
        for label, season_ms in (("no season", 0), ("season 1d", DAY_MS), ("season 1w", WEEK_MS))
    ]
    title = "Alerts over a budget of one in 30 days, on a ±20% daily cycle, after the first cycle"
    yield table(title, ["a step a minute", *thetas], rows)


def overdispersed(rng: Rng, theta: float, sizes: Ints, phi: float) -> Ints:
    """Beta-binomial counts: θ jitters, to give a step of the mean size `phi` times the variance."""
    if phi == 1:
        return rng.binomial(sizes, theta)
    concentration = (sizes.mean() - 1) / (phi - 1) - 1
    jittered = rng.beta(theta * concentration, (1 - theta) * concentration, len(sizes))
    return rng.binomial(sizes, jittered)


def _steady(rng: Rng, steps: int, case: _Case, theta: float, budget_steps: int) -> float:
    """Steps are a second apart on average. Bursts hold about 100, a tenth of a second apart."""
    budget_ms, count = budget_steps * SECOND_MS, budget_steps * _BUDGETS_PER_STREAM
    parameters = detector.parameters(budget_ms, WatchSettings().min_shift, 0)
    alerts = elapsed_ms = 0
    for _ in range(max(steps // count, 1)):
        gaps_ms = np.full(count, SECOND_MS)
        if case.bursts:
            gaps_ms = np.where(rng.random(count) < 0.01, 90_100, 100)
        times_ms = np.cumsum(gaps_ms)
        alerts += len(replay(_fresh(0), parameters, times_ms, *case.draw(rng, theta, count)))
        elapsed_ms += times_ms[-1]
    return alerts * budget_ms / elapsed_ms


def _young(rng: Rng, steps: int, case: _Case, theta: float) -> float:
    """The budget allows next to none here, so these are the price of learning φ."""
    parameters = detector.parameters(None, WatchSettings().min_shift, 0)
    times_ms, streams = np.arange(_YOUTH_STEPS) * TICK_MS, max(steps // _YOUTH_STEPS, 1)
    draws = (case.draw(rng, theta, _YOUTH_STEPS) for _ in range(streams))
    return sum(len(replay(_fresh(0), parameters, times_ms, *draw)) for draw in draws) / streams


def _cycling(rng: Rng, steps: int, size: int, season_ms: int, theta: float) -> float:
    budget_ms, learning_ms, watched_ms = 30 * DAY_MS, max(season_ms, DAY_MS), 60 * DAY_MS
    parameters = detector.parameters(budget_ms, WatchSettings().min_shift, season_ms)
    times_ms = np.arange(0, learning_ms + watched_ms, 60 * SECOND_MS)
    sizes = np.full(len(times_ms), size)
    streams, alerts = max(steps // len(times_ms), 1), 0
    for _ in range(streams):
        start_ms = rng.integers(WEEK_MS)
        cycle = 1 + 0.2 * np.sin(2 * np.pi * (times_ms / DAY_MS + rng.random()))
        ones = rng.binomial(sizes, theta * cycle)
        found = replay(_fresh(season_ms), parameters, start_ms + times_ms, ones, sizes)
        alerts += np.count_nonzero(found[:, TIME_MS] >= start_ms + learning_ms)
    return alerts * budget_ms / (streams * watched_ms)


def _fresh(season_ms: int) -> Floats:
    return np.zeros(detector.state_size(season_ms))
