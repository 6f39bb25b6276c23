"""What is published of an incident. Counts are pairs of n1 and n0."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Direction = Literal["up", "down"]
State = Literal["open", "updated", "resolved", "settled"]
Counts = tuple[int, int]

# Of those that have ended. Open ones are always kept.
RECENT_INCIDENTS = 200


class Cause(Struct, frozen=True, forbid_unknown_fields=True):
    # With only --by, it may name the labels that several streams share, and be no stream itself.
    stream: str
    before: Counts
    after: Counts
    # The θ that the excess is measured from.
    expected: float
    # Of the excess in `all` over the same time, from 0 to 1.
    share_of_excess: float


class Incident(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One record. An incident's records share its `id`, and count up in `revision` from 1."""

    id: str
    revision: int = 1
    state: State
    direction: Direction
    time_ms: int
    onset_ms: int
    # Found in old data, and not yet known to be still going on. Once false, it stays false.
    historic: bool = False
    cause: Cause
    # The streams that alerted, strongest first. `stream_count` also counts those left out.
    streams: tuple[str, ...] = ()
    stream_count: int = 0
    # The limit that the cause is or was past, if a threshold alert is part of the incident.
    threshold: float | None = None
    # In a resolved incident: the observations that showed θ to be back.
    recovery: Counts | None = None

    @property
    def is_open(self) -> bool:
        return self.state in ("open", "updated")


def latest(records: Iterable[Incident], most_ended: int | None = None) -> tuple[Incident, ...]:
    """The last record of each incident: the open ones first, and each kind newest first.

    Past `most_ended`, those that ended longest ago are left out.
    """
    by_id = {record.id: record for record in records}
    newest_first = sorted(by_id.values(), key=lambda each: (-each.onset_ms, each.id))
    ended = [each for each in newest_first if not each.is_open]
    kept = {each.id for each in sorted(ended, key=lambda each: -each.time_ms)[:most_ended]}
    return (*(e for e in newest_first if e.is_open), *(e for e in ended if e.id in kept))
