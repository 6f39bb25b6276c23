"""A worker: both stages on threads of their own, until it is stopped or one of them must stop."""

import gc
import logging
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from kafka import KafkaAdminClient, errors

from worker.config.monitor import Monitor
from worker.decode.record_fields import Messages
from worker.kafka.client import topics
from worker.kafka.client.connection import Connection
from worker.kafka.client.failures import RetriableFailure, Stopping
from worker.kafka.group import ownership, provisioning
from worker.kafka.notifier import Notifier
from worker.kafka.stages.count import resume
from worker.kafka.stages.count.count_stage import CountStage
from worker.kafka.stages.estimate.estimate_stage import EstimateStage
from worker.kafka.stages.estimate.mirror import Mirror
from worker.kafka.stages.ids.id_stage import IdStage
from worker.kafka.stages.incidents.follower import IncidentFollower
from worker.kafka.stages.restore import Restorer
from worker.kafka.stages.stage import LAST_COMMIT_S, Context
from worker.kafka.warm_up import warm_up
from worker.shards.worker_status import WorkerStatus

log = logging.getLogger(__name__)

# Time for the last commit and its abort. Kubernetes waits 30 s by default.
_STOP_TIMEOUT_S = LAST_COMMIT_S + 4
_TRIES_TO_PREPARE = 5


class Service:
    def __init__(
        self, connection: Connection, monitor: Monitor, worker_status: WorkerStatus
    ) -> None:
        self.connection, self.monitor, self.worker_status = connection, monitor, worker_status
        self._failures: list[BaseException] = []

    def run(
        self, stop: threading.Event, on_ready: Callable[[], None] = lambda: None, page_url: str = ""
    ) -> None:
        """Blocks until `stop` is set, and sets it on leaving. Raises what stopped a stage.

        It may then be called again, with a new event.
        """
        self._failures.clear()
        context = Context(self.connection, self.monitor, self.worker_status, stop)
        notifier = None
        if self.monitor.notify_settings.receivers:
            notifier = Notifier(self.connection, self.monitor, self.worker_status, page_url)
        try:
            self._prepare(context, notifier)
        except Stopping:
            return
        # Or every full collection would walk Numba's hundreds of thousands of objects again.
        gc.freeze()
        # A commit or a scrape passes between threads many times, waiting this long each time.
        sys.setswitchinterval(0.001)
        parts = [CountStage(context).run, EstimateStage(context).run, Mirror(context).run]
        if self.monitor.input_settings.has_versions:
            parts.append(IdStage(context).run)
        parts.append(IncidentFollower(context).run)
        if notifier:
            parts.append(partial(notifier.run, stop))
        # The log tells monitors apart by their threads' names.
        name = threading.current_thread().name
        threads = [
            threading.Thread(target=self._guard, args=(part, stop), name=name, daemon=True)
            for part in parts
        ]
        for thread in threads:
            thread.start()
        was_ready, stages = False, self.worker_status.stages.values()
        while not stop.wait(0.25 if was_ready and not self.monitor.exit_at_end else 0.02):
            if not was_ready and all(stage.phase == "running" for stage in stages):
                on_ready()
                was_ready = True
            if len(context.finished) == 2 and (notifier is None or notifier.is_drained()):
                stop.set()
        for thread in threads:
            thread.join(_STOP_TIMEOUT_S)
        if self._failures:
            raise self._failures[0]
        rejected = sum(self.worker_status.rejected.values())
        log.info(
            "stopped after %d records, %d of them rejected", self.worker_status.records, rejected
        )

    def _prepare(self, context: Context, notifier: Notifier | None) -> None:
        with topics.administering(self.connection) as admin:
            # Workers that start together race to create the topics, and leaders take a moment.
            # So does a new cluster's first coordinator.
            for _ in range(_TRIES_TO_PREPARE - 1):
                with suppress(
                    errors.RetriableError, errors.OffsetOutOfRangeError, RetriableFailure
                ):
                    return self._check_and_warm_up(admin, context, notifier)
                time.sleep(1)
            return self._check_and_warm_up(admin, context, notifier)

    def _check_and_warm_up(
        self, admin: KafkaAdminClient, context: Context, notifier: Notifier | None
    ) -> None:
        """Refuse a wrong start here, before joining disturbs the workers that are running."""
        monitor = self.monitor
        with_protobuf = any(Messages.of(monitor))
        if notifier:
            notifier.require_own_group(admin)
        ownership.require_own(self.connection, admin, monitor)
        group_topics = provisioning.prepare(admin, monitor)
        self.worker_status.shard_count = group_topics.identity.shard_count
        if monitor.exit_at_end:
            ends = topics.stable_ends(admin, group_topics.source.partitions)
            context.end_offsets = {each.partition: end for each, end in ends.items()}
        warm_up(monitor.input_settings, monitor.schema_registry is not None, with_protobuf)
        restorer = Restorer(self.connection, admin, monitor.names, context.require_no_stop)
        with closing(restorer):
            ledger, _ = restorer.ledger(as_owner=False)
        resume.require_same_meaning(ledger, monitor, group_topics)
        group_topics.rejects.limit_retention()

    def _guard(self, part: Callable[[], None], stop: threading.Event) -> None:
        try:
            part()
        except BaseException as error:
            self._failures.append(error)
        finally:
            stop.set()
