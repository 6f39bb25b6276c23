"""Runs several monitors in one process, so that the failure of one disturbs no other.

Each has its own groups, topics, clients and threads. One that stops with an error is started again
after a while, as its process would have been. The process ends when none is left at work.
"""

import logging
import threading
import time
from collections.abc import Sequence
from itertools import permutations

from worker.errors import ThetaError, UsageError
from worker.kafka.service import Service

log = logging.getLogger(__name__)

# A monitor's threads are named with this and its name, which the log then shows.
THREAD_PREFIX = "monitor "
FIRST_RESTART_S, LONGEST_RESTART_S = 5.0, 300.0


def require_apart(services: Sequence[Service]) -> None:
    """Two monitors with a group or an output in common would corrupt each other's results."""
    for one, other in permutations(services, 2):
        ours, theirs = one.monitor.names, other.monitor.names
        groups = [*ours.consumer_groups, ours.notifier_group]
        shared = [
            *(f"the group {name}" for name in groups if name == theirs.group),
            *(f"the topic {name}" for name in ours.topics if name in theirs.topics),
        ]
        if shared and one.connection.servers == other.connection.servers:
            raise UsageError(
                f"the monitors {one.worker_status.monitor} and {other.worker_status.monitor} both "
                f"have {shared[0]}; give each its own group and output-topic, or leave them out"
            )


def supervise(services: Sequence[Service], stop: threading.Event, page_url: str) -> None:
    """Blocks until `stop` is set, or every monitor has ended or failed. Raises the first error."""
    keepers = [_Keeper(service, page_url) for service in services]
    for keeper in keepers:
        keeper.thread.start()
    was_asked = False
    while not was_asked and any(keeper.is_at_work for keeper in keepers):
        was_asked = stop.wait(0.1)
    # A monitor that was waiting for its restart does not make a requested stop a failure.
    forgiven = [keeper.failure for keeper in keepers if was_asked and len(keepers) > 1]
    for keeper in keepers:
        keeper.stop()
    for keeper in keepers:
        keeper.thread.join()
    failed = [keeper for keeper in keepers if keeper.failure not in (None, *forgiven)]
    if failed and (error := failed[0].failure):
        if isinstance(error, ThetaError) and (name := failed[0].name):
            error.args = (f"monitor {name}: {error}",)
        raise error


class _Keeper:
    """Keeps one monitor running."""

    def __init__(self, service: Service, page_url: str) -> None:
        self._service, self._page_url = service, page_url
        self.name = service.worker_status.monitor
        # What ended the last run, until a later one is ready.
        self.failure: BaseException | None = None
        self._stopping, self._run_stop = threading.Event(), threading.Event()
        name = THREAD_PREFIX + self.name if self.name else "service"
        self.thread = threading.Thread(target=self._keep, name=name, daemon=True)

    @property
    def is_at_work(self) -> bool:
        return self.thread.is_alive() and self.failure is None

    def stop(self) -> None:
        self._stopping.set()
        self._run_stop.set()

    def _keep(self) -> None:
        wait_s = FIRST_RESTART_S
        while not self._stopping.is_set():
            started_s = time.monotonic()
            try:
                self._service.run(self._run_stop, self._note_ready, self._page_url)
                return
            except BaseException as error:
                self._note_failure(error)
            if self._service.monitor.exit_at_end:
                return
            if time.monotonic() - started_s > LONGEST_RESTART_S:
                wait_s = FIRST_RESTART_S
            # A run sets its event on leaving. The loop looks at `_stopping` after this is replaced.
            self._run_stop = threading.Event()
            self._stopping.wait(wait_s)
            wait_s = min(2 * wait_s, LONGEST_RESTART_S)

    def _note_ready(self) -> None:
        self.failure, self._service.worker_status.has_failed = None, False
        query = f"/?monitor={self.name}" if self.name else ""
        log.info("ready: see %s%s", self._page_url, query)

    def _note_failure(self, error: BaseException) -> None:
        if self.name:
            is_expected = isinstance(error, ThetaError)
            log.error("stopped: %s", error, exc_info=None if is_expected else error)
        self._service.worker_status.has_failed, self.failure = True, error
