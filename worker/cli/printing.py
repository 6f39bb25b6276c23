"""Results go to standard output, and notes to standard error."""

import sys
from collections.abc import Iterable

import click

from worker.errors import ThetaError
from worker.terminal import printable


def tell(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(printable(line if line.startswith(" ") else f"theta: {line}"), err=True)


def print_text(lines: Iterable[str]) -> None:
    _write(line.encode(sys.stdout.encoding, "backslashreplace") for line in lines)


def print_json(lines: Iterable[bytes]) -> None:
    """In UTF-8, whatever the terminal's encoding."""
    _write(lines)


def _write(lines: Iterable[bytes]) -> None:
    try:
        sys.stdout.buffer.writelines(line + b"\n" for line in lines)
        sys.stdout.flush()
    except BrokenPipeError:
        raise  # Click ends quietly: the reader has all that it wanted.
    except OSError as error:
        raise ThetaError(f"cannot write the results: {error.strerror}") from None
