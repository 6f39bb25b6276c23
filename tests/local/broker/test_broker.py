import os
import signal
import socket
import subprocess

import psutil
import pytest

from tests.support import create_topic, free_port, read_committed, wait_until
from tests.support.processes import THETA
from worker.errors import ThetaError
from worker.local.broker import Cluster, NoBroker, local_broker


@pytest.fixture
def no_docker(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.usefixtures("kafka_classpath", "no_docker")
def test_theta_broker_serves_on_loopback_and_leaves_nothing_even_when_killed(tmp_path):
    port = free_port()
    command = [*THETA, "broker", "--port", str(port)]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as owner:
        try:
            servers = owner.stdout.readline().strip()
            assert servers == f"127.0.0.1:{port}"
            assert read_committed(servers, create_topic(servers)) == []
            children = psutil.Process(owner.pid).children(recursive=True)
            sockets = [each for child in children for each in child.net_connections()]
            assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
            assert list(tmp_path.iterdir())
        finally:
            owner.send_signal(signal.SIGKILL)
    wait_until(lambda: all(map(is_gone, children)) and not list(tmp_path.iterdir()))


@pytest.mark.usefixtures("kafka_classpath")
def test_a_setting_that_kafka_refuses_is_named():
    with (
        pytest.raises(ThetaError, match=r"did not start: .*num\.partitions"),
        Cluster(settings={"num.partitions": "many"}),
    ):
        pass


def test_a_busy_port_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with (
            pytest.raises(ThetaError, match=f"{port}: address already in use$"),
            local_broker(port),
        ):
            pass


@pytest.mark.usefixtures("no_docker")
def test_with_neither_docker_nor_java_one_line_names_both(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    reason = "no Docker engine answers, and Java is not installed$"
    with pytest.raises(NoBroker, match=reason), local_broker():
        pass
