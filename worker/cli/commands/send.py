"""`theta send`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from worker.cli.fileoptions import reading_options
from worker.cli.options import connection_options, option
from worker.cli.printing import tell

if TYPE_CHECKING:
    from worker.kafka.client.connection import Connection


@click.command("send")
@reading_options
@connection_options
@option("-t", "--topic", required=True, metavar="TOPIC", help="Created if it does not exist.")
@click.option("--key", metavar="FIELD", help="The field that is the record key. Default: no key.")
@click.option(
    "--partitions",
    type=click.IntRange(1, 100_000),
    metavar="N",
    help="For a topic that must be created. Default: the broker's.",
)
def command(
    paths: tuple[Path, ...],
    sheet: str | None,
    encoding: str,
    header: bool | None,
    rejects: Path | None,
    connection: "Connection | None",
    topic: str,
    key: str | None,
    partitions: int | None,
) -> None:
    """Send a file's rows to a topic, as JSON objects.

    FILE is any that `theta analyze` reads; - is standard input. Several are sent in turn.
    """
    from worker.files.sending import send_table
    from worker.kafka.client.connection import require
    from worker.kafka.commands.send import send_all

    send = partial(send_all, require(connection), topic, partitions=partitions)
    sent = send_table(
        paths, send, key=key, sheet=sheet, encoding=encoding, header=header, rejects=rejects
    )
    fields = sent.fields and f", with the fields {sent.fields}"
    tell(
        [*sent.notes, f"sent {sent.records:,} record{'s' * (sent.records != 1)} to {topic}{fields}"]
    )
