"""Running totals, whose values may come in any order.

A value is a version of (counter, time), and each is linked to the one before it in time. New values
change the steps only near them. So those are worked out before and after, and the difference is
what has changed.
"""

from collections import Counter

import numpy as np

from worker.count.text_cache import as_texts
from worker.count.versions import steps
from worker.count.versions.changes import Changes, Sink, add_counts, add_record
from worker.count.versions.rows import ID_HIGH, ID_LOW, N0, TIME_MS
from worker.count.versions.steps import COUNTER, ROW, STEP, VALUE, WATCHED
from worker.count.versions.table import Columns, VersionTable
from worker.engine import tallies
from worker.engine.revisions import CORRECTED, CORRECTIONS, RESTARTS, UNWATCHED
from worker.engine.tallies import NEVER_MS
from worker.kernels.arrays import Bools, Int32s, Ints
from worker.kernels.jit import kernel
from worker.kernels.texts import TextTable, grown

# A fall cannot reach past a value that is below all later ones. With this many of those, one is
# out of sight both of the new values and of the place where the working starts.
_ANCHORS = 2 * steps.CONTEXT + steps.LONGEST_DIP + 1


class Counters:
    def __init__(self, table: VersionTable, figures: Counter[str]) -> None:
        """Make another once the table's rows have been loaded, or numbered afresh.

        `figures` counts the `values`, those that `replaced` one of their time, and the `falls`.
        """
        self._table, self._figures, self._counters = table, figures, TextTable()
        # The row of each counter's latest value, and of each row's value before. -1 is none.
        self._latest, self._earlier = np.empty(0, np.int32), np.empty(0, np.int32)
        self._link(0)

    def add(self, rows: Ints, changes: Changes, tick_ms: int, most_ids: int) -> Ints:
        """As `VersionTable.add`."""
        table, known = self._table, len(self._table)
        counters, members = np.unique(self._number(rows, rows[:, TIME_MS]), return_inverse=True)
        least = np.full((len(counters), 3), np.iinfo(np.int64).max)
        np.minimum.at(least, members, rows[:, TIME_MS : N0 + 1])
        starts_ms, latest_ms = np.empty((2, len(counters)), np.int64)
        _reach(table.columns, self._latest, self._earlier, counters, least, starts_ms, latest_ms)
        before = self._points(counters, starts_ms)

        corrections = changes.records(CORRECTIONS)
        places = table.add(rows, changes, tick_ms, most_ids)
        self._figures.update(values=len(rows), replaced=changes.records(CORRECTIONS) - corrections)
        self._link(known)

        points = self._points(counters, starts_ms)
        points[points[:, ROW] < known, STEP:] -= before[:, STEP:]
        self._figures["falls"] += int(points[:, steps.IS_CORRECTION : steps.IS_RESTART + 1].sum())
        most_tallies = (1 + table.columns.streams.shape[1]) * len(points)
        sink = changes.sink(most_tallies, len(table.names), tick_ms)
        _tally(table.columns, points, latest_ms, sink)
        return places

    def latest_values(self) -> Bools:
        """The rows that further values are judged by, which must not be forgotten."""
        are_latest, rows = np.zeros(len(self._table), np.bool_), self._latest[: len(self._counters)]
        for _ in range(steps.CONTEXT):
            rows = rows[rows >= 0]
            are_latest[rows], rows = True, self._earlier[rows]
        return are_latest

    def _number(self, hashes: Ints, times_ms: Ints) -> Int32s:
        known = len(self._counters)
        keys = np.stack([hashes[:, ID_HIGH], hashes[:, ID_LOW] ^ times_ms], axis=1)
        counters = self._counters.intern(as_texts(keys))
        self._latest = grown(self._latest, len(self._counters))
        self._latest[known:] = -1
        return counters

    def _link(self, first_row: int) -> None:
        size, times_ms = len(self._table), self._table.times_ms()
        counters = self._number(self._table.columns.hashes[first_row:size], times_ms[first_row:])
        order = np.lexsort((-times_ms[first_row:], counters))
        self._earlier = grown(self._earlier, size)
        _link(times_ms, self._latest, self._earlier, counters[order], order + first_row)

    def _points(self, counters: Int32s, starts_ms: Ints) -> Ints:
        """The steps of each of these counters, from its time on."""
        links = self._table.columns, self._latest, self._earlier, counters, starts_ms
        count = _gather(*links, np.zeros((0, steps.POINT_SIZE), np.int64))
        points = np.zeros((count, steps.POINT_SIZE), np.int64)
        _gather(*links, points)
        steps.fill_steps(points)
        return points


