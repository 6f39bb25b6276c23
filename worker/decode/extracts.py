"""What a decoder is, and the columns that it fills, a record at a time.

A set of fields is a mask, with bit i for field i.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from worker.count.field_names import in_other_case
from worker.count.reasons import Verdicts
from worker.decode.wanted import Wanted
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import BLOCK_BYTES, byte_at, index, inlined, subroutine
from worker.kernels.texts import MISSING, REPEATED, Texts, grown


class UnsupportedSchema(Exception):
    """The schema is invalid or too large, or a wanted field has a type that cannot be read."""


class Paths(NamedTuple):
    """The wanted fields' dotted paths, laid out for matching a key against all of them at once."""

    # By field and position, with a word of zeros after each. Then each again, in the other case.
    letters: Bytes
    # By position: the fields with a dot there, and those that end there.
    dots: Ints
    ends: Ints

    @classmethod
    def of(cls, fields: Sequence[str]) -> "Paths":
        spellings = [*fields, *map(in_other_case, fields)]
        names = [spelling.encode(errors="surrogateescape") for spelling in spellings]
        width = max(map(len, names), default=0) + 8
        paths = cls(np.zeros((len(names), width), np.uint8), *np.zeros((2, width), np.int64))
        for row, name in enumerate(names):
            paths.letters[row, : len(name)] = list(name)
        for field, name in enumerate(names[: len(fields)]):
            paths.dots[paths.letters[field] == ord(".")] |= 1 << field
            paths.ends[len(name)] |= 1 << field
        return paths


class Items(NamedTuple):
    """Items of the list that --explode names."""

    # Each one's record, rising.
    records: Ints
    values: Texts
    # None for JSON.
    decoder: "Decoder | None"


class Extracts:
    """Starts and lengths by field and record, and the data that they point into."""

    def __init__(self, field_count: int, size: int, data_bytes: int) -> None:
        self.starts = np.zeros((field_count, size), np.int32)
        self.lengths = np.full((field_count, size), MISSING, np.int32)
        self.data = np.empty(data_bytes, np.uint8)
        self.used_bytes = 0
        self.items: list[Items] = []

    def column(self, field: int) -> Texts:
        data = self.data[: self.used_bytes + BLOCK_BYTES]
        return Texts(data, self.starts[field], self.lengths[field])

    def make_room(self, size_bytes: int) -> None:
        self.data = grown(self.data, self.used_bytes + size_bytes + BLOCK_BYTES)

    def append(self, data: Bytes) -> int:
        """Gives where it starts."""
        self.make_room(len(data))
        start, self.used_bytes = self.used_bytes, self.used_bytes + len(data)
        self.data[start : self.used_bytes] = data
        return start

    def put(self, field: int, records: Ints, texts: Texts) -> None:
        """Neighbours that share a span go on sharing it."""
        is_new = np.diff(texts.starts, prepend=-1) != 0
        packed = texts.take(is_new).packed()
        starts = self.append(packed.data) + packed.starts[np.cumsum(is_new) - 1]
        self.starts[field, records], self.lengths[field, records] = starts, texts.lengths


class Decoder(Protocol):
    """Reads the wanted paths from values of one form, with no Python for each record."""

    def decode(self, values: Texts, records: Ints, found: Extracts, verdicts: Verdicts) -> None:
        """Spells out the fields of `records` in `found`, or else gives them a verdict.

        `values` has each record's content, without any prefix that told its form. `found` has room
        for as many bytes as those; a decoder that can write more must make more.
        """


class WriterSchema(Hashable, Protocol):
    """What some binary records were written with. Each equals only itself."""

    def field_names(self, into_lists: bool = False) -> list[str]:
        """Dotted paths, the shallowest first. Empty where it is one plain value."""

    def decoder(self, wanted: Wanted) -> Decoder:
        """Raises UnsupportedSchema."""


@subroutine
def matches_in_any_case(
    data: Bytes, start: int, length: int, letters: Bytes, own_at: int, other_at: int
) -> bool:
    """Whether each character of a key is the one at `own_at` or at `other_at` in `letters`."""
    is_own = is_other = True
    for at in range(length):
        char = byte_at(data, start + at)
        # In UTF-8, any byte but 10xxxxxx starts a character.
        if char >> 6 != 2:
            is_own = is_other = True
        is_own &= char == byte_at(letters, own_at + at)
        is_other &= char == byte_at(letters, other_at + at)
        if not (is_own or is_other):
            return False
    return True


@inlined
def store(
    starts: Int32s, lengths: Int32s, record: int, start: int, length: int,
    fields: int, loose: int, exact_so_far: int,
) -> int:  # fmt: skip
    """Gives a span to `fields`, of which `loose` matched inexactly. Returns the new exact set."""
    left = fields
    while left:
        field, left = trailing_zeros(left), left & left - 1
        cell = index(field), index(record)
        is_exact, was_exact = ~loose >> field & 1, exact_so_far >> field & 1
        if is_exact > was_exact or lengths[cell] == MISSING:
            starts[cell], lengths[cell] = start, length
        elif is_exact == was_exact:
            lengths[cell] = REPEATED
    return exact_so_far | fields & ~loose
