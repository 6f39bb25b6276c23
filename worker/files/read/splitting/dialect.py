"""Where the table is in a delimited file: its separator, its header and its columns."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

from worker.count.field_names import DEFAULT_OUTCOME, folded
from worker.errors import UsageError

# Commas come last, since they also stand in decimals and in prose.
SEPARATORS = "\t;|,"
_NUMERIC = re.compile(r"[-+.]?\d[-+\d.,:/ TWZeE]*")


class Row(NamedTuple):
    line: int
    # Empty where the line cannot be split.
    cells: list[str]
    # Whether its first cell has quotes.
    is_quoted: bool = False
    # Whether spaces separate its cells.
    is_spaced: bool = False


@dataclass(frozen=True)
class Hints:
    """What the user has said about the file."""

    encoding: str = "utf-8"
    header: bool | None = None
    fields: tuple[str, ...] = ()
    is_outcome: Callable[[str], bool] = lambda cell: False
    # '*' gives any text a meaning, so a header read as data would count unnoticed.
    takes_any_value: bool = False
    # The text was made from a workbook's sheet, as CSV.
    is_sheet: bool = False


class Layout(NamedTuple):
    # An empty name where the header has none.
    fields: list[str]
    has_header: bool
    # Of the header, or else of the first row.
    first_line: int


def names_asked_for(hints: Hints, widest: int) -> set[str]:
    """A small number is a column's place, and a large one its name, such as a year."""
    names = {folded(field) for field in hints.fields if hints.header is not False}
    return {name for name in names if not (name.isdecimal() and int(name[:9]) <= widest)}


def find_separator(samples: Mapping[str, Sequence[Row]], hints: Hints) -> str:
    """`samples` has the file's first rows as each of SEPARATORS splits them."""
    widest = max((len(row.cells) for rows in samples.values() for row in rows), default=0)
    names = names_asked_for(hints, widest)
    return max(
        SEPARATORS,
        key=lambda candidate: (
            max((matches(row, names) for row in samples[candidate] if row.cells[1:]), default=0),
            usual_width(samples[candidate])[1],
            candidate == "," and usual_width(samples[candidate])[0] == 1,
        ),
    )


def find_layout(rows: Sequence[Row], hints: Hints) -> Layout:
    if not any(row.cells for row in rows):
        return Layout([DEFAULT_OUTCOME], False, 1)
    width = usual_width(rows)[0]
    names = names_asked_for(hints, max(len(row.cells) for row in rows))
    if hints.header is not False:
        for at, row in enumerate(rows):
            if has_row_names(row, rows[at + 1 :], width):
                return Layout(["", *row.cells], True, row.line)
            if len(row.cells) == width:
                break

    top = _named_header(rows, width, names, hints)
    if top is None and hints.header is not False:
        top = _unnamed_header(rows, width, hints)
    if top is None:
        first = next((row for row in rows if not _is_title(row, width, hints)), rows[0])
        return Layout([DEFAULT_OUTCOME] if width == 1 else [""] * width, False, first.line)

    fields, body = rows[top].cells, [row for row in rows[top + 1 :] if len(row.cells) == width]
    # A separator may end the header alone, or every row but the header.
    shared = min(width, len(fields))
    most_rows = 2 * len(body) > len(rows) - top - 1
    if most_rows and not any(any(row.cells[shared:]) for row in [rows[top], *body]):
        fields = (fields + [""] * width)[:width]
    return Layout(fields, True, rows[top].line)


def has_row_names(header: Row, below: Sequence[Row], width: int) -> bool:
    """R gives each row a name, in quotes or counted from 1, and the header no cell for those."""
    if len(header.cells) != width - 1 or not below or len(below[0].cells) != width:
        return False
    body = [row for row in below if len(row.cells) == width]
    names = [row.cells[0] for row in body]
    if len(set(names)) < len(names) or not any(row.cells[-1] for row in body):
        return False
    is_quoted = header.is_quoted and all(row.is_quoted for row in body)
    # With separators of other kinds, a first column of ids and a decimal comma look the same.
    is_counted = header.is_spaced and all(map(str.isdecimal, names))
    return (is_quoted or is_counted) and not any(map(_NUMERIC.fullmatch, header.cells[:1]))


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The cells in a row of the table and the rows that have as many; (1, 0) for a plain list."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return next((usual for usual in widths.most_common(1) if 3 * usual[1] > len(rows)), (1, 0))


