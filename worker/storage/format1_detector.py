"""Today's detector rows from those of format 1, which had no swings and an optional cycle.

The baseline, the evidence, the anchors, φ and a learnt cycle all carry over. The time scales were
never measured, so the stream is as cautious about them as a new one. Evidence that was gathering
is first followed to its end on the terms that it began on (`slots.INHERITED`).
"""

import numpy as np

from worker.kernels.arrays import Floats
from worker.model.shift import slots
from worker.model.shift.parameters import MINUTE_MS
from worker.model.shift.usual import profile

# Format 1's slots.
_LAST_TIME_MS, _PAIRS, _PAIR_WEIGHT, _EXTRA_DISPERSION, _TYPICAL_SIZE = 0, 3, 4, 5, 6
_ONES, _SIZE, _EVIDENCE, _ANCHOR_TIME_MS, _ANCHOR_SIZE, _PLAIN_END = 7, 8, 9, 21, 29, 33
_LEVEL_ONES, _LEVEL_ZEROS, _CYCLE_ONES, _ANCHOR_CYCLE_ONES = 33, 34, 35, 36
_STAGE, _FIRST_HOUR, _OPEN_HOUR, _PROFILE = 42, 43, 44, 48
_LEARNT = 2
_PRIOR_COUNT = 10.0


def convert(old: Floats) -> Floats:
    new = np.zeros((len(old), slots.STATE_SIZE))
    new[:, slots.LAST_TIME_MS] = old[:, _LAST_TIME_MS]
    new[:, slots.ONES], new[:, slots.SIZE] = old[:, _ONES], old[:, _SIZE]
    new[:, slots.EVIDENCE : slots.ABSORBED] = old[:, _EVIDENCE:_ANCHOR_TIME_MS]
    new[:, slots.ANCHOR_TIME_MS : slots.ANCHOR_EXPOSURE] = old[:, _ANCHOR_TIME_MS:_PLAIN_END]
    new[:, slots.EXPOSURE] = old[:, _SIZE]
    new[:, slots.ANCHOR_EXPOSURE : slots.MEANS] = old[:, _ANCHOR_SIZE:_PLAIN_END]
    new[:, slots.TRIPLES], new[:, slots.TRIPLE_WEIGHT] = old[:, _PAIRS], old[:, _PAIR_WEIGHT]
    new[:, slots.TRIPLE_CHI_SQUARE] = 1 + old[:, _EXTRA_DISPERSION]
    new[:, slots.TRIPLE_SIZE] = old[:, _TYPICAL_SIZE]
    # An empty block that has just ended, so that the next step works out the forecast.
    new[:, slots.BLOCK_LAST_MS] = old[:, _LAST_TIME_MS] // MINUTE_MS * MINUTE_MS - 1
    new[:, slots.FACTOR] = new[:, slots.TAIL :].view(np.float32)[:, slots.INHERITED] = 1
    if old.shape[1] > _PLAIN_END:
        for row in np.flatnonzero(old[:, _STAGE] == _LEARNT):
            _convert_exposure(old[row], new[row])
            _convert_profile(old[row], new[row])
    new[~old.any(axis=1)] = 0
    return new


def _convert_exposure(old: Floats, new: Floats) -> None:
    """Format 1 kept how many ones the cycle explained, which to first order is exposure."""
    level = (old[_LEVEL_ONES] + 0.5) / (old[_LEVEL_ONES] + old[_LEVEL_ZEROS] + 1)
    per_one = 1 / (level * (1 - level))
    new[slots.EXPOSURE] += max(per_one * old[_CYCLE_ONES], -0.9 * old[_SIZE])
    anchors = new[slots.ANCHOR_EXPOSURE : slots.MEANS]
    explained = old[_ANCHOR_CYCLE_ONES : _ANCHOR_CYCLE_ONES + slots.ANCHORS]
    anchors += np.maximum(per_one * explained, -0.9 * anchors)


def _convert_profile(old: Floats, new: Floats) -> None:
    """It had ones and zeros for each hour of a day, or of a week."""
    counts = old[_PROFILE:].reshape(-1, slots.HOURS, 2)
    odds = (counts[..., 0].sum() + 0.5) / (counts[..., 1].sum() + 0.5)
    level_odds = (old[_LEVEL_ONES] + 0.5) / (old[_LEVEL_ZEROS] + 0.5) if old[_SIZE] else odds
    age_hours = old[_OPEN_HOUR] - old[_FIRST_HOUR]
    tail = new[slots.TAIL :].view(np.float32)
    cycles = [(tail[slots.DAILY : slots.WEEKLY], counts.sum(axis=0), age_hours)]
    if len(counts) == slots.DAYS:
        cycles.append((tail[slots.WEEKLY : slots.HABITS], counts.sum(axis=1), age_hours // 24))
    for cycle, by_period, periods in cycles:
        prior = _PRIOR_COUNT * (1 + odds)
        values = np.log((by_period[:, 0] + prior) / (by_period[:, 1] * odds + prior))
        seen = np.flatnonzero(by_period.sum(axis=1))
        cycle[slots.PROFILE :] = values
        cycle[slots.SEEN], cycle[slots.PERIODS] = (1 << seen).sum(), periods
        cycle[slots.REFERENCE_ODDS], cycle[slots.SCATTER] = level_odds, profile.FIRST_SCATTER
        # It was used in full, so it starts out trusted.
        cycle[slots.TRUST_SUMS : slots.PROFILE] = 100
