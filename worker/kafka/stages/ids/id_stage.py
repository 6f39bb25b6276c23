"""The id stage: turns its id shards' versions into tallies, and commits those with its ids."""

import logging
import time
from contextlib import closing

from kafka import TopicPartition
from msgspec import structs

from worker.engine import revisions
from worker.kafka.client import topics
from worker.kafka.client.failures import Rebalance, Stopping
from worker.kafka.client.reader import Fetch, Reader
from worker.kafka.client.writer import Outgoing
from worker.kafka.stages.id_log import IdLog
from worker.kafka.stages.ids.id_notices import IdNotices
from worker.kafka.stages.ids.id_shard import IdShard
from worker.kafka.stages.stage import Context, Stage, StageRun
from worker.kafka.stages.trimming import Trimmer

log = logging.getLogger(__name__)

_POLL_S = 0.5
# A backlog is committed this often. Else each block is passed on at once, or after a moment.
_BACKLOG_COMMIT_EVERY_S, _COMMIT_EVERY_S = 1.0, 0.05
_LAST_VERSIONS_S = 1.0
# Larger commits would save little, and the memory is needed for ids.
_MOST_COMMIT_BYTES = 6 << 20
# Count stages follow id shard 0's versions, so what is deleted was committed this long ago.
_TRIM_EVERY_S = 20.0
# Looking for ids to forget is a pass over all of them, and may take this share of the time.
_FORGETTING_SHARE = 0.05


class IdStage(Stage):
    def __init__(self, context: Context) -> None:
        names = context.monitor.names
        super().__init__(context, "ids", names.id_group, names.versions, context.worker_status.ids)
        self._notices, self._trimmer = IdNotices(context.monitor), Trimmer()

    def run(self) -> None:
        try:
            super().run()
        finally:
            self.context.count_has_ended.set()

    def work(self, run: StageRun) -> None:
        try:
            _Loop(run, self._restore(run), self._notices, self._trimmer).run()
        finally:
            self.context.worker_status.remembered_ids = 0

    def _restore(self, run: StageRun) -> dict[int, IdShard]:
        monitor, shard_count = self.context.monitor, run.group_topics.identity.shard_count
        shards: dict[int, IdShard] = {}
        started_s = time.monotonic()
        with closing(
            IdLog(self.context.connection, run.admin, monitor.names, run.keep_alive)
        ) as ids:
            merged, _ = ids.ledger(as_owner=False)
            for done, number in enumerate(run.partitions):
                head, ids_end = ids.head(number, True, merged)
                shards[number] = shard = IdShard(monitor, number, shard_count, head, ids_end)
                for rows, share in ids.rows(number, head, ids_end) if head else ():
                    shard.load(rows)
                    self.status.restored_share = (done + share) / len(run.partitions)
        log.info(
            "ids stage: id shards %s, %d ids restored in %.1f s",
            run.partitions, sum(map(len, shards.values())), time.monotonic() - started_s,
        )  # fmt: skip
        return shards


