"""`theta broker`."""

import signal
import time
from contextlib import suppress

import click

from worker.errors import ThetaError


@click.command("broker")
@click.option(
    "--port", type=click.IntRange(1, 65535), default=9092, metavar="PORT", help="Default: 9092."
)
def command(port: int) -> None:
    """Run a local Apache Kafka on 127.0.0.1 until interrupted.

    Its storage is temporary. It uses Docker where an engine answers, else Java and Maven.
    """
    from worker.local.broker import local_broker

    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, signal.default_int_handler)
    with suppress(KeyboardInterrupt), local_broker(port) as broker:
        click.echo(broker.servers)
        click.echo("Kafka is ready. Ctrl-C stops it and deletes its data.", err=True)
        while broker.running():
            time.sleep(1)
        raise ThetaError("the local broker has stopped")
