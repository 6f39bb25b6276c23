"""A table's rows as JSON objects of strings, with no Python object for a row."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from worker.kernels.arrays import Bytes, Int32s
from worker.kernels.byte_access import byte_at, copy, index, inlined, item, read_only
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts

_ROOM_BYTES = 4 << 20
_ESCAPES = [
    msgspec.json.encode(chr(byte))[1:-1] if byte < 0x80 else bytes([byte]) for byte in range(256)
]
_ESCAPE_BYTES = np.array([len(escape) for escape in _ESCAPES], np.uint8)
_LONGEST_ESCAPE = int(_ESCAPE_BYTES.max())
_SPELLINGS = np.array([list(escape.ljust(_LONGEST_ESCAPE)) for escape in _ESCAPES], np.uint8)


def json_rows(names: Sequence[str], cells: Sequence[Texts]) -> Iterator[Texts]:
    """Some rows at a time. The columns are spans of one text, as a text file's are."""
    keys = [msgspec.json.encode(name) + b':"' for name in names]
    # What stands before each cell, and after the last.
    frame = Texts.of([b"{" + keys[0], *(b'",' + key for key in keys[1:]), b'"}'])
    starts = np.stack([column.starts for column in cells])
    lengths = np.stack([column.lengths for column in cells])
    most_bytes = len(frame.data) + _LONGEST_ESCAPE * int(lengths.sum(axis=0).max(initial=0))
    data, done = read_only(cells[0].data, np.uint8), 0
    while done < starts.shape[1]:
        objects = np.empty(_ROOM_BYTES + most_bytes, np.uint8)
        bounds = np.zeros(starts.shape[1] - done + 1, np.int32)
        count = _write(data, starts, lengths, done, *frame.read_only(), objects, bounds)
        yield Texts(objects, bounds[:count], np.diff(bounds[: count + 1]))
        done += count


@inlined
def _put_escaped(data: Bytes, start: int, length: int, objects: Bytes, at: int) -> int:
    for source in range(start, start + length):
        byte = byte_at(data, source)
        if _ESCAPE_BYTES[index(byte)] == 1:
            objects[index(at)] = byte
            at += 1
        else:
            for place in range(_ESCAPE_BYTES[index(byte)]):
                objects[index(at)] = _SPELLINGS[index(byte), place]
                at += 1
    return at


@kernel()
def _write(
    data: Bytes, starts: Int32s, lengths: Int32s, first: int,
    frame: Bytes, frame_starts: Int32s, frame_lengths: Int32s, objects: Bytes, bounds: Int32s,
) -> int:  # fmt: skip
    """Stops once _ROOM_BYTES are used. Past those, `objects` has room for any one row."""
    at, row = 0, first
    while row < starts.shape[1] and at < _ROOM_BYTES:
        for column in range(len(frame_starts)):
            copy(frame, item(frame_starts, column), item(frame_lengths, column), objects, at)
            at += item(frame_lengths, column)
            if column < len(starts):
                start, length = item(starts[column], row), item(lengths[column], row)
                at = _put_escaped(data, start, length, objects, at)
        row += 1
        bounds[index(row - first)] = at
    return row - first
