"""Whether a change that the evidence has proved is worth an alert, and which onset to report.

It must reach `min_shift`, give or take a standard error. It must also be clearly more than the
stream ordinarily does: more than its swings' standard deviation, and more than its cycles' leeway.
Real feeds make small sudden moves far more often than a model of smooth swings allows.
"""

from math import sqrt

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.model.shift import onset, season, swings
from worker.model.shift.arithmetic import exp, log
from worker.model.shift.settings import FIXED_DISPERSION, MIN_SHIFT, MINUTE_MS
from worker.model.shift.slots import (
    ANCHOR_SIZE,
    ANCHOR_TIME_MS,
    ANCHORS,
    INHERITED,
    LAST_TIME_MS,
    SIZE,
    tail_of,
)

NO_ALERT = -1
# In a stream that tells little, stakes alone add up to 1. Before and after must differ by at least
# this log-likelihood ratio, so that a single one is no shift.
_LEAST_SCORE = 4.0
_CLEARLY_STANDARD_ERRORS = 2.5


@kernel()
def anchor_to_report(
    state: Floats, parameters: Floats, direction: int, stake: float, phi: float, swinging: bool
) -> int:
    likeliest, best_rank, large_enough = NO_ALERT, 0.0, False
    surely_large, surest_rank = NO_ALERT, 0.0
    for anchor in range(ANCHORS):
        score, change = onset.contrast(state, anchor, direction)
        if score < _LEAST_SCORE:
            continue
        rank = score / (phi + (_swing_dispersion(state, anchor) if swinging else 0.0))
        standard_errors = sqrt(2 * score / phi)
        over_least = (1 - parameters[MIN_SHIFT] / change) * standard_errors
        ordinary = _ordinary_change(state, parameters, anchor, direction)
        over_ordinary = (1 - ordinary / change) * standard_errors
        is_unusual = ordinary == 0 or over_ordinary > _CLEARLY_STANDARD_ERRORS
        if rank > best_rank:
            # With no allowance, a shift of just `min_shift` would be held back half of the time.
            likeliest, best_rank, large_enough = anchor, rank, over_least > -1 and is_unusual
        # A small old shift outscores a large new one for a long time, and must not hide it.
        if min(over_least, over_ordinary) > sqrt(-2 * log(stake)) and rank > surest_rank:
            surely_large, surest_rank = anchor, rank
    return likeliest if large_enough else surely_large


@kernel()
def _ordinary_change(state: Floats, parameters: Floats, anchor: int, direction: int) -> float:
    """For the time since the anchor, relative to the rarer outcome."""
    if state[INHERITED]:
        return 0.0
    first_minute = int(state[ANCHOR_TIME_MS + anchor]) // MINUTE_MS
    log_odds = season.leeway(state, parameters, first_minute, int(state[LAST_TIME_MS]) // MINUTE_MS)
    if not parameters[FIXED_DISPERSION]:
        log_odds = max(log_odds, sqrt(swings.learnt_variance(tail_of(state))))
    usual = onset.expected(state, anchor)
    odds = exp(direction * log_odds)
    return abs((odds - 1) * max(usual, 1 - usual) / (1 + usual * (odds - 1)))


@kernel()
def _swing_dispersion(state: Floats, anchor: int) -> float:
    """What the swings add to φ over the time since the anchor."""
    usual = onset.expected(state, anchor)
    information = (state[SIZE] - state[ANCHOR_SIZE + anchor]) * usual * (1 - usual)
    minutes = (state[LAST_TIME_MS] - state[ANCHOR_TIME_MS + anchor]) / MINUTE_MS
    return float(information * swings.change_variance(state, minutes))
