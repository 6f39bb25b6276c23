"""Tallies that revise earlier ones, as those of --id and --cumulative do.

Their rows are wider. N1 and N0 are the net change, which may be negative, and are all that totals,
windows and periods take. The other columns say which part of it is no news to the detectors, and
how many records revised others.

A stream's counts at a tick never add up to less than 0: only what was counted is taken back.
"""

import numpy as np

from worker.engine import totals
from worker.engine.tallies import N0, N1, NEVER_MS, STREAM, TIME_MS, Rows, pick
from worker.kernels.arrays import Ints
from worker.kernels.jit import kernel

COLUMN = "revisions"
VERSION = 1

# Pairs of n1 and n0, each a part of the net change. UNWATCHED never reaches a detector. CORRECTED
# does only if its tick is still open.
UNWATCHED, CORRECTED = 4, 6
# Numbers of records, which only rise.
KINDS = "duplicates", "corrections", "withdrawals", "outdated", "forgotten", "restarts"
FIRST_KIND = 8
WIDTH = FIRST_KIND + len(KINDS)
DUPLICATES, CORRECTIONS, WITHDRAWALS, OUTDATED, FORGOTTEN, RESTARTS = range(FIRST_KIND, WIDTH)

# A stream's row of COLUMN: its records of each kind, then the n1 and n0 that were taken back.
TAKEN_BACK = len(KINDS)


def fresh_row() -> Ints:
    return np.zeros(TAKEN_BACK + 2, np.int64)


def are_revisions(rows: Rows) -> bool:
    return bool(rows.shape[1] == WIDTH)


def news(rows: Rows) -> Rows:
    """Plain tallies of the part that is new observations."""
    return _plain(rows, _pair(rows, N1) - _pair(rows, UNWATCHED) - _pair(rows, CORRECTED))


def watched(rows: Rows) -> Rows:
    """Plain tallies of the part that is new observations, or corrects them."""
    return _plain(rows, _pair(rows, N1) - _pair(rows, UNWATCHED))


def note(totals_rows: Ints, revision_rows: Ints, rows: Rows, clock_ms: int) -> Rows:
    """Before the rows count, and changing them. Gives those that have any counts."""
    _note(totals_rows, revision_rows, rows, clock_ms)
    return pick(rows, np.count_nonzero(rows[:, N1:FIRST_KIND], axis=1) > 0)


def set_aside(totals_rows: Ints, rows: Rows, closed_ms: int) -> tuple[Rows, Rows]:
    """Notes the part that will never be a step.

    Gives plain tallies: what goes on to the detectors, and the corrections of closed ticks.
    """
    open_from_ms = totals_rows[rows[:, STREAM], totals.OPEN_FROM_MS].clip(closed_ms)
    past = _pair(rows, CORRECTED) * (rows[:, TIME_MS] < open_from_ms)[:, None]
    passed = _pair(rows, UNWATCHED) + past
    _note_passed(totals_rows, _plain(rows, passed))
    return _plain(rows, _pair(rows, N1) - passed), _plain(rows, past)


def _pair(rows: Rows, column: int) -> Ints:
    return rows[:, column : column + 2]


def _plain(rows: Rows, counts: Ints) -> Rows:
    return pick(np.hstack([rows[:, :N1], counts]), (counts[:, 0] | counts[:, 1]) != 0)


@kernel()
def _note(totals_rows: Ints, revision_rows: Ints, rows: Rows, clock_ms: int) -> None:
    for row in range(len(rows)):
        stream, time_ms = rows[row, STREAM], rows[row, TIME_MS]
        for kind in range(WIDTH - FIRST_KIND):
            revision_rows[stream, kind] += rows[row, FIRST_KIND + kind]
        first_ms = totals_rows[stream, totals.FIRST_MS]
        for outcome in range(2):
            if rows[row, N1 + outcome] >= 0:
                continue
            if time_ms <= clock_ms and (first_ms == NEVER_MS or time_ms < first_ms):
                # What it takes back has gone already, with a stream that --forget-after dropped.
                rows[row, N1 + outcome] = 0
                rows[row, UNWATCHED + outcome] = rows[row, CORRECTED + outcome] = 0
            revision_rows[stream, TAKEN_BACK + outcome] -= rows[row, N1 + outcome]


@kernel()
def _note_passed(totals_rows: Ints, rows: Rows) -> None:
    for row in range(len(rows)):
        totals_row, time_ms = totals_rows[rows[row, STREAM]], rows[row, TIME_MS]
        totals.note_time(totals_row, time_ms)
        totals.note_passed(totals_row, time_ms, rows[row, N1], rows[row, N0])
