"""A kernel that checks JSON records and copies out the wanted fields.

Each record is read within its own bounds, so none can change another's result. A key may be one
step of a path or several: both {"a": {"b": 1}} and {"a.b": 1} have the field a.b.
"""

from collections.abc import Sequence

import numpy as np

from worker.count.reasons import MAX_DEPTH, Reason, Verdicts
from worker.decode.extracts import Extracts, Paths, matches_in_any_case, store
from worker.decode.json.tokens import (
    BAD,
    LOWER,
    QUOTE,
    SPACE,
    next_char,
    number_end,
    string_end,
    unescape,
    word_end,
)  # fmt: skip
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import (
    byte_at,
    copy,
    index,
    inlined,
    item,
    read_only,
    subroutine,
    word_at,
)
from worker.kernels.jit import kernel
from worker.kernels.texts import NESTED, NULL, Texts

OPEN_OBJECT, OPEN_LIST, _COLON, _COMMA, _A, _Z = b"{[:,az"
# Each closing bracket is two after its opening one.
_TO_CLOSE = 2
_CLOSE_OBJECT = OPEN_OBJECT + _TO_CLOSE
_MALFORMED, _TOO_DEEP = int(Reason.MALFORMED_JSON), int(Reason.TOO_DEEP)
_NOT_ASCII = 0x80


class JsonDecoder:
    def __init__(self, fields: Sequence[str]) -> None:
        self._paths = Paths.of(fields)
        self._stack = np.empty((MAX_DEPTH, 4), np.int64)

    def decode(self, values: Texts, records: Ints, found: Extracts, verdicts: Verdicts) -> None:
        found.used_bytes = _scan(
            *values, records, *self._paths, self._stack,
            found.starts, found.lengths, found.data, read_only(found.data, np.uint8),
            found.used_bytes, verdicts,
        )  # fmt: skip


@inlined
def _compare(
    data: Bytes, start: int, length: int, letters: Bytes, position: int, candidates: int
) -> tuple[int, int]:
    """The candidates whose paths have this key at `position`, and those only in another case."""
    matched = loose = field = 0
    width = letters.shape[1]
    while candidates >> field:
        if candidates >> field & 1:
            differs = first = 0
            if length < 8 and start + 8 <= len(data):
                difference = word_at(data, start) ^ word_at(letters, field * width + position)
                first = 0 if difference & (1 << 8 * length) - 1 else length
            for at in range(first, length):
                char = byte_at(data, start + at)
                difference = char ^ byte_at(letters, field * width + position + at)
                differs |= difference
                if difference and (difference != LOWER or not _A <= char | LOWER <= _Z):
                    own_at = field * width + position
                    other_at = own_at + len(letters) // 2 * width
                    if char >= _NOT_ASCII and matches_in_any_case(
                        data, start, length, letters, own_at, other_at
                    ):
                        matched |= 1 << field
                        loose |= 1 << field
                    break
            else:
                matched |= 1 << field
                loose |= (differs != 0) << field
        field += 1
    return matched, loose


@subroutine
def _plain_key(data: Bytes, start: int, end: int, scratch: Bytes, at: int) -> tuple[int, int, bool]:
    """Writes a key without escapes or padding. Gives its start, length and if it had padding."""
    first, last = at, unescape(data, start, end, scratch, at)
    length = last - first
    while first < last and scratch[first] <= SPACE:
        first += 1
    while first < last and scratch[last - 1] <= SPACE:
        last -= 1
    return first, last - first, last - first < length


@kernel()
def _scan(
    data: Bytes, record_starts: Int32s, record_lengths: Int32s, records: Ints,
    letters: Bytes, dots: Ints, ends: Ints, stack: Ints,
    starts: Int32s, lengths: Int32s, out: Bytes, out_view: Bytes, used: int, verdicts: Verdicts,
) -> int:  # fmt: skip
    """Reads `records`, each of which starts with a brace. Returns `used`.

    `out` has room for all their bytes; `out_view` is a read-only view of it.
    """
    for record in records:
        at = item(record_starts, record)
        end = at + item(record_lengths, record)
        # Of the object or list being read: the fields that may lie in it, those of them matched
        # inexactly so far, how far along their paths it is, and its closing bracket.
        inside = inside_loose = position = closer = depth = exact = 0
        # Of the value about to be read: the same, and the fields that are that value.
        deeper, loose, next_position, wanted = (1 << len(letters) // 2) - 1, 0, 0, 0
        verdict, window = _MALFORMED, (at, 0)
        while True:
            char, at = next_char(data, at, end)
            start, length, escaped, opened = at, NESTED, False, False
            if char == QUOTE:
                at, escaped, window = string_end(data, at + 1, end, window)
                if at == BAD:
                    break
                start, length, at = start + 1, at - start - 1, at + 1
            elif char | LOWER == OPEN_OBJECT:
                if depth == MAX_DEPTH:
                    verdict = _TOO_DEEP
                    break
                level = stack[index(depth)]
                level[0], level[1], level[2], level[3] = inside, inside_loose, position, closer
                inside, inside_loose, position = deeper, loose, next_position
                closer, depth, at, opened = char + _TO_CLOSE, depth + 1, at + 1, True
            elif char == BAD:
                break
            else:
                at, is_null = number_end(data, start, end), False
                if at == BAD:
                    at, is_null = word_end(data, start, end)
                    if at == BAD:
                        break
                length = NULL if is_null else at - start
            if wanted:
                if escaped:
                    length = unescape(data, start, start + length, out, used) - used
                else:
                    copy(data, start, length, out, used)
                exact = store(starts, lengths, record, used, length, wanted, loose, exact)
                used += max(length, 0)

            char, at = next_char(data, at, end)
            while char == closer and depth:
                depth, opened = depth - 1, False
                level = stack[index(depth)]
                inside, inside_loose, position, closer = level[0], level[1], level[2], level[3]
                char, at = next_char(data, at + 1, end)
            if depth == 0:
                verdict = 0 if char == BAD else _MALFORMED
                break
            if not opened:
                if char != _COMMA:
                    break
                char, at = next_char(data, at + 1, end)
            deeper = wanted = 0
            if closer != _CLOSE_OBJECT:
                continue

            if char != QUOTE:
                break
            start = at + 1
            at, escaped, window = string_end(data, start, end, window)
            if at == BAD:
                break
            if inside:
                key, length, padded = data, at - start, False
                if escaped or byte_at(data, start) == SPACE or byte_at(data, at - 1) == SPACE:
                    key = out_view
                    start, length, padded = _plain_key(data, start, at, out, used)
                stop = index(min(position + length, len(ends) - 1))
                candidates = inside & (dots[stop] | ends[stop])
                if candidates and position + length < len(ends):
                    matched, loose = _compare(key, start, length, letters, position, candidates)
                    loose = matched if padded else loose | inside_loose
                    deeper, wanted = matched & dots[stop], matched & ends[stop]
                    next_position = position + length + 1
            char, at = next_char(data, at + 1, end)
            if char != _COLON:
                break
            at += 1
        verdicts[record] = verdict
    return used
