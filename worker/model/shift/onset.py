"""When a shift began: a few candidates are kept, and the likeliest is chosen at the alert.

An anchor stays while the mean since it keeps to one side of the baseline by more than its margin,
and otherwise moves up to the present step. That is where a CUSUM tuned to twice the margin last
stood at zero, the usual estimate of a change point. Three margins cover small to large shifts. The
fourth is most of the way to certainty, and finds the start of an outage.

Page (1954), Biometrika 41, 100-115. Hinkley (1971), Biometrika 58, 509-523.
"""

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.kernels.simd import Lanes, if_greater, load, store
from worker.model.shift.arithmetic import log
from worker.model.shift.parameters import MARGINS
from worker.model.shift.slots import (
    ANCHOR_EXPOSURE,
    ANCHOR_ONES,
    ANCHOR_SIZE,
    ANCHOR_TIME_MS,
    ANCHORS,
    EXPOSURE,
    FACTOR,
    ONES,
    SIZE,
)

# As a share of the commoner outcome.
_OUTAGE_MARGIN = 0.55
_LEAST_MOVE = 1e-3


@kernel(inline="always")
def follow(state: Floats, parameters: Floats, time_ms: int, ones: float, size: float) -> None:
    """Keep or move each anchor, for a step not yet counted."""
    level = (state[ONES] + 0.5) / (state[SIZE] + 1)
    variance = level * (1 - level)
    margin = load(parameters, MARGINS, ANCHORS)
    margin = if_greater(margin, 0, margin * variance, _OUTAGE_MARGIN * max(level, 1 - level))
    # To first order, an observation's θ is `level² + per_factor × the cycles' factor`.
    per_factor = variance * state[SIZE] / state[EXPOSURE]
    excess = ones - size * (level * level + per_factor * state[FACTOR])
    size_before = load(state, ANCHOR_SIZE, ANCHORS)
    length = state[SIZE] - size_before
    exposure = state[EXPOSURE] - load(state, ANCHOR_EXPOSURE, ANCHORS)
    lead = state[ONES] - load(state, ANCHOR_ONES, ANCHORS)
    lead = lead - level * level * length - per_factor * exposure
    side = if_greater(lead, 0, 1, -1)
    # Positive where the anchor was past its margin, still is, and has a baseline before it.
    stays = if_greater(side * lead, margin * length, size_before, 0)
    stays = if_greater(side * (lead + excess), margin * (length + size), stays, 0)
    _move(state, ANCHOR_TIME_MS, stays, time_ms)
    _move(state, ANCHOR_ONES, stays, state[ONES])
    _move(state, ANCHOR_SIZE, stays, state[SIZE])
    _move(state, ANCHOR_EXPOSURE, stays, state[EXPOSURE])


@kernel(inline="always")
def _move(state: Floats, slots: int, stays: Lanes, present: float) -> None:
    store(state, slots, if_greater(stays, 0, load(state, slots, ANCHORS), present))


@kernel()
def expected(state: Floats, anchor: int) -> float:
    """θ since the anchor had nothing shifted: that before it, moved as the cycles have moved."""
    size, exposure = state[ANCHOR_SIZE + anchor], state[ANCHOR_EXPOSURE + anchor]
    moved = (state[EXPOSURE] - exposure) / (state[SIZE] - size) * size / exposure
    # Rounding can lose a small step's exposure beside a huge baseline's.
    moved = max(moved, _LEAST_MOVE)
    ones: float = state[ANCHOR_ONES + anchor]
    return float(ones * moved / (ones * moved + (size - ones)))


@kernel()
def contrast(state: Floats, anchor: int, direction: int) -> tuple[float, float]:
    """For a shift this way at this anchor: its log-likelihood ratio, and the change seen.

    The change is relative to the outcome that was rarer before. Both are 0 if θ went the other way.
    """
    before_size = state[ANCHOR_SIZE + anchor]
    after_size = state[SIZE] - before_size
    usual, after = expected(state, anchor), state[ONES] - state[ANCHOR_ONES + anchor]
    rise = direction * (after / after_size - usual)
    if not rise > 0:
        return 0.0, 0.0
    before = usual * before_size
    score = _fit(before, before_size) + _fit(after, after_size) - _fit(before + after, state[SIZE])
    return score, rise / min(usual, 1 - usual)


@kernel()
def _fit(ones: float, size: float) -> float:
    if not 0 < ones < size:
        return 0.0
    return ones * log(ones / size) + (size - ones) * log((size - ones) / size)
