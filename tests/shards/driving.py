"""Drives a shard as count stages would, under a manual wall clock."""

from collections import Counter

import numpy as np

from worker.config.input_settings import InputSettings
from worker.config.watch_settings import TICK_MS, WatchSettings
from worker.engine.tallies import NEVER_MS, Tallies
from worker.kernels.texts import Texts
from worker.shards.ledger import GroupIdentity, Span, Statement
from worker.shards.shard import Block, Shard
from worker.shards.watermarks import Report

# 2026-01-05T00:00:00Z, a Monday.
START_MS = 1_767_571_200_000
IDENTITY = GroupIdentity("observations", InputSettings(), 1, "topic id", "state id", "tallies id")


def tallies_of(rows):
    """From (stream, time_ms, n1, n0)."""
    names = list(dict.fromkeys(stream for stream, *_ in rows))
    numbered = [
        (names.index(stream), time_ms // TICK_MS * TICK_MS, n1, n0)
        for stream, time_ms, n1, n0 in rows
    ]
    return Tallies(
        Texts.of(name.encode() for name in names), np.array(numbered, np.int64).reshape(-1, 4)
    )


def steps(start_ms, thetas, size=100, every_ms=TICK_MS, stream="all", seed=1):
    ones = np.random.default_rng(seed).binomial(size, thetas).tolist()
    return [(stream, start_ms + i * every_ms, n1, size - n1) for i, n1 in enumerate(ones)]


def with_a_shift(start_ms=START_MS, **options):
    return steps(start_ms, [0.1] * 100 + [0.3] * 50, **options)


class Topic:
    def __init__(self, partitions=1, now_ms=START_MS + 10**9, **watch_settings):
        self.shard = Shard(WatchSettings(**watch_settings), 0, 1)
        self.partitions, self.now_ms = partitions, now_ms
        self.alerts, self.blocks = [], []
        self._offsets = Counter()

    def commit(self, rows=(), partition=0, idle=()):
        """One count transaction: `rows` from one partition, and word that others are idle."""
        self.now_ms += 250
        newest_ms = max((row[1] for row in rows if row[1] <= self.now_ms), default=NEVER_MS)
        reports = [Report(each, NEVER_MS, True, self.now_ms) for each in idle]
        spans = []
        if rows:
            start = self._offsets[partition]
            self._offsets[partition] += len(rows)
            spans.append(Span(partition, start, self._offsets[partition]))
            reports.append(Report(partition, newest_ms, False, self.now_ms))
        statement = Statement(
            IDENTITY, self.partitions, self.now_ms, newest_ms, tuple(spans), tuple(reports)
        )
        self.blocks.append(Block(statement, tallies_of(rows)))
        merged = self.shard.merge(self.blocks[-1])
        self.alerts += merged.alerts
        return merged

    def pause(self):
        for _ in range(3):
            self.commit(idle=range(self.partitions))

    @property
    def estimates(self):
        return self.shard.view(self.now_ms).estimates

    def of(self, column, stream="all"):
        estimates = self.estimates
        counts = estimates.windows[0].counts if column == "window" else getattr(estimates, column)
        return tuple(counts[estimates.names.index(stream)].tolist())


def alerts_of_a_file(rows, **watch_settings):
    streams = Shard(WatchSettings(**watch_settings), 0, 1).streams
    return streams.advance(tallies_of(rows), max(row[1] for row in rows))


def sums(rows):
    return sum(row[2] for row in rows), sum(row[3] for row in rows)
