"""Whether the first alert of a total outage says when it began and how bad it is."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np

from bench.detection.driving import Watched, watch
from bench.detection.feeds.catalog import Feed, log_uniform, some_start_ms
from bench.detection.feeds.series import Change, Rng, Series
from bench.detection.run import Run
from bench.detection.tables import table
from bench.harness.report import verdict
from worker.config.time.durations import MINUTE_MS, SECOND_MS
from worker.config.watch_settings import TICK_MS

_ALL_THREE = {"cycle": True, "wander": True, "clumping": (3, 50)}
FEEDS = (
    Feed("Steady, single records", None, (2, 30)),
    Feed("Cycle, wander, single records", None, (2, 30), cycle=True, wander=True),
    Feed("Retries, single records", None, (2, 30), retries=True),
    Feed("Steady, each second", SECOND_MS, (5, 300)),
    Feed("Cycle, wander, clumps, each second", SECOND_MS, (60, 300), **_ALL_THREE),
    Feed("Cycle, wander, clumps", **_ALL_THREE),
)
_STEPS_BEFORE = (5000, 60_000)
_OUTAGE_MS = 10 * MINUTE_MS
_TOLERANCE_MS = 5 * SECOND_MS


def report(run: Run) -> Iterator[str]:
    rows = []
    for feed in run.chosen(FEEDS):
        rng = run.rng("outages", feed.name)
        # Every other stream counts successes, so that its θ falls to 0.
        directions = [("up", "down")[number % 2] for number in range(run.count(200, least=2))]
        onsets_ms, streams = zip(*(_outage(rng, feed, way) for way in directions), strict=True)
        judged = np.array(list(map(_judge, watch(streams), onsets_ms, directions)))
        alerted, onset, after, both = *judged.mean(axis=0), judged.all(axis=1).mean()
        shares = (f"{share:.1%}" for share in (alerted, onset, after, both))
        rows.append([feed.name, str(len(judged)), *shares, verdict(both >= 0.95)])
    header = ["feed", "outages", "alerted", "onset within 5 s", "`after` at least half", "both"]
    yield table("The first alert of a total outage", [*header, "at least 95%"], rows)


def _outage(rng: Rng, feed: Feed, direction: str) -> tuple[int, Series]:
    """It begins with a step, since no detector can place an onset inside one."""
    traits, start_ms = feed.traits(rng), some_start_ms(rng)
    gap_ms = feed.step_ms or SECOND_MS / traits.per_second.mean()
    grain_ms = feed.step_ms or TICK_MS
    before_ms = round(log_uniform(rng, *_STEPS_BEFORE) * gap_ms / grain_ms) * grain_ms
    outage = Change(start_ms + before_ms, _OUTAGE_MS, np.inf)
    series = traits.series(rng.integers(2**62), start_ms, before_ms + _OUTAGE_MS, [outage])
    if direction == "down":
        series = series._replace(ones=series.sizes - series.ones)
    return int(series.times_ms[series.times_ms.searchsorted(outage.start_ms)]), series


def _judge(watched: Watched, onset_ms: int, direction: str) -> tuple[bool, bool, bool]:
    """Whether an alert came, and whether its onset and its `after` were right."""
    for time_ms, shift in zip(watched.shift_times_ms, watched.shifts, strict=True):
        if time_ms >= onset_ms and shift["direction"] == direction:
            error_ms = datetime.fromisoformat(shift["onset"]).timestamp() * SECOND_MS - onset_ms
            after = shift["after"]["theta"]
            failing = after if direction == "up" else 1 - after
            return True, abs(error_ms) <= _TOLERANCE_MS, failing >= 0.5
    return False, False, False
