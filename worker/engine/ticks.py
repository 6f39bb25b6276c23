"""Tallies that wait for the clock."""

import numpy as np

from worker.engine.tallies import N0, N1, NEVER_MS, STREAM, TIME_MS, Rows, combine, no_rows, pick
from worker.kernels.arrays import Ints

# Small arrivals join the last part, so that a long grace does not mean a long list.
_SMALL_ROWS = 2048


class WaitingTicks:
    """Kept in parts with their earliest time, so that taking costs what is taken."""

    def __init__(self) -> None:
        self._parts: list[tuple[int, Rows]] = []

    def __len__(self) -> int:
        return sum(len(rows) for _, rows in self._parts)

    @property
    def earliest_ms(self) -> int:
        return min((earliest_ms for earliest_ms, _ in self._parts), default=NEVER_MS)

    def add(self, rows: Rows) -> None:
        if not len(rows):
            return
        if self._parts and len(self._parts[-1][1]) + len(rows) <= _SMALL_ROWS:
            rows = np.concatenate([self._parts.pop()[1], rows])
        self._parts.append((int(rows[:, TIME_MS].min()), rows))

    def take_before(self, time_ms: int) -> Rows:
        """Remove the earlier rows. Gives one for each stream and tick, in that order."""
        taken = []
        due = [rows for earliest_ms, rows in self._parts if earliest_ms < time_ms]
        self._parts = [part for part in self._parts if part[0] >= time_ms]
        for rows in due:
            earlier = rows[:, TIME_MS] < time_ms
            taken.append(pick(rows, earlier))
            self.add(pick(rows, ~earlier))
        return _netted(taken)

    def take_all(self) -> Rows:
        rows, self._parts = _netted([self.rows()]), []
        return rows

    def rows(self) -> Rows:
        return np.concatenate([no_rows(), *(rows for _, rows in self._parts)])

    def between(self, start_ms: int, end_ms: int) -> Rows:
        parts = (rows for earliest_ms, rows in self._parts if earliest_ms < end_ms)
        rows = np.concatenate([no_rows(), *parts])
        return pick(rows, (rows[:, TIME_MS] >= start_ms) & (rows[:, TIME_MS] < end_ms))

    def renumber(self, new_ids: Ints) -> None:
        for _, rows in self._parts:
            rows[:, STREAM] = new_ids[rows[:, STREAM]]


def _netted(parts: list[Rows]) -> Rows:
    """Without the ticks that corrections have emptied."""
    rows = combine(parts)
    if len(rows):
        # A correction can lack what it takes back, where that was late and was given another time.
        np.maximum(rows[:, N1], 0, out=rows[:, N1])
        np.maximum(rows[:, N0], 0, out=rows[:, N0])
    return pick(rows, (rows[:, N1] | rows[:, N0]) > 0)
