"""Which path gives what, and which requests are refused.

Starlette runs plain functions on its threads, and coroutines on the event loop. Whatever may take
a while is on a thread, so that the health checks are answered meanwhile.
"""

import asyncio
import ipaddress
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from worker.shards.worker_status import WorkerStatus
from worker.web import health
from worker.web.api.answer_cache import AnswerCache
from worker.web.api.endpoints import ENDPOINTS
from worker.web.api.events import EventStreams
from worker.web.api.parameters import Refusal
from worker.web.assets import asset, served_names
from worker.web.metrics.exposition import CONTENT_TYPE, Exposition

JSON = "application/json"


def create_app(
    statuses: Sequence[WorkerStatus],
    max_metric_streams: Sequence[int],
    loopback_name: str | None,
    stop: threading.Event,
) -> Starlette:
    """`loopback_name` is the host that the server listens on, if that is a loopback address."""
    exposition = Exposition(statuses, max_metric_streams)
    # Its own thread: scrapes take turns, and none waits behind the API's requests.
    scraper = ThreadPoolExecutor(1, "metrics")
    monitors = {each.monitor or each.group: each for each in statuses}
    answers = {name: AnswerCache(each, stop) for name, each in monitors.items()}
    events = {name: EventStreams(each) for name, each in answers.items()}

    def chosen(request: Request) -> str:
        name = request.query_params.get("monitor") or next(iter(monitors))
        if name not in monitors:
            raise Refusal(f"monitor must be one of {', '.join(monitors)}", HTTPStatus.NOT_FOUND)
        return name

    def checked(request: Request) -> Sequence[WorkerStatus]:
        return [monitors[chosen(request)]] if "monitor" in request.query_params else statuses

    async def healthz(request: Request) -> Response:
        faults = _faults(health.stuck, checked(request))
        return _verdict(not faults, faults)

    async def readyz(request: Request) -> Response:
        some = checked(request)
        return _verdict(health.is_process_ready(some), _faults(health.unready, some))

    async def metrics(_: Request) -> Response:
        text = await asyncio.wrap_future(scraper.submit(exposition.scrape))
        return Response(text, media_type=CONTENT_TYPE)

    async def list_monitors(_: Request) -> Response:
        return JSONResponse({"monitors": [_summary(*each) for each in monitors.items()]})

    def status(request: Request) -> Response:
        return Response(answers[chosen(request)].status(), media_type=JSON)

    async def event_stream(request: Request) -> ASGIApp:
        return events[chosen(request)]

    def answer(endpoint: str, request: Request) -> Response:
        given = {name: value for name, value in request.query_params.items() if name != "monitor"}
        body, status = answers[chosen(request)].answer(endpoint, given)
        return Response(body, status, media_type=JSON)

    routes = [
        Route("/healthz", healthz),
        Route("/readyz", readyz),
        Route("/metrics", metrics),
        Route("/api/monitors", list_monitors),
        Route("/api/status", status),
        Route("/api/events", event_stream),
        *(Route(f"/api/{endpoint}", partial(answer, endpoint)) for endpoint in ENDPOINTS),
        *(
            Route("/" if name == "index.html" else f"/static/{name}", partial(_file, name, kind))
            for name, kind in served_names().items()
        ),
    ]
    app = Starlette(
        routes=routes,
        middleware=[Middleware(_Guard, loopback_name)],
        exception_handlers={Refusal: _refused, HTTPStatus.NOT_FOUND: _no_such_path},
    )
    # A redirect would not know the path that a proxy in front adds.
    app.router.redirect_slashes = False
    return app


class _Guard:
    """Lets only reads through and, on loopback, only those made to a local name."""

    def __init__(self, app: ASGIApp, loopback_name: str | None) -> None:
        self._app, self._loopback_name = app, loopback_name

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self._app
        if scope["method"] not in ("GET", "HEAD"):
            respond = _error("everything here is read-only", HTTPStatus.METHOD_NOT_ALLOWED)
        elif self._loopback_name is not None and not self._names_this_machine(scope):
            respond = _error(
                "this worker listens on loopback, so the Host header must be localhost or an "
                "IP address",
                HTTPStatus.FORBIDDEN,
            )
        await respond(scope, receive, send)

    def _names_this_machine(self, scope: Scope) -> bool:
        """Any site can point a name of its own at 127.0.0.1, and then read us from a browser."""
        host = Headers(scope=scope).get("Host", "localhost").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in ("localhost", self._loopback_name)
        return True


async def _file(name: str, content_type: str, _: Request) -> Response:
    return Response(asset(name), media_type=content_type)


async def _refused(_: Request, refusal: Exception) -> Response:
    assert isinstance(refusal, Refusal)
    return _error(str(refusal), refusal.status)


async def _no_such_path(_: Request, __: Exception) -> Response:
    return _error("no such path", HTTPStatus.NOT_FOUND)


def _error(message: str, status: HTTPStatus) -> Response:
    return JSONResponse({"error": message}, status)


def _summary(name: str, worker_status: WorkerStatus) -> dict[str, object]:
    return {
        "name": name,
        "group": worker_status.group,
        "topic": worker_status.topic,
        "open_incidents": sum(each.is_open for each in worker_status.incidents),
        "problems": health.unready(worker_status),
    }


def _faults(
    check: Callable[[WorkerStatus], list[str]], statuses: Sequence[WorkerStatus]
) -> list[str]:
    return [
        f"{each.monitor}: {fault}" if each.monitor else fault
        for each in statuses
        for fault in check(each)
    ]


def _verdict(passes: bool, faults: list[str]) -> Response:
    status = HTTPStatus.OK if passes else HTTPStatus.SERVICE_UNAVAILABLE
    return PlainTextResponse("".join(f"{line}\n" for line in ["ok"] * passes + faults), status)
