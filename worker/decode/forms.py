"""Telling each record's form from its first and last bytes."""

import numpy as np

from worker.count.reasons import MAX_INPUT_BYTES, Reason, Verdicts
from worker.decode.extracts import Extracts
from worker.decode.json.tokens import (
    BACKSLASH,
    BAD,
    LOWER,
    OPEN_LIST,
    OPEN_OBJECT,
    QUOTE,
    SPACE,
    next_char,
)
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import byte_at, copy, index, inlined, int32_at, item
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts

# WIRE is the Schema Registry's: a zero byte and a schema id, before JSON or BINARY. A LIST and
# JSON that is QUOTED, in a string, have a verdict until they are taken apart.
JUDGED, BARE, JSON, WIRE, BINARY, LIST, QUOTED = range(7)
WIRE_HEADER_BYTES = 5

_BYTE_ORDER_MARK = np.frombuffer("\ufeff".encode(), np.uint8)
_CLOSE, _N, _R, _T = b"}nrt"
_TOMBSTONE, _TOO_LARGE = int(Reason.TOMBSTONE), int(Reason.TOO_LARGE)
_MALFORMED, _NOT_AN_OBJECT = int(Reason.MALFORMED_JSON), int(Reason.NOT_AN_OBJECT)


@inlined
def _holds_object(data: Bytes, at: int, end: int) -> bool:
    """Whether a string begins as an object or a list of them, however often it was encoded."""
    char = has_brace = 0
    while at < end and not (has_brace and char == QUOTE):
        char, at = byte_at(data, at), at + 1
        if char == BACKSLASH and at < end and byte_at(data, at) in (_N, _R, _T):
            at += 1
        elif char not in (QUOTE, BACKSLASH, SPACE, OPEN_LIST, OPEN_OBJECT):
            return False
        has_brace |= char == OPEN_OBJECT
    return has_brace != 0 and at < end


@inlined
def _text_form(data: Bytes, start: int, end: int) -> tuple[int, int, int]:
    """The form, a verdict, and where the text starts."""
    if end - start >= 3 and byte_at(data, start) == _BYTE_ORDER_MARK[0]:
        second, third = byte_at(data, start + 1), byte_at(data, start + 2)
        start += 3 * (second == _BYTE_ORDER_MARK[1] and third == _BYTE_ORDER_MARK[2])
    char, at = next_char(data, start, end)
    if char == OPEN_OBJECT:
        return JSON, 0, at
    if char == OPEN_LIST:
        return LIST, _NOT_AN_OBJECT, at
    if char == QUOTE and _holds_object(data, at, end):
        return QUOTED, _MALFORMED, at
    # The tail of a document is not some other value that '*' may count. Java's numbers are spared.
    if char != BAD and 0 < char < 0xFF:
        while byte_at(data, end - 1) <= SPACE and end > at + 1:
            end -= 1
        if byte_at(data, end - 1) | LOWER == _CLOSE:
            return JUDGED, _MALFORMED, at
    return BARE, 0, start


@kernel()
def all_plain(data: Bytes, starts: Int32s, lengths: Int32s) -> bool:
    """A quick test that all records are bare, which passes for nearly any bare feed."""
    for i in range(len(starts)):
        start, length = item(starts, i), item(lengths, i)
        if index(length - 1) >= index(64):
            return False
        first, last = byte_at(data, start), byte_at(data, start + length - 1)
        if not ((SPACE < first < OPEN_OBJECT) & (SPACE < last < OPEN_OBJECT)):
            return False
        if (first == OPEN_LIST) | (last | LOWER == _CLOSE):
            return False
        if first == QUOTE and _holds_object(data, start, start + length):
            return False
    return True


@kernel()
def classify(
    data: Bytes, starts: Int32s, lengths: Int32s, unwrapped: bool,
    forms: Bytes, schema_ids: Int32s, verdicts: Verdicts,
) -> tuple[int, int]:  # fmt: skip
    """Gives a form to each record, and narrows its span to the content.

    With `unwrapped`, it looks again at only the JSON ones, which were in the wire format. Returns a
    bit for each form that occurred, and the bytes in those records.
    """
    seen = total_bytes = 0
    for i in range(len(starts)):
        if unwrapped and forms[i] != JSON:
            continue
        start, length = item(starts, i), item(lengths, i)
        end, form, verdict = start + length, JUDGED, 0
        if length < 0:
            verdict = _TOMBSTONE
        elif length > MAX_INPUT_BYTES:
            verdict = _TOO_LARGE
        elif length < WIRE_HEADER_BYTES or byte_at(data, start) or unwrapped:
            form, verdict, start = _text_form(data, start, end)
        # A small long from Java starts with five zeros, and no schema has the id 0.
        elif length == 8 and int32_at(data, start + 1) == 0:
            form = BARE
        else:
            form, schema_ids[i] = WIRE, int32_at(data, start + 1)
            start += WIRE_HEADER_BYTES
        starts[i], lengths[i], forms[i], verdicts[i] = start, end - start, form, verdict
        seen |= 1 << form
        total_bytes += end - start if verdict == 0 else 0
    return seen, total_bytes


class BareDecoder:
    """A bare value is the first field, and its record lacks the others."""

    def decode(self, values: Texts, records: Ints, found: Extracts, verdicts: Verdicts) -> None:
        found.used_bytes = _copy_values(
            *values, records, found.starts[0], found.lengths[0], found.data, found.used_bytes
        )


@kernel()
def _copy_values(
    data: Bytes, record_starts: Int32s, record_lengths: Int32s, records: Ints,
    starts: Int32s, lengths: Int32s, out: Bytes, used: int,
) -> int:  # fmt: skip
    for record in records:
        starts[record], lengths[record] = used, record_lengths[record]
        copy(data, item(record_starts, record), item(record_lengths, record), out, used)
        used += record_lengths[record]
    return used
