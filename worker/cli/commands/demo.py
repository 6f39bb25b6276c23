"""`theta demo`."""

import signal
from contextlib import suppress

import click


@click.command("demo")
@click.option(
    "--seconds",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="End once the feed has run this long. Default: at Ctrl-C.",
)
def command(seconds: int | None) -> None:
    """See it work: a local Kafka, a simulated feed, the worker and its page."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        from worker.cli.logs import start_logging
        from worker.local.demo.session import run_demo

        start_logging("warning")
        run_demo(seconds)
