"""Makes a fetch of many partitions cost what has changed.

In a fetch session (KIP-227) a request names only the partitions whose offsets have moved, and an
answer only those with news. The library still works out every partition's request at each poll.
Here it does so only while something is amiss, and for a moment after.
"""

import time
from collections import deque
from collections.abc import Mapping
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import Fetcher, FetchSessionHandler

from worker.kafka.patches.fetching import WholeFetcher
from worker.kafka.patches.targets import Targets

TARGETS: Targets = {
    Fetcher: (
        "_completed_fetches _create_fetch_requests "
        "_fetchable_partitions _handle_fetch_error _nodes_with_pending_fetch_requests "
        "_session_handlers fetch_records"
    ),
    FetchSessionHandler: "next_metadata session_partitions",
}

_SETTLES_IN_S = 2.0


class Sessions:
    """For a consumer that already yields whole fetches."""

    def __init__(self, consumer: KafkaConsumer) -> None:
        self._consumer, self._fetcher = consumer, consumer._fetcher
        self._fetcher.__class__ = _SessionFetcher
        self._fetcher.config["enable_incremental_fetch_sessions"] = True
        self._fetcher.answered, self._fetcher.left_out = {}, deque()
        self.expect(0)

    def expect(self, partition_count: int) -> None:
        """Call it when partitions are assigned, moved, paused or resumed, with those to fetch."""
        self._fetcher.partition_count = partition_count
        self._fetcher.unsettle()

    def poll(self, timeout_s: float) -> dict[TopicPartition, list[Any]]:
        """Once settled, it returns with a broker's answer even if that is empty."""
        if self._fetcher.is_settled():
            return dict(self._fetcher.fetch_records(timeout_ms=timeout_s * 1000)[0])
        return dict(self._consumer.poll(timeout_ms=timeout_s * 1000))

    def take_unchanged(self) -> dict[TopicPartition, int]:
        """The partitions that answers left out, and when those were asked for."""
        unchanged: dict[TopicPartition, int] = {}
        while self._fetcher.left_out:
            unchanged |= self._fetcher.left_out.popleft()
        return unchanged


class _SessionFetcher(WholeFetcher):
    # By broker: the partitions of its last answer, which are the only ones that can have moved.
    answered: dict[int, list[TopicPartition]]
    left_out: deque[dict[TopicPartition, int]]
    partition_count: int
    _only: list[TopicPartition] | None = None

    def unsettle(self) -> None:
        self._settled_at_s = time.monotonic() + _SETTLES_IN_S

    def is_settled(self) -> bool:
        """Every partition is in a session, and no broker has complained of late."""
        sessions = list(self._session_handlers.values())
        return (
            time.monotonic() >= self._settled_at_s
            and not any(each.next_metadata.is_full for each in sessions)
            and sum(len(each.session_partitions) for each in sessions) == self.partition_count
        )

    def _fetchable_partitions(self) -> Any:
        return super()._fetchable_partitions() if self._only is None else self._only

    def _create_fetch_requests(self) -> Any:
        sessions, pending = self._session_handlers, self._nodes_with_pending_fetch_requests
        if not self.is_settled():
            requests = super()._create_fetch_requests()
            if not self._completed_fetches:
                # These brokers lead none of the partitions now.
                for node in sessions.keys() - pending - requests.keys():
                    del sessions[node]
            return requests
        if self._completed_fetches:
            return {}
        # The library takes what it is not shown as partitions to forget, so it is shown an empty
        # session. It asks no broker for nothing, so each gets at least one partition.
        whole = {node: sessions[node].session_partitions for node in sessions.keys() - pending}
        self._only = []
        for node, partitions in whole.items():
            self._only += self.answered.get(node) or [next(iter(partitions))]
            sessions[node].session_partitions = {}
        try:
            requests = super()._create_fetch_requests()
        finally:
            self._only = None
            for node, partitions in whole.items():
                partitions.update(sessions[node].session_partitions)
                sessions[node].session_partitions = partitions
        if requests.keys() != whole.keys():
            self.unsettle()
        return {
            node: (request, _offsets_of(sessions[node].session_partitions))
            for node, (request, _) in requests.items()
        }

    def _handle_fetch_response(
        self, node_id: int, offsets: Mapping[Any, int], sent_at_s: float, response: Any
    ) -> None:
        super()._handle_fetch_response(node_id, offsets, sent_at_s, response)
        answered = self.answered[node_id] = [
            TopicPartition(topic.topic, each.partition_index)
            for topic in response.responses
            for each in topic.partitions
        ]
        # A broker that enforces a quota leaves out partitions that do have news.
        if response.error_code or response.throttle_time_ms:
            self.unsettle()
        else:
            asked_at_ms = self.asked_at_ms[next(iter(offsets))]
            self.left_out.append(dict.fromkeys(offsets.keys() - answered, asked_at_ms))

    def _handle_fetch_error(self, node_id: int, exception: Exception) -> None:
        self.unsettle()
        super()._handle_fetch_error(node_id, exception)

    def _parse_fetched_data(self, completed: Any) -> Any:
        parsed = super()._parse_fetched_data(completed)
        if parsed is None or completed.partition_data.preferred_read_replica not in (None, -1):
            self.unsettle()
        return parsed


def _offsets_of(partitions: Mapping[TopicPartition, Any]) -> dict[TopicPartition, int]:
    return {partition: asked.fetch_offset for partition, asked in partitions.items()}
