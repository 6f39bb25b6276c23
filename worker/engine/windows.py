"""Windows as rings of aligned buckets, so that memory does not grow with traffic.

A window ends with the bucket that the clock is in, and is exact between its stated ends. Each
stream has one row: its newest bucket's number, n1 and n0 over all its buckets, then n1 and n0 for
each bucket, bucket b lying in slot b mod the number of buckets.
"""

from typing import NamedTuple

import numpy as np

from worker.config.durations import parse_length_ms
from worker.config.watch_settings import TICK_MS
from worker.engine.estimates import History
from worker.engine.tallies import N0, N1, STREAM, TIME_MS, Rows
from worker.kernels.arrays import Ints
from worker.kernels.jit import kernel

NEWEST, SUM1, SUM0, SLOTS = range(4)

_ROUND_LENGTHS = "500ms 1s 2s 5s 10s 15s 30s 1m 2m 5m 10m 20m 30m 1h 2h 3h 6h 12h 1d 2d 5d 1w"
_ROUND_BUCKETS_MS = [parse_length_ms(length) for length in _ROUND_LENGTHS.split()]


class Ring(NamedTuple):
    bucket_ms: int
    buckets: int

    @classmethod
    def covering(cls, length_ms: int) -> "Ring":
        """About 60 buckets, of a round length where one fits. Stored rings depend on this rule."""
        for bucket_ms in _ROUND_BUCKETS_MS:
            if length_ms % bucket_ms == 0 and 30 <= length_ms // bucket_ms <= 75:
                return cls(bucket_ms, length_ms // bucket_ms)
        fitting = [count for count in range(10, 121) if length_ms % (count * TICK_MS) == 0]
        buckets = min(fitting, key=lambda count: abs(count - 60))
        return cls(length_ms // buckets, buckets)

    def fresh_row(self) -> Ints:
        return np.zeros(SLOTS + 2 * self.buckets, np.int64)

    def ends_ms(self, clock_ms: int) -> tuple[int, int]:
        end_ms = (clock_ms // self.bucket_ms + 1) * self.bucket_ms
        return end_ms - self.buckets * self.bucket_ms, end_ms

    def add(self, rings: Ints, rows: Rows) -> None:
        _add_rows(rings, self.bucket_ms, rows)

    def counts(self, rings: Ints, streams: Ints, clock_ms: int) -> Ints:
        """n1 and n0 of `streams` in the window at `clock_ms`, which no row added is past."""
        counts = np.empty((len(streams), 2), np.int64)
        _counts(rings, streams, clock_ms // self.bucket_ms, counts)
        return counts

    def history(self, rings: Ints, streams: Ints, clock_ms: int) -> History:
        start_ms, end_ms = self.ends_ms(clock_ms)
        edges_ms = np.arange(start_ms, end_ms + 1, self.bucket_ms)
        wanted = edges_ms[:-1] // self.bucket_ms
        rows = rings[streams]
        age = rows[:, NEWEST, None] - wanted
        counts = rows[:, SLOTS:].reshape(len(rows), self.buckets, 2)[:, wanted % self.buckets]
        return History(edges_ms, counts * ((age >= 0) & (age < self.buckets))[:, :, None])


# One bucket that every row number falls in.
ENDLESS = Ring(2**62, 1)


@kernel()
def add_to_bucket(ring: Ints, bucket: int, n1: int, n0: int) -> None:
    buckets = (len(ring) - SLOTS) // 2
    if ring[SUM1] + ring[SUM0] == 0:
        ring[NEWEST] = bucket
    elif bucket <= ring[NEWEST] - buckets:
        return
    elif bucket > ring[NEWEST]:
        for reused in range(max(ring[NEWEST], bucket - buckets) + 1, bucket + 1):
            slot = SLOTS + 2 * (reused % buckets)
            ring[SUM1] -= ring[slot]
            ring[SUM0] -= ring[slot + 1]
            ring[slot] = ring[slot + 1] = 0
        ring[NEWEST] = bucket
    slot = SLOTS + 2 * (bucket % buckets)
    ring[slot] += n1
    ring[slot + 1] += n0
    ring[SUM1] += n1
    ring[SUM0] += n0


@kernel()
def _add_rows(rings: Ints, bucket_ms: int, rows: Rows) -> None:
    for row in range(len(rows)):
        bucket = rows[row, TIME_MS] // bucket_ms
        add_to_bucket(rings[rows[row, STREAM]], bucket, rows[row, N1], rows[row, N0])


@kernel()
def _counts(rings: Ints, streams: Ints, last_bucket: int, counts: Ints) -> None:
    buckets = (rings.shape[1] - SLOTS) // 2
    for index in range(len(streams)):
        ring = rings[streams[index]]
        n1, n0 = ring[SUM1], ring[SUM0]
        if last_bucket - ring[NEWEST] >= buckets:
            n1 = n0 = 0
        elif n1 + n0:
            # The buckets that have left the window lie in the slots that the next ones will take.
            for bucket in range(ring[NEWEST] + 1, last_bucket + 1):
                slot = SLOTS + 2 * (bucket % buckets)
                n1 -= ring[slot]
                n0 -= ring[slot + 1]
        counts[index, 0], counts[index, 1] = n1, n0
