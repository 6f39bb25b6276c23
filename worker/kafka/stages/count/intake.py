"""What the count stage has read since its last commit."""

from kafka import TopicPartition

from worker.count.account import Account
from worker.count.reasons import Reason
from worker.count.tallier import Tallied
from worker.engine.tallies import NEVER_MS
from worker.kafka.group.rejects_topic import RejectsTopic
from worker.kafka.stages.count.rejects import Rejects
from worker.kafka.wire.batches import Records

# These keep a commit quick, and memory flat, however much the link carries.
_MAX_TALLIES, _MAX_VERSIONS = 500_000, 200_000
_MAX_REJECTS = 30_000
_MAX_REJECT_BYTES = 16 << 20
# Roughly: a row of a block of tallies, and of versions, and the headers of a reject.
_TALLY_BYTES, _VERSION_BYTES, _REJECT_HEADER_BYTES = 4, 24, 100


class Intake:
    def __init__(
        self, rejects_topic: RejectsTopic, budget_bytes: float, has_versions: bool = False
    ) -> None:
        self._max_rows = _MAX_VERSIONS if has_versions else _MAX_TALLIES
        self._row_bytes = _VERSION_BYTES if has_versions else _TALLY_BYTES
        self._budget_bytes = budget_bytes
        self.account = Account()
        self._rows = 0
        self.newest_ms = NEVER_MS
        self.rejects = Rejects(rejects_topic)

    def add(
        self, source: TopicPartition, records: Records, tallied: Tallied, rows: int
    ) -> dict[Reason, int]:
        """Gives how many of the records were set aside, for each reason."""
        reasons = self.account.add(tallied.verdicts)
        self._rows += rows
        self.newest_ms = max(self.newest_ms, tallied.newest_ms)
        if not all(reason.skipped for reason in reasons):
            self.rejects.add(records, tallied.verdicts, source)
        return reasons

    @property
    def size_bytes(self) -> int:
        """Before compression."""
        reject_bytes = self.rejects.size_bytes + self.rejects.count * _REJECT_HEADER_BYTES
        return self._rows * self._row_bytes + reject_bytes

    @property
    def is_full(self) -> bool:
        return (
            self.size_bytes >= self._budget_bytes
            or self._rows >= self._max_rows
            or self.rejects.count >= _MAX_REJECTS
            or self.rejects.size_bytes >= _MAX_REJECT_BYTES
        )
