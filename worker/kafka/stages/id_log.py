"""Reads the ids topic: an id shard's head and table, or the count stage's ledger."""

from collections.abc import Iterator

from kafka import TopicPartition

from worker.count.versions.rows import Versions
from worker.errors import ThetaError
from worker.kafka.client import topics
from worker.kafka.client.failures import RetriableFailure
from worker.kafka.stages.restore import Restorer
from worker.shards.ledger import START_AGAIN, Ledger
from worker.storage import blocks, version_blocks
from worker.storage.structures import IdsHead


class IdLog(Restorer):
    def head(self, number: int, as_owner: bool, merged: Ledger) -> tuple[IdsHead | None, int]:
        """The newest head, and where the partition ends. Raises if either topic has lost records.

        `merged` is the ledger of the tallies, which must have been read before.
        """
        head, ids_end = self._last_head(number, as_owner)
        versions_offset = head.versions_offset if head else 0
        self._require_kept(self._names.versions, number, head, versions_offset)
        self._require_kept(self._names.ids, number, head, head.ids_offset if head else 0)
        if number in merged.relays and merged.relays[number].next_offset > versions_offset:
            if not as_owner:
                # A transaction's partitions show it one by one.
                return self.head(number, True, merged)
            raise self._deleted(self._names.ids)
        return head, ids_end

    def rows(self, number: int, head: IdsHead, ids_end: int) -> Iterator[tuple[Versions, float]]:
        """The table, a part at a time, with the share that has been read."""
        for record in self._read(self._names.ids, number, head.ids_offset, ids_end):
            share = (record.offset - head.ids_offset) / (ids_end - head.ids_offset)
            yield version_blocks.decode_rows(record.value), share

    def counted(self, as_owner: bool, merged: Ledger) -> tuple[Ledger, int]:
        """What has been counted, and the offset in id shard 0's versions after it."""
        head, _ = self.head(0, False, merged)
        ledger, start = (head.ledger, head.versions_offset) if head else (Ledger(), 0)
        end = max(self._end(self._names.versions, 0, as_owner), start)
        for record in self._read(self._names.versions, 0, start, end):
            if statement := blocks.decode_statement(record.value):
                ledger.enter(statement)
        return ledger, end

    def _last_head(self, number: int, as_owner: bool) -> tuple[IdsHead | None, int]:
        partition = TopicPartition(self._names.ids, number)
        ids_end = end = self._end(partition.topic, number, as_owner)
        oldest, reach = topics.oldest_offsets(self._admin, [partition])[partition], 2
        while end > oldest:
            start, head = max(end - reach, oldest), None
            for record in self._read(partition.topic, number, start, end):
                head = version_blocks.decode_head(record.value) or head
            if head is not None:
                return head, ids_end
            end, reach = start, reach * 4
        return None, ids_end

    def _require_kept(self, topic: str, number: int, head: IdsHead | None, offset: int) -> None:
        partition = TopicPartition(topic, number)
        oldest = topics.oldest_offsets(self._admin, [partition])[partition]
        if oldest <= offset <= topics.ends(self._admin, [partition])[partition]:
            return
        # The shard's owner may only have moved on, and cleared up behind it.
        if self._last_head(number, as_owner=True)[0] != head:
            raise RetriableFailure("the ids changed while they were being read")
        raise self._deleted(topic if head else self._names.ids)

    def _deleted(self, topic: str) -> ThetaError:
        return ThetaError(f"part of topic {topic} was deleted, and the ids with it; {START_AGAIN}")
