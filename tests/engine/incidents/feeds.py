"""Small planted feeds, and ways to run them: as a file, or through a group's shards."""

from collections import deque

import numpy as np

from bench.incidents.driving import run
from bench.incidents.payments import START_MS, tallies_of
from worker.config.input_settings import InputSettings
from worker.config.watch_settings import WatchSettings
from worker.engine.incidents.records import latest
from worker.engine.tallies import TIME_MS, Tallies
from worker.shards.ledger import GroupIdentity, Span, Statement
from worker.shards.shard import Shard
from worker.shards.watermarks import Report
from worker.storage import blocks, incident_evidence, snapshots

SECOND_MS, HOUR_MS = 1000, 3_600_000


def sites(thetas, sizes=100, step_ms=SECOND_MS, seed=1, names=None):
    """Tallies of `all` and of site=0, site=1 and so on. `thetas` has a row for each step."""
    sizes = np.broadcast_to(sizes, thetas.shape)
    ones = np.random.default_rng(seed).binomial(sizes, thetas)
    counts = np.stack([ones, sizes - ones], axis=2)
    counts = np.concatenate([counts.sum(axis=1, keepdims=True), counts], axis=1)
    names = names or [f"site={site}" for site in range(thetas.shape[1])]
    return tallies_of(["all", *names], counts, step_ms)


def steady(steps, count=8, theta=0.05):
    return np.full((steps, count), theta)


def records_of(tallies, **settings):
    return run([tallies], WatchSettings(**settings))[1]


def outline(records):
    return [(each.state, each.cause.stream) for each in records]


def ends(records):
    return sorted(outline(latest(records)))


def step_of(time_ms, step_ms=SECOND_MS):
    return (time_ms - START_MS) // step_ms


class Group:
    """Shards with their blocks in queues, so that a test decides in which order they merge."""

    def __init__(self, shard_count, seed=0, now_ms=START_MS + 10**10, **settings):
        self.shards = [Shard(WatchSettings(**settings), n, shard_count) for n in range(shard_count)]
        self.now_ms, self.records, self._offset = now_ms, [], 0
        self._queues = [deque() for _ in self.shards]
        self._identity = GroupIdentity("t", InputSettings(by=("site",)), shard_count, "", "", "")
        self._random = np.random.default_rng(seed)

    def count(self, names, rows, after_ms=10):
        """One count transaction. With no rows it says that the input is idle."""
        self.now_ms += after_ms
        newest_ms = int(rows[:, TIME_MS].max(initial=-(2**62)))
        span = Span(0, self._offset, self._offset + len(rows))
        report = Report(0, newest_ms, not len(rows), self.now_ms)
        statement = Statement(self._identity, 1, self.now_ms, newest_ms, (span,), (report,))
        self._offset = span.end
        for number, block in blocks.encode_for_shards(statement, Tallies(names, rows)):
            self._queues[number].append(block)

    def feed(self, tallies, parts, pause=True):
        times_ms = np.unique(tallies.rows[:, TIME_MS])
        cuts_ms = np.sort(self._random.choice(times_ms[1:], parts - 1, replace=False))
        for rows in np.split(tallies.rows, tallies.rows[:, TIME_MS].searchsorted(cuts_ms)):
            self.count(tallies.names, rows)
        for _ in range(3 * pause):
            self.count(tallies.names, tallies.rows[:0], 250)

    def merge(self, restore_share=0.0):
        """All that is queued, the shards taking turns at random, some from a new snapshot."""
        while waiting := [number for number, queue in enumerate(self._queues) if queue]:
            number = int(self._random.choice(waiting))
            if self._random.random() < restore_share:
                stored = snapshots.encode_snapshot(self.shards[number], 0, 0)
                self.shards[number] = snapshots.decode_snapshot(*stored, number, len(self.shards))
            merged = self.shards[number].merge(blocks.decode(self._queues[number].popleft()))
            self.records += merged.testimony.incidents
            if number:
                self._queues[0] += incident_evidence.encode(merged.testimony.evidence)
        return self.records
