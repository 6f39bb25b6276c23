"""The estimate stage: merges the tallies of its shards, and commits results with their state."""

import logging
import time
from contextlib import closing
from math import inf
from typing import NoReturn

from kafka import TopicPartition

from worker.kafka.client import topics
from worker.kafka.client.failures import Rebalance, Stopping
from worker.kafka.client.reader import Fetch, Reader
from worker.kafka.client.writer import Outgoing
from worker.kafka.clocks import steady_ms
from worker.kafka.stages.estimate.notices import Notices
from worker.kafka.stages.estimate.owned_shard import OwnedShard
from worker.kafka.stages.estimate.period_writing import PeriodWriter
from worker.kafka.stages.incidents.outbox import is_urgent
from worker.kafka.stages.stage import Context, Stage, StageRun
from worker.kafka.stages.trimming import Trimmer

log = logging.getLogger(__name__)

# This keeps a commit quick, however much the link carries.
_MAX_ESTIMATES = 20_000
# Roughly, as sent: an estimate, and a stream's share of a snapshot.
_ESTIMATE_BYTES, _SNAPSHOT_BYTES_PER_STREAM = 700, 120
# Merged tallies that change no result wait this long for a commit.
_STATE_EVERY_S = 1.0
_POLL_S, _REFETCH_S = 0.5, 0.05
_LAST_TALLIES_S = 1.5
# Copying every stream for the web side may take this share of the time.
_VIEW_SHARE = 0.05


class EstimateStage(Stage):
    def __init__(self, context: Context) -> None:
        names, status = context.monitor.names, context.worker_status.estimate
        super().__init__(context, "estimate", names.estimator_group, names.tallies, status)
        self._notices, self._trimmer = Notices(), Trimmer()

    def work(self, run: StageRun) -> None:
        shards = self._restore(run)
        try:
            _Loop(run, shards, self._notices, self._trimmer).run()
        finally:
            self.context.worker_status.owned, self.context.worker_status.unpublished_age_s = {}, 0.0

    def _restore(self, run: StageRun) -> dict[int, OwnedShard]:
        shards, shard_count = {}, run.group_topics.identity.shard_count
        with run.restorer() as restorer:
            for number in run.partitions:
                restored = restorer.shard(number, shard_count, as_owner=True)
                shards[number] = OwnedShard(
                    self.context.monitor, run.group_topics, number, restored
                )
                self.status.restored_share = len(shards) / len(run.partitions)
        streams = sum(len(owned.shard.streams.table) for owned in shards.values())
        log.info("estimate stage: shards %s, %d streams", run.partitions, streams)
        return shards


