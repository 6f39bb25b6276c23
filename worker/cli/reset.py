"""`theta reset`."""

from typing import TYPE_CHECKING

import click

from worker.cli.options import connection_options, group_option, option
from worker.config.group_names import Names
from worker.errors import UsageError

if TYPE_CHECKING:
    from worker.kafka.client.connection import Connection


@click.command()
@connection_options
@group_option
@option("--output-topic", metavar="TOPIC", help="Delete this, in place of <group>.estimates.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def command(
    connection: "Connection | None", group: str, output_topic: str | None, yes: bool
) -> None:
    """Forget a group's state, offsets and results.

    The input topic is left alone. Stop the group's workers first.
    """
    from worker.kafka.client import topics
    from worker.kafka.client.connection import require
    from worker.kafka.commands import reset

    names = Names(group, output_topic)
    with topics.administering(require(connection)) as admin:
        found, groups = reset.holdings(admin, names)
        if not found and not groups:
            raise UsageError(f"group {group} has nothing to forget; check --group")
        doomed = [f"topic {name}" for name in found] + [f"the offsets of {name}" for name in groups]
        if not yes:
            click.echo("This deletes for good:\n  " + "\n  ".join(doomed), err=True)
            click.confirm("Go on?", abort=True, err=True)
        reset.forget(admin, names)
    click.echo(f"Group {group} is forgotten.", err=True)
