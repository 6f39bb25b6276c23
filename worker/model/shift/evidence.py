"""The evidence for a shift: a mixture of Shiryaev-Roberts statistics, one for each of twelve.

At each step, for each shift of the odds,

    evidence ← (evidence + its share of the stake) × the step's likelihood ratio

and a sum of 1 alerts. The ratio is for the shift against the forecast. While the forecast is right
a ratio has mean 1, so false alerts number at most the sum of the stakes. A step's stake is the time
since the step before as a share of the budget, which keeps the budget in event time through busy
spells, nights and gaps with no rate to estimate. That bound is loose where evidence comes in
bursts, so there the stakes are raised, by up to three times.

Where θ swings, the forecast follows part of a real shift, and later steps show only the rest. So
each statistic tracks how much of its shift would have been absorbed by now, and looks for what is
left, as in Willsky and Jones. That is a choice of alternative made before each step, and so it
cannot break the budget.

Shiryaev (1963), Theory of Probability and Its Applications 8, 22-46.
Roberts (1966), Technometrics 8, 411-430. Pollak (1987), Annals of Statistics 15, 749-779.
Willsky and Jones (1976), IEEE Transactions on Automatic Control 21, 108-112.
"""

from math import sqrt

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.kernels.simd import Lanes, if_greater, load, store, total
from worker.model.shift.parameters import (
    DIRECTIONS,
    FIXED_DISPERSION,
    GREATEST_STAKE,
    IS_SUDDEN,
    LEAST_STAKE,
    ODDS_RATIOS,
    SIDE,
    STAKE_PER_MS,
    STAKE_SHARES,
)
from worker.model.shift.ratios import likelihood_ratio, ratio_for_more_clumps
from worker.model.shift.slots import ABSORBED, BURSTS, EVIDENCE, RECENT_SIZE, SHIFTS

_GREATEST_OVERSHOOT = 3.0
_LARGE = _MIDDLE = SIDE - 2
# A step holds few clumps if its φ passes the first of these, bursts that outlast it are little of
# that, and its negative binomial's shape is under the last.
_LEAST_CLUMPING, _GREATEST_UNIT, _FEW_CLUMPS = 2.0, 1.15, 30.0


@kernel(inline="always")
def stake_for(parameters: Floats, gap_ms: float) -> float:
    stake: float = max(gap_ms * parameters[STAKE_PER_MS], parameters[LEAST_STAKE])
    return min(stake, float(parameters[GREATEST_STAKE]))


@kernel(inline="always")
def weigh(
    state: Floats, parameters: Floats, stake: float, ones: float, size: float, p: float, phi: float
) -> float:
    """Update the evidence for each shift, and give its sum. A shift down is a rise of zeros."""
    rise = (load(parameters, ODDS_RATIOS, SHIFTS) - 1) * (1 - load(state, ABSORBED, SHIFTS))
    direction = load(parameters, DIRECTIONS, SHIFTS)
    count, share = if_greater(direction, 0, ones, size - ones), if_greater(direction, 0, p, 1 - p)
    if size == 1 and phi == 1:
        ratio = (1 + rise * count) / (1 + rise * share)
        staked = _staked(state, parameters, stake)
    else:
        # The forecast's own error adds to the variance.
        doubt = 1 + size / (state[RECENT_SIZE] + 1)
        # Bursts have a shorter tail than clumps of the same φ. Counting in larger units gives them
        # about the skewness of a geometric number of retries.
        unit = 1.0 if parameters[FIXED_DISPERSION] else sqrt(phi / (phi - state[BURSTS]))
        # A burst carries the evidence well past 1, which leaves most of a plain stake unspent.
        # Evidence for a fall of the rarer outcome comes smoothly, between the bursts.
        overshoot = if_greater(share, 0.5, 1, min(unit * unit, _GREATEST_OVERSHOOT))
        staked = _staked(state, parameters, stake * overshoot)
        ratio = likelihood_ratio(1 + rise, count / unit, size / unit, share, phi * doubt / unit)
        if phi > _LEAST_CLUMPING and unit < _GREATEST_UNIT:
            rarer = min(p, 1 - p)
            shape = size * rarer / (phi * doubt * (1 - rarer) - 1)
            if shape < _FEW_CLUMPS:
                return _weigh_clumps(state, parameters, stake, ones, size, p, shape, ratio)
    evidence = staked * ratio
    store(state, EVIDENCE, evidence)
    return float(total(evidence))


@kernel(inline="always")
def _weigh_clumps(
    state: Floats, parameters: Floats, stake: float,
    ones: float, size: float, p: float, shape: float, ratio: Lanes,
) -> float:  # fmt: skip
    """The middle rises of the rarer outcome look for more clumps. The other shifts keep `ratio`,
    which is quicker to see an outage or larger clumps."""
    first, count, mean = (1, ones, size * p) if p < 0.5 else (SIDE + 1, size - ones, size * (1 - p))
    rise = load(parameters, ODDS_RATIOS + first, _MIDDLE) - 1
    rise = rise * (1 - load(state, ABSORBED + first, _MIDDLE))
    stakes = stake * load(parameters, STAKE_SHARES + first, _MIDDLE)
    middle = load(state, EVIDENCE + first, _MIDDLE) + stakes
    store(state, EVIDENCE, _staked(state, parameters, stake) * ratio)
    store(state, EVIDENCE + first, middle * ratio_for_more_clumps(rise, count, mean, shape))
    return summed(state)


@kernel(inline="always")
def _staked(state: Floats, parameters: Floats, stake: Lanes) -> Lanes:
    return load(state, EVIDENCE, SHIFTS) + stake * load(parameters, STAKE_SHARES, SHIFTS)


@kernel()
def age(state: Floats, parameters: Floats, stake: float, followed: float, released: float) -> None:
    """Between blocks, the forecast follows a share of what is left of a shift, and releases a share
    of what it had absorbed.

    A statistic for a sudden shift then mixes its old onsets with the new one that `stake` is on.
    One for a gradual shift does not, and so looks for what is left in the long run.
    """
    absorbed = load(state, ABSORBED, SHIFTS)
    absorbed = (absorbed + followed * (1 - absorbed)) * (1 - released)
    new = stake * load(parameters, STAKE_SHARES, SHIFTS) * load(parameters, IS_SUDDEN, SHIFTS)
    old = load(state, EVIDENCE, SHIFTS)
    store(state, ABSORBED, if_greater(new, 0, absorbed * old / (old + new), absorbed))


@kernel(inline="always")
def summed(state: Floats) -> float:
    return float(total(load(state, EVIDENCE, SHIFTS)))


@kernel(inline="always")
def for_large_shifts(state: Floats) -> float:
    """The sum without each side's two smallest shifts, whose evidence is often high by chance."""
    up, down = load(state, EVIDENCE + 2, _LARGE), load(state, EVIDENCE + SIDE + 2, _LARGE)
    return float(total(up + down))


@kernel(inline="always")
def direction_of(state: Floats) -> int:
    return 1 if total(load(state, EVIDENCE, SIDE)) > summed(state) / 2 else -1


@kernel(inline="always")
def hold_back(state: Floats, direction: int) -> None:
    """Look again once this side's evidence has doubled."""
    side = EVIDENCE if direction > 0 else EVIDENCE + SIDE
    store(state, side, load(state, side, SIDE) * (0.5 / summed(state)))
