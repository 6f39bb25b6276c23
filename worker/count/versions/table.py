"""The newest version of each id, and what each further version changes. It has no I/O.

Newest is the greatest RANK, and among those the greatest ORDER. Within one partition the later
record is the newer whatever the timestamps say, so it takes over the ORDER of the one before. The
result is then the same however the partitions are interleaved.

A tombstone has no rank. It takes back a ranked version that was written before it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from worker.config.input_settings import InputSettings
from worker.count.versions import id_index
from worker.count.versions.changes import Changes, Sink, add_counts, add_record
from worker.count.versions.id_index import AHEAD
from worker.count.versions.rows import (
    ID_HIGH,
    ID_LOW,
    IS_REVISION,
    N0,
    N1,
    NO_RANK,
    ORDER,
    PARTITION_BITS,
    RANK,
    STREAMS,
    TIME_MS,
    TOMBSTONE_ORDER,
    Versions,
    renumbered,
    with_used_names,
)
from worker.engine import revisions, tallies
from worker.engine.revisions import CORRECTED, CORRECTIONS, DUPLICATES, OUTDATED, WITHDRAWALS
from worker.engine.tallies import ALL, NEVER_MS
from worker.kernels.arrays import Bools, Int32s, Ints
from worker.kernels.byte_access import inlined, item, subroutine
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts, TextTable, grown

# What `add` gives for a version that changed no row.
UNCHANGED, NO_ROOM, FORGOTTEN = -1, -2, -3
_FEW_IDS, _MOST_RESERVED_IDS = 1 << 15, 1 << 24


class Columns(NamedTuple):
    """A row for each id, in the order of their arrival. Those that nothing needs are empty."""

    hashes: Ints
    orders: Ints
    times_ms: Ints
    # n1 and n0: a byte each for outcomes, and for counts 32 bits until one needs more.
    counts: NDArray[np.signedinteger]
    streams: Int32s
    ranks: Ints
    tombstone_orders: Ints


class VersionTable:
    def __init__(
        self, input_settings: InputSettings, expected_ids: int, names: TextTable | None = None
    ) -> None:
        """Tables can share their `names`, which then must begin with `all`.

        Room is reserved for `expected_ids`, which takes no memory until it is used.
        """
        self._expected_ids = min(expected_ids, _MOST_RESERVED_IDS)
        self.names = TextTable() if names is None else names
        self.names.intern(Texts.of([ALL]))
        # The latest event time among the ids that were forgotten.
        self.forgotten_until_ms = NEVER_MS
        self._is_ranked = input_settings.version_by is not None
        self._is_cumulative = input_settings.cumulative
        self._keeps_first_time = input_settings.time is None and not input_settings.cumulative
        self._has_tombstones, self._size = False, 0
        self._slots = np.zeros(0, np.int64)
        numbers = np.empty(0, np.int64)
        count_type = np.int32 if input_settings.count_fields else np.int8
        self.columns = Columns(
            np.empty((0, 2), np.int64), numbers, numbers, np.empty((0, 2), count_type),
            np.empty((0, len(input_settings.groupings)), np.int32), numbers, numbers,
        )  # fmt: skip

    def __len__(self) -> int:
        return self._size

    def numbered(self, versions: Versions) -> Ints:
        """The rows, with their streams as this table numbers them. Uses up `versions`."""
        ids = self.names.intern(versions.names)
        are_same = np.array_equal(ids, np.arange(len(ids)))
        return versions.rows if are_same else renumbered(versions.rows, ids)

    def add(self, rows: Ints, changes: Changes, tick_ms: int, most_ids: int) -> Ints:
        """Takes numbered versions. Gives the row that each one changed, or why it changed none."""
        has_tombstones = self._is_ranked and bool((rows[:, RANK] == NO_RANK).any())
        rows, places = self._make_room(rows, has_tombstones), np.empty(len(rows), np.int64)
        most_tallies = 2 * (1 + self.columns.streams.shape[1]) * len(rows)
        sink = changes.sink(0 if self._is_cumulative else most_tallies, len(self.names), tick_ms)
        self._size = _add(
            self.columns, self._slots, self._size, rows, most_ids, self.forgotten_until_ms,
            self._keeps_first_time, self._is_cumulative, sink, places,
        )  # fmt: skip
        return places

    def export(self, chosen: Ints) -> Versions:
        """Some rows as they are now, for `load`."""
        columns = self.columns
        rows = np.zeros((len(chosen), STREAMS + columns.streams.shape[1]), np.int64)
        _export(columns, chosen, rows)
        return with_used_names(Versions(self.names.texts(), rows))

    def load(self, exported: Versions) -> None:
        """Each row replaces what its id had."""
        rows = self.numbered(exported)
        rows = self._make_room(rows, bool(rows[:, TOMBSTONE_ORDER].any()))
        self._size = _load(self.columns, self._slots, self._size, rows)

    def times_ms(self) -> Ints:
        return self.columns.times_ms[: self._size]

    def last_heard_ms(self) -> Ints:
        """For each id: its event time, or when its newest version was written if that is later."""
        orders = self.columns.orders[: self._size]
        if self._has_tombstones:
            orders = np.maximum(orders, self.columns.tombstone_orders[: self._size])
        heard_ms: Ints = np.maximum(self.times_ms(), orders >> PARTITION_BITS)
        return heard_ms

    def keep(self, kept: Bools) -> None:
        """Forgets the other ids, and numbers rows and streams afresh. What they counted stays."""
        forgotten_ms = self.times_ms().max(where=~kept, initial=self.forgotten_until_ms)
        self.forgotten_until_ms, size = int(forgotten_ms), int(kept.sum())
        for column in self.columns:
            if len(column):
                column[:size] = column[: self._size][kept]
        self._size, self._slots = size, self._slots[:0].copy()
        self._slots = id_index.index_of(self.columns.hashes[:size])
        streams, used = self.columns.streams[:size], np.zeros(len(self.names), np.bool_)
        used[0] = used[streams] = True
        if not used.all():
            names, self.names = self.names.texts().take(np.flatnonzero(used)), TextTable()
            self.names.intern(names)
            streams[:] = (np.cumsum(used, dtype=np.int32) - 1)[streams]

    def _make_room(self, rows: Ints, has_tombstones: bool) -> Ints:
        """For these rows, which it gives back with as many streams as the table's have."""
        columns, size = self.columns, self._size + len(rows)
        counts, streams, tombstone_orders = (
            columns.counts,
            columns.streams,
            columns.tombstone_orders,
        )
        if (
            counts.itemsize < 8
            and max(rows[:, N1].max(initial=0), rows[:, N0].max(initial=0)) >> 31
        ):
            counts = counts[: self._size].astype(np.int64)
        # --each may have been added or dropped since the others were counted.
        more_streams = rows.shape[1] - STREAMS - streams.shape[1]
        if more_streams > 0:
            streams = np.pad(streams[: self._size], [(0, 0), (0, more_streams)])
        elif more_streams < 0:
            rows = np.pad(rows, [(0, 0), (0, -more_streams)])
        if has_tombstones and not self._has_tombstones:
            self._has_tombstones, tombstone_orders = True, np.zeros(self._size, np.int64)
        room = self._expected_ids if _FEW_IDS < size < self._expected_ids else size
        self.columns = Columns(
            grown(columns.hashes, room),
            grown(columns.orders, room),
            grown(columns.times_ms, room),
            grown(counts, room),
            grown(streams, room),
            grown(columns.ranks, room * self._is_ranked),
            grown(tombstone_orders, room * self._has_tombstones),
        )
        self._slots = id_index.with_room(self._slots, size, self._expected_ids)
        return rows


