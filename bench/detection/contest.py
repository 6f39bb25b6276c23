"""Theta, untuned, against rules that are tuned for each feed to as few false alerts."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from bench.detection.incidents import (
    FEEDS_WITH_INCIDENTS,
    Trial,
    delays_minutes,
    trial,
    with_incidents,
)
from bench.detection.rivals import tuned
from bench.detection.rivals.told import told_alerts_ms
from bench.detection.run import Run
from bench.detection.tables import table
from bench.harness.report import progress, verdict
from worker.config.time.durations import MINUTE_MS
from worker.kernels.arrays import Floats, Ints

RIVALS = {"ADWIN": tuned.adwin, "burn rate": tuned.burn_rate, "z-score": tuned.z_score}
# A missed incident counts as a delay of this many times its length.
_MISS_LENGTHS = 2
# The streams that share their traits, and so a rival's settings.
_GROUP = 6


def report(run: Run) -> Iterator[str]:
    rows, pooled, rivals_s = [], [], 0.0
    for feed in run.chosen(each for each in FEEDS_WITH_INCIDENTS if each.is_combined):
        rng, scores, false_alerts = run.rng("contest", feed.name), [], 0
        streams = run.count(feed.streams * 3 / 16)
        for first in range(0, streams, _GROUP):
            traits = feed.traits(rng)
            size = min(_GROUP, streams - first)
            trials = [trial(rng, traits, with_incidents) for _ in range(size)]
            allowed = sum(each.count_false(each.quiet_alerts_ms) for each in trials)
            ours = _score(trials, [each.troubled_alerts_ms for each in trials])
            began_s = time.process_time()
            told = _score(trials, [told_alerts_ms(traits, each.troubled) for each in trials])
            scores.append([told, ours, *_best_scores(trials, allowed)])
            rivals_s += time.process_time() - began_s
            false_alerts += allowed
        pooled.append((np.sum(scores, axis=0), false_alerts))
        rows.append(_row(feed.name, *pooled[-1]))
    if len(pooled) > 1:
        rows.append(_row("All together", *map(sum, zip(*pooled, strict=True))))
    progress(f"the rivals took {rivals_s:.0f} CPU-seconds")
    header = ["feed", "incidents", "false alerts up", "(told the cycle and noise)", "Theta"]
    header += [*RIVALS, "Theta over the best rival"]
    title = "Mean minutes to an alert (and misses), at equal false alerts"
    yield table(title, [*header, "under 1×", "aim: 0.5×"], rows)


def _best_scores(trials: Sequence[Trial], allowed: int) -> Iterator[tuple[float, int, int]]:
    quiet, troubled = [each.quiet for each in trials], [each.troubled for each in trials]
    for rival in RIVALS.values():
        yield min(
            _score(trials, [s.times_ms[m] for s, m in zip(troubled, minutes, strict=True)])
            for minutes in rival(quiet, troubled, allowed)
        )


def _score(trials: Sequence[Trial], alerts_ms: Sequence[Ints]) -> tuple[float, int, int]:
    """Minutes of delay in all, misses and incidents."""
    delays = delays_minutes(trials, alerts_ms)
    lengths = np.array([change.length_ms for each in trials for change in each.changes]) / MINUTE_MS
    missed = np.isinf(delays)
    return np.where(missed, _MISS_LENGTHS * lengths, delays).sum(), missed.sum(), len(delays)


def _row(name: str, scores: Floats, false_alerts: int) -> list[str]:
    minutes, misses, incidents = scores.T
    means = minutes / incidents
    _told, ours, *rivals = means
    ratio = ours / min(rivals)
    return [
        *(name, f"{incidents[0]:.0f}", str(false_alerts)),
        *(f"{mean:.1f} ({missed:.0f})" for mean, missed in zip(means, misses, strict=True)),
        *(f"{ratio:.2f}×", verdict(ratio < 1), verdict(ratio <= 0.5)),
    ]
