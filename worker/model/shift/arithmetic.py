"""Logarithms and powers from +, −, ×, ÷ and √ alone.

Every machine gets the same bits from those, which a replay on another worker relies on, and the
first four work on lanes too.
"""

from math import sqrt

from worker.kernels.jit import kernel
from worker.kernels.simd import Lanes

# The largest power, either way, that `exp_of_lanes` takes.
MAX_POWER = 40.0


@kernel(inline="always")
def log1p_over(y: Lanes) -> Lanes:
    """ln(1 + y) / y for 1 + y from 1/20 to 20, by Gauss's continued fraction for artanh."""
    half = 1 / (2 + y)
    z = y * half * y * half
    above = 305540235 + z * (
        -698377680 + z * (552473922 + z * (-175855680 + z * (19225635 + z * -327680)))
    )
    below = 305540235 + z * (
        -800224425 + z * (758107350 + z * (-312161850 + z * (52026975 + z * -2401245)))
    )
    return 2 * half * above / below


@kernel(inline="always")
def exp_of_lanes(x: Lanes) -> Lanes:
    """Padé's approximant of e^(x/64), squared six times."""
    y = x * (1 / 64)
    even, odd = 120 + 12 * y * y, y * (60 + y * y)
    power = (even + odd) / (even - odd)
    for _ in range(6):
        power = power * power
    return power


@kernel()
def exp(x: float) -> float:
    power: float = exp_of_lanes(min(max(x, -MAX_POWER), MAX_POWER))
    return power


@kernel()
def log(x: float) -> float:
    """Of a positive number, which square roots first bring near 1."""
    roots = 1.0
    while not 0.5 < x < 2 and roots < 4096:
        x, roots = sqrt(x), 2 * roots
    logarithm: float = roots * (x - 1) * log1p_over(x - 1)
    return logarithm