class _Loop:
    def __init__(
        self, run: StageRun, shards: dict[int, OwnedShard], notices: Notices, trimmer: Trimmer
    ) -> None:
        self._run, self._shards, self._notices, self._trimmer = run, shards, notices, trimmer
        self._monitor, self._worker_status = run.context.monitor, run.context.worker_status
        self._committed_at_s = self._next_view_s = 0.0
        self._stale_views = set(shards)
        self._periods = PeriodWriter(run.admin, self._monitor.names, shards.values())
        # Shard 0 is not done before it has merged what other shards have passed on to it.
        self._first_tallies = TopicPartition(self._monitor.names.tallies, 0)
        self._first_end = topics.ends(run.admin, [self._first_tallies])[self._first_tallies]
        ends = topics.stable_ends(run.admin, [owned.partition for owned in shards.values()])
        run.status.lag_records = {
            number: max(ends[owned.partition] - owned.offset, 0) for number, owned in shards.items()
        }

    def run(self) -> None:
        run = self._run
        self._worker_status.follows_incidents = 0 not in self._shards
        self._post_incidents()
        if not self._shards:
            self._stand_by()
        reader = run.exits.enter_context(closing(Reader(run.context.connection)))
        reader.start_at({owned.partition: owned.offset for owned in self._shards.values()})
        self._post_views()
        run.start_running()
        wait_s = 0.0
        while True:
            try:
                run.keep_alive()
            except (Stopping, Rebalance) as ending:
                if isinstance(ending, Stopping):
                    self._merge_last_tallies(reader)
                self._commit(leaving=True)
                raise
            fetches = self._merge(reader, wait_s)
            if wait_s == 0 and any(fetch.has_records for fetch in fetches):
                # That fetch left before the last commit, and estimates are queueing for the next.
                self._merge(reader, _REFETCH_S)
            wait_s = self._commit(leaving=False)
            self._post_views()

    def _stand_by(self) -> NoReturn:
        """For a worker of a group that has more workers than shards."""
        self._run.start_running()
        self._run.note_finished()
        while True:
            self._run.keep_alive()
            self._run.note_progress()
            time.sleep(_POLL_S)

    def _merge(self, reader: Reader, wait_s: float) -> list[Fetch]:
        reader.hold_back(self._periods.congested)
        fetches, status = reader.poll(wait_s), self._run.status
        for fetch in fetches:
            self._shards[fetch.partition.partition].merge(fetch)
        lags = {fetch.partition.partition: fetch.lag_records for fetch in fetches}
        status.lag_records = {**status.lag_records, **lags}
        return fetches

    def _merge_last_tallies(self, reader: Reader) -> None:
        """So that a worker which stops has, as a rule, published all that it counted."""
        deadline_s, shards = time.monotonic() + _LAST_TALLIES_S, self._shards.values()
        self._run.context.count_has_ended.wait(_LAST_TALLIES_S)
        ends = topics.ends(self._run.admin, [owned.partition for owned in shards])
        while time.monotonic() < deadline_s and any(o.offset < ends[o.partition] for o in shards):
            self._merge(reader, _POLL_S)

    def _commit(self, leaving: bool) -> float:
        """Commit what is due, if anything. Gives how long the next poll may wait."""
        now_s, shards = time.monotonic(), self._shards.values()
        publishing = [owned for owned in shards if owned.may_publish]
        hurry = leaving or all(map(self._is_at_end, shards))
        alerts = [alert for owned in publishing for alert in owned.alerts]
        records = self._due_results(publishing, now_s, hurry)
        hands_over = leaving and self._can_afford_snapshots()
        changed = [
            each for each in publishing if each.has_uncommitted or (hands_over and each.has_replay)
        ]
        state_is_due = hurry or now_s >= self._committed_at_s + _STATE_EVERY_S
        state_is_due |= is_urgent([e.outbox for e in shards], [e.shard for e in shards])
        if records or (changed and state_is_due):
            self._commit_with_state(records, changed, hands_over)
            self._notices.tell(alerts, [owned.shard for owned in changed], now_s)
        return self._take_stock(publishing)

    def _due_results(self, shards: list[OwnedShard], now_s: float, hurry: bool) -> list[Outgoing]:
        """Every alert, and as many estimates and periods as the link carries. The rest wait."""
        estimates = min(self._run.pace.budget_bytes // _ESTIMATE_BYTES, _MAX_ESTIMATES)
        records, now_ms = [], steady_ms()
        for owned in shards:
            aged_ms = owned.shard.aged_ms(now_ms)
            if owned.publish_queue.notice_changes(now_s, owned.version, aged_ms):
                self._stale_views.add(owned.shard.number)
            streams = owned.publish_queue.take(now_s, estimates // len(shards) + 1, hurry)
            records += owned.results(streams, aged_ms)
        return records + self._periods.records(self._run.pace.budget_bytes)

    def _can_afford_snapshots(self) -> bool:
        """Snapshots spare the next owner a replay, which is not worth a long wait for it."""
        streams = sum(len(owned.shard.streams.table) for owned in self._shards.values())
        return streams * _SNAPSHOT_BYTES_PER_STREAM <= 2 * self._run.pace.budget_bytes

    def _commit_with_state(
        self, records: list[Outgoing], changed: list[OwnedShard], hands_over: bool
    ) -> None:
        earlier = [(owned, owned.snapshot) for owned in changed]
        records += [record for owned in changed for record in owned.outbox.take()]
        records += [record for owned in changed for record in owned.state(hands_over)]
        offsets = {owned.partition: owned.offset for owned in self._shards.values()}
        last_offsets = self._run.commit(records, offsets)
        self._committed_at_s = time.monotonic()
        if changed:
            self._run.note_progress()
        self._first_end = max(self._first_end, last_offsets.get(self._first_tallies, -1) + 1)
        for owned in changed:
            state = TopicPartition(self._monitor.names.state, owned.shard.number)
            owned.note_commit(last_offsets[state])
        self._post_incidents()
        # Only up to the snapshot before this one, which other workers may still be reading from.
        first_needed = {
            owned.partition: snapshot.tallies_offset
            for owned, snapshot in earlier
            if snapshot is not None and snapshot is not owned.snapshot
        }
        self._trimmer.trim(self._run.admin, first_needed)

    def _take_stock(self, publishing: list[OwnedShard]) -> float:
        """Posts how far the stage has come. Gives how long until an estimate is due."""
        run, shards, now_s = self._run, self._shards.values(), time.monotonic()
        oldest_s = min(owned.publish_queue.oldest_change_s for owned in shards)
        self._worker_status.unpublished_age_s = max(now_s - oldest_s, 0.0)
        has_backlog = any(run.status.lag_records.values())
        if not (has_backlog or any(owned.has_uncommitted for owned in publishing)):
            run.note_progress()
        if self._periods.has_waiting:
            return 0.0
        next_due_s = min(owned.publish_queue.next_due_s for owned in shards)
        if next_due_s == inf and all(map(self._is_at_end, shards)) and self._has_judged_all():
            run.note_finished()
        return min(max(next_due_s - now_s, 0.0), _POLL_S)

    def _is_at_end(self, owned: OwnedShard) -> bool:
        has_all_spills = owned.shard.number != 0 or owned.offset >= self._first_end
        return has_all_spills and self._run.has_counted_to_end(owned.shard.ledger)

    def _has_judged_all(self) -> bool:
        position = sum((self._run.context.end_offsets or {}).values())
        return all(owned.shard.has_judged(position) for owned in self._shards.values())

    def _post_incidents(self) -> None:
        if (first := self._shards.get(0)) and not first.outbox.has_incidents:
            self._worker_status.incidents = first.shard.incidents
            self._worker_status.knows_incidents = True

    def _post_views(self) -> None:
        started_s = time.monotonic()
        ready = {n for n in self._stale_views if not self._shards[n].has_uncommitted}
        if ready and started_s >= self._next_view_s:
            views = {number: self._shards[number].shard.view(steady_ms()) for number in ready}
            self._worker_status.owned = {**self._worker_status.owned, **views}
            self._stale_views -= ready
            self._next_view_s = started_s + (time.monotonic() - started_s) / _VIEW_SHARE
