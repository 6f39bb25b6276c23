"""What versions have changed, gathered as the wide tallies of `revisions`."""

from typing import NamedTuple

import numpy as np

from worker.engine import revisions
from worker.engine.revisions import FIRST_KIND, WIDTH
from worker.engine.tallies import N0, N1, STREAM, TIME_MS, Rows, Tallies, without_unused_names
from worker.kernels.arrays import Int32s, Ints
from worker.kernels.byte_access import index, inlined, item
from worker.kernels.texts import Texts, grown

_RECENT_ROWS = 1 << 16


class Sink(NamedTuple):
    """For kernels to add to."""

    rows: Rows
    # One number: how many of the rows are in use.
    used: Ints
    # By a hash of stream and tick: the row that last had it. A wrong guess costs one more row.
    recent: Int32s
    # By stream and kind.
    records: Ints
    tick_ms: int


class Changes:
    def __init__(self) -> None:
        self._rows, self._used = np.empty((0, WIDTH), np.int64), np.zeros(1, np.int64)
        self._recent = np.zeros(_RECENT_ROWS, np.int32)
        self._records = np.zeros((1, len(revisions.KINDS)), np.int64)

    def __len__(self) -> int:
        return int(self._used[0])

    def records(self, kind: int) -> int:
        """Over all streams, since the last take."""
        return int(self._records[0, kind - FIRST_KIND])

    def sink(self, more_rows: int, stream_count: int, tick_ms: int) -> Sink:
        """With room for so many."""
        self._rows = grown(self._rows, len(self) + more_rows)
        if (known := len(self._records)) < stream_count:
            self._records = grown(self._records, stream_count)
            self._records[known:] = 0
        return Sink(self._rows, self._used, self._recent, self._records, tick_ms)

    def take(self, names: Texts) -> Tallies:
        streams, used = np.flatnonzero(self._records.any(axis=1)), len(self)
        rows = np.concatenate([self._rows[:used], np.zeros((len(streams), WIDTH), np.int64)])
        rows[used:, STREAM], rows[used:, FIRST_KIND:] = streams, self._records[streams]
        # Their time means nothing, and one like the others' takes the least room in a block.
        rows[used:, TIME_MS] = rows[0, TIME_MS] if used else 0
        self._used[0] = self._records[streams] = 0
        return without_unused_names(Tallies(names, rows))


@inlined
def row_for(sink: Sink, stream: int, tick_ms: int) -> np.uint64:
    rows, used = sink.rows, index(sink.used[0])
    slot = index((stream + (tick_ms * 0x2545F4914F6CDD1D >> 40)) & (_RECENT_ROWS - 1))
    row = index(sink.recent[slot])
    if row < used and rows[row, STREAM] == stream and rows[row, TIME_MS] == tick_ms:
        return row
    rows[used, STREAM], rows[used, TIME_MS] = stream, tick_ms
    for column in range(N1, WIDTH):
        rows[used, column] = 0
    sink.recent[slot] = used
    sink.used[0] += 1
    return used


@inlined
def add_counts(
    sink: Sink, streams: Int32s, id_row: int, time_ms: int, column: int, n1: int, n0: int
) -> None:
    """To `all` and the streams in a row of `streams`. Any `column` but N1 is a part of N1."""
    tick_ms = time_ms - time_ms % sink.tick_ms
    for grouping in range(-1, streams.shape[1]):
        stream = item(streams[id_row], grouping) if grouping >= 0 else 0
        if stream or grouping < 0:
            row = row_for(sink, stream, tick_ms)
            sink.rows[row, N1] += n1
            sink.rows[row, N0] += n0
            if column != N1:
                sink.rows[row, column] += n1
                sink.rows[row, column + 1] += n0


@inlined
def add_record(sink: Sink, streams: Int32s, id_row: int, kind: int) -> None:
    """To `all` and the streams in a row of `streams`."""
    sink.records[0, kind - FIRST_KIND] += 1
    for grouping in range(streams.shape[1]):
        stream = streams[id_row, grouping]
        if stream:
            sink.records[stream, kind - FIRST_KIND] += 1
