"""A kernel that checks JSON records and copies out the wanted fields.

Each record is read within its own bounds, so none can change another's result. A key may be one
step of a path or several: both {"a": {"b": 1}} and {"a.b": 1} have the field a.b.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from worker.count.reasons import MAX_DEPTH, Reason, Verdicts
from worker.decode.extracts import Extracts, Paths, matches_in_any_case, store
from worker.decode.json.parts import structures_at
from worker.decode.json.shapes import END, MOST_STEPS, PLAIN, SLACK_BYTES, STRUCTURE, follow, keep
from worker.decode.json.time_lists import spelled_times
from worker.decode.json.tokens import (
    BAD,
    CLOSE_OBJECT,
    COMMA,
    LOWER,
    OPEN_OBJECT,
    QUOTE,
    SPACE,
    next_char,
    number_end,
    string_end,
    unescape,
    word_end,
)
from worker.decode.wanted import Role, Wanted
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import (
    byte_at,
    index,
    inlined,
    item,
    read_only,
    subroutine,
    word_at,
)
from worker.kernels.jit import kernel
from worker.kernels.texts import NESTED, NULL, Texts

# In place of a verdict: more follows a whole object, so the record may be JSON lines.
SEVERAL = 255

_COLON, _A, _Z = b":az"
# Each closing bracket is two after its opening one.
_TO_CLOSE = 2
_MALFORMED, _TOO_DEEP = int(Reason.MALFORMED_JSON), int(Reason.TOO_DEEP)
_NOT_ASCII = 0x80
# A record of the last shape earns a credit, and one of another costs some. When they run out, so
# many records get the full scan alone: a feed of many shapes must not pay for the attempts.
_FIRST_CREDITS, _MOST_CREDITS, _MISS_CREDITS, _PAUSE_RECORDS = 4, 32, 2, 1024


class JsonDecoder:
    """The byte before a field's text is a quote if it was a string."""

    def __init__(self, wanted: Wanted) -> None:
        self._paths = Paths.of(list(wanted.roles))
        self._parents = sum(1 << w.field for w in wanted.wants(False) if w.role is Role.PARENT)
        self._as_json = wanted.places_of([*wanted.as_json, wanted.list_path])
        self._times = wanted.places_of(wanted.times)
        self._stack = np.empty((MAX_DEPTH, 4), np.int64)
        self._shape = np.empty((MOST_STEPS, 5), np.int64)
        # How many records needed no full scan.
        self.quick_records = 0

    def decode(self, values: Texts, records: Ints, found: Extracts, verdicts: Verdicts) -> None:
        found.used_bytes, quick_records = _scan(
            *values, records, *self._paths, self._parents, self._stack, self._shape,
            found.starts, found.lengths, found.data, read_only(found.data, np.uint8),
            found.used_bytes, verdicts,
        )  # fmt: skip
        self.quick_records += quick_records
        for fields, spelled in (self._as_json, structures_at), (self._times, spelled_times):
            for field in fields:
                if (is_nested := found.lengths[field] == NESTED).any():
                    rows = records[(is_nested & (verdicts == 0))[records]]
                    found.put(field, rows, spelled(values.data, found.starts[field, rows]))


@inlined
def _compare(
    data: Bytes, start: int, length: int, letters: Bytes, position: int, candidates: int
) -> tuple[int, int]:
    """The candidates whose paths have this key at `position`, and those only in another case."""
    matched = loose = 0
    width = letters.shape[1]
    while candidates:
        field, candidates = trailing_zeros(candidates), candidates & candidates - 1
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


@inlined
def _note(shape: Ints, step: int, start: int, end: int, wanted: int, loose: int, kind: int) -> int:
    """Gives the number of the next step, or BAD if the shape has no room for this one."""
    if step == MOST_STEPS:
        return BAD
    row = shape[index(step)]
    row[0], row[1], row[2], row[3], row[4] = start, end - start, wanted, loose, kind
    return step + 1


@kernel()
def _scan(
    data: Bytes, record_starts: Int32s, record_lengths: Int32s, records: Ints,
    letters: Bytes, dots: Ints, ends: Ints, parents: int, stack: Ints, shape: Ints,
    starts: Int32s, lengths: Int32s, out: Bytes, out_view: Bytes, used: int, verdicts: Verdicts,
) -> tuple[int, int]:  # fmt: skip
    """Reads `records`, each of which starts with a brace. Returns `used`, and how many were quick.

    `out` has room for all their bytes; `out_view` is a read-only view of it. `parents` are the
    fields that want no object or list.
    """
    has_shape, credits, pause, quick_records, done = False, _FIRST_CREDITS, 0, 0, 0
    while done < len(records):
        if has_shape:
            first = done
            done, used = follow(
                data, record_starts, record_lengths, records, done,
                shape, starts, lengths, out, used, verdicts,
            )  # fmt: skip
            quick_records += done - first
            credits = min(credits + done - first, _MOST_CREDITS) - _MISS_CREDITS
            if credits < 0:
                credits, pause = _FIRST_CREDITS, _PAUSE_RECORDS
            if done == len(records):
                break
        record, done = item(records, done), done + 1
        at = item(record_starts, record)
        end = at + item(record_lengths, record)
        has_slack = end + SLACK_BYTES <= len(data)
        # The shape's next step, if this record is to give the shape, and where the last one ended.
        step, step_end = 0 if has_slack and not pause else BAD, at
        pause = max(pause - 1, 0)
        # Of the object or list being read: the fields that may lie in it, those of them matched
        # inexactly so far, how far along their paths it is, and its closing bracket.
        inside = inside_loose = position = closer = depth = exact = 0
        # Of the value about to be read: the same, and the fields that are that value.
        deeper, loose, next_position, wanted = (1 << len(letters) // 2) - 1, 0, 0, 0
        verdict, window = _MALFORMED, (at, 0)
        while True:
            char, at = next_char(data, at, end)
            value_start = at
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
                wanted &= ~parents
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
                start, length, used = keep(data, start, length, char, escaped, out, used)
                exact = store(starts, lengths, record, start, length, wanted, loose, exact)
            if step != BAD and (wanted or not opened):
                kind = STRUCTURE if opened else PLAIN
                step = _note(shape, step, step_end, value_start, wanted, loose, kind)
                step_end = value_start if opened else at

            char, at = next_char(data, at, end)
            while char == closer and depth:
                depth, opened = depth - 1, False
                level = stack[index(depth)]
                inside, inside_loose, position, closer = level[0], level[1], level[2], level[3]
                char, at = next_char(data, at + 1, end)
            if depth == 0:
                verdict = 0 if char == BAD else SEVERAL
                break
            if not opened:
                if char != COMMA:
                    break
                char, at = next_char(data, at + 1, end)
            deeper = wanted = 0
            if closer != CLOSE_OBJECT:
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
        has_shape = (
            verdict == 0 and step != BAD and _note(shape, step, step_end, end, 0, 0, END) != BAD
        )
    return used, quick_records
