"""Kernels that find the parts of JSON texts: a list's items, lines, and what a string holds.

They check only as much as it takes to find where a part ends. The scan checks each part.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from worker.decode.json.tokens import (
    BAD,
    CLOSE_LIST,
    CLOSE_OBJECT,
    COMMA,
    LOWER,
    OPEN_LIST,
    OPEN_OBJECT,
    QUOTE,
    next_char,
    number_end,
    quote_or_bracket,
    string_end,
    unescape,
    word_end,
)
from worker.kernels.arrays import Bools, Bytes, Int32s, Ints
from worker.kernels.byte_access import byte_at, copy, item, same_bytes, subroutine
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts

_NEWLINE = ord("\n")
_USUAL_PART_BYTES = 16
_NO_ROOM = -1


class Parts(NamedTuple):
    # For each part, rising: the text that it is from.
    sources: Ints
    texts: Texts
    # For each text: whether it is made of parts at all. An empty list is.
    is_split: Bools


def items_of(lists: Texts) -> Parts:
    """A string among the items is given without its quotes. An object is a list of itself."""
    parts = _parts(_find_items, lists)
    if (parts.texts.data[parts.texts.starts] == QUOTE).any():
        return parts._replace(texts=unquoted(parts.texts))
    return parts


def lines_of(texts: Texts) -> Parts:
    """Of texts whose first line is an object. Blank lines are left out."""
    return _parts(_find_lines, texts)


def unquoted(texts: Texts) -> Texts:
    """What each JSON string holds. Any other text stays as it is."""
    out = np.empty(int(texts.lengths.sum()), np.uint8)
    starts, lengths = np.empty((2, texts.size), np.int32)
    _unquote(*texts.read_only(), out, starts, lengths)
    return Texts(out, starts, lengths)


def structures_at(data: Bytes, starts: Int32s) -> Texts:
    """The valid objects or lists that start there. One that repeats the last has its span."""
    starts, lengths = starts.copy(), np.empty_like(starts)
    _measure(data, starts, lengths)
    return Texts(data, starts, lengths)


def _parts(find: Callable[..., int], texts: Texts) -> Parts:
    size_bytes = int(texts.lengths.sum())
    # Room is costly, so first as much as usual parts need. Any part and its end take two bytes.
    for part_bytes in _USUAL_PART_BYTES, 2:
        room = size_bytes // part_bytes + texts.size
        sources, spans = np.empty(room, np.int64), np.empty((2, room), np.int32)
        is_split = np.zeros(texts.size, np.bool_)
        count = find(*texts.read_only(), sources, spans[0], spans[1], is_split)
        if count != _NO_ROOM:
            break
    return Parts(sources[:count], Texts(texts.data, spans[0, :count], spans[1, :count]), is_split)


@subroutine
def _value_end(data: Bytes, at: int, end: int) -> int:
    """Past the value that starts at `at`, which is before `end`; or BAD."""
    char, window = byte_at(data, at), (at, 0)
    if char != QUOTE and char | LOWER != OPEN_OBJECT:
        stop = number_end(data, at, end)
        return stop if stop != BAD else word_end(data, at, end)[0]
    depth = 0
    while at < end:
        char = byte_at(data, at)
        if char == QUOTE:
            at, _, window = string_end(data, at + 1, end, window)
            if at == BAD:
                break
        depth += int(char | LOWER == OPEN_OBJECT) - int(char | LOWER == CLOSE_OBJECT)
        if depth == 0:
            return at + 1
        at = quote_or_bracket(data, at + 1)
    return BAD


@kernel()
def _find_items(
    data: Bytes, list_starts: Int32s, list_lengths: Int32s,
    sources: Ints, starts: Int32s, lengths: Int32s, is_split: Bools,
) -> int:  # fmt: skip
    count = 0
    for i in range(len(list_starts)):
        first, end = count, item(list_starts, i) + item(list_lengths, i)
        char, at = next_char(data, item(list_starts, i), end)
        if char == OPEN_OBJECT:
            if count == len(sources):
                return _NO_ROOM
            sources[count], starts[count], lengths[count] = i, at, end - at
            count, is_split[i] = count + 1, True
        if char != OPEN_LIST:
            continue
        char, at = next_char(data, at + 1, end)
        is_closed = char == CLOSE_LIST
        while not is_closed and char != BAD:
            stop = _value_end(data, at, end)
            if stop == BAD:
                break
            if count == len(sources):
                return _NO_ROOM
            sources[count], starts[count], lengths[count] = i, at, stop - at
            count += 1
            char, at = next_char(data, stop, end)
            is_closed = char == CLOSE_LIST
            if char != COMMA:
                break
            char, at = next_char(data, at + 1, end)
        is_split[i] = is_closed and next_char(data, at + 1, end)[0] == BAD
        if not is_split[i]:
            count = first
    return count


@kernel()
def _find_lines(
    data: Bytes, text_starts: Int32s, text_lengths: Int32s,
    sources: Ints, starts: Int32s, lengths: Int32s, is_split: Bools,
) -> int:  # fmt: skip
    count = 0
    for i in range(len(text_starts)):
        first, end = count, item(text_starts, i) + item(text_lengths, i)
        char, at = next_char(data, item(text_starts, i), end)
        first_end = _value_end(data, at, end) if char == OPEN_OBJECT else BAD
        while char != BAD:
            start = at
            while at < end and byte_at(data, at) != _NEWLINE:
                at += 1
            if count == first and not 0 <= first_end <= at <= next_char(data, first_end, end)[1]:
                break
            if count == len(sources):
                return _NO_ROOM
            sources[count], starts[count], lengths[count] = i, start, at - start
            count, is_split[i] = count + 1, True
            char, at = next_char(data, at, end)
    return count


@kernel()
def _unquote(
    data: Bytes, text_starts: Int32s, text_lengths: Int32s,
    out: Bytes, starts: Int32s, lengths: Int32s,
) -> None:  # fmt: skip
    used = 0
    for i in range(len(text_starts)):
        at, length = item(text_starts, i), item(text_lengths, i)
        end, closing = at + length, BAD
        if length and byte_at(data, at) == QUOTE:
            closing = string_end(data, at + 1, end, (at, 0))[0]
        if closing != BAD and next_char(data, closing + 1, end)[0] == BAD:
            length = unescape(data, at + 1, closing, out, used) - used
        else:
            copy(data, at, length, out, used)
        starts[i], lengths[i] = used, length
        used += length


@kernel()
def _measure(data: Bytes, starts: Int32s, lengths: Int32s) -> None:
    last = length = 0
    for i in range(len(starts)):
        at = item(starts, i)
        # No structure is the beginning of another, so equal bytes are an equal structure.
        if not (0 < length <= len(data) - at and same_bytes(data, at, data, last, length)):
            last, length = at, _value_end(data, at, len(data)) - at
        starts[i], lengths[i] = last, length
