"""How many records were read, and how many of them were skipped or rejected, by reason."""

from collections import Counter

from worker.count.reasons import Reason, Verdicts, count_reasons
from worker.kernels.arrays import Ints


class Account:
    def __init__(self) -> None:
        self.records = 0
        # By the reason's label.
        self.skipped: Counter[str] = Counter()
        self.rejected: Counter[str] = Counter()

    @property
    def counted(self) -> int:
        return self.records - self.skipped.total() - self.rejected.total()

    def add(self, verdicts: Verdicts, repeats: Ints | None = None) -> dict[Reason, int]:
        """Gives how many of these records were skipped or rejected, by reason."""
        reasons = count_reasons(verdicts, repeats)
        self.records += len(verdicts) if repeats is None else int(repeats.sum())
        for reason, count in reasons.items():
            (self.skipped if reason.skipped else self.rejected)[reason.label] += count
        return reasons

    def reject(self, label: str, count: int) -> None:
        """For what never became a record, such as a row with too few cells."""
        self.records += count
        self.rejected[label] += count
