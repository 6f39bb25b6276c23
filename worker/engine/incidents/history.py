"""The sums that reports are held against: `all`, and the mix of each grouping.

A grouping's mix is what θ would be if each of its streams kept its own θ so far. It moves only as
the streams' shares of the traffic do. Its rows are tallies whose N1 is that many ones, times
MIX_SCALE, and whose N0 is the number of observations. Streams of different ages have separate
series, named `<age class> <grouping>`, since a newcomer is no steady group.

Old rows are merged. A question's ends are rounded by their age to an edge that no merge has
crossed, so answers do not depend on when merging was done.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from worker.engine import totals
from worker.engine.tallies import (
    N0,
    N1,
    NEVER_MS,
    STREAM,
    TIME_MS,
    Rows,
    Tallies,
    combine,
    no_rows,
    renumbered,
)
from worker.kernels.arrays import Ints
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts

MIX_SCALE = 2**20
# A stream of class c is at least 4^c - 1 ticks old.
AGE_CLASSES = 20
# An end is rounded by at most this share of its age.
_PRECISION = 32
_ROWS_BETWEEN_MERGES = 4096
_RECENT_SLOTS = 1024
_MOST_OBSERVATIONS = 2**40
NO_SUMS = Tallies(Texts.of([]), no_rows())


def series_names(series: Iterable[int], groupings: Sequence[str]) -> Texts:
    """Of the numbers that `sum_steps` gives."""
    places = (divmod(number - 1, AGE_CLASSES) for number in series)
    names = ("all" if place < 0 else f"{age} {groupings[place]}" for place, age in places)
    return Texts.of(name.encode() for name in names)


def sum_steps(
    totals_rows: Ints, groupings: Ints, tick_ms: int, round_ms: int, rows: Rows
) -> tuple[Rows, Ints]:
    """For steps that the detectors have yet to take. `groupings` has -1 for `all`.

    Also gives, for each step, the time of its stream's last, and the stream's n1 and n0 so far.
    """
    sums, earlier = np.empty_like(rows), np.empty((len(rows), 3), np.int64)
    recent = np.full(_RECENT_SLOTS, -1)
    count = _sum_steps(totals_rows, groupings, tick_ms, round_ms, rows, recent, sums, earlier)
    return sums[:count].copy(), earlier


@kernel()
def _sum_steps(
    totals_rows: Ints, groupings: Ints, tick_ms: int, round_ms: int,
    rows: Rows, recent: Ints, sums: Rows, earlier: Ints,
) -> int:  # fmt: skip
    """`recent` finds most rows of `sums` that a step can join. Gives the number of rows."""
    count, stream, ones, zeros, first_ms, last_ms, age_class = 0, -1, 0, 0, 0, 0, 0
    for row in range(len(rows)):
        time_ms, n1, n0 = rows[row, TIME_MS], rows[row, N1], rows[row, N0]
        if rows[row, STREAM] != stream:
            stream, age_class = rows[row, STREAM], 0
            known = totals_rows[stream]
            ones, zeros = max(known[totals.PASSED], 0), max(known[totals.PASSED + 1], 0)
            first_ms, last_ms = known[totals.FIRST_MS], known[totals.OPEN_FROM_MS] - 1
        earlier[row, 0], earlier[row, 1], earlier[row, 2] = last_ms, ones, zeros
        series, first, second, last_ms = 0, n1, n0, time_ms
        if groupings[stream] >= 0:
            age_ms = time_ms - first_ms
            while age_class + 1 < AGE_CLASSES and age_ms >= ((4 << 2 * age_class) - 1) * tick_ms:
                age_class += 1
            series = 1 + groupings[stream] * AGE_CLASSES + age_class
            time_ms -= time_ms % round_ms
            second = min(n1 + n0, _MOST_OBSERVATIONS) if ones + zeros else 0
            first = int(second * MIX_SCALE * (ones / max(ones + zeros, 1)) + 0.5)
        ones, zeros = ones + n1, zeros + n0
        slot = (series * 97 + time_ms // round_ms) % _RECENT_SLOTS
        at = recent[slot]
        if at < 0 or sums[at, STREAM] != series or sums[at, TIME_MS] != time_ms:
            at = recent[slot] = count
            sums[at, STREAM], sums[at, TIME_MS], sums[at, N1], sums[at, N0] = series, time_ms, 0, 0
            count += 1
        sums[at, N1] += first
        sums[at, N0] += second
    return count


class History:
    def __init__(self, tick_ms: int) -> None:
        self._tick_ms = tick_ms
        self.series: dict[str, int] = {"all": 0}
        # By grouping: each age class and its series.
        self.groupings: dict[str, list[tuple[int, int]]] = {}
        self._parts: list[Rows] = []
        self.open: dict[int, Rows] = {}
        self._unmerged_rows = 0
        # By series: times, and the sums before each. Made when first asked for.
        self._index: list[tuple[Ints, Ints]] = []

    def add(self, sums: Tallies) -> None:
        if len(sums.rows):
            self._parts.append(self._own(sums))
            self._unmerged_rows += len(sums.rows)
            self._index = []

    def clear_open(self, shard: int) -> None:
        if self.open.pop(shard, None) is not None:
            self._index = []

    def add_open(self, shard: int, sums: Tallies) -> None:
        if len(sums.rows):
            self.open[shard] = np.concatenate([self.open.get(shard, no_rows()), self._own(sums)])
            self._index = []

    def rows(self) -> Rows:
        self._parts = [combine(self._parts)]
        return self._parts[0]

    def merge_old(self, now_ms: int) -> None:
        """No question will be asked as of an earlier time."""
        if self._unmerged_rows < _ROWS_BETWEEN_MERGES and len(self._parts) < _RECENT_SLOTS:
            return
        rows = merged(np.concatenate(self._parts), now_ms, self._tick_ms)
        self._parts, self._index = [rows], []
        # A shard that lags holds merging up, and its cost must not grow with each block.
        self._unmerged_rows = -len(self._parts[0])

    def of_all(self, from_ms: int, to_ms: int, now_ms: int) -> tuple[int, int]:
        """n1 and n0 from `from_ms` up to, not including, `to_ms`."""
        return self._sums(0, from_ms, to_ms, now_ms)

    def mix(
        self, grouping: str, from_ms: int, to_ms: int, now_ms: int, least_age_ms: int = 0
    ) -> tuple[float, int]:
        """The ones to expect of the streams that are surely so old, and their observations."""
        ones = size = 0
        for age_class, series in self.groupings[grouping]:
            if (4**age_class - 1) * self._tick_ms >= least_age_ms:
                more_ones, more = self._sums(series, from_ms, to_ms, now_ms)
                ones, size = ones + more_ones, size + more
        return ones / MIX_SCALE, size

    def groupings_by(self, now_ms: int) -> list[str]:
        """Rows from later may have come already, and must make no difference."""
        return sorted(
            each for each in self.groupings if self.mix(each, NEVER_MS, now_ms, now_ms)[1]
        )

    def _own(self, sums: Tallies) -> Rows:
        for name in (names := [each.decode() for each in sums.names.to_list()]):
            if name not in self.series:
                age_class, _, grouping = name.partition(" ")
                self.groupings.setdefault(grouping, []).append((int(age_class), len(self.series)))
                self.series[name] = len(self.series)
        return renumbered(sums.rows, np.array([self.series[name] for name in names], np.int64))

    def _sums(self, series: int, from_ms: int, to_ms: int, now_ms: int) -> tuple[int, int]:
        if len(self._index) != len(self.series):
            self._make_index()
        times_ms, sums = self._index[series]
        from_ms -= from_ms % self._resolution_ms(now_ms - from_ms)
        to_ms -= to_ms % self._resolution_ms(now_ms - to_ms)
        first, last = times_ms.searchsorted((from_ms, max(to_ms, from_ms)))
        n1, n0 = (sums[last] - sums[first]).tolist()
        return n1, n0

    def _resolution_ms(self, age_ms: int) -> int:
        ticks = age_ms // (self._tick_ms * _PRECISION)
        return self._tick_ms << (ticks.bit_length() - 1) if ticks > 0 else 1

    def _make_index(self) -> None:
        rows = combine([self.rows(), *self.open.values()]) if self.open else self.rows()
        # Sums may wrap around, and their differences are still right.
        sums = np.zeros((len(rows) + 1, 2), np.int64)
        np.cumsum(rows[:, N1 : N0 + 1], axis=0, out=sums[1:])
        edges = rows[:, STREAM].searchsorted(np.arange(len(self.series) + 1)).tolist()
        times_ms = rows[:, TIME_MS].copy()
        self._index = [
            (times_ms[start:end], sums[start : end + 1]) for start, end in pairwise(edges)
        ]


def merged(rows: Rows, now_ms: int, tick_ms: int) -> Rows:
    """With old ones merged. It writes over `rows`."""
    _round_times(rows, now_ms, tick_ms)
    return combine([rows])


@kernel()
def _round_times(rows: Rows, now_ms: int, tick_ms: int) -> None:
    """Half as coarsely as questions are rounded."""
    resolution_ms = tick_ms
    for row in range(len(rows)):
        most_ms = (now_ms - rows[row, TIME_MS]) // (2 * _PRECISION)
        if most_ms >= tick_ms:
            while resolution_ms > most_ms:
                resolution_ms //= 2
            while 2 * resolution_ms <= most_ms:
                resolution_ms *= 2
            rows[row, TIME_MS] -= rows[row, TIME_MS] % resolution_ms
