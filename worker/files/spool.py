"""A file's tallies, taken in any order and given back in time order, in bounded memory.

An external merge sort: what does not fit is sorted and set aside in a temporary file.
"""

import tempfile
from collections.abc import Collection, Iterator
from typing import IO, NamedTuple

import numpy as np

from worker.engine.stream_limit import StreamLimit, overflows_of
from worker.engine.tallies import (
    ALL,
    STREAM,
    TIME_MS,
    Rows,
    Tallies,
    combine,
    no_rows,
    renumbered,
)
from worker.errors import ThetaError
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts, TextTable

RUN_ROWS = 1 << 18
SLICE_ROWS = 1 << 17
MARK_ROWS = 1 << 8
_ROW_BYTES = 4 * 8
_END_MS = 2**62


class _Run(NamedTuple):
    """Rows `first` up to `end` of the temporary file, with the time of every MARK_ROWS-th."""

    first: int
    end: int
    marks_ms: Ints


def by_time(rows: Rows, tick_ms: int) -> Rows:
    """One row for each tick and stream, in that order. Uses up `rows`."""
    if not len(rows):
        return rows
    ticks = rows[:, TIME_MS] // tick_ms
    first_tick = ticks.min()
    rows[:, TIME_MS] = rows[:, STREAM]
    rows[:, STREAM] = ticks - first_tick
    rows = combine([rows])
    times_ms = (rows[:, STREAM] + first_tick) * tick_ms
    rows[:, STREAM] = rows[:, TIME_MS]
    rows[:, TIME_MS] = times_ms
    return rows


class Spool:
    """Stream 0 is `all`. Streams past `max_streams` go to an overflow as they come."""

    def __init__(self, tick_ms: int, max_streams: int, each: Collection[str] = ()) -> None:
        # May grow to a multiple of itself at any time; all that was added is then read so.
        self.tick_ms = tick_ms
        self.names = TextTable()
        self.names.intern(Texts.of([ALL]))
        self._limit, self._max_streams, self._each = StreamLimit(self.names), max_streams, each
        self._overflows: set[int] = set()
        self._held: list[Rows] = []
        self._runs: list[_Run] = []
        self._file: IO[bytes] | None = None

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def add(self, tallies: Tallies) -> None:
        ids = self._limit.admit(tallies.names, self._max_streams)
        if len(refused := np.flatnonzero(ids < 0)):
            ids[refused] = self.names.intern(overflows_of(tallies.names.take(refused), self._each))
            self._overflows.update(np.unique(ids[refused]).tolist())
        self._held.append(renumbered(tallies.rows, ids))
        if sum(map(len, self._held)) >= RUN_ROWS:
            self._held = [self._merged(self._held)]
            if 2 * len(self._held[0]) >= RUN_ROWS:
                self._set_aside(self._held.pop())

    def used_names(self) -> Texts:
        """In the order in which they came, with any overflows last."""
        last = np.array(sorted(self._overflows), np.int64)
        return self.names.texts().take(np.append(np.delete(np.arange(len(self.names)), last), last))

    def slices(self) -> Iterator[tuple[Rows, float]]:
        """All rows in time order, and the share given so far. No tick spans two slices."""
        held = self._merged(self._held)
        self._held = [held]
        marks_ms = np.concatenate([held[::MARK_ROWS, TIME_MS], *(r.marks_ms for r in self._runs)])
        marks_ms.sort()
        stride = SLICE_ROWS // MARK_ROWS
        ends_ms = np.unique(marks_ms[stride::stride] // self.tick_ms * self.tick_ms).tolist()
        cursors, held_at = [run.first for run in self._runs], 0
        for done, end_ms in enumerate([*ends_ms, _END_MS], 1):
            held_end = held_at + int(np.searchsorted(held[held_at:, TIME_MS], end_ms))
            parts, held_at, unmerged = [held[held_at:held_end]], held_end, 0
            for index, run in enumerate(self._runs):
                if cursors[index] == run.end or run.marks_ms[0] >= end_ms:
                    continue
                parts.append(self._read(run, cursors[index], end_ms))
                cursors[index] += len(parts[-1])
                unmerged += len(parts[-1])
                # Every run may hold every stream at one and the same tick.
                if unmerged >= RUN_ROWS:
                    parts, unmerged = [self._merged(parts)], 0
            if len(rows := self._merged(parts)):
                yield rows, done / (len(ends_ms) + 1)

    def _merged(self, parts: list[Rows]) -> Rows:
        return by_time(np.concatenate([no_rows(), *parts]), self.tick_ms)

    def _set_aside(self, rows: Rows) -> None:
        first = self._runs[-1].end if self._runs else 0
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.write(rows.data)
            self._file.flush()
        except OSError as error:
            raise ThetaError(
                f"cannot sort this file's tallies in {tempfile.gettempdir()}: {error.strerror}; "
                "set TMPDIR to a folder with more room"
            ) from None
        self._runs.append(_Run(first, first + len(rows), rows[::MARK_ROWS, TIME_MS].copy()))

    def _read(self, run: _Run, at: int, before_ms: int) -> Rows:
        assert self._file is not None
        end = min(run.end, run.first + MARK_ROWS * int(np.searchsorted(run.marks_ms, before_ms)))
        self._file.seek(at * _ROW_BYTES)
        rows = np.frombuffer(self._file.read((end - at) * _ROW_BYTES), np.int64).reshape(-1, 4)
        return rows[: np.searchsorted(rows[:, TIME_MS], before_ms)]
