"""`python -m bench`, which is what `make bench` runs."""

from collections.abc import Iterable

import click

from bench.alerting import alerting
from bench.failover import failover
from bench.footprint import footprint
from bench.harness.blocks import BLOCK_RECORDS
from bench.harness.broker import running_on
from bench.harness.contenders import CONTENDERS
from bench.harness.report import progress
from bench.harness.rows import ROWS
from bench.harness.topic import Source, Topic
from bench.latency import latency
from bench.live import FEEDS, live
from bench.scaling import scaling
from bench.table import table


def _some_of(flag: str, known: Iterable[str]):
    def split(context: click.Context, parameter: click.Parameter, text: str) -> list[str]:
        choice = click.Choice(list(known))
        return [choice.convert(name, parameter, context) for name in dict.fromkeys(text.split(","))]

    return click.option(flag, default=",".join(known), callback=split, show_default=True)


@click.command()
@click.argument(
    "what",
    default="table",
    type=click.Choice(
        ["table", "latency", "alerting", "footprint", "scaling", "failover", "live", "load"]
    ),
)
@_some_of("--rows", ROWS)
@_some_of("--feeds", FEEDS)
@_some_of("--contenders", CONTENDERS)
@click.option("--runs", type=click.IntRange(1), default=3, show_default=True)
@click.option(
    "--scale", type=click.FloatRange(0.001), default=1.0, help="Multiplies the size of each run."
)
@click.option("--servers", metavar="HOST:PORT", help="A running single broker, for a new one.")
def main(
    what: str,
    rows: list[str],
    feeds: list[str],
    contenders: list[str],
    runs: int,
    scale: float,
    servers: str | None,
) -> None:
    """Measures Theta beside its peers on a real broker. See bench/README.md."""
    if what == "load" and not servers:
        raise click.UsageError("load needs --servers")
    with running_on(servers) as servers:
        {
            "table": lambda: table(servers, [ROWS[row] for row in rows], contenders, runs, scale),
            "latency": lambda: latency(servers, runs, scale),
            "alerting": lambda: alerting(servers, runs),
            "footprint": lambda: footprint(servers, runs, scale),
            "scaling": lambda: scaling(servers, scale),
            "failover": lambda: failover(servers, runs),
            "live": lambda: live(servers, feeds, contenders, scale),
            "load": lambda: _load(servers, rows, scale),
        }[what]()


def _load(servers: str, rows: list[str], scale: float) -> None:
    """Leaves a topic for each row, to profile a worker on by hand."""
    blocks = max(1, round(100 * scale))
    for name in rows:
        topic = Topic(servers, f"bench.{name}.{blocks * BLOCK_RECORDS}", ROWS[name])
        topic.append(Source(topic.row).blocks(0, blocks))
        n0, n1 = topic.counts.sum(axis=0)
        progress(f"{topic.name}: n1 {n1}, n0 {n0}, bad {topic.bad}")


main()
