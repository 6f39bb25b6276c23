"""Tells a feed's ordinary lateness from a backfill.

Lateness can depend on the outcome, so to leave late records out of the detectors would bias them.
Where delay is steady, records have the right θ in the order of their arrival, and so they are taken
in that order. A backfill tells of the past, and taken now it would be a false change.

Lateness is sorted into bands, each twice as late as the one before. A band is ordinary once records
have come that late in several spells, for as long as no more come than usually do.
"""

import numpy as np

from worker.config.durations import DAY_MS, MINUTE_MS
from worker.engine.tallies import N0, N1, TIME_MS, Rows
from worker.kernels.arrays import Bools, Ints

VERSION = 2

# Records this little late, or this fresh by the wall clock, tell of the present.
_PRESENT_MS = 5 * MINUTE_MS
_BANDS = 32
# A spell is this share of its band's least lateness.
_SPELL_SHARE = 1 / 8
_SPELLS_TO_BE_ORDINARY = 4
# A band is forgotten after this many spells without a record, and a day and a half at the least.
_MEMORY_SPELLS, _LEAST_MEMORY_MS = 32, 3 * DAY_MS // 2
# A spell may bring this many times the usual observations, and some more for chance.
_MOST_TIMES_USUAL, _CHANCE_OBSERVATIONS = 4, 20

# A row of `bands`.
_SPELL_FROM_MS, _SPELLS, _IN_SPELL, _ALLOWED, _USUAL = range(5)


class Lateness:
    def __init__(self) -> None:
        self.bands = np.zeros((_BANDS, 5), np.int64)
        # Event time that has passed, or wall time where that is more, as when all records are late.
        self.elapsed_ms = 0

    @property
    def usual_ms(self) -> int:
        """How late records ordinarily come, where that is more than some minutes."""
        is_recent = self.elapsed_ms - self.bands[:, _SPELL_FROM_MS] <= _MEMORY_MS
        ordinary = np.flatnonzero(is_recent & (self.bands[:, _SPELLS] >= _SPELLS_TO_BE_ORDINARY))
        return _PRESENT_MS << int(ordinary[-1]) + 1 if len(ordinary) else 0

    def are_ordinary(self, rows: Rows, late_by_ms: Ints, before_shift: Bools, now_ms: int) -> Bools:
        """Learns from these late rows, too. Those `before_shift` never tell of the present."""
        is_fresh = (late_by_ms < _PRESENT_MS) | (rows[:, TIME_MS] > now_ms - _PRESENT_MS)
        ordinary: Bools = is_fresh & ~before_shift
        others = np.flatnonzero(~ordinary & (late_by_ms >= _PRESENT_MS))
        bands = np.log2(late_by_ms[others] / _PRESENT_MS).astype(np.int64).clip(max=_BANDS - 1)
        for band in np.unique(bands).tolist():
            members = others[bands == band]
            ordinary[members] = self._admits(band, int(rows[members, N1 : N0 + 1].sum()))
        return ordinary

    def _admits(self, band: int, observations: int) -> bool:
        state = self.bands[band]
        since_ms = self.elapsed_ms - state[_SPELL_FROM_MS]
        if since_ms > _MEMORY_MS[band]:
            state[:] = 0
        if since_ms >= _SPELL_MS[band] or not state[_SPELLS]:
            # The most that a recent spell has brought. One backfill raises it only so far.
            last = state[_IN_SPELL]
            if state[_SPELLS] > 1:
                last = min(last, _MOST_TIMES_USUAL * state[_USUAL] + _CHANCE_OBSERVATIONS)
            state[_USUAL] = max(last, state[_USUAL] * 9 // 10)
            # In a backlog, several spells' worth may come at once.
            spells = min(max(since_ms // _SPELL_MS[band], 1), 8)
            state[_ALLOWED] = spells * _MOST_TIMES_USUAL * state[_USUAL] + _CHANCE_OBSERVATIONS
            state[_SPELL_FROM_MS], state[_IN_SPELL] = self.elapsed_ms, 0
            state[_SPELLS] += 1
        state[_IN_SPELL] += observations
        is_recurring = state[_SPELLS] >= _SPELLS_TO_BE_ORDINARY
        return bool(is_recurring and state[_IN_SPELL] <= state[_ALLOWED])


_SPELL_MS = (_PRESENT_MS * _SPELL_SHARE * 2.0 ** np.arange(_BANDS)).astype(np.int64)
_MEMORY_MS = np.maximum(_MEMORY_SPELLS * _SPELL_MS, _LEAST_MEMORY_MS)
