"""What every kind of file is read into: batches of rows, a column of texts for each field."""

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from worker.count.reasons import MAX_INPUT_BYTES
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts

MAX_COLUMNS = 20_000


class Flaw(IntEnum):
    """Why a row has no cells to read. 0 is a sound row."""

    CELL_COUNT = 1
    OPEN_QUOTE = 2
    TOO_LARGE = 3
    REPEATED_HEADER = 4
    TOTALS_ROW = 5
    MALFORMED_JSON = 6


FLAW_ADVICE = {
    Flaw.CELL_COUNT: "more or fewer cells than the table has; a cell with a separator needs quotes",
    Flaw.OPEN_QUOTE: 'a quote opens a cell and does not close it; write " as "" inside quotes',
    Flaw.TOO_LARGE: f"the row is longer than the limit of {MAX_INPUT_BYTES >> 20} MB",
    Flaw.REPEATED_HEADER: "the header again, as where files were joined",
    Flaw.TOTALS_ROW: "the last row is a total, which would count the others twice",
    Flaw.MALFORMED_JSON: "the line is not one JSON value",
}


class Batch(NamedTuple):
    # Where each row starts, from 1.
    lines: Ints
    flaws: NDArray[np.uint8]
    # The columns asked for. A flawed row's spans mean nothing.
    cells: list[Texts]
    # A row as it stands in the file.
    text_of: Callable[[int], str]
    share_read: float | None
    # Only where several files are read as one.
    file_name: str = ""
    # Where a row stands for those like it: how many, itself included. Only for single outcomes.
    repeats: Ints | None = None

    def sound_cells(self) -> list[Texts]:
        if not self.flaws.any():
            return self.cells
        sound = np.flatnonzero(self.flaws == 0)
        return [column.take(sound) for column in self.cells]


class RowFile(Protocol):
    """Rows with named columns or, where `is_json`, one column of JSON documents."""

    name: str
    is_json: bool
    # An empty name where a column has only its number.
    fields: list[str]
    # 0 where no line was taken as a header.
    header_line: int
    # What `Batch.lines` counts.
    unit: str
    # Choices made in reading, which the user should be told of.
    notes: list[str]
    # Of a text table's cells. Empty where values have types.
    separator: str

    def first_rows(self, columns: Sequence[int]) -> dict[int, list[str]]:
        """Some of a table's first rows, by their `Batch.lines`.

        Measurements may be left empty, but for those in `columns`.
        """

    def preview(self, columns: Sequence[int]) -> Iterator[Batch]:
        """A look ahead, as far as the caller likes: `batches` still gives every row."""

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        """May be called once."""
