"""What a decoder is, and the columns that it fills, a record at a time.

A set of fields is a mask, with bit i for field i.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from worker.count.field_names import in_other_case
from worker.count.reasons import Verdicts
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import byte_at, index, inlined, subroutine
from worker.kernels.texts import MISSING, REPEATED, Texts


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
        width = max(map(len, names)) + 8
        paths = cls(np.zeros((len(names), width), np.uint8), *np.zeros((2, width), np.int64))
        for row, name in enumerate(names):
            paths.letters[row, : len(name)] = list(name)
        for field, name in enumerate(names[: len(fields)]):
            paths.dots[paths.letters[field] == ord(".")] |= 1 << field
            paths.ends[len(name)] |= 1 << field
        return paths


class Extracts:
    """Starts and lengths by field and record, and the data that they point into."""

    def __init__(self, field_count: int, size: int, data_bytes: int) -> None:
        self.starts = np.zeros((field_count, size), np.int32)
        self.lengths = np.full((field_count, size), MISSING, np.int32)
        self.data = np.empty(data_bytes, np.uint8)
        self.used_bytes = 0

    def column(self, field: int) -> Texts:
        return Texts(self.data, self.starts[field], self.lengths[field])


class Decoder(Protocol):
    """Reads the wanted fields from values of one form, with no Python for each record."""

    def decode(self, values: Texts, records: Ints, found: Extracts, verdicts: Verdicts) -> None:
        """Spells out the fields of `records` in `found`, or else gives them a verdict.

        `values` has each record's content, without any prefix that told its form. `found` has room
        for as many bytes as those; a decoder that can write more must make more.
        """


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
    field = 0
    while fields >> field:
        if fields >> field & 1:
            cell = index(field), index(record)
            is_exact, was_exact = ~loose >> field & 1, exact_so_far >> field & 1
            if is_exact > was_exact or lengths[cell] == MISSING:
                starts[cell], lengths[cell] = start, length
            elif is_exact == was_exact:
                lengths[cell] = REPEATED
        field += 1
    return exact_so_far | fields & ~loose