def matches(row: Row, names: set[str]) -> int:
    return len(names.intersection(map(folded, row.cells)))


def _filled(row: Row) -> int:
    # Data frames leave their first column unnamed.
    return 1 + sum(map(bool, row.cells[1:]))


def _is_title(row: Row, width: int, hints: Hints) -> bool:
    has_value = any(_NUMERIC.fullmatch(cell) or hints.is_outcome(cell) for cell in row.cells)
    return bool(row.cells) and _filled(row) == 1 < width and not has_value


def _named_header(rows: Sequence[Row], width: int, names: set[str], hints: Hints) -> int | None:
    """The row that best names the fields asked for. A value that is spelled like one does not."""
    first = next((index for index, row in enumerate(rows) if len(row.cells) == width), 0)
    named = [
        index
        for index, row in enumerate(rows)
        if matches(row, names) and (index <= first or is_header(rows, index, hints) is not False)
    ]
    return max(named, key=lambda at: (matches(rows[at], names), _filled(rows[at])), default=None)


def _unnamed_header(rows: Sequence[Row], width: int, hints: Hints) -> int | None:
    table = [index for index, row in enumerate(rows) if len(_trimmed(row, width)) == width]
    usual_fill = median_low(_filled(rows[index]) for index in table) if table else 1
    full = [index for index in table if _filled(rows[index]) >= usual_fill]
    if not full:
        return None
    # Notes above a narrow table can be as wide as it is; then an empty line sets them apart.
    for index in full:
        if index and rows[index].line > rows[index - 1].line + 1 and is_header(rows, index, hints):
            return index
        if index > full[0] + 20:
            break
    verdict = hints.header or is_header(rows, full[0], hints)
    if verdict is None and hints.takes_any_value and _by_position(hints, width):
        raise UsageError(
            f"line {rows[full[0]].line} could be a header or a row, and '*' would count it "
            "as an observation: add --header or --no-header"
        )
    if verdict is not False:
        return full[0]
    # A header may leave some columns unnamed, or name more than most rows have.
    above = (index for index in range(full[0]) if len(rows[index].cells) >= width)
    first = next((index for index in above if not _is_title(rows[index], width, hints)), full[0])
    return first if first != full[0] and is_header(rows, first, hints) else None


def _by_position(hints: Hints, width: int) -> bool:
    return width == 1 or all(field.isdecimal() for field in hints.fields)


def _trimmed(row: Row, width: int) -> list[str]:
    return row.cells if any(row.cells[width:]) else row.cells[:width]


def is_header(rows: Sequence[Row], index: int, hints: Hints) -> bool | None:
    """Whether a row is a header to those below it; None where nothing tells."""
    cells = rows[index].cells
    others = [row.cells for row in rows[index + 1 :] if row.cells != cells]
    columns = [
        (cell, [row[at] for row in others if at < len(row) and row[at]])
        for at, cell in enumerate(cells)
        if cell
    ]
    if any(_NUMERIC.fullmatch(cell) or cell in below for cell, below in columns):
        return False
    over_numbers = [
        2 * sum(bool(_NUMERIC.fullmatch(value)) for value in below) > len(below)
        for _, below in columns
    ]
    # "positive" and "n" are outcomes, and also what columns of numbers are called.
    outcomes = [
        hints.is_outcome(cell) and (_by_position(hints, len(cells)) or not is_over_numbers)
        for (cell, _), is_over_numbers in zip(columns, over_numbers, strict=True)
    ]
    if sum(over_numbers) > sum(outcomes):
        return True
    return False if any(outcomes) or len(others) < len(rows) - index - 1 else None
