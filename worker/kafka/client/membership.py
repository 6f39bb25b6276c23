"""A stage's place in its consumer group. It only says what we own; a Reader does the fetching."""

import time
from typing import Any, NamedTuple

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition

from worker.kafka.client.connection import Connection
from worker.kafka.client.failures import Rebalance, RetriableFailure
from worker.kafka.client.reader import KeepAlive
from worker.kafka.patches import joining

_MAX_POLL_INTERVAL_S = 60
_NO_COORDINATOR_LIMIT_S = 5.0


class Assignment(NamedTuple):
    """What one generation of the group gave us. Brokers refuse its commits once it has passed."""

    partitions: list[int]
    member: Any


class Membership:
    def __init__(self, connection: Connection, group: str, topic: str) -> None:
        tunable = connection.config(
            "consumer",
            # The least that brokers allow by default: a dead worker's share waits this long.
            session_timeout_ms=6000,
            heartbeat_interval_ms=1000,
            max_poll_interval_ms=_MAX_POLL_INTERVAL_S * 1000,
            request_timeout_ms=10_000,
            reconnect_backoff_max_ms=2000,
            # Added partitions are noticed this soon.
            metadata_max_age_ms=5000,
        )
        # It never fetches, but the library would refuse a wait longer than a request's timeout.
        tunable.pop("fetch_max_wait_ms", None)
        fixed = {"enable_auto_commit": False, "allow_auto_create_topics": False}
        self._consumer = KafkaConsumer(
            topic, **tunable | fixed, group_id=group, metrics_enabled=False
        )
        self._coordinator_seen_at_s = time.monotonic()

    def close(self) -> None:
        """Leaves the group, so that the others take over at once."""
        self._consumer.close(autocommit=False, timeout_ms=2000)

    def join(self, keep_alive: KeepAlive) -> Assignment:
        """Blocks until every member has joined, or has been given up on."""
        self._coordinator_seen_at_s = time.monotonic()
        joined = joining.start_joining(self._consumer, _MAX_POLL_INTERVAL_S + 15)
        while not joined.is_done:
            keep_alive()
            self._require_coordinator()
            time.sleep(0.02)
        if joined.failed():
            raise joined.exception
        member = self._consumer.group_metadata()
        # An evicted member's generation is -1, which brokers would accept with no fencing.
        if not joined.value or member.generation_id < 1 or not member.member_id:
            raise RetriableFailure("the group did not settle")
        return Assignment(sorted(each.partition for each in self._consumer.assignment()), member)

    def commit(self, partition: TopicPartition, offset: int, metadata: str) -> None:
        """Outside any transaction. Blocks for some seconds at most. An evicted member's fails."""
        offsets = {partition: OffsetAndMetadata(offset, metadata, -1)}
        self._consumer.commit(offsets, timeout_ms=_NO_COORDINATOR_LIMIT_S * 1000)

    def stay(self) -> None:
        """Never blocks. A member that does not call this for a minute leaves the group."""
        joining.keep_heartbeats_going(self._consumer)

    def check(self) -> None:
        """Never blocks. Raises Rebalance once the last assignment is ending or has ended."""
        self.stay()
        if joining.must_rejoin(self._consumer):
            raise Rebalance
        self._require_coordinator()

    def _require_coordinator(self) -> None:
        if joining.has_coordinator(self._consumer):
            self._coordinator_seen_at_s = time.monotonic()
        elif time.monotonic() - self._coordinator_seen_at_s > _NO_COORDINATOR_LIMIT_S:
            raise RetriableFailure("the group's coordinator cannot be reached")
