"""Results go to standard output, and notes to standard error."""

import codecs
import sys
from collections.abc import Iterable
from pathlib import Path

import click

from worker.errors import ThetaError, UsageError
from worker.terminal import printable

STANDARD_OUTPUT = Path("-")


def tell(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(printable(line if line.startswith(" ") else f"theta: {line}"), err=True)


def print_text(lines: Iterable[str]) -> None:
    _write(line.encode(sys.stdout.encoding, "backslashreplace") + b"\n" for line in lines)


def print_json(lines: Iterable[bytes]) -> None:
    """In UTF-8, whatever the terminal's encoding."""
    _write(line + b"\n" for line in lines)


def refuse_two_printed(csv: Path | None, as_json: bool) -> None:
    if as_json and csv == STANDARD_OUTPUT:
        raise UsageError("--json and --csv - would both go to standard output: give --csv a file")


def write_csv(path: Path, parts: Iterable[bytes], is_ascii: bool) -> None:
    if path == STANDARD_OUTPUT:
        _write(parts)
        return
    try:
        with path.open("wb") as file:
            # Without the mark Excel garbles other letters, but it would trip up simple readers.
            file.write(b"" if is_ascii else codecs.BOM_UTF8)
            file.writelines(parts)
    except OSError as error:
        raise ThetaError(f"cannot write {path}: {error.strerror}") from None


def _write(parts: Iterable[bytes]) -> None:
    try:
        sys.stdout.buffer.writelines(parts)
        sys.stdout.flush()
    except BrokenPipeError:
        raise  # Click ends quietly: the reader has all that it wanted.
    except OSError as error:
        raise ThetaError(f"cannot write the results: {error.strerror}") from None
