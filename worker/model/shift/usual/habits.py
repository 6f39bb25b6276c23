"""Shifts that a stream makes as a matter of course, at the same time of day.

The profiles cannot hold a batch job of twenty minutes, or one that runs on Mondays, or office
hours that weekends lack. So the last few shifts are remembered. One that has come on two earlier
days, at the same time, the same way and about as large, is a habit and raises no alert.
"""

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.model.shift.slots import (
    HABIT_CHANGE,
    HABIT_DAY,
    HABIT_MINUTE,
    HABIT_SIGHTINGS,
    HABIT_SLOTS,
    HABITS,
    TAIL_END,
    tail_of,
)
from worker.model.shift.usual.season import DAY_MINUTES

_SIGHTINGS = 3
_TOLERANCE_MINUTES = 15
# Of the change in log-odds.
_TOLERANCE_RATIO = 1.7
# A weekly habit may miss a week.
_MEMORY_DAYS = 15


@kernel()
def note(state: Floats, onset_minute: int, change: float) -> bool:
    """Remember a shift by this much in log-odds, and say whether it is a habit."""
    tail = tail_of(state)
    weakest, least_claim = HABITS, 2.0 * _SIGHTINGS
    for at in range(HABITS, TAIL_END, HABIT_SLOTS):
        minutes = onset_minute - int(tail[at + HABIT_DAY]) * DAY_MINUTES - tail[at + HABIT_MINUTE]
        days = round(minutes / DAY_MINUTES)
        sightings = tail[at + HABIT_SIGHTINGS] if days <= _MEMORY_DAYS else 0.0
        if (
            sightings > 0
            and days > 0
            and abs(minutes - days * DAY_MINUTES) <= _TOLERANCE_MINUTES
            and 1 / _TOLERANCE_RATIO < change / tail[at + HABIT_CHANGE] < _TOLERANCE_RATIO
        ):
            tail[at + HABIT_DAY] += days
            tail[at + HABIT_CHANGE] += (change - tail[at + HABIT_CHANGE]) / (sightings + 1)
            tail[at + HABIT_SIGHTINGS] = min(sightings + 1, _SIGHTINGS)
            return bool(sightings + 1 >= _SIGHTINGS)
        # A new one takes the place of the least seen, and of those the oldest.
        claim = sightings - days / (_MEMORY_DAYS + 1) if sightings > 0 else 0.0
        if claim < least_claim:
            weakest, least_claim = at, claim
    tail[weakest + HABIT_DAY], tail[weakest + HABIT_MINUTE] = divmod(onset_minute, DAY_MINUTES)
    tail[weakest + HABIT_CHANGE], tail[weakest + HABIT_SIGHTINGS] = change, 1
    return False
