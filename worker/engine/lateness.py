"""Tells a feed's ordinary lateness from a backfill.

Lateness can depend on the outcome, so to leave late records out of the detectors would bias them.
Where delay is steady, records have the right θ in the order of their arrival, and so they are taken
in that order. A backfill tells of the past, and taken now it would be a false change.

Lateness is sorted into bands, each twice as late as the one before. A band is ordinary once records
have come that late in several spells, for as long as no more come than usually do.

`OutcomeLag` measures the dependence itself, for where the order of arrival is not kept: at the
start of a feed, and in a backlog or a file.
"""

from math import sqrt

import numpy as np

from worker.config.time.durations import DAY_MS, MINUTE_MS, SECOND_MS
from worker.config.watch_settings import TICK_MS
from worker.engine.tallies import N0, N1, TIME_MS, Rows
from worker.kernels.arrays import Bools, Bytes, Floats, Ints
from worker.kernels.byte_access import read_only
from worker.kernels.jit import kernel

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

# Nearly all of the slower outcome has come after this many times the lag.
LAGS_TO_COMPLETE = 8
# Lateness up to this many times the lag is ordinary without having to recur.
_LAGS_EXPECTED = 3
# Of each piece of input, only this many records are looked at, which keeps the cost near nothing.
_SAMPLED_RECORDS = 4096
_LEAST_PAIRS, _MEMORY_PAIRS = 16, 20_000
# A mean time is that of this many records.
_TIMES_AVERAGED = 32
# Two pairs share each record of the rarer outcome, so this is about 3 true standard errors.
_LAG_STANDARD_ERRORS = 4.0
# Over the pairs: their number, the sums of their lags and of the squares, and the sum of the steps
# back in time.
_PAIRS, _LAGS, _SQUARES, _BACKWARDS = range(4)
# The mean time of the first records and of the latest pairs; how many the first is of; the last.
_FIRST_MS, _RECENT_MS, _FIRST_COUNT, _LAST_MS, _LAST_OUTCOME = range(4, 9)


