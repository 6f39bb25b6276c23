"""`theta sample`."""

import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from worker.cli.options import PROBABILITY, Parsed, connection_options
from worker.errors import UsageError

if TYPE_CHECKING:
    from worker.kafka.client.connection import Connection
    from worker.local.demo.sampling import Sample


def _rate(text: str) -> float:
    with suppress(ValueError):
        if 1e-6 <= float(text) <= 1e12:
            return float(text)
    raise UsageError(f"{text!r} is not a number of observations a second, such as 1000")


@click.command("sample")
@click.option("--theta", type=PROBABILITY, required=True, help="The probability of a 1.")
@click.option(
    "-n",
    "--count",
    type=click.IntRange(0, 2**62),
    metavar="N",
    help="How many to draw. With --rate, the default is no end.",
)
@click.option(
    "--seed", type=click.IntRange(0), metavar="N", help="The same seed gives the same observations."
)
@click.option(
    "--rate",
    type=Parsed("n", _rate),
    help="Observations a second, over all streams. Default: no limit.",
)
@click.option(
    "--streams",
    type=click.IntRange(1, 1_000_000),
    metavar="N",
    help='Write {"region":"r1","outcome":0} for this many regions, in turn.',
)
@click.option(
    "--shift-to",
    type=PROBABILITY,
    help="The θ after the shift. With --streams, the first region alone shifts.",
)
@click.option(
    "--shift-after",
    metavar="N|LENGTH",
    help="Shift after this many observations or, with --rate, this long.",
)
@click.option("-t", "--topic", metavar="TOPIC", help="Send to this topic instead of printing.")
@click.option(
    "--partitions",
    type=click.IntRange(1, 100_000),
    metavar="N",
    help="For a topic that must be created. Default: the broker's.",
)
@connection_options
def command(
    theta: float,
    count: int | None,
    seed: int | None,
    rate: float | None,
    streams: int | None,
    shift_to: float | None,
    shift_after: str | None,
    topic: str | None,
    partitions: int | None,
    connection: "Connection | None",
) -> None:
    """Draw observations, a line each or to a topic."""
    from worker.local.demo.sampling import Sample

    sample = Sample(theta, count, seed, rate, streams, shift_to, shift_after)
    servers_source = click.get_current_context().get_parameter_source("servers")
    if topic is not None:
        _send(sample, connection, topic, partitions)
    elif partitions or servers_source is ParameterSource.COMMANDLINE:
        raise UsageError("name the topic to send to with -t")
    else:
        sample.write_lines(sys.stdout.buffer)


def _send(
    sample: "Sample", connection: "Connection | None", topic: str, partitions: int | None
) -> None:
    from worker.kafka.client.connection import require
    from worker.kafka.commands.send import send_all

    chunks, is_endless = sample.chunks(), sample.count is None
    if is_endless:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sent = send_all(require(connection), topic, chunks, partitions)
    except KeyboardInterrupt:
        if is_endless:
            return
        raise
    click.echo(f"Sent {sent:,} to {topic}", err=True)
