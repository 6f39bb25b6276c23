"""The count stage: reduces its input partitions to tallies, and commits those with its rejects.

It keeps no state of its own. It follows shard 0's tallies for the ledger, which says where to
resume and how far in event time the other workers have come. With --id or --cumulative it writes
versions for the id stage in place of tallies, and its ledger is that of id shard 0.
"""

import logging
from collections.abc import Sequence
from contextlib import closing

from kafka import TopicPartition

from worker.decode.decoded import Decoded
from worker.decode.record_fields import Messages
from worker.decode.records import RecordReader
from worker.decode.registry.client import Registry, RegistryDown
from worker.errors import ThetaError
from worker.kafka.client import topics
from worker.kafka.client.failures import Rebalance, Stopping
from worker.kafka.client.reader import Fetch, Reader
from worker.kafka.client.writer import Outgoing
from worker.kafka.clocks import steady_ms, wall_ms
from worker.kafka.stages.count import resume
from worker.kafka.stages.count.cadence import Cadence
from worker.kafka.stages.count.intake import Intake
from worker.kafka.stages.count.positions import (
    Position,
    are_abreast,
    close_spans,
    have_news,
    too_far_ahead,
)
from worker.kafka.stages.count.readability import Readability
from worker.kafka.stages.id_log import IdLog
from worker.kafka.stages.stage import Context, Stage, StageRun
from worker.kafka.wire.batches import CorruptBatch, Records
from worker.shards.ledger import Ledger, Statement, added_up
from worker.storage import blocks, version_blocks

log = logging.getLogger(__name__)

_LOOK_AGAIN_S = 1.0
_REFETCH_S = 0.02
# Ticks close on fresh word that a partition is still empty; with none open, that can wait.
_FETCH_WAIT_MS, _PAUSED_FETCH_WAIT_MS = 250, 900
_REGISTRY_RETRY_S = 1.0
# A guess, for holding back. How many tallies they make is known only to their id shards.
_VERSIONS_PER_TALLY = 4


class CountStage(Stage):
    def __init__(self, context: Context) -> None:
        monitor = context.monitor
        super().__init__(
            context, "count", monitor.group, monitor.topic, context.worker_status.count
        )
        url = monitor.schema_registry
        self._registry = (
            Registry(url, monitor.topic, context.connection.registry_login()) if url else None
        )
        self._messages = Messages.of(monitor)

    def run(self) -> None:
        try:
            super().run()
        finally:
            context = self.context
            has_versions = context.monitor.input_settings.has_versions
            (context.versions_have_ended if has_versions else context.count_has_ended).set()

    def work(self, run: StageRun) -> None:
        monitor = self.context.monitor
        followed = self._restore(run)
        ledger, _ = followed[TopicPartition(monitor.names.counted, 0)]
        resume.require_no_forgotten_past(run.admin, ledger, monitor)
        resume.require_same_meaning(ledger, monitor, run.group_topics)
        log.info("count stage: partitions %s of %s", run.partitions, monitor.topic)
        ledgers = {partition: ledger for partition, (ledger, _) in followed.items()}
        run.group_topics = resume.with_kept_groupings(ledger, monitor, run.group_topics)
        input_settings = run.group_topics.identity.input_settings
        records = RecordReader(input_settings, self._registry, messages=self._messages)
        loop = _Loop(run, ledgers, records)
        loop.run({partition: offset for partition, (_, offset) in followed.items()})

    def _restore(self, run: StageRun) -> dict[TopicPartition, tuple[Ledger, int]]:
        """The partitions to follow, each with its ledger and the offset after that."""
        monitor, is_owner = self.context.monitor, bool(run.partitions)
        tallies = TopicPartition(monitor.names.tallies, 0)
        with closing(
            IdLog(self.context.connection, run.admin, monitor.names, run.keep_alive)
        ) as ids:
            if not monitor.input_settings.has_versions:
                return {tallies: ids.ledger(is_owner)}
            merged = ids.ledger(as_owner=False)
            counted = ids.counted(is_owner, merged[0])
        return {tallies: merged, TopicPartition(monitor.names.versions, 0): counted}