@inlined
def _after(order: int, earlier_order: int) -> int:
    """`order`, but no less than that of an earlier record of the same partition."""
    is_same_partition = (order ^ earlier_order) & (1 << PARTITION_BITS) - 1 == 0
    return max(order, earlier_order) if is_same_partition else order


@inlined
def _store_counts(table: Columns, row: int, rows: Ints, i: int, time_ms: int, counts: bool) -> None:
    table.times_ms[row] = time_ms
    table.counts[row, 0], table.counts[row, 1] = rows[i, N1] * counts, rows[i, N0] * counts
    for grouping in range(table.streams.shape[1]):
        table.streams[row, grouping] = rows[i, STREAMS + grouping] * counts


@inlined
def _has_counts(table: Columns, row: int) -> bool:
    return bool(table.counts[row, 0] | table.counts[row, 1])


@inlined
def _tally(sink: Sink, table: Columns, row: int, column: int, sign: int) -> None:
    n1, n0 = item(table.counts[row], 0), item(table.counts[row], 1)
    if n1 + n0:
        add_counts(sink, table.streams, row, table.times_ms[row], column, sign * n1, sign * n0)


@inlined
def _note_forgotten(sink: Sink) -> None:
    """In `all` alone, since the version may name streams that have nothing."""
    sink.records[0, revisions.FORGOTTEN - revisions.FIRST_KIND] += 1


