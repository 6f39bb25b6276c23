"""Which path gives what."""

import threading
from functools import partial
from http import HTTPStatus

from worker.shards.worker_status import WorkerStatus
from worker.web import api, health, metrics
from worker.web.assets import asset, served_names
from worker.web.events import Events
from worker.web.feed import Feed
from worker.web.replies import Reply, Request, Route


def routes(
    worker_status: WorkerStatus, max_metric_streams: int, stop: threading.Event
) -> dict[str, Route]:
    exposition = metrics.Exposition(worker_status, max_metric_streams)
    feed = Feed(worker_status, stop)
    files = {f"/static/{name}": partial(_file, name, kind) for name, kind in served_names().items()}
    return {
        "/": files.pop("/static/index.html"),
        **files,
        "/healthz": lambda _: _verdict(health.stuck(worker_status)),
        "/readyz": lambda _: _verdict(health.unready(worker_status)),
        "/metrics": lambda _: Reply(exposition.scrape(), metrics.CONTENT_TYPE),
        "/api/status": lambda _: feed.status(),
        **{f"/api/{endpoint}": partial(_answer, feed, endpoint) for endpoint in api.ENDPOINTS},
        "/api/events": Events(feed).open,
    }


def _file(name: str, content_type: str, _: Request) -> Reply:
    return Reply(asset(name).encode(), content_type)


def _answer(feed: Feed, endpoint: str, request: Request) -> Reply:
    return feed.answer(endpoint, request.parameters)


def _verdict(faults: list[str]) -> Reply:
    status = HTTPStatus.SERVICE_UNAVAILABLE if faults else HTTPStatus.OK
    return Reply("".join(f"{line}\n" for line in faults or ["ok"]).encode(), status=status)
