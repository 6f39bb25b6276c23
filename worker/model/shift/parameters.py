"""The detector's settings, as one row of float64 that its kernels read."""

from math import exp, log1p
from typing import Literal

import numpy as np

from worker.kernels.arrays import Floats
from worker.model.shift.slots import ANCHORS, SHIFTS

MINUTE_MS = 60_000
DEFAULT_BUDGET_MS = 365 * 24 * 60 * MINUTE_MS
DEFAULT_BUDGET_STEPS = 1000
# However loose the budget and however long the gap, an alert takes evidence of this many to one.
LEAST_BUDGET_STEPS = 20

STAKE_PER_MS, LEAST_STAKE, GREATEST_STAKE, MIN_SHIFT = range(4)
FIXED_DISPERSION = 4  # 0 where it is learnt.
WINDOW_MS = 5
DAILY_USE, WEEKLY_USE = 6, 7
IGNORED, AS_PROVEN, IN_FULL = range(3)
# −ln(stake) for steps a minute apart, and at its least.
MINUTE_STRICTNESS, LEAST_STRICTNESS = 8, 9
# How much later ones are reported than zeros, on average, and the first time that this bears on.
LAG_MS, LAG_FROM_MS = 10, 11
# SHIFTS slots each.
ODDS_RATIOS = 12
DIRECTIONS = ODDS_RATIOS + SHIFTS
STAKE_SHARES = DIRECTIONS + SHIFTS
IS_SUDDEN = STAKE_SHARES + SHIFTS
# ANCHORS slots.
MARGINS = IS_SUDDEN + SHIFTS

SIDE = SHIFTS // 2
# In log-odds.
_LEAST_SHIFT, _GREATEST_SHIFT = 0.01, 2.8
# Shares of the stake, smallest shift first. A large shift is found soon on a small share.
_SHARES = np.array([3, 4, 4, 4, 2, 1] * 2) / 36
_IS_SUDDEN = [0, 1, 1, 1, 1, 1] * 2
_USES = {
    "auto": (AS_PROVEN, AS_PROVEN),
    "none": (IGNORED, IGNORED),
    "1d": (IN_FULL, IGNORED),
    "1w": (IN_FULL, IN_FULL),
}


def parameters(
    false_alarm_every_ms: int | None = None,
    min_shift: float = 0.1,
    season: Literal["auto", "none", "1d", "1w"] = "auto",
    budget_steps: int | None = None,
    dispersion: float | None = None,
    window_ms: float = np.inf,
) -> Floats:
    """`budget_steps` is for steps with no real times, which have no time scales and no cycles.

    `window_ms` is the span that `noise.window_dispersion` is for.
    """
    if budget_steps is not None:
        stakes = [0.0, *[1 / max(budget_steps, LEAST_BUDGET_STEPS)] * 2]
    elif false_alarm_every_ms is None:
        stakes = [1 / DEFAULT_BUDGET_MS, 0.0, 1 / DEFAULT_BUDGET_STEPS]
    else:
        stakes = [1 / false_alarm_every_ms, 0.0, 1 / LEAST_BUDGET_STEPS]
    # Evidence for a shift grows once θ has moved by half of it: here, 3/4 of `min_shift`.
    least = max(1.5 * log1p(min_shift), _LEAST_SHIFT)
    # Rounded, so that the last bit of a machine's own exp does not matter.
    odds_ratios = [round(exp(shift), 6) for shift in np.geomspace(least, _GREATEST_SHIFT, SIDE)]
    # The least margin is under that half, so that an anchor lasts as long as any evidence does.
    margins = np.geomspace(least / 2.5, 0.8, ANCHORS - 1).round(6)
    strictness = -np.log([max(stakes[0] * MINUTE_MS, stakes[1]), stakes[2]]).round(6)
    scalars = [*stakes, min_shift, dispersion or 0.0, window_ms, *_USES[season], *strictness, 0, 0]
    directions = np.repeat([1, -1], SIDE)
    return np.hstack([scalars, odds_ratios * 2, directions, _SHARES, _IS_SUDDEN, margins, 0.0])