@kernel()
def _add(
    table: Columns, slots: Ints, size: int, rows: Ints, most_ids: int, forgotten_until_ms: int,
    keeps_first_time: bool, is_cumulative: bool, sink: Sink, places: Ints,
) -> int:  # fmt: skip
    """Gives the new size. A running total's values are only kept here, and not tallied."""
    for i in range(len(rows)):
        if i + AHEAD < len(rows):
            id_index.prefetch(slots, rows[i + AHEAD, ID_HIGH], rows[i + AHEAD, ID_LOW])
        row, slot = id_index.find(slots, table.hashes, rows[i, ID_HIGH], rows[i, ID_LOW])
        counts = is_cumulative or rows[i, N1] + rows[i, N0] > 0
        if forgotten_until_ms != NEVER_MS:
            is_uncounted = row < 0 or not (is_cumulative or _has_counts(table, row))
            is_old = counts and is_uncounted and rows[i, TIME_MS] <= forgotten_until_ms
            if is_old or (row < 0 and rows[i, IS_REVISION]):
                _note_forgotten(sink)
                # A withdrawal is kept all the same: it may only have overtaken its version.
                if counts:
                    places[i] = FORGOTTEN
                    continue
        if row >= 0:
            has_changed = _revise(table, row, rows, i, keeps_first_time, is_cumulative, sink)
            places[i] = row if has_changed else UNCHANGED
            continue
        if size >= most_ids:
            places[i] = NO_ROOM
            continue
        row = places[i] = size
        size += 1
        id_index.insert(slots, table.hashes, slot, row, rows[i, ID_HIGH], rows[i, ID_LOW])
        is_tombstone = rows[i, RANK] == NO_RANK
        table.orders[row] = 0 if is_tombstone else rows[i, ORDER]
        if len(table.ranks):
            table.ranks[row] = rows[i, RANK]
        if len(table.tombstone_orders):
            table.tombstone_orders[row] = rows[i, ORDER] if is_tombstone else 0
        _store_counts(table, row, rows, i, rows[i, TIME_MS], counts)
        if not is_cumulative:
            _tally(sink, table, row, tallies.N1, 1)
    return size


@inlined
def _take_place(table: Columns, row: int, rank: int, order: int) -> tuple[bool, bool, bool]:
    """Whether this version is the newest, a tombstone is newer still, and the row has changed."""
    tombstone_order = table.tombstone_orders[row] if len(table.tombstone_orders) else 0
    order = _after(_after(order, table.orders[row]), tombstone_order)
    if rank == NO_RANK:
        table.tombstone_orders[row] = max(order, tombstone_order)
        return order >= table.orders[row], True, order > tombstone_order
    earlier = table.ranks[row] if len(table.ranks) else rank, table.orders[row]
    if (rank, order) < earlier:
        return False, False, False
    table.orders[row] = order
    if len(table.ranks):
        table.ranks[row] = rank
    return True, order < tombstone_order, (rank, order) != earlier


