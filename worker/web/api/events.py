"""/api/events: once a second, whatever has changed, and then the status.

Nothing is queued for a client. One that is slow skips to the newest state, and one that is stuck
is dropped by the server's deadline.
"""

import asyncio
import functools
import time
from collections.abc import AsyncIterator
from http import HTTPStatus
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from worker.engine.estimates import Alert
from worker.output.chart_data import worded_alert
from worker.output.results import alert_object, encode
from worker.web.api.answer_cache import AnswerCache
from worker.web.api.endpoints import ENDPOINTS, Views
from worker.web.api.parameters import Refusal, allow_only

MAX_CLIENTS = 200


class _Subscription:
    """What one client has asked for, and what it has been sent."""

    def __init__(self, request: Request) -> None:
        wanted = dict(request.query_params)
        # It has already chosen whose answers these are.
        wanted.pop("monitor", None)
        wanted = wanted or {"alert": "", "streams": ""}
        allow_only(wanted, "alert", *ENDPOINTS)
        wants_alerts = wanted.pop("alert", None) is not None
        self._alerts = _NewAlerts(request.headers.get("Last-Event-ID")) if wants_alerts else None
        self._watched = {endpoint: dict(parse_qsl(query)) for endpoint, query in wanted.items()}
        self._sent: dict[str, bytes] = {}

    def next_events(self, answers: AnswerCache) -> bytes:
        """Blocks."""
        new_alerts = self._alerts.take(answers.views()) if self._alerts else []
        events = [_alert_event(alert) for alert in new_alerts]
        for endpoint, given in self._watched.items():
            body = answers.answer(endpoint, given).body
            if body != self._sent.get(endpoint):
                self._sent[endpoint] = body
                events.append(_event(endpoint, body))
        return b"".join([*events, _event("status", answers.status())])


class EventStreams:
    """The ASGI application of /api/events."""

    def __init__(self, answers: AnswerCache) -> None:
        self._answers = answers
        self._client_count = 0
        self._waiting: list[_Subscription] = []
        self._next_round: asyncio.Task[dict[_Subscription, bytes]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        subscription = _Subscription(request)
        if self._client_count >= MAX_CLIENTS:
            message = f"{MAX_CLIENTS} event streams are open, which is the limit"
            raise Refusal(message, HTTPStatus.SERVICE_UNAVAILABLE)
        response = StreamingResponse(
            () if request.method == "HEAD" else self._events(subscription),
            headers={"Content-Type": "text/event-stream", "Connection": "close"},
        )
        self._client_count += 1
        try:
            await response(scope, receive, send)
        finally:
            self._client_count -= 1

    async def _events(self, subscription: _Subscription) -> AsyncIterator[bytes]:
        yield b"retry: 2000\n\n"
        yield await run_in_threadpool(subscription.next_events, self._answers)
        while True:
            # Sending nothing waits until all before has left, so a slow client misses rounds.
            yield b""
            if not self._waiting:
                self._next_round = asyncio.create_task(self._round())
            self._waiting.append(subscription)
            yield (await asyncio.shield(self._next_round))[subscription]

    async def _round(self) -> dict[_Subscription, bytes]:
        """All clients' events in one turn of one thread: each switch takes time from counting."""
        round_s = self._answers.round_s
        await asyncio.sleep(round_s - time.monotonic() % round_s)
        waiting, self._waiting = self._waiting, []
        return await run_in_threadpool(
            lambda: {each: each.next_events(self._answers) for each in waiting}
        )


class _NewAlerts:
    """The alerts that one client has not had. Those from before it came do not count."""

    def __init__(self, last_event_id: str | None) -> None:
        self._had: dict[int, tuple[Alert, ...]] = {}
        self._last_id = last_event_id or ""
        try:
            self._resume_ms = float(int(self._last_id.partition("/")[0]))
        except (ValueError, OverflowError):
            self._resume_ms = float("inf")

    def take(self, views: Views) -> list[Alert]:
        news: list[Alert] = []
        for number, view in views.items():
            had = self._had.get(number)
            if had is None:
                since = [alert for alert in view.alerts if alert.time_ms >= self._resume_ms]
                news += [alert for alert in since if _event_id(alert) != self._last_id]
            elif had == view.alerts or (view.alerts and view.alerts[-1] in had):
                # Just after a rebalance, a followed shard may be behind the one last seen.
                continue
            else:
                known = set(had)
                news += [alert for alert in view.alerts if alert not in known]
            self._had[number] = view.alerts or had or ()
        return sorted(news, key=lambda alert: alert.time_ms)


def _event_id(alert: Alert) -> str:
    return f"{alert.time_ms}/{alert_object(alert)['id']}"


@functools.lru_cache(maxsize=4096)
def _alert_event(alert: Alert) -> bytes:
    return f"id: {_event_id(alert)}\n".encode() + _event("alert", encode(worded_alert(alert)))


def _event(name: str, data: bytes) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), data)
