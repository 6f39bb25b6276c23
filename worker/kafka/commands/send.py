"""Sends records to a topic, for `theta send`, `theta sample` and the demo."""

import sys
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer, errors
from kafka.partitioner.default import murmur2

from worker.errors import ThetaError, UsageError
from worker.kafka.client import topics
from worker.kafka.client.connection import Connection
from worker.kafka.client.failures import describe
from worker.kafka.patches import producing

Record = tuple[bytes | None, bytes]
# The producer's own buffer has no bound.
MAX_UNCONFIRMED_BYTES = 16 << 20
_MEMORY_PER_RECORD_BYTES = 600


def send_all(
    connection: Connection, topic: str, records: Iterable[Record], partitions: int | None = None
) -> int:
    """Blocks until all replicas in sync have every record, and gives their number.

    `partitions` is for a topic that must be created. Records leave as `records` yields them.
    """
    with topics.administering(connection) as admin:
        partition_count = ensure_topic(admin, topic, partitions)
    config = connection.config(
        "producer",
        batch_size=128 << 10,
        linger_ms=50,
        request_timeout_ms=15_000,
        delivery_timeout_ms=60_000,
        reconnect_backoff_max_ms=1000,
    )
    fixed = {"acks": "all", "enable_idempotence": True, "allow_auto_create_topics": False}
    deliveries = _Deliveries(config["delivery_timeout_ms"] / 1000 + 5)
    try:
        producer = KafkaProducer(**config, **fixed, metrics_enabled=False)
        try:
            _send(producer, topic, partition_count, records, deliveries)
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
    """Records that are on their way, oldest first, and what became of the others."""

    def __init__(self, timeout_s: float) -> None:
        self.confirmed = 0
        self._timeout_s = timeout_s
        self._waiting: deque[tuple[Any, int]] = deque()
        self._waiting_bytes = 0
        self._unconfirmed = 0
        self._failure: BaseException | None = None

    def add(self, future: Any, size_bytes: int) -> None:
        waiting = self._waiting
        waiting.append((future, size_bytes))
        self._waiting_bytes += size_bytes
        while waiting and (waiting[0][0].is_done or self._waiting_bytes > MAX_UNCONFIRMED_BYTES):
            self._settle_oldest(self._timeout_s)
            self.raise_failure()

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
        future = self._waiting[0][0]
        if not future.is_done:
            with suppress(errors.KafkaError):
                future.get(timeout_s)
        self._waiting_bytes -= self._waiting.popleft()[1]
        if future.succeeded():
            self.confirmed += 1
        else:
            self._unconfirmed += 1
            self._failure = self._failure or future.exception or errors.KafkaTimeoutError()


def _send(
    producer: KafkaProducer,
    topic: str,
    partition_count: int,
    records: Iterable[Record],
    deliveries: _Deliveries,
) -> None:
    @lru_cache(maxsize=4096)
    def partition_of(key: bytes) -> int:
        return int(murmur2(key) & 0x7FFFFFFF) % partition_count  # As Java's producer.

    for index, (key, value) in enumerate(records):
        # In turn, record by record, so that the partitions' event times advance together.
        partition = index % partition_count if key is None else partition_of(key)
        future = producer.send(topic, value, key, None, partition)
        deliveries.add(future, len(value) + len(key or b"") + _MEMORY_PER_RECORD_BYTES)
