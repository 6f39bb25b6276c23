"""Incidents and a slow rise, beside a detector told the true cycle and noise."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bench.detection.driving import watch
from bench.detection.feeds.catalog import FEEDS, Feed, incidents, some_start_ms
from bench.detection.feeds.series import Change, Rng, Series, Traits, by_minute
from bench.detection.rivals.told import told_alerts_ms
from bench.detection.run import Run
from bench.detection.tables import table
from bench.harness.report import verdict
from worker.config.time.durations import DAY_MS, MINUTE_MS, WEEK_MS
from worker.kernels.arrays import Floats, Ints

_WEEKS = 5
# A slow rise must be found by this long after it has levelled off.
_PATIENCE_MS = 2 * DAY_MS
# Rare clumps and thin streams hide these incidents from any detector, and the told one has no model
# of jitter.
FEEDS_WITH_INCIDENTS = [f for f in FEEDS if not f.name.startswith(("Rare", "Thin", "Jitter"))]


class Trial(NamedTuple):
    """A stream with changes and its twin without, by the minute, and Theta's alerts of a rise."""

    traits: Traits
    changes: list[Change]
    quiet: Series
    troubled: Series
    quiet_alerts_ms: Ints
    troubled_alerts_ms: Ints

    def count_false(self, alerts_ms: Ints) -> int:
        return int(np.count_nonzero(alerts_ms >= self.quiet.times_ms[0] + WEEK_MS))


def report(run: Run) -> Iterator[str]:
    rows = []
    for feed in run.chosen(FEEDS_WITH_INCIDENTS):
        rng = run.rng("incidents", feed.name)
        trials = [
            trial(rng, feed.traits(rng), with_incidents)
            for _ in range(run.count(feed.streams * 3 / 8))
        ]
        ours = delays_minutes(trials, (each.troubled_alerts_ms for each in trials))
        told = delays_minutes(trials, (told_alerts_ms(t.traits, t.troubled) for t in trials))
        our_false = sum(each.count_false(each.quiet_alerts_ms) for each in trials)
        told_false = sum(t.count_false(told_alerts_ms(t.traits, t.quiet)) for t in trials)
        found, told_found = np.isfinite(ours).sum(), np.isfinite(told).sum()
        # Over the incidents that the yardstick finds, so that it has a median on any feed.
        findable = np.isfinite(told)
        median, told_median = np.median(ours[findable]), np.median(told[findable])
        rows.append(
            [
                *(feed.name, str(len(ours)), f"{our_false}, {told_false}"),
                *(f"{found}, {told_found}", verdict(found >= 0.95 * told_found)),
                *(f"{median:.1f}, {told_median:.1f}", f"{median / told_median:.2f}×"),
                verdict(median <= 1.5 * told_median),
            ]
        )
    header = ["feed", "incidents", "false alerts up", "found", "at least 95% as many"]
    header += ["median minutes", "ratio", "at most 1.5×"]
    yield table("Incidents: Theta, then a detector told the cycle and noise", header, rows)


def report_slow_rise(run: Run) -> Iterator[str]:
    rows = []
    for feed in run.chosen(FEEDS_WITH_INCIDENTS):
        ours, told = _rise_days(run, feed).T
        found, told_found = np.isfinite(ours).sum(), np.isfinite(told).sum()
        rows.append(
            [
                *(feed.name, str(len(ours)), f"{np.median(ours):.1f}, {np.median(told):.1f}"),
                *(f"{found}, {told_found}", verdict(found >= 0.95 * told_found)),
            ]
        )
    title = "A rise by half over a week: Theta, then a detector told the cycle and noise"
    yield table(title, ["feed", "rises", "median days", "found", "at least 95% as many"], rows)


def with_incidents(rng: Rng, start_ms: int) -> tuple[int, list[Change]]:
    return _WEEKS * WEEK_MS, incidents(rng, start_ms + WEEK_MS, _WEEKS - 1)


def trial(rng: Rng, traits: Traits, plan: Callable[[Rng, int], tuple[int, list[Change]]]) -> Trial:
    """`plan` gives the length and the changes of a stream that starts at a given time."""
    seed, start_ms = rng.integers(2**62), some_start_ms(rng)
    length_ms, changes = plan(rng, start_ms)
    twins = [traits.series(seed, start_ms, length_ms, each) for each in ((), changes)]
    minutes = [by_minute(series, start_ms, length_ms) for series in twins]
    return Trial(traits, changes, *minutes, *(stream.up_times_ms for stream in watch(twins)))


def delays_minutes(trials: Sequence[Trial], alerts_ms: Iterable[Ints]) -> Floats:
    """For each incident; infinite for a miss."""
    return np.array(
        [
            _delay_ms(times_ms, change.start_ms, change.length_ms) / MINUTE_MS
            for each, times_ms in zip(trials, alerts_ms, strict=True)
            for change in each.changes
        ]
    )


def _delay_ms(alerts_ms: Ints, start_ms: int, length_ms: int) -> float:
    """To the end of the minute that alerted, since the rivals see whole minutes."""
    minutes_ms = alerts_ms // MINUTE_MS * MINUTE_MS
    during = (minutes_ms + MINUTE_MS > start_ms) & (minutes_ms < start_ms + length_ms)
    return float(minutes_ms[during][0] + MINUTE_MS - start_ms) if during.any() else np.inf


def _with_a_slow_rise(rng: Rng, start_ms: int) -> tuple[int, list[Change]]:
    after_ms = int(rng.integers(8, 16)) * DAY_MS + int(rng.integers(24 * 60)) * MINUTE_MS
    length_ms = int(rng.integers(6, 9)) * DAY_MS
    rise = Change(start_ms + after_ms, length_ms, rng.uniform(1.4, 1.6), gradual=True)
    return after_ms + length_ms + _PATIENCE_MS, [rise]


def _rise_days(run: Run, feed: Feed) -> Floats:
    """Theta's and the told detector's for each stream; infinite for a miss."""
    rng, days = run.rng("slow rise", feed.name), []
    for _ in range(run.count(feed.streams * 5 / 16)):
        each = trial(rng, feed.traits(rng), _with_a_slow_rise)
        span = each.changes[0].start_ms, each.changes[0].length_ms + _PATIENCE_MS
        # An alert that would have come without the rise has not found it.
        is_luck = np.isfinite(_delay_ms(each.quiet_alerts_ms, *span))
        ours_ms = np.inf if is_luck else _delay_ms(each.troubled_alerts_ms, *span)
        days.append([ours_ms, _delay_ms(told_alerts_ms(each.traits, each.troubled), *span)])
    return np.array(days) / DAY_MS
