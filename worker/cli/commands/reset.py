"""`theta reset`."""

from typing import TYPE_CHECKING

import click

from worker.cli.options import connection_options, group_option, option
from worker.config.group_names import Names

if TYPE_CHECKING:
    from worker.kafka.client.connection import Connection
    from worker.kafka.commands.reset import Holdings


@click.command()
@connection_options
@group_option
@option("--output-topic", metavar="TOPIC", help="Delete this, in place of <group>.estimates.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def command(
    connection: "Connection | None", group: str, output_topic: str | None, yes: bool
) -> None:
    """Forget a group's state, offsets and results.

    Only what Theta wrote is deleted. Stop the group's workers first.
    """
    from worker.kafka.client.connection import require
    from worker.kafka.commands.reset import reset

    confirm = (lambda _: None) if yes else _ask
    holdings = reset(require(connection), Names(group, output_topic), confirm)
    for name in holdings.spared_topics:
        click.echo(f"Topic {name} is left alone: it may be another application's.", err=True)
    for name in holdings.spared_groups:
        click.echo(f"The offsets in {name} that Theta did not commit are left alone.", err=True)
    click.echo(f"Group {group} is forgotten.", err=True)


def _ask(holdings: "Holdings") -> None:
    doomed = [f"topic {name}" for name in holdings.topics]
    doomed += [f"Theta's offsets in {name}" for name in holdings.offsets]
    click.echo("This deletes for good:\n  " + "\n  ".join(doomed), err=True)
    click.confirm("Go on?", abort=True, err=True)
