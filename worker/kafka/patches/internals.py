"""Our uses of kafka-python's private API, but for dialing.py, locking.py and receiving.py."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import google_crc32c
from kafka import KafkaConsumer, KafkaProducer
from kafka.consumer.fetcher import Fetcher
from kafka.errors import KafkaError, KafkaTimeoutError
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch
from kafka.record import MemoryRecordsBuilder, default_records


def install() -> None:
    """Give the producer a compiled CRC: its own runs in pure Python, at a few MB a second."""
    default_records.calc_crc32c = lambda data: google_crc32c.value(bytes(data))


@dataclass(frozen=True)
class RawFetch:
    """One partition's share of a fetch response, undecoded."""

    partition: Any
    offset: int
    data: bytes
    # (producer id, first offset) of each aborted transaction.
    aborted: list[tuple[int, int]]
    stable_end: int
    # When the request left, by the wall clock: the response is no older than this.
    asked_at_ms: int


Unpack = Callable[[RawFetch], tuple[object, int, int]]
"""Gives what `poll()` should yield for a fetch, the next offset and the last leader epoch."""


def yield_whole_fetches(consumer: KafkaConsumer, unpack: Unpack) -> None:
    """Make `poll()` yield one item for each partition fetched, empty ones too, not each record."""
    consumer._fetcher.__class__ = _WholeFetcher
    consumer._fetcher.unpack = unpack
    consumer._fetcher.asked_at_ms = {}


def set_fetch_wait(consumer: KafkaConsumer, wait_ms: int) -> None:
    consumer._fetcher.config["fetch_max_wait_ms"] = wait_ms


class _WholeFetcher(Fetcher):  # type: ignore[misc]
    def _handle_fetch_response(
        self, node_id: int, offsets: Mapping[Any, int], sent_at_s: float, response: Any
    ) -> None:
        asked_at_ms = int((time.time() - (time.monotonic() - sent_at_s)) * 1000)
        self.asked_at_ms.update(dict.fromkeys(offsets, asked_at_ms))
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


def start_joining(consumer: KafkaConsumer, timeout_s: float) -> Any:
    """Join the group on the I/O thread. The future's value is False if that timed out.

    `poll()` throws away a join that ends between two calls, and one that new partitions set off
    can stick with heartbeats off. A join that is asked for and runs in one piece does neither.
    """
    manager, coordinator = consumer._manager, consumer._coordinator

    async def join() -> Any:
        # The leader assigns the partitions that its metadata shows.
        await manager.wait_for(consumer._cluster.request_update(), timeout_s * 1000)
        coordinator.heartbeat.poll()
        coordinator.request_rejoin()
        return await coordinator.ensure_active_group_async(timeout_s * 1000)

    return manager.call_soon(join)


def must_rejoin(consumer: KafkaConsumer) -> bool:
    """Tell the group that we are alive, without fetching or joining. Never blocks."""
    coordinator = consumer._coordinator
    coordinator.poll_heartbeat()
    return bool(coordinator.need_rejoin() or not coordinator.stable())


def has_coordinator(consumer: KafkaConsumer) -> bool:
    return consumer._coordinator.coordinator_id is not None


def send_batch(producer: KafkaProducer, partition: Any, count: int, records: memoryview) -> Any:
    """As `send()`, for `count` records that are already encoded. The future is the last one's.

    Should the library split the batch, as it does one that a broker finds too large, that future
    is never done, so no part of it can be lost unnoticed.
    """
    producer.partitions_for(partition.topic)
    producer._transaction_manager.maybe_add_partition_to_transaction(partition)
    now_ms = time.time_ns() // 1_000_000
    # With no room, nothing more is added to it.
    batch = ProducerBatch(
        partition, MemoryRecordsBuilder(2, producer.config["compression_attrs"], 0)
    )
    builder = batch.records._builder
    builder._buffer += records
    builder._first_timestamp = builder._max_timestamp = now_ms
    builder._num_records, builder._last_offset = count, count - 1
    batch.records.skip(count)
    future = FutureRecordMetadata(batch.produce_future, count - 1, now_ms, None, -1, -1, -1)
    accumulator = producer._accumulator
    with accumulator._tp_lock(partition):
        accumulator._batches[partition].append(batch)
        accumulator._incomplete.add(batch)
    return future


def send_offsets(
    producer: KafkaProducer, offsets: Mapping[Any, Any], member: Any, timeout_s: float
) -> None:
    """As the producer's own method, which waits for ever."""
    result = producer._transaction_manager.send_offsets_to_transaction(offsets, member)
    _await(producer, result, timeout_s)


def commit(producer: KafkaProducer, timeout_s: float) -> None:
    """As the producer's own method, which waits for ever."""
    _await(producer, producer._transaction_manager.begin_commit(), timeout_s)


def _await(producer: KafkaProducer, result: Any, timeout_s: float) -> None:
    producer._sender.wakeup()
    if not result.wait(timeout_ms=max(timeout_s, 0) * 1000):
        raise KafkaTimeoutError("no answer within the transaction timeout")


def discard(producer: KafkaProducer) -> None:
    """Close within a second. `close()` flushes first, and stays open if that times out."""
    # An open transaction would stall its readers until it timed out. With none, this raises.
    with suppress(KafkaError):
        _await(producer, producer._transaction_manager.begin_abort(), 1.0)
    producer._unregister_cleanup()
    producer._closed = True
    producer._sender.force_close()
