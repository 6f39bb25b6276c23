"""The slots of a stream's shift detector: one row of float64, all zeros when fresh.

This is a stored format. Times, and the counts that alerts report, are exact up to 2^53.
"""

SHIFTS = 12
ANCHORS = 4

# Kept across alerts.
LAST_TIME_MS = 0
PREVIOUS_ONES = 1  # The last step with more than one observation.
PREVIOUS_SIZE = 2
PAIRS = 3  # How many pairs of such steps have been compared.
PAIR_WEIGHT = 4  # How much they told; a pair with many of both outcomes weighs 1.
EXTRA_DISPERSION = 5  # Their weighted mean of χ² − 1.
TYPICAL_SIZE = 6  # Their weighted mean size.

# Zeroed at each alert.
ONES = 7  # Since the last alert.
SIZE = 8
EVIDENCE = 9  # SHIFTS slots, the upward ones first, each side smallest first. Alerts at a sum of 1.
# ANCHORS slots each. An anchor is a candidate onset: a step's time, and ONES and SIZE before it.
ANCHOR_TIME_MS = EVIDENCE + SHIFTS
ANCHOR_ONES = ANCHOR_TIME_MS + ANCHORS
ANCHOR_SIZE = ANCHOR_ONES + ANCHORS
PLAIN_SLOTS = ANCHOR_SIZE + ANCHORS

# The rest exist only with a season. These are zeroed at each alert.
LEVEL_ONES = PLAIN_SLOTS  # Counts since the last alert, with the cycle divided out.
LEVEL_ZEROS = LEVEL_ONES + 1
CYCLE_ONES = LEVEL_ONES + 2  # How many of ONES the cycle accounts for; may be negative.
ANCHOR_CYCLE_ONES = LEVEL_ONES + 3  # ANCHORS slots: CYCLE_ONES before each anchor.
HOUR_ONES = ANCHOR_CYCLE_ONES + ANCHORS  # The open hour's counts, not yet in the profile.
HOUR_ZEROS = HOUR_ONES + 1

# Kept across alerts. Hours count from 1970.
STAGE = HOUR_ONES + 2  # FRESH, LEARNING or LEARNT.
FIRST_HOUR = STAGE + 1  # When learning began.
OPEN_HOUR = STAGE + 2
ALERT_AGE_HOURS = STAGE + 3  # From FIRST_HOUR to an alert that may prove to recur; 0 for none.
PROFILE_ONES = STAGE + 4  # The sums of PROFILE.
PROFILE_ZEROS = STAGE + 5
PROFILE = STAGE + 6  # For each hour of the cycle: ones, then zeros, with the level divided out.

FRESH, LEARNING, LEARNT = range(3)
