"""Tallies: counts by stream and tick. They add, so they may be split and merged in any order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from worker.kernels.arrays import Ints
from worker.kernels.byte_access import index, inlined
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts, TextTable

ALL = b"all"
OVERFLOW = b"overflow"
# Earlier than any time, with room to subtract from.
NEVER_MS = -(2**62)

# With many streams of a few ticks each, dealing the rows out beats sorting them.
_FEWEST_DEALT_ROWS, _MOST_DEALT_TICKS = 4096, 64

STREAM, TIME_MS, N1, N0 = range(4)
Rows = NDArray[np.int64]
"""A C-ordered matrix with the columns STREAM, TIME_MS, N1 and N0, and for `revisions` more."""


class Tallies(NamedTuple):
    """Rows whose STREAM is an index into `names`. TIME_MS is the start of the tick."""

    names: Texts
    rows: Rows


def no_rows() -> Rows:
    return np.empty((0, 4), np.int64)


def pick(rows: Rows, chosen: NDArray[np.bool_]) -> Rows:
    return rows if chosen.all() else rows.compress(chosen, axis=0)


def without_unused_names(tallies: Tallies) -> Tallies:
    used = np.zeros(tallies.names.size, np.bool_)
    used[tallies.rows[:, STREAM]] = True
    if used.all():
        return tallies
    rows = renumbered(tallies.rows, np.cumsum(used) - 1)
    return Tallies(tallies.names.take(np.flatnonzero(used)), rows)


def joined(parts: Sequence[Tallies]) -> Tallies:
    """Under one list of names, in which none comes twice."""
    names = TextTable()
    rows = [renumbered(part.rows, names.intern(part.names)) for part in parts]
    return Tallies(names.texts(), np.concatenate(rows))


def renumbered(rows: Rows, new_ids: NDArray[np.integer]) -> Rows:
    rows = rows.copy()
    rows[:, STREAM] = new_ids[rows[:, STREAM]]
    return rows


def combine(parts: Sequence[Rows]) -> Rows:
    """One row for each stream and time, ordered by stream and then by time."""
    rows = parts[0] if len(parts) == 1 else np.concatenate(parts or [no_rows()])
    if not len(rows):
        return rows
    combined = np.empty(rows.shape, np.int64)
    stream_count = _count_streams(rows) if len(rows) >= _FEWEST_DEALT_ROWS else 0
    if len(rows) // _MOST_DEALT_TICKS < stream_count <= len(rows):
        return combined[: _deal(rows, np.zeros(stream_count + 1, np.int64), combined)]
    return combined[: _add_neighbours(rows, _order(rows), combined)]


@kernel()
def _count_streams(rows: Rows) -> int:
    count = 0
    for row in range(len(rows)):
        count = max(count, rows[row, STREAM] + 1)
    return count


@kernel()
def _deal(rows: Rows, ends: Ints, dealt: Rows) -> int:
    """A counting sort by stream, then Shell's by time, which finds little out of order."""
    width = rows.shape[1]
    for row in range(len(rows)):
        ends[rows[row, STREAM] + 1] += 1
    for stream in range(1, len(ends)):
        ends[stream] += ends[stream - 1]
    for row in range(len(rows)):
        place = index(ends[index(rows[row, STREAM])])
        ends[index(rows[row, STREAM])] += 1
        for column in range(width):
            dealt[place, column] = rows[row, column]
    count = start = 0
    for stream in range(len(ends) - 1):
        _sort_by_time(dealt, start, ends[stream])
        for row in range(start, ends[stream]):
            if row > start and dealt[row, TIME_MS] == dealt[index(count - 1), TIME_MS]:
                for column in range(N1, width):
                    dealt[index(count - 1), column] += dealt[row, column]
                continue
            for column in range(width if count != row else 0):
                dealt[index(count), column] = dealt[row, column]
            count += 1
        start = ends[stream]
    return count


@inlined
def _sort_by_time(rows: Rows, start: int, end: int) -> None:
    is_sorted = True
    for row in range(start + 1, end):
        is_sorted &= rows[index(row - 1), TIME_MS] <= rows[index(row), TIME_MS]
    gap = 0 if is_sorted else 1
    while 0 < gap < (end - start) // 9:
        gap = 3 * gap + 1
    while gap:
        for row in range(start + gap, end):
            at = row
            while at - gap >= start and rows[at - gap, TIME_MS] > rows[at, TIME_MS]:
                for column in range(TIME_MS, rows.shape[1]):
                    rows[at - gap, column], rows[at, column] = (
                        rows[at, column],
                        rows[at - gap, column],
                    )
                at -= gap
        gap //= 3


def _order(rows: Rows) -> NDArray[np.int64]:
    times_ms = rows[:, TIME_MS] - rows[:, TIME_MS].min()
    index_bits = len(rows).bit_length()
    time_bits = int(times_ms.max()).bit_length()
    if int(rows[:, STREAM].max()).bit_length() + time_bits + index_bits > 63:
        return np.lexsort((times_ms, rows[:, STREAM]))
    # Sorting packed values is several times faster than any argsort.
    keys: NDArray[np.int64] = (rows[:, STREAM] << time_bits | times_ms) << index_bits
    keys |= np.arange(len(rows))
    keys.sort()
    keys &= (1 << index_bits) - 1
    return keys


@kernel()
def _add_neighbours(rows: Rows, order: NDArray[np.int64], combined: Rows) -> int:
    last, width = -1, rows.shape[1]
    for row in order:
        stream, time_ms = rows[row, STREAM], rows[row, TIME_MS]
        if last < 0 or stream != combined[last, STREAM] or time_ms != combined[last, TIME_MS]:
            last += 1
            combined[last, STREAM], combined[last, TIME_MS] = stream, time_ms
            combined[last, N1] = combined[last, N0] = 0
            for column in range(N0 + 1, width):
                combined[last, column] = 0
        combined[last, N1] += rows[row, N1]
        combined[last, N0] += rows[row, N0]
        for column in range(N0 + 1, width):
            combined[last, column] += rows[row, column]
    return last + 1
