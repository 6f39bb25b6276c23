"""Each stream's counts and times, in one row, and how arriving tallies change them.

A tally counts in the totals at once. It then waits, as an open tick, for the stream's detector,
unless the detector has passed its time: then it is late.
"""

import numpy as np
from numpy.typing import NDArray

from worker.engine.tallies import N0, N1, NEVER_MS, STREAM, TIME_MS, Rows
from worker.kernels.arrays import Ints
from worker.kernels.jit import kernel

# Pairs of n1 and n0: all; those the detector has passed; those up to the last shift; the late.
TOTAL, PASSED, UP_TO_SHIFT, LATE = 0, 2, 4, 6
# A tally earlier than OPEN_FROM_MS is late.
FIRST_MS, LAST_MS, OPEN_FROM_MS, SHIFT_UP_MS, SHIFT_DOWN_MS = range(8, 13)


def fresh_totals() -> Ints:
    return np.array([0] * FIRST_MS + [NEVER_MS] * 5, np.int64)


@kernel()
def last_shift_ms(totals_row: Ints) -> int:
    return int(max(totals_row[SHIFT_UP_MS], totals_row[SHIFT_DOWN_MS]))


@kernel()
def add_pair(totals_row: Ints, pair: int, n1: int, n0: int) -> None:
    totals_row[pair] += n1
    totals_row[pair + 1] += n0


@kernel()
def add_totals(facts: Ints, rows: Rows) -> None:
    for row in range(len(rows)):
        add_pair(facts[rows[row, STREAM]], TOTAL, rows[row, N1], rows[row, N0])


@kernel()
def place_in_time(facts: Ints, rows: Rows, late: NDArray[np.bool_]) -> None:
    """Note the rows' times, and mark and count those that are late."""
    for row in range(len(rows)):
        totals_row, time_ms = facts[rows[row, STREAM]], rows[row, TIME_MS]
        if totals_row[FIRST_MS] == NEVER_MS or time_ms < totals_row[FIRST_MS]:
            totals_row[FIRST_MS] = time_ms
        totals_row[LAST_MS] = max(totals_row[LAST_MS], time_ms)
        late[row] = time_ms < totals_row[OPEN_FROM_MS]
        if late[row]:
            n1, n0 = rows[row, N1], rows[row, N0]
            add_pair(totals_row, LATE, n1, n0)
            add_pair(totals_row, PASSED, n1, n0)
            if time_ms <= last_shift_ms(totals_row):
                add_pair(totals_row, UP_TO_SHIFT, n1, n0)
