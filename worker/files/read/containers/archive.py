"""The files in a zip archive. `data.zip/2026.csv` names one, and `data.zip/*.csv` several."""

from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, is_zipfile

from worker.count.field_names import listed
from worker.errors import UsageError
from worker.files.read.source import Source, source_of
from worker.terminal import printable

# Past this size, an archive may expand only so many times. Real tables seldom pass 30.
FREE_BYTES, MAX_EXPANSION = 256 << 20, 100
_ENCRYPTED = 1
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}


def split_at_archive(path: Path) -> tuple[Path, str] | None:
    """The archive that a path leads into, and the rest of the path."""
    for parent in path.parents:
        if parent.is_file() and is_zipfile(parent):
            return parent, path.relative_to(parent).as_posix()
    return None


class Archive:
    def __init__(self, name: str, file: IO[bytes]) -> None:
        self._name = name
        with self._reading():
            self._zip = ZipFile(file)
        self.expanded_bytes = sum(each.file_size for each in self._zip.infolist())
        self.is_workbook = not _WORKBOOK_PARTS.isdisjoint(self._zip.namelist())
        self._stored_bytes = file.seek(0, 2)

    def members(self, pattern: str | None = None) -> list[str]:
        """Without folders, and the hidden files that macOS adds."""
        if self.expanded_bytes > max(FREE_BYTES, MAX_EXPANSION * self._stored_bytes):
            raise UsageError(
                f"{self._name} expands past the limit for a zip archive, {FREE_BYTES >> 20} MB or "
                f"{MAX_EXPANSION} times its size if that is more: unpack it, if you trust it"
            )
        names = sorted(
            name
            for name in set(self._zip.namelist())
            if name.rpartition("/")[2][:1] not in ("", ".") and not name.startswith("__MACOSX/")
        )
        if pattern is None:
            return names
        found = [pattern] if pattern in names else [n for n in names if fnmatchcase(n, pattern)]
        if not found:
            raise UsageError(f"{self._name} has no {pattern!r}; it holds {listed(names)}")
        return found

    @contextmanager
    def open_member(self, member: str) -> Iterator[Source]:
        name, info = f"{self._name}/{printable(member)}", self._zip.getinfo(member)
        if info.flag_bits & _ENCRYPTED:
            raise UsageError(f"{name} has a password: unpack it first")
        # Python would unpack bzip2 and LZMA with no bound on memory.
        if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise UsageError(f"{name} is not compressed with deflate, as is usual: unpack it first")
        with self._reading():
            stored = self._zip.open(info)
        with stored:
            yield source_of(name, stored, info.file_size)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (BadZipFile, OSError, ValueError, NotImplementedError) as error:
            raise UsageError(
                f"cannot read {self._name}: it is damaged or cut short ({printable(str(error))})"
            ) from None