class Lateness:
    def __init__(self) -> None:
        self.bands = np.zeros((_BANDS, 5), np.int64)
        # Event time that has passed, or wall time where that is more, as when all records are late.
        self.elapsed_ms = 0
        # How far the last tallies moved it. A band is not forgotten within one stride.
        self._stride_ms = 0

    def move_on(self, stride_ms: int) -> None:
        self.elapsed_ms += stride_ms
        self._stride_ms = stride_ms

    @property
    def usual_ms(self) -> int:
        """How late records ordinarily come, where that is more than some minutes."""
        is_recent = self.elapsed_ms - self.bands[:, _SPELL_FROM_MS] <= _MEMORY_MS
        ordinary = np.flatnonzero(is_recent & (self.bands[:, _SPELLS] >= _SPELLS_TO_BE_ORDINARY))
        return _PRESENT_MS << int(ordinary[-1]) + 1 if len(ordinary) else 0

    def are_ordinary(
        self, rows: Rows, late_by_ms: Ints, before_shift: Bools, now_ms: int, lag_ms: int
    ) -> Bools:
        """Learns from these late rows, too. Those `before_shift` never tell of the present."""
        is_fresh = (late_by_ms < _PRESENT_MS) | (rows[:, TIME_MS] > now_ms - _PRESENT_MS)
        ordinary: Bools = is_fresh & ~before_shift
        others = np.flatnonzero(~ordinary & (late_by_ms >= _PRESENT_MS))
        bands = np.log2(late_by_ms[others] / _PRESENT_MS).astype(np.int64).clip(max=_BANDS - 1)
        for band in np.unique(bands).tolist():
            members = others[bands == band]
            is_expected = _PRESENT_MS << band < _LAGS_EXPECTED * abs(lag_ms)
            observations = int(rows[members, N1 : N0 + 1].sum())
            ordinary[members] = self._admits(band, observations, is_expected)
        return ordinary

    def arrivals_ms(self, dated_ms: Ints, lag_ms: int) -> Ints:
        """When late rows of these dates are taken to have come, relative to the stride's end.

        Most came early in a long stride. They are in no order, but always in the same one.
        """
        ticks = max(min(self._stride_ms, 2 * abs(lag_ms)) // TICK_MS, 1)
        mixed = dated_ms.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(24)
        return (mixed.astype(np.int64) % ticks - self._stride_ms // TICK_MS) * TICK_MS

    def _admits(self, band: int, observations: int, is_expected: bool) -> bool:
        state = self.bands[band]
        since_ms = self.elapsed_ms - state[_SPELL_FROM_MS]
        if since_ms - self._stride_ms > _MEMORY_MS[band]:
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
        if state[_SPELLS] < _SPELLS_TO_BE_ORDINARY:
            return is_expected
        return bool(state[_IN_SPELL] <= state[_ALLOWED])


_SPELL_MS = (_PRESENT_MS * _SPELL_SHARE * 2.0 ** np.arange(_BANDS)).astype(np.int64)
_MEMORY_MS = np.maximum(_MEMORY_SPELLS * _SPELL_MS, _LEAST_MEMORY_MS)


class OutcomeLag:
    """How much later ones arrive than zeros, from neighbours in the input whose outcomes differ.

    They arrived together, so the one is older than the zero by the lag, on average. Neither a trend
    in θ nor the pace of reading enters that.
    """

    def __init__(self) -> None:
        self._sums = np.append(np.zeros(_LAST_OUTCOME), -1)

    def observe(self, times_ms: Ints, ones: Ints, verdicts: Bytes) -> None:
        """Take records in order. `ones` is empty where records are counts, which tell nothing."""
        if len(ones) > _SAMPLED_RECORDS:
            self._sums[_LAST_OUTCOME] = -1
        last = slice(-_SAMPLED_RECORDS, None)
        times_ms, ones = read_only(times_ms[last], np.int64), read_only(ones[last], np.int64)
        _add_pairs(times_ms, ones, verdicts[last], self._sums)

    @property
    def ms(self) -> int | None:
        """Negative where zeros are the later. 0 unless proved, and None until it can be told."""
        pairs, lags_ms, squares, backwards_ms, first_ms, recent_ms, *_ = self._sums.tolist()
        if pairs < _LEAST_PAIRS:
            return None
        mean_ms = lags_ms / pairs
        deviation_ms = sqrt(max(squares / pairs - mean_ms**2, 0))
        # Shuffled input does not move on in time, and there a rise of θ would look like a lag.
        if recent_ms - first_ms < deviation_ms:
            return None
        is_proved = abs(mean_ms) > _LAG_STANDARD_ERRORS * deviation_ms / sqrt(pairs)
        # In ordered input, a quick retry after each failure would look like a lag.
        is_disordered = 4 * backwards_ms > abs(lags_ms)
        return round(mean_ms) if is_proved and is_disordered and abs(mean_ms) > SECOND_MS else 0


@kernel()
def _add_pairs(times_ms: Ints, ones: Ints, verdicts: Bytes, sums: Floats) -> None:
    last_ms, last_outcome = sums[_LAST_MS], sums[_LAST_OUTCOME]
    for i in range(len(ones)):
        if verdicts[i]:
            continue
        if ones[i] != last_outcome and last_outcome >= 0:
            step_ms = times_ms[i] - last_ms
            sums[_PAIRS] += 1
            sums[_LAGS] += -step_ms if ones[i] else step_ms
            sums[_SQUARES] += step_ms * step_ms
            sums[_BACKWARDS] += max(-step_ms, 0.0)
            averaged = min(sums[_PAIRS], _TIMES_AVERAGED)
            sums[_RECENT_MS] += (times_ms[i] - sums[_RECENT_MS]) / averaged
        if sums[_FIRST_COUNT] < _TIMES_AVERAGED:
            sums[_FIRST_COUNT] += 1
            sums[_FIRST_MS] += (times_ms[i] - sums[_FIRST_MS]) / sums[_FIRST_COUNT]
        last_ms, last_outcome = times_ms[i], ones[i]
    sums[_LAST_MS], sums[_LAST_OUTCOME] = last_ms, last_outcome
    if sums[_PAIRS] > _MEMORY_PAIRS:
        for at in range(_FIRST_MS):
            sums[at] /= 2