class _Loop:
    def __init__(
        self, run: StageRun, shards: dict[int, IdShard], notices: IdNotices, trimmer: Trimmer
    ) -> None:
        self._run, self._notices, self._trimmer = run, notices, trimmer
        self._names = run.context.monitor.names
        self._shards = {TopicPartition(self._names.versions, n): each for n, each in shards.items()}
        # Where the next fetch of each starts, which may be past a transaction's marker.
        self._read_to = {partition: each.offset for partition, each in self._shards.items()}
        self._committed_at_s = self._forget_again_s = 0.0
        self._trim_at_s, self._to_trim = time.monotonic() + _TRIM_EVERY_S, self._first_needed()
        self._trimmed: dict[TopicPartition, int] = {}

    def run(self) -> None:
        run = self._run
        reader = run.exits.enter_context(
            closing(Reader(run.context.connection, spares_memory=True))
        )
        if self._shards:
            reader.start_at(self._read_to)
        self._forget()
        run.start_running()
        while True:
            try:
                run.keep_alive()
            except (Stopping, Rebalance) as ending:
                self._leave(reader, is_stopping=isinstance(ending, Stopping))
                raise
            self._take_versions(reader, self._wait_s())
            if self._wait_s() == 0:
                self._commit()
            if not (any(run.status.lag_records.values()) or self._uncommitted()):
                run.note_progress()
            if time.monotonic() >= self._trim_at_s:
                self._trim(self._to_trim)

    def _leave(self, reader: Reader, is_stopping: bool) -> None:
        """So that a worker which stops has, as a rule, passed on all that it counted."""
        context = self._run.context
        if is_stopping and self._shards:
            deadline_s = time.monotonic() + _LAST_VERSIONS_S
            context.versions_have_ended.wait(_LAST_VERSIONS_S)
            ends = topics.ends(self._run.admin, list(self._shards))
            while time.monotonic() < deadline_s and any(self._read_to[p] < ends[p] for p in ends):
                self._take_versions(reader, _COMMIT_EVERY_S)
        self._commit()
        if is_stopping and context.monitor.exit_at_end:
            # Or a group that only ever runs for a moment would never clear up.
            self._trim(self._first_needed())

    def _uncommitted(self) -> list[IdShard]:
        return [shard for shard in self._shards.values() if shard.has_uncommitted]

    def _wait_s(self) -> float:
        """How long until a commit is due, or until it is worth looking again."""
        if not self._uncommitted():
            return _POLL_S
        has_backlog = any(self._run.status.lag_records.values())
        every_s = _BACKLOG_COMMIT_EVERY_S if has_backlog else _COMMIT_EVERY_S
        return max(self._committed_at_s + every_s - time.monotonic(), 0.0)

    def _take_versions(self, reader: Reader, wait_s: float) -> None:
        if not self._shards:
            time.sleep(wait_s)
            return
        status = self._run.status
        for fetch in reader.poll(wait_s):
            self._take_fetch(fetch)
            self._read_to[fetch.partition] = fetch.next_offset
            status.lag_records = {
                **status.lag_records,
                fetch.partition.partition: fetch.lag_records,
            }

    def _take_fetch(self, fetch: Fetch) -> None:
        shard = self._shards[fetch.partition]
        for record in fetch.records():
            shard.take_block(record.value, record.offset)
            size_bytes = sum(each.uncommitted_bytes for each in self._shards.values())
            if size_bytes >= min(self._run.pace.budget_bytes, _MOST_COMMIT_BYTES):
                self._commit()

    def _commit(self) -> None:
        run, names, shards = self._run, self._names, self._uncommitted()
        if not shards:
            return
        records, forgotten, now = [], 0, run.group_topics.identity
        for shard in shards:
            if (counted := shard.ledger.identity) is not None:
                # Its table reads versions by this worker's options.
                shard.ledger.require(structs.replace(now, topic_id=counted.topic_id))
            forgotten += shard.reconciler.changes.records(revisions.FORGOTTEN)
            tallies, rows = shard.commit()
            records += [Outgoing(names.tallies, number, None, block) for number, block in tallies]
            records += [Outgoing(names.ids, shard.number, None, block) for block in rows]
        offsets = {partition: shard.offset for partition, shard in self._shards.items()}
        last_offsets = run.commit(records, offsets)
        self._committed_at_s = time.monotonic()
        run.note_progress()
        for shard in shards:
            shard.note_commit(last_offsets[TopicPartition(names.ids, shard.number)])
            self._notices.tell_of_counters(shard.reconciler.figures)
        self._notices.tell_of_forgotten(forgotten)
        self._forget()

    def _forget(self) -> None:
        started_s = time.monotonic()
        may_look = started_s >= self._forget_again_s
        for shard in self._shards.values():
            if shard.is_over_limit or (may_look and shard.may_have_expired_ids):
                if shard.forget():
                    self._notices.tell_of_limit(shard.reconciler.table.forgotten_until_ms)
                self._forget_again_s = (
                    started_s + (time.monotonic() - started_s) / _FORGETTING_SHARE
                )
        self._run.context.worker_status.remembered_ids = sum(map(len, self._shards.values()))

    def _first_needed(self) -> dict[TopicPartition, int]:
        needed = {}
        for partition, shard in self._shards.items():
            needed[partition] = shard.head.versions_offset
            needed[TopicPartition(self._names.ids, shard.number)] = shard.head.ids_offset
        return needed

    def _trim(self, first_needed: dict[TopicPartition, int]) -> None:
        moved = {
            p: offset for p, offset in first_needed.items() if offset > self._trimmed.get(p, 0)
        }
        self._trimmer.trim(self._run.admin, moved)
        self._trimmed, self._to_trim = first_needed, self._first_needed()
        self._trim_at_s = time.monotonic() + _TRIM_EVERY_S
