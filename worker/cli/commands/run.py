"""`theta run`."""

import re
import signal
import threading
from typing import TYPE_CHECKING, NamedTuple

import click

from worker.cli.configurable import Configurable
from worker.cli.options import (
    Parsed,
    connection_options,
    monitor_name,
    option,
    settings_options,
)
from worker.config.monitor import Monitor
from worker.errors import UsageError

if TYPE_CHECKING:
    from worker.kafka.client.connection import Connection


class _Request(NamedTuple):
    """What is asked for one monitor. The last two are the same in all."""

    name: str
    connection: "Connection | None"
    monitor: Monitor
    max_metric_streams: int
    listen: tuple[str, int]
    log_level: str


def _address(text: str) -> tuple[str, int]:
    address = re.fullmatch(r"\[?(.*?)\]?:(\d{1,5})", text)
    if address is None or int(address[2]) > 65535:
        raise UsageError(f"{text!r} is not HOST:PORT")
    return address[1] or "127.0.0.1", int(address[2])


@click.command("run")
@connection_options
@settings_options("monitor", Monitor)
@option(
    "--listen",
    type=Parsed("host:port", _address),
    default="127.0.0.1:9471",
    help="For the page, the API and metrics. Default: 127.0.0.1:9471.",
)
@option(
    "--max-metric-streams",
    type=click.IntRange(0),
    default=1000,
    metavar="N",
    help="How many of a monitor's streams /metrics shows. Default: 1000.",
)
@option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], False),
    default="info",
    help="Default: info.",
)
def _request(
    connection: "Connection | None",
    monitor: Monitor,
    listen: tuple[str, int],
    max_metric_streams: int,
    log_level: str,
) -> _Request:
    """Count a topic, publish θ and alert when it shifts.

    Every option can also be set as THETA_<OPTION>, such as THETA_BOOTSTRAP_SERVERS, or in the
    file of --config, which can have several monitors.
    """
    return _Request(monitor_name(), connection, monitor, max_metric_streams, listen, log_level)


def _run(requests: list[_Request]) -> None:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    from worker.cli.logs import start_logging
    from worker.kafka.client.connection import require
    from worker.kafka.service import Service
    from worker.kafka.supervisor import require_apart, supervise
    from worker.shards.worker_status import WorkerStatus
    from worker.web.server import serve

    start_logging(requests[0].log_level)
    services = []
    for name, connection, monitor, *_ in requests:
        status = WorkerStatus(monitor.group, monitor.topic, monitor.input_settings, monitor=name)
        services.append(Service(require(connection), monitor, status))
    require_apart(services)
    statuses = [service.worker_status for service in services]
    caps = [request.max_metric_streams for request in requests]
    with serve(statuses, *requests[0].listen, caps) as url:
        supervise(services, stop, url)


command = Configurable(_request, together=_run)
