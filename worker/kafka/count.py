"""The count stage: reduces its input partitions to tallies, and commits those with its rejects.

It keeps no state of its own. It follows shard 0's tallies for the ledger, which says where to
resume and how far in event time the other workers have come.
"""

import logging
import time
from contextlib import closing

from kafka import TopicPartition

from worker.engine.ledger import Ledger, Statement, added_up
from worker.errors import ThetaError
from worker.formats import blocks
from worker.formats.batches import CorruptBatch, Records
from worker.formats.reasons import count_reasons
from worker.formats.records import RecordReader
from worker.formats.registry import Registry, RegistryDown
from worker.formats.tallier import Tallied
from worker.kafka import resume
from worker.kafka.failures import Rebalance, Stopping
from worker.kafka.intake import Intake
from worker.kafka.progress import Progress, too_far_ahead
from worker.kafka.readability import Readability
from worker.kafka.reader import Fetch, Reader
from worker.kafka.stage import Context, Stage, Term, wall_ms
from worker.kafka.writer import Outgoing

log = logging.getLogger(__name__)

_COMMIT_EVERY_S, _BACKLOG_COMMIT_EVERY_S = 0.25, 1.0
# Fetching as fast as single records come would cost more than counting them.
_GATHER_S = 0.05
_REFETCH_S = 0.02
# Ticks close on fresh word that a partition is still empty; with none open, that can wait.
_FETCH_WAIT_MS, _PAUSED_FETCH_WAIT_MS = 250, 900
_REGISTRY_RETRY_S = 1.0


class CountStage(Stage):
    def __init__(self, context: Context) -> None:
        job = context.job
        super().__init__(context, "count", job.group, job.topic, context.board.count)
        self._registry = Registry(job.schema_registry) if job.schema_registry else None

    def run(self) -> None:
        try:
            super().run()
        finally:
            self.context.count_has_ended.set()

    def work(self, term: Term) -> None:
        job = self.context.job
        with term.restorer() as restorer:
            ledger, tallies_offset = restorer.ledger(as_owner=bool(term.partitions))
        resume.require_no_forgotten_past(term.admin, ledger, job)
        resume.require_same_meaning(ledger, job, term.layout)
        log.info("count stage: partitions %s of %s", term.partitions, job.topic)
        _Loop(term, ledger, RecordReader(job.reading, self._registry)).run(tallies_offset)


