"""A file's tallies, taken in any order and given back in time order, in bounded memory.

An external merge sort: what does not fit is sorted and set aside in a temporary file.
Tallies that revise others net out in it, so it gives what the corrected file would have had.
"""

import functools
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

import numpy as np

from worker.engine import revisions
from worker.engine.stream_limit import StreamLimit, overflows_of
from worker.engine.tallies import (
    ALL,
    N0,
    N1,
    STREAM,
    TIME_MS,
    Rows,
    Tallies,
    combine,
    pick,
    renumbered,
)
from worker.errors import ThetaError
from worker.kernels.arrays import Bools, Int32s, Ints
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts, TextTable, grown

RUN_ROWS = 1 << 18
SLICE_ROWS = 1 << 17
MARK_ROWS = 1 << 8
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


@contextmanager
def needing_room() -> Iterator[None]:
    """Around a write to a temporary file."""
    try:
        yield
    except OSError as error:
        raise ThetaError(
            f"cannot sort this file's tallies in {tempfile.gettempdir()}: {error.strerror}; "
            "set TMPDIR to a folder with more room"
        ) from None


class Spool:
    """Stream 0 is `all`. Streams past `max_streams` go to an overflow as they come."""

    def __init__(
        self,
        tick_ms: int,
        max_streams: int,
        each: Collection[str] = (),
        has_unwatched: bool = False,
    ) -> None:
        """With `has_unwatched`, that part of revisions is kept too."""
        # May grow to a multiple of itself at any time; all that was added is then read so.
        self.tick_ms = tick_ms
        self.names = TextTable()
        self.names.intern(Texts.of([ALL]))
        self._limit, self._max_streams, self._each = StreamLimit(self.names), max_streams, each
        self._overflows: set[int] = set()
        self._width = revisions.UNWATCHED + 2 if has_unwatched else N0 + 1
        # Once there are revisions: for each stream its observations, then its records by kind.
        self._figures: Ints | None = None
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
        if revisions.are_revisions(tallies.rows):
            self._note_figures(tallies.rows, ids)
        self._held.append(renumbered(tallies.rows[:, : self._width], ids))
        if sum(map(len, self._held)) >= RUN_ROWS:
            self._held = [self._merged(self._held)]
            if 2 * len(self._held[0]) >= RUN_ROWS:
                self._set_aside(self._held.pop())

    def used_names(self) -> Texts:
        """In the order in which they came, with any overflows last."""
        last = np.array(sorted(self._overflows), np.int64)
        ids = np.append(np.delete(np.arange(len(self.names)), last), last)
        return self.names.texts().take(ids[self._are_in_use()[ids]])

    def records_of_all(self) -> list[int]:
        """For each of `revisions.KINDS`."""
        return (
            [0] * len(revisions.KINDS) if self._figures is None else self._figures[0, 1:].tolist()
        )

    def revised_records(self) -> Tallies | None:
        """Revisions with no counts, which say how many records of each kind the streams had."""
        if self._figures is None:
            return None
        streams = np.flatnonzero(self._are_in_use())
        rows = np.zeros((len(streams), revisions.WIDTH), np.int64)
        rows[:, STREAM], rows[:, revisions.FIRST_KIND :] = streams, self._figures[streams, 1:]
        return Tallies(self.names.texts(), rows)

    def slices(self, for_engine: bool = False) -> Iterator[tuple[Rows, float]]:
        """All rows in time order, and the share given so far. No tick spans two slices.

        They are plain tallies, unless they are `for_engine` and have a part that is unwatched.
        """
        for rows, share in self._slices():
            if self._width > N0 + 1 and for_engine:
                yield np.pad(rows, [(0, 0), (0, revisions.WIDTH - self._width)]), share
            elif self._width == N0 + 1:
                yield rows, share
            elif (counts := rows[:, N1 : N0 + 1].any(axis=1)).any():
                yield np.ascontiguousarray(rows[counts, : N0 + 1]), share

    def _are_in_use(self) -> Bools:
        """A stream is not, if corrections have moved or withdrawn all that it had."""
        are_in_use = np.ones(len(self.names), np.bool_)
        if self._figures is not None:
            are_in_use[1:] = self._figures[1 : len(self.names), 0] > 0
        return are_in_use

    def _note_figures(self, rows: Rows, ids: Int32s) -> None:
        figures = self._figures
        if figures is None:
            figures = np.zeros((0, 1 + len(revisions.KINDS)), np.int64)
        self._figures = grown(figures, len(self.names))
        self._figures[len(figures) :] = 0
        _add_figures(self._figures, ids, rows)

    def _slices(self) -> Iterator[tuple[Rows, float]]:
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
        rows = by_time(np.concatenate([np.empty((0, self._width), np.int64), *parts]), self.tick_ms)
        if self._figures is None:
            return rows
        return pick(rows, functools.reduce(np.bitwise_or, rows.T[N1:]) != 0)

    def _set_aside(self, rows: Rows) -> None:
        first = self._runs[-1].end if self._runs else 0
        with needing_room():
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.write(rows.data)
            self._file.flush()
        self._runs.append(_Run(first, first + len(rows), rows[::MARK_ROWS, TIME_MS].copy()))

    def _read(self, run: _Run, at: int, before_ms: int) -> Rows:
        assert self._file is not None
        end = min(run.end, run.first + MARK_ROWS * int(np.searchsorted(run.marks_ms, before_ms)))
        row_bytes = 8 * self._width
        self._file.seek(at * row_bytes)
        numbers = np.frombuffer(self._file.read((end - at) * row_bytes), np.int64)
        rows = numbers.reshape(-1, self._width)
        return rows[: np.searchsorted(rows[:, TIME_MS], before_ms)]


@kernel()
def _add_figures(figures: Ints, ids: Int32s, rows: Rows) -> None:
    for row in range(len(rows)):
        stream = ids[rows[row, STREAM]]
        figures[stream, 0] += rows[row, N1] + rows[row, N0]
        for kind in range(1, figures.shape[1]):
            figures[stream, kind] += rows[row, revisions.FIRST_KIND + kind - 1]
