"""φ: how many times the binomial variance a stream's steps really have.

Each step is compared with the one before by the χ² of their 2×2 table, whose mean is 1 for
independent observations at any θ. A real shift spoils one pair only, so φ does not swallow it.
Steps of one observation cannot be overdispersed, and are left out.

Successive differences are used as in Laney (2002), Quality Engineering 14, 531-537.
"""

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.model.shift.slots import (
    EXTRA_DISPERSION,
    PAIR_WEIGHT,
    PAIRS,
    PREVIOUS_ONES,
    PREVIOUS_SIZE,
    TYPICAL_SIZE,
)

WARM_UP_PAIRS = 20
_MEMORY_PAIRS = 1000.0
# No pair counts for more than this many times φ.
_CLIP = 12.0
# A pair has full weight once its rarer outcome has come this many times φ. Below that, weight
# goes by the count, so that a burst weighs as much as the observations in it.
_FULL_COUNT = 8.0


@kernel(inline="always")
def allowance(state: Floats, size: float) -> float:
    """The φ to test a step of this size with: on the safe side of what is known."""
    if state[PAIRS] < WARM_UP_PAIRS:
        # The most there can be: the step counts as one observation.
        return size
    doubt = 1 + WARM_UP_PAIRS / state[PAIRS]
    extra: float = (1 + max(state[EXTRA_DISPERSION], 0.0)) * doubt - 1
    # Where θ itself jitters from step to step, a larger step has a larger φ.
    if size > state[TYPICAL_SIZE] > 0:
        extra *= size / state[TYPICAL_SIZE]
    return min(1 + extra, size)


@kernel(inline="always")
def apart_from_a_shift(state: Floats) -> float:
    """φ less what one real shift can have added, which in a young stream is most of it."""
    extra: float = state[EXTRA_DISPERSION] - (_CLIP - 1) / (state[PAIR_WEIGHT] + 1)
    return 1 + max(extra, 0.0)


@kernel(inline="always")
def compare(state: Floats, ones: float, size: float) -> None:
    """Learn from a step of more than one observation."""
    last_ones, last_size = state[PREVIOUS_ONES], state[PREVIOUS_SIZE]
    state[PREVIOUS_ONES], state[PREVIOUS_SIZE] = ones, size
    if last_size == 0:
        return
    state[PAIRS] += 1
    both = size + last_size
    spread = (ones + last_ones) * (both - ones - last_ones)
    if spread == 0:
        return
    cross = ones * last_size - last_ones * size
    chi_square = cross * cross * (both - 1) / (spread * size * last_size)
    phi = 1 + max(state[EXTRA_DISPERSION], 0.0)
    # A pair tells no more than its smaller step allows, so it goes by the harmonic mean size.
    pair_size = 2 * size * last_size / both
    weight = min(2 * pair_size * spread / (both * both * _FULL_COUNT * phi), 1.0)
    state[PAIR_WEIGHT] = min(state[PAIR_WEIGHT] + weight, _MEMORY_PAIRS)
    extra = min(chi_square, _CLIP * phi / weight) - 1
    # The 1 is a belief in independence, which keeps a first slight pair from deciding φ.
    state[EXTRA_DISPERSION] += weight / (state[PAIR_WEIGHT] + 1) * (extra - state[EXTRA_DISPERSION])
    state[TYPICAL_SIZE] += weight / state[PAIR_WEIGHT] * (pair_size - state[TYPICAL_SIZE])
