"""The API's answers as bytes: each worked out once for all clients, on a budget.

Counting shares the interpreter with this. So answers are kept for a second, and for longer
whenever working them out again would take more than a small share of a core.
"""

import threading
import time
import weakref
from collections.abc import Callable
from http import HTTPStatus
from math import ceil
from typing import NamedTuple

from worker.output.results import Json, encode
from worker.shards.worker_status import ShardView, WorkerStatus
from worker.web.api import endpoints
from worker.web.api.parameters import Parameters, Refusal
from worker.web.api.stream_index import StreamIndex
from worker.web.stream_order import grouping_names

CORE_SHARE, BACKLOG_CORE_SHARE = 0.05, 0.01
SHORTEST_KEEP_S, LONGEST_KEEP_S = 0.9, 30.0
STATUS_KEEP_S = 0.1
# Waking every client costs too, and a worker with a backlog has better use for that time.
ROUND_S, BACKLOG_ROUND_S = 1, 4
MAX_KEPT_BYTES = 16 << 20
MAX_KEPT_INCIDENT_ANSWERS = 32
# How long after interest begins a request may wait for other workers' shards.
FIRST_WAIT_S = 3.0
INTEREST_ENDS_S = 60.0


class EncodedAnswer(NamedTuple):
    body: bytes
    status: HTTPStatus


class AnswerCache:
    """Its methods block, and may be called from several threads."""

    def __init__(self, worker_status: WorkerStatus, stop: threading.Event) -> None:
        self._worker_status, self._stop = worker_status, stop
        self._lock = threading.Lock()
        self._index = StreamIndex(grouping_names(worker_status.input_settings))
        self._kept: dict[tuple[str, ...], EncodedAnswer] = {}
        self._kept_bytes = 0
        self._kept_incidents: tuple[object, dict[tuple[str, ...], EncodedAnswer]] = None, {}
        self._status: tuple[float, bytes | None] = 0.0, None
        self._kept_since_s = self._patient_until_s = 0.0
        self._spent_s = self._spent_before_s = 0.0
        # Weak, so that old views are not held in memory after the last client has left.
        self._kept_from: list[weakref.ref[ShardView]] = []

    @property
    def round_s(self) -> int:
        """How often event streams are sent what has changed."""
        return BACKLOG_ROUND_S if self._worker_status.has_backlog else ROUND_S

    def views(self) -> endpoints.Views:
        """Every shard that is to be had. Asks the worker to follow those of the others."""
        now_s = time.monotonic()
        if now_s - self._worker_status.wanted_at_s > INTEREST_ENDS_S:
            self._patient_until_s = now_s + FIRST_WAIT_S
        self._worker_status.wanted_at_s = now_s
        while True:
            views = endpoints.views_of(self._worker_status)
            complete = endpoints.coverage(self._worker_status, views)["complete"]
            if complete or time.monotonic() > self._patient_until_s or self._stop.wait(0.05):
                return views

    def status(self) -> bytes:
        """Clients that wake together get one answer."""
        made_at_s, body = self._status
        if body is None or time.monotonic() - made_at_s > STATUS_KEEP_S:
            status = endpoints.status(self._worker_status, self.views())
            body = encode(status | {"refresh_s": max(ceil(self._keep_s()), self.round_s)})
            self._status = time.monotonic(), body
        return body

    def answer(self, endpoint: str, given: Parameters) -> EncodedAnswer:
        key = (endpoint, *(text for pair in sorted(given.items()) for text in pair))
        if endpoint == "incidents":
            return self._incidents(key, given)
        self.views()
        with self._lock:
            # Read under the lock, so that the index never goes back to older views.
            views = endpoints.views_of(self._worker_status)
            self._drop_if_due(views)
            if key not in self._kept:
                started_s = time.thread_time()
                self._kept[key] = answer = self._work_out(endpoint, views, given)
                self._spent_s += time.thread_time() - started_s
                self._kept_bytes += len(answer.body) + sum(map(len, key))
            return self._kept[key]

    def _incidents(self, key: tuple[str, ...], given: Parameters) -> EncodedAnswer:
        """Kept only until they change: they must not wait for shards, or age with their answers."""
        known = self._worker_status.incidents, self._worker_status.knows_incidents
        kept_from, kept = self._kept_incidents
        if kept_from != known or len(kept) >= MAX_KEPT_INCIDENT_ANSWERS:
            kept = {}
            self._kept_incidents = known, kept
        if key not in kept:
            kept[key] = _encoded(lambda: endpoints.incidents(self._worker_status, given), {})
        return kept[key]

    def _work_out(self, endpoint: str, views: endpoints.Views, given: Parameters) -> EncodedAnswer:
        self._index.follow(views)
        return _encoded(
            lambda: endpoints.FROM_SHARDS[endpoint](self._index, views, given),
            endpoints.coverage(self._worker_status, views),
        )

    def _keep_s(self) -> float:
        # The cheaper of two rounds, so that a one-off cost, such as an import, slows nothing.
        cost_s = min(self._spent_s, self._spent_before_s)
        share = BACKLOG_CORE_SHARE if self._worker_status.has_backlog else CORE_SHARE
        return min(max(cost_s / share, SHORTEST_KEEP_S), LONGEST_KEEP_S)

    def _drop_if_due(self, views: endpoints.Views) -> None:
        changed = [id(kept()) for kept in self._kept_from] != list(map(id, views.values()))
        old = changed and time.monotonic() - self._kept_since_s >= self._keep_s()
        if old or len(views) != len(self._kept_from) or self._kept_bytes > MAX_KEPT_BYTES:
            self._kept, self._kept_bytes, self._kept_since_s = {}, 0, time.monotonic()
            self._spent_before_s, self._spent_s = self._spent_s, 0.0
            self._kept_from = [weakref.ref(view) for view in views.values()]


def _encoded(work_out: Callable[[], Json], coverage: Json) -> EncodedAnswer:
    try:
        answer, status = work_out(), HTTPStatus.OK
    except Refusal as refusal:
        answer, status = {"error": str(refusal)}, refusal.status
    return EncodedAnswer(encode(answer | coverage), status)
