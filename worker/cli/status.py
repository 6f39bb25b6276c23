"""`theta status`."""

from typing import TYPE_CHECKING

import click

from worker.cli.options import connection_options, group_option
from worker.cli.printing import print_json, print_text

if TYPE_CHECKING:
    from worker.kafka.client.connection import Connection


@click.command()
@connection_options
@group_option
@click.option("--json", "as_json", is_flag=True, help="Each estimate, then a summary, a line each.")
def command(connection: "Connection | None", group: str, as_json: bool) -> None:
    """Show a group's current estimates and lag."""
    from worker.kafka.client.connection import require
    from worker.kafka.commands.status import read_status
    from worker.output.group_status import GroupStatus

    status = GroupStatus(group, *read_status(require(connection), group))
    if as_json:
        print_json(status.json_lines())
    else:
        print_text(status.table_lines())
