"""`theta send`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from worker.cli.fileoptions import file_options, tell
from worker.cli.options import connection_options, option
from worker.config.input_settings import InputSettings

if TYPE_CHECKING:
    from worker.kafka.client.connection import Connection


@click.command("send")
@file_options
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
    path: Path,
    encoding: str,
    header: bool | None,
    rejects: Path | None,
    connection: "Connection | None",
    topic: str,
    key: str | None,
    partitions: int | None,
) -> None:
    """Send a file's rows to a topic, as JSON objects.

    FILE is any that `theta analyze` reads; - is standard input.
    """
    from worker.files.read.columns import listed
    from worker.files.read.opening import check_outputs, open_rows
    from worker.files.rejects import open_account
    from worker.files.sending import convert, names_of, records
    from worker.kafka.client.connection import require
    from worker.kafka.commands.send import send_all

    connection = require(connection)
    check_outputs(path, {"--rejects": rejects})
    with open_rows(path, InputSettings(outcome=key), encoding, header) as file:
        converted = convert(file, key)
        with open_account(file, rejects) as account:
            sent = send_all(connection, topic, records(converted, account), partitions)
    tell(file.notes)
    account.refuse_if_all_rejected()
    fields = (
        f", with the fields {listed(names_of(file.fields))}" if sent and not file.is_json else ""
    )
    tell([*account.summary(), f"sent {sent:,} record{'s' * (sent != 1)} to {topic}{fields}"])