class _Loop:
    def __init__(
        self, run: StageRun, ledgers: dict[TopicPartition, Ledger], records: RecordReader
    ) -> None:
        self._run, self._ledgers, self._records = run, ledgers, records
        self._monitor, self._worker_status = run.context.monitor, run.context.worker_status
        # What has been counted, and what of it has reached the shards. Without ids they are one.
        self._ledger = ledger = ledgers[TopicPartition(self._monitor.names.counted, 0)]
        self._merged = ledgers[TopicPartition(self._monitor.names.tallies, 0)]
        self._readability = Readability(records)
        # How many times smaller than its intake the last full commit was.
        self._compression = 1.0
        self._intake = self._new_intake()
        self._cadence = Cadence(self._monitor.emit_every_s, is_hurried=self._monitor.exit_at_end)
        self._has_committed_records = False
        self._judged_records = 0
        self._held_back: set[int] = set()
        starts = resume.resume_offsets(
            run.admin, ledger, self._monitor, run.group_topics, run.partitions
        )
        self._positions = {
            TopicPartition(self._monitor.topic, number): Position(
                number, expected, start, steady_ms()
            )
            for number, (expected, start) in starts.items()
        }
        # On a slow link, the first fetch would tell of the lag only much later.
        for partition, end in topics.stable_ends(run.admin, list(self._positions)).items():
            position = self._positions[partition]
            position.lag_records = max(end - position.offset, 0)
        self._post_lag()

    def run(self, followed_offsets: dict[TopicPartition, int]) -> None:
        run = self._run
        reader = Reader(
            run.context.connection,
            gaps_of=self._accepted_gaps,
            with_sessions=len(self._positions) >= topics.MANY_PARTITIONS,
            spares_memory=self._monitor.input_settings.has_versions,
        )
        run.exits.enter_context(closing(reader))
        reader.start_at(
            {partition: position.offset for partition, position in self._positions.items()}
            | followed_offsets
        )
        run.start_running()
        try:
            while True:
                run.keep_alive()
                self._turn(reader)
        except (Stopping, Rebalance):
            if self._has_uncommitted():
                self._commit()
            raise

    def _turn(self, reader: Reader) -> None:
        reader.set_wait(_PAUSED_FETCH_WAIT_MS if self._ledger.clock.paused else _FETCH_WAIT_MS)
        self._fetch(reader, self._wait_s())
        if self._wait_s() == 0:
            if self._intake.account.records:
                # That fetch left long ago. What came meanwhile belongs in this commit.
                self._fetch(reader, _REFETCH_S)
            self._commit()
        elif self._intake.account.records and self._is_caught_up():
            self._run.context.stop.wait(self._cadence.gather_s())
        self._hold_back_those_ahead(reader)
        if self._has_nothing_to_do():
            self._run.note_progress()
        if self._run.has_counted_to_end(self._ledger):
            self._run.note_finished()

    def _fetch(self, reader: Reader, wait_s: float) -> None:
        for fetch in reader.poll(wait_s):
            if fetch.partition in self._positions:
                self._cadence.fetched_bytes += fetch.size_bytes
                self._count(fetch)
            else:
                self._follow_ledger(fetch)
        for partition in reader.unchanged.keys() & self._positions.keys():
            self._positions[partition].asked_at_ms = reader.unchanged[partition]
        self._post_lag()

    def _hold_back_those_ahead(self, reader: Reader) -> None:
        watermark_ms = self._merged.clock.watermark_ms
        ahead = too_far_ahead(self._positions.values(), self._ledger.clock, watermark_ms)
        if ahead != self._held_back:
            reader.hold_back({TopicPartition(self._monitor.topic, number) for number in ahead})
            self._held_back = ahead

    def _accepted_gaps(self, partition: TopicPartition) -> Sequence[tuple[int, int]]:
        is_input = partition in self._positions
        return self._monitor.gaps.of_partition(partition.partition) if is_input else ()

    def _new_intake(self) -> Intake:
        budget_bytes = self._run.pace.budget_bytes * self._compression
        has_versions = self._monitor.input_settings.has_versions
        return Intake(self._run.group_topics.rejects, budget_bytes, has_versions)

    def _post_lag(self) -> None:
        positions = self._positions.values()
        self._run.status.lag_records = {each.partition: each.lag_records for each in positions}

    def _has_uncommitted(self) -> bool:
        return any(each.offset != each.committed_offset for each in self._positions.values())

    def _has_nothing_to_do(self) -> bool:
        """All that it may read is committed, and so is its first report of each partition."""
        return not self._has_uncommitted() and all(
            each.reported_idle is not None
            and (not each.lag_records or each.partition in self._held_back)
            for each in self._positions.values()
        )

    def _is_caught_up(self) -> bool:
        return not any(position.lag_records for position in self._positions.values())

    def _wait_s(self) -> float:
        """How long until a commit is due, or until it is worth looking again."""
        has_records = self._intake.account.records > 0
        if not (
            has_records or have_news(self._positions.values(), self._ledger.clock, steady_ms())
        ):
            return _LOOK_AGAIN_S
        return self._cadence.wait_s(has_records and not self._held_back, self._is_caught_up())

    def _follow_ledger(self, fetch: Fetch) -> None:
        for record in fetch.records():
            if statement := blocks.decode_statement(record.value):
                self._ledgers[fetch.partition].enter(statement)

    def _count(self, fetch: Fetch) -> None:
        position = self._positions[fetch.partition]
        try:
            for records in fetch.batches.records():
                self._count_piece(records, fetch.partition, position)
                position.lag_records = max(fetch.stable_end - position.offset, 0)
                # Within a fetch too, as one of nothing but rejects would not fit a transaction.
                if self._intake.is_full:
                    self._commit()
        except CorruptBatch as error:
            gap = f"{position.partition}:{error.first_offset}-{error.last_offset}"
            raise ThetaError(
                f"partition {position.partition} of {self._monitor.topic}: {error}. "
                f"Go on without its records with --accept-gap {gap}"
            ) from None
        position.finish(fetch)

    def _count_piece(self, records: Records, source: TopicPartition, position: Position) -> None:
        rows_before = self._records.tallier.pending_rows
        if versions := self._records.tallier.versions:
            versions.partition = source.partition
        decoded = self._decode(records)
        records = records.take(decoded.sources)
        tallied = self._records.tally(decoded, records.timestamps_ms, wall_ms())
        rows = max(self._records.tallier.pending_rows - rows_before, 0)
        reasons = self._intake.add(source, records, tallied, rows)
        self._readability.note(records, tallied.verdicts, reasons)
        open_rows = -(-rows // _VERSIONS_PER_TALLY) if versions else rows
        position.note_piece(int(records.offsets[-1]) + 1, tallied, open_rows, steady_ms())

    def _decode(self, records: Records) -> Decoded:
        """Waits for as long as the schema registry is down: its records are not at fault."""
        status = self._run.status
        while True:
            try:
                decoded = self._records.read(records.keys, records.values, records.headers)
            except RegistryDown as error:
                if status.phase != "waiting":
                    log.warning("%s; waiting for it", error)
                status.phase = "waiting"
                self._run.context.stop.wait(_REGISTRY_RETRY_S)
                self._run.keep_alive()
            else:
                if status.phase == "waiting":
                    self._run.start_running()
                return decoded

    def _may_commit(self) -> bool:
        """A new group first takes a look at each partition, and sees that it can read them."""
        if self._ledger.started or self._has_committed_records:
            self._readability.watch()
            return True
        positions = self._positions.values()
        if not (self._intake.is_full or all(each.asked_at_ms for each in positions)):
            return False
        is_caught_up, records = self._is_caught_up(), self._intake.account.records
        has_seen_all = self._monitor.exit_at_end and is_caught_up
        if self._readability.allows_first_commit(has_seen_all, is_caught_up, self._intake.is_full):
            return True
        # Reading on, or waiting, for records to judge by is no stall.
        if is_caught_up or records > self._judged_records:
            self._run.note_progress()
        self._judged_records = records
        return False

    def _commit(self) -> None:
        self._cadence.note_commit(are_abreast(self._positions.values(), self._ledger.clock))
        if not self._may_commit():
            return
        run, intake = self._run, self._intake
        run.require_same_input()
        resume.require_same_meaning(self._ledger, self._monitor, run.group_topics)
        is_progress = self._has_uncommitted()
        statement, tallier = self._close_statement(), self._records.tallier
        if tallier.versions:
            encoded = version_blocks.encode_for_id_shards(statement, tallier.take_versions())
        else:
            encoded = blocks.encode_for_shards(statement, tallier.take())
        topic = self._monitor.names.counted
        tallies = [Outgoing(topic, shard, None, block) for shard, block in encoded]
        # Every transaction needs some offset, since that is where an evicted worker is refused.
        first, position = next(iter(self._positions.items()))
        offsets = {first: position.offset} | {
            TopicPartition(first.topic, span.partition): span.end for span in statement.spans
        }
        records = tallies + intake.rejects.outgoing()
        run.commit(records, offsets)
        if intake.is_full:
            self._compression = intake.size_bytes / sum(each.size_bytes for each in records)
        if is_progress:
            run.note_progress()
        self._has_committed_records |= intake.account.records > 0
        self._post_committed(intake)
        self._intake = self._new_intake()

    def _close_statement(self) -> Statement:
        """What the commit says of itself. From here on the positions take it as made."""
        group_topics, intake, now_ms = self._run.group_topics, self._intake, steady_ms()
        spans, reports = close_spans(self._positions.values(), now_ms, not self._ledger.started)
        return Statement(
            identity=group_topics.identity,
            partition_count=group_topics.source.partition_count,
            sent_at_ms=now_ms,
            newest_ms=intake.newest_ms,
            spans=spans,
            reports=reports,
            rejected=dict(intake.account.rejected),
            skipped=dict(intake.account.skipped),
            replaces_topic_id=resume.replaced_topic_id(self._ledger, self._monitor, group_topics),
        )

    def _post_committed(self, intake: Intake) -> None:
        worker_status = self._worker_status
        worker_status.records += intake.account.records
        worker_status.rejected = added_up(dict(worker_status.rejected), intake.account.rejected)
        worker_status.skipped = added_up(dict(worker_status.skipped), intake.account.skipped)
        self._post_lag()
