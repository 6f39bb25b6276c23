"""The one launcher behind `theta broker`, the demo, the tests and the benchmarks."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from worker.local.broker.cluster import Cluster, Settings
from worker.local.broker.container import container_broker
from worker.local.broker.jars import NoBroker
from worker.local.ports import LOOPBACK, free_ports, require_free

__all__ = ["Broker", "Cluster", "NoBroker", "local_broker"]


@dataclass(frozen=True)
class Broker:
    servers: str
    running: Callable[[], bool]


@contextmanager
def local_broker(port: int | None = None, settings: Settings | None = None) -> Iterator[Broker]:
    """A real broker with fresh storage: in Docker where an engine answers, else on Java."""
    port = port or free_ports(1)[0]
    require_free(port)
    with ExitStack() as stack:
        try:
            running = stack.enter_context(container_broker(port, settings or {}))
        except NoBroker as no_docker:
            try:
                cluster = stack.enter_context(Cluster(settings=settings, ports=[port]))
            except NoBroker as no_java:
                raise NoBroker(
                    f"a local Kafka needs Docker, or Java and Maven: {no_docker}, and {no_java}"
                ) from None
            running = partial(cluster.running, 0)
        yield Broker(f"{LOOPBACK}:{port}", running)
