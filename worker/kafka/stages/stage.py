"""The life that both stages share: connect, join, restore, work, and recover.

Recovery has one path. On any failure the clients and all that is in memory are dropped, and the
stage starts again from its last commit. A rebalance does the same but keeps its place in the group.
"""

import bisect
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field

from kafka import KafkaAdminClient, TopicPartition, errors
from msgspec import structs

from worker.config.monitor import Monitor
from worker.errors import ThetaError
from worker.kafka.client import topics
from worker.kafka.client.connection import Connection, Unreachable
from worker.kafka.client.failures import Rebalance, RetriableFailure, Stopping, describe, lasting
from worker.kafka.client.membership import Membership
from worker.kafka.client.pacing import CommitPace
from worker.kafka.client.writer import Outgoing, Writer
from worker.kafka.group.survey import survey
from worker.kafka.stages.restore import Restorer
from worker.shards.ledger import Ledger
from worker.shards.worker_status import COMMIT_BUCKETS_S, StageStatus, WorkerStatus

log = logging.getLogger(__name__)

_FIRST_BACKOFF_S, _MAX_BACKOFF_S = 0.25, 4.0
# A failure that is neither ours nor Kafka's gets this many tries before it is taken for a bug.
_TRIES_WHEN_UNEXPECTED = 3
_STALLED_AFTER_S = 60.0
# A commit that is under way when the worker is asked to stop gets this long, and is then aborted.
LAST_COMMIT_S = 8.0


@dataclass
class Context:
    """What a worker's threads share."""

    connection: Connection
    monitor: Monitor
    worker_status: WorkerStatus
    stop: threading.Event
    # With --exit-at-end: where the input ended at the start.
    end_offsets: dict[int, int] | None = None
    count_has_ended: threading.Event = field(default_factory=threading.Event)
    # With an id stage: the count stage has ended. `count_has_ended` then waits for both.
    versions_have_ended: threading.Event = field(default_factory=threading.Event)
    # The stages that have done all that --exit-at-end asks of them.
    finished: set[str] = field(default_factory=set)

    def require_no_stop(self) -> None:
        if self.stop.is_set():
            raise Stopping


