"""A receiver of notifications, on loopback."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

SECRET = "s3cret-path"


class Request(NamedTuple):
    at_s: float
    path: str
    headers: dict
    body: object
    status: int


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, headers = server.next_answers.pop(0) if server.next_answers else (server.status, {})
        server.requests.append(
            Request(time.monotonic(), self.path, dict(self.headers), body, status)
        )
        server.answering.wait()
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        # As Slack does. An error that quotes the URL must not be passed on.
        self.wfile.write(b"ok" if status < 300 else self.path.encode())

    def log_message(self, *args):
        pass


class _Server(ThreadingHTTPServer):
    @property
    def taken(self):
        return [each.body for each in self.requests if each.status < 300]

    def handle_error(self, *args):
        """A sender need not read the answer's body."""


@contextmanager
def receiver(port=0):
    """Gives the server, with its `url`, all `requests`, and the bodies that it has `taken`.

    It answers with `next_answers`, pairs of a status and headers, and then with `status`, but only
    while the event `answering` is set.
    """
    with _Server(("127.0.0.1", port), _Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/{SECRET}"
        server.requests, server.next_answers, server.status = [], [], 200
        server.answering = threading.Event()
        server.answering.set()
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()
