"""Gzip and zstd around a file of any kind. Both are read as a stream, in bounded memory."""

import gzip
import io
import re
from typing import Any, BinaryIO, cast

import zstandard

_GZIP = b"\x1f\x8b"
# A frame, or the skippable one that pzstd begins with.
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
# Four bytes of zstd can stand for 128 KB, so this many can make 64 MB.
_ZSTD_STEP_BYTES = 2048


def decompressed(stored: io.BufferedReader) -> io.BufferedReader:
    """`stored` itself, unless it is compressed."""
    head = stored.peek(4)
    if head.startswith(_GZIP):
        return cast(io.BufferedReader, gzip.GzipFile(fileobj=stored))
    return io.BufferedReader(_ZstdReader(stored)) if _ZSTD.match(head) else stored


class _ZstdReader(io.RawIOBase):
    """The library's own reader takes a file that was cut short for a whole one."""

    def __init__(self, stored: BinaryIO) -> None:
        self._stored, self._zstd = stored, zstandard.ZstdDecompressor()
        self._frame = self._zstd.decompressobj()
        self._ready = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        while not self._ready:
            has_ended = self._frame.eof
            data = (has_ended and self._frame.unused_data) or self._stored.read(_ZSTD_STEP_BYTES)
            if not data and has_ended:
                return 0
            if not data:
                raise EOFError("a frame does not end")
            if has_ended:
                self._frame = self._zstd.decompressobj()
            self._ready = memoryview(self._frame.decompress(data))
        size = min(len(target), len(self._ready))
        target[:size], self._ready = self._ready[:size], self._ready[size:]
        return size
