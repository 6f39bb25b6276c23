"""Tables whose cells are separated by spaces, as R and instruments write them.

Each gap gets a tab, and the table is then split as any other is.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from worker.files.read.splitting.dialect import (
    Hints,
    Row,
    has_row_names,
    is_header,
    matches,
    names_asked_for,
    usual_width,
)
from worker.kernels.arrays import Bytes
from worker.kernels.byte_access import byte_at, index, inlined
from worker.kernels.jit import kernel

_NEWLINE, _RETURN, _TAB, _SPACE, _QUOTE, _BACKSLASH, _COLON, _ZERO, _NINE = b'\n\r\t "\\:09'
_LEAST_SHARE_OF_ROWS = 0.75


class Spacing(NamedTuple):
    # Whether `2026-03-02 09:00` is one cell. R puts no quotes around a time.
    joins_clocks: bool

    def with_tabs(self, lines: bytes) -> bytes:
        text = np.frombuffer(lines, np.uint8).copy()
        _mark_gaps(text, self.joins_clocks)
        return text.tobytes()


def as_spaced(row: Row) -> Row:
    """NumPy and gnuplot put the header in a comment."""
    return row._replace(cells=row.cells[row.cells[:1] == ["#"] :], is_spaced=True)


def find_spacing(
    head: bytes, rows: Sequence[Row], sample: Callable[[bytes], list[Row]], hints: Hints
) -> Spacing | None:
    """None unless spaces make a better table than `rows`, which the likeliest separator gave.

    `sample` splits a text at its tabs.
    """
    unsplit = {row.line for row in rows if len(row.cells) <= 1}
    is_list = any(hints.is_outcome(row.cells[0]) for row in rows if len(row.cells) == 1)
    if is_list or not unsplit or b" " not in head:
        return None
    names = names_asked_for(hints, widest=head.count(b" ", 0, 1 << 16) + 1)
    named = max(matches(row, names) for row in rows)
    for spacing in map(Spacing, (False, True)):
        table = _table_in(sample(spacing.with_tabs(head)), names)
        if not table or table[0].line not in unsplit:
            continue
        if matches(table[0], names) > named:
            return spacing
        is_by_number = not names and usual_width(rows)[0] == 1
        # With '*' and no field found, these may be a list of outcomes of several words.
        is_headed = not hints.takes_any_value and is_header(table, 0, hints)
        if not named and (is_by_number or table[0].is_quoted or is_headed):
            return spacing
    return None


def _table_in(rows: Sequence[Row], names: set[str]) -> Sequence[Row]:
    """From its header or first row on. Empty unless most rows have as many cells as that one."""
    width = usual_width(rows)[0]
    fitting = [
        at
        for at, row in enumerate(rows)
        if len(row.cells) == width > 1 or has_row_names(row, rows[at + 1 :], width)
    ]
    top = max(range(len(rows)), key=lambda at: (matches(rows[at], names), at in fitting), default=0)
    if not fitting or top not in fitting:
        return []
    # A header above that does not fit is a sign that the cells are not these.
    if top and not matches(rows[top], names) and 1 < len(rows[top - 1].cells) == width - 1:
        return []
    is_regular = len(fitting) >= max(2, _LEAST_SHARE_OF_ROWS * (len(rows) - top))
    return rows[top:] if is_regular else []


@inlined
def _is_digit(text: Bytes, at: int) -> bool:
    return _ZERO <= byte_at(text, at) <= _NINE


@inlined
def _precedes_clock(text: Bytes, at: int) -> bool:
    """Whether the space at `at` follows a digit, and `9:` or `09:` follows it."""
    if not (_is_digit(text, at - 1) and _is_digit(text, at + 1)):
        return False
    return byte_at(text, at + 2 + _is_digit(text, at + 2)) == _COLON


@kernel()
def _mark_gaps(text: Bytes, joins_clocks: bool) -> None:
    """In place. `text` is whole lines, so every scan ends at a newline."""
    at = 0
    while at < len(text):
        cell_end = -1
        while byte_at(text, at) != _NEWLINE:
            if byte_at(text, at) in (_SPACE, _TAB, _RETURN):
                text[index(at)] = _RETURN if byte_at(text, at) == _RETURN else _SPACE
                at += 1
                continue
            if cell_end >= 0:
                text[index(cell_end)] = _TAB
            is_in_quotes = has_quotes = byte_at(text, at) == _QUOTE
            at += 1
            while byte_at(text, at) != _NEWLINE:
                byte = byte_at(text, at)
                if is_in_quotes and byte == _BACKSLASH and byte_at(text, at + 1) == _QUOTE:
                    # R writes a quote in a cell as \", where CSV has "".
                    text[index(at)], at = _QUOTE, at + 1
                elif has_quotes and byte == _QUOTE:
                    is_in_quotes = not is_in_quotes
                elif not is_in_quotes and byte in (_SPACE, _TAB):
                    if byte == _TAB or not joins_clocks:
                        break
                    if not _precedes_clock(text, at):
                        break
                at += 1
            cell_end = at
        at += 1