class StageRun:
    """One stage's clients and partitions, from a join until the next rebalance or failure."""

    def __init__(
        self, stage: "Stage", admin: KafkaAdminClient, membership: Membership, exits: ExitStack
    ) -> None:
        self.context, self.status, self.pace = stage.context, stage.status, stage.pace
        self.admin, self.exits = admin, exits
        self._stage, self._membership = stage, membership
        self._progress_at_s = time.monotonic()
        # When a commit is given up, should the worker be stopping.
        self._give_up_at_s = 0.0
        self.partitions, member = membership.join(stage.keep_alive)
        self.status.phase, self.status.restored_share = "restoring", 0.0
        # The last known lag stands until there is a newer one: a worker in trouble is not at 0.
        lags = self.status.lag_records
        self.status.lag_records = {n: lags[n] for n in self.partitions if n in lags}
        self.group_topics = survey(admin, self.context.monitor)
        if self.partitions:
            # Named for what it owns, so that a successor usually fences it without a wait.
            name = f"{self.context.monitor.group}.{stage.name}.{self.partitions[0]}"
            writer = Writer(self.context.connection, name, member, self.pace, self._during_commit)
            self._writer = exits.enter_context(closing(writer))

    def keep_alive(self) -> None:
        """Raises Stopping or Rebalance when this run must end."""
        self._stage.keep_alive()
        self._membership.check()
        self._notice_stall()

    def restorer(self) -> "closing[Restorer]":
        context = self.context
        return closing(
            Restorer(context.connection, self.admin, context.monitor.names, self.keep_alive)
        )

    def start_running(self) -> None:
        """After a failure the stage is not ready until it has made progress. Or one that fails at
        the same point every time would be ready most of the time, and nobody would be paged."""
        self._progress_at_s, self.status.restored_share = time.monotonic(), 1.0
        self.status.phase = "stalled" if self._stage.failures else "running"

    def note_progress(self) -> None:
        """The stage has committed more of its input, or has nothing to do."""
        self._progress_at_s, self.status.phase = time.monotonic(), "running"
        self._stage.failures = self._stage.unexpected_failures = 0

    def commit(
        self, records: Sequence[Outgoing], offsets: Mapping[TopicPartition, int]
    ) -> dict[TopicPartition, int]:
        started_s = time.monotonic()
        self._give_up_at_s = started_s + LAST_COMMIT_S
        last_offsets = self._writer.commit(records, offsets)
        took_s = time.monotonic() - started_s
        commits = list(self.status.commits)
        commits[bisect.bisect_left(COMMIT_BUCKETS_S, took_s)] += 1
        self.status.commits = tuple(commits)
        self.status.commit_total_s += took_s
        return last_offsets

    def _during_commit(self) -> None:
        """A rebalance waits for the commit, which it would otherwise throw away."""
        self.status.alive_at_s = now_s = time.monotonic()
        self._membership.stay()
        self._notice_stall()
        if not self.context.stop.is_set():
            self._give_up_at_s = now_s + LAST_COMMIT_S
        elif now_s > self._give_up_at_s:
            raise Stopping

    def _notice_stall(self) -> None:
        idle_s = time.monotonic() - self._progress_at_s
        if self.status.phase == "running" and idle_s > _STALLED_AFTER_S:
            self.status.phase = "stalled"
            log.warning(
                "%s stage: no progress for %.0f s; look at the link to Kafka and at its quotas",
                self._stage.name,
                idle_s,
            )

    def require_same_input(self) -> None:
        """Offsets mean nothing in a topic that was re-created, and a fetch does not notice."""
        source = self.group_topics.source
        now = topics.current_id(self.admin, source)
        identity = self.group_topics.identity
        if now is None or not identity.is_same_as(structs.replace(identity, topic_id=now)):
            raise RetriableFailure(f"topic {source.name} has gone or been replaced")

    def has_counted_to_end(self, ledger: Ledger) -> bool:
        """For --exit-at-end: all is counted, and the last alerts are raised or more has come."""
        ends = self.context.end_offsets
        is_this_input = self.group_topics.identity.is_same_as(ledger.identity)
        if ends is None or not is_this_input or not ledger.covers(ends):
            return False
        return ledger.clock.paused or ledger.next_offsets != ends

    def note_finished(self) -> None:
        self.context.finished.add(self._stage.name)


class Stage(ABC):
    def __init__(
        self, context: Context, name: str, group: str, topic: str, status: StageStatus
    ) -> None:
        self.context, self.name, self.status = context, name, status
        self.pace = CommitPace()
        # Both since the last progress.
        self.failures = self.unexpected_failures = 0
        self._group, self._topic = group, topic

    @abstractmethod
    def work(self, run: StageRun) -> None:
        """Restore, then loop until `run.keep_alive()` raises."""

    def keep_alive(self) -> None:
        self.status.alive_at_s = time.monotonic()
        self.context.require_no_stop()

    def run(self) -> None:
        """Returns when the worker stops. Raises ThetaError for what no retry can mend."""
        while not self.context.stop.is_set():
            try:
                self._connect_and_work()
            except Stopping:
                return
            except Exception as error:
                self._back_off(error)

    def _connect_and_work(self) -> None:
        self.keep_alive()
        self.status.phase = "connecting"
        connection = self.context.connection
        with (
            closing(connection.admin()) as admin,
            closing(Membership(connection, self._group, self._topic)) as membership,
        ):
            while True:
                self.status.phase = "joining"
                self.context.finished.discard(self.name)
                with suppress(Rebalance), ExitStack() as exits:
                    self.work(StageRun(self, admin, membership, exits))
                log.info("%s stage: the group is rebalancing", self.name)

    def _back_off(self, error: Exception) -> None:
        if final := lasting(error):
            raise final from None
        if not isinstance(error, errors.KafkaError | RetriableFailure | Unreachable | OSError):
            self.unexpected_failures += 1
            if isinstance(error, ThetaError) or self.unexpected_failures >= _TRIES_WHEN_UNEXPECTED:
                raise error
        wait_s = min(_FIRST_BACKOFF_S * 2 ** min(self.failures, 10), _MAX_BACKOFF_S)
        self.failures += 1
        self.status.phase = "waiting"
        self.status.recoveries += 1
        log.warning("%s stage: %s; restoring in %g s", self.name, describe(error), wait_s)
        self.context.stop.wait(wait_s)
