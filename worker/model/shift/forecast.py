"""The θ to expect of the next step if nothing has shifted, and how sure that is.

    log-odds = level + three swings + ln(the cycles' factor)

The level is constant since the last alert. It never forgets, so a gradual rise is found too. A
Kalman filter estimates it and the swings, once a block. Their sum, with mean f and variance Q, is
restated as the counts a and b of a beta distribution,

    f = ln(a / b),  Q = 1/a + 1/b

to which observations are simply added. This is West, Harrison and Migon's dynamic generalised
linear model. With no swings it comes down to the counts since the last alert. Variances are kept
in units of φ, so that they are put right as φ is learnt.

West, Harrison and Migon (1985), Journal of the American Statistical Association 80, 73-83.
"""

import numpy as np

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.kernels.simd import Lanes, if_greater, load, store, total
from worker.model.shift.arithmetic import MAX_POWER, exp, exp_of_lanes, log
from worker.model.shift.parameters import MINUTE_MS
from worker.model.shift.slots import (
    BLOCK_ONES,
    BLOCK_SIZE,
    COVARIANCES,
    DRIFT_PER_MS,
    EXPOSURE,
    FACTOR,
    MEANS,
    ONES,
    PAIRS_OF_PARTS,
    PARTS,
    RECENT_ONES,
    RECENT_SIZE,
    SIZE,
    SWINGS,
)
from worker.model.shift.usual import swings

# Rounding must not take the variance to 0, even after 2^53 observations.
_LEAST_VARIANCE = 1e-15
# For each part: how fast it fades, which the level does not, and what a minute leaves of it.
_FADING_PER_MINUTE = np.append(0.0, 1 / swings.MEMORY_MINUTES)
_KEPT_BY_A_MINUTE = np.exp(-_FADING_PER_MINUTE).round(12)
_IDENTITY = np.eye(PARTS).ravel()


@kernel(inline="always")
def predict(state: Floats, gap_ms: float) -> float:
    """θ for a step this long after another of its block. The counts are kept less ½ each."""
    a, size = state[RECENT_ONES] + 0.5, state[RECENT_SIZE] + 1
    # Q grows by the drift, and so both counts shrink.
    kept = size / (size + state[DRIFT_PER_MS] * gap_ms * a * (size - a))
    state[RECENT_ONES], state[RECENT_SIZE] = a * kept - 0.5, size * kept - 1
    return float(a / size)


@kernel(inline="always")
def has_level(state: Floats) -> bool:
    return bool(state[COVARIANCES] > 0)


@kernel()
def forget(state: Floats) -> None:
    for slot in range(MEANS, COVARIANCES + PAIRS_OF_PARTS):
        state[slot] = 0


@kernel()
def start(state: Floats, phi: float, swinging: bool) -> None:
    """From the counts since the last alert, which cannot tell the level from the swings."""
    ones, zeros = state[ONES] + 0.5, state[SIZE] - state[ONES] + 0.5
    state[MEANS] = log(ones / zeros * state[SIZE] / state[EXPOSURE])
    state[COVARIANCES] = 1 / ones + 1 / zeros
    for part in range(1, PARTS):
        variance = swings.allowance(state, part - 1) / phi if swinging else 0.0
        state[COVARIANCES] += variance
        state[_at(0, part)] = state[_at(part, 0)] = -variance
        state[_at(part, part)] = variance


@kernel()
def update(state: Floats, minutes: float) -> tuple[float, float]:
    """Take the block that has ended, `minutes` before the next.

    Gives the share of a surprise that the swings followed, and the share of a lasting one that
    they release again by the next block.
    """
    a, b, variance = _as_counts(state)
    later_a, later_b = a + state[BLOCK_ONES], b + state[BLOCK_SIZE] - state[BLOCK_ONES]
    surprise = log(later_a / later_b * b / a)
    gain = 1 - (1 / later_a + 1 / later_b) / variance
    with_sum = load(state, COVARIANCES, PARTS)
    for part in range(1, PARTS):
        with_sum = with_sum + load(state, _at(part, 0), PARTS)
    for part in range(PARTS):
        row = load(state, _at(part, 0), PARTS)
        store(state, _at(part, 0), row - with_sum * (total(row) * (gain / variance)))
    shares = with_sum * (1 / variance)
    store(state, MEANS, load(state, MEANS, PARTS) + shares * surprise)
    faded = 1 - _kept(minutes)
    shares = if_greater(shares * faded, 0, shares, 0)
    followed, held = total(shares), total(if_greater(shares, 0, shares / faded, 0))
    return min(followed, 1.0) * gain, followed / held if held > 0 else 1.0


@kernel()
def advance(state: Floats, minutes: float, phi: float, swinging: bool) -> None:
    """Let the swings fade and be renewed, up to the block that opens."""
    kept, has_one = _kept(minutes), has_level(state)
    if has_one:
        store(state, MEANS, load(state, MEANS, PARTS) * kept)
        for part in range(PARTS):
            row = load(state, _at(part, 0), PARTS)
            store(state, _at(part, 0), row * kept * _lane(kept, part))
    state[DRIFT_PER_MS] = 0
    for part in range(1, PARTS if swinging else 1):
        variance = swings.allowance(state, part - 1) / phi
        state[DRIFT_PER_MS] += variance * _FADING_PER_MINUTE[part] * (2 / MINUTE_MS)
        if has_one:
            state[_at(part, part)] += variance * (1 - _lane(kept, part) ** 2)
    if has_one:
        a, b, _ = _as_counts(state)
        state[RECENT_ONES], state[RECENT_SIZE] = a - 0.5, a + b - 1


@kernel(inline="always")
def _lane(parts: Lanes, part: int) -> float:
    return float(total(parts * load(_IDENTITY, part * PARTS, PARTS)))


@kernel(inline="always")
def _kept(minutes: float) -> Lanes:
    """The share of each part that is left after so long."""
    if minutes == 1:
        return load(_KEPT_BY_A_MINUTE, 0, PARTS)
    power = load(_FADING_PER_MINUTE, 0, PARTS) * minutes
    return exp_of_lanes(0 - if_greater(power, MAX_POWER, MAX_POWER, power))


@kernel()
def hand_over(state: Floats, log_odds: float) -> None:
    """The cycles now explain this much more, which the slowest swing had been following."""
    if has_level(state) and state[_at(SWINGS, SWINGS)] > 0:
        state[MEANS + SWINGS] -= log_odds


@kernel()
def _as_counts(state: Floats) -> tuple[float, float, float]:
    """a, b and Q."""
    odds = exp(total(load(state, MEANS, PARTS))) * state[FACTOR]
    variance = max(total(load(state, COVARIANCES, PAIRS_OF_PARTS)), _LEAST_VARIANCE)
    return (1 + odds) / variance, (1 + 1 / odds) / variance, variance


@kernel(inline="always")
def _at(row: int, column: int) -> int:
    return COVARIANCES + row * PARTS + column
