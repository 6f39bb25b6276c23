"""A path, standard input or an archive's member, as bytes and as text."""

import codecs
import io
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, BinaryIO, Literal, cast
from zipfile import BadZipFile

from zstandard import ZstdError

from worker.errors import UsageError
from worker.files.read.containers.compression import decompressed

PIECE_SIZE = 1 << 20
# Some of a file's text, and whether it is the last.
Pieces = Iterator[tuple[bytes, bool]]
Kind = Literal["text", "parquet", "zip", "xls"]
_KINDS: dict[bytes, Kind] = {
    # A header may begin with PAR1 too, but no control character follows it there.
    b"PAR1\x15": "parquet",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\xd0\xcf\x11\xe0": "xls",
}
_OTHER_FORMATS = {
    b"\xfd7zXZ": "compressed with xz: pipe it in with `xz -dc`, and give - as FILE",
    b"Obj\x01": "an Avro container: convert it to JSON Lines or Parquet",
}
_READ_ERRORS = (OSError, EOFError, zlib.error, ZstdError, BadZipFile)


class EmptyFile(UsageError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is empty")


@dataclass(frozen=True)
class Source:
    name: str
    # `stored` itself only where that is a plain file or pipe.
    stream: BinaryIO
    stored: BinaryIO
    # 0 for a pipe.
    stored_bytes: int
    kind: Kind

    def share_read(self) -> float | None:
        return self.stored.tell() / self.stored_bytes if self.stored_bytes else None

    @contextmanager
    def reading(self) -> Iterator[None]:
        with _reading(self.name):
            yield

    @contextmanager
    def on_disk(self, max_bytes: int) -> Iterator[IO[bytes]]:
        """For forms that are read from their end. What must be unpacked for it has a limit."""
        if self.stream is self.stored and self.stored_bytes:
            yield self.stored
            return
        with tempfile.TemporaryFile() as copy:
            with self.reading():
                while piece := self.stream.read(PIECE_SIZE):
                    copy.write(piece)
                    if copy.tell() > max_bytes and self.stream is not self.stored:
                        raise UsageError(
                            f"{self.name} expands past the limit of {max_bytes >> 20} MB: "
                            "unpack it first"
                        )
                copy.flush()
            yield copy

    def not_text(self, encoding: str, where: str = "") -> UsageError:
        return UsageError(
            f"{self.name} is not {encoding} text{where}: name its encoding, such as "
            "--encoding cp1252 (Excel's CSV) or --encoding utf-16 (Excel's Unicode text)"
        )

    def as_utf8(self, encoding: str) -> Pieces:
        """What was not in the encoding comes as invalid UTF-8, so that its line can be named."""
        try:
            is_utf8 = codecs.lookup(encoding).name == "utf-8"
            text = io.TextIOWrapper(self.stream, encoding, errors="surrogateescape", newline="")
        except LookupError:
            raise UsageError(f"--encoding {encoding} is not a known text encoding") from None
        last = False
        while not last:
            try:
                with self.reading():
                    read = (self.stream if is_utf8 else text).read(PIECE_SIZE)
            except UnicodeError:
                raise self.not_text(encoding) from None
            last = len(read) < PIECE_SIZE
            yield read if isinstance(read, bytes) else read.encode(errors="surrogatepass"), last
        text.detach()


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    piped = str(path) == "-"
    name = "standard input" if piped else str(path)
    with _reading(name):
        stored = (
            io.BufferedReader(cast(io.RawIOBase, sys.stdin.buffer)) if piped else path.open("rb")
        )
        size = path.stat().st_size if not piped and path.is_file() else 0
    with stored:
        yield source_of(name, stored, size)


def source_of(name: str, stored: IO[bytes], stored_bytes: int) -> Source:
    with _reading(name):
        is_plain = isinstance(stored, io.BufferedReader)
        buffered = stored if is_plain else io.BufferedReader(cast(io.RawIOBase, stored))
        stream = decompressed(cast(io.BufferedReader, buffered))
        head = stream.peek(8)
    for signature, advice in _OTHER_FORMATS.items():
        if head.startswith(signature):
            raise UsageError(f"{name} is {advice}")
    kind = next((kind for signature, kind in _KINDS.items() if head.startswith(signature)), "text")
    return Source(name, stream, cast(BinaryIO, stored), stored_bytes, cast(Kind, kind))


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        damage = f"its compressed data is damaged or cut short ({error})"
        raise UsageError(
            f"cannot read {name}: {getattr(error, 'strerror', None) or damage}"
        ) from None
