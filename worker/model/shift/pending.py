"""Whether records that are still on their way could explain a change.

Where one outcome is reported later than the other, by a lag on average, a lag's worth of that
outcome is always outstanding. A stretch of steps lacks those at the start of a feed or at the end
of a backlog, and has them in excess when they come all at once. No stretch is out by much more.
"""

from math import sqrt

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.model.shift import onset
from worker.model.shift.arithmetic import log
from worker.model.shift.parameters import LAG_FROM_MS, LAG_MS, MINUTE_MS
from worker.model.shift.slots import (
    ANCHOR_ONES,
    ANCHOR_SIZE,
    LAST_TIME_MS,
    ONES,
    RATE,
    SIZE,
    tail_of,
)

# The lag is known only roughly, and the busy hours have more than the mean rate.
_MARGIN = 1.5
_STANDARD_ERRORS = 2.5


@kernel()
def could_explain(
    state: Floats, parameters: Floats, anchor: int, direction: int, phi: float
) -> bool:
    if parameters[LAG_MS] == 0 or state[LAST_TIME_MS] < parameters[LAG_FROM_MS]:
        return False
    before_ones, before_size = state[ANCHOR_ONES + anchor], state[ANCHOR_SIZE + anchor]
    after_ones, usual = state[ONES] - before_ones, onset.expected(state, anchor)
    # From here on, the slow outcome and the quick one.
    slow_before, slow_after = before_ones, after_ones
    if parameters[LAG_MS] < 0:
        slow_before = before_size - before_ones
        slow_after = state[SIZE] - before_size - after_ones
        usual, direction = 1 - usual, -direction
    quick_before, quick_after = before_size - slow_before, state[SIZE] - before_size - slow_after
    in_a_lag = _MARGIN * abs(parameters[LAG_MS]) / MINUTE_MS * tail_of(state)[RATE]
    share = (slow_before + 0.5) / (before_size + 1)
    if before_size < 2 * in_a_lag:
        # So short a baseline may have had none of its slow outcome yet.
        share = max(share, slow_after / (slow_after + quick_after))
    outstanding = in_a_lag * share
    # Move that many across the onset, against the change, and see what is left of it.
    moved_before = max(slow_before + direction * outstanding, 0.0) + 0.5
    moved_after = max(slow_after - direction * outstanding, 0.0) + 0.5
    usual_slow = usual * before_size + 0.5
    usual_odds = usual_slow / (before_size + 1 - usual_slow) * moved_before / (slow_before + 0.5)
    left = direction * log(moved_after / (quick_after + 0.5) / usual_odds)
    variance = 1 / moved_before + 1 / (quick_before + 0.5) + 1 / moved_after
    return bool(left < _STANDARD_ERRORS * sqrt(phi * (variance + 1 / (quick_after + 0.5))))
