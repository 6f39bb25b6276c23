"""How often the published 95% intervals hold the true θ, and their width over Wilson's."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from bench.detection.driving import watch
from bench.detection.feeds.catalog import MONDAY_MS, Feed
from bench.detection.run import Run
from bench.detection.tables import table
from bench.harness.report import verdict
from worker.config.time.durations import HOUR_MS, SECOND_MS
from worker.kernels.arrays import Floats
from worker.output.results import Json

# Each with the ages, in hours, at which its estimates are read.
DEPENDENT = {
    Feed("Clumps", clumping=(3, 50), streams=1000): (1, 6, 48),
    Feed("Clumps, each second", SECOND_MS, (60, 300), clumping=(3, 50), streams=400): (1, 4),
    Feed("Retries, single records", None, (0.1, 0.6), retries=True, streams=400): (1, 6, 24),
    Feed("Retries, busy", None, (1, 4), retries=True, streams=400): (1, 3),
}
INDEPENDENT = {
    Feed("Steady", streams=400): (1, 6, 48),
    Feed("Steady, low volume", volume=(15, 60), streams=400): (1, 6, 48),
    Feed("Steady, each second", SECOND_MS, (5, 300), streams=100): (1, 4),
    Feed("Steady, single records", None, (0.1, 0.6), streams=100): (1, 6, 24),
}


def report(run: Run) -> Iterator[str]:
    rows = []
    for feed in run.chosen(DEPENDENT):
        for hours, thetas, estimates in _looks(run, feed, DEPENDENT[feed]):
            totals, windows = estimates, [_window(each) for each in estimates]
            anytime = [each["since_shift"]["anytime_interval"] for each in estimates]
            bounds = *([each["interval"] for each in part] for part in (totals, windows)), anytime
            shares = [_coverage(each, thetas) for each in bounds]
            rows.append(
                [
                    *(feed.name, f"{hours} h", str(len(thetas))),
                    *(f"{share:.1%}" for share in shares),
                    verdict(min(shares) >= 0.92),
                    ", ".join(f"{np.nanmean(_widths(part)):.1f}×" for part in (totals, windows)),
                ]
            )
    header = ["feed", "age", "streams", "total", "window", "anytime", "at least 92%"]
    yield table("Coverage of 95% intervals", [*header, "width over Wilson's"], rows)

    rows = []
    for feed in run.chosen(INDEPENDENT):
        for hours, _, estimates in _looks(run, feed, INDEPENDENT[feed]):
            widths = _widths(estimates), _widths([_window(each) for each in estimates])
            rows.append(
                [
                    *(feed.name, f"{hours} h", str(len(estimates))),
                    *(f"{np.nanmean(w):.3f}× ({np.nanquantile(w, 0.95):.2f})" for w in widths),
                    verdict(max(map(np.nanmean, widths)) <= 1.1),
                ]
            )
    title = "Width over Wilson's on independent data: the mean (and the 95th percentile)"
    yield table(title, ["feed", "age", "streams", "total", "window", "at most 1.1×"], rows)


def _looks(run: Run, feed: Feed, ages: Sequence[int]) -> Iterator[tuple[int, Floats, list[Json]]]:
    """For each age: the streams' true θs and their estimates."""
    rng = run.rng("intervals", feed.name)
    traits = [feed.traits(rng) for _ in range(run.count(feed.streams))]
    thetas = np.concatenate([each.usual(np.array([MONDAY_MS]))[0] for each in traits])
    watched = watch(
        (each.series(rng.integers(2**62), MONDAY_MS, ages[-1] * HOUR_MS) for each in traits),
        [MONDAY_MS + hours * HOUR_MS for hours in ages],
    )
    for look, hours in enumerate(ages):
        yield hours, thetas, [stream.estimates[look] for stream in watched]


def _window(estimate: Json) -> Json:
    return next(iter(estimate["windows"].values()))


def _coverage(intervals: Sequence[Sequence[float] | None], thetas: Floats) -> float:
    """An interval that is not given has not covered."""
    lows, highs = _ends(intervals)
    return float(np.mean((lows <= thetas) & (thetas <= highs)))


def _widths(figures: Sequence[Json]) -> Floats:
    ones, zeros = np.array([(each["n1"], each["n0"]) for each in figures], float).T
    sizes, z = ones + zeros, ndtri(0.975)
    wilson = 2 * z * np.sqrt(ones * zeros / sizes + z**2 / 4) / (sizes + z**2)
    lows, highs = _ends([each["interval"] for each in figures])
    return (highs - lows) / wilson


def _ends(intervals: Sequence[Sequence[float] | None]) -> Floats:
    return np.array([each or (None, None) for each in intervals], float).T
