"""The counts of periods that have been written, held so that later tallies can be added."""

import numpy as np
from numpy.typing import NDArray

from worker.engine.tallies import N0, N1, STREAM, TIME_MS, Rows
from worker.kernels.arrays import Ints
from worker.kernels.texts import grown


class HeldPeriods:
    """Rows as `sum_by_period` gives them. Adding costs what changes, and what is newer."""

    def __init__(self, rows: Rows) -> None:
        self._keys, self._counts = _keys_of(rows), rows[:, N1 : N0 + 1].copy()
        self._size = len(rows)

    def __len__(self) -> int:
        return self._size

    def rows(self) -> Rows:
        keys = self._keys[: self._size]
        rows = np.empty((self._size, 4), np.int64)
        rows[:, STREAM], rows[:, TIME_MS] = keys.imag, keys.real
        rows[:, N1 : N0 + 1] = self._counts[: self._size]
        return rows

    def add(self, changes: Rows) -> Rows:
        """Gives the same periods, with their counts as they are now."""
        keys, sums = _keys_of(changes), changes.copy()
        places = self._keys[: self._size].searchsorted(keys)
        is_held = places < self._size
        is_held[is_held] = self._keys[places[is_held]] == keys[is_held]
        sums[is_held, N1 : N0 + 1] += self._counts[places[is_held]]
        self._counts[places[is_held]] = sums[is_held, N1 : N0 + 1]
        if not is_held.all():
            self._insert(places[~is_held], keys[~is_held], sums[~is_held, N1 : N0 + 1])
        return sums

    def _insert(self, places: Ints, keys: NDArray[np.complex128], counts: Ints) -> None:
        first, size = int(places[0]), self._size + len(places)
        self._keys, self._counts = grown(self._keys, size), grown(self._counts, size)
        self._keys[first:size] = np.insert(self._keys[first : self._size], places - first, keys)
        self._counts[first:size] = np.insert(
            self._counts[first : self._size], places - first, counts, axis=0
        )
        self._size = size


def _keys_of(rows: Rows) -> NDArray[np.complex128]:
    """NumPy orders complex numbers as pairs, and a float holds any time or stream exactly."""
    keys = np.empty(len(rows), np.complex128)
    keys.real, keys.imag = rows[:, TIME_MS], rows[:, STREAM]
    return keys
