"""The slots of a stream's shift detector: one row of float64, all zeros when fresh.

This is a stored format. Times, and the counts that alerts report, are exact up to 2^53. What every
step touches comes first, to keep it in few cache lines. The row's tail is read as float32, and
holds what is learnt slowly.
"""

import numpy as np
from numpy.typing import NDArray

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel

SHIFTS = 12
ANCHORS = 4
SWINGS = 3
SCALES = 5

LAST_TIME_MS = 0
# A block is the steps of one minute of the clock or, in a thin stream, of longer.
BLOCK_LAST_MS = 1  # The open block's last millisecond, which is never 0 once there is a block.
BLOCK_ONES = 2
BLOCK_SIZE = 3
# Worked out as a block opens.
FACTOR = 4  # What the cycles multiply the odds by.
BURSTS = 5  # What bursts that outlast a step add to φ.
DRIFT_PER_MS = 6  # How fast the forecast's variance grows with no data.
CAUTION = 7  # How much a φ that is poorly known is raised; more for a stricter budget.
WINDOW_DISPERSION = 8  # Over the first window, when a scale last learnt; 0 before that.

# From here to BASELINE_END is zeroed at each alert.
ONES = 9  # Since the last alert.
SIZE = 10
EXPOSURE = 11  # The sum of FACTOR over those observations.
RECENT_ONES = 12  # The forecast of θ, as counts that would tell as much.
RECENT_SIZE = 13
# SHIFTS slots each, the upward ones first, each side smallest first.
EVIDENCE = 14  # Alerts at a sum of 1.
ABSORBED = EVIDENCE + SHIFTS  # The share of the shift that the forecast would have followed.
# ANCHORS slots each. An anchor is a candidate onset: a step's time, and the sums before it.
ANCHOR_TIME_MS = ABSORBED + SHIFTS
ANCHOR_ONES = ANCHOR_TIME_MS + ANCHORS
ANCHOR_SIZE = ANCHOR_ONES + ANCHORS
ANCHOR_EXPOSURE = ANCHOR_SIZE + ANCHORS
PARTS = 1 + SWINGS
PAIRS_OF_PARTS = PARTS * PARTS
MEANS = ANCHOR_EXPOSURE + ANCHORS  # PARTS slots, in log-odds: the level, then each swing.
COVARIANCES = MEANS + PARTS  # PARTS rows of PARTS, over φ. All 0 until there is a level.
BASELINE_END = COVARIANCES + PAIRS_OF_PARTS

# The last two steps of more than one observation, each as ones and then size.
LAST_STEP = BASELINE_END
STEP_BEFORE = LAST_STEP + 2
TRIPLES = LAST_STEP + 4  # How many runs of three such steps have been compared.
TRIPLE_WEIGHT = LAST_STEP + 5  # How much they told; one with many of both outcomes weighs 1.
TRIPLE_CHI_SQUARE = LAST_STEP + 6  # Their weighted mean χ².
TRIPLE_SIZE = LAST_STEP + 7  # The weighted mean size of their steps.
TRIPLE_SIZE_VARIANCE = LAST_STEP + 8
TRIPLE_COVARIANCE = LAST_STEP + 9  # Of size and χ².

PACE = LAST_STEP + 10  # The mean of ln(minutes from one block to the next).
EARLIER_SIZE = LAST_STEP + 11  # The observations of earlier baselines.
TAIL = LAST_STEP + 12

# The tail. For each time scale: the blocks so far in the open longer one, with the cycles divided
# out; then the contrasts' number and weight, their mean χ², and their blocks' mean n θ (1 − θ).
SCALE_ONES, SCALE_ZEROS, SCALE_COUNT, SCALE_WEIGHT, SCALE_CHI_SQUARE, SCALE_INFORMATION = range(6)
SCALE_SLOTS = 6
# What explains those: the bursts' addition to φ, then each swing's variance in log-odds.
FITTED = SCALES * SCALE_SLOTS

# Each cycle has these slots. A period is an hour of the daily cycle, or a day of the weekly one.
PERIOD_ONES, PERIOD_ZEROS = 0, 1  # The open period's counts.
PERIOD_ALERTED = 2  # 1 if it has had an alert.
PERIODS = 3  # How many have closed.
REFERENCE_ODDS = 4  # The odds over about the last cycle, which the profile is relative to.
SEEN, ODD_UP, ODD_DOWN, ODD_TWICE = 5, 6, 7, 8  # A bit for each period of the cycle.
ODD_RUN = 9  # How many periods in a row have been outliers.
SCATTER = 10  # The variance of a period about the profile, beyond chance, in log-odds.
TRUST_SUMS = 11  # Σxy and Σx² for the profile's smooth part, then for the rest.
PROFILE = 15  # For each period of the cycle, in log-odds.
HOURS, DAYS = 24, 7
DAILY = FITTED + PARTS
WEEKLY = DAILY + PROFILE + HOURS

# Six remembered shifts: the day that each last came, the minute of that day, the change in
# log-odds, and on how many days it has come.
HABITS = WEEKLY + PROFILE + DAYS
HABIT_DAY, HABIT_MINUTE, HABIT_CHANGE, HABIT_SIGHTINGS = range(4)
HABIT_SLOTS = 4
HABITS_END = HABITS + 6 * HABIT_SLOTS

# What the cycles add to the log-odds in the middle of an hour, and how much more at its end than at
# its start; then that middle, in hours since 1970, which is never 0 once they are worked out.
HOUR_VALUE, HOUR_SLOPE, HOUR_MIDDLE = range(HABITS_END, HABITS_END + 3)

# The hours of the week.
WEEK_REFERENCE = HOUR_MIDDLE + 1  # The log-odds that the values are relative to.
WEEK_SCATTER = WEEK_REFERENCE + 1  # The variance of an hour about its value, chance included.
WEEK_REPEATS = WEEK_REFERENCE + 2  # How many hours have been compared with a value.
WEEK_ODD_RUN = WEEK_REFERENCE + 3  # How many in a row have been outliers.
WEEK_TRUST = WEEK_REFERENCE + 4  # From 0 to 1.
WEEK_PROFILES_SCATTER = WEEK_REFERENCE + 5  # As WEEK_SCATTER, but about the profiles.
WEEK_VALUES = WEEK_REFERENCE + 6  # A byte for each hour around the weekend, then of a midweek day.
WEEKEND_HOURS = 76

BLOCKS = WEEK_VALUES + (WEEKEND_HOURS + HOURS) // 4  # How many have closed, up to 2^24.
AGE_MINUTES = BLOCKS + 1  # Up to a week.
RATE = BLOCKS + 2  # Observations a minute, over about that long.
INHERITED = BLOCKS + 3  # Minutes for which format 1's evidence has been followed, or 0.
UNSETTLED_MINUTES = BLOCKS + 4  # How much longer to be wary of learning swings.
SPIKES = BLOCKS + 5  # How many lone steps have been far out.
SPIKE_EXCESS = BLOCKS + 6  # Their mean excess over the model's, less 1.
TAIL_END = BLOCKS + 7

STATE_SIZE = TAIL + (TAIL_END + 1) // 2

Tail = NDArray[np.float32]


@kernel(inline="always")
def tail_of(state: Floats) -> Tail:
    return state[TAIL:].view(np.float32)
