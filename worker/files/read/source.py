"""A path or standard input, as bytes and as text."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np

from worker.errors import UsageError

PIECE_SIZE = 1 << 20
_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1"
_OTHER_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or a zip archive: save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a spreadsheet: save it as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd: pipe it in with `zstd -dc`, and give - as FILE",
    b"\xfd7zXZ": "compressed with xz: pipe it in with `xz -dc`, and give - as FILE",
    b"Obj\x01": "an Avro container: convert it to JSON Lines or Parquet",
}


@dataclass(frozen=True)
class Source:
    name: str
    # Decompressed, where `stored` is gzip.
    stream: BinaryIO
    stored: BinaryIO
    # 0 for a pipe.
    stored_bytes: int
    is_parquet: bool

    def share_read(self) -> float | None:
        return self.stored.tell() / self.stored_bytes if self.stored_bytes else None

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, zlib.error) as error:
            raise _unreadable(self.name, error) from None

    def not_text(self, encoding: str, where: str = "") -> UsageError:
        return UsageError(
            f"{self.name} is not {encoding} text{where}: name its encoding, such as "
            "--encoding cp1252 (Excel's CSV) or --encoding utf-16 (Excel's Unicode text)"
        )

    def pieces(self, encoding: str, max_line_bytes: int) -> Iterator[tuple[bytes, bool]]:
        """Whole lines as UTF-8, each ending in \\n or \\r\\n, and whether they are the last.

        A line far past the limit is cut, to a length that is still past it. What was not in the
        encoding comes as invalid UTF-8, so that the caller can name its line.
        """
        begun, cutting = b"", False
        for piece, last in self._as_utf8(encoding):
            if begun.endswith(b"\r") and not piece.startswith(b"\n"):
                piece = b"\n" + piece
            if cutting:
                line_end = re.search(b"[\r\n]", piece)
                piece, cutting = piece[line_end.start() :] if line_end else b"", not line_end
            end = piece.rfind(b"\n") + 1
            end = max(end, piece.rfind(b"\r", end, -1) + 1)
            if last:
                yield _tidied(begun + piece + b"\n"), True
            elif end:
                yield _tidied(begun + memoryview(piece)[:end]), False
                begun = piece[end:]
            elif len(begun) <= max_line_bytes or piece.endswith(b"\r"):
                begun += piece
            elif not cutting:
                begun = begun.decode(errors="ignore").encode().ljust(max_line_bytes + 1, b"?")
                cutting = True

    def _as_utf8(self, encoding: str) -> Iterator[tuple[bytes, bool]]:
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


def _tidied(lines: bytes) -> bytes:
    if b"\r" in lines:
        text = np.frombuffer(lines, np.uint8)
        if lines.endswith(b"\r") or ((text[:-1] == ord("\r")) & (text[1:] != ord("\n"))).any():
            lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Files joined with `cat` have a byte-order mark at each seam.
    return lines.replace(codecs.BOM_UTF8, b"") if codecs.BOM_UTF8[0] in lines else lines


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    piped = str(path) == "-"
    name = "standard input" if piped else str(path)
    try:
        stored = (
            io.BufferedReader(cast(io.RawIOBase, sys.stdin.buffer)) if piped else path.open("rb")
        )
        size = path.stat().st_size if not piped and path.is_file() else 0
        stream = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(_GZIP) else stored
        head = stream.peek(8)
    except (OSError, EOFError, zlib.error) as error:
        raise _unreadable(name, error) from None
    with stored:
        for signature, advice in _OTHER_FORMATS.items():
            if head.startswith(signature):
                raise UsageError(f"{name} is {advice}")
        # A header may begin with PAR1 too, but no control character follows it there.
        is_parquet = head.startswith(_PARQUET + b"\x15")
        yield Source(name, cast(BinaryIO, stream), stored, size, is_parquet)


def _unreadable(name: str, error: Exception) -> UsageError:
    cause = getattr(error, "strerror", None) or f"its gzip data is damaged or cut short ({error})"
    return UsageError(f"cannot read {name}: {cause}")
