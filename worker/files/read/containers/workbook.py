"""Workbooks: .xlsx, .xlsb, .xls and .ods. A sheet becomes CSV, and is then read as that is."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from worker.count.field_names import find_field, listed, shortened
from worker.errors import UsageError
from worker.files.read.batch import RowFile
from worker.files.read.containers import sheet_to_csv
from worker.files.read.containers.sheet_to_csv import (
    ANY_FIELD,
    MAX_EXPANDED_BYTES,
    MAX_MEMORY_BYTES,
)
from worker.files.read.source import source_of
from worker.files.read.splitting.dialect import Hints
from worker.files.read.text import TextFile
from worker.terminal import printable


class Workbook:
    def __init__(self, name: str, file: IO[bytes], expanded_bytes: int) -> None:
        self._name, self._file = name, file
        if expanded_bytes > MAX_EXPANDED_BYTES:
            raise self._too_large()
        with self._converted() as (output, _):
            is_visible: dict[str, bool] = json.load(output)
        self._sheets = list(is_visible)
        self.visible_sheets = [sheet for sheet in self._sheets if is_visible[sheet]]

    def find(self, wanted: str) -> str:
        """By name, or by number from 1."""
        if found := find_field(wanted, self._sheets):
            return self._sheets[found[0]]
        if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(self.visible_sheets):
            return self.visible_sheets[int(wanted) - 1]
        raise UsageError(
            f"{self._name} has no sheet {wanted!r}; its sheets are {listed(self._sheets)}"
        )

    @contextmanager
    def open_sheet(
        self, sheet: str, count_fields: Sequence[str] | None, hints: Hints
    ) -> Iterator[RowFile]:
        """`count_fields` is None where any field may hold counts."""
        name = f"{self._name} (sheet {printable(sheet)})" if self._sheets[1:] else self._name
        counts = [ANY_FIELD] if count_fields is None else count_fields
        with self._converted(sheet, *counts) as (output, said):
            source = source_of(name, output, os.fstat(output.fileno()).st_size)
            with closing(TextFile(source, replace(hints, encoding="utf-8", is_sheet=True))) as file:
                # With no fraction among the counts, 1.200 was typed as text, as in a TSV file.
                file.separator = "" if sheet_to_csv.HAS_FRACTIONS in said else "\t"
                yield file

    @contextmanager
    def _converted(self, *arguments: str) -> Iterator[tuple[IO[bytes], str]]:
        """The child's output, and what it said."""
        # The child must find this very package, wherever it was imported from.
        folders = [str(Path(__file__).parents[4]), *sys.path]
        os.lseek(self._file.fileno(), 0, os.SEEK_SET)
        with tempfile.TemporaryFile() as output:
            ran = subprocess.run(
                [sys.executable, "-P", "-m", sheet_to_csv.__name__, *arguments],
                stdin=self._file,
                stdout=output,
                stderr=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, folders))},
            )
            said = ran.stderr.decode(errors="replace")
            if ran.returncode:
                raise self._failure(ran.returncode, said)
            output.seek(0)
            yield output, said

    def _failure(self, code: int, errors: str) -> UsageError:
        # Rust aborts where it cannot allocate.
        if code in (sheet_to_csv.TOO_LARGE, -signal.SIGABRT):
            return self._too_large()
        if code == sheet_to_csv.LOCKED:
            return UsageError(f"{self._name} has a password: save it without one")
        cause = printable(shortened(errors.strip().rpartition("\n")[2]))
        return UsageError(f"cannot read {self._name} as a workbook: it is damaged ({cause})")

    def _too_large(self) -> UsageError:
        return UsageError(
            f"{self._name} expands past the limit for a workbook, {MAX_EXPANDED_BYTES >> 20} MB "
            f"unpacked and {MAX_MEMORY_BYTES >> 20} MB in memory: save its sheet as CSV"
        )
