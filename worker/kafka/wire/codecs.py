"""Kafka's compression codecs, with a bound on what they may produce."""

import cramjam
import zstandard

NAMES = ("none", "gzip", "snappy", "lz4", "zstd")
_GZIP, _SNAPPY, _LZ4, _ZSTD = range(1, 5)
_XERIAL_MAGIC = b"\x82SNAPPY\0"
_XERIAL_HEADER_BYTES = 16


class NoRoom(Exception):
    """The data does not fit the buffer."""


class Decompressor:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._zstd = zstandard.ZstdDecompressor()

    def into(self, codec: int, source: memoryview, target: memoryview) -> int:
        """The number of bytes written. Raises NoRoom, or ValueError for damaged data."""
        try:
            if codec == _ZSTD:
                return self._zstd_into(source, target)
            if codec == _SNAPPY:
                return _snappy_into(source, target)
            return int(
                (cramjam.lz4 if codec == _LZ4 else cramjam.gzip).decompress_into(source, target)
            )
        except (cramjam.DecompressionError, zstandard.ZstdError) as error:
            # cramjam tells a full buffer from damage only by its words.
            if "buffer" in str(error) and codec != _ZSTD:
                raise NoRoom from None
            raise ValueError(str(error)) from None

    def _zstd_into(self, source: memoryview, target: memoryview) -> int:
        reader = self._zstd.stream_reader(source, len(source), read_across_frames=True)
        size = reader.readinto(target)
        if size == len(target) and reader.read(1):
            raise NoRoom
        return int(size)


def _snappy_into(source: memoryview, target: memoryview) -> int:
    """librdkafka writes one raw block; Java writes several, each after its length."""
    if source[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        return int(cramjam.snappy.decompress_raw_into(source, target))
    at, size = _XERIAL_HEADER_BYTES, 0
    while at < len(source):
        start = at + 4
        at = start + int.from_bytes(source[at:start])
        size += cramjam.snappy.decompress_raw_into(source[start:at], target[size:])
    return size
