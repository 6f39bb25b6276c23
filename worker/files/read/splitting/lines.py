"""Pieces of text that end where lines do, and a way to read them twice."""

import codecs
import re
import tempfile

import numpy as np

from worker.files.read.source import Pieces

_KEPT_IN_MEMORY_BYTES = 8 << 20


def whole_lines(pieces: Pieces, max_line_bytes: int) -> Pieces:
    """Each line ends in \\n or \\r\\n. One far past the limit is cut, but is still past it."""
    begun, cutting = b"", False
    for piece, last in pieces:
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


def _tidied(lines: bytes) -> bytes:
    if b"\r" in lines:
        text = np.frombuffer(lines, np.uint8)
        if lines.endswith(b"\r") or ((text[:-1] == ord("\r")) & (text[1:] != ord("\n"))).any():
            lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Files joined with `cat` have a byte-order mark at each seam.
    return lines.replace(codecs.BOM_UTF8, b"") if codecs.BOM_UTF8[0] in lines else lines


class Replay:
    """A pipe can be read only once, so what a preview takes from it is kept."""

    def __init__(self, pieces: Pieces) -> None:
        self._unread = pieces
        self._kept = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY_BYTES)  # noqa: SIM115
        self._kept_pieces: list[tuple[int, bool]] = []

    def from_the_start(self, is_preview: bool) -> Pieces:
        self._kept.seek(0)
        for size, last in self._kept_pieces:
            yield self._kept.read(size), last
        for piece, last in self._unread:
            if is_preview:
                self._kept_pieces.append((self._kept.write(piece), last))
            yield piece, last

    def close(self) -> None:
        self._kept.close()
