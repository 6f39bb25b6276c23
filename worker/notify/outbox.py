"""What one receiver is owed, worked out from the incidents topic and its stored progress.

- Historic records, and incidents in a direction that was not asked for, are not sent.
- The end of an incident is sent only if its opening was.
- Of what was written while the receiver was not configured, only incidents that are still open
  are sent, as their latest record. So adding a receiver does not page the past.

The same topic and progress give the same outbox, on whichever worker takes over.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, structs

from worker.config.notify_settings import Directions
from worker.config.time.durations import MINUTE_MS
from worker.engine.incidents.records import Incident

# Progress is stored every minute. After this long without that, a receiver counts as removed.
ABSENT_AFTER_MS = 10 * MINUTE_MS


class Entry(NamedTuple):
    offset: int
    # By the wall clock.
    written_ms: int
    incident: Incident


class Progress(Struct, frozen=True, array_like=True):
    # Every record before this has been sent, or is not to be.
    next_offset: int = 0
    stored_at_ms: int = 0
    # The offsets, from and up to, that were written while the receiver was not configured.
    absence: tuple[int, int] = (0, 0)
    directions: Directions = "both"
    # Where --notify-on last changed. An incident that was open by then gets its end either way.
    redirected_at: int = 0


class Outbox:
    def __init__(
        self,
        stored: Progress | None,
        history: Sequence[Entry],
        directions: Directions,
        configured_at_ms: int,
    ) -> None:
        """`history` is the whole topic so far. `configured_at_ms` is when this worker started."""
        self._end_offset = history[-1].offset + 1 if history else 0
        if stored is None or stored.next_offset > self._end_offset:
            stored = Progress(directions=directions)
        self._progress = _resumed(stored, history, directions, configured_at_ms)
        self.pending = deque[Entry]()
        # The latest record sent of each incident that the receiver holds to be open.
        self.open: dict[str, Entry] = {}
        # Those that will be open to it once all that is pending is sent.
        self._announced: set[str] = set()
        absence = range(*self._progress.absence)
        latest = {each.incident.id: each for each in history if each.offset in absence}
        for entry in history:
            is_outdated = entry.offset in absence and entry is not latest[entry.incident.id]
            if not is_outdated:
                self.add(entry)

    def add(self, entry: Entry) -> None:
        incident = entry.incident
        self._end_offset = max(self._end_offset, entry.offset + 1)
        if incident.id not in self._announced and not self._opens(entry):
            return
        if incident.is_open:
            self._announced.add(incident.id)
        else:
            self._announced.remove(incident.id)
        self.pending.append(entry)
        if entry.offset < self._progress.next_offset:
            self.mark_sent()

    def mark_sent(self) -> None:
        """The first that is pending."""
        entry = self.pending.popleft()
        if entry.incident.is_open:
            self.open[entry.incident.id] = entry
        else:
            del self.open[entry.incident.id]

    @property
    def next_offset(self) -> int:
        return self.pending[0].offset if self.pending else self._end_offset

    def progress(self, now_ms: int) -> Progress:
        return structs.replace(self._progress, next_offset=self.next_offset, stored_at_ms=now_ms)

    def _opens(self, entry: Entry) -> bool:
        incident, progress = entry.incident, self._progress
        is_wanted = progress.directions in ("both", incident.direction)
        is_wanted = is_wanted or entry.offset < progress.redirected_at
        return incident.is_open and not incident.historic and is_wanted


def _resumed(
    stored: Progress, history: Sequence[Entry], directions: Directions, configured_at_ms: int
) -> Progress:
    missed = [
        entry.offset
        for entry in history
        if entry.offset >= stored.next_offset
        and stored.stored_at_ms + ABSENT_AFTER_MS < entry.written_ms < configured_at_ms
    ]
    if missed:
        first, end = stored.absence
        is_unfinished = stored.next_offset < end
        stored = structs.replace(
            stored, absence=(first if is_unfinished else missed[0], missed[-1] + 1)
        )
    if directions != stored.directions:
        stored = structs.replace(stored, directions=directions, redirected_at=stored.next_offset)
    return stored
