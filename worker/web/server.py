"""The HTTP server: read-only, a thread for each connection, a deadline on every read and write."""

import ipaddress
import logging
import socket
import socketserver
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from itertools import chain
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from worker.errors import UsageError
from worker.shards.worker_status import WorkerStatus
from worker.web.replies import JSON, Refusal, Reply, Request, Route
from worker.web.routes import routes

MAX_CONNECTIONS = 400
# A client that neither sends nor reads for this long is dropped.
CLIENT_TIMEOUT_S = 10.0
# Fixed, or the system would queue megabytes for a stuck client before a write ever waited.
EVENT_BUFFER_BYTES = 128 * 1024
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    # Has nginx pass events on as they come.
    "X-Accel-Buffering": "no",
}

log = logging.getLogger(__name__)


@contextmanager
def serve(
    worker_status: WorkerStatus, host: str, port: int, max_metric_streams: int = 1000
) -> Iterator[str]:
    """Serves `board` until the block ends, and yields the base URL. Port 0 takes a free one."""
    stop = threading.Event()
    try:
        server = _Server(host.strip("[]"), port, routes(worker_status, max_metric_streams, stop))
    except OSError as error:
        raise UsageError(
            f"cannot listen on {host}:{port}: {error.strerror}; choose another with --listen"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.2,), name="http", daemon=True).start()
        try:
            yield server.url
        finally:
            stop.set()
            server.shutdown()
            server.hang_up()


class _Server(socketserver.ThreadingTCPServer):
    # On Windows this option would let two workers share a port.
    allow_reuse_address = sys.platform != "win32"
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, host: str, port: int, routes: Mapping[str, Route]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.routes = routes
        self._clients: set[socket.socket] = set()
        bound, port = self.socket.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        self.loopback_name = host.lower() if address.is_loopback else None
        if address.is_unspecified:
            bound = "::1" if address.version == 6 else "127.0.0.1"
        self.url = f"http://[{bound}]:{port}" if ":" in bound else f"http://{bound}:{port}"

    def verify_request(self, request: Any, client_address: Any) -> bool:
        self._clients.add(request)
        return len(self._clients) <= MAX_CONNECTIONS

    def close_request(self, request: Any) -> None:
        self._clients.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):
            log.exception("an HTTP request failed")

    def hang_up(self) -> None:
        for client in self._clients.copy():
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self) -> None:
        super().setup()
        self.connection.settimeout(CLIENT_TIMEOUT_S)

    def version_string(self) -> str:
        return "theta"

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged."""

    def do_GET(self) -> None:
        try:
            reply = self._answer()
        except Refusal as refusal:
            reply = Reply(msgspec.json.encode({"error": str(refusal)}), JSON, refusal.status)
        try:
            self._send(reply)
        finally:
            reply.done()

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _answer(self) -> Reply:
        if self.command not in ("GET", "HEAD"):
            raise Refusal("everything here is read-only", HTTPStatus.METHOD_NOT_ALLOWED)
        if self.server.loopback_name is not None and not self._asked_for_by_local_name():
            raise Refusal(
                "this worker listens on loopback, so the Host header must be localhost or an "
                "IP address",
                HTTPStatus.FORBIDDEN,
            )
        path, _, query = self.path.partition("?")
        if path not in self.server.routes:
            raise Refusal("no such path", HTTPStatus.NOT_FOUND)
        request = Request(
            dict(parse_qsl(query, keep_blank_values=True)), self.headers["Last-Event-ID"]
        )
        return self.server.routes[path](request)

    def _asked_for_by_local_name(self) -> bool:
        """Any site can point a name of its own at 127.0.0.1, and then read us from a browser."""
        host = self.headers.get("Host", "localhost").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in ("localhost", self.server.loopback_name)
        return True

    def _send(self, reply: Reply) -> None:
        headers = HEADERS | {"Content-Type": reply.content_type, "Allow": "GET, HEAD"}
        if reply.more is None:
            headers["Content-Length"] = str(len(reply.body))
        # A request's body is never read, and must not be taken for the next request.
        if reply.more or "Content-Length" in self.headers or "Transfer-Encoding" in self.headers:
            headers["Connection"] = "close"
        self.send_response(reply.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        if reply.more:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, EVENT_BUFFER_BYTES)
        for piece in chain([reply.body], reply.more or ()):
            self._write(piece)

    def _write(self, data: bytes) -> None:
        # Not sendall, whose deadline is for the whole: a slow client is not a stuck one.
        rest = memoryview(data)
        while rest:
            rest = rest[self.connection.send(rest) :]
