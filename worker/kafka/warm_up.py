"""Compiles, or loads, the kernels by running a few records through both stages in memory.

A worker does this before it joins its group, so that no other waits for it.
"""

import logging

import numpy as np
from kafka.record.default_records import DefaultRecordBatchBuilder
from numba.core import event

from worker.config.input_settings import InputSettings
from worker.config.watch_settings import TICK_MS, WatchSettings
from worker.count.times.time_fields import rehearse_times
from worker.count.versions.reconciler import Reconciler
from worker.decode.records import RecordReader
from worker.decode.rehearsal import rehearse
from worker.engine.lateness import OutcomeLag
from worker.kafka.wire.batches import index_batches
from worker.kafka.wire.packing import pack
from worker.kernels.texts import Texts
from worker.output import results
from worker.shards.ledger import GroupIdentity, Statement
from worker.shards.partition_time import PartitionTime
from worker.shards.publish_queue import PublishQueue
from worker.shards.shard import Block, Shard
from worker.shards.watermarks import Report
from worker.storage import blocks, version_blocks

log = logging.getLogger(__name__)

_VALUES = [b"1", b'{"outcome": 0, "region": "north", "time": "2020-01-01T00:00:00Z"}', b"?"]


class _Notice(event.Listener):  # type: ignore[misc]
    has_spoken = False

    def on_start(self, _: object) -> None:
        if not self.has_spoken:
            log.info("compiling for this machine, for under a minute; later starts are quick")
        self.has_spoken = True

    def on_end(self, _: object) -> None:
        pass


def warm_up(input_settings: InputSettings, with_avro: bool, with_protobuf: bool = False) -> None:
    RecordReader(input_settings)  # Refuses options that conflict, before the wait.
    with event.install_listener("numba:compile", _Notice()):
        for sample in (
            InputSettings(by=("@key",)),
            InputSettings(by=("region", "@key"), time="time"),
        ):
            _run(sample)
        _run_incident()
        if input_settings.has_versions:
            _run_versions(input_settings.cumulative, has_counts=bool(input_settings.count_fields))
        rehearse_times(input_settings)
        rehearse(input_settings, with_avro, with_protobuf)


def _run(input_settings: InputSettings) -> None:
    batch = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 20)
    for offset, value in enumerate(_VALUES):
        batch.append(offset, offset * 1000, b"key", value, [])
    reader, now_ms = RecordReader(input_settings), 2**42
    for records in index_batches(bytes(batch.build()), 0, []).records():
        tallied = reader.add(records.keys, records.values, records.timestamps_ms, now_ms)
        PartitionTime(now_ms).observe(tallied.times_ms, tallied.verdicts, now_ms)
        OutcomeLag().observe(tallied.times_ms, tallied.ones, tallied.verdicts)
    identity = GroupIdentity("topic", input_settings, 1, "", "", "")
    statement = Statement(identity, 1, now_ms, now_ms, reports=(Report(0, now_ms, True, now_ms),))
    shard = Shard(WatchSettings(above=0.5), 0, 1)
    # The second time, the tallies are late.
    for _, block in list(blocks.encode_for_shards(statement, reader.tallier.take())) * 2:
        shard.merge(blocks.decode(block))
    PublishQueue(shard.streams, 0).notice_changes(0, 0, 0)
    list(pack(shard.streams.table.texts(), results.estimate_texts(shard.view(now_ms).estimates)))


def _run_incident() -> None:
    """Or the first real one would wait while its kernels are compiled."""
    input_settings, now_ms = InputSettings(), 2**41
    values = Texts.of(([b"1"] + [b"0"] * 9) * 500 + [b"1", b"0"] * 2500)
    reader, times_ms = RecordReader(input_settings), now_ms - np.arange(values.size, 0, -1)
    reader.add(Texts.of([None] * values.size), values, times_ms, now_ms)
    identity = GroupIdentity("topic", input_settings, 1, "", "", "")
    statement = Statement(identity, 1, now_ms, now_ms, reports=(Report(0, now_ms, True, now_ms),))
    shard = Shard(WatchSettings(), 0, 1)
    for _, block in blocks.encode_for_shards(statement, reader.tallier.take()):
        shard.merge(blocks.decode(block))


def _run_versions(is_cumulative: bool, has_counts: bool) -> None:
    input_settings = InputSettings(
        positives=("outcome",) * has_counts, total=("n",) * has_counts, by=("region",), id=("id",),
        version_by="at", cumulative=is_cumulative,
    )  # fmt: skip
    reader, reconciler, now_ms = RecordReader(input_settings), Reconciler(input_settings), 2**41
    statement = Statement(GroupIdentity("topic", input_settings, 1, "", "", ""), 1, now_ms, now_ms)
    shard = Shard(WatchSettings(above=0.5), 0, 1)
    # A table's counts are wider once one is large, and its kernels with them.
    for total in (1, 2**32) if has_counts else (1,):
        value = b'{"id": 1, "at": "2020-01-01T00:00:00Z", "outcome": 1, "n": %d}' % total
        reader.add(Texts.of([None]), Texts.of([value]), np.array([now_ms]), now_ms)
        for _, block in version_blocks.encode_for_id_shards(
            statement, reader.tallier.take_versions()
        ):
            reconciler.add(reconciler.table.numbered(version_blocks.decode(block)[1]), TICK_MS)
        reconciler.table.load(reconciler.table.export(np.arange(1)))
        shard.merge(Block(statement, reconciler.take()))
    reconciler.table.keep(np.zeros(1, np.bool_))
