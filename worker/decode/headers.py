"""The headers of Kafka records, and a kernel that finds the wanted ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from worker.count.field_names import in_other_case
from worker.decode.extracts import matches_in_any_case
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import index, item, same_bytes
from worker.kernels.jit import kernel
from worker.kernels.texts import MISSING, NULL, Texts
from worker.kernels.varints import read_varint, sized, varint


class Headers(NamedTuple):
    # As in a record batch, each record's headers follow its value, and are known to be whole.
    values: Texts
    # The records, rising, whose value's schema is named in a header. Usually empty.
    with_schema: Ints
    # False if no header names the schema of a key.
    may_name_key_schemas: bool = False

    def pairs(self, record: int) -> list[tuple[bytes, bytes]]:
        """One record's names and values. Slow: it is for a look at a few."""
        return self._read(record)[0]

    def copy_of(self, record: int) -> "Headers":
        """One record's value and headers, which keep no other's bytes in memory."""
        data, starts, lengths = self.values.take(slice(record, record + 1))
        values = Texts(data[starts[0] : self._read(record)[1]].copy(), starts * 0, lengths.copy())
        with_schema = np.zeros(int(record in self.with_schema), np.int64)
        return Headers(values, with_schema, self.may_name_key_schemas)

    def _read(self, record: int) -> tuple[list[tuple[bytes, bytes]], int]:
        data, starts, lengths = self.values
        count, at = read_varint(data.data, int(starts[record]) + max(int(lengths[record]), 0))
        texts = []
        for _ in range(2 * count):
            length, start = read_varint(data.data, at)
            at = start + max(length, 0)
            texts.append(data[start:at].tobytes())
        return list(zip(texts[::2], texts[1::2], strict=True)), at


class HeaderReader:
    """A name matches in any letter case, and an exact match wins. Of repeats, the last counts."""

    def __init__(self, names: Sequence[str]) -> None:
        spellings = [*names, *map(in_other_case, names)]
        self._count = len(names)
        self._names = Texts.of(each.encode(errors="surrogateescape") for each in spellings)

    def read(self, headers: Headers) -> list[Texts]:
        """A column for each name."""
        starts = np.zeros((self._count, headers.values.size), np.int32)
        lengths = np.full_like(starts, MISSING)
        _find(*headers.values.read_only(), *self._names.read_only(), starts, lengths)
        return [Texts(headers.values.data, *span) for span in zip(starts, lengths, strict=True)]


@kernel()
def _find(
    data: Bytes, value_starts: Int32s, value_lengths: Int32s,
    letters: Bytes, name_starts: Int32s, name_lengths: Int32s, starts: Int32s, lengths: Int32s,
) -> None:  # fmt: skip
    end, wanted = len(data), len(starts)
    for record in range(len(value_starts)):
        at = item(value_starts, record) + max(item(value_lengths, record), 0)
        count, at = varint(data, at, end)
        exact = 0
        for _ in range(count):
            name, name_length, at = sized(data, at, end)
            start, length, at = sized(data, at, end)
            for field in range(wanted):
                if name_length != item(name_lengths, field):
                    continue
                own_at, other_at = item(name_starts, field), item(name_starts, wanted + field)
                if same_bytes(data, name, letters, own_at, name_length):
                    exact |= 1 << field
                elif exact >> field & 1 or not matches_in_any_case(
                    data, name, name_length, letters, own_at, other_at
                ):
                    continue
                cell = index(field), index(record)
                starts[cell], lengths[cell] = start, length if length >= 0 else NULL
