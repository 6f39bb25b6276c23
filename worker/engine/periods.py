"""Tallies summed by period, for files and shards alike."""

from collections.abc import Iterable, Iterator

import numpy as np

from worker.engine.calendar import Calendar
from worker.engine.tallies import N0, N1, STREAM, TIME_MS, Rows, combine, no_rows, pick
from worker.kernels.arrays import Ints


def sum_by_period(rows: Rows, starts_ms: Ints) -> Rows:
    """A row for each period and stream, in that order, whose TIME_MS is the period's start.

    `starts_ms` has each row's period. Sums that come to nothing are left out.
    """
    if not len(rows):
        return rows
    # `combine` orders by its first column, and is quickest where that holds small numbers.
    first_ms = starts_ms.min()
    offsets_ms = starts_ms - first_ms
    step_ms = int(np.gcd.reduce(offsets_ms)) or 1
    swapped = rows.copy()
    swapped[:, STREAM], swapped[:, TIME_MS] = offsets_ms // step_ms, rows[:, STREAM]
    sums = combine([swapped])
    sums[:, STREAM], sums[:, TIME_MS] = sums[:, TIME_MS], first_ms + sums[:, STREAM] * step_ms
    return pick(sums, (sums[:, N1] != 0) | (sums[:, N0] != 0))


def count_periods(slices: Iterable[Rows], calendar: Calendar) -> Iterator[Rows]:
    """`sum_by_period` of `slices`, which are in time order, a part at a time."""
    unfinished = no_rows()
    for rows in slices:
        rows = np.concatenate([unfinished, rows])
        starts_ms, _ = calendar.edges_ms(rows[:, TIME_MS])
        sums = sum_by_period(rows, starts_ms)
        finished = sums[:, TIME_MS].searchsorted(starts_ms[-1])
        yield sums[:finished]
        unfinished = sums[finished:]
    yield unfinished
