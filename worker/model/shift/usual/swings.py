"""What explains the time scales: bursts, and three swings of θ.

A swing is a stationary AR(1) process in log-odds, with a fixed memory τ and a variance σ² to be
learnt. Between them, memories of 8 minutes, 48 minutes and 5 hours stand in for any in that range.
Bursts, such as retries, last seconds and multiply the variance of every longer count alike. A
scale whose blocks hold the information I = n θ (1 − θ) then has the mean

    χ² = φ + bursts × B + I × Σ σ² A

where φ is from step to step, and A and B follow from the variance of an AR(1) process's mean over
a time T, which is 2σ² (x − 1 + e^−x) / x² at x = T / τ. The fit is by weighted least squares with
no term below 0.

Until its own scale has been seen many times, a swing is taken to be as large as is common in real
feeds. That is what makes a young stream cautious about slow and slight changes alone.
"""

import numpy as np

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.model.shift.slots import BLOCKS, FITTED, PACE, PARTS, SCALES, SWINGS, Tail, tail_of
from worker.model.shift.usual import contrasts, scales

MEMORY_MINUTES = np.array([8.0, 48.0, 300.0])
_BURST_MINUTES = 0.25
# The scale that tells most about each swing.
_OWN_SCALE = np.array([1, 3, 4])
# What is assumed of each at first, and the degrees of freedom that halve its standard deviation.
_PRIOR_VARIANCE = np.array([0.04, 0.06, 0.15]) ** 2
_PRIOR_FREEDOM = 8.0
# As Student's t would, a variance known to ν degrees of freedom is raised by this over ν.
_CAUTION = 8.0
# Steps further apart than this cannot show a swing: it is part of their own dispersion.
_SLOWEST_PACE = np.log(MEMORY_MINUTES).round(6)
_SWEEPS = 3
# Less than this is taken as none, which keeps single observations on the cheapest path.
_LEAST_BURSTS = 0.04
# The fit is made every five minutes at first, and after this many blocks at the scale of hours.
_SETTLED_BLOCKS, _HOURLY = 720, 3
# No contrast counts for more than this many times what was expected. What θ does during an
# incident, or what may be one, is not to be learnt as usual.
_CLIP, _CLIP_WHILE_UNSETTLED = 10.0, 3.0
# Each term is drawn towards 0 as by a prior with this spread, plus its own size. So the short
# scales, which say little about a slow swing, cannot make it large. Few observations cannot tell
# the fastest swing from bursts, and there it is left to the bursts.
_PRIOR_SPREAD = np.array([2.0, 0.002, 0.03, 0.03])
# A swing that doubles and halves the odds as a matter of course is news, however usual.
_GREATEST_VARIANCE = 0.4**2


def variance_of_mean(memories: Floats) -> Floats:
    """Of an AR(1) process of variance 1, over spans of these many times its memory."""
    variance: Floats = 2 * (memories + np.expm1(-memories)) / memories**2
    return variance


def _mean_square(memory_minutes: float) -> Floats:
    """At each scale, the mean square between blocks of an AR(1) process of variance 1."""
    of_mean = variance_of_mean(scales.BLOCK_MINUTES / memory_minutes)
    siblings = scales.BLOCK_MINUTES[1:] / scales.BLOCK_MINUTES[:-1]
    between: Floats = (of_mean[:-1] - of_mean[1:]) * siblings / (siblings - 1)
    return between


# B, then each swing's A. Rounded, so that the last bit of a machine's own exp does not matter.
_SHAPES = np.array(
    [
        _mean_square(_BURST_MINUTES) * scales.BLOCK_MINUTES[:-1] / (2 * _BURST_MINUTES),
        *map(_mean_square, MEMORY_MINUTES),
    ]
).round(6)

# How much of the bursts' dispersion the minutes show. The rest straddles them.
BURSTS_SEEN_BY_MINUTES = float(_SHAPES[0, 0])


@kernel(inline="always")
def is_visible(state: Floats, swing: int) -> bool:
    return bool(state[PACE] < _SLOWEST_PACE[swing])


