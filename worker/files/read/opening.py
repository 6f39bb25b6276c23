"""Opening a file of any kind. The kind is told from the content, never from the name."""

import importlib.util
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from worker.config.input_settings import InputSettings
from worker.count.field_names import fields_of
from worker.count.reasons import Reason
from worker.count.values import ANY_OTHER, Outcomes
from worker.errors import ThetaError, UsageError
from worker.files.read.batch import RowFile
from worker.files.read.dialect import Hints
from worker.files.read.source import open_source
from worker.files.read.text import TextFile


@contextmanager
def open_rows(
    path: Path, input_settings: InputSettings, encoding: str, header: bool | None
) -> Iterator[RowFile]:
    with open_source(path) as source:
        if source.is_parquet:
            if importlib.util.find_spec("pyarrow") is None:
                raise UsageError("reading Parquet needs the package pyarrow, which is missing here")
            # Arrow's own allocator reserves a gigabyte of address space, and is chosen on import.
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
            from worker.files.read.parquet import ParquetFile

            with tempfile.TemporaryFile() as spare:
                yield ParquetFile(source, spare)
        else:
            yield TextFile(source, _hints(input_settings, encoding, header))


def _hints(input_settings: InputSettings, encoding: str, header: bool | None) -> Hints:
    named = (*input_settings.one, *input_settings.zero, *input_settings.ignore)
    spelled = tuple(value for value in named if value != ANY_OTHER)
    known = Outcomes(InputSettings(ignore=spelled))

    def is_outcome(cell: str) -> bool:
        meaning = known.meaning(cell.encode())
        return bool(cell) and (not isinstance(meaning, Reason) or meaning.skipped)

    return Hints(encoding, header, fields_of(input_settings), is_outcome, ANY_OTHER in named)


def check_outputs(path: Path, outputs: dict[str, Path | None]) -> None:
    """Refuses, before any work, outputs that would fail or overwrite a file in use."""
    used = {"the file that is read": Path("/dev/stdin") if str(path) == "-" else path}
    for option, output in outputs.items():
        if output is None:
            continue
        if output.is_dir() or not output.parent.is_dir() or str(output) == "-":
            raise UsageError(f"{option} needs a file in a folder that exists, not {output}")
        for role, other in used.items():
            linked = output.is_file() and other.is_file() and output.samefile(other)
            if linked or output.resolve() == other.resolve():
                raise UsageError(f"{option} {output} would overwrite {role}")
        used[f"the {option} file"] = output


@contextmanager
def writing(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    try:
        with path.open("w", encoding=encoding, errors="replace", newline="") as file:
            yield file
    except OSError as error:
        raise ThetaError(f"cannot write {path}: {error.strerror}") from None
