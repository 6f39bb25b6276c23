"""Text to rows and cells, as spans of its bytes.

This is RFC 4180, plus what exact counts need and CSV libraries leave out: every row knows the
line it starts on, and a quote that is never closed costs its own line, not the rows after it.
Spaces around a cell are padding. A row of empty cells is no row at all.

The text is UTF-8 and ends with a newline. It is walked from stop to stop: a stop is a separator,
a quote, a newline, or the end of the text.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import I8, I64, byte_at, index, inlined, pointer
from worker.kernels.jit import kernel

LINE, START, END, WIDTH, BREAKS = range(5)
OPEN_QUOTE = -1
"""The WIDTH of a line with a quote that does not close where a cell ends."""
NONE = 0xFF
"""A separator or quote that UTF-8 never has."""
_NEWLINE, _RETURN, _SPACE = b"\n\r "
_UNFINISHED = -2
_BLOCK_BYTES = 64


class Dialect(NamedTuple):
    separator: int
    quote: int
    # Cells in a row; 0 while that is not known.
    width: int
    max_row_bytes: int


def _block_stops(_: Any, data: Any, at: Any, separator: Any, quote: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = ir.VectorType(I8, _BLOCK_BYTES)
        lane_0 = ir.Constant(ir.VectorType(ir.IntType(32), _BLOCK_BYTES), None)
        block = builder.load(pointer(context, builder, data, args[0], args[1], kind), align=1)
        stops = I64(0)
        for byte in (I64(_NEWLINE), *args[2:]):
            one = builder.insert_element(block, builder.trunc(byte, I8), I64(0))
            found = builder.icmp_unsigned("==", block, builder.shuffle_vector(one, one, lane_0))
            stops = builder.or_(stops, builder.bitcast(found, I64))
        return stops

    return types.int64(data, types.int64, types.int64, types.int64), build


# A bit for each stop in the block that starts at an index.
_stops_in_block: Callable[[Bytes, int, int, int], int] = intrinsic(_block_stops)


@inlined
def _next_stop(data: Bytes, block: int, stops: int, marks: tuple[int, int]) -> tuple[int, int, int]:
    """The stop, and the `block` and its remaining `stops` to go on with."""
    separator, quote = marks
    while stops == 0:
        block += _BLOCK_BYTES
        if block + _BLOCK_BYTES <= len(data):
            stops = _stops_in_block(data, block, separator, quote)
        else:
            stops = 1 << max(len(data) - block, 0)
            for at in range(block, len(data)):
                byte = byte_at(data, at)
                stops |= ((byte == separator) | (byte == quote) | (byte == _NEWLINE)) << at - block
    return block + trailing_zeros(stops), block, stops & stops - 1


@kernel()
def split(
    data: Bytes, at: int, line: int, last: bool, dialect: Dialect,
    slots: Int32s, starts: Int32s, lengths: Int32s, rows: Ints,
) -> tuple[int, int, int, bool]:  # fmt: skip
    """Split `data` from `at` until it ends or `rows` is full.

    Column c of row r goes to `starts` and `lengths` at [slots[c], r], unless slots[c] is negative.
    Unless this is the `last` of the text, a row that may go on past the end is left for the next
    call. Returns the rows found, the next `at` and `line`, and whether to call `undouble`.
    """
    # Every scan below ends at a newline, so this one check keeps them all in bounds.
    if len(data) == 0 or data[-1] != _NEWLINE:
        raise ValueError("the text must end with a newline")
    separator, quote, width, max_row_bytes = dialect
    marks, block, stops = (separator, quote), at - _BLOCK_BYTES, 0
    count, doubled = 0, False
    while at < len(data) and count < rows.shape[1]:
        first, column, breaks, filled = at, 0, 0, 0
        while True:
            start, closing, pairs, has_stops = at, -1, 0, False
            while byte_at(data, start) == _SPACE:
                start += 1
            at, block, stops = _next_stop(data, block, stops, marks)
            if byte_at(data, start) == quote:
                limit = min(len(data), first + max_row_bytes)
                while closing < 0:
                    at, block, stops = _next_stop(data, block, stops, marks)
                    if at >= limit:
                        break
                    if byte_at(data, at) != quote:
                        breaks += byte_at(data, at) == _NEWLINE
                        has_stops = True
                    elif byte_at(data, at + 1) == quote:
                        at, block, stops = _next_stop(data, block, stops, marks)
                        pairs += 1
                    else:
                        closing = at
                if closing < 0:
                    column = _UNFINISHED if not last and limit == len(data) else OPEN_QUOTE
                    break
            while byte_at(data, at) == quote:
                at, block, stops = _next_stop(data, block, stops, marks)
            end = at
            while end > start and _is_padding(byte_at(data, end - 1)):
                end -= 1
            length = end - start
            if closing >= 0:
                if end == closing + 1:
                    start, length = start + 1, length - 2
                    # A lone "" is how an empty value is written in a file of one column.
                    filled |= width == 1
                    if pairs:
                        length, doubled = -length, True
                elif has_stops:
                    # Had it none, the cell would split the same with its quotes as mere text.
                    column = OPEN_QUOTE
                    break
            filled |= length
            if column < len(slots) and slots[index(column)] >= 0:
                cell = index(slots[index(column)]), index(count)
                starts[cell], lengths[cell] = start, length
            column += 1
            if byte_at(data, at) == _NEWLINE:
                if breaks and column < width:
                    column = OPEN_QUOTE
                break
            if breaks and column == width:
                column = OPEN_QUOTE
                break
            at += 1

        if column < 0:
            if column == _UNFINISHED:
                return count, first, line, doubled
            at, breaks, filled = first, 0, 1
            while byte_at(data, at) != _NEWLINE:
                at += 1
            block, stops = at + 1 - _BLOCK_BYTES, 0
        if filled:
            row = index(count)
            rows[LINE, row], rows[START, row] = line, first
            rows[END, row] = at - (byte_at(data, at - 1) == _RETURN)
            rows[WIDTH, row], rows[BREAKS, row] = column, breaks
            count += 1
        at += 1
        line += breaks + 1
    return count, at, line, doubled


@inlined
def _is_padding(byte: int) -> bool:
    return byte <= _SPACE and (byte == _SPACE or byte == _RETURN)  # noqa: SIM109


@kernel(boundscheck=True)
def undouble(
    data: Bytes, quote: int, slots: Int32s, starts: Int32s, lengths: Int32s, widths: Ints
) -> None:
    """Make each "" one quote, in place. `split` gives the cells that have any a negative length."""
    for row in range(len(widths)):
        for column in range(min(widths[row], len(slots))):
            slot = slots[column]
            if slot < 0 or lengths[slot, row] >= 0:
                continue
            read = written = starts[slot, row] + 0
            end = read - lengths[slot, row]
            while read < end:
                data[written] = data[read]
                read += 2 if data[written] == quote else 1
                written += 1
            lengths[slot, row] = written - starts[slot, row]