@kernel()
def _link(times_ms: Ints, latest: Int32s, earlier: Int32s, counters: Int32s, rows: Ints) -> None:
    """The new `rows` come by counter, latest first, so one walk back places them all."""
    later = -1
    for i, row in enumerate(rows):
        if i == 0 or counters[i] != counters[i - 1]:
            later = -1
        before = latest[counters[i]] if later < 0 else earlier[later]
        while before >= 0 and times_ms[before] > times_ms[row]:
            later, before = before, earlier[before]
        if later < 0:
            latest[counters[i]] = row
        else:
            earlier[later] = row
        earlier[row], later = before, row


@kernel()
def _reach(
    table: Columns, latest: Int32s, earlier: Int32s, counters: Int32s, least: Ints,
    starts_ms: Ints, latest_ms: Ints,
) -> None:  # fmt: skip
    """How far back each counter's steps may change. `least` is its new values' time, n1 and n0."""
    for i, counter in enumerate(counters):
        row, (new_from_ms, least_n1, least_n0) = latest[counter], least[i]
        starts_ms[i], latest_ms[i] = NEVER_MS, table.times_ms[row] if row >= 0 else NEVER_MS
        anchors = zeros = 0
        while row >= 0 and anchors < _ANCHORS:
            n1, n0 = table.counts[row, 0], table.counts[row, 1]
            zeros = 0 if n1 or n0 else zeros + 1
            may_be_a_dip = 0 < zeros <= steps.LONGEST_DIP
            if table.times_ms[row] < new_from_ms and not may_be_a_dip:
                anchors += n1 <= least_n1 and n0 <= least_n0
            least_n1, least_n0, row = min(least_n1, n1), min(least_n0, n0), earlier[row]
        if row >= 0:
            starts_ms[i] = table.times_ms[row]


@kernel()
def _gather(
    table: Columns, latest: Int32s, earlier: Int32s, counters: Int32s, starts_ms: Ints, points: Ints
) -> int:
    """Gives how many points there are, and fills `points` unless it is empty."""
    count = 0
    for i in range(len(counters) - 1, -1, -1):
        row = latest[counters[i]]
        while row >= 0 and table.times_ms[row] >= starts_ms[i]:
            count += 1
            if len(points):
                point = points[len(points) - count]
                point[COUNTER], point[ROW] = i, row
                point[VALUE], point[VALUE + 1] = table.counts[row, 0], table.counts[row, 1]
            row = earlier[row]
    return count


@kernel()
def _tally(table: Columns, points: Ints, latest_ms: Ints, sink: Sink) -> None:
    """`points` have the change in each step. Only one past a counter's `latest_ms` is news."""
    for point in points:
        row, time_ms = point[ROW], table.times_ms[point[ROW]]
        n1, n0 = point[WATCHED], point[WATCHED + 1]
        for column in (tallies.N1 if time_ms > latest_ms[point[COUNTER]] else CORRECTED, UNWATCHED):
            if n1 or n0:
                add_counts(sink, table.streams, row, time_ms, column, n1, n0)
            n1, n0 = point[STEP] - n1, point[STEP + 1] - n0
        if point[steps.IS_CORRECTION] > 0:
            add_record(sink, table.streams, row, CORRECTIONS)
        if point[steps.IS_RESTART] > 0:
            add_record(sink, table.streams, row, RESTARTS)
