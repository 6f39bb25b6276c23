"""`theta sample`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from worker.cli.options import PROBABILITY, Parsed, connection_options
from worker.config.durations import parse_length_ms
from worker.errors import ThetaError, UsageError

if TYPE_CHECKING:
    from worker.kafka.client.connection import Connection
    from worker.kernels.arrays import Ints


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
    from worker.local import simulation

    if count is None and rate is None:
        raise UsageError("give -n, or --rate for a feed with no end")
    if (shift_to is None) != (shift_after is None):
        raise UsageError("give --shift-to and --shift-after together")
    servers_source = click.get_current_context().get_parameter_source("servers")
    if topic is None and (partitions or servers_source is ParameterSource.COMMANDLINE):
        raise UsageError("name the topic to send to with -t")
    changes = []
    if shift_to is not None and shift_after is not None:
        changes.append(simulation.Change(_observations(shift_after, rate), 0, shift_to))

    names = [f"r{number:0{len(str(streams))}}" for number in range(1, (streams or 0) + 1)]
    values = simulation.values("region", names)
    codes = simulation.draw([theta] * (streams or 1), changes, simulation.paced(count, rate), seed)
    if topic is None:
        _print(values, codes)
    else:
        _send(connection, topic, partitions, values, codes, endless=count is None)


def _observations(text: str, rate: float | None) -> int:
    if text.isdecimal() and len(text) < 19:
        return int(text)
    length_ms = parse_length_ms(text)
    if rate is None:
        raise UsageError("--shift-after takes a length only with --rate; give a count instead")
    return round(length_ms * rate / 1000)


def _print(values: list[bytes], codes: Iterator["Ints"]) -> None:
    import numpy as np

    # All are of one length, so the lines of a chunk lie side by side.
    lines = np.array([value + b"\n" for value in values])
    try:
        for chunk in codes:
            sys.stdout.buffer.write(lines[chunk].tobytes())
            sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise  # Click ends quietly on this.
    except OSError as error:
        raise ThetaError(f"cannot write the output: {error.strerror}") from None


def _send(
    connection: "Connection | None",
    topic: str,
    partitions: int | None,
    values: list[bytes],
    codes: Iterator["Ints"],
    endless: bool,
) -> None:
    from worker.kafka.client.connection import require
    from worker.kafka.commands.send import send_all

    records = ((None, values[code]) for chunk in codes for code in chunk.tolist())
    if endless:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sent = send_all(require(connection), topic, records, partitions)
    except KeyboardInterrupt:
        if endless:
            return
        raise
    click.echo(f"Sent {sent:,} to {topic}", err=True)
