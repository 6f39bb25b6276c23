"""How much further a stream's largest steps reach than its dispersion explains.

The evidence takes a step's count as negative binomial, whose tail is exponential. Where θ jitters
by factors, the real tail is longer, and its rarest steps would pass for shifts. So each lone step
past a knee, about one in 700, tells how long the tail is: its excess over the knee, as a multiple
of the mean excess that the model gives. Where that is clearly over 1, every excess is divided by
its square. The square, because such a tail goes on lengthening beyond what has been seen.

A step next to another that is high may be part of an incident, and teaches nothing.
"""

from math import sqrt

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.model.shift.slots import LAST_STEP, SPIKE_EXCESS, SPIKES, STEP_BEFORE, tail_of

# With less dispersion than this, chance is most of a step's variance.
LEAST_DISPERSION = 2.0
_KNEE_DEVIATIONS = 3.0
# The model's own tail weighs as much as this many spikes.
_PRIOR_SPIKES, _MEMORY_SPIKES = 2.0, 200.0
# No spike counts for more than this many times the mean, and the mean is at most that.
_CLIP, _GREATEST_EXCESS = 5.0, 3.0
# A step with this share of the rarer outcome is an outage, and is taken in full.
_OUTAGE_SHARE = 0.9


@kernel(inline="always")
def learn(state: Floats, ones: float, size: float, p: float, phi: float) -> None:
    """From the step before this one, now that both of its neighbours are known."""
    if _is_high(state[LAST_STEP], state[LAST_STEP + 1], p, phi):
        is_lone = not _is_high(state[STEP_BEFORE], state[STEP_BEFORE + 1], p, phi)
        if is_lone and not _is_high(ones, size, p, phi):
            _learn_excess(state, p, phi)


@kernel(inline="always")
def tempered(state: Floats, ones: float, size: float, p: float, phi: float) -> float:
    """The ones to weigh a step as having."""
    return _tempered(state, ones, size, p, phi) if _is_high(ones, size, p, phi) else ones


@kernel(inline="always")
def _is_high(ones: float, size: float, p: float, phi: float) -> bool:
    """Whether the rarer outcome is many deviations over its mean, as all past the knee are."""
    over = ones - size * p if p < 0.5 else size * p - ones
    return over * abs(over) > _KNEE_DEVIATIONS**2 * phi * size * p * (1 - p)


@kernel()
def _learn_excess(state: Floats, p: float, phi: float) -> None:
    ones, size, tail = state[LAST_STEP], state[LAST_STEP + 1], tail_of(state)
    knee, mean_excess = _knee(size, p, phi)
    excess = ((ones if p < 0.5 else size - ones) - knee) / mean_excess
    if excess > 0:
        tail[SPIKES] = min(tail[SPIKES] + 1, _MEMORY_SPIKES)
        usual = 1 + tail[SPIKE_EXCESS]
        tail[SPIKE_EXCESS] += (min(excess, _CLIP * usual) - usual) / (tail[SPIKES] + _PRIOR_SPIKES)


@kernel()
def _tempered(state: Floats, ones: float, size: float, p: float, phi: float) -> float:
    tail, count = tail_of(state), ones if p < 0.5 else size - ones
    knee, _ = _knee(size, p, phi)
    if not knee < count < _OUTAGE_SHARE * size:
        return ones
    # Less a standard error, since an exponential's deviation is its mean.
    proved = 1 + tail[SPIKE_EXCESS] - 1 / sqrt(tail[SPIKES] + _PRIOR_SPIKES)
    count = knee + (count - knee) / min(max(proved, 1.0), _GREATEST_EXCESS) ** 2
    return float(count if p < 0.5 else size - count)


@kernel()
def _knee(size: float, p: float, phi: float) -> tuple[float, float]:
    """For the rarer outcome's count: Cornish and Fisher's quantile, and the mean excess past it."""
    rarer = min(p, 1 - p)
    mean, spread = size * rarer, phi * (1 - rarer)
    reach = _KNEE_DEVIATIONS * sqrt(mean * spread) + (_KNEE_DEVIATIONS**2 - 1) * spread / 3
    return mean + reach, 0.86 * spread * (mean + reach) / reach
