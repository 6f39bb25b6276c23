"""Shifts that a stream makes as a matter of course, at the same time of day.

The profiles cannot hold a batch job of twenty minutes, or one that runs on Tuesdays. So the last
few shifts are remembered. One that has come on two earlier days, at the same time, the same way and
about as large, is a habit and raises no alert.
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
    HABITS_END,
    tail_of,
)
from worker.model.shift.usual.season import DAY_MINUTES

_SIGHTINGS = 3
_TOLERANCE_MINUTES = 15
# Of the change in log-odds.
_TOLERANCE_RATIO = 1.7
# However large a habit is, a change of 1.6 times its odds ratio is something else.
_GREATEST_EXCESS = 0.47
# A move of θ by this much is an outage or its end, and alerts however often it comes.
GREATEST_MOVE = 1 / 3
# A weekly habit may miss a week.
_MEMORY_DAYS = 15
# Cycles seldom move the odds by more than a factor of two at a stroke.
_MODEST_CHANGE = 0.7


@kernel()
def note(state: Floats, onset_minute: int, change: float) -> bool:
    """Remember a shift by this much in log-odds, and say whether it is a habit."""
    tail = tail_of(state)
    weakest, least_claim = HABITS, 2.0 * _SIGHTINGS
    for at in range(HABITS, HABITS_END, HABIT_SLOTS):
        minutes = onset_minute - int(tail[at + HABIT_DAY]) * DAY_MINUTES - tail[at + HABIT_MINUTE]
        days = round(minutes / DAY_MINUTES)
        sightings = tail[at + HABIT_SIGHTINGS] if days <= _MEMORY_DAYS else 0.0
        if (
            sightings > 0
            and days > 0
            and abs(minutes - days * DAY_MINUTES) <= _TOLERANCE_MINUTES
            and 1 / _TOLERANCE_RATIO < change / tail[at + HABIT_CHANGE] < _TOLERANCE_RATIO
            and abs(change) < abs(tail[at + HABIT_CHANGE]) + _GREATEST_EXCESS
        ):
            tail[at + HABIT_DAY] += days
            # Once it is a habit its size is fixed, so that it cannot grow unseen.
            if sightings < _SIGHTINGS:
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


@kernel()
def largest_modest_change(state: Floats, before_minute: int) -> float:
    """Of the remembered shifts that began by then and that a cycle could make, in log-odds."""
    tail, largest = tail_of(state), 0.0
    for at in range(HABITS, HABITS_END, HABIT_SLOTS):
        minute = int(tail[at + HABIT_DAY]) * DAY_MINUTES + int(tail[at + HABIT_MINUTE])
        change = abs(tail[at + HABIT_CHANGE])
        if minute <= before_minute and change < _MODEST_CHANGE:
            largest = max(largest, change)
    return largest
