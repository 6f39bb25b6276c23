"""Which path gives what, and which requests are refused.

Starlette runs plain functions on its threads, and coroutines on the event loop. Whatever may take
a while is on a thread, so that the health checks are answered meanwhile.
"""

import asyncio
import ipaddress
import threading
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
    worker_status: WorkerStatus,
    max_metric_streams: int,
    loopback_name: str | None,
    stop: threading.Event,
) -> Starlette:
    """`loopback_name` is the host that the server listens on, if that is a loopback address."""
    exposition = Exposition(worker_status, max_metric_streams)
    # Its own thread: scrapes take turns, and none waits behind the API's requests.
    scraper = ThreadPoolExecutor(1, "metrics")
    answers = AnswerCache(worker_status, stop)

    async def healthz(_: Request) -> Response:
        return _verdict(health.stuck(worker_status))

    async def readyz(_: Request) -> Response:
        return _verdict(health.unready(worker_status))

    async def metrics(_: Request) -> Response:
        text = await asyncio.wrap_future(scraper.submit(exposition.scrape))
        return Response(text, media_type=CONTENT_TYPE)

    def status(_: Request) -> Response:
        return Response(answers.status(), media_type=JSON)

    def answer(endpoint: str, request: Request) -> Response:
        body, status = answers.answer(endpoint, dict(request.query_params))
        return Response(body, status, media_type=JSON)

    routes = [
        Route("/healthz", healthz),
        Route("/readyz", readyz),
        Route("/metrics", metrics),
        Route("/api/status", status),
        Route("/api/events", EventStreams(answers)),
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


def _verdict(faults: list[str]) -> Response:
    status = HTTPStatus.SERVICE_UNAVAILABLE if faults else HTTPStatus.OK
    return PlainTextResponse("".join(f"{line}\n" for line in faults or ["ok"]), status)
