"""Alerts on new streams in which nothing unusual happens."""

from collections.abc import Iterator

import numpy as np

from bench.detection.driving import watch
from bench.detection.feeds.catalog import FEEDS, MONDAY_MS, Feed, log_uniform, some_start_ms
from bench.detection.feeds.series import Rng, Series
from bench.detection.run import Run
from bench.detection.tables import table
from bench.harness.report import verdict
from worker.config.time.durations import WEEK_MS, YEAR_MS
from worker.config.watch_settings import TICK_MS
from worker.kernels.arrays import Ints

_LATER_WEEKS = 4
_BUDGET_LATER = _LATER_WEEKS * WEEK_MS / YEAR_MS
_YOUTH_STEPS = 5000


def report(run: Run) -> Iterator[str]:
    counts = {feed.name: _counts(run, feed) for feed in run.chosen(FEEDS)}
    if len(counts) > 1:
        counts["All together"] = np.concatenate(list(counts.values()))
    rows = []
    for name, streams in counts.items():
        first, later = streams.mean(axis=0)
        rows.append(
            [
                *(name, str(len(streams)), f"{first:.2f}", verdict(first <= 1)),
                *(f"{later:.2f} ({streams[:, 1].sum()} in all)", f"{later / _BUDGET_LATER:.1f}×"),
                verdict(later <= 2 * _BUDGET_LATER),
            ]
        )
    header = ["feed", "streams", "week 1", "at most 1", "weeks 2 to 5", "of the budget"]
    yield table("False alerts for each stream", [*header, "at most 2×"], rows)
    if not run.only:
        yield _youth(run)


def overdispersed(rng: Rng, theta: float, sizes: Ints, phi: float) -> Ints:
    """Beta-binomial counts: θ jitters, to give a step of the mean size `phi` times the variance."""
    if phi == 1:
        return rng.binomial(sizes, theta)
    concentration = (sizes.mean() - 1) / (phi - 1) - 1
    jittered = rng.beta(theta * concentration, (1 - theta) * concentration, len(sizes))
    return rng.binomial(sizes, jittered)


def _counts(run: Run, feed: Feed) -> Ints:
    """For each stream, its alerts in the first week and after it."""
    rng, length_ms = run.rng("false alerts", feed.name), (1 + _LATER_WEEKS) * WEEK_MS
    starts_ms = [some_start_ms(rng) for _ in range(run.count(feed.streams))]
    watched = watch(
        feed.traits(rng).series(rng.integers(2**62), start_ms, length_ms) for start_ms in starts_ms
    )
    return np.array(
        [
            np.bincount(stream.shift_times_ms >= start_ms + WEEK_MS, minlength=2)
            for stream, start_ms in zip(watched, starts_ms, strict=True)
        ]
    )


def _youth(run: Run) -> str:
    """The busiest streams meet their first clump before they could have learnt of clumps."""
    rng, times_ms = run.rng("youth"), MONDAY_MS + np.arange(_YOUTH_STEPS) * TICK_MS

    def young(low: int, high: int) -> Series:
        sizes = np.exp(rng.uniform(np.log(low), np.log(high), _YOUTH_STEPS)).astype(np.int64)
        theta, phi = log_uniform(rng, 0.001, 0.01), rng.uniform(20, 50)
        return Series(times_ms, overdispersed(rng, theta, sizes, phi), sizes)

    rows = []
    for low, high in ((80, 120), (800, 1200), (1, 10_000)):
        watched = watch(young(low, high) for _ in range(run.count(200)))
        mean = np.mean([len(stream.shifts) for stream in watched])
        rows.append([f"{low:,} to {high:,}", str(len(watched)), f"{mean:.2f}", verdict(mean <= 1)])
    title = f"Rare clumps at ten steps a second: false alerts in the first {_YOUTH_STEPS:,} steps"
    return table(title, ["observations a step", "streams", "for each stream", "at most 1"], rows)
