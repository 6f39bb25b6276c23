"""Where a record says which schema it was written with: before its value, or in a header."""

import uuid
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from worker.decode.headers import HeaderReader, Headers
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import item
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts, TextTable
from worker.kernels.varints import read_varint, varint

_ID_MAGIC, _GUID_MAGIC = b"\0", b"\1"
_ID_END, _GUID_END = 5, 17


class ApicurioId(NamedTuple):
    # globalIds or contentIds, as its own API has it.
    kind: str
    number: int


SchemaId = int | uuid.UUID | ApicurioId


class Named(NamedTuple):
    """Records whose headers say the same."""

    records: Ints
    # None where it cannot be looked up.
    schema_id: SchemaId | None
    # For Protobuf: which of the schema's messages.
    index_bytes: bytes = b""


def groups(records: Ints, numbers: Int32s) -> Iterator[tuple[int, Ints]]:
    """Each of the numbers, with the records that have it, in their order."""
    if len(records) and (numbers == numbers[0]).all():
        yield int(numbers[0]), records
    elif len(records):
        order = np.argsort(numbers, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            yield int(numbers[places[0]]), records[places]


def groups_by_text(records: Ints, texts: Texts) -> Iterator[tuple[bytes, Ints]]:
    table = TextTable()
    for number, chosen in groups(records, table.intern(texts)):
        yield table.texts().at(number), chosen


class SchemaHeaders:
    def __init__(self, part: str) -> None:
        """`part` is value or key."""
        names = f"__{part}_schema_id", f"apicurio.{part}.contentId", f"apicurio.{part}.globalId"
        self._reader = HeaderReader(names)

    def read(self, headers: Headers, records: Ints) -> tuple[list[Named], Ints]:
        """Those of `records` that have one of these headers, and the others."""
        named = []
        columns = self._reader.read(headers._replace(values=headers.values.take(records)))
        is_left = np.ones(len(records), np.bool_)
        for texts, kind in zip(columns, (None, "contentIds", "globalIds"), strict=True):
            has = np.flatnonzero(is_left & (texts.lengths >= 0))
            is_left[has] = False
            for text, chosen in groups_by_text(records[has], texts.take(has)) if len(has) else ():
                if kind is None:
                    named.append(_confluent(text, chosen))
                else:
                    is_id = len(text) in (4, 8)
                    named.append(
                        Named(chosen, ApicurioId(kind, int.from_bytes(text)) if is_id else None)
                    )
        return named, records[is_left]


def _confluent(header: bytes, records: Ints) -> Named:
    if header[:1] == _GUID_MAGIC and len(header) >= _GUID_END:
        return Named(records, uuid.UUID(bytes=header[1:_GUID_END]), header[_GUID_END:])
    if header[:1] == _ID_MAGIC and len(header) >= _ID_END:
        return Named(records, int.from_bytes(header[1:_ID_END], signed=True), header[_ID_END:])
    return Named(records, None)


def message_indexes(index_bytes: bytes) -> tuple[int, ...] | None:
    """A count and so many numbers, or a lone 0 for the first message. None if they are not."""
    try:
        (count, at), indexes = read_varint(index_bytes, 0), []
        for _ in range(count):
            number, at = read_varint(index_bytes, at)
            indexes.append(number)
    except IndexError:
        return None
    return None if min([count, *indexes]) < 0 else tuple(indexes) or (0,)


def take_off_indexes(values: Texts, records: Ints) -> Iterator[tuple[bytes, Ints]]:
    """Narrows these values to their messages. Gives the records by the bytes of their indexes."""
    starts, lengths = np.empty((2, len(records)), np.int32)
    if _take_off_indexes(*values, records, starts, lengths):
        return iter([(b"\0", records)])
    return groups_by_text(records, Texts(values.data, starts, lengths))


@kernel()
def _take_off_indexes(
    data: Bytes, value_starts: Int32s, value_lengths: Int32s, records: Ints,
    starts: Int32s, lengths: Int32s,
) -> bool:  # fmt: skip
    """Says whether all are of the first message. Indexes that are not whole get no bytes."""
    are_all_first = True
    for i in range(len(records)):
        record = records[i]
        start = item(value_starts, record)
        end = start + item(value_lengths, record)
        count, at = varint(data, start, end)
        are_all_first &= count == 0 and at <= end
        while count > 0 and at <= end:
            count, at = count - 1, varint(data, at, end)[1]
        at = at if at <= end else start
        starts[i], lengths[i] = start, at - start
        value_starts[record], value_lengths[record] = at, end - at
    return are_all_first
