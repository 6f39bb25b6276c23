"""Sends records to a topic, for `theta send`, `theta sample` and the demo."""

import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
from kafka import KafkaAdminClient, KafkaProducer, TopicPartition, errors

from worker.errors import ThetaError, UsageError
from worker.kafka.client import topics
from worker.kafka.client.connection import Connection
from worker.kafka.client.failures import describe
from worker.kafka.patches import producing
from worker.kafka.patches.splitting import RecordFutures
from worker.kafka.wire.packing import pack
from worker.kafka.wire.partitioning import rows_by_partition
from worker.kernels.arrays import Int32s, Ints
from worker.kernels.texts import Texts

# Some records' keys and values. A MISSING key is none.
Chunk = tuple[Texts, Texts]
# The producer's own buffer has no bound.
MAX_UNCONFIRMED_BYTES = 16 << 20
_MEMORY_PER_BATCH_BYTES = 2000
# The most that Kafka's format adds.
_RECORD_OVERHEAD_BYTES, _BATCH_HEADER_BYTES = 21, 61


def send_all(
    connection: Connection, topic: str, chunks: Iterable[Chunk], partitions: int | None = None
) -> int:
    """Blocks until all replicas in sync have every record, and gives their number.

    `partitions` is for a topic that must be created. Records leave as `chunks` yields them.
    """
    with topics.administering(connection) as admin:
        partition_count = ensure_topic(admin, topic, partitions)
    config = connection.config(
        "producer",
        batch_size=512 << 10,
        linger_ms=0,
        request_timeout_ms=15_000,
        delivery_timeout_ms=60_000,
        reconnect_backoff_max_ms=1000,
    )
    fixed = {"acks": "all", "enable_idempotence": True, "allow_auto_create_topics": False}
    deliveries = _Deliveries(config["delivery_timeout_ms"] / 1000 + 5)
    try:
        producer = KafkaProducer(**config, **fixed, metrics_enabled=False)
        try:
            _send(producer, topic, partition_count, chunks, deliveries)
        finally:
            deliveries.drain()
            producing.discard(producer)
        deliveries.raise_failure()
    except errors.KafkaError as error:
        raise ThetaError(
            f"sending to {topic} failed: {describe(error)}; {deliveries.summary()}"
        ) from None
    except ThetaError as error:
        raise type(error)(f"{error}; {deliveries.summary()}") from None
    return deliveries.confirmed


def ensure_topic(admin: KafkaAdminClient, name: str, partitions: int | None) -> int:
    """The topic's number of partitions. A missing one gets the broker's defaults."""
    created = False
    if not topics.find(admin, [name]):
        request = {name: {"num_partitions": partitions or -1}}
        (answer,) = admin.create_topics(request, raise_errors=False)["topics"]
        error = errors.for_code(answer["error_code"])
        if error not in (errors.NoError, errors.TopicAlreadyExistsError):
            raise UsageError(f"cannot create topic {name}: {answer['error_message']}")
        admin.wait_for_topics([name])
        created = error is errors.NoError
    topic = topics.await_topics(admin, [name]).get(name)
    if topic is None:
        raise ThetaError(f"topic {name} was deleted")
    if created:
        print(f"Created topic {name} (partitions: {topic.partition_count})", file=sys.stderr)
    elif partitions not in (None, topic.partition_count):
        print(f"Topic {name} already exists (partitions: {topic.partition_count})", file=sys.stderr)
    return topic.partition_count


class _Deliveries:
    """Batches that are on their way, oldest first, and what became of the others."""

    def __init__(self, timeout_s: float) -> None:
        self.confirmed = 0
        # Of the smallest batch that the broker has found too large.
        self.refused_bytes = sys.maxsize
        self._timeout_s = timeout_s
        self._waiting: deque[tuple[RecordFutures, int]] = deque()
        self._waiting_bytes = 0
        self._unconfirmed = 0
        self._failure: BaseException | None = None

    def add(self, futures: RecordFutures, size_bytes: int) -> None:
        self._waiting.append((futures, size_bytes))
        self._waiting_bytes += size_bytes
        while self._waiting and (self._waiting[0][0].last.is_done or self._is_full):
            self._settle_oldest(self._timeout_s)
            self.raise_failure()

    @property
    def _is_full(self) -> bool:
        held_bytes = self._waiting_bytes + _MEMORY_PER_BATCH_BYTES * len(self._waiting)
        return held_bytes > MAX_UNCONFIRMED_BYTES

    def drain(self) -> None:
        # After a failure the rest get a moment only, so that the count we report is close.
        deadline_s = time.monotonic() + (2 if self._failure else self._timeout_s)
        while self._waiting:
            self._settle_oldest(max(deadline_s - time.monotonic(), 0))

    def raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure

    def summary(self) -> str:
        doubt = f", with {self._unconfirmed:,} more unconfirmed" if self._unconfirmed else ""
        records = "record was" if self.confirmed == 1 else "records were"
        return f"{self.confirmed:,} {records} sent{doubt}"

    def _settle_oldest(self, timeout_s: float) -> None:
        futures, size_bytes = self._waiting[0]
        with suppress(errors.KafkaError):
            futures.last.get(timeout_s)
        self._waiting.popleft()
        self._waiting_bytes -= size_bytes
        split = futures.of_split_records
        if split:
            self.refused_bytes = min(self.refused_bytes, size_bytes)
        for future in split or [futures.last]:
            count = 1 if split else futures.count
            if future.succeeded():
                self.confirmed += count
            else:
                self._unconfirmed += count
                self._failure = self._failure or future.exception or errors.KafkaTimeoutError()


def _send(
    producer: KafkaProducer,
    topic: str,
    partition_count: int,
    chunks: Iterable[Chunk],
    deliveries: _Deliveries,
) -> None:
    most_bytes, turn = producer.config["max_request_size"] - _BATCH_HEADER_BYTES, 0
    for keys, values in chunks:
        # This also keeps the topic among those that the producer follows.
        producer.partitions_for(topic)
        sizes = np.maximum(keys.lengths, 0) + values.lengths + _RECORD_OVERHEAD_BYTES
        too_large = np.flatnonzero(sizes > most_bytes)
        sendable = keys.take(slice(too_large[0] if len(too_large) else None))
        batch_bytes = min(producer.config["batch_size"], most_bytes, deliveries.refused_bytes // 2)
        for partition, rows in rows_by_partition(sendable, partition_count, turn):
            for part in _in_parts(rows, sizes[rows], batch_bytes):
                for count, data, _ in pack(keys.take(part), values.take(part)):
                    futures, place = RecordFutures(count), TopicPartition(topic, partition)
                    producing.send_batch(producer, place, count, data, futures=futures)
                    producing.wake(producer)
                    deliveries.add(futures, len(data))
        turn += keys.size
        if len(too_large):
            raise errors.MessageSizeTooLargeError(
                f"a record of {sizes[too_large[0]]:,} bytes is larger than max.request.size"
            )


def _in_parts(rows: Ints, sizes: Int32s, part_bytes: int) -> Iterator[Ints]:
    """Only a part of one row is larger than `part_bytes`."""
    ends, done = np.cumsum(sizes), 0
    while done < len(rows):
        end = max(int(ends.searchsorted(ends[done] - sizes[done] + part_bytes, "right")), done + 1)
        yield rows[done:end]
        done = end