class _Loop:
    def __init__(self, term: Term, ledger: Ledger, records: RecordReader) -> None:
        self._term, self._ledger, self._records = term, ledger, records
        self._job, self._board = term.context.job, term.context.board
        self._readability = Readability(records.advice)
        self._intake = Intake(term.layout.rejects)
        self._committed_at_s = 0.0
        self._is_holding_back = self._has_committed_records = False
        starts = resume.resume_offsets(term.admin, ledger, self._job, term.layout, term.partitions)
        self._progress = {
            TopicPartition(self._job.topic, number): Progress(number, expected, start, wall_ms())
            for number, (expected, start) in starts.items()
        }

    def run(self, tallies_offset: int) -> None:
        term, job = self._term, self._job
        reader = Reader(
            term.context.connection,
            gaps_of=lambda p: job.gaps.of_partition(p.partition) if p in self._progress else (),
        )
        term.exits.enter_context(closing(reader))
        reader.start_at(
            {partition: progress.offset for partition, progress in self._progress.items()}
            | {TopicPartition(job.names.tallies, 0): tallies_offset}
        )
        term.start_running()
        try:
            while True:
                term.pulse()
                self._turn(reader)
        except (Stopping, Rebalance):
            if any(each.offset != each.committed_offset for each in self._progress.values()):
                self._commit()
            raise

    def _turn(self, reader: Reader) -> None:
        term, clock = self._term, self._ledger.clock
        reader.set_wait(_PAUSED_FETCH_WAIT_MS if clock.paused else _FETCH_WAIT_MS)
        fetches = reader.poll(self._wait_s())
        if not self._intake.records and any(
            each.partition in self._progress and each.has_records for each in fetches
        ):
            # That fetch left before the last commit. What came meanwhile belongs in this one.
            fetches += reader.poll(_REFETCH_S)
        for fetch in fetches:
            if fetch.partition in self._progress:
                self._count(fetch)
            else:
                self._follow_ledger(fetch)
        term.vitals.lag_records = {p.partition: p.lag_records for p in self._progress.values()}
        if self._wait_s() == 0:
            self._commit()
        elif self._intake.records and self._is_caught_up():
            time.sleep(min(self._wait_s(), _GATHER_S))
        ahead = too_far_ahead(self._progress.values(), clock)
        if ahead or self._is_holding_back:
            reader.hold_back({TopicPartition(self._job.topic, number) for number in ahead})
        self._is_holding_back = bool(ahead)
        if term.has_counted_to_end(self._ledger):
            term.note_finished()

    def _is_caught_up(self) -> bool:
        return not any(progress.lag_records for progress in self._progress.values())

    def _wait_s(self) -> float:
        """How long until a commit is due, or until it is worth looking again."""
        now_ms, clock = wall_ms(), self._ledger.clock
        if not any(progress.has_news(clock, now_ms) for progress in self._progress.values()):
            return _BACKLOG_COMMIT_EVERY_S
        if not self._intake.records or self._is_holding_back:
            every_s = _COMMIT_EVERY_S
        elif self._is_caught_up():
            every_s = min(self._job.emit_every_s, _COMMIT_EVERY_S)
        else:
            every_s = min(self._job.emit_every_s, _BACKLOG_COMMIT_EVERY_S)
        return max(self._committed_at_s + every_s - time.monotonic(), 0.0)

    def _follow_ledger(self, fetch: Fetch) -> None:
        for record in fetch.records():
            if statement := blocks.decode_statement(record.value):
                self._ledger.enter(statement)

    def _count(self, fetch: Fetch) -> None:
        progress = self._progress[fetch.partition]
        try:
            for records in fetch.batches.records():
                self._count_piece(records, fetch.partition, progress)
                progress.lag_records = max(fetch.stable_end - progress.offset, 0)
                # Within a fetch too, as one of nothing but rejects would not fit a transaction.
                if self._intake.is_full:
                    self._commit()
        except CorruptBatch as error:
            gap = f"{progress.partition}:{error.first_offset}-{error.last_offset}"
            raise ThetaError(
                f"partition {progress.partition} of {self._job.topic}: {error}. "
                f"Go on without its records with --accept-gap {gap}"
            ) from None
        progress.finish(fetch)

    def _count_piece(self, records: Records, source: TopicPartition, progress: Progress) -> None:
        rows_before = self._records.tallier.pending_rows
        tallied = self._tally(records)
        rows = max(self._records.tallier.pending_rows - rows_before, 0)
        reasons = count_reasons(tallied.verdicts)
        self._readability.note(records, tallied.verdicts, reasons)
        self._intake.add(source, records, tallied, reasons, rows)
        progress.advance(int(records.offsets[-1]) + 1, tallied.newest_ms, rows, wall_ms())

    def _tally(self, records: Records) -> Tallied:
        """Waits for as long as the schema registry is down: its records are not at fault."""
        vitals = self._term.vitals
        while True:
            try:
                tallied = self._records.add(
                    records.keys, records.values, records.timestamps_ms, wall_ms()
                )
            except RegistryDown as error:
                if vitals.phase != "waiting":
                    log.warning("%s; waiting for it", error)
                vitals.phase, vitals.trouble = "waiting", str(error)
                self._term.context.stop.wait(_REGISTRY_RETRY_S)
                self._term.pulse()
            else:
                self._term.start_running()
                return tallied

    def _may_commit(self) -> bool:
        """A new group first takes a look at each partition, and sees that it can read them."""
        if self._ledger.started or self._has_committed_records:
            self._readability.watch()
            return True
        progress = self._progress.values()
        if not (self._intake.is_full or all(each.asked_at_ms for each in progress)):
            return False
        has_seen_all = self._job.exit_at_end and self._is_caught_up()
        return self._readability.allows_first_commit(has_seen_all)

    def _commit(self) -> None:
        term, job, board, intake = self._term, self._job, self._board, self._intake
        self._committed_at_s = time.monotonic()
        if not self._may_commit():
            return
        term.require_same_input()
        resume.require_same_meaning(self._ledger, job, term.layout)
        now_ms = wall_ms()
        spans, reports = zip(*(p.close_span(now_ms) for p in self._progress.values()), strict=True)
        statement = Statement(
            frozen=term.layout.frozen,
            partition_count=term.layout.source.partition_count,
            sent_at_ms=now_ms,
            newest_ms=intake.newest_ms,
            spans=spans,
            reports=reports,
            rejected=dict(intake.rejected),
            skipped=dict(intake.skipped),
            replaces_topic_id=resume.replaced_topic_id(self._ledger, job, term.layout),
        )
        tallies = [
            Outgoing(job.names.tallies, shard, None, block)
            for shard, block in blocks.encode_for_shards(statement, self._records.tallier.take())
        ]
        offsets = {partition: each.offset for partition, each in self._progress.items()}
        term.commit(tallies + intake.rejects.outgoing(), offsets)
        self._has_committed_records |= intake.records > 0
        board.records += intake.records
        board.rejected = added_up(dict(board.rejected), intake.rejected)
        board.skipped = added_up(dict(board.skipped), intake.skipped)
        self._intake = Intake(term.layout.rejects)
