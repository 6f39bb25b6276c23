"""A table in memory, such as a data frame, read as a file's rows are."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from worker.config.input_settings import InputSettings
from worker.count.checks.first_rows import FIRST_ROWS
from worker.errors import UsageError
from worker.files.read.batch import Batch
from worker.files.read.columns import columns_of
from worker.files.read.typed.alike_rows import Kinds, TooVaried, count_kinds, parts_of
from worker.files.read.typed.cells import (
    field_paths,
    inner_member,
    json_rows,
    may_tell,
    shown,
    shown_rows,
    texts_of,
)
from worker.files.read.typed.stretches import cuts_by_column
from worker.kernels.arrays import Floats, Ints
from worker.kernels.texts import Texts

# A smaller table is read sooner than the kernels for alike rows are loaded.
FEWEST_ROWS_TO_COUNT = 1 << 18
# A thread counts this many at a time. It bounds what waits to be tallied, and fits 32 bits.
_MOST_SPAN_ROWS = 1 << 25
_MOST_THREADS = 8


class Frame(NamedTuple):
    names: Sequence[str]
    row_count: int
    # A chunked array of the first rows of a column, by its place and their number. Columns are
    # asked for one by one, since converting them may be costly, and most are not read.
    column: Callable[[int, int], Any]


class TableInMemory:
    name = "the table"
    unit = "row"
    is_json = False
    header_line = 0
    separator = ""

    def __init__(self, frame: Frame, input_settings: InputSettings, step_rows: int | None) -> None:
        """Alike rows come as one, with their number, unless `step_rows` is None. Where it is not
        0, only those in one step of so many rows are alike."""
        self.notes: list[str] = []
        self._frame, self._input_settings, self._step_rows = frame, input_settings, step_rows
        with self._reading():
            self._heads = [frame.column(at, FIRST_ROWS) for at in range(len(frame.names))]
        self._paths = [
            (at, path)
            for at, (name, head) in enumerate(zip(frame.names, self._heads, strict=True))
            for path in field_paths([pa.field(name, head.type)])
        ]
        self.fields = [".".join(path) for _, path in self._paths]

    def first_rows(self, columns: Sequence[int]) -> dict[int, list[str]]:
        heads = (inner_member(self._heads[at], path) for at, path in self._paths)
        cells = {
            at: [cell for chunk in head.chunks for cell in shown(chunk)]
            for at, head in enumerate(heads)
            if at in columns or may_tell(self.fields[at], head.type)
        }
        return shown_rows(cells, len(self.fields))

    def preview(self, columns: Sequence[int]) -> Iterator[Batch]:
        with self._reading():
            yield from self._each_row(self._whole(columns), 0, self._frame.row_count)

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        row_count = self._frame.row_count
        if self._step_rows is None or row_count < FEWEST_ROWS_TO_COUNT:
            yield from self.preview(columns)
            return
        with self._reading():
            whole = self._whole(columns)
            # Each of the first rows is looked at, for signs of versions and totals.
            yield from self._each_row(whole, 0, FIRST_ROWS)
            found = columns_of(self, self._input_settings)
            places = {field: columns.index(at) for field, at in found.items()}
            cuts = cuts_by_column(self._input_settings, places)
            yield from self._alike_rows(whole, cuts, self._step_rows)

    def _whole(self, columns: Sequence[int]) -> list[Any]:
        paths = [self._paths[column] for column in columns] if self._frame.row_count else []
        whole = {at: self._frame.column(at, self._frame.row_count) for at, _ in paths}
        return [inner_member(whole[at], path) for at, path in paths]

    def _each_row(self, whole: list[Any], start: int, end: int) -> Iterator[Batch]:
        for row, parts in parts_of(whole, start, end):
            rows = np.arange(row, row + len(parts[0]))
            yield self._batch(rows, [texts_of(part) for part in parts], None, row + len(rows))

    def _alike_rows(
        self, whole: list[Any], cuts: Mapping[int, Floats], step: int
    ) -> Iterator[Batch]:
        start, end = FIRST_ROWS, self._frame.row_count
        threads = min(os.cpu_count() or 1, _MOST_THREADS)
        # Each span finds every kind anew, unless steps keep them apart anyway.
        most_rows = _MOST_SPAN_ROWS // 8 if step else _MOST_SPAN_ROWS
        span_rows = min(-(-(end - start) // threads), most_rows)

        def count(span_start: int, span_end: int) -> tuple[list[Kinds], int, int]:
            """Also gives the rows that were left uncounted, from and to."""
            counted = []
            try:
                for kinds in count_kinds(whole, cuts, span_start, span_end, step):
                    counted.append(kinds)
            except TooVaried as varied:
                return counted, varied.row, span_end
            return counted, span_end, span_end

        spans = deque((row, min(row + span_rows, end)) for row in range(start, end, span_rows))
        counting: deque[Future[tuple[list[Kinds], int, int]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            while spans or counting:
                while spans and len(counting) < threads:
                    counting.append(pool.submit(count, *spans.popleft()))
                counted, rest_start, rest_end = counting.popleft().result()
                for first_rows, repeats, cells in counted:
                    yield self._batch(first_rows, cells, repeats, rest_start)
                yield from self._each_row(whole, rest_start, rest_end)

    def _batch(self, rows: Ints, cells: list[Texts], repeats: Ints | None, done: int) -> Batch:
        flaws, share = np.zeros(len(rows), np.uint8), done / self._frame.row_count

        def text_of(row: int) -> str:
            return self._text_of(int(rows[row]))

        return Batch(rows + 1, flaws, cells, text_of, share, repeats=repeats)

    def _text_of(self, row: int) -> str:
        frame = self._frame
        if len(self._heads[0]) < frame.row_count:
            self._heads = [frame.column(at, frame.row_count) for at in range(len(frame.names))]
        [batch] = pa.table(self._heads, list(frame.names)).slice(row, 1).to_batches()[:1]
        return json_rows(batch)[0].decode()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, UnicodeError) as error:
            raise UsageError(f"cannot read {self.name}: {error}") from None
