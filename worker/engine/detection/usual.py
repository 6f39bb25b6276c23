"""The band of what is usual for streams over some periods: their levels, cycles and noise."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from worker.config.time.durations import DAY_MS
from worker.engine.estimates import Alert, Shift
from worker.kernels.arrays import Floats, Ints
from worker.model.shift import band
from worker.model.shift.band import Band
from worker.model.shift.parameters import STAKE_PER_MS
from worker.model.shift.slots import EXPOSURE, ONES, SIZE

# A new level is usual once it has lasted this long, so an incident stands out from the band.
_LASTING_MS = DAY_MS


@dataclass(frozen=True)
class DetectorRows:
    """It is `estimates.Usual`, and copies nothing until a band is asked for.

    `states` is the table's own column, so a band may be a moment newer than the estimates. A table
    that drops or adds streams never moves a row within an array.
    """

    states: Floats
    parameters: Floats
    # For each row of the estimates: its row of `states`, and its counts since its last shift.
    streams: Ints
    since_shift: Ints

    def band(
        self, names: Sequence[str], alerts: Iterable[Alert],
        rows: Ints, starts_ms: Ints, ends_ms: Ints, sizes: Ints,
    ) -> Band:  # fmt: skip
        shifts = defaultdict(list)
        for alert in sorted(alerts, key=attrgetter("time_ms")):
            if isinstance(alert, Shift):
                shifts[alert.stream].append(alert)
        wanted, places = np.unique(rows, return_inverse=True)
        states = self.states[self.streams[wanted]]
        odds = _present_odds(states, self.since_shift[wanted])[places]
        periods = np.split(np.argsort(places, kind="stable"), np.bincount(places).cumsum())
        for place, row in enumerate(wanted.tolist()):
            if own_shifts := shifts.get(names[row]):
                own = periods[place]
                odds[own] = self._odds_at(states[[place]], own_shifts, odds[own[0]], starts_ms[own])
        odds *= band.mean_factors(states, self.parameters, places, starts_ms, ends_ms)
        expected = odds / (1 + odds)
        return band.around(states, self.parameters, places, expected, sizes, ends_ms - starts_ms)

    def _odds_at(
        self, state: Floats, shifts: list[Shift], present_odds: float, times_ms: Ints
    ) -> Floats:
        """Those of the latest level that had lasted by then, or else of the first."""
        onsets_ms, alerts_ms = np.array([(each.onset_ms, each.time_ms) for each in shifts]).T
        only_row = np.zeros(len(shifts), np.int64)
        factors = band.mean_factors(state, self.parameters, only_row, onsets_ms, alerts_ms)
        first, *later = *map(_odds_before, shifts, factors), present_odds
        usual_from_ms = alerts_ms + (_LASTING_MS if self.parameters[STAKE_PER_MS] else 0)
        lasts = np.append(usual_from_ms[:-1] < onsets_ms[1:], True) & ~np.isnan(later)
        levels = np.append(first, np.array(later)[lasts])
        odds: Floats = levels[usual_from_ms[lasts].searchsorted(times_ms, "right")]
        return odds


def _present_odds(states: Floats, since_shift: Ints) -> Floats:
    """With the cycles taken out. NaN with no observation since the last shift."""
    n1, n0 = since_shift.clip(0).T
    odds: Floats = np.where(n1 + n0 > 0, (n1 + 0.5) / (n0 + 0.5), np.nan)
    # A habit starts a new baseline with no alert, which may then be that of the habit alone.
    is_whole = (2 * states[:, SIZE] > n1 + n0) & (states[:, EXPOSURE] > 0)
    ones, size, exposure = states[:, [ONES, SIZE, EXPOSURE]][is_whole].T
    odds[is_whole] = (ones + 0.5) / (size - ones + 0.5) * size / exposure
    return odds


def _odds_before(shift: Shift, factor: float) -> float:
    if shift.expected and shift.expected < 1:
        return shift.expected / (1 - shift.expected) / factor
    return (shift.before[0] + 0.5) / (shift.before[1] + 0.5)
