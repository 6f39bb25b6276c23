"""Periods on their way to the topic.

They are numbered as they enter, and a replay numbers them alike. So the number written is all
that a commit has to store, however few of those waiting it has room for.
"""

from collections import deque

from worker.engine.tallies import Tallies, joined, no_rows, without_unused_names
from worker.kernels.texts import Texts


class PeriodQueue:
    def __init__(self, entered: int = 0) -> None:
        self.entered = self.written = entered
        self._parts: deque[Tallies] = deque()

    def __len__(self) -> int:
        return max(self.entered - self.written, 0)

    def add(self, periods: Tallies) -> None:
        unwritten = periods.rows[max(self.written - self.entered, 0) :]
        self.entered += len(periods.rows)
        if len(unwritten):
            self._parts.append(Tallies(periods.names, unwritten))

    def take(self, limit: int) -> Tallies:
        """The first that are waiting. They then count as written."""
        parts = []
        while self._parts and limit > 0:
            names, rows = self._parts.popleft()
            if len(rows) > limit:
                self._parts.appendleft(Tallies(names, rows[limit:]))
            parts.append(Tallies(names, rows[:limit]))
            self.written += len(parts[-1].rows)
            limit -= len(rows)
        return _as_one(parts)

    def skip_to(self, written: int) -> None:
        """So many are on the topic. Those yet to enter are dropped as they do."""
        self.take(written - self.written)
        self.written = written

    def waiting(self) -> Tallies:
        return _as_one(list(self._parts))


def _as_one(parts: list[Tallies]) -> Tallies:
    if not parts:
        return Tallies(Texts.of([]), no_rows())
    return joined([without_unused_names(part) for part in parts])
