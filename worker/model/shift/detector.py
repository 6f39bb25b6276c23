"""The shift detector: a mixture of Shiryaev-Roberts statistics, one for each of twelve shifts.

The baseline is θ since the last alert. At each step, for each shift of the odds,

    evidence ← (evidence + its share of the stake) × the step's likelihood ratio

and a sum of 1 alerts. With no shift a ratio has mean 1, so false alerts number at most the sum of
the stakes. A step's stake is the time since the step before as a share of the budget, which keeps
the budget in event time through bursts, nights and gaps with no rate to estimate.

A stream's state is one row, whose slots `slots` names. Results depend on nothing but
the sequence of steps.

Shiryaev (1963), Theory of Probability and Its Applications 8, 22-46.
Roberts (1966), Technometrics 8, 411-430. Pollak (1987), Annals of Statistics 15, 749-779.
"""

from math import exp, log, log1p, sqrt

import numpy as np

from worker.kernels.arrays import Floats, Ints
from worker.kernels.jit import kernel
from worker.kernels.simd import if_greater, load, store, total
from worker.model.shift import onset, overdispersion, season
from worker.model.shift.ratios import likelihood_ratio
from worker.model.shift.slots import (
    ANCHOR_ONES,
    ANCHOR_SIZE,
    ANCHOR_TIME_MS,
    ANCHORS,
    CYCLE_ONES,
    EVIDENCE,
    EXTRA_DISPERSION,
    HOUR_ONES,
    HOUR_ZEROS,
    LAST_TIME_MS,
    LEARNING,
    ONES,
    PAIRS,
    PLAIN_SLOTS,
    PREVIOUS_ONES,
    PREVIOUS_SIZE,
    PROFILE,
    SHIFTS,
    SIZE,
    STAGE,
)

DEFAULT_BUDGET_MS = 365 * 24 * season.HOUR_MS
DEFAULT_BUDGET_STEPS = 1000
# However loose the budget and however long the gap, an alert takes evidence of this many to one.
LEAST_BUDGET_STEPS = 20

_SIDE = SHIFTS // 2
# In log-odds.
_LEAST_SHIFT, _GREATEST_SHIFT = 0.01, 2.8
# Shares of the stake, smallest shift first. A large shift is found soon on a small share.
_SHARES = np.array([3, 4, 4, 4, 2, 1] * 2) / 36
# In a stream that tells little, stakes alone add up to 1. Before and after must differ by at least
# this log-likelihood ratio, so that a single one is no shift.
_LEAST_SCORE = 4.0

# The slots of `parameters`.
_STAKE_PER_MS, _LEAST_STAKE, _GREATEST_STAKE, _MIN_SHIFT, _ODDS_RATIOS = range(5)
_DIRECTIONS = _ODDS_RATIOS + SHIFTS
_STAKE_SHARES = _DIRECTIONS + SHIFTS
_MARGINS = _STAKE_SHARES + SHIFTS


