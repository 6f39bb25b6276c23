"""Parquet files. Typed values are spelled out, so that they mean what they would in a CSV file."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from worker.count.checks.first_rows import FIRST_ROWS, may_tell_as_number
from worker.errors import UsageError
from worker.files.read.batch import Batch
from worker.files.read.source import Source
from worker.kernels.texts import NESTED, NULL, Texts

BATCH_ROWS = 1 << 15
# Each column that is looked at holds a page in memory.
_COLUMNS_PER_LOOK = 50
_encode = msgspec.json.Encoder(enc_hook=str).encode


class ParquetFile:
    """A struct's members are fields of their own, named with dots."""

    unit = "row"
    is_json = False
    header_line = 0
    separator = ""

    def __init__(self, source: Source, spare: IO[bytes]) -> None:
        """`spare` is an empty file: Parquet is read from its end, which a stream cannot do."""
        self.name = source.name
        self.notes: list[str] = []
        file: IO[bytes] = source.stream
        if file is not source.stored or not source.stored_bytes:
            with source.reading():
                shutil.copyfileobj(file, spare)
            file = spare
        with self._reading():
            self._file = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            self._paths = list(_paths(self._file.schema_arrow))
        self.fields = [".".join(path) for path in self._paths]

    def first_rows(self, columns: Sequence[int]) -> dict[int, list[str]]:
        cells: dict[tuple[str, ...], list[str]] = {}
        with self._reading():
            empty = self._file.schema_arrow.empty_table()
            telling = [
                path
                for at, path in enumerate(self._paths)
                if at in columns or _may_tell(self.fields[at], _member(empty, path).type)
            ]
            for first in range(0, len(telling), _COLUMNS_PER_LOOK):
                paths = telling[first : first + _COLUMNS_PER_LOOK]
                needed = list({path[0] for path in paths})
                tables = self._file.iter_batches(FIRST_ROWS, columns=needed, use_threads=False)
                if (table := next(tables, None)) is None:
                    return {}
                cells |= {path: _shown(_member(table, path)) for path in paths}
        blank = [""] * min(map(len, cells.values()), default=0)
        rows = zip(*(cells.get(path, blank) for path in self._paths), strict=False)
        return dict(enumerate(map(list, rows), 1))

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        return (batch for batch, _ in self._read(columns))

    preview = batches

    def objects(self, columns: Sequence[int]) -> Iterator[tuple[Batch, list[bytes]]]:
        """Batches, with each whole row as a JSON object."""
        for batch, table in self._read(columns, whole=True):
            with self._reading():
                yield (
                    batch,
                    [_encode(row) for row in _for_json(table.to_struct_array()).to_pylist()],
                )

    def _read(self, columns: Sequence[int], whole: bool = False) -> Iterator[tuple[Batch, Any]]:
        paths = [self._paths[column] for column in columns]
        needed = None if whole else list({path[0] for path in paths})
        done = 0
        with self._reading():
            for table in self._file.iter_batches(BATCH_ROWS, columns=needed, use_threads=False):
                lines = np.arange(done + 1, done + len(table) + 1)
                done += len(table)
                cells = [_texts(_member(table, path)) for path in paths]

                def text_of(row: int, table: Any = table) -> str:
                    values = _for_json(table.slice(row, 1).to_struct_array())
                    return _encode(values.to_pylist()[0]).decode()

                flaws = np.zeros(len(lines), np.uint8)
                yield (
                    Batch(lines, flaws, cells, text_of, done / self._file.metadata.num_rows),
                    table,
                )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise UsageError(f"cannot read {self.name} as Parquet: {error}") from None


def _paths(fields: Any) -> Iterator[tuple[str, ...]]:
    for field in fields:
        inner = _paths(field.type) if pa.types.is_struct(field.type) else [()]
        yield from ((field.name, *path) for path in inner)


def _may_tell(name: str, kind: Any) -> bool:
    """Wide files are mostly measurements, which say nothing of rows that repeat others."""
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return not is_number or may_tell_as_number(name)


def _member(table: Any, path: Sequence[str]) -> Any:
    column = table.column(table.schema.names.index(path[0]))
    for name in path[1:]:
        column = pc.struct_field(column, [name])
    return column


def _spelled(column: Any) -> Any:
    if isinstance(column.type, pa.UuidType):
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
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


def _texts(column: Any) -> Texts:
    size = len(column)
    if pa.types.is_nested(column.type):
        return Texts(np.empty(0, np.uint8), np.zeros(size, np.int32), np.full(size, NESTED, "i4"))
    column = _spelled(column)
    _, offsets, data = column.buffers()
    bounds = np.frombuffer(offsets, np.int32)[column.offset :][: size + 1]
    lengths = np.diff(bounds)
    if column.null_count:
        lengths[np.frombuffer(column.is_null().cast(pa.uint8()).buffers()[1], bool, size)] = NULL
    return Texts(np.frombuffer(data or b"", np.uint8), bounds[:-1], lengths)


def _shown(column: Any) -> list[str]:
    try:
        return [text.decode(errors="replace") for text in _texts(column).to_list()]
    except pa.ArrowException:
        # It is no text, which matters only if an option names it.
        return [""] * len(column)


def _for_json(column: Any) -> Any:
    """Numbers and booleans stay typed. All else is the text that `theta analyze` reads."""
    kind = column.type
    if pa.types.is_struct(kind):
        members = [_for_json(member) for member in column.flatten()]
        return pa.StructArray.from_arrays(members, [f.name for f in kind], mask=column.is_null())
    if pa.types.is_nested(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column
    return _spelled(column)
