import socket
import subprocess
import sys
import threading
import time
from urllib.parse import urlsplit

import pytest

from tests.support import wait_until
from tests.web.clients import ask, get, listening
from tests.web.group import Group
from worker.errors import UsageError
from worker.web import server
from worker.web.api import events
from worker.web.api.answer_cache import AnswerCache
from worker.web.server import serve


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=30)


def test_a_busy_port_is_one_clear_line(served):
    port = urlsplit(served(Group())).port
    refusal = pytest.raises(UsageError, match=rf"^cannot listen on 127.0.0.1:{port}: .*in use")
    with refusal, serve(Group().worker_status, "127.0.0.1", port):
        pass


def test_a_restoring_worker_is_healthy_but_not_ready(served):
    group = Group()
    url = served(group)
    assert get(f"{url}/readyz")[0] == 200
    group.worker_status.estimate.phase = "restoring"
    group.worker_status.estimate.restored_share = 0.25
    assert get(f"{url}/readyz")[::2] == (503, "the estimate stage is restoring (25%)\n")
    assert get(f"{url}/healthz")[0] == 200


def test_a_stuck_loop_fails_both_checks(served):
    group = Group()
    group.worker_status.count.alive_at_s = time.monotonic() - 500
    url = served(group)
    assert get(f"{url}/healthz")[::2] == (503, "the count loop has not come round for 500 s\n")
    assert get(f"{url}/readyz")[0] == 503


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9471", 200),
        ("127.0.0.1", 200),
        ("[::1]:80", 200),
        ("rebound.example:9471", 403),
        ("127.0.0.1.rebound.example", 403),
    ],
)
def test_on_loopback_only_local_names_are_answered(served, host, status):
    assert get(f"{served(Group())}/api/streams", headers={"Host": host})[0] == status


def test_only_the_listed_files_are_served_and_nothing_is_writable(served):
    url = served(Group())
    status, headers, _ = get(f"{url}/")
    assert status == 200
    assert headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    assert get(f"{url}/static/../server.py")[0] == 404
    assert get(f"{url}/api/streams", method="POST")[0] == 405
    assert get(f"{url}/api/events", method="HEAD")[::2] == (200, "")


def test_stopping_ends_open_event_streams():
    with serve(Group().worker_status, "127.0.0.1", 0) as url:
        client = connect(url)
        client.sendall(b"GET /api/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 200"
    with client:
        wait_until(lambda: not client.recv(1 << 20), timeout_s=5, every_s=0)


def test_a_stuck_client_is_dropped_while_others_are_served(served, monkeypatch):
    monkeypatch.setattr(server, "CLIENT_TIMEOUT_S", 2)
    monkeypatch.setattr(events, "MAX_CLIENTS", 1)
    group = Group().count({f"k={'x' * 900}{index}": (1, 1) for index in range(500)})
    url = served(group)
    with connect(url) as stuck:
        stuck.sendall(b"GET /api/events?streams=limit%3D500 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert stuck.recv(12) == b"HTTP/1.1 200"
        assert get(f"{url}/api/events", method="HEAD")[0] == 503
        assert ask(url, "stream")["n1"] == 500
        wait_until(lambda: get(f"{url}/api/events", method="HEAD")[0] == 200)


def test_connections_past_the_limit_are_closed_and_silent_ones_time_out(served, monkeypatch):
    monkeypatch.setattr(server, "CLIENT_TIMEOUT_S", 1)
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 1)
    url = served(Group())
    with connect(url) as silent, connect(url) as refused:
        assert refused.recv(1) == b""
        silent.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert silent.makefile("rb").read().endswith(b"ok\n")


@pytest.mark.parametrize("sent", [b"", b"GET /healthz HTTP/1.1\r\nHo"])
def test_a_client_that_sends_no_whole_request_is_dropped(served, monkeypatch, sent):
    monkeypatch.setattr(server, "CLIENT_TIMEOUT_S", 0.3)
    with connect(served(Group())) as client:
        client.sendall(sent)
        assert client.recv(1) == b""


def test_a_slow_reader_gets_all_of_an_answer_that_outlasts_the_deadline(served, monkeypatch):
    monkeypatch.setattr(server, "CLIENT_TIMEOUT_S", 1.5)
    url = served(Group().count({f"k={'x' * 900}{index}": (1, 1) for index in range(50)}))
    with connect(url) as client:
        client.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        received = b""
        while piece := client.recv(50_000):
            received += piece
            time.sleep(0.1)
    head, _, body = received.partition(b"\r\n\r\n")
    assert len(body) > 1_000_000
    assert b"content-length: %d\r\n" % len(body) in head


def test_a_quiet_event_stream_outlasts_the_deadline(served, monkeypatch):
    monkeypatch.setattr(server, "CLIENT_TIMEOUT_S", 0.5)
    with listening(served(Group()), "alert") as received:
        assert [next(received)["event"] for _ in range(3)] == ["status"] * 3


def test_checks_and_scrapes_are_answered_while_the_api_is_busy(served, monkeypatch):
    entered, release = threading.Event(), threading.Event()

    def busy(_):
        entered.set()
        release.wait()
        return b"{}"

    monkeypatch.setattr(AnswerCache, "status", busy)
    url = served(Group())
    with connect(url) as client:
        client.sendall(b"GET /api/status HTTP/1.0\r\n\r\n")
        entered.wait()
        try:
            assert [get(url + path)[0] for path in ("/healthz", "/metrics")] == [200, 200]
        finally:
            release.set()


@pytest.mark.parametrize("path", ["/", "/metrics", "/api/streams?limit=0", "/api/status/"])
def test_every_answer_has_the_protective_headers(served, path):
    _, headers, _ = get(served(Group()) + path)
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert (headers["Cache-Control"], headers["X-Content-Type-Options"]) == ("no-store", "nosniff")
    assert headers.get_all("Server") == ["theta"]


@pytest.mark.parametrize("command", [[], ["run"]])
def test_help_imports_no_http_library(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "worker", *command, "--help"]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "click" in imports
    assert not [name for name in ("starlette", "uvicorn", "httpx2") if name in imports]
