"""Counts the rows that are alike in every column that is read, so that each kind is judged once.

A row's codes are the digits of one number, its key. While there are few enough possible keys they
index the counts directly; otherwise those that occur are numbered first.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from worker.files.read.typed.stretches import Stretches
from worker.files.read.typed.value_codes import Coder, WordTable, coder_for
from worker.kernels.arrays import Floats, Int32s, Ints
from worker.kernels.byte_access import index
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts, grown

# Some arrays of this many rows fit the processor's cache.
PART_ROWS = 1 << 18
MOST_KINDS = 1 << 20
_MOST_DIRECT_KEYS, _MOST_KEYS = 1 << 23, 1 << 62


class Kinds(NamedTuple):
    """Kinds of row, in the order in which they first came."""

    first_rows: Ints
    repeats: Ints
    cells: list[Texts]


class TooVaried(Exception):
    """Too few rows are alike for counting them to pay. All before `row` have been given."""

    def __init__(self, row: int) -> None:
        self.row = row


def parts_of(columns: Sequence[Any], start: int, end: int) -> Iterator[tuple[int, list[Any]]]:
    """Rows `start` to `end` of chunked columns, as arrays, each with its first row."""
    table = pa.table(list(columns), [str(at) for at in range(len(columns))])
    for batch in table.slice(start, end - start).to_batches(PART_ROWS):
        if len(batch):
            yield start, batch.columns
            start += len(batch)


def count_kinds(
    columns: Sequence[Any], cuts: Mapping[int, Floats], start: int, end: int, step_rows: int
) -> Iterator[Kinds]:
    """With `step_rows`, rows are alike only within one step of so many. Raises TooVaried.

    `cuts` has the numbers that a column is compared with, by its place, where it has no other use.
    """
    coders = [coder_for(column.type) for column in columns]
    stretches = {
        at: Stretches(columns[at].type, each)
        for at, each in cuts.items()
        if Stretches.apply_to(columns[at].type)
    }
    counter: _KindCounter | None = None
    for row, parts in parts_of(columns, start, end):
        for at, each in stretches.items():
            parts[at] = each.with_stand_ins(parts[at])
        digits = [coder.codes(part) for coder, part in zip(coders, parts, strict=True)]
        sizes = [len(coder) for coder in coders]
        if step_rows:
            first_step, part_end = start // step_rows, row + len(parts[0])
            digits.insert(0, _steps(row, part_end, step_rows, first_step))
            sizes.insert(0, (end - 1) // step_rows - first_step + 1)
        if counter is not None and not counter.fits(sizes):
            yield counter.kinds(coders)
            # With room to spare, so that a column that keeps growing seldom ends a count.
            pairs = zip(sizes, counter.bases, strict=True)
            counter, sizes = None, [base if size <= base else 2 * size for size, base in pairs]
        if counter is None:
            if math.prod(sizes) > _MOST_KEYS:
                raise TooVaried(row)
            counter = _KindCounter(sizes)
        counter.add(row, digits)
        if counter.kind_count > MOST_KINDS or max(map(len, coders)) > MOST_KINDS:
            kinds = counter.kinds(coders)
            yield kinds
            if kinds.repeats.mean() < 2:
                raise TooVaried(row + len(parts[0]))
            coders, counter = [coder_for(column.type) for column in columns], None
    if counter is not None:
        yield counter.kinds(coders)


def _steps(start: int, end: int, step_rows: int, first_step: int) -> Int32s:
    steps = np.empty(end - start, np.int32)
    for step in range(start // step_rows, (end - 1) // step_rows + 1):
        steps[max(step * step_rows - start, 0) : (step + 1) * step_rows - start] = step - first_step
    return steps


class _KindCounter:
    def __init__(self, bases: Sequence[int]) -> None:
        self.bases, self.kind_count = bases, 0
        key_count = math.prod(bases)
        self._numbering = None if key_count <= _MOST_DIRECT_KEYS else WordTable()
        self._counts = np.zeros(key_count if self._numbering is None else 0, np.int32)
        # For each part, of its new kinds: first rows, places in `_counts`, then each digit.
        self._found: list[list[Any]] = []

    def fits(self, sizes: Sequence[int]) -> bool:
        return all(size <= base for size, base in zip(sizes, self.bases, strict=True))

    def add(self, first_row: int, digits: Sequence[Int32s]) -> None:
        keys: NDArray[Any] = digits[0].astype(np.int32 if self._numbering is None else np.int64)
        for base, codes in zip(self.bases[1:], digits[1:], strict=True):
            _append_digit(keys, base, codes)
        if self._numbering is not None:
            keys = self._numbering.intern(keys)
            self._counts = grown(self._counts, len(self._numbering))
            self._counts[self.kind_count : len(self._numbering)] = 0
        new = np.empty(len(keys), np.int32)
        new = new[: _count(keys, self._counts, new)]
        if len(new):
            self.kind_count += len(new)
            rows = first_row + new.astype(np.int64)
            self._found.append([rows, keys[new], *(codes[new] for codes in digits)])

    def kinds(self, coders: Sequence[Coder]) -> Kinds:
        first_rows, places, *digits = map(np.concatenate, zip(*self._found, strict=True))
        pairs = zip(coders, digits[-len(coders) :], strict=True)
        cells = [coder.texts().take(codes) for coder, codes in pairs]
        return Kinds(first_rows, self._counts[places].astype(np.int64), cells)


@kernel()
def _append_digit(keys: Any, base: int, codes: Int32s) -> None:
    for row in range(len(keys)):
        keys[row] = keys[row] * base + codes[row]


@kernel()
def _count(keys: Int32s, counts: Int32s, new: Int32s) -> int:
    """Gives how many rows are the first of their kind, and puts those rows in `new`."""
    new_count = 0
    for row in range(len(keys)):
        key = index(keys[row])
        count = counts[key]
        counts[key] = count + 1
        new[index(new_count)] = row
        new_count += count == 0
    return new_count
