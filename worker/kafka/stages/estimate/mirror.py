"""Follows the shards that other workers own, so that any worker's page can show every stream.

It does the owners' merging over again. So it runs only while someone is looking, and while this
worker has a backlog it keeps to a small share of a core, skipping from snapshot to snapshot.
"""

import logging
import time
from contextlib import closing, suppress
from dataclasses import dataclass

from kafka import TopicPartition, errors

from worker.config.discards import keeping_history
from worker.kafka.client.failures import Rebalance, Stopping, describe
from worker.kafka.client.reader import Fetch, Reader
from worker.kafka.clocks import steady_ms, wall_ms
from worker.kafka.stages.restore import Restorer
from worker.kafka.stages.stage import Context
from worker.shards.shard import Shard
from worker.storage import blocks

log = logging.getLogger(__name__)

_LINGER_S = 300
_VIEW_EVERY_S, _VIEW_SHARE = 0.5, 0.05
_BACKLOG_CORE_SHARE = 0.02


@dataclass
class _Followed:
    shard: Shard
    offset: int
    # When it was last seen to lack nothing.
    current_at_ms: int = 0

    def merge(self, fetch: Fetch) -> None:
        for record in fetch.records():
            self.shard.merge(blocks.decode(record.value), steady_ms())
        self.offset = fetch.next_offset
        if not fetch.lag_records:
            self.current_at_ms = fetch.asked_at_ms


class Mirror:
    def __init__(self, context: Context) -> None:
        self._context, self._worker_status = context, context.worker_status
        self._numbers: set[int] = set()
        self._followed: dict[int, _Followed] = {}
        self._rested_at_cpu_s = 0.0

    def run(self) -> None:
        while not self._context.stop.wait(0.25):
            self._numbers = self._wanted()
            if not self._numbers:
                continue
            try:
                with suppress(Rebalance, Stopping):
                    self._follow()
            # Counting must go on whatever happens here; real faults show in the stages too.
            except Exception as error:
                log.warning("cannot follow the other workers' streams: %s", describe(error))
                self._forget()
                self._context.stop.wait(5)
            self._forget()

    def _forget(self) -> None:
        self._worker_status.mirrored, self._followed = {}, {}

    def _wanted(self) -> set[int]:
        worker_status = self._worker_status
        if (
            worker_status.estimate.phase != "running"
            or time.monotonic() > worker_status.wanted_at_s + _LINGER_S
        ):
            return set()
        return set(range(worker_status.shard_count)) - worker_status.owned.keys()

    def _keep_alive(self) -> None:
        if self._context.stop.is_set():
            raise Stopping
        if self._wanted() != self._numbers:
            raise Rebalance

    def _follow(self) -> None:
        self._load_newer_snapshots()
        while True:
            try:
                self._merge_tallies()
            except errors.OffsetOutOfRangeError:
                # An owner deletes the tallies that its snapshots hold.
                if not self._load_newer_snapshots():
                    raise

    def _load_newer_snapshots(self) -> bool:
        """Says whether there was any."""
        connection, monitor = self._context.connection, self._context.monitor
        shard_count, newer = self._worker_status.shard_count, {}
        with (
            closing(connection.admin()) as admin,
            closing(Restorer(connection, admin, monitor.names, self._keep_alive)) as restorer,
        ):
            for number in self._numbers:
                shard, head, *_ = restorer.snapshot(number, shard_count, as_owner=False)
                offset = head.snapshot.tallies_offset if head else 0
                if number not in self._followed or offset > self._followed[number].offset:
                    shard = shard or Shard(monitor.watch_settings, number, shard_count)
                    settings, _ = keeping_history(
                        shard.streams.watch_settings, monitor.watch_settings, monitor.discards
                    )
                    shard.streams.watch(settings)
                    shard.history = None
                    newer[number] = _Followed(shard, offset)
        self._followed |= newer
        return bool(newer)

    def _merge_tallies(self) -> None:
        tallies, next_view_s = self._context.monitor.names.tallies, 0.0
        with closing(Reader(self._context.connection, wait_ms=500)) as reader:
            reader.start_at(
                {TopicPartition(tallies, n): f.offset for n, f in self._followed.items()}
            )
            while True:
                if time.monotonic() >= next_view_s:
                    next_view_s = self._post_views()
                self._rest()
                for fetch in reader.poll():
                    self._followed[fetch.partition.partition].merge(fetch)

    def _post_views(self) -> float:
        """Gives the time for the next."""
        worker_status, started_s, now_ms = self._worker_status, time.monotonic(), steady_ms()
        current_at_ms = min(each.current_at_ms for each in self._followed.values())
        # A snapshot may be hours old. It is shown only if catching up has to wait.
        if not (current_at_ms or worker_status.has_backlog):
            return 0.0
        worker_status.mirrored_as_of_ms = wall_ms() - (now_ms - current_at_ms)
        worker_status.mirrored = {n: each.shard.view(now_ms) for n, each in self._followed.items()}
        return started_s + max((time.monotonic() - started_s) / _VIEW_SHARE, _VIEW_EVERY_S)

    def _rest(self) -> None:
        """In proportion to the work since the last rest, or until the backlog has gone."""
        spent_s = time.thread_time() - self._rested_at_cpu_s
        until_s = time.monotonic() + spent_s / _BACKLOG_CORE_SHARE
        self._keep_alive()
        while self._worker_status.has_backlog and time.monotonic() < until_s:
            self._context.stop.wait(min(until_s - time.monotonic(), 0.25))
            self._keep_alive()
        self._rested_at_cpu_s = time.thread_time()
