"""`theta infer`."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from worker.cli.options import PROBABILITY, Parsed, connection_options, option
from worker.config.outcome_sequence import parse_outcomes
from worker.errors import ThetaError, UsageError

if TYPE_CHECKING:
    from worker.kafka.client.connection import Connection

# Floats hold every whole number up to here.
_COUNT = click.IntRange(0, 10**15)
_NAMES_SUGGESTED = 5


@click.command()
@click.option("--theta", type=PROBABILITY, help="The model's θ, such as 0.12 or 12%.")
@connection_options
@option("-g", "--group", metavar="GROUP", help="Take θ from this group's totals instead.")
@click.option("--stream", metavar="NAME", help="Which of its streams. Default: all.")
@click.option("--among", type=_COUNT, metavar="K", help="The chance of at least one 1 among K.")
@click.option("--cases", type=_COUNT, metavar="C", help="How many to recruit to find C ones.")
@click.option(
    "--data", type=Parsed("1,0,1", parse_outcomes), help="The probability of this sequence."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    theta: float | None,
    connection: "Connection | None",
    group: str | None,
    stream: str | None,
    among: int | None,
    cases: int | None,
    data: list[int] | None,
    as_json: bool,
) -> None:
    """Put questions to a given θ, or to a running stream's."""
    from worker.model import answers
    from worker.terminal import printable

    source: dict[str, Any] = {}
    if theta is not None:
        # A group set in the environment is there for the other commands.
        group_source = click.get_current_context().get_parameter_source("group")
        if stream is not None or group_source is ParameterSource.COMMANDLINE:
            raise UsageError("give either --theta or a running stream (-g, --stream), not both")
    elif group is None:
        raise UsageError("give --theta T, or a running stream with -b SERVERS -g GROUP")
    else:
        source = _totals(connection, group, stream or "all")
        theta = source["n1"] / (source["n1"] + source["n0"])

    found = answers(theta, among, cases, data)
    if as_json:
        click.echo(json.dumps(source | found, allow_nan=False))
        return
    if source:
        size = source["n1"] + source["n0"]
        click.echo(f"Stream {printable(source['stream'])}: {source['n1']:,} ones in {size:,}")
    for line in _lines(found, among, cases):
        click.echo(line)


def _totals(connection: "Connection | None", group: str, stream: str) -> dict[str, Any]:
    from worker.kafka.client.connection import require
    from worker.kafka.commands.status import current_estimates

    names: list[str] = []
    for shard in current_estimates(require(connection), group):
        names += shard.names
        if stream in shard.names:
            n1, n0 = shard.totals[shard.names.index(stream)].tolist()
            if n1 + n0:
                return {"stream": stream, "n1": n1, "n0": n0}
    if stream in names or not names:
        raise ThetaError(f"stream {stream} of group {group} has no observations yet")
    some = ", ".join(sorted(names)[:_NAMES_SUGGESTED]) + ", …" * (len(names) > _NAMES_SUGGESTED)
    raise UsageError(f"group {group} has no stream {stream}; it has {some}")


def _lines(found: dict[str, Any], among: int | None, cases: int | None) -> Iterator[str]:
    yield f"Probability of 1: {found['p1']:.8g}"
    yield f"Probability of 0: {found['p0']:.8g}"
    yield f"Most likely outcome: {' and '.join(map(str, found['most_likely']))}"
    if among is not None:
        yield f"At least one 1 among {among:,}: {found['at_least_one']:.8g}"
    if cases is not None:
        for aim, key in (("expect", "expected_recruits"), ("be 95% sure of", "recruits_95")):
            count = "no number is enough" if found[key] is None else f"{found[key]:,}"
            yield f"Recruits to {aim} {cases:,} case{'s' * (cases != 1)}: {count}"
    if "log_probability" in found:
        logarithm = found["log_probability"]
        value = "-infinity (impossible)" if logarithm is None else f"{logarithm:.8g}"
        yield f"Log-probability of the data: {value}"