@subroutine
def _revise(
    table: Columns, row: int, rows: Ints, i: int, keeps_first_time: bool, is_cumulative: bool,
    sink: Sink,
) -> bool:  # fmt: skip
    """Takes a version of an id that is known. Says whether its row has changed."""
    is_newest, is_deleted, has_changed = _take_place(table, row, rows[i, RANK], rows[i, ORDER])
    counted = is_cumulative or _has_counts(table, row)
    counts = is_cumulative or (rows[i, N1] + rows[i, N0] > 0 and not is_deleted)
    time_ms, is_same = rows[i, TIME_MS], counts == counted
    if counts and counted:
        if keeps_first_time:
            time_ms = min(time_ms, table.times_ms[row])
        is_same = keeps_first_time or time_ms == table.times_ms[row]
        is_same &= table.counts[row, 0] == rows[i, N1] and table.counts[row, 1] == rows[i, N0]
        for grouping in range(table.streams.shape[1]):
            is_same &= table.streams[row, grouping] == rows[i, STREAMS + grouping]

    if is_same or not is_newest:
        add_record(sink, table.streams, row, DUPLICATES if is_same else OUTDATED)
        if not (keeps_first_time and counts and counted and time_ms < table.times_ms[row]):
            return has_changed
        _tally(sink, table, row, CORRECTED, -1)
        table.times_ms[row] = time_ms
        _tally(sink, table, row, CORRECTED, 1)
        return True

    if not counts:
        add_record(sink, table.streams, row, WITHDRAWALS)
    if not is_cumulative:
        _tally(sink, table, row, CORRECTED, -1)
    _store_counts(table, row, rows, i, time_ms, counts)
    if not is_cumulative:
        # The result of a test that was pending is news, and no correction of what was counted.
        _tally(sink, table, row, CORRECTED if counted else tallies.N1, 1)
    if counts:
        add_record(sink, table.streams, row, CORRECTIONS)
    return True


@kernel()
def _export(table: Columns, chosen: Ints, rows: Ints) -> None:
    for i, row in enumerate(chosen):
        rows[i, ID_HIGH], rows[i, ID_LOW] = table.hashes[row, 0], table.hashes[row, 1]
        rows[i, ORDER], rows[i, TIME_MS] = table.orders[row], table.times_ms[row]
        rows[i, N1], rows[i, N0] = table.counts[row, 0], table.counts[row, 1]
        if len(table.ranks):
            rows[i, RANK] = table.ranks[row]
        if len(table.tombstone_orders):
            rows[i, TOMBSTONE_ORDER] = table.tombstone_orders[row]
        for grouping in range(table.streams.shape[1]):
            rows[i, STREAMS + grouping] = table.streams[row, grouping]


@kernel()
def _load(table: Columns, slots: Ints, size: int, rows: Ints) -> int:
    for i in range(len(rows)):
        if i + AHEAD < len(rows):
            id_index.prefetch(slots, rows[i + AHEAD, ID_HIGH], rows[i + AHEAD, ID_LOW])
        row, slot = id_index.find(slots, table.hashes, rows[i, ID_HIGH], rows[i, ID_LOW])
        if row < 0:
            row, size = size, size + 1
            id_index.insert(slots, table.hashes, slot, row, rows[i, ID_HIGH], rows[i, ID_LOW])
        table.orders[row] = rows[i, ORDER]
        if len(table.ranks):
            table.ranks[row] = rows[i, RANK]
        if len(table.tombstone_orders):
            table.tombstone_orders[row] = rows[i, TOMBSTONE_ORDER]
        _store_counts(table, row, rows, i, rows[i, TIME_MS], True)
    return size
