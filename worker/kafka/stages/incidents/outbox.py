"""What a shard's next commit must send for incidents: evidence to shard 0, or from it, records."""

import logging

from worker.config.group_names import Names
from worker.config.watch_settings import TICK_MS
from worker.engine.incidents.evidence import ROUND_TICKS, Evidence, Progress, gathered
from worker.engine.incidents.records import Incident
from worker.kafka.client.writer import Outgoing
from worker.output.incidents import incident_object
from worker.output.results import encode, rfc3339
from worker.output.wording import incident_sentence
from worker.shards.shard import Shard, Testimony
from worker.storage import incident_evidence

log = logging.getLogger(__name__)

_ROUND_MS = ROUND_TICKS * TICK_MS


class Outbox:
    def __init__(self, names: Names, shard: Shard) -> None:
        self._names, self._shard = names, shard
        self._evidence: list[Evidence] = []
        self._incidents: list[Incident] = []
        self._committing: list[Incident] = []
        self._sent = Progress()
        # The end of the first round with reports that shard 0 may yet be waiting to judge.
        self.due_ms: int | None = None
        self._last_due_ms = 0

    def add(self, testimony: Testimony) -> None:
        evidence, incidents = testimony
        self._incidents += incidents
        if evidence is None or not self._shard.has_groupings:
            return
        if self._shard.number != 0:
            self._evidence.append(evidence)
        if evidence.reports:
            times_ms = [report.time_ms for report in evidence.reports]
            self._last_due_ms = (max(times_ms) // _ROUND_MS + 1) * _ROUND_MS
            if self.due_ms is None:
                self.due_ms = (min(times_ms) // _ROUND_MS + 1) * _ROUND_MS

    @property
    def has_incidents(self) -> bool:
        return bool(self._incidents)

    def take(self) -> list[Outgoing]:
        """They must go in the transaction that has the shard's head, as a replay drops them."""
        names, progress = self._names, self._shard.progress
        records = [
            Outgoing(
                names.incidents, 0, each.id.encode(), encode(incident_object(each, names.group))
            )
            for each in self._incidents
        ]
        if self._evidence:
            evidence = gathered(self._evidence)
            if evidence.reports or len(evidence.sums.rows) or progress != self._sent:
                blocks = incident_evidence.encode(evidence)
                records += [Outgoing(names.tallies, 0, None, block) for block in blocks]
        if self.due_ms is not None and progress.has_reached(self.due_ms):
            self.due_ms = None if progress.has_reached(self._last_due_ms) else self._last_due_ms
        self._committing, self._incidents, self._evidence = self._incidents, [], []
        self._sent = progress
        return records

    def note_commit(self) -> None:
        for incident in self._committing:
            state = f"{incident.state}, historic" if incident.historic else incident.state
            log.info("incident %s: %s", state, incident_sentence(incident, rfc3339))
        self._committing = []


def is_urgent(outboxes: list[Outbox], shards: list[Shard]) -> bool:
    """Evidence goes with commits that are made anyway, unless an incident may be waiting for it."""
    dues_ms = [each.due_ms for each in outboxes if each.due_ms is not None]
    return any(each.has_incidents for each in outboxes) or (
        bool(dues_ms) and all(shard.progress.has_reached(min(dues_ms)) for shard in shards)
    )
