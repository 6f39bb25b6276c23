"""The HTTP server: uvicorn on a thread of its own, with limits on every connection."""

import asyncio
import ipaddress
import socket
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from worker.errors import UsageError
from worker.shards.worker_status import WorkerStatus
from worker.web.app import create_app

MAX_CONNECTIONS = 400
# A client is dropped if it takes this long to send a request, or reads nothing while data wait.
CLIENT_TIMEOUT_S = 10
# Fixed, or the system would queue megabytes for a stuck client before a write ever waited.
SEND_BUFFER_BYTES = 128 * 1024
HEADERS = {
    "Allow": "GET, HEAD",
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Server": "theta",
    "X-Content-Type-Options": "nosniff",
    # Has nginx pass events on as they come.
    "X-Accel-Buffering": "no",
}
_CHECKS_PER_TIMEOUT = 10
_STOP_TIMEOUT_S = 2.0


@contextmanager
def serve(
    statuses: WorkerStatus | Sequence[WorkerStatus],
    host: str,
    port: int,
    max_metric_streams: int | Sequence[int] = 1000,
) -> Iterator[str]:
    """Serves one monitor or several until the block ends, and yields the URL.

    Port 0 takes a free one.
    """
    if isinstance(statuses, WorkerStatus):
        statuses = [statuses]
    if isinstance(max_metric_streams, int):
        max_metric_streams = [max_metric_streams] * len(statuses)
    host, stop = host.strip("[]"), threading.Event()
    with _listen(host, port) as listener:
        bound, port = listener.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        loopback_name = host.lower() if address.is_loopback else None
        config = uvicorn.Config(
            create_app(statuses, max_metric_streams, loopback_name, stop),
            http=_LimitedConnection,
            loop="asyncio",
            ws="none",
            lifespan="off",
            workers=1,
            headers=list(HEADERS.items()),
            proxy_headers=False,
            timeout_keep_alive=CLIENT_TIMEOUT_S,
            # Only our own faults are logged, and through the worker's handler.
            log_config=None,
            log_level="error",
            access_log=False,
        )
        config.load()
        server = _Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        if address.is_unspecified:
            bound = "::1" if address.version == 6 else "127.0.0.1"
        try:
            yield f"http://[{bound}]:{port}" if address.version == 6 else f"http://{bound}:{port}"
        finally:
            stop.set()
            server.stopping.set_result(None)
            thread.join(_STOP_TIMEOUT_S)


def _listen(host: str, port: int) -> socket.socket:
    """Here and not in uvicorn, which would log a busy port and end only its own thread."""
    is_ipv6 = ":" in host
    try:
        return socket.create_server(
            (host, port),
            family=socket.AF_INET6 if is_ipv6 else socket.AF_INET,
            dualstack_ipv6=is_ipv6 and socket.has_dualstack_ipv6(),
        )
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise UsageError(
            f"cannot listen on {host}:{port}: {cause}; choose another with --listen"
        ) from None


class _Server(uvicorn.Server):
    """Stopped by `stopping`. uvicorn's own loop would wake ten times a second to look."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping: Future[None] = Future()

    async def main_loop(self) -> None:
        stopping = asyncio.wrap_future(self.stopping)
        while not stopping.done():
            # Renews the Date header.
            await self.on_tick(0)
            await asyncio.wait([stopping], timeout=1)


class _LimitedConnection(H11Protocol):
    """Adds what uvicorn lacks: it holds any number of connections, and waits for ever on a client
    that sends no request or reads no answer.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._checks_without_progress = self._unsent_bytes = 0
        self._check_later()
        if len(self.connections) > MAX_CONNECTIONS:
            transport.abort()
            return
        client = transport.get_extra_info("socket")
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
        # Each write waits until the one before has left, so nothing queues up for a slow client.
        transport.set_write_buffer_limits(high=0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def resume_writing(self) -> None:
        self._checks_without_progress = 0
        super().resume_writing()

    def on_response_complete(self) -> None:
        self._checks_without_progress = 0
        super().on_response_complete()

    def shutdown(self) -> None:
        """An event stream has no end to wait for."""
        self.transport.abort()

    def _check_later(self) -> None:
        delay_s = CLIENT_TIMEOUT_S / _CHECKS_PER_TIMEOUT
        self._next_check = self.loop.call_later(delay_s, self._check_progress)

    def _check_progress(self) -> None:
        unsent_bytes = self.transport.get_write_buffer_size()
        is_our_turn = not unsent_bytes and self.cycle and not self.cycle.response_complete
        if is_our_turn or unsent_bytes != self._unsent_bytes:
            self._checks_without_progress, self._unsent_bytes = 0, unsent_bytes
        else:
            self._checks_without_progress += 1
        if self._checks_without_progress > _CHECKS_PER_TIMEOUT:
            self.transport.abort()
        else:
            self._check_later()
