"""Sends batches that are already encoded, and takes a transaction's steps without blocking.

The producer's own methods for those steps wait for ever.
"""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaError
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch
from kafka.producer.record_accumulator import RecordAccumulator
from kafka.producer.sender import Sender
from kafka.producer.transaction_manager import TransactionManager
from kafka.record import MemoryRecordsBuilder
from kafka.record.default_records import DefaultRecordBatchBuilder

from worker.kafka.patches.splitting import RecordFutures
from worker.kafka.patches.targets import Targets

TARGETS: Targets = {
    KafkaProducer: "_accumulator _closed _sender _transaction_manager _unregister_cleanup",
    DefaultRecordBatchBuilder: (
        "_buffer _first_timestamp _last_offset _max_timestamp _maybe_compress _num_records"
    ),
    MemoryRecordsBuilder: "_builder skip",
    ProducerBatch: "_record_futures",
    RecordAccumulator: "_batches _incomplete _tp_lock",
    Sender: "force_close wakeup",
    TransactionManager: (
        "begin_abort begin_commit maybe_add_partition_to_transaction send_offsets_to_transaction"
    ),
}

_ABORT_TIMEOUT_MS = 1000


def add_partitions(producer: KafkaProducer, partitions: Iterable[TopicPartition]) -> None:
    """To the open transaction. Done first, these requests do not queue behind its records."""
    for partition in partitions:
        producer._transaction_manager.maybe_add_partition_to_transaction(partition)


class _GzippedBuilder(DefaultRecordBatchBuilder):  # type: ignore[misc]
    """For records that are compressed already."""

    __slots__ = ()

    def _maybe_compress(self) -> bool:
        return True


def send_batch(
    producer: KafkaProducer,
    partition: TopicPartition,
    count: int,
    records: memoryview,
    is_gzipped: bool = False,
    futures: RecordFutures | None = None,
) -> Any:
    """As `send()`, for `count` records that are already encoded. The future is the last one's.

    The partition must have been added to any transaction. Should the library split the batch, as
    it does one that a broker finds too large, that future is never done, so no part of it can be
    lost unnoticed; unless there are `futures` to follow the parts.
    """
    now_ms = time.time_ns() // 1_000_000
    # With no room, nothing more is added to it.
    batch = ProducerBatch(
        partition, MemoryRecordsBuilder(2, producer.config["compression_attrs"], 0)
    )
    if is_gzipped:
        batch.records._builder = _GzippedBuilder(
            magic=2,
            compression_type=_GzippedBuilder.CODEC_GZIP,
            is_transactional=True,
            producer_id=-1,
            producer_epoch=-1,
            base_sequence=-1,
            batch_size=0,
        )
    builder = batch.records._builder
    builder._buffer += records
    builder._first_timestamp = builder._max_timestamp = now_ms
    builder._num_records, builder._last_offset = count, count - 1
    batch.records.skip(count)
    future = FutureRecordMetadata(batch.produce_future, count - 1, now_ms, None, -1, -1, -1)
    if futures is not None:
        futures.attach(batch, future)
    accumulator = producer._accumulator
    with accumulator._tp_lock(partition):
        accumulator._batches[partition].append(batch)
        accumulator._incomplete.add(batch)
    return future


def wake(producer: KafkaProducer) -> None:
    """Has the batches of `send_batch` leave now."""
    producer._sender.wakeup()


def start_sending_offsets(producer: KafkaProducer, offsets: Mapping[Any, Any], member: Any) -> Any:
    """The result's `wait(timeout_ms)` says whether the step is done, and raises if it failed."""
    result = producer._transaction_manager.send_offsets_to_transaction(offsets, member)
    producer._sender.wakeup()
    return result


def start_commit(producer: KafkaProducer) -> Any:
    """The result is like that of `start_sending_offsets`."""
    result = producer._transaction_manager.begin_commit()
    producer._sender.wakeup()
    return result


def discard(producer: KafkaProducer) -> None:
    """Close within a second. `close()` flushes first, and stays open if that times out."""
    # An open transaction would stall its readers until it timed out. With none, this raises.
    with suppress(KafkaError):
        aborting = producer._transaction_manager.begin_abort()
        producer._sender.wakeup()
        aborting.wait(_ABORT_TIMEOUT_MS)
    producer._unregister_cleanup()
    producer._closed = True
    producer._sender.force_close()
