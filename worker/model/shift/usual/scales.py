"""How much θ strays at each time scale: a nested analysis of variance.

Minutes nest in blocks of 5 and 20 minutes, 1 and 4 hours, and a day. As a block ends, the χ² of a
2×2 table compares it with the earlier blocks of the same longer one. These are Helmert's
contrasts, so they are uncorrelated, and each has mean 1 for independent observations.

No contrast reaches across days or across an alert. So neither an incident nor a rise that takes
days is learnt as usual, and weekly totals have no time scales at all.
"""

import numpy as np

from worker.kernels.jit import kernel
from worker.model.shift.slots import (
    SCALE_CHI_SQUARE,
    SCALE_COUNT,
    SCALE_INFORMATION,
    SCALE_ONES,
    SCALE_SLOTS,
    SCALE_WEIGHT,
    SCALE_ZEROS,
    SCALES,
    Tail,
)
from worker.model.shift.usual import contrasts

# Each scale's block, and last the block that the longest nest in.
BLOCK_MINUTES = np.array([1, 5, 20, 60, 240, 1440])
# In contrasts: a week at the shortest scale, and two months at the longest.
_MEMORY = np.array([8000.0, 4000.0, 2000.0, 1000.0, 300.0])
# Unequal weights leave this many degrees of freedom for each contrast.
_FREEDOM = 0.8
# The normal deviations that prove a dispersion, for intervals. The long scales have few contrasts,
# so a chance excess there would be a large one.
_PROOF = np.array([1.75, 2.6, 3.3, 3.3, 3.3])


@kernel(inline="always")
def freedom(tail: Tail, scale: int) -> float:
    return _FREEDOM * float(tail[scale * SCALE_SLOTS + SCALE_WEIGHT])


@kernel(inline="always")
def for_intervals(tail: Tail, scale: int, known: float, rank: int) -> float:
    """The scale's dispersion where it is proved to be more than `known`, and otherwise that.

    `rank` is how many shorter scales the stream has.
    """
    # Independent rare outcomes vary less from contrast to contrast than their weight suggests.
    degrees = min(_FREEDOM * count(tail, scale), 8 * freedom(tail, scale))
    return known * contrasts.proven(chi_square(tail, scale) / known, degrees, _PROOF[rank])


@kernel(inline="always")
def count(tail: Tail, scale: int) -> float:
    return float(tail[scale * SCALE_SLOTS + SCALE_COUNT])


@kernel(inline="always")
def chi_square(tail: Tail, scale: int) -> float:
    return float(tail[scale * SCALE_SLOTS + SCALE_CHI_SQUARE])


@kernel(inline="always")
def information(tail: Tail, scale: int) -> float:
    return float(tail[scale * SCALE_SLOTS + SCALE_INFORMATION])


@kernel(inline="always")
def ends(scale: int, minute: int, next_minute: int) -> bool:
    """Whether the longer block that this scale's nest in ends between these minutes."""
    return bool(minute // BLOCK_MINUTES[scale + 1] != next_minute // BLOCK_MINUTES[scale + 1])


@kernel(inline="always")
def add(tail: Tail, scale: int, ones: float, zeros: float) -> None:
    tail[scale * SCALE_SLOTS + SCALE_ONES] += ones
    tail[scale * SCALE_SLOTS + SCALE_ZEROS] += zeros


@kernel(inline="always")
def would_contrast(tail: Tail, scale: int, ones: float, zeros: float) -> bool:
    """Whether no margin of this block's 2×2 table is empty."""
    at = scale * SCALE_SLOTS
    earlier_ones, earlier_zeros = float(tail[at + SCALE_ONES]), float(tail[at + SCALE_ZEROS])
    sizes = (ones + zeros) * (earlier_ones + earlier_zeros)
    outcomes = (ones + earlier_ones) * (zeros + earlier_zeros)
    return sizes * outcomes > 0 and ones + zeros + earlier_ones + earlier_zeros > 1


@kernel()
def contrast(tail: Tail, scale: int, ones: float, zeros: float, phi: float, most: float) -> None:
    """Compare a block with those before it. `most` is the largest χ² to believe."""
    at = scale * SCALE_SLOTS
    earlier_ones, earlier_zeros = float(tail[at + SCALE_ONES]), float(tail[at + SCALE_ZEROS])
    all_ones, all_zeros = earlier_ones + ones, earlier_zeros + zeros
    size, earlier_size, all_size = ones + zeros, earlier_ones + earlier_zeros, all_ones + all_zeros
    variance = all_ones * all_zeros / (all_size * (all_size - 1))
    difference = ones / size - earlier_ones / earlier_size
    harmonic_size = size * earlier_size / all_size
    weight = contrasts.weight_of(4 * harmonic_size * variance, phi)
    seen = min(difference * difference * harmonic_size / variance, most / weight)
    tail[at + SCALE_COUNT] = min(tail[at + SCALE_COUNT] + 1, _MEMORY[scale])
    tail[at + SCALE_WEIGHT] = min(tail[at + SCALE_WEIGHT] + weight, _MEMORY[scale])
    gain = contrasts.gain(weight, float(tail[at + SCALE_WEIGHT]))
    tail[at + SCALE_CHI_SQUARE] += gain * (seen - tail[at + SCALE_CHI_SQUARE])
    tail[at + SCALE_INFORMATION] += gain * (size * variance - tail[at + SCALE_INFORMATION])


@kernel(inline="always")
def take(tail: Tail, scale: int) -> tuple[float, float]:
    """End the longer block, and give its ones and zeros."""
    at = scale * SCALE_SLOTS
    ones, zeros = float(tail[at + SCALE_ONES]), float(tail[at + SCALE_ZEROS])
    tail[at + SCALE_ONES] = tail[at + SCALE_ZEROS] = 0
    return ones, zeros


@kernel()
def cut(tail: Tail) -> None:
    """Compare nothing that is to come with anything so far."""
    for scale in range(SCALES):
        take(tail, scale)
