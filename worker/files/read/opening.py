"""Opening a file of any kind. The kind is told from the content, never from the name."""

import os
import shlex
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, TextIO

from worker.config.input_settings import InputSettings
from worker.count.field_names import fields_of
from worker.count.reasons import Reason
from worker.count.values import ANY_OTHER, Outcomes
from worker.errors import ThetaError, UsageError
from worker.files.read.batch import RowFile
from worker.files.read.containers.archive import FREE_BYTES, Archive, split_at_archive
from worker.files.read.containers.choosing import Opener, open_the_one_meant
from worker.files.read.several import SeveralFiles
from worker.files.read.source import Source, open_source
from worker.files.read.splitting.dialect import Hints
from worker.files.read.text import TextFile

Paths = Path | Sequence[Path]


@contextmanager
def open_rows(
    paths: Paths,
    input_settings: InputSettings,
    encoding: str,
    header: bool | None,
    sheet: str | None = None,
    *,
    is_for_sending: bool = False,
) -> Iterator[RowFile]:
    """Several files are read as one, in the order given."""
    hints = _hints(input_settings, encoding, header)
    # Which of the columns that are sent hold counts is known only to those who read them.
    count_fields = None if is_for_sending else list(chain(*input_settings.count_fields.values()))
    openers = _openers(paths, _Reader(input_settings, hints, sheet, count_fields))
    with closing(SeveralFiles(openers, input_settings)) if openers[1:] else openers[0]() as file:
        yield file


def _openers(paths: Paths, reader: "_Reader") -> list[Opener]:
    """One for each file, and for each member of an archive that a path names."""
    openers: dict[tuple[str, str], Opener] = {}
    for path in _listed(paths):
        outer, pattern = split_at_archive(path) or (path, None)
        members = [""]
        if openers and str(outer) != "-" and not os.access(outer, os.R_OK):
            # At once, and not after the files before it have been sent.
            raise UsageError(f"cannot read {outer}: there is no such file, or no permission")
        if pattern is not None:
            with open_source(outer) as source:
                members = Archive(source.name, source.stored).members(pattern)
        for member in members:
            place = os.path.realpath(outer), member
            if place in openers:
                raise UsageError(f"{outer / member} is given twice, and would count twice")
            openers[place] = partial(reader.open_path, outer, member)
    if not openers:
        raise UsageError("name a file to read")
    return list(openers.values())


def _listed(paths: Paths) -> Sequence[Path]:
    return [paths] if isinstance(paths, Path) else paths


@dataclass(frozen=True)
class _Reader:
    input_settings: InputSettings
    hints: Hints
    sheet: str | None
    # None where any field may hold counts.
    count_fields: list[str] | None

    @contextmanager
    def open_path(self, path: Path, member: str) -> Iterator[RowFile]:
        with open_source(path) as source, ExitStack() as stack:
            if member:
                archive = Archive(source.name, source.stored)
                yield stack.enter_context(self._open_member(archive, member))
            else:
                yield self._open(source, stack, is_member=False)

    @contextmanager
    def _open_member(self, archive: Archive, member: str) -> Iterator[RowFile]:
        with archive.open_member(member) as source, ExitStack() as stack:
            yield self._open(source, stack, is_member=True)

    def _open(self, source: Source, stack: ExitStack, is_member: bool) -> RowFile:
        if source.kind in ("zip", "xls"):
            file = stack.enter_context(source.on_disk(FREE_BYTES))
            archive = Archive(source.name, file) if source.kind == "zip" else None
            if archive is None or archive.is_workbook:
                size_bytes = archive.expanded_bytes if archive else file.seek(0, os.SEEK_END)
                return self._open_workbook(source.name, file, size_bytes, stack)
            if is_member:
                raise UsageError(f"{source.name} is an archive in an archive: unpack it first")
            members = {
                name: partial(self._open_member, archive, name) for name in archive.members()
            }
            return self._choose(source.name, "file", members, stack, partial(_path_to, source.name))
        if self.sheet is not None:
            raise UsageError(f"--sheet is for a workbook, and {source.name} is not one")
        if source.kind == "text":
            return stack.enter_context(closing(TextFile(source, self.hints)))
        from worker.files.read.parquet import ParquetFile

        return ParquetFile(source, stack.enter_context(tempfile.TemporaryFile()))

    def _open_workbook(
        self, name: str, file: IO[bytes], size_bytes: int, stack: ExitStack
    ) -> RowFile:
        from worker.files.read.containers.workbook import Workbook

        workbook = Workbook(name, file, size_bytes)
        names = workbook.visible_sheets if self.sheet is None else [workbook.find(self.sheet)]
        sheets = {
            each: partial(workbook.open_sheet, each, self.count_fields, self.hints)
            for each in names
        }
        return self._choose(name, "sheet", sheets, stack, lambda s: f"--sheet {shlex.quote(s)}")

    def _choose(
        self,
        name: str,
        noun: str,
        parts: Mapping[str, Opener],
        stack: ExitStack,
        option_for: Callable[[str], str],
    ) -> RowFile:
        opening = open_the_one_meant(name, noun, parts, self.input_settings, option_for)
        return stack.enter_context(opening)


def _path_to(archive: str, member: str) -> str:
    return f"{shlex.quote(f'{archive}/{member}')} as FILE (a * in it takes several)"


def _hints(input_settings: InputSettings, encoding: str, header: bool | None) -> Hints:
    named = (*input_settings.one, *input_settings.zero, *input_settings.ignore)
    spelled = tuple(value for value in named if value != ANY_OTHER)
    known = Outcomes(InputSettings(ignore=spelled))

    def is_outcome(cell: str) -> bool:
        meaning = known.meaning(cell.encode())
        return bool(cell) and (not isinstance(meaning, Reason) or meaning.skipped)

    return Hints(encoding, header, fields_of(input_settings), is_outcome, ANY_OTHER in named)


def check_outputs(paths: Paths, outputs: dict[str, Path | None]) -> None:
    """Refuses, before any work, outputs that would fail or overwrite a file in use."""
    inputs = [(split_at_archive(path) or (path,))[0] for path in _listed(paths)]
    used = [
        ("the file that is read", Path("/dev/stdin") if str(path) == "-" else path)
        for path in inputs
    ]
    for option, output in outputs.items():
        if output is None:
            continue
        if output.is_dir() or not output.parent.is_dir() or str(output) == "-":
            raise UsageError(f"{option} needs a file in a folder that exists, not {output}")
        for role, other in used:
            linked = output.is_file() and other.is_file() and output.samefile(other)
            if linked or output.resolve() == other.resolve():
                raise UsageError(f"{option} {output} would overwrite {role}")
        used.append((f"the {option} file", output))


@contextmanager
def writing(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    try:
        with path.open("w", encoding=encoding, errors="replace", newline="") as file:
            yield file
    except OSError as error:
        raise ThetaError(f"cannot write {path}: {error.strerror}") from None
