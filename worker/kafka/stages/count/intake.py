"""What the count stage has read since its last commit."""

from collections import Counter

from kafka import TopicPartition

from worker.count.reasons import Reason
from worker.count.tallier import Tallied
from worker.engine.tallies import NEVER_MS
from worker.kafka.client.topics import Topic
from worker.kafka.stages.count.rejects import Rejects
from worker.kafka.wire.batches import Records

# These keep a transaction well within its timeout, and memory flat.
_MAX_ROWS = 500_000
_MAX_REJECTS = 30_000
_MAX_REJECT_BYTES = 16 << 20


class Intake:
    def __init__(self, rejects_topic: Topic) -> None:
        self.records = self._rows = 0
        self.newest_ms = NEVER_MS
        self.rejects = Rejects(rejects_topic)
        self.rejected: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()

    def add(
        self,
        source: TopicPartition,
        records: Records,
        tallied: Tallied,
        reasons: dict[Reason, int],
        rows: int,
    ) -> None:
        self.records += len(tallied.verdicts)
        self._rows += rows
        self.newest_ms = max(self.newest_ms, tallied.newest_ms)
        for reason, count in reasons.items():
            (self.skipped if reason.skipped else self.rejected)[reason.label] += count
        if not all(reason.skipped for reason in reasons):
            self.rejects.add(records, tallied.verdicts, source)

    @property
    def is_full(self) -> bool:
        return (
            self._rows >= _MAX_ROWS
            or self.rejects.count >= _MAX_REJECTS
            or self.rejects.size_bytes >= _MAX_REJECT_BYTES
        )
