"""Rebuilds a shard, or just the ledger, from the state and tallies topics."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kafka import KafkaAdminClient, TopicPartition

from worker.config.group_names import Names
from worker.engine.estimates import Alert
from worker.errors import ThetaError
from worker.kafka.client import topics
from worker.kafka.client.connection import Connection
from worker.kafka.client.failures import RetriableFailure
from worker.kafka.client.reader import KeepAlive, Reader, Record
from worker.output.results import read_alert
from worker.shards.handover import Handover
from worker.shards.ledger import START_AGAIN, Ledger
from worker.shards.shard import Shard
from worker.storage import blocks, snapshots
from worker.storage.structures import FORMAT, Head


class Restored(NamedTuple):
    # Both None where the shard has never committed.
    shard: Shard | None
    head: Head | None
    state_end: int
    replayed_blocks: int = 0
    replayed_rows: int = 0
    # Alerts in the replayed blocks that the earlier release which merged them did not raise.
    unpublished: Sequence[Alert] = ()


class Restorer:
    """Every method blocks while it reads, and calls `keep_alive` meanwhile."""

    def __init__(
        self, connection: Connection, admin: KafkaAdminClient, names: Names, keep_alive: KeepAlive
    ) -> None:
        # A fetch left waiting at the end of one partition would delay the next read.
        self._reader = Reader(connection, wait_ms=1)
        self._admin, self._names, self._keep_alive = admin, names, keep_alive

    def close(self) -> None:
        self._reader.close()

    def snapshot(self, number: int, shard_count: int, as_owner: bool) -> Restored:
        """The shard as of its last snapshot.

        An owner must wait for the open transactions of earlier owners, as they may yet commit,
        or hide later commits. A mere reader takes what is committed now.
        """
        head, state_end = self._head(number, as_owner)
        if head is None:
            return Restored(None, None, state_end)
        chunks = self._chunks(number, head, state_end)
        shard = snapshots.decode_snapshot(head.snapshot, chunks, number, shard_count)
        if shard is None:
            raise self._loss(number, head, f"part of a snapshot in topic {self._names.state}")
        shard.streams.published_ms = head.published_ms
        if shard.history is not None:
            shard.history.queue.skip_to(head.periods_written)
        return Restored(shard, head, state_end)

    def shard(self, number: int, shard_count: int, as_owner: bool) -> Restored:
        """The shard as of its last commit."""
        shard, head, state_end, *_ = restored = self.snapshot(number, shard_count, as_owner)
        if shard is None or head is None:
            return restored
        block_count = row_count = 0
        start, end = head.snapshot.tallies_offset, head.tallies_offset
        is_upgrade = as_owner and head.snapshot.format != FORMAT and start < end
        handover, replayed = Handover(shard) if is_upgrade else None, list[Alert]()
        for record in self._tallies(number, head, start, end):
            block = blocks.decode(record.value)
            replayed += shard.merge(block).alerts
            block_count, row_count = block_count + 1, row_count + len(block.tallies.rows)
        unpublished = handover.settle(replayed, self._published_alerts()) if handover else []
        return Restored(shard, head, state_end, block_count, row_count, unpublished)

    def ledger(self, as_owner: bool) -> tuple[Ledger, int]:
        """What has been counted, merged or not, and the offset in shard 0's tallies after it."""
        head, state_end = self._head(0, as_owner=False)
        if head is not None:
            # Before the count stage writes beside state that the estimate stage would refuse.
            snapshots.require_known(head.snapshot, self._chunks(0, head, state_end))
        ledger, start = (head and head.ledger) or Ledger(), head.tallies_offset if head else 0
        end = self._end(self._names.tallies, 0, as_owner)
        for record in self._tallies(0, head, start, end):
            if statement := blocks.decode_statement(record.value):
                ledger.enter(statement)
        return ledger, end

    def _head(self, number: int, as_owner: bool) -> tuple[Head | None, int]:
        """The newest head, sought backwards so that the group's age does not matter."""
        state_end = end = self._end(self._names.state, number, as_owner)
        reach = 4
        while end > 0:
            start = max(end - reach, 0)
            records = self._read(self._names.state, number, start, end)
            if heads := [record for record in records if record.key == snapshots.HEAD_KEY]:
                return snapshots.decode_head(heads[-1].value), state_end
            end, reach = start, reach * 4
        return None, state_end

    def _chunks(self, number: int, head: Head, state_end: int) -> Iterator[bytes]:
        records = self._read(self._names.state, number, head.snapshot.state_offset, state_end)
        return (each.value for each in records if each.value and each.key != snapshots.HEAD_KEY)

    def _published_alerts(self) -> Iterator[Alert]:
        partitions = topics.find(self._admin, [self._names.alerts])[self._names.alerts].partitions
        oldest, ends = (
            topics.oldest_offsets(self._admin, partitions),
            topics.ends(self._admin, partitions),
        )
        for each in partitions:
            for record in self._read(each.topic, each.partition, oldest[each], ends[each]):
                if alert := read_alert(record.value):
                    yield alert

    def _tallies(self, number: int, head: Head | None, start: int, end: int) -> Iterator[Record]:
        partition = TopicPartition(self._names.tallies, number)
        oldest = topics.oldest_offsets(self._admin, [partition])[partition]
        if oldest > start or topics.ends(self._admin, [partition])[partition] < max(start, end):
            what = f"part of topic {partition.topic}" if head else f"topic {self._names.state}"
            raise self._loss(number, head, what)
        return self._read(partition.topic, number, start, end)

    def _loss(self, number: int, head: Head | None, what: str) -> Exception:
        """The shard's owner may only have moved on, and cleared up behind it."""
        latest, _ = self._head(number, as_owner=False)
        if (latest and latest.snapshot) != (head and head.snapshot):
            return RetriableFailure("the state changed while it was being read")
        return ThetaError(f"{what} was deleted, and the counts with it; {START_AGAIN}")

    def _end(self, topic: str, number: int, as_owner: bool) -> int:
        partition = TopicPartition(topic, number)
        return (topics.ends if as_owner else topics.stable_ends)(self._admin, [partition])[
            partition
        ]

    def _read(self, topic: str, number: int, start: int, end: int) -> Iterator[Record]:
        return self._reader.read(TopicPartition(topic, number), start, end, self._keep_alive)
