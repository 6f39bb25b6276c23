"""The band of what is usual for a stream over some periods: its level, cycles and noise."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from worker.config.durations import DAY_MS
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

    def band(self, row: int, edges_ms: Ints, sizes: Ints, alerts: Iterable[Alert]) -> Band:
        state = self.states[self.streams[row]].copy()
        shifts = [alert for alert in alerts if isinstance(alert, Shift)]
        shifts.sort(key=lambda shift: shift.time_ms)
        odds = np.append(self._odds_before(state, shifts), self._odds(state, row))
        # Level i + 1 begins with shift i, and is passed over unless it lasts.
        lasting_ms = _LASTING_MS if self.parameters[STAKE_PER_MS] else 0
        usual_from_ms = np.array([shift.time_ms + lasting_ms for shift in shifts], np.int64)
        ends_ms = np.array([*(shift.onset_ms for shift in shifts), np.iinfo(np.int64).max])[1:]
        lasting = np.flatnonzero((usual_from_ms < ends_ms) & ~np.isnan(odds[1:]))
        latest = usual_from_ms[lasting].searchsorted(edges_ms[:-1], "right")
        odds = np.append(odds[0], odds[lasting + 1])[latest]
        odds *= band.mean_factors(state, self.parameters, edges_ms[:-1], edges_ms[1:])
        return band.around(state, self.parameters, odds / (1 + odds), sizes, np.diff(edges_ms))

    def _odds(self, state: Floats, row: int) -> float:
        """Since the last shift, with the cycles taken out. NaN before any observation."""
        n1, n0 = self.since_shift[row].tolist()
        # A habit starts a new baseline with no alert, which may then be that of the habit alone.
        if 2 * state[SIZE] > n1 + n0 and state[EXPOSURE] > 0:
            odds = (state[ONES] + 0.5) / (state[SIZE] - state[ONES] + 0.5)
            return float(odds * state[SIZE] / state[EXPOSURE])
        return (n1 + 0.5) / (n0 + 0.5) if min(n1, n0) >= 0 and n1 + n0 else np.nan

    def _odds_before(self, state: Floats, shifts: list[Shift]) -> Floats:
        spans_ms = np.array([(s.onset_ms, s.time_ms) for s in shifts], np.int64).reshape(-1, 2)
        factors = band.mean_factors(state, self.parameters, spans_ms[:, 0], spans_ms[:, 1])
        return np.array(
            [
                shift.expected / (1 - shift.expected) / factor
                if shift.expected and shift.expected < 1
                else (shift.before[0] + 0.5) / (shift.before[1] + 0.5)
                for shift, factor in zip(shifts, factors, strict=True)
            ]
        )
