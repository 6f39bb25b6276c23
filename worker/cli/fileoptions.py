"""The options that the commands that read a file share."""

from pathlib import Path

import click

from worker.cli.options import Command

PATH = click.Path(path_type=Path, readable=False)


def reading_options(command: Command) -> Command:
    # fmt: off
    for add in reversed((
        click.argument("paths", metavar="FILE...", type=PATH, nargs=-1, required=True),
        click.option("--sheet", metavar="NAME",
                     help="A workbook's sheet. Default: the one that has the fields."),
        click.option("--encoding", default="utf-8", metavar="NAME",
                     help="The encoding of a text file, such as cp1252. Default: utf-8."),
        click.option("--header/--no-header", default=None,
                     help="Whether the table has a header, where its content does not tell."),
        click.option("--rejects", type=PATH, metavar="FILE",
                     help="Write the rejected rows here as CSV, with their lines and reasons."),
    )):
        command = add(command)
    # fmt: on
    return command
