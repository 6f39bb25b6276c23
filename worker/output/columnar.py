"""Many JSON values of one shape, encoded a column at a time, which spares an object for each."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from worker.kernels.texts import Texts

# Neither can occur in encoded JSON.
_HOLE, _END = b"\0", b"\n"
_ENCODER = msgspec.json.Encoder()


def encode_rows(shape: Any, rows: int) -> Texts:
    """Text i is `shape` with item i in place of each array in it. NaN becomes null."""
    columns: list[bytes] = []

    def leave_hole(column: NDArray[Any]) -> msgspec.Raw:
        columns.append(_ENCODER.encode_lines(column.tolist()))
        return msgspec.Raw(_HOLE)

    fixed = msgspec.json.encode(shape, enc_hook=leave_hole).split(_HOLE)
    data = np.frombuffer(_END.join([*fixed, b"".join(columns)]), np.uint8)
    lines = Texts.adjoining(data, np.diff(np.flatnonzero(data == ord(_END)), prepend=-1))

    def in_turn(spans: NDArray[np.int32]) -> NDArray[np.int32]:
        woven = np.empty((rows, len(fixed) + len(columns)), np.int32)
        woven[:, ::2] = spans[: len(fixed)]
        woven[:, 1::2] = spans[len(fixed) :].reshape(len(columns), rows).T
        return woven

    lengths = in_turn(lines.lengths - len(_END))
    joined = Texts(data, in_turn(lines.starts).ravel(), lengths.ravel()).packed()
    return Texts.adjoining(joined.data, lengths.sum(axis=1))
