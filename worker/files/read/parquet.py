"""Parquet files."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from worker.count.checks.first_rows import FIRST_ROWS
from worker.errors import UsageError
from worker.files.read.batch import Batch
from worker.files.read.source import Source
from worker.files.read.typed.cells import (
    field_paths,
    json_rows,
    may_tell,
    member,
    shown,
    shown_rows,
    texts_of,
)

BATCH_ROWS = 1 << 15
# Each column that is looked at holds a page in memory.
_COLUMNS_PER_LOOK = 50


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
            self._paths = list(field_paths(self._file.schema_arrow))
        self.fields = [".".join(path) for path in self._paths]

    def first_rows(self, columns: Sequence[int]) -> dict[int, list[str]]:
        cells: dict[int, list[str]] = {}
        with self._reading():
            empty = self._file.schema_arrow.empty_table()
            telling = [
                at
                for at, path in enumerate(self._paths)
                if at in columns or may_tell(self.fields[at], member(empty, path).type)
            ]
            for first in range(0, len(telling), _COLUMNS_PER_LOOK):
                looked_at = telling[first : first + _COLUMNS_PER_LOOK]
                needed = list({self._paths[at][0] for at in looked_at})
                tables = self._file.iter_batches(FIRST_ROWS, columns=needed, use_threads=False)
                if (table := next(tables, None)) is None:
                    return {}
                cells |= {at: shown(member(table, self._paths[at])) for at in looked_at}
        return shown_rows(cells, len(self._paths))

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        return (batch for batch, _ in self._read(columns))

    preview = batches

    def objects(self, columns: Sequence[int]) -> Iterator[tuple[Batch, list[bytes]]]:
        """Batches, with each whole row as a JSON object."""
        for batch, table in self._read(columns, whole=True):
            with self._reading():
                yield batch, json_rows(table)

    def _read(self, columns: Sequence[int], whole: bool = False) -> Iterator[tuple[Batch, Any]]:
        paths = [self._paths[column] for column in columns]
        needed = None if whole else list({path[0] for path in paths})
        done = 0
        with self._reading():
            for table in self._file.iter_batches(BATCH_ROWS, columns=needed, use_threads=False):
                lines = np.arange(done + 1, done + len(table) + 1)
                done += len(table)
                cells = [texts_of(member(table, path)) for path in paths]

                def text_of(row: int, table: Any = table) -> str:
                    return json_rows(table.slice(row, 1))[0].decode()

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