def state_size(season_ms: int) -> int:
    return PROFILE + 2 * (season_ms // season.HOUR_MS) if season_ms else PLAIN_SLOTS


def parameters(
    false_alarm_every_ms: int | None,
    min_shift: float,
    season_ms: int,
    budget_steps: int | None = None,
) -> Floats:
    """What `step` needs of the settings. `budget_steps` overrides the budget in time."""
    if season_ms % season.HOUR_MS:
        raise ValueError("a season is a whole number of hours")
    if budget_steps is not None:
        stakes = [0.0, *[1 / max(budget_steps, LEAST_BUDGET_STEPS)] * 2]
    elif false_alarm_every_ms is None:
        stakes = [1 / DEFAULT_BUDGET_MS, 0.0, 1 / DEFAULT_BUDGET_STEPS]
    else:
        stakes = [1 / false_alarm_every_ms, 0.0, 1 / LEAST_BUDGET_STEPS]
    # Evidence for a shift grows once θ has moved by half of it: here, 3/4 of `min_shift`.
    least = max(1.5 * log1p(min_shift), _LEAST_SHIFT)
    # Rounded, so that the last bit of a machine's own exp does not matter.
    odds_ratios = [round(exp(shift), 6) for shift in np.geomspace(least, _GREATEST_SHIFT, _SIDE)]
    # The least margin is under that half, so that an anchor lasts as long as any evidence does.
    margins = np.geomspace(least / 4, _GREATEST_SHIFT / 2, ANCHORS).round(6)
    directions = np.repeat([1, -1], _SIDE)
    return np.hstack([stakes, min_shift, odds_ratios * 2, directions, _SHARES, margins])


@kernel()
def step(state: Floats, parameters: Floats, time_ms: int, n1: int, n0: int, found: Ints) -> int:
    """Take one step of at least one observation. Returns 0, or 1 (up) or −1 (down) for an alert.

    An alert fills `found` with the onset's time, n1 and n0 from the last alert up to the onset,
    and n1 and n0 from the onset through this step. The next step begins a new baseline.
    """
    ones, size = float(n1), float(n1 + n0)
    stake = (time_ms - state[LAST_TIME_MS]) * parameters[_STAKE_PER_MS]
    stake = min(max(stake, parameters[_LEAST_STAKE]), parameters[_GREATEST_STAKE])
    state[LAST_TIME_MS] = time_ms
    level = p = (state[ONES] + 0.5) / (state[SIZE] + 1)
    phi = 1.0
    if len(state) > PLAIN_SLOTS:
        level, p, phi = season.expect(state, time_ms, ones, size)
    if size > 1:
        phi *= overdispersion.allowance(state, size)
        overdispersion.compare(state, ones, size)

    evidence = 0.0
    if state[SIZE] > 0:
        evidence = _weigh(state, parameters, stake, ones, size, p, phi)
        margins = load(parameters, _MARGINS, ANCHORS) * (level * (1 - level))
        onset.follow(state, margins, level, time_ms, ones - size * p, size)
    state[ONES] += ones
    state[SIZE] += size
    if len(state) > PLAIN_SLOTS:
        state[CYCLE_ONES] += size * (p - level)
    return 0 if evidence < 1 else _judge(state, parameters[_MIN_SHIFT], stake, evidence, found)


@kernel()
def absorb(state: Floats, n1: int, n0: int) -> None:
    """More observations for the step that has just alerted. Like it, they join no baseline."""
    if state[PREVIOUS_SIZE] > 0:
        state[PREVIOUS_ONES] += n1
        state[PREVIOUS_SIZE] += n1 + n0
    if len(state) > PLAIN_SLOTS and state[STAGE] == LEARNING:
        state[HOUR_ONES] += n1
        state[HOUR_ZEROS] += n0


def dispersion(states: Floats) -> Floats:
    """Each row's φ: its variance from step to step over the binomial's. 1 until it is known."""
    known = states[:, PAIRS] >= overdispersion.WARM_UP_PAIRS
    return np.where(known, 1 + np.maximum(states[:, EXTRA_DISPERSION], 0.0), 1.0)


@kernel(inline="always")
def dispersion_of(state: Floats) -> float:
    """One row's φ to judge other evidence by, however young the stream."""
    return overdispersion.apart_from_a_shift(state)


@kernel(inline="always")
def _weigh(
    state: Floats, parameters: Floats, stake: float, ones: float, size: float, p: float, phi: float
) -> float:
    """Update the evidence for each shift, and give its sum. A shift down is a rise of zeros."""
    odds_ratio = load(parameters, _ODDS_RATIOS, SHIFTS)
    direction = load(parameters, _DIRECTIONS, SHIFTS)
    count, share = if_greater(direction, 0, ones, size - ones), if_greater(direction, 0, p, 1 - p)
    if size == 1 and phi == 1:
        ratio = (1 + (odds_ratio - 1) * count) / (1 + (odds_ratio - 1) * share)
    else:
        # The baseline's own error adds to the variance.
        ratio = likelihood_ratio(odds_ratio, count, size, share, phi * (1 + size / state[SIZE]))
    stakes = stake * load(parameters, _STAKE_SHARES, SHIFTS)
    evidence = (load(state, EVIDENCE, SHIFTS) + stakes) * ratio
    store(state, EVIDENCE, evidence)
    summed: float = total(evidence)
    return summed


@kernel()
def _judge(state: Floats, min_shift: float, stake: float, evidence: float, found: Ints) -> int:
    """The evidence has reached 1: alert, unless the change seen is too small."""
    upward = total(load(state, EVIDENCE, _SIDE))
    direction = 1 if upward > evidence / 2 else -1
    anchor = _onset(state, direction, min_shift, stake)
    if anchor < 0:
        # Look again once this side's evidence has doubled.
        side = EVIDENCE if direction > 0 else EVIDENCE + _SIDE
        store(state, side, load(state, side, _SIDE) * (0.5 / evidence))
        return 0
    before_ones, before_size = state[ANCHOR_ONES + anchor], state[ANCHOR_SIZE + anchor]
    after_ones, after_size = state[ONES] - before_ones, state[SIZE] - before_size
    found[0] = state[ANCHOR_TIME_MS + anchor]
    found[1], found[2] = before_ones, before_size - before_ones
    found[3], found[4] = after_ones, after_size - after_ones
    for slot in range(ONES, PLAIN_SLOTS):
        state[slot] = 0
    if len(state) > PLAIN_SLOTS:
        season.note_alert(state)
    return direction


@kernel()
def _onset(state: Floats, direction: int, min_shift: float, stake: float) -> int:
    """The anchor to report, or −1 where the change is too small."""
    phi = dispersion_of(state)
    likeliest, best_score, large_enough = -1, _LEAST_SCORE, False
    surely_large, surest_score = -1, 0.0
    for anchor in range(ANCHORS):
        score, change = onset.contrast(state, anchor, direction)
        if score < _LEAST_SCORE:
            continue
        standard_errors_over = (1 - min_shift / change) * sqrt(2 * score / phi)
        if score > best_score:
            # With no allowance, a shift of just `min_shift` would be held back half of the time.
            likeliest, best_score, large_enough = anchor, score, standard_errors_over > -1
        # A small old shift outscores a large new one for a long time, and must not hide it.
        if standard_errors_over > sqrt(-2 * log(stake)) and score > surest_score:
            surely_large, surest_score = anchor, score
    return likeliest if large_enough else surely_large
