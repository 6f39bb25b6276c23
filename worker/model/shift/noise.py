"""What a stream's detector knows that others need: its dispersion over a span, and whether it is
still learning.

A count over some span has the dispersion of the steps, or of any time scale that fits in the span,
whichever is largest. Each is exactly 1 until the data prove more.
"""

import numpy as np

from worker.kernels.arrays import Bools, Floats, Ints
from worker.kernels.jit import kernel
from worker.model.shift import blocks
from worker.model.shift.parameters import FIXED_DISPERSION, MINUTE_MS, STAKE_PER_MS
from worker.model.shift.slots import (
    EARLIER_SIZE,
    HOURS,
    LAST_STEP,
    PERIODS,
    SCALES,
    SIZE,
    SWINGS,
    TRIPLE_CHI_SQUARE,
    TRIPLES,
    WINDOW_DISPERSION,
    tail_of,
)
from worker.model.shift.usual import overdispersion, scales, season, swings

# The shortest span that each scale applies to. Bursts of seconds are seen only by the minute.
SPANS_MS = np.array([10_000, *scales.BLOCK_MINUTES[1:SCALES] * MINUTE_MS])
_LEAST_OBSERVATIONS = 100
# With fewer, chance would prove too large a dispersion.
_LEAST_THIN_CONTRASTS = 30
# A stream of totals must know their dispersion. A smaller step is single records that coincide.
_LEAST_TRIPLES, _LEAST_TOTAL = 8, 10


@kernel()
def describe(
    states: Floats, parameters: Floats, streams: Ints, dispersions: Floats, learning: Bools
) -> None:
    """Fill a row for each stream: its dispersion under the first of SPANS_MS, then from each."""
    for row in range(len(streams)):
        state = states[streams[row]]
        dispersions[row, 0] = overdispersion.for_intervals(state)
        for scale in range(SCALES):
            dispersions[row, scale + 1] = _at_scale(state, scale, dispersions[row, scale])
        if parameters[FIXED_DISPERSION]:
            for column in range(SCALES + 1):
                dispersions[row, column] = parameters[FIXED_DISPERSION]
        learning[row] = _is_learning(state, parameters)


@kernel()
def over_span(state: Floats, span_ms: float) -> float:
    dispersion = overdispersion.for_intervals(state)
    for scale in range(SCALES):
        if SPANS_MS[scale] <= span_ms:
            dispersion = _at_scale(state, scale, dispersion)
    return dispersion


@kernel(inline="always")
def window_dispersion(state: Floats, parameters: Floats) -> float:
    """Over the window that `parameters` name. Cheap enough for every step."""
    if parameters[FIXED_DISPERSION]:
        return float(parameters[FIXED_DISPERSION])
    return max(overdispersion.for_intervals(state), float(state[WINDOW_DISPERSION]))


@kernel(inline="always")
def _at_scale(state: Floats, scale: int, shorter: float) -> float:
    """`shorter` is the dispersion over shorter spans."""
    tail = tail_of(state)
    if scale > 1:
        return scales.for_intervals(tail, scale, shorter, scale)
    dispersion = scales.for_intervals(tail, scale, 1.0, scale)
    if scale == 0:
        dispersion = max(dispersion, _in_thin_blocks(state))
    else:
        # The minutes prove bursts soonest, but show only part of them.
        minutes = scales.for_intervals(tail, 0, 1.0, 0)
        bursts = max(minutes - max(state[TRIPLE_CHI_SQUARE], 1.0), 0.0)
        dispersion = max(dispersion, minutes + bursts * (1 / swings.BURSTS_SEEN_BY_MINUTES - 1))
    return max(dispersion, shorter)


@kernel()
def _in_thin_blocks(state: Floats) -> float:
    """A thin stream's blocks hold too little to show swings, so what they show is bursts."""
    scale = blocks.usual_scale(state)
    if scale == 0 or scales.count(tail_of(state), scale) < _LEAST_THIN_CONTRASTS:
        return 1.0
    return scales.for_intervals(tail_of(state), scale, 1.0, 0)


@kernel(inline="always")
def _is_learning(state: Floats, parameters: Floats) -> bool:
    if state[SIZE] + state[EARLIER_SIZE] < _LEAST_OBSERVATIONS:
        return True
    if parameters[FIXED_DISPERSION]:
        return False
    if state[TRIPLES] < _LEAST_TRIPLES and state[LAST_STEP + 1] >= _LEAST_TOTAL:
        return True
    has_swings = parameters[STAKE_PER_MS] > 0 and swings.is_visible(state, SWINGS - 1)
    return bool(has_swings and season.daily(state)[PERIODS] < HOURS)
