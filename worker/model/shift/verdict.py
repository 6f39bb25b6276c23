"""Whether a change that the evidence has proved is worth an alert, and which onset to report.

It must reach `min_shift`, give or take 2.5 standard errors. It must also be clearly more than the
stream ordinarily does in that time: more than its cycles' leeway, and within a day more than its
swings' standard deviation. Real feeds make small sudden moves far more often than a model of
smooth swings allows. And records that are still to come must not explain it (`pending`).
"""

from math import sqrt

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.model.shift import onset, pending
from worker.model.shift.arithmetic import exp, log
from worker.model.shift.parameters import MIN_SHIFT, MINUTE_MS, STAKE_PER_MS
from worker.model.shift.slots import (
    ANCHOR_ONES,
    ANCHOR_SIZE,
    ANCHOR_TIME_MS,
    ANCHORS,
    INHERITED,
    LAST_TIME_MS,
    SIZE,
    tail_of,
)
from worker.model.shift.usual import habits, season, swings

NO_ALERT = -1
# In a stream that tells little, stakes alone add up to 1. Before and after must differ by at least
# this log-likelihood ratio, so that a single one is no shift.
_LEAST_SCORE = 4.0
# How clearly a change must pass the ordinary. There are fewer chances for one of a day or more.
_BRIEF_STANDARD_ERRORS, _LASTING_STANDARD_ERRORS = 3.0, 2.0
# How far a change's own log-likelihood ratio may fall short of what the budget asks of its span.
_SHORTFALL = 1.5
# How far a change may seem to fall short of `min_shift`. The baseline's own error does not pass,
# so with less a shift of just that size would now and then be held back for ever.
_SHORT_STANDARD_ERRORS = 2.5
# An earlier shift may have been an edge of office hours if it began this long before another.
_HELD_MINUTES = 240


@kernel()
def anchor_to_report(
    state: Floats, parameters: Floats, direction: int, stake: float, phi: float, swinging: bool
) -> int:
    likeliest, best_score, large_enough = NO_ALERT, 0.0, False
    surely_large, surest_score = NO_ALERT, 0.0
    for anchor in range(ANCHORS):
        binomial_score, change = onset.contrast(state, anchor, direction)
        if binomial_score < _LEAST_SCORE:
            continue
        if pending.could_explain(state, parameters, anchor, direction, phi):
            continue
        span_ms = state[LAST_TIME_MS] - state[ANCHOR_TIME_MS + anchor]
        score = binomial_score / (phi + (_swing_dispersion(state, anchor) if swinging else 0.0))
        ordinary = _ordinary_change(state, parameters, anchor, direction, swinging)
        over_ordinary = (1 - ordinary / change) * sqrt(2 * score)
        is_brief = span_ms < season.DAY_MINUTES * MINUTE_MS
        clearly = _BRIEF_STANDARD_ERRORS if is_brief else _LASTING_STANDARD_ERRORS
        is_unusual = ordinary == 0 or over_ordinary > clearly
        if swinging:
            # Evidence that an ordinary change has left standing must not carry a chance one.
            is_unusual &= score > -log(max(stake, span_ms * parameters[STAKE_PER_MS])) - _SHORTFALL
        over_least = (1 - parameters[MIN_SHIFT] / change) * sqrt(2 * binomial_score / phi)
        if score > best_score:
            likeliest, best_score = anchor, score
            large_enough = is_unusual and over_least > -_SHORT_STANDARD_ERRORS
        # A small old shift outscores a large new one for a long time, and must not hide it.
        if min(over_least, over_ordinary) > sqrt(-2 * log(stake)) and score > surest_score:
            surely_large, surest_score = anchor, score
    return likeliest if large_enough else surely_large


@kernel()
def _ordinary_change(
    state: Floats, parameters: Floats, anchor: int, direction: int, swinging: bool
) -> float:
    """For the time since the anchor, relative to the rarer outcome."""
    if tail_of(state)[INHERITED]:
        return 0.0
    first_minute = int(state[ANCHOR_TIME_MS + anchor]) // MINUTE_MS
    last_minute = int(state[LAST_TIME_MS]) // MINUTE_MS
    before_size = state[ANCHOR_SIZE + anchor]
    baseline_minutes = (last_minute - first_minute + 1) * before_size / (state[SIZE] - before_size)
    modest = habits.largest_modest_change(state, first_minute - _HELD_MINUTES)
    log_odds = season.leeway(state, parameters, first_minute, last_minute, baseline_minutes, modest)
    if swinging and last_minute - first_minute < season.DAY_MINUTES:
        log_odds = max(log_odds, sqrt(swings.learnt_variance(tail_of(state))))
    usual = onset.expected(state, anchor)
    odds = exp(direction * log_odds)
    change = abs((odds - 1) * max(usual, 1 - usual) / (1 + usual * (odds - 1)))
    if (direction > 0) == (2 * state[ANCHOR_ONES + anchor] < before_size):
        # No leeway covers more than half of the way to an outage.
        whole_way = 1 - usual if direction > 0 else usual
        if change * min(usual, 1 - usual) > whole_way / 2:
            return whole_way / 2 / min(usual, 1 - usual)
    return change


@kernel()
def _swing_dispersion(state: Floats, anchor: int) -> float:
    """What the swings add to φ over the time since the anchor."""
    usual = onset.expected(state, anchor)
    information = (state[SIZE] - state[ANCHOR_SIZE + anchor]) * usual * (1 - usual)
    minutes = (state[LAST_TIME_MS] - state[ANCHOR_TIME_MS + anchor]) / MINUTE_MS
    return float(information * swings.change_variance(state, minutes))
