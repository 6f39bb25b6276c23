"""Mean delay in observations, with every detector tuned to the same rate of false alerts."""

import copy
from collections.abc import Callable, Iterator
from functools import cache, partial
from math import log
from typing import Any, NamedTuple

import numpy as np

from bench.detection.replay import Theta
from bench.detection.rivals.cusum import Cusum
from bench.detection.run import Run
from bench.detection.tables import table
from bench.harness.report import verdict
from worker.kernels.arrays import Ints

RUN_BETWEEN_FALSE_ALERTS = 100_000
WARM_UP = 50_000
# A shift not found within this many observations is missed, and counts as this delay.
PATIENCE = 50_000
SHIFTS = {
    "Reference shifts": [
        (0.01, 0.02),
        (0.01, 0.005),
        (0.12, 0.15),
        (0.12, 0.24),
        (0.12, 0.06),
        (0.5, 0.55),
        (0.001, 0.01),
    ],
    "Other shifts": [
        (0.001, 0.003),
        (0.01, 0.1),
        (0.01, 0.001),
        (0.12, 0.09),
        (0.12, 0.5),
        (0.5, 0.4),
        (0.5, 0.9),
    ],
}
# Theta's delay over the CUSUM's.
_TARGETS, _AIM = {"Reference shifts": 1.27, "Other shifts": 1.28}, 1.2
_SHIFTS_PER_WARM_UP = 8
Make = Callable[[float], Any]


class _Entrant(NamedTuple):
    name: str
    kind: type
    # Multiplies the observations spent on tuning it.
    effort: float
    # What it is told of a shift from one θ to another.
    told: Callable[[float, float], tuple[float, ...]] = lambda before, after: ()


_THETA = _Entrant("Theta", Theta, 4)
_CUSUM = _Entrant("CUSUM told both θs", Cusum, 2, lambda before, after: (before, after))


def report(run: Run) -> Iterator[str]:
    return _tables(run, [_THETA, _CUSUM])


def report_with_river(run: Run) -> Iterator[str]:
    from bench.detection.rivals.river_drift import Adwin, PageHinkley

    def least_change(before: float, after: float) -> tuple[float, float]:
        changes = (abs(b - a) for pairs in SHIFTS.values() for a, b in pairs if a == before)
        return before, min(changes)

    adwin = _Entrant("ADWIN", Adwin, 1.25)
    page_hinkley = _Entrant("Page-Hinkley", PageHinkley, 0.5, least_change)
    return _tables(run, [_THETA, _CUSUM, adwin, page_hinkley])


def _tables(run: Run, entrants: list[_Entrant]) -> Iterator[str]:
    @cache
    def prepared(entrant: _Entrant, before: float, *told: float) -> tuple[list[Any], float]:
        rng = np.random.default_rng([run.seed, round(1 / before)])
        make = partial(_make, entrant.kind, told)
        strictness, between = _tune(make, before, run.scale * entrant.effort, rng)
        return _warmed(partial(make, strictness), before, run.count(125, least=2), rng), between

    for title, shifts in SHIFTS.items():
        rows, means = [], []
        for before, after in shifts:
            ready = [prepared(each, before, *each.told(before, after)) for each in entrants]
            delays = [_delays(warmed, after, run.seed) for warmed, _ in ready]
            means.append([delay.mean() for delay in delays])
            runs = ", ".join(f"{between / 1000:.0f}" for _, between in ready)
            rows.append([f"{before} → {after}", *map(_summary, delays), runs])
        ratios = np.exp(np.log(np.array(means)[:, :1] / means).mean(axis=0))
        to_cusum, target = round(ratios[1], 2), _TARGETS[title]
        judged = f"at most {target}: {verdict(to_cusum <= target)}; "
        judged += f"aim of {_AIM}: {verdict(to_cusum <= _AIM)}"
        rows.append(["Theta's ratio, geometric mean", *(f"{r:.2f}" for r in ratios), judged])
        names = [each.name for each in entrants]
        yield table(title, ["shift", *names, "thousands between false alerts"], rows)


def _make(kind: type, told: tuple[float, ...], strictness: float) -> Any:
    return kind(strictness, *told)


def _draw(rng: np.random.Generator, theta: float, count: int) -> Ints:
    return (rng.random(count) < theta).astype(np.int64)


def _tune(make: Make, theta: float, effort: float, rng: np.random.Generator) -> tuple[float, float]:
    """The strictness for the wanted run, and the run that it then gave on fresh data."""
    strictness, run = log(RUN_BETWEEN_FALSE_ALERTS), 0.0
    # Weighted least squares of ln run on strictness, from a weak belief in slope 1.
    equations = [[2.0, 0.0, 2.0]]
    for nominal_runs in (10, 20, 50, 100, 150, 150):
        if run:
            slope, intercept = np.linalg.lstsq(*np.hsplit(np.array(equations), [2]))[0].ravel()
            strictness = (log(RUN_BETWEEN_FALSE_ALERTS) - intercept) / slope
        detector, blocks = make(strictness), max(round(nominal_runs * effort), 1)
        draws = (_draw(rng, theta, RUN_BETWEEN_FALSE_ALERTS) for _ in range(blocks))
        alerts = max(sum(len(detector.alerts(observations)) for observations in draws), 0.5)
        run = blocks * RUN_BETWEEN_FALSE_ALERTS / alerts
        equations.append([alerts**0.5 * term for term in (strictness, 1, log(run))])
    return strictness, run


def _warmed(make: Callable[[], Any], theta: float, count: int, rng: np.random.Generator) -> list:
    """Detectors that have come through the warm-up with no false alert."""
    warmed: list[Any] = []
    while len(warmed) < count:
        detector = make()
        if not any(len(detector.alerts(part)) for part in np.split(_draw(rng, theta, WARM_UP), 10)):
            warmed.append(detector)
    return warmed


def _delays(warmed: list[Any], theta: float, seed: int) -> Ints:
    """A row for each warmed detector. Every contender meets the same observations."""
    delays = np.full((len(warmed), _SHIFTS_PER_WARM_UP), PATIENCE)
    for row, column in np.ndindex(delays.shape):
        detector, rng = copy.deepcopy(warmed[row]), np.random.default_rng([seed, row, column])
        for seen in range(0, PATIENCE, 250):
            if len(positions := detector.alerts(_draw(rng, theta, 250))):
                delays[row, column] = seen + positions[0] + 1
                break
    return delays


def _summary(delays: Ints) -> str:
    error = delays.mean(axis=1).std(ddof=1) / len(delays) ** 0.5
    missed = np.count_nonzero(delays == PATIENCE)
    return f"{delays.mean():.0f} ± {error:.0f}" + (f" ({missed} missed)" if missed else "")
