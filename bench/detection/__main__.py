"""python -m bench.detection: seeded counts, not timings, so a busy machine gives the same."""

import pkgutil
import time

import click

from bench.detection.run import Run

# Imported on demand, so that only the tables with ADWIN need river.
PARTS = {
    "false_alerts": "false_alerts:report",
    "incidents": "incidents:report",
    "slow_rise": "incidents:report_slow_rise",
    "contest": "contest:report",
    "delays": "delays:report",
    "real_data": "real_data:report",
    "monthly": "monthly:report",
    "intervals": "intervals:report",
    "coverage": "coverage:report",
    "outages": "outages:report",
}
# These take minutes and have no target.
ON_REQUEST = {"delays_of_river": "delays:report_with_river"}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, *ON_REQUEST]))
@click.option("--seed", default=1, show_default=True, type=click.IntRange(0))
@click.option(
    "--scale",
    default=1.0,
    show_default=True,
    type=click.FloatRange(0, min_open=True),
    help="Multiplies the number of trials. 0.15 is a quick look.",
)
@click.option("--feed", default="", help="Only the simulated feeds whose name holds this text.")
def main(parts: tuple[str, ...], seed: int, scale: float, feed: str) -> None:
    """Print the tables of PARTS, or of all but delays_of_river, as Markdown."""
    for part in parts or PARTS:
        began_s = time.process_time()
        report = pkgutil.resolve_name(f"bench.detection.{(PARTS | ON_REQUEST)[part]}")
        for table in report(Run(seed, scale, feed)):
            click.echo(table)
        click.echo(f"{part} took {time.process_time() - began_s:.0f} CPU-seconds\n", err=True)


main()