@kernel(inline="always")
def bursts(tail: Tail) -> float:
    return float(tail[FITTED]) if tail[FITTED] > _LEAST_BURSTS else 0.0


@kernel()
def allowance(state: Floats, swing: int) -> float:
    """The variance to forecast with: on the safe side of what is known."""
    if not is_visible(state, swing):
        return 0.0
    tail = tail_of(state)
    freedom = scales.freedom(tail, _OWN_SCALE[swing])
    unknown = _PRIOR_FREEDOM / (_PRIOR_FREEDOM + freedom)
    learnt = tail[FITTED + 1 + swing] * (1 + _CAUTION / (freedom + _PRIOR_FREEDOM))
    return float(learnt + _PRIOR_VARIANCE[swing] * unknown * unknown)


@kernel()
def learnt_variance(tail: Tail) -> float:
    variance = 0.0
    for swing in range(SWINGS):
        variance += tail[FITTED + 1 + swing]
    return variance


@kernel()
def change_variance(state: Floats, minutes: float) -> float:
    """Half the variance of the swings' change between two neighbouring spans of this length."""
    variance = 0.0
    for swing in range(SWINGS):
        x = minutes / MEMORY_MINUTES[swing]
        # Within 5% of (2x − 3 + 4e^−x − e^−2x) / x².
        variance += allowance(state, swing) * 2 * x / (3 + 2 * x + x * x)
    return variance


@kernel()
def learn(
    state: Floats, ones: float, zeros: float, phi: float,
    minute: int, next_minute: int, unsettled: bool,
) -> bool:  # fmt: skip
    """Take a minute's counts, with the cycles divided out, and the longer blocks that it ends.

    Says whether any scale has learnt from them.
    """
    tail, clip = tail_of(state), _CLIP_WHILE_UNSETTLED if unsettled else _CLIP
    has_learnt, scale = False, 0
    while scale < SCALES:
        if scales.would_contrast(tail, scale, ones, zeros):
            expected = phi + bursts(tail)
            for swing in range(SWINGS):
                spread = allowance(state, swing) * _SHAPES[1 + swing, scale]
                expected += spread * ones * zeros / (ones + zeros)
            scales.contrast(tail, scale, ones, zeros, phi + bursts(tail), clip * expected)
            has_learnt = True
        scales.add(tail, scale, ones, zeros)
        if not scales.ends(scale, minute, next_minute):
            break
        ones, zeros = scales.take(tail, scale)
        scale += 1
    # `scale` is now the longest whose block has ended.
    if has_learnt and scale >= (_HOURLY if tail[BLOCKS] > _SETTLED_BLOCKS else 1):
        _fit(state, phi)
    return has_learnt


@kernel()
def _fit(state: Floats, phi: float) -> None:
    """A few sweeps of coordinate descent from the last fit, which is nearly right already."""
    tail = tail_of(state)
    for _ in range(_SWEEPS):
        for part in range(PARTS):
            if part > 0 and not is_visible(state, part - 1):
                tail[FITTED + part] = 0
                continue
            slope = curvature = 0.0
            for scale in range(SCALES):
                freedom = scales.freedom(tail, scale)
                if freedom == 0:
                    continue
                seen = phi * contrasts.credible(scales.chi_square(tail, scale) / phi, freedom)
                fitted = phi
                for other in range(PARTS):
                    fitted += tail[FITTED + other] * _term(tail, other, scale)
                # A mean χ²'s standard error is in proportion to its size.
                weight = freedom / ((fitted + seen) * (fitted + seen))
                term = _term(tail, part, scale)
                slope += weight * term * (seen - fitted)
                curvature += weight * term * term
            value = float(tail[FITTED + part])
            spread = _PRIOR_SPREAD[part] + value
            prior = 0.5 / (spread * spread)
            value += (slope - prior * value) / (curvature + prior)
            tail[FITTED + part] = max(min(value, _GREATEST_VARIANCE) if part else value, 0.0)


@kernel(inline="always")
def _term(tail: Tail, part: int, scale: int) -> float:
    return float(_SHAPES[part, scale]) * (scales.information(tail, scale) if part else 1.0)
