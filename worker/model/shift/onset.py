"""When a shift began: a few candidates are kept, and the likeliest is chosen at the alert.

An anchor stays while the mean since it keeps to one side of the baseline by more than its margin,
and otherwise moves up to the present step. That is where a CUSUM tuned to twice the margin last
stood at zero, the usual estimate of a change point. Four margins cover small to large shifts.

Page (1954), Biometrika 41, 100-115. Hinkley (1971), Biometrika 58, 509-523.
"""

from math import log

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.kernels.simd import Lanes, if_greater, load, store
from worker.model.shift.slots import (
    ANCHOR_CYCLE_ONES,
    ANCHOR_ONES,
    ANCHOR_SIZE,
    ANCHOR_TIME_MS,
    ANCHORS,
    CYCLE_ONES,
    ONES,
    PLAIN_SLOTS,
    SIZE,
)


@kernel(inline="always")
def follow(
    state: Floats, margin: Lanes, p: float, time_ms: int, excess: float, size: float
) -> None:
    """Keep or move each anchor, for a step not yet counted that has `excess` ones over expected."""
    ones, count = load(state, ANCHOR_ONES, ANCHORS), load(state, ANCHOR_SIZE, ANCHORS)
    length = state[SIZE] - count
    lead = state[ONES] - ones - p * length
    if len(state) > PLAIN_SLOTS:
        lead = lead - (state[CYCLE_ONES] - load(state, ANCHOR_CYCLE_ONES, ANCHORS))
    side = if_greater(lead, 0, 1, -1)
    # Positive where the anchor was past its margin, still is, and has a baseline before it.
    stays = if_greater(side * lead, margin * length, count, 0)
    stays = if_greater(side * (lead + excess), margin * (length + size), stays, 0)
    _move(state, ANCHOR_TIME_MS, stays, time_ms)
    _move(state, ANCHOR_ONES, stays, state[ONES])
    _move(state, ANCHOR_SIZE, stays, state[SIZE])
    if len(state) > PLAIN_SLOTS:
        _move(state, ANCHOR_CYCLE_ONES, stays, state[CYCLE_ONES])


@kernel(inline="always")
def _move(state: Floats, slots: int, stays: Lanes, present: float) -> None:
    store(state, slots, if_greater(stays, 0, load(state, slots, ANCHORS), present))


@kernel()
def contrast(state: Floats, anchor: int, direction: int) -> tuple[float, float]:
    """For a shift this way at this anchor: its log-likelihood ratio, and the change seen.

    The change is relative to the outcome that was rarer before. Both are 0 if θ went the other way.
    """
    before_size = state[ANCHOR_SIZE + anchor]
    after_size = state[SIZE] - before_size
    before = state[ANCHOR_ONES + anchor]
    after = state[ONES] - before
    if len(state) > PLAIN_SLOTS:
        explained = state[ANCHOR_CYCLE_ONES + anchor]
        before = min(max(before - explained, 0.0), before_size)
        after = min(max(after - state[CYCLE_ONES] + explained, 0.0), after_size)
    rise = direction * (after * before_size - before * after_size)
    if rise <= 0:
        return 0.0, 0.0
    score = _fit(before, before_size) + _fit(after, after_size) - _fit(before + after, state[SIZE])
    return score, rise / (after_size * min(before, before_size - before))


@kernel()
def _fit(ones: float, size: float) -> float:
    if not 0 < ones < size:
        return 0.0
    return ones * log(ones / size) + (size - ones) * log((size - ones) / size)
