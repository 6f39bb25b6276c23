"""Many JSON values of one shape, encoded a column at a time, which spares an object for each.

Most numbers repeat, down a column or across columns, so each is printed once and then copied.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import copy, index, item
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts

# Neither can occur in encoded JSON.
_HOLE, _END = b"\0", b"\n"
_ENCODER = msgspec.json.Encoder()
_MEMO_BITS = 14
# For what `copy` may write past its span.
_SLACK_BYTES = 64


class Choices:
    """A column that is encoded already: row i has line `places[i]` of `lines`."""

    def __init__(self, lines: bytes, places: NDArray[np.integer]) -> None:
        self.lines, self.places = lines, places

    @classmethod
    def of(cls, values: Sequence[Any], places: NDArray[np.integer] | None = None) -> "Choices":
        lines = _ENCODER.encode_lines(values)
        return cls(lines, np.arange(len(values)) if places is None else places)


def encode_rows(shape: Any, rows: int) -> Texts:
    """Text i is `shape` with item i in place of each array or Choices in it. NaN becomes null."""
    columns: list[NDArray[Any] | Choices] = []

    def leave_hole(column: NDArray[Any] | Choices) -> msgspec.Raw:
        columns.append(column)
        return msgspec.Raw(_HOLE)

    fixed = msgspec.json.encode(shape, enc_hook=leave_hole).split(_HOLE)
    parts, line_count = [_END.join([*fixed, b""])], len(fixed)
    places = np.empty((len(columns), rows), np.int32)
    for numbers, choices in _encoded(columns):
        places[numbers] = choices.places.reshape(len(numbers), rows) + line_count
        parts.append(choices.lines)
        line_count += choices.lines.count(_END)
    data = np.frombuffer(b"".join([*parts, bytes(_SLACK_BYTES)]), np.uint8)
    lines = Texts.adjoining(data, np.diff(np.flatnonzero(data == ord(_END)), prepend=-1))
    lengths = lines.lengths - len(_END)
    row_bytes = lengths[places].sum(axis=0, dtype=np.int64) + sum(map(len, fixed))
    woven = np.empty(row_bytes.sum() + _SLACK_BYTES, np.uint8)
    _weave(*Texts(data, lines.starts, lengths).read_only(), places, woven)
    return Texts.adjoining(woven, row_bytes)


def _encoded(columns: list[NDArray[Any] | Choices]) -> list[tuple[list[int], Choices]]:
    """The numbers of some columns, and those columns end to end."""
    encoded, by_kind = [], dict[Any, dict[int, NDArray[Any]]]()
    for number, column in enumerate(columns):
        if isinstance(column, Choices):
            encoded.append(([number], column))
        elif column.dtype.kind == "b":
            encoded.append(([number], Choices.of([False, True], column.astype(np.int32))))
        elif column.dtype.kind in "if":
            kind = np.float64 if column.dtype.kind == "f" else np.int64
            by_kind.setdefault(kind, {})[number] = column
        else:
            encoded.append(([number], Choices.of(column.tolist())))
    for kind, alike in by_kind.items():
        # Row by row, so that a number which a row has twice is still remembered.
        values = np.stack(list(alike.values()), axis=1, dtype=kind)
        bits, places = values.view(np.int64).ravel(), np.empty(values.size, np.int32)
        count = _drop_repeats(bits, np.zeros(1 << _MEMO_BITS, np.int32), places)
        choices = Choices.of(bits[:count].view(kind).tolist(), places.reshape(values.shape).T)
        encoded.append((list(alike), choices))
    return encoded


@kernel()
def _drop_repeats(values: Ints, memo: Int32s, places: Int32s) -> int:
    """Moves those that are kept to the front, and gives their number. It may miss a repeat."""
    count = 0
    for i in range(len(values)):
        value = values[i]
        slot = index((value ^ value >> 32) * 0x2545F4914F6CDD1D) >> index(64 - _MEMO_BITS)
        place = int(memo[slot])
        if place >= count or values[index(place)] != value:
            values[index(count)], memo[slot], place = value, count, count
            count += 1
        places[i] = place
    return count


@kernel()
def _weave(data: Bytes, starts: Int32s, lengths: Int32s, places: Int32s, woven: Bytes) -> None:
    """The first lines are the fixed ones, which stand around a row's own."""
    at, columns = 0, places.shape[0]
    for row in range(places.shape[1]):
        for part in range(2 * columns + 1):
            line = int(places[index(part >> 1), row]) if part & 1 else part >> 1
            copy(data, item(starts, line), item(lengths, line), woven, at)
            at += item(lengths, line)
