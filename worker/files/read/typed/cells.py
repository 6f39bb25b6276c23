"""Arrow's typed values, spelled out so that they mean what they would in a CSV file."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worker.count.checks.first_rows import may_tell_as_number
from worker.kernels.arrays import Bytes
from worker.kernels.texts import MAX_BYTES, NESTED, NULL, Texts

# A field's name, then those of the struct members that lead to it.
FieldPath = tuple[str, ...]
# A string view is 16 bytes: the length, then the text itself if it has at most 12.
_VIEW_BYTES, _LENGTH_BYTES, _INLINE_BYTES = 16, 4, 12
_encode = msgspec.json.Encoder(enc_hook=str).encode


def field_paths(fields: Any) -> Iterator[FieldPath]:
    """A struct's members are fields of their own."""
    for field in fields:
        inner = field_paths(field.type) if pa.types.is_struct(field.type) else [()]
        yield from ((field.name, *path) for path in inner)


def member(table: Any, path: Sequence[str]) -> Any:
    return inner_member(table.column(table.schema.names.index(path[0])), path)


def inner_member(column: Any, path: Sequence[str]) -> Any:
    for name in path[1:]:
        column = pc.struct_field(column, [name])
    return column


def may_tell(name: str, kind: Any) -> bool:
    """Wide tables are mostly measurements, which say nothing of rows that repeat others."""
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return not is_number or may_tell_as_number(name)


def shown_rows(cells: Mapping[int, list[str]], column_count: int) -> dict[int, list[str]]:
    """Rows by their number, from the `shown` cells of some columns. The others are empty."""
    blank = [""] * min(map(len, cells.values()), default=0)
    rows = zip(*(cells.get(at, blank) for at in range(column_count)), strict=False)
    return dict(enumerate(map(list, rows), 1))


def shown(column: Any) -> list[str]:
    try:
        return [text.decode(errors="replace") for text in texts_of(column).to_list()]
    except pa.ArrowException:
        # It is no text, which matters only if an option names it.
        return [""] * len(column)


def texts_of(column: Any) -> Texts:
    size, kind = len(column), column.type
    if pa.types.is_nested(kind):
        return Texts(np.empty(0, np.uint8), np.zeros(size, np.int32), np.full(size, NESTED, "i4"))
    if pa.types.is_dictionary(kind):
        if len(column.dictionary) > size and not pa.types.is_string_view(kind.value_type):
            return texts_of(column.dictionary_decode())
        values = texts_of(column.dictionary)
        values = values._replace(
            starts=np.append(values.starts, np.int32(0)),
            lengths=np.append(values.lengths, np.int32(NULL)),
        )
        return values.take(values_of(column.indices.cast(pa.int64()).fill_null(-1), np.int64))
    texts = _texts_in_place(column) or _texts_in_place(_spelled(column))
    assert texts is not None
    if column.null_count or pa.types.is_floating(kind):
        is_null = column.is_null(nan_is_null=True)
        texts.lengths[bits_of(is_null, buffer=1).view(np.bool_)] = NULL
    return texts


def values_of(column: Any, dtype: Any) -> Any:
    """Those of a column of a fixed width, in place. A null's may be anything."""
    return np.frombuffer(column.buffers()[1] or b"", dtype, column.offset + len(column))[
        column.offset :
    ]


def bits_of(column: Any, buffer: int) -> Bytes:
    """A byte for each row: buffer 0 says whether it has a value, and 1 holds booleans."""
    first_byte, first_bit = divmod(column.offset, 8)
    packed = np.frombuffer(column.buffers()[buffer] or b"", np.uint8)[first_byte:]
    return np.unpackbits(packed, count=first_bit + len(column), bitorder="little")[first_bit:]


def json_rows(table: Any) -> list[bytes]:
    """Each row as an object."""
    return [_encode(row) for row in _for_json(table.to_struct_array()).to_pylist()]


def _texts_in_place(column: Any) -> Texts | None:
    """None unless the column's buffers hold its texts in a way that `Texts` can point into."""
    kind, size = column.type, len(column)
    if not size:
        return Texts.of([])
    if pa.types.is_string_view(kind):
        data = values_of(column, f"V{_VIEW_BYTES}").view(np.uint8)
        lengths = data.view(np.int32)[:: _VIEW_BYTES // _LENGTH_BYTES].copy()
        if lengths.max() > _INLINE_BYTES or len(data) > MAX_BYTES:
            return None
        return Texts(
            data, np.arange(_LENGTH_BYTES, len(data), _VIEW_BYTES, dtype=np.int32), lengths
        )
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        _, offsets, data = column.buffers()
        offset_type = np.int32 if pa.types.is_string(kind) else np.int64
        bounds = np.frombuffer(offsets, offset_type, column.offset + size + 1)[column.offset :]
        if bounds[-1] - bounds[0] > MAX_BYTES:
            return None
        data = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
        bounds = (bounds - bounds[0]).astype(np.int32, copy=False)
        return Texts(data, bounds[:-1], np.diff(bounds))
    return None


def _spelled(column: Any) -> Any:
    if isinstance(column.type, pa.UuidType):
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    if pa.types.is_dictionary(column.type):
        return _spelled(column.dictionary).take(column.indices)
    if pa.types.is_floating(column.type):
        # Data frames turn integers into floats, to mark the missing ones as NaN.
        wide = column.cast(pa.float64())
        is_whole = pc.and_(pc.equal(wide, pc.floor(wide)), pc.less(pc.abs(wide), 2.0**63))
        whole = pc.if_else(is_whole, wide, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(whole, pc.if_else(pc.is_nan(wide), None, column.cast(pa.string())))
    if pa.types.is_decimal(column.type) and column.type.scale == 3:
        # 12.000 would look like twelve thousand.
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.000$", "")
    if pa.types.is_timestamp(column.type):
        # Without its zone the column shows UTC, and formatting it is several times faster.
        text = column.cast(pa.timestamp(column.type.unit)).cast(pa.string())
        return pc.binary_join_element_wise(text, "Z", "") if column.type.tz else text
    return column.cast(pa.string())


def _for_json(column: Any) -> Any:
    """Numbers and booleans stay typed. All else is the text that `theta analyze` reads."""
    kind = column.type
    if pa.types.is_struct(kind):
        members = [_for_json(each) for each in column.flatten()]
        return pa.StructArray.from_arrays(members, [f.name for f in kind], mask=column.is_null())
    if pa.types.is_nested(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column
    return _spelled(column)
