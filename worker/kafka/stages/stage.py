"""The life that both stages share: connect, join, restore, work, and recover.

Recovery has one path. On any failure the clients and all that is in memory are dropped, and the
stage starts again from its last commit. A rebalance does the same but keeps its place in the group.
"""

import bisect
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field

from kafka import KafkaAdminClient, TopicPartition, errors

from worker.config.monitor import Monitor
from worker.errors import ThetaError
from worker.kafka.client import topics
from worker.kafka.client.connection import Connection, Unreachable
from worker.kafka.client.failures import Rebalance, RetriableFailure, Stopping, describe, lasting
from worker.kafka.client.membership import Membership
from worker.kafka.client.writer import Outgoing, Writer
from worker.kafka.stages.restore import Restorer
from worker.shards.ledger import Ledger
from worker.shards.worker_status import COMMIT_BUCKETS_S, StageStatus, WorkerStatus

log = logging.getLogger(__name__)

_FIRST_BACKOFF_S, _MAX_BACKOFF_S = 0.25, 4.0
# A failure that is neither ours nor Kafka's gets this many tries before it is taken for a bug.
_TRIES_WHEN_PUZZLED = 3


def wall_ms() -> int:
    return time.time_ns() // 1_000_000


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
    # The stages that have done all that --exit-at-end asks of them.
    finished: set[str] = field(default_factory=set)


class StageRun:
    """One stage's clients and partitions, from a join until the next rebalance or failure."""

    def __init__(
        self, stage: "Stage", admin: KafkaAdminClient, membership: Membership, exits: ExitStack
    ) -> None:
        self.context, self.stage_status = stage.context, stage.stage_status
        self.admin, self.exits = admin, exits
        self._stage, self._membership = stage, membership
        self.partitions, member = membership.join(stage.keep_alive)
        self.stage_status.phase, self.stage_status.restored_share = "restoring", 0.0
        self.group_topics = topics.survey(admin, self.context.monitor)
        if self.partitions:
            # Named for what it owns, so that a successor usually fences it without a wait.
            transactional_id = f"{self.context.monitor.group}.{stage.name}.{self.partitions[0]}"
            writer = Writer(self.context.connection, transactional_id, member)
            self._writer = exits.enter_context(closing(writer))

    def keep_alive(self) -> None:
        """Raises Stopping or Rebalance when the term must end."""
        self._stage.keep_alive()
        self._membership.check()

    def restorer(self) -> "closing[Restorer]":
        context = self.context
        return closing(
            Restorer(context.connection, self.admin, context.monitor.names, self.keep_alive)
        )

    def start_running(self) -> None:
        self.stage_status.phase, self.stage_status.trouble, self.stage_status.restored_share = (
            "running",
            None,
            1.0,
        )

    def commit(
        self, records: Iterable[Outgoing], offsets: Mapping[TopicPartition, int]
    ) -> dict[TopicPartition, int]:
        started_s = time.monotonic()
        last_offsets = self._writer.commit(records, offsets)
        took_s = time.monotonic() - started_s
        commits = list(self.stage_status.commits)
        commits[bisect.bisect_left(COMMIT_BUCKETS_S, took_s)] += 1
        self.stage_status.commits = tuple(commits)
        self.stage_status.commit_total_s += took_s
        self._stage.failures = 0
        return last_offsets

    def require_same_input(self) -> None:
        """Offsets mean nothing in a topic that was re-created, and a fetch does not notice."""
        source = self.group_topics.source
        now = topics.find(self.admin, [source.name]).get(source.name)
        if now is None or now.topic_id != source.topic_id:
            raise RetriableFailure(f"topic {source.name} has gone or been replaced")

    def has_counted_to_end(self, ledger: Ledger) -> bool:
        """For --exit-at-end: all is counted, and the last alerts are raised or more has come."""
        ends = self.context.end_offsets
        if ends is None or ledger.identity != self.group_topics.identity or not ledger.covers(ends):
            return False
        return ledger.clock.paused or ledger.next_offsets != ends

    def note_finished(self) -> None:
        self.context.finished.add(self._stage.name)


class Stage(ABC):
    def __init__(
        self, context: Context, name: str, group: str, topic: str, stage_status: StageStatus
    ) -> None:
        self.context, self.name, self.stage_status = context, name, stage_status
        self.failures = 0
        self._group, self._topic = group, topic

    @abstractmethod
    def work(self, run: StageRun) -> None:
        """Restore, then loop until `term.pulse()` raises."""

    def keep_alive(self) -> None:
        self.stage_status.alive_at_s = time.monotonic()
        if self.context.stop.is_set():
            raise Stopping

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
        self.stage_status.phase = "connecting"
        connection = self.context.connection
        with (
            closing(connection.admin()) as admin,
            closing(Membership(connection, self._group, self._topic)) as membership,
        ):
            while True:
                self.stage_status.phase, self.stage_status.lag_records = "joining", {}
                self.context.finished.discard(self.name)
                with suppress(Rebalance), ExitStack() as exits:
                    self.work(StageRun(self, admin, membership, exits))
                log.info("%s stage: the group is rebalancing", self.name)

    def _back_off(self, error: Exception) -> None:
        if final := lasting(error):
            raise final from None
        self.failures += 1
        is_passing = isinstance(error, errors.KafkaError | RetriableFailure | Unreachable | OSError)
        has_cause = isinstance(error, ThetaError)
        if not is_passing and (has_cause or self.failures >= _TRIES_WHEN_PUZZLED):
            raise error
        wait_s = min(_FIRST_BACKOFF_S * 2 ** min(self.failures - 1, 10), _MAX_BACKOFF_S)
        self.stage_status.phase, self.stage_status.trouble = "waiting", describe(error)
        self.stage_status.recoveries += 1
        log.warning("%s stage: %s; restoring in %g s", self.name, describe(error), wait_s)
        self.context.stop.wait(wait_s)
