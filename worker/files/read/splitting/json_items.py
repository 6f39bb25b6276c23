"""A JSON array, or indented objects one after another, as JSON Lines.

Only the strings and brackets are followed. What is in each item is for the decoder to judge.
"""

import codecs
import re

import numpy as np

from worker.errors import UsageError
from worker.files.read.source import Pieces
from worker.kernels.arrays import Bytes, Ints
from worker.kernels.byte_access import byte_at, index
from worker.kernels.jit import kernel

_ARRAY = re.compile(rb'\[\s*(?:[\[\]{"]|(?:-?\d[\d.eE+-]*|true|false|null)\s*(?:,|\]\s*\Z))')
# A first line that leaves its object open, and then a line that cannot be a record of its own.
_INDENTED = re.compile(rb'\{\s*[\r\n]\s*"|\{[^\r\n]*(?:\[\s*[\r\n]|[{,] *[\r\n]+[ \t]*")')
# An array's items, pasted without its brackets.
_ITEMS = re.compile(rb'\{"[^\r\n]*\}, *[\r\n]+\s*\{')
# Around the JSON may stand comments, and the fences of Markdown.
_REMARKS = re.compile(rb"(?:\s*(?://|```)[^\r\n]*)*+\s*")
_DEPTH, _IS_IN_ARRAY, _IS_IN_STRING, _IS_ESCAPED, _IS_IN_REMARK, _LINE = range(6)
_FAULT = -1
_NEWLINE, _RETURN, _TAB, _SPACE, _QUOTE, _BACKSLASH, _COMMA = b'\n\r\t "\\,'
_OPEN_ARRAY, _CLOSE_ARRAY, _OPEN_OBJECT, _CLOSE_OBJECT, _SLASH, _BACKTICK = b"[]{}/`"


def is_json_document(head: bytes) -> bool:
    head = _REMARKS.sub(b"", head.removeprefix(codecs.BOM_UTF8), count=1)
    return bool(_ARRAY.match(head) or _INDENTED.match(head) or _ITEMS.match(head))


def item_lines(pieces: Pieces, name: str) -> Pieces:
    """A line for each item, so that a line's number is the item's."""
    state = np.array([0, 0, 0, 0, 0, 1])
    for number, (piece, last) in enumerate(pieces):
        text = np.frombuffer(piece if number else piece.removeprefix(codecs.BOM_UTF8), np.uint8)
        lines = np.empty(2 * len(text), np.uint8)
        size = _to_lines(text, state, lines)
        if size == _FAULT:
            raise UsageError(f"{name} is not valid JSON at line {state[_LINE]}")
        if last and (state[_DEPTH] or state[_IS_IN_ARRAY]):
            raise UsageError(f"{name} is cut short: it ends inside a JSON array or object")
        yield lines[:size].tobytes(), last


@kernel()
def _to_lines(text: Bytes, state: Ints, lines: Bytes) -> int:
    """Gives the size of `lines`. The outer array is not counted in `_DEPTH`."""
    depth, is_in_array = state[_DEPTH], state[_IS_IN_ARRAY]
    is_in_string, is_escaped = state[_IS_IN_STRING], state[_IS_ESCAPED]
    size, is_in_remark = 0, state[_IS_IN_REMARK] != 0
    for at in range(len(text)):
        byte = byte_at(text, at)
        if is_in_string:
            if byte in (_NEWLINE, _RETURN):
                return _FAULT
            is_in_string = int(is_escaped or byte != _QUOTE)
            is_escaped = int(not is_escaped and byte == _BACKSLASH)
        elif byte in (_SPACE, _TAB, _NEWLINE, _RETURN):
            state[_LINE] += byte == _NEWLINE
            is_in_remark &= byte in (_SPACE, _TAB)
            # One space keeps `1 2` from becoming 12.
            if size and byte_at(lines, size - 1) in (_SPACE, _NEWLINE):
                continue
            byte = _SPACE
        elif is_in_remark:
            continue
        elif not depth and not is_in_array and byte != _OPEN_OBJECT:
            if byte not in (_OPEN_ARRAY, _COMMA, _SLASH, _BACKTICK):
                return _FAULT
            is_in_array, is_in_remark = int(byte == _OPEN_ARRAY), byte in (_SLASH, _BACKTICK)
            continue
        elif byte == _QUOTE:
            is_in_string = 1
        elif byte in (_OPEN_ARRAY, _OPEN_OBJECT):
            depth += 1
        elif depth and byte in (_CLOSE_ARRAY, _CLOSE_OBJECT):
            depth -= 1
            if not depth and not is_in_array:
                lines[index(size)], size, byte = byte, size + 1, _NEWLINE
        elif not depth and byte in (_COMMA, _CLOSE_ARRAY):
            is_in_array, byte = int(byte == _COMMA), _NEWLINE
        elif byte == _CLOSE_OBJECT:
            return _FAULT
        lines[index(size)] = byte
        size += 1
    state[_DEPTH], state[_IS_IN_ARRAY] = depth, is_in_array
    state[_IS_IN_STRING], state[_IS_ESCAPED] = is_in_string, is_escaped
    state[_IS_IN_REMARK] = is_in_remark
    return size
