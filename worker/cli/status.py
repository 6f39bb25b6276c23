"""`theta status`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from worker.cli.options import connection_options, group_option

if TYPE_CHECKING:
    from worker.kafka.client.connection import Connection

_STREAMS_SHOWN = 60


@click.command()
@connection_options
@group_option
@click.option("--json", "as_json", is_flag=True, help="Each estimate, then a summary, a line each.")
def command(connection: "Connection | None", group: str, as_json: bool) -> None:
    """Show a group's current estimates and lag."""
    from worker.kafka.client.connection import require
    from worker.kafka.commands.status import read_status
    from worker.output import results

    shards, ledger, lags = read_status(require(connection), group)
    estimates = [each for shard in shards for each in results.estimate_objects(shard)]
    estimates.sort(key=lambda each: (each["stream"] != "all", each["stream"]))
    budget = sum(
        len(shard.names) * shard.watch_settings.false_alerts_per_stream_day for shard in shards
    )
    summary = {
        "type": "status",
        "group": group,
        "topic": ledger.identity and ledger.identity.topic,
        "streams": len(estimates),
        "lag_records": sum(lags.values()) if lags else None,
        "lag_by_partition": lags,
        "rejected": ledger.rejected,
        "skipped": ledger.skipped,
        "false_alerts_per_day": budget,
    }
    if as_json:
        for each in (*estimates, summary):
            click.echo(results.encode(each))
    elif not shards:
        click.echo(f"Group {group} has committed nothing yet.")
    else:
        from worker.files import tables

        heads = [
            "stream",
            *tables.heads(shards[0].watch_settings),
            "current θ",
            "late n1",
            "late n0",
        ]
        for line in (*tables.table(heads, _rows(estimates), left=1), *_summary_lines(summary)):
            click.echo(line)


def _rows(estimates: list[dict[str, Any]]) -> Iterator[list[str]]:
    from worker.files import tables
    from worker.terminal import printable

    for each in estimates[:_STREAMS_SHOWN]:
        name, window = next(iter(each["windows"].items()))
        late = (f"{each['late'][n] / max(each[n], 1):.1%}" for n in ("n1", "n0"))
        current = f"{tables.rate(window['n1'], window['n0'])} in {printable(name)}"
        yield [printable(each["stream"]), *tables.cells(each), current, *late]


def _summary_lines(summary: dict[str, Any]) -> Iterator[str]:
    streams, lag = summary["streams"], summary["lag_records"]
    if streams > _STREAMS_SHOWN:
        yield f"… and {streams - _STREAMS_SHOWN:,} more streams; --json has them all"
    yield ""
    topic = summary["topic"]
    yield f"Topic {topic} was deleted." if lag is None else f"Lag: {lag:,} records of {topic}."
    for fate in ("rejected", "skipped"):
        if reasons := summary[fate]:
            counts = ", ".join(f"{count:,} {reason}" for reason, count in sorted(reasons.items()))
            yield f"{fate.capitalize()}: {counts}."
    yield (
        f"The budget allows {summary['false_alerts_per_day']:.3g} false shift alerts a day "
        f"over {streams:,} stream{'s' * (streams != 1)}."
    )
