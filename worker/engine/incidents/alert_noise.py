"""How noisy a stream was known to be at the step that alerted.

It is taken at that very step, so that an incident does not depend on how steps were batched.
"""

import numpy as np

from worker.kernels.arrays import Floats, Ints
from worker.kernels.jit import kernel
from worker.model.shift.parameters import FIXED_DISPERSION, STAKE_PER_MS
from worker.model.shift.slots import BURSTS
from worker.model.shift.usual import overdispersion, swings

SPANS_MINUTES = np.array([2.0, 20.0, 120.0, 600.0])
# The dispersion, then the swings' variance over each span, as multiples of 1 / SCALE.
SIZE, SCALE = 1 + len(SPANS_MINUTES), 2**30


@kernel()
def note(state: Floats, parameters: Floats, noise: Ints) -> None:
    noise[0] = SCALE * (
        parameters[FIXED_DISPERSION] or overdispersion.estimate(state) + state[BURSTS]
    )
    has_swings = parameters[STAKE_PER_MS] > 0 and not parameters[FIXED_DISPERSION]
    for span, minutes in enumerate(SPANS_MINUTES):
        noise[1 + span] = SCALE * swings.change_variance(state, minutes) * has_swings


@kernel()
def swing_variance(variances: Floats, minutes: float) -> float:
    """Straight between the spans. Past the longest, swings average out."""
    shorter_minutes = shorter = 0.0
    for span, longer_minutes in enumerate(SPANS_MINUTES):
        if minutes <= longer_minutes:
            share = (minutes - shorter_minutes) / (longer_minutes - shorter_minutes)
            return float(shorter + share * (variances[span] - shorter))
        shorter_minutes, shorter = longer_minutes, variances[span]
    return shorter * shorter_minutes / minutes
