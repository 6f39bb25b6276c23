"""Apache Kafka's own image under testcontainers, published on loopback only."""

import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from docker.errors import DockerException
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer
from testcontainers.core.docker_client import DockerClient
from testcontainers.core.wait_strategies import LogMessageWaitStrategy

from worker.local.broker.cluster import START_TIMEOUT_S, STARTED, Settings, base_settings, spelled
from worker.local.broker.jars import KAFKA_VERSION, NoBroker
from worker.local.broker.watchdog import watchdog
from worker.local.ports import LOOPBACK

IMAGE = f"apache/kafka:{KAFKA_VERSION}"


@contextmanager
def container_broker(port: int, settings: Settings) -> Iterator[Callable[[], bool]]:
    """Gives a function that tells whether the broker still runs."""
    _require_engine()
    # Testcontainers' own reaper publishes a port on every interface; the watchdog does its job.
    testcontainers_config.ryuk_disabled = True
    name = f"theta-kafka-{uuid.uuid4().hex[:12]}"
    container = DockerContainer(IMAGE, name=name, env=environment(port, settings))
    # with_bind_ports cannot name an interface; this mapping goes to Docker as it is.
    container.ports["9092/tcp"] = (LOOPBACK, port)
    container.waiting_for(LogMessageWaitStrategy(STARTED).with_startup_timeout(START_TIMEOUT_S))
    print(f"Starting {IMAGE} in Docker; the first time, it is downloaded", file=sys.stderr)
    with watchdog("container", name), ExitStack() as stack:
        try:
            stack.enter_context(container)
        except (DockerException, OSError, RuntimeError) as error:
            cause = str(error).partition("\n")[0]
            raise NoBroker(f"Docker could not run {IMAGE} ({cause})") from None
        yield lambda: _running(container)


def environment(port: int, settings: Settings) -> dict[str, str]:
    """Broker settings as the image reads them. Given any, it drops all of its own."""
    merged = base_settings(nodes=1) | {
        "node.id": 0,
        "controller.quorum.voters": "0@localhost:9093",
        "listeners": "PLAINTEXT://:9092,INSIDE://localhost:9094,CONTROLLER://localhost:9093",
        # The published port does not exist inside the container, so the broker needs its own.
        "advertised.listeners": f"PLAINTEXT://{LOOPBACK}:{port},INSIDE://localhost:9094",
        "inter.broker.listener.name": "INSIDE",
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT"
        ),
        **settings,
    }
    separators = str.maketrans({".": "_", "_": "__", "-": "___"})
    return {
        "KAFKA_" + key.translate(separators).upper(): spelled(value)
        for key, value in merged.items()
    }


def _running(container: DockerContainer) -> bool:
    try:
        container.reload()
    except (DockerException, OSError):
        return False
    return bool(container.status == "running")


def _require_engine() -> None:
    try:
        engine = DockerClient(timeout=5)
        engine.client.ping()
    except (DockerException, OSError):
        raise NoBroker("no Docker engine answers") from None
    host = engine.host()
    engine.client.close()
    if host not in ("localhost", LOOPBACK):
        raise NoBroker("the Docker engine does not share this machine's loopback")
