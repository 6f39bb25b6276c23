"""A daily or weekly cycle, learnt by the hour, for the shift detector to allow for.

    odds of a one = level × the hour's factor

The first cycle is only recorded. From then on the level is estimated since the last alert with
the factors divided out, and each hour joins the profile as it ends with the level divided out, so
a real shift changes the level and leaves the profile alone. This is the multiplicative scheme of
Winters (1960), Management Science 6, 324-342, on odds.

Alerts at the same hour of two cycles running mean that the profile is wrong: it is learnt afresh.
"""

from math import sqrt

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.model.shift.slots import (
    ALERT_AGE_HOURS,
    FIRST_HOUR,
    FRESH,
    HOUR_ONES,
    HOUR_ZEROS,
    LEARNING,
    LEARNT,
    LEVEL_ONES,
    LEVEL_ZEROS,
    ONES,
    OPEN_HOUR,
    PREVIOUS_ONES,
    PREVIOUS_SIZE,
    PROFILE,
    PROFILE_ONES,
    PROFILE_ZEROS,
    SIZE,
    STAGE,
)

HOUR_MS = 3_600_000
_MEMORY_CYCLES = 16
# A factor is drawn towards 1 as by this many of the rarer outcome: a prior spread of about 30%.
_PRIOR_COUNT = 10.0


@kernel()
def expect(state: Floats, time_ms: int, ones: float, size: float) -> tuple[float, float, float]:
    """For this step: θ without the cycle, θ with it, and what the profile's own noise adds to φ.

    The step is then counted in the level and the open hour.
    """
    hour = time_ms // HOUR_MS
    if state[STAGE] == FRESH:
        state[STAGE], state[FIRST_HOUR], state[OPEN_HOUR] = LEARNING, hour, hour
    if hour != state[OPEN_HOUR]:
        last_factor = _factor(state, _slot(state))
        _close_hour(state)
        state[OPEN_HOUR] = hour
        if state[STAGE] == LEARNT:
            _move_previous_step(state, _factor(state, _slot(state)) / last_factor)
    cycles = (hour - state[FIRST_HOUR]) // _hours(state)
    if state[STAGE] == LEARNING and cycles >= 1:
        state[STAGE] = LEARNT
        state[LEVEL_ONES], state[LEVEL_ZEROS] = state[PROFILE_ONES], state[PROFILE_ZEROS]
    state[HOUR_ONES] += ones
    state[HOUR_ZEROS] += size - ones
    if state[STAGE] == LEARNING:
        plain = (state[ONES] + 0.5) / (state[SIZE] + 1)
        return plain, plain, 1.0

    slot = _slot(state)
    factor = _factor(state, slot)
    odds = (state[LEVEL_ONES] + 0.5) / (state[LEVEL_ZEROS] + 0.5)
    state[LEVEL_ONES] += ones / sqrt(factor)
    state[LEVEL_ZEROS] += (size - ones) * sqrt(factor)
    # A factor's error lasts its whole hour, so it matters more where this hour is busier than
    # those it was learnt from.
    known = state[slot] + state[slot + 1] + _PRIOR_COUNT * (2 + odds + 1 / odds)
    doubt = 1 + max(1 / min(cycles, _MEMORY_CYCLES), (state[HOUR_ONES] + state[HOUR_ZEROS]) / known)
    return odds / (1 + odds), odds * factor / (1 + odds * factor), doubt


@kernel()
def note_alert(state: Floats) -> None:
    if state[STAGE] == LEARNT:
        age_hours = state[OPEN_HOUR] - state[FIRST_HOUR]
        overdue_hours = age_hours - state[ALERT_AGE_HOURS] - _hours(state)
        if state[ALERT_AGE_HOURS] == 0 or overdue_hours > 1:
            state[ALERT_AGE_HOURS] = age_hours
        elif overdue_hours >= -1:
            for slot in range(STAGE, len(state)):
                state[slot] = 0
    # While learning, alerts may be the cycle itself, so the open hour is kept.
    for slot in range(LEVEL_ONES, HOUR_ONES if state[STAGE] == LEARNING else STAGE):
        state[slot] = 0


@kernel(inline="always")
def _hours(state: Floats) -> int:
    return (len(state) - PROFILE) // 2


@kernel(inline="always")
def _slot(state: Floats) -> int:
    return PROFILE + 2 * (int(state[OPEN_HOUR]) % _hours(state))


@kernel(inline="always")
def _usual_odds(state: Floats) -> float:
    odds: float = (state[PROFILE_ONES] + 0.5) / (state[PROFILE_ZEROS] + 0.5)
    return odds


@kernel()
def _factor(state: Floats, slot: int) -> float:
    usual = _usual_odds(state)
    prior = _PRIOR_COUNT * (1 + usual)
    factor: float = (state[slot] + prior) / (state[slot + 1] * usual + prior)
    return factor


@kernel()
def _move_previous_step(state: Floats, odds_ratio: float) -> None:
    """Restate it for the new hour, so that the cycle is not taken for overdispersion."""
    size, ones = state[PREVIOUS_SIZE], state[PREVIOUS_ONES]
    if 0 < ones < size:
        state[PREVIOUS_ONES] = min(size * ones / (ones + (size - ones) / odds_ratio), size)


@kernel()
def _close_hour(state: Floats) -> None:
    root = 1.0
    if state[STAGE] == LEARNT:
        root = sqrt((state[LEVEL_ONES] + 0.5) / (state[LEVEL_ZEROS] + 0.5) / _usual_odds(state))
    slot = _slot(state)
    more_ones = state[HOUR_ONES] / root - state[slot] / _MEMORY_CYCLES
    more_zeros = state[HOUR_ZEROS] * root - state[slot + 1] / _MEMORY_CYCLES
    state[slot] += more_ones
    state[slot + 1] += more_zeros
    state[PROFILE_ONES] += more_ones
    state[PROFILE_ZEROS] += more_zeros
    state[HOUR_ONES] = state[HOUR_ZEROS] = 0
