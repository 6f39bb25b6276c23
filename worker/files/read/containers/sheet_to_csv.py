"""A program that writes a workbook's sheet as CSV, or lists its sheets as JSON.

The library holds a whole sheet in memory, and ends the process if it cannot: a small file can
ask for gigabytes. So it runs in a process of its own, with limits, and the workbook as its input.
"""

import csv
import errno
import json
import resource
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain, islice
from typing import IO, Any
from xml.parsers import expat
from zipfile import ZipFile

import python_calamine as calamine

from worker.count.field_names import folded

MAX_EXPANDED_BYTES = 512 << 20
MAX_MEMORY_BYTES = 900 << 20
# In place of the fields that hold counts, where those are not known.
ANY_FIELD = "*"
# Said where a count is a number with a fraction, which its text could pass off as thousands.
HAS_FRACTIONS = "fractions among the counts"
_ROWS_WITH_HEADER = 200
_YEARS = range(1900, 2100)
TOO_LARGE, LOCKED, DAMAGED = 3, 4, 5
# The first and last (row, column), from 0.
Merge = tuple[tuple[int, int], tuple[int, int]]
_ODS_TABLE = "urn:oasis:names:tc:opendocument:xmlns:table:1.0 "


def main() -> int:
    """The arguments are a sheet's name, if any, and then the fields that hold counts."""
    for kind, most in (
        (resource.RLIMIT_AS, MAX_MEMORY_BYTES),
        (resource.RLIMIT_FSIZE, MAX_EXPANDED_BYTES),
        (resource.RLIMIT_CORE, 0),
    ):
        # It fails where the limit is lower already.
        with suppress(ValueError):
            resource.setrlimit(kind, (most, most))
    try:
        with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as output:
            _write(sys.stdin.buffer, output, *sys.argv[1:])
    except MemoryError:
        return TOO_LARGE
    except calamine.PasswordError:
        return LOCKED
    except Exception as error:
        print(error, file=sys.stderr)
        # The library tells its own limits from damage only by its words.
        is_large = getattr(error, "errno", None) == errno.EFBIG or "limit exceeded" in str(error)
        return TOO_LARGE if is_large else DAMAGED
    return 0


def _write(file: IO[bytes], output: IO[str], name: str | None = None, *counts: str) -> None:
    workbook = calamine.CalamineWorkbook.from_filelike(file)
    if name is None:
        sheets = {
            sheet.name: sheet.visible == calamine.SheetVisibleEnum.Visible
            for sheet in workbook.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        }
        json.dump(sheets, output)
        return
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        merges = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        merges = _ods_merges(file, name)
    if sheet.start is None:
        return
    margin = [""] * sheet.start[1]
    rows: Iterable[list[Any]] = (margin + row for row in sheet.iter_rows(preserve_errors=True))
    first_rows = list(islice(rows, _ROWS_WITH_HEADER))
    count_columns = None if ANY_FIELD in counts else _columns_of(counts, first_rows)
    rows = chain(first_rows, rows)
    write_row, has_fractions = csv.writer(output, lineterminator="\n").writerow, False
    for row in _unmerged(rows, merges, count_columns) if merges else rows:
        write_row(map(_spelled, row))
        for column in count_columns or ():
            has_fractions |= isinstance(row[column], float) and not row[column].is_integer()
    print(HAS_FRACTIONS * has_fractions, file=sys.stderr)


def _columns_of(fields: Iterable[str], rows: list[list[Any]]) -> set[int]:
    names = set(map(folded, fields))
    return {
        at
        for row in rows
        for at, cell in enumerate(row)
        if str(at + 1) in names or folded(_spelled(cell)) in names
    }


def _spelled(value: Any) -> str:
    if isinstance(value, str):
        # So that a line's number is its row's.
        return " ".join(value.splitlines())
    if isinstance(value, float):
        # Spreadsheets show 15 digits, which hides what arithmetic leaves: 2.9999999999999996.
        return str(int(value)) if value.is_integer() and abs(value) < 2**63 else f"{value:.15g}"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, timedelta) and timedelta() <= value < timedelta(days=1):
        return str((datetime.min + value).time())
    return value.value if isinstance(value, calamine.CellError) else str(value)


def _unmerged(
    rows: Iterable[list[Any]], merges: list[Merge], count_columns: set[int] | None
) -> Iterator[list[Any]]:
    """A merged cell stands in each of its rows, unless it is a count, which would be multiplied."""
    starting = defaultdict(list)
    for (top, left), end in merges:
        starting[top].append((left, *end))
    # By column: the last row to fill, and the value.
    filling: dict[int, tuple[int, Any]] = {}
    for number, row in enumerate(rows):
        # A title or a heading over several columns is no value of each.
        is_data = any(not isinstance(cell, str) for cell in row)
        for left, bottom, right in starting.pop(number, ()):
            if left < len(row):
                is_wide = is_data and isinstance(row[left], str)
                columns = range(left, min(right + 1, len(row)) if is_wide else left + 1)
                filling |= dict.fromkeys(columns, (bottom, row[left]))
        for column, (bottom, value) in filling.items():
            if count_columns is None:
                is_count = type(value) in (int, float) and value not in _YEARS
            else:
                is_count = column in count_columns and any(map(str.isdigit, _spelled(value)))
            if number <= bottom and not is_count:
                row[column] = value
        yield row


def _ods_merges(file: IO[bytes], name: str) -> list[Merge]:
    """The library does not give them for OpenDocument."""
    merges: list[Merge] = []
    is_in_sheet, row, next_row, column = False, 0, 0, 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal is_in_sheet, row, next_row, column

        def number(of: str) -> int:
            return int(attributes.get(f"{_ODS_TABLE}number-{of}", 1))

        tag = tag.removeprefix(_ODS_TABLE)
        if tag == "table":
            is_in_sheet, next_row = attributes.get(f"{_ODS_TABLE}name") == name, 0
        elif tag == "table-row":
            row, next_row, column = next_row, next_row + number("rows-repeated"), 0
        elif is_in_sheet and tag in ("table-cell", "covered-table-cell"):
            end = row + number("rows-spanned") - 1, column + number("columns-spanned") - 1
            if end != (row, column):
                merges.append(((row, column), end))
            column += number("columns-repeated")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler = start
    with ZipFile(file) as archive, archive.open("content.xml") as content:
        parser.ParseFile(content)
    return merges


if __name__ == "__main__":
    sys.exit(main())
