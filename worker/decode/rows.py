"""A record that is one CSV row. Its fields are the numbers of its cells, from 1.

Each row tells its own separator, so that no record changes how another is read. A tab wins.
Otherwise it is the one of comma, semicolon and bar that gives enough cells, where commas that are
all between digits give way as decimal commas. A row that leaves a choice is rejected.
"""

import re

import numpy as np

from worker.count.reasons import Reason, Verdicts
from worker.decode.extracts import Extracts
from worker.decode.wanted import Wanted
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import byte_at, index, inlined, item, subroutine
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts

_CELL_NUMBER = re.compile(r"[1-9]\d{0,4}", re.ASCII)
_QUOTE, _TAB, _COMMA, _SEMICOLON, _BAR, _CR, _LF, _ZERO = b'"\t,;|\r\n0'
_UNKNOWN = -1
_MALFORMED, _AMBIGUOUS = int(Reason.MALFORMED_ROW), int(Reason.AMBIGUOUS_ROW)


def names_cells(wanted: Wanted) -> bool:
    return bool(wanted.fields and _CELL_NUMBER.fullmatch(wanted.fields[0]))


class RowDecoder:
    def __init__(self, wanted: Wanted) -> None:
        cells = [int(each) if _CELL_NUMBER.fullmatch(each) else 0 for each in wanted.fields]
        # By a cell's number: its field, or -1.
        self._fields = np.full(max(cells) + 1, -1)
        self._fields[cells] = range(len(cells))
        self._separator = ord(wanted.row_separator) if wanted.row_separator else _UNKNOWN

    def decode(self, values: Texts, records: Ints, found: Extracts, verdicts: Verdicts) -> None:
        found.used_bytes = _split(
            *values, records, self._fields, self._separator,
            found.starts, found.lengths, found.data, found.used_bytes, verdicts,
        )  # fmt: skip


@inlined
def _is_digit(char: int) -> bool:
    return bool(index(char - _ZERO) < index(10))


@subroutine
def _separator_of(data: Bytes, start: int, end: int, cells: int) -> int:
    tabs = commas = semicolons = bars = decimal_commas = 0
    is_quoted, last = False, _COMMA
    for at in range(start, end):
        char = byte_at(data, at)
        if char == _QUOTE:
            # In the middle of a cell, as in 5" nail, a quote opens nothing.
            is_quoted = not is_quoted and last in (_QUOTE, _TAB, _COMMA, _SEMICOLON, _BAR)
        elif not is_quoted:
            tabs += char == _TAB
            commas += char == _COMMA
            semicolons += char == _SEMICOLON
            bars += char == _BAR
            if char == _COMMA and _is_digit(last) and at + 1 < end:
                decimal_commas += _is_digit(byte_at(data, at + 1))
        last = char
    needed = max(cells - 1, 1)
    if tabs >= needed:
        return _TAB
    if semicolons < needed and bars < needed:
        return _COMMA
    if min(semicolons, bars) >= needed or (commas >= needed and commas > decimal_commas):
        return _UNKNOWN
    return _SEMICOLON if semicolons >= needed else _BAR


@kernel()
def _split(
    data: Bytes, record_starts: Int32s, record_lengths: Int32s, records: Ints,
    fields: Ints, given_separator: int,
    starts: Int32s, lengths: Int32s, out: Bytes, used: int, verdicts: Verdicts,
) -> int:  # fmt: skip
    """Returns `used`. `out` has room for all the records' bytes."""
    for record in records:
        at = item(record_starts, record)
        end = at + item(record_lengths, record)
        while end > at and byte_at(data, end - 1) in (_CR, _LF):
            end -= 1
        separator = given_separator
        if separator == _UNKNOWN:
            separator = _separator_of(data, at, end, len(fields) - 1)
        cell, verdict = 0, _AMBIGUOUS if separator == _UNKNOWN else 0
        while at <= end and not verdict:
            cell, length = cell + 1, 0
            is_open = was_quoted = at < end and byte_at(data, at) == _QUOTE
            at += is_open
            while at < end and (is_open or byte_at(data, at) != separator):
                char, at = byte_at(data, at), at + 1
                if is_open and char == _QUOTE:
                    is_open = at < end and byte_at(data, at) == _QUOTE
                    at += is_open
                    if not is_open:
                        continue
                elif not is_open and (was_quoted or char in (_CR, _LF)):
                    verdict = _MALFORMED
                out[index(used + length)] = char
                length += 1
            if is_open:
                verdict = _MALFORMED
            if cell < len(fields) and fields[cell] >= 0:
                starts[fields[cell], record], lengths[fields[cell], record] = used, length
                used += length
            at += 1
        verdicts[record] = verdict
    return used
