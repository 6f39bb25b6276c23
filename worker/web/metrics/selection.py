"""Which streams get series in /metrics.

- The oldest streams fill the cap, and a newcomer never displaces one.
- `all` and `overflow` are always there.
- So is a stream that is firing or has just shifted. Up to a second cap's worth of those are
  exported whole; the rest have only the series that alerts are made from.
"""

import time
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from worker.config.durations import HOUR_MS
from worker.engine.estimates import Estimates
from worker.engine.tallies import ALL, NEVER_MS, OVERFLOW
from worker.kernels.arrays import Ints
from worker.shards.worker_status import ShardView
from worker.web.metrics.labels import Labels

JUST_SHIFTED_MS = HOUR_MS
# Event time can leap, so a shift also stays recent for this long by the wall clock.
SHOWN_FOR_S = 1800
CLOCK_NOTED_EVERY_S = 60


class Part(NamedTuple):
    """Some rows of a shard, with their label sets."""

    estimates: Estimates
    rows: Ints
    labels: list[str]


class Selection(NamedTuple):
    labels: str
    all: list[Part]
    whole: list[Part]
    alerts_only: list[Part]
    streams: int
    omitted: int


class _ShardState:
    def __init__(self) -> None:
        # How many of its oldest streams are exported.
        self.kept = 0
        # Pairs of the wall clock and the event time, over the last SHOWN_FOR_S.
        self._clocks: deque[tuple[float, int]] = deque()

    def alerting(self, estimates: Estimates) -> Ints:
        """The rows that are firing or have just shifted. One may come twice."""
        now_s, clocks = time.monotonic(), self._clocks
        due = not clocks or now_s - clocks[-1][0] > CLOCK_NOTED_EVERY_S
        if due and estimates.time_ms > NEVER_MS:
            clocks.append((now_s, estimates.time_ms))
        while len(clocks) > 1 and now_s - clocks[1][0] > SHOWN_FOR_S:
            clocks.popleft()
        since_ms = clocks[0][1] - JUST_SHIFTED_MS if clocks else NEVER_MS
        flags = estimates.firing | (estimates.last_shift_ms > since_ms)
        return np.nonzero(flags)[0]


class StreamSelector:
    def __init__(self, max_streams: int, labels: Labels) -> None:
        self._max_streams = max_streams
        self._shards: dict[int, _ShardState] = {}
        self._labels = labels
        self._label_sets: dict[str, str] = {}

    def select(self, owned: Mapping[int, ShardView]) -> Selection:
        known = defaultdict(_ShardState, self._shards)
        if owned.keys() != known.keys():
            # Share the cap out afresh, as a restart would.
            for shard in known.values():
                shard.kept = 0
        self._shards = {number: known[number] for number in sorted(owned)}
        columns = [owned[number].estimates for number in self._shards]
        specials = [(_row_of(ALL, each), _row_of(OVERFLOW, each)) for each in columns]
        sizes = [
            len(estimates.totals) - len(of_all) - len(overflow)
            for estimates, (of_all, overflow) in zip(columns, specials, strict=True)
        ]
        self._fill(sizes)

        earlier, self._label_sets = self._label_sets, {}
        of_all_stream, whole, alerts_only = [], [], []
        room, omitted = self._max_streams, sum(sizes)
        for shard, estimates, special in zip(self._shards.values(), columns, specials, strict=True):
            of_all, overflow = special
            special_rows = np.concatenate(special)
            kept = np.setdiff1d(np.arange(shard.kept + len(special_rows)), special_rows)[
                : shard.kept
            ]
            alerting = np.setdiff1d(shard.alerting(estimates), np.append(kept, special_rows))
            extra, brief = alerting[:room], alerting[room:]
            room -= len(extra)
            omitted -= len(kept) + len(extra)
            of_all_stream.append(Part(estimates, of_all, [self._labels.of_monitor] * len(of_all)))
            whole.append(self._part(estimates, np.concatenate([overflow, kept, extra]), earlier))
            alerts_only.append(self._part(estimates, brief, earlier))
        streams = sum(len(part.rows) for part in whole) + omitted
        return Selection(
            self._labels.of_monitor, of_all_stream, whole, alerts_only, streams, omitted
        )

    def _fill(self, sizes: list[int]) -> None:
        """Gives the free places to the shards in turn."""
        shards = list(zip(self._shards.values(), sizes, strict=True))
        for shard, size in shards:
            shard.kept = min(shard.kept, size)
        free = self._max_streams - sum(shard.kept for shard, _ in shards)
        while free and (wanting := [pair for pair in shards if pair[0].kept < pair[1]]):
            share = max(free // len(wanting), 1)
            for shard, size in wanting:
                more = min(share, size - shard.kept, free)
                shard.kept += more
                free -= more

    def _part(self, estimates: Estimates, rows: Ints, earlier: Mapping[str, str]) -> Part:
        names = [estimates.names[row] for row in rows.tolist()]
        labels = [earlier.get(name) or self._labels.of(name) for name in names]
        self._label_sets.update(zip(names, labels, strict=True))
        return Part(estimates, rows, labels)


def _row_of(stream: bytes, estimates: Estimates) -> Ints:
    """One row, or none."""
    names, name = estimates.names[: len(estimates.totals)], stream.decode()
    return np.array([names.index(name)] if name in names else [], np.int64)
