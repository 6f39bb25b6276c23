"""The time of a scrape, and what open pages cost a real worker: `python -m bench.web`."""

import time
import urllib.request
from statistics import median

import click

from bench.harness.broker import running_on
from bench.harness.live import Live
from bench.harness.report import heading, line, spread, verdict
from bench.harness.rows import ROWS
from bench.harness.topic import BenchError, Source
from bench.harness.trial import Trial
from bench.pages import BACKLOG_BLOCKS, pages
from worker.local.ports import free_ports

MAX_SCRAPE_MS = 200
_SCRAPES = 20


def _scrapes(servers: str) -> None:
    row, [port] = ROWS["many"], free_ports(1)
    with Trial(servers, row, "theta", ["--listen", f"127.0.0.1:{port}"]) as trial:
        trial.start()
        trial.run(Source(row).blocks(0, 20))
        times_ms = []
        with Live(trial, 10_000) as live:
            for _ in range(_SCRAPES):
                live.watch(0.5)
                began_s = time.monotonic()
                with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
                    text = reply.read()
                times_ms.append(1000 * (time.monotonic() - began_s))
    if b"\ntheta_streams %d\n" % row.streams not in text:
        raise BenchError("the scrape did not cover every stream")
    heading("A scrape of 100,000 streams, while counting", "ms", "MB", "target")
    met = verdict(median(times_ms) < MAX_SCRAPE_MS)
    line(spread(times_ms), f"{len(text) / 1e6:.1f}", f"{MAX_SCRAPE_MS} ms, {met}")


@click.command()
@click.argument("what", type=click.Choice(["scrapes", "pages"]))
@click.option("--runs", type=click.IntRange(2), default=8, show_default=True)
@click.option("--scale", type=click.FloatRange(0.001), default=1.0, help="Of the pages' backlog.")
@click.option("--rows", type=click.Choice(list(BACKLOG_BLOCKS)), help="Pages on one input only.")
@click.option("--pages", "counts", type=click.IntRange(0, 100), multiple=True, default=[0, 50])
@click.option("--workers", type=click.IntRange(1, 4), default=1, help="In each group, for pages.")
@click.option("--servers", metavar="HOST:PORT", help="A running single broker, for a new one.")
def main(
    what: str,
    runs: int,
    scale: float,
    rows: str | None,
    counts: list[int],
    workers: int,
    servers: str | None,
) -> None:
    with running_on(servers) as servers:
        if what == "scrapes":
            _scrapes(servers)
        else:
            pages(servers, [rows] if rows else list(BACKLOG_BLOCKS), counts, workers, runs, scale)


main()
