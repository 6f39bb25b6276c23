"""Makes a consumer yield whole fetches, undecoded, and tell how long each took."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import Fetcher

from worker.kafka.clocks import steady_ms
from worker.kafka.patches import throttling
from worker.kafka.patches.targets import Targets

TARGETS: Targets = {
    KafkaConsumer: "_client _fetcher",
    Fetcher: (
        "PartitionRecords _handle_fetch_response _parse_fetched_data _select_read_replica "
        "_subscriptions config"
    ),
}


@dataclass(frozen=True)
class RawFetch:
    """One partition's share of a fetch response, undecoded."""

    partition: Any
    offset: int
    data: bytes | memoryview
    # (producer id, first offset) of each aborted transaction.
    aborted: list[tuple[int, int]]
    stable_end: int
    # When the request left, by the steady clock: the response is no older than this.
    asked_at_ms: int


Unpack = Callable[[RawFetch], tuple[object, int, int]]
"""Gives what `poll()` should yield for a fetch, the next offset and the last leader epoch."""


OnAnswer = Callable[[int, float, bool], None]
"""Is told, on the I/O thread, an answer's bytes, the seconds it took, and if it was throttled."""


def yield_whole_fetches(
    consumer: KafkaConsumer, unpack: Unpack, on_answer: OnAnswer = lambda *_: None
) -> None:
    """Make `poll()` yield one item for each partition fetched, empty ones too, not each record."""
    consumer._fetcher.__class__ = WholeFetcher
    consumer._fetcher.unpack = unpack
    consumer._fetcher.on_answer = on_answer
    consumer._fetcher.asked_at_ms = {}


def set_fetch_wait(consumer: KafkaConsumer, wait_ms: int) -> None:
    consumer._fetcher.config["fetch_max_wait_ms"] = wait_ms


def set_fetch_size(consumer: KafkaConsumer, size_bytes: int) -> None:
    consumer._fetcher.config["fetch_max_bytes"] = size_bytes


def set_partition_fetch_size(consumer: KafkaConsumer, size_bytes: int) -> None:
    consumer._fetcher.config["max_partition_fetch_bytes"] = size_bytes


def with_busy_broker(
    consumer: KafkaConsumer, partitions: Iterable[TopicPartition]
) -> set[TopicPartition]:
    """Those whose broker has asked us to wait, or is in the middle of an answer."""
    if not (busy := throttling.busy_brokers(consumer)):
        return set()
    return {each for each in partitions if consumer._fetcher._select_read_replica(each) in busy}


class WholeFetcher(Fetcher):  # type: ignore[misc]
    def _handle_fetch_response(
        self, node_id: int, offsets: Mapping[Any, int], sent_at_s: float, response: Any
    ) -> None:
        took_s = time.monotonic() - sent_at_s
        self.asked_at_ms.update(dict.fromkeys(offsets, steady_ms() - int(took_s * 1000)))
        size_bytes = sum(
            len(each.records or b"") for topic in response.responses for each in topic.partitions
        )
        self.on_answer(size_bytes, took_s, response.throttle_time_ms > 0)
        super()._handle_fetch_response(node_id, offsets, sent_at_s, response)

    def _parse_fetched_data(self, completed: Any) -> Any:
        self.parsing = completed.partition_data
        return super()._parse_fetched_data(completed)

    def PartitionRecords(self, offset: int, partition: Any, _records: Any, **hooks: Any) -> Any:
        answer = self.parsing
        fetch = RawFetch(
            partition,
            offset,
            answer.records or b"",
            [(each.producer_id, each.first_offset) for each in answer.aborted_transactions or ()],
            answer.last_stable_offset,
            self.asked_at_ms[partition],
        )
        known_epoch = self._subscriptions.assignment[partition].position.leader_epoch
        return _WholeFetch(fetch, self.unpack, known_epoch, hooks["on_drain"])


class _WholeFetch:
    """Stands where the library keeps a fetch's record iterator."""

    def __init__(
        self, fetch: RawFetch, unpack: Unpack, known_epoch: int, on_drain: Callable[[Any], None]
    ) -> None:
        self.topic_partition = fetch.partition
        self.next_fetch_offset = fetch.offset
        self.bytes_read = len(fetch.data)
        self._item, self._end, epoch = unpack(fetch)
        self.leader_epoch = epoch if epoch >= 0 else known_epoch
        self._on_drain = on_drain

    def __bool__(self) -> bool:
        return self._item is not None

    def take(self, _limit: int) -> list[object]:
        item, self.next_fetch_offset = self._item, self._end
        self.drain()
        return [item]

    def drain(self) -> None:
        self._item = None
        self._on_drain(self)
