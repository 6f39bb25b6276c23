"""The decoder that a binary schema is compiled into: tables, and the kernel that follows them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from worker.count.reasons import Verdicts
from worker.decode.extracts import Extracts, Items
from worker.kernels.arrays import Ints
from worker.kernels.texts import MISSING, Texts, grown


class Constants:
    """Texts that a program gives out, such as the names of an enum."""

    def __init__(self) -> None:
        self.data = bytearray()

    def add(self, text: str) -> int:
        """Gives its start << 32 | its length."""
        start = len(self.data)
        self.data += text.encode(errors="surrogateescape")
        return start << 32 | len(self.data) - start


@dataclass(frozen=True)
class Program:
    run: Callable[..., tuple[int, int, int]]
    tables: tuple[Ints, ...]
    # Of the array that the kernel works in.
    scratch_shape: tuple[int, ...]
    constants: Constants
    # For the items of the list that is exploded.
    item_programs: Sequence["Program"]

    @property
    def size(self) -> int:
        """In rows of its tables."""
        return sum(map(len, self.tables)) + sum(each.size for each in self.item_programs)

    def decode(self, values: Texts, records: Ints, found: Extracts, verdicts: Verdicts) -> None:
        scratch, done, item_count = np.empty(self.scratch_shape, np.int64), 0, 0
        constants_at = found.append(np.frombuffer(self.constants.data, np.uint8))
        # An item takes a byte at least. The room that is not used is never touched.
        room = int(values.lengths[records].sum()) + 1 if self.item_programs else 0
        items = np.empty((room, 4), np.int32)
        while True:
            done, found.used_bytes, item_count = self.run(
                *values, records, done, *self.tables, scratch, constants_at, items, item_count,
                found.starts, found.lengths, found.data, found.used_bytes, verdicts,
            )  # fmt: skip
            if done == len(records):
                break
            found.lengths[:, records[done]] = MISSING
            found.data = grown(found.data, len(found.data) + 4096)
        for number, program in enumerate(self.item_programs):
            sources, starts, lengths, _ = items[:item_count][items[:item_count, 3] == number].T
            spans = Texts(values.data, starts.copy(), lengths.copy())
            found.items.append(Items(sources.astype(np.int64), spans, program))
