"""Follows a batch that was encoded whole, even where the producer has to split it.

A broker refuses a batch above its topic's limit. The producer then sends halves, and moves each
record's future to its new batch. Those futures are made only if that happens.
"""

from typing import Any

from kafka.producer.future import FutureRecordMetadata


class RecordFutures:
    """Stands in for a batch's list of futures."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._made: list[Any] = []

    def attach(self, batch: Any, last_future: Any) -> None:
        self._produce_future, self.last = batch.produce_future, last_future
        batch._record_futures = self

    @property
    def of_split_records(self) -> list[Any]:
        """Empty unless the batch was split. Complete once `last` is done."""
        return self._made

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, number: int) -> Any:
        """The producer asks for each once, in order."""
        if number == self.count - 1:
            self._made.append(self.last)
        else:
            self._made.append(FutureRecordMetadata(self._produce_future, number, 0, None, 0, 0, 0))
        return self._made[-1]
