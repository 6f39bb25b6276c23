"""/api/events: once a second, whatever has changed, and then the status.

Nothing is queued for a client. One that is slow skips to the newest state, and one that is stuck
is dropped by the server's deadline.
"""

import functools
import threading
import time
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from urllib.parse import parse_qsl

from worker.engine.estimates import Alert
from worker.output.results import alert_object, encode
from worker.web import api
from worker.web.feed import Feed
from worker.web.replies import Refusal, Reply, Request

MAX_CLIENTS = 200


class Events:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._places = threading.Semaphore(MAX_CLIENTS)

    def open(self, request: Request) -> Reply:
        wanted = dict(request.parameters) or {"alert": "", "streams": ""}
        api.only(wanted, "alert", *api.ENDPOINTS)
        news = _News(request.last_event_id) if wanted.pop("alert", None) is not None else None
        watched = {endpoint: dict(parse_qsl(query)) for endpoint, query in wanted.items()}
        if not self._places.acquire(blocking=False):
            message = f"{MAX_CLIENTS} event streams are open, which is the limit"
            raise Refusal(message, HTTPStatus.SERVICE_UNAVAILABLE)
        rounds = self._rounds(watched, news)
        return Reply(
            b"retry: 2000\n\n", "text/event-stream", more=rounds, done=self._places.release
        )

    def _rounds(
        self, watched: Mapping[str, api.Parameters], news: "_News | None"
    ) -> Iterator[bytes]:
        sent: dict[str, bytes] = {}
        while True:
            events = [_alert_event(a) for a in news.take(self._feed.views())] if news else []
            for endpoint, given in watched.items():
                body = self._feed.answer(endpoint, given).body
                if body != sent.get(endpoint):
                    sent[endpoint] = body
                    events.append(_event(endpoint, body))
            yield b"".join([*events, _event("status", self._feed.status().body)])
            # All clients wake together, and so share each round's answers.
            round_s = self._feed.round_s
            if self._feed.stop.wait(round_s - time.monotonic() % round_s):
                return


class _News:
    """The alerts that one client has not had. Those from before it came are not news."""

    def __init__(self, last_event_id: str | None) -> None:
        self._had: dict[int, tuple[Alert, ...]] = {}
        self._last_id = last_event_id or ""
        try:
            self._resume_ms = float(int(self._last_id.partition("/")[0]))
        except (ValueError, OverflowError):
            self._resume_ms = float("inf")

    def take(self, views: api.Views) -> list[Alert]:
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
    return f"id: {_event_id(alert)}\n".encode() + _event("alert", encode(alert_object(alert)))


def _event(name: str, data: bytes) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), data)
