"""Which streams to publish next.

Changed streams are published in rounds, longest-waiting first, since a commit costs as much as
hundreds of estimates. Neither a round nor a stream comes more than once an interval, so a change
after a quiet interval goes out at once. A new queue holds every stream, so a crash never leaves a
last change unpublished.
"""

import numpy as np

from worker.engine import revisions, totals
from worker.engine.streams import Streams
from worker.engine.tallies import NEVER_MS
from worker.kernels.arrays import Ints

_FRESH_S = 0.25


class PublishQueue:
    def __init__(self, streams: Streams, every_s: float) -> None:
        self._streams, self._every_s = streams, every_s
        self._tallies_within_s = 1.1 * min(every_s, 1.0)
        self.reset()

    def reset(self) -> None:
        """Queue every stream again, as is needed when their ids change."""
        self._marks = np.zeros(0, np.int64)
        self._looked_at: object = None
        self._waiting_since_s = np.zeros(0)
        self._published_at_s = np.zeros(0)
        self._rests_until_s = self._next_round_s = -np.inf

    def notice_changes(self, now_s: float, version: int, aged_ms: int) -> bool:
        """Queue the streams that have changed, and say whether any can have.

        `version` is any number that changes with each merge.
        """
        looking_at = version, self._streams.window_ends_ms(aged_ms)
        if looking_at == self._looked_at:
            return False
        self._looked_at = looking_at
        # Tallies come about once an interval too. A round just before them would be an interval
        # stale, and so would all later ones, so it waits for the next tallies instead.
        self._next_round_s = self._rests_until_s
        if now_s < self._rests_until_s - _FRESH_S:
            self._next_round_s = max(self._rests_until_s, now_s + self._tallies_within_s)
        marks = self._current_marks(aged_ms)
        known, added = len(self._marks), len(marks) - len(self._marks)
        changed = np.flatnonzero(marks[:known] != self._marks)
        self._waiting_since_s[changed] = np.minimum(self._waiting_since_s[changed], now_s)
        if added:
            self._waiting_since_s = np.append(self._waiting_since_s, np.full(added, now_s))
            self._published_at_s = np.append(self._published_at_s, np.full(added, -np.inf))
        self._marks = marks
        return True

    def take(self, now_s: float, limit: int, hurry: bool) -> Ints:
        """The streams to publish now. With `hurry` none waits for its interval."""
        if now_s < self._next_round_s and not hurry:
            return np.empty(0, np.int64)
        due = self._waiting_since_s < np.inf
        waiting_count = np.count_nonzero(due)
        if not hurry:
            due &= self._published_at_s <= now_s - self._every_s
        streams = np.flatnonzero(due)
        if len(streams) > limit:
            streams = streams[np.argpartition(self._waiting_since_s[streams], limit)[:limit]]
        self._waiting_since_s[streams], self._published_at_s[streams] = np.inf, now_s
        if 0 < len(streams) == waiting_count:
            self._rests_until_s = self._next_round_s = now_s + self._every_s
        return streams

    @property
    def oldest_change_s(self) -> float:
        """Infinity when all is published."""
        return float(self._waiting_since_s.min(initial=np.inf))

    @property
    def next_due_s(self) -> float:
        """Infinity when all is published."""
        waiting = self._published_at_s[self._waiting_since_s < np.inf]
        return max(float(waiting.min(initial=np.inf)) + self._every_s, self._next_round_s)

    def _current_marks(self, aged_ms: int) -> Ints:
        """A number for each stream that changes with its counts or its alerts."""
        table = self._streams.table
        known, firing = table[totals.COLUMN], self._streams.firing()
        parts = [
            known[:, totals.TOTAL + 1],
            known[:, totals.SHIFT_UP_MS],
            known[:, totals.SHIFT_DOWN_MS],
            known[:, totals.LATE] + known[:, totals.LATE + 1],
            firing[:, 0] + 2 * firing[:, 1],
        ]
        for window in self._streams.windows(np.arange(len(table)), aged_ms):
            parts.append(2 * (window.counts[:, 0] + window.counts[:, 1]) + window.partial)
        if revisions.COLUMN in table.columns():
            # These only rise, and one does whenever counts move or are swapped.
            parts.append(table[revisions.COLUMN].sum(axis=1))
        marks: Ints = known[:, totals.TOTAL]
        # How many groupings are partial, in their totals and in each window.
        starts_ms = [NEVER_MS, *(start_ms for start_ms, _ in self._streams.window_ends_ms(aged_ms))]
        missed_ms = [each for each in self._streams.each.values() if each != NEVER_MS]
        if partial_count := sum(each >= start_ms for each in missed_ms for start_ms in starts_ms):
            parts.append(np.full(len(table), partial_count))
        for part in parts:
            marks = marks * _MIXER + part
        return marks


# Large and odd, so that no change in one part undoes a change in another; products wrap.
_MIXER = 0x5851F42D4C957F2D
