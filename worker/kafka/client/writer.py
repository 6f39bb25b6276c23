"""Commits records and offsets together, or not at all."""

import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition

from worker.kafka.client.connection import Connection
from worker.kafka.patches import internals
from worker.kafka.wire.packing import Packed, pack
from worker.kernels.texts import Texts

# Marks committed offsets as ours, so that a group whose topics were deleted is not taken for new.
OFFSET_METADATA = "theta"


class Outgoing(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    # Packed is a whole batch of records, with their keys.
    value: bytes | Packed | None


def in_batches(topic: str, partition: int, *columns: Texts) -> list[Outgoing]:
    """For records that can come in floods, as the columns that `pack` takes.

    On a busy machine, a send for each would outlast the transaction's timeout at every try.
    """
    return [Outgoing(topic, partition, None, batch) for batch in pack(*columns)]


class Writer:
    """One tenure's producer. After any error it must be closed: the library would carry the
    failed transaction's offsets into the next one."""

    def __init__(self, connection: Connection, transactional_id: str, member: Any) -> None:
        """Blocks until the last writer with this id is fenced and its transaction has ended."""
        tunable = connection.config(
            "producer",
            client_id=transactional_id,
            # A crashed writer stalls its readers for this long, and for up to 10 s more until
            # the broker looks.
            transaction_timeout_ms=7000,
            delivery_timeout_ms=6000,
            request_timeout_ms=4000,
            max_block_ms=15_000,
            # A transaction that closely follows another is told to wait, for one backoff.
            retry_backoff_ms=10,
            reconnect_backoff_max_ms=1000,
            linger_ms=100,
            batch_size=512 << 10,
        )
        self._producer = KafkaProducer(
            **tunable,
            transactional_id=transactional_id,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )
        self._timeout_s = tunable["transaction_timeout_ms"] / 1000
        self._member = member
        try:
            self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        internals.discard(self._producer)

    def commit(
        self, records: Iterable[Outgoing], offsets: Mapping[TopicPartition, int]
    ) -> dict[TopicPartition, int]:
        """Gives the last offset written to each partition.

        Blocks for about the transaction timeout at the most. If it raises, the outcome is unknown,
        and only a restore can tell.
        """
        producer = self._producer
        deadline_s = time.monotonic() + self._timeout_s

        # 1. Write the records.
        producer.begin_transaction()
        sent = [
            internals.send_batch(producer, TopicPartition(topic, partition), *value)
            if isinstance(value, Packed)
            else producer.send(topic, value, key, partition=partition)
            for topic, partition, key, value in records
        ]

        # 2. See that every one has arrived. The library would commit without those that failed.
        producer.flush(self._timeout_s)
        places = [future.get(max(deadline_s - time.monotonic(), 0.001)) for future in sent]

        # 3. Add the offsets, in every transaction: this is where an evicted worker is refused.
        #    It comes after 2 so that the next owner's restore sees, and waits for, our records.
        committed = {
            partition: OffsetAndMetadata(offset, OFFSET_METADATA, -1)
            for partition, offset in offsets.items()
        }
        internals.send_offsets(producer, committed, self._member, deadline_s - time.monotonic())

        # 4. Commit.
        internals.commit(producer, deadline_s - time.monotonic())
        return {place.topic_partition: place.offset for place in places}
