"""Windows as rings of aligned buckets, so that memory does not grow with traffic.

A window ends with the bucket that the clock is in, and is exact between its stated ends. Each
stream has one row: its newest bucket's number, n1 and n0 over all its buckets, then n1 and n0 for
each bucket, bucket b lying in slot b mod the number of buckets.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from worker.config.time.durations import DAY_MS, HOUR_MS, parse_length_ms
from worker.config.watch_settings import TICK_MS, Window
from worker.engine.estimates import History
from worker.engine.tallies import N0, N1, NEVER_MS, STREAM, TIME_MS, Rows
from worker.kernels.arrays import Ints
from worker.kernels.jit import kernel

VERSION = 1
NEWEST, SUM1, SUM0, SLOTS = range(4)

_ROUND_LENGTHS = "500ms 1s 2s 5s 10s 15s 30s 1m 2m 5m 10m 20m 30m 1h 2h 3h 6h 12h 1d 2d 5d 1w"
_ROUND_BUCKETS_MS = [parse_length_ms(length) for length in _ROUND_LENGTHS.split()]
# A month begins this much sooner in the zone that is furthest ahead of UTC.
_ZONES_AHEAD_MS = 14 * HOUR_MS


class Ring(NamedTuple):
    bucket_ms: int
    buckets: int
    # Where the window was asked for in months, it reaches back no further than that many do.
    months: int = 0

    @classmethod
    def covering(cls, window: Window) -> "Ring":
        """About 60 buckets, of a round length where one fits. Stored rings depend on this rule."""
        length_ms = window.length_ms
        for bucket_ms in _ROUND_BUCKETS_MS:
            if length_ms % bucket_ms == 0 and 30 <= length_ms // bucket_ms <= 75:
                return cls(bucket_ms, length_ms // bucket_ms, window.months)
        fitting = [count for count in range(10, 121) if length_ms % (count * TICK_MS) == 0]
        buckets = min(fitting, key=lambda count: abs(count - 60))
        return cls(length_ms // buckets, buckets, window.months)

    @property
    def length_ms(self) -> int:
        return self.bucket_ms * self.buckets

    def fresh_row(self) -> Ints:
        return np.zeros(SLOTS + 2 * self.buckets, np.int64)

    def first_buckets(self, clocks_ms: Ints) -> Ints:
        """The oldest bucket in the window at each of these times."""
        first = clocks_ms // self.bucket_ms - self.buckets + 1
        if not self.months:
            return first
        month = (clocks_ms + _ZONES_AHEAD_MS).astype("M8[ms]").astype("M8[M]")
        days = (month.astype("M8[D]") - (month - self.months).astype("M8[D]")).astype(np.int64)
        # An hour less, for the months in which clocks go forward.
        by_calendar: Ints = (clocks_ms - days * DAY_MS + HOUR_MS) // self.bucket_ms + 1
        return np.maximum(first, by_calendar)

    def ends_ms(self, clock_ms: int) -> tuple[int, int]:
        if clock_ms == NEVER_MS:
            return NEVER_MS, NEVER_MS
        end_ms = (clock_ms // self.bucket_ms + 1) * self.bucket_ms
        if not self.months:
            return end_ms - self.length_ms, end_ms
        return int(self.first_buckets(np.array([clock_ms]))[0]) * self.bucket_ms, end_ms

    def add(self, rings: Ints, rows: Rows) -> None:
        _add_rows(rings, self.bucket_ms, rows)

    def counts(self, rings: Ints, streams: Ints, clock_ms: int) -> Ints:
        """n1 and n0 of `streams` in the window at `clock_ms`, which no row added is past."""
        counts = np.empty((len(streams), 2), np.int64)
        _counts(rings, streams, self.ends_ms(clock_ms)[0] // self.bucket_ms, counts)
        return counts

    def historian(self, rings: Ints, clock_ms: int) -> Callable[[Ints], History]:
        """Reads these rings as they are now, later and from any thread."""
        newest = rings[:, NEWEST].copy()
        # Most counts fit a byte or two, which makes the copy a small part of the original.
        narrowest = np.min_scalar_type(rings[:, SUM1 : SUM0 + 1].max(initial=0))
        slots = rings[:, SLOTS:].astype(narrowest).reshape(len(rings), self.buckets, 2)

        def history(streams: Ints) -> History:
            start_ms, end_ms = self.ends_ms(clock_ms)
            edges_ms = np.arange(start_ms, end_ms + 1, self.bucket_ms)
            wanted = edges_ms[:-1] // self.bucket_ms
            age = newest[streams, None] - wanted
            counts = slots[streams][:, wanted % self.buckets].astype(np.int64)
            return History(edges_ms, counts * ((age >= 0) & (age < self.buckets))[:, :, None])

        return history


class LastWindow(NamedTuple):
    """A ring's window at a time known beforehand, as a file's is. A stream needs only its sums."""

    start_ms: int
    end_ms: int

    def fresh_row(self) -> Ints:
        return np.zeros(2, np.int64)

    def ends_ms(self, clock_ms: int) -> tuple[int, int]:
        return self.start_ms, self.end_ms

    def add(self, sums: Ints, rows: Rows) -> None:
        rows = rows[(rows[:, TIME_MS] >= self.start_ms) & (rows[:, TIME_MS] < self.end_ms)]
        np.add.at(sums, rows[:, STREAM], rows[:, N1 : N0 + 1])

    def counts(self, sums: Ints, streams: Ints, clock_ms: int) -> Ints:
        return sums.take(streams, axis=0)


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
    # A correction may take back what came before this ring was added or emptied.
    n1, n0 = max(n1, -ring[slot]), max(n0, -ring[slot + 1])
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
def sums_from(ring: Ints, first_bucket: int) -> tuple[int, int]:
    """n1 and n0 of this bucket and those after it."""
    buckets, n1, n0 = (len(ring) - SLOTS) // 2, ring[SUM1], ring[SUM0]
    if n1 + n0 == 0 or first_bucket > ring[NEWEST]:
        return 0, 0
    for bucket in range(ring[NEWEST] - buckets + 1, first_bucket):
        slot = SLOTS + 2 * (bucket % buckets)
        n1 -= ring[slot]
        n0 -= ring[slot + 1]
    return n1, n0


@kernel()
def _counts(rings: Ints, streams: Ints, first_bucket: int, counts: Ints) -> None:
    for index in range(len(streams)):
        counts[index, 0], counts[index, 1] = sums_from(rings[streams[index]], first_bucket)
