"""`theta status`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from worker.cli.fileoptions import PATH
from worker.cli.options import connection_options, group_option
from worker.cli.printing import (
    STANDARD_OUTPUT,
    print_json,
    print_text,
    refuse_two_printed,
    write_csv,
)
from worker.errors import ThetaError, UsageError

if TYPE_CHECKING:
    from worker.kafka.client.connection import Connection


def _of_one_monitor(context: click.Context, _: object, path: Path | None) -> Path | None:
    """With a config file, the options are read once for each monitor."""
    if path is not None and context.meta.setdefault(f"csv {path}", context) is not context:
        raise UsageError("--csv holds one monitor's streams: choose it with --monitor")
    return path


@click.command()
@connection_options
@group_option
@click.option("--json", "as_json", is_flag=True, help="Each estimate, then a summary, a line each.")
@click.option(
    "--csv",
    type=PATH,
    metavar="FILE",
    callback=_of_one_monitor,
    help="Write every stream's figures. - is standard output.",
)
def command(connection: "Connection | None", group: str, as_json: bool, csv: Path | None) -> None:
    """Show a group's open incidents, what is firing, its estimates and its lag."""
    from worker.kafka.client.connection import require
    from worker.kafka.commands.status import read_status

    refuse_two_printed(csv, as_json)
    status = read_status(require(connection), group)
    if csv is not None:
        from worker.output.tables.csv_text import csv_text

        if not status.shards:
            raise ThetaError(f"group {group} has committed nothing yet, so there is no table")
        write_csv(csv, csv_text([status.flat_table()]), all(map(str.isascii, status.names)))
    if as_json:
        print_json(status.json_lines())
    elif csv != STANDARD_OUTPUT:
        print_text(status.table_lines())
