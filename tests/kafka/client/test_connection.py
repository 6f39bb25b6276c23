import socket
import threading
import time

import pytest

from tests.support import free_port
from worker.kafka.client.connection import Connection, Unreachable
from worker.kafka.patches import connecting


def admin(servers, *properties):
    return Connection.from_options(servers, properties, None).admin()


@pytest.fixture
def closed_port():
    """Ours, so that nothing else can be listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", free_port()))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def silent_port(monkeypatch):
    monkeypatch.setattr(connecting, "CONNECT_TIMEOUT_MS", 300)
    monkeypatch.setattr(connecting, "TRIES_PER_SERVER", 1)
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


def test_a_refused_connection_says_so_early_and_leaves_no_thread(closed_port):
    threads, started_s = set(threading.enumerate()), time.monotonic()
    with pytest.raises(Unreachable, match=f"at {closed_port}: connection refused"):
        admin(closed_port)
    assert time.monotonic() - started_s < connecting.CONNECT_TIMEOUT_MS / 1000
    assert set(threading.enumerate()) <= threads


def test_an_unknown_host_says_so(monkeypatch):
    def resolve(*args):
        raise socket.gaierror(socket.EAI_NONAME, "unknown")

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    with pytest.raises(Unreachable, match="no such host"):
        admin("kafka.invalid")


@pytest.mark.parametrize("protocol", ["PLAINTEXT", "SSL"])
def test_a_server_that_never_answers_is_given_up(silent_port, protocol):
    with pytest.raises(Unreachable, match=r"no answer$"):
        admin(silent_port, f"security.protocol={protocol}")


def test_one_live_server_among_dead_ones_is_enough(broker, closed_port, new_topic):
    topic = new_topic()
    with admin(f"{closed_port},{closed_port},{broker}") as client:
        assert topic in client.list_topics()
