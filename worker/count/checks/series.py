"""Counts that are not new observations: running totals, and rows that add up other rows.

Valid data can look like either, so both get a remark and are counted as they stand.
"""

from collections.abc import Iterator

import numpy as np

from worker.count.checks.doubt import Doubt, Weight
from worker.engine.tallies import N0, N1, STREAM, TIME_MS, Rows, combine, no_rows
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts

MOST_ROWS = 1 << 18
_FEWEST_STEPS = 4
# Running totals are now and then revised downwards, and stand still at weekends.
_MOST_FALLS, _FEWEST_RISES = 0.05, 0.6
# A nation among its regions is half of all the rows; with its states there too, a third.
_LEVELS = (2, 3, 4)


class Series:
    """Keeps the first MOST_ROWS records of counts, a row each."""

    def __init__(self, is_timed: bool) -> None:
        self._is_timed = is_timed
        self._parts: list[Rows] = []
        self._size = 0

    @property
    def is_full(self) -> bool:
        return self._size >= MOST_ROWS

    def add(self, streams: Ints, times_ms: Ints, ones: Ints, totals: Ints) -> None:
        if not self._is_timed:
            times_ms = np.arange(self._size, self._size + len(ones))
        rows = np.stack([streams, times_ms, ones, totals - ones], axis=1)
        self._parts.append(rows[: MOST_ROWS - self._size])
        self._size += len(rows)

    def doubts(self, names: Texts) -> Iterator[Doubt]:
        rows = np.concatenate([no_rows(), *self._parts])
        if text := self._running_totals(combine([rows])):
            yield Doubt("running totals", Weight.REMARK, text)
        if not self._is_timed:
            rows[:, TIME_MS] = 0
        if text := _sums_of_other_rows(rows, names):
            yield Doubt("sums of rows", Weight.REMARK, text)

    def _running_totals(self, rows: Rows) -> str | None:
        """`rows` are in order of stream and time."""
        is_same_stream = rows[1:, STREAM] == rows[:-1, STREAM]
        steps = np.diff(rows[:, N1 : N0 + 1], axis=0)[is_same_stream]
        if len(steps) < _FEWEST_STEPS:
            return None
        if _only_rise(steps):
            latest = rows[np.append(~is_same_stream, True)]
        elif not self._is_timed and _only_rise(-steps):
            latest = rows[np.append(True, ~is_same_stream)]
        else:
            return None
        n1, n0 = latest[:, N1 : N0 + 1].sum(axis=0).tolist()
        return (
            "the counts only rise, as running totals do, but each row is added as new "
            f"observations. If they are running totals, the whole is {n1:,} of {n1 + n0:,}: "
            "give --cumulative"
        )


def _only_rise(steps: Ints) -> bool:
    falls, rises = (steps < 0).any(axis=1), steps.sum(axis=1) > 0
    return bool(falls.mean() <= _MOST_FALLS and rises.mean() >= _FEWEST_RISES)


def _sums_of_other_rows(rows: Rows, names: Texts) -> str | None:
    by_stream = combine([rows])
    sums = _sums_among(by_stream, by_stream[:, TIME_MS])
    if len(sums):
        name = names.at(int(np.bincount(sums[:, STREAM]).argmax())).decode()
        return (
            f"{name} is the sum of other streams, so 'all' counts those observations more than "
            "once: pick the rows of one level with --where"
        )
    _, times = np.unique(rows[:, TIME_MS], return_inverse=True)
    sums = _sums_among(rows, times * names.size + rows[:, STREAM])
    if len(sums):
        n1, n0 = sums[0, N1 : N0 + 1].tolist()
        return (
            f"some rows, such as one with {n1:,} of {n1 + n0:,}, are the sum of other rows, so "
            "those observations count more than once: pick the rows of one level with --where"
        )
    return None


def _sums_among(rows: Rows, keys: Ints) -> Rows:
    """The rows that add up others with their key, if most keys have one. Otherwise it is chance."""
    _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    counts = rows[:, N1 : N0 + 1]
    wholes = np.zeros((len(sizes), 2), np.int64)
    np.add.at(wholes, groups, counts)
    totals = counts.sum(axis=1)
    largest = np.zeros(len(sizes), np.int64)
    np.maximum.at(largest, groups, totals)
    is_largest = totals == largest[groups]
    is_sum = is_largest & (np.bincount(groups, is_largest)[groups] == 1) & (counts > 0).all(axis=1)
    is_sum &= np.any([(counts * levels == wholes[groups]).all(axis=1) for levels in _LEVELS], 0)
    telling_groups = np.count_nonzero((sizes > 2) & (wholes > 0).all(axis=1))
    return rows[is_sum] if 2 * np.count_nonzero(is_sum) > telling_groups else no_rows()
