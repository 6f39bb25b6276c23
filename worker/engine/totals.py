"""Each stream's counts and times, in one row, and how tallies and steps change them.

A tally counts in the totals at once. It then waits, as an open tick, to become a step of the
stream's detectors, unless they have passed its time: then it is late.
"""

import numpy as np

from worker.engine.tallies import N0, N1, NEVER_MS, STREAM, TIME_MS, Rows
from worker.kernels.arrays import Ints
from worker.kernels.jit import kernel

COLUMN = "totals"
VERSION = 2

# Pairs of n1 and n0: all; those the detectors have passed; those up to the last shift; and those
# that came too late for the detectors.
TOTAL, PASSED, UP_TO_SHIFT, LATE = 0, 2, 4, 6
# A tally earlier than OPEN_FROM_MS is late.
FIRST_MS, LAST_MS, OPEN_FROM_MS, SHIFT_UP_MS, SHIFT_DOWN_MS = range(8, 13)
LAST_STEP_SIZE = 13
# The last shift that closed ticks raised. Records dated before it tell of the θ that was.
REGIME_FROM_MS = 14


def fresh_totals() -> Ints:
    return np.array([0] * FIRST_MS + [NEVER_MS] * 5 + [0, NEVER_MS], np.int64)


@kernel()
def last_shift_ms(totals_row: Ints) -> int:
    return int(max(totals_row[SHIFT_UP_MS], totals_row[SHIFT_DOWN_MS]))


@kernel()
def add_pair(totals_row: Ints, pair: int, n1: int, n0: int) -> None:
    totals_row[pair] += n1
    totals_row[pair + 1] += n0


@kernel()
def add_totals(totals_rows: Ints, rows: Rows) -> None:
    for row in range(len(rows)):
        totals_row = totals_rows[rows[row, STREAM]]
        # A stream that was forgotten, and began again, may not have all that is taken back.
        totals_row[TOTAL] = max(totals_row[TOTAL] + rows[row, N1], 0)
        totals_row[TOTAL + 1] = max(totals_row[TOTAL + 1] + rows[row, N0], 0)


@kernel()
def note_time(totals_row: Ints, time_ms: int) -> None:
    if totals_row[FIRST_MS] == NEVER_MS or time_ms < totals_row[FIRST_MS]:
        totals_row[FIRST_MS] = time_ms
    totals_row[LAST_MS] = max(totals_row[LAST_MS], time_ms)


@kernel()
def note_passed(totals_row: Ints, time_ms: int, n1: int, n0: int) -> None:
    """For counts that will never be a step."""
    add_pair(totals_row, PASSED, n1, n0)
    if time_ms <= last_shift_ms(totals_row):
        add_pair(totals_row, UP_TO_SHIFT, n1, n0)


@kernel()
def place_in_time(totals_rows: Ints, rows: Rows, late_by_ms: Ints) -> int:
    """Note the rows' times and how late each is, or 0. Gives the number that are late."""
    late_count = 0
    for row in range(len(rows)):
        totals_row, time_ms = totals_rows[rows[row, STREAM]], rows[row, TIME_MS]
        note_time(totals_row, time_ms)
        late_by_ms[row] = max(totals_row[OPEN_FROM_MS] - time_ms, 0)
        late_count += late_by_ms[row] > 0
    return late_count


@kernel()
def note_backfill(totals_rows: Ints, rows: Rows) -> None:
    for row in range(len(rows)):
        totals_row, n1, n0 = totals_rows[rows[row, STREAM]], rows[row, N1], rows[row, N0]
        add_pair(totals_row, LATE, n1, n0)
        note_passed(totals_row, rows[row, TIME_MS], n1, n0)


@kernel()
def note_step(totals_row: Ints, time_ms: int, n1: int, n0: int) -> int:
    """Gives the step's time, which steps of late rows may have pushed on by some milliseconds."""
    time_ms = int(max(time_ms, totals_row[OPEN_FROM_MS]))
    add_pair(totals_row, PASSED, n1, n0)
    totals_row[OPEN_FROM_MS] = time_ms + 1
    is_rest_of_a_tick = time_ms == last_shift_ms(totals_row)
    totals_row[LAST_STEP_SIZE] = totals_row[LAST_STEP_SIZE] * is_rest_of_a_tick + n1 + n0
    return time_ms


@kernel()
def note_shift(totals_row: Ints, time_ms: int, direction: int) -> None:
    totals_row[SHIFT_UP_MS if direction > 0 else SHIFT_DOWN_MS] = time_ms
    totals_row[UP_TO_SHIFT] = totals_row[PASSED]
    totals_row[UP_TO_SHIFT + 1] = totals_row[PASSED + 1]
