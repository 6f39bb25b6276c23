"""Commits records and offsets together, or not at all."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError, KafkaTimeoutError

from worker.kafka.client.connection import Connection
from worker.kafka.client.pacing import CommitPace
from worker.kafka.patches import producing, throttling
from worker.kafka.wire.packing import Packed, pack
from worker.kernels.texts import Texts

log = logging.getLogger(__name__)

# Marks committed offsets as ours, so that a group whose topics were deleted is not taken for new.
OFFSET_METADATA = "theta"
_WAIT_STEP_S = 0.1
# The most that brokers allow by default (transaction.max.timeout.ms).
_LONGEST_TIMEOUT_S = 900.0
_KEEP_LONG_TIMEOUT_S = 5.0
# Smaller batches gain nothing. Larger ones would take more CPU to compress than they did to make.
_GZIPPED_BYTES = range(1 << 10, 1 << 18)


class Outgoing(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    # Packed is a whole batch of records, with their keys.
    value: bytes | Packed | None

    @property
    def size_bytes(self) -> int:
        value = self.value.data if isinstance(self.value, Packed) else self.value
        return len(self.key or b"") + len(value or b"")


def in_batches(topic: str, partition: int, *columns: Texts) -> list[Outgoing]:
    """For records that can come in floods, as the columns that `pack` takes.

    On a busy machine, a send for each would outlast the transaction's timeout at every try.
    """
    batches = list(pack(*columns))
    if len(batches) == 1 and len(batches[0].data) in _GZIPPED_BYTES:
        batches = [batches[0].gzipped()]
    return [Outgoing(topic, partition, None, batch) for batch in batches]


class Writer:
    """One assignment's producer. After any error it must be closed: the library would carry the
    failed transaction's offsets into the next one."""

    def __init__(
        self,
        connection: Connection,
        transactional_id: str,
        member: Any,
        pace: CommitPace,
        while_waiting: Callable[[], None],
    ) -> None:
        """Blocks until the last writer with this id is fenced and its transaction has ended.

        `while_waiting` is called several times a second during a slow commit, and may raise.
        """
        self._connection, self._transactional_id = connection, transactional_id
        self._member, self._pace, self._while_waiting = member, pace, while_waiting
        self._usual_timeout_s = self._config()["transaction_timeout_ms"] / 1000
        self._timeout_needed_at_s = -inf
        self._was_throttled = False
        self._open(self._usual_timeout_s)

    def close(self) -> None:
        producing.discard(self._producer)

    def commit(
        self, records: Sequence[Outgoing], offsets: Mapping[TopicPartition, int]
    ) -> dict[TopicPartition, int]:
        """Gives the last offset written to each partition.

        Blocks for any throttle, then for about the transaction's timeout at the most. If it raises,
        the outcome is unknown, and only a restore can tell.
        """
        # Before the transaction begins, since an open one holds up its readers.
        while throttle_s := throttling.throttle_left_s(self._producer):
            self._while_waiting()
            time.sleep(min(throttle_s, _WAIT_STEP_S))
        size_bytes = sum(record.size_bytes for record in records)
        self._fit_timeout(size_bytes)
        producer, started_s = self._producer, time.monotonic()
        deadline_s = started_s + self._timeout_s

        # 1. Write the records, and see that every one has arrived. The library would commit
        #    without those that failed.
        self._was_throttled = False
        sent = self._begin_and_send(records)
        try:
            self._wait(self._has_flushed, deadline_s)
            places = [future.get(_WAIT_STEP_S) for future in sent]
        except KafkaError:
            outcomes = zip(records, sent, strict=True)
            arrived_bytes = sum(each.size_bytes for each, future in outcomes if future.succeeded())
            self._pace.note_failure(size_bytes, arrived_bytes, time.monotonic() - started_s)
            raise
        throttle_s, now_s = self._note_throttle(), time.monotonic()
        took_s = now_s - started_s + throttle_s
        self._pace.note_delivery(size_bytes, took_s, self._was_throttled, now_s)

        # 2. Add the offsets, in every transaction: this is where an evicted worker is refused.
        #    It comes after 1 so that the next owner's restore sees, and waits for, our records.
        committed = {
            partition: OffsetAndMetadata(offset, OFFSET_METADATA, -1)
            for partition, offset in offsets.items()
        }
        adding = producing.start_sending_offsets(producer, committed, self._member)
        self._wait(lambda: adding.wait(_WAIT_STEP_S * 1000), deadline_s)

        # 3. Commit.
        committing = producing.start_commit(producer)
        self._wait(lambda: committing.wait(_WAIT_STEP_S * 1000), deadline_s)
        return {place.topic_partition: place.offset for place in places}

    def _begin_and_send(self, records: Sequence[Outgoing]) -> list[Any]:
        producer = self._producer
        partitions = {TopicPartition(record.topic, record.partition) for record in records}
        for topic in {partition.topic for partition in partitions}:
            producer.partitions_for(topic)
        producer.begin_transaction()
        producing.add_partitions(producer, partitions)
        return [
            producing.send_batch(producer, TopicPartition(topic, partition), *value)
            if isinstance(value, Packed)
            else producer.send(topic, value, key, partition=partition)
            for topic, partition, key, value in records
        ]

    def _has_flushed(self) -> bool:
        """Whether every record has arrived or failed."""
        try:
            self._producer.flush(_WAIT_STEP_S)
        except KafkaTimeoutError:
            return False
        return True

    def _wait(self, is_done: Callable[[], bool], deadline_s: float) -> None:
        """`is_done` must block for a moment."""
        while not is_done():
            self._note_throttle()
            self._while_waiting()
            if time.monotonic() > deadline_s:
                cause = "a quota held up a commit" if self._was_throttled else "no answer"
                raise KafkaTimeoutError(f"{cause} for {self._timeout_s:g} s")

    def _note_throttle(self) -> float:
        if throttle_s := throttling.throttle_left_s(self._producer):
            self._pace.note_throttle(throttle_s, time.monotonic())
            self._was_throttled = True
        return throttle_s

    def _fit_timeout(self, size_bytes: int) -> None:
        """A timeout is fixed for a producer's life, so another one takes a new producer.

        It is no longer than it must be, since a crashed writer can stall its readers for as long.
        """
        now_s, timeout_s = time.monotonic(), self._usual_timeout_s
        needed_s = min(self._pace.needed_timeout_s(size_bytes, now_s), _LONGEST_TIMEOUT_S)
        while timeout_s < needed_s:
            timeout_s = min(2 * timeout_s, _LONGEST_TIMEOUT_S)
        if timeout_s >= self._timeout_s:
            self._timeout_needed_at_s = now_s
        is_outgrown = now_s > self._timeout_needed_at_s + _KEEP_LONG_TIMEOUT_S
        if timeout_s > self._timeout_s or is_outgrown:
            log.debug("%s: transactions may now take %g s", self._transactional_id, timeout_s)
            self.close()
            self._open(timeout_s)

    def _open(self, timeout_s: float) -> None:
        config = self._config()
        for name in ("transaction_timeout_ms", "delivery_timeout_ms", "request_timeout_ms"):
            config[name] = round(config[name] * timeout_s / self._usual_timeout_s)
        self._timeout_s = timeout_s
        self._producer = KafkaProducer(
            **config,
            transactional_id=self._transactional_id,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )
        try:
            self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def _config(self) -> dict[str, Any]:
        return self._connection.config(
            "producer",
            client_id=self._transactional_id,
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
