"""φ from step to step: how many times the binomial variance a stream's steps really have.

Each run of three steps gives the χ² of its second difference,

    (θ₁ − 2θ₂ + θ₃)² / (θ (1 − θ) (1/n₁ + 4/n₂ + 1/n₃))

which a trend does not enter. A shift makes only one of the two first differences large, where a
clump makes both, so the χ² may pass the smaller of them by only so much. Steps of one observation
cannot be overdispersed, and are left out.

Gasser, Sroka and Jennen-Steinmetz (1986), Biometrika 73, 625-633.
"""

from math import sqrt

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.model.shift.slots import (
    CAUTION,
    LAST_STEP,
    STEP_BEFORE,
    TRIPLE_CHI_SQUARE,
    TRIPLE_COVARIANCE,
    TRIPLE_SIZE,
    TRIPLE_SIZE_VARIANCE,
    TRIPLE_WEIGHT,
    TRIPLES,
)
from worker.model.shift.usual import contrasts

WARM_UP_TRIPLES = 3
MEMORY_TRIPLES = 4000.0
# Triples overlap, so each has about half a degree of freedom.
_FREEDOM = 0.5
# A shift spoils two triples, each by at most this many times φ.
_SHIFT_CLIP = 6.0
# No triple counts for more than this many times what was allowed for.
_CLIP = 12.0
# The normal deviations that prove a dispersion, for intervals.
_PROOF = 2.6
_SLOPE_STANDARD_ERRORS = 1.5


@kernel(inline="always")
def estimate(state: Floats) -> float:
    return contrasts.credible(state[TRIPLE_CHI_SQUARE], _FREEDOM * state[TRIPLE_WEIGHT])


@kernel(inline="always")
def for_intervals(state: Floats) -> float:
    return contrasts.proven(state[TRIPLE_CHI_SQUARE], _FREEDOM * state[TRIPLE_WEIGHT], _PROOF)


@kernel(inline="always")
def allowance(state: Floats, size: float) -> float:
    """The φ to test a step of this size with: on the safe side of what is known."""
    if state[TRIPLES] < WARM_UP_TRIPLES:
        # The most there can be: the step counts as one observation.
        return size
    extra = estimate(state) - 1
    if extra > 0:
        more = size / state[TRIPLE_SIZE] - 1
        extra *= 1 + more * _share_that_grows(state, more > 0)
    doubt: float = 1 + 2 * state[CAUTION] / (state[TRIPLE_WEIGHT] + 1)
    return min((1 + extra) * doubt, size)


@kernel(inline="always")
def _share_that_grows(state: Floats, at_most: bool) -> float:
    """The share of φ − 1 that is in proportion to a step's size: an upper or a lower bound.

    It is 1 where θ itself jitters from step to step, and 0 where clumps have a size of their own.
    """
    variance = state[TRIPLE_SIZE_VARIANCE]
    if variance <= 0:
        return 1.0 if at_most else 0.0
    slope = state[TRIPLE_COVARIANCE] / variance
    error = state[TRIPLE_CHI_SQUARE] * sqrt(2 / (_FREEDOM * state[TRIPLE_WEIGHT] * variance))
    slope += _SLOPE_STANDARD_ERRORS * (error if at_most else -error)
    return min(max(float(slope * state[TRIPLE_SIZE] / (state[TRIPLE_CHI_SQUARE] - 1)), 0.0), 1.0)


@kernel(inline="always")
def compare(state: Floats, ones: float, size: float, allowed: float) -> None:
    """Learn from a step of more than one observation, whose allowance was `allowed`."""
    first_ones, first_size = state[STEP_BEFORE], state[STEP_BEFORE + 1]
    middle_ones, middle_size = state[LAST_STEP], state[LAST_STEP + 1]
    state[STEP_BEFORE], state[STEP_BEFORE + 1] = middle_ones, middle_size
    state[LAST_STEP], state[LAST_STEP + 1] = ones, size
    if first_size == 0:
        return
    state[TRIPLES] += 1
    all_ones, all_size = first_ones + middle_ones + ones, first_size + middle_size + size
    variance = all_ones * (all_size - all_ones) / (all_size * (all_size - 1))
    if variance <= 0:
        return
    first, middle, last = 1 / first_size, 1 / middle_size, 1 / size
    into = middle_ones * middle - first_ones * first
    out_of = ones * last - middle_ones * middle
    # A triple tells no more than its smaller steps allow, so it goes by a harmonic mean size.
    mean_size = 6 / (first + 4 * middle + last)
    chi_square = (out_of - into) * (out_of - into) * mean_size / (6 * variance)
    smaller = min(into * into / (first + middle), out_of * out_of / (middle + last)) / variance
    phi = max(state[TRIPLE_CHI_SQUARE], 1.0)
    weight = contrasts.weight_of(3 * mean_size * variance, phi)
    chi_square = min(chi_square, 2 * smaller + _SHIFT_CLIP * phi / weight, _CLIP * allowed / weight)
    state[TRIPLE_WEIGHT] = min(state[TRIPLE_WEIGHT] + weight, MEMORY_TRIPLES)
    gain = contrasts.gain(weight, state[TRIPLE_WEIGHT])
    larger, higher = mean_size - state[TRIPLE_SIZE], chi_square - state[TRIPLE_CHI_SQUARE]
    state[TRIPLE_SIZE] += gain * larger
    state[TRIPLE_CHI_SQUARE] += gain * higher
    kept = 1 - gain
    state[TRIPLE_SIZE_VARIANCE] = kept * (state[TRIPLE_SIZE_VARIANCE] + gain * larger * larger)
    state[TRIPLE_COVARIANCE] = kept * (state[TRIPLE_COVARIANCE] + gain * larger * higher)


@kernel()
def restate(state: Floats, odds_ratio: float) -> None:
    """Move the last two steps along with the cycles, which are then not taken for dispersion."""
    for step in (LAST_STEP, STEP_BEFORE):
        ones, size = state[step], state[step + 1]
        if 0 < ones < size:
            state[step] = min(size * ones / (ones + (size - ones) / odds_ratio), size)
