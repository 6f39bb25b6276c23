"""`theta run`."""

import re
import signal
import threading
from typing import TYPE_CHECKING

import click

from worker.cli.options import (
    Parsed,
    connection_options,
    option,
    settings_options,
)
from worker.config.monitor import Monitor
from worker.errors import UsageError

if TYPE_CHECKING:
    from worker.kafka.client.connection import Connection


def _address(text: str) -> tuple[str, int]:
    address = re.fullmatch(r"\[?(.*?)\]?:(\d{1,5})", text)
    if address is None or int(address[2]) > 65535:
        raise UsageError(f"{text!r} is not HOST:PORT")
    return address[1] or "127.0.0.1", int(address[2])


@click.command()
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
    help="How many streams /metrics shows. Default: 1000.",
)
@option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], False),
    default="info",
    help="Default: info.",
)
def command(
    connection: "Connection | None",
    monitor: Monitor,
    listen: tuple[str, int],
    max_metric_streams: int,
    log_level: str,
) -> None:
    """Count a topic, publish θ and alert when it shifts.

    Every option can also be set as THETA_<OPTION>, such as THETA_BOOTSTRAP_SERVERS.
    """
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    import logging

    from worker.cli.logs import start_logging
    from worker.kafka.client.connection import require
    from worker.kafka.service import Service
    from worker.shards.worker_status import WorkerStatus
    from worker.web.server import serve

    start_logging(log_level)
    worker_status = WorkerStatus(monitor.group, monitor.topic, monitor.input_settings)
    service = Service(require(connection), monitor, worker_status)
    with serve(worker_status, *listen, max_metric_streams) as url:
        service.run(stop, on_ready=lambda: logging.getLogger(__name__).info("ready: see %s", url))
