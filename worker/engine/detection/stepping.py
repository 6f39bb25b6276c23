"""Steps each stream's shift detector and thresholds through closed ticks, in time order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from worker.config.watch_settings import WatchSettings
from worker.engine.detection.threshold import FIRING, judge
from worker.engine.estimates import Alert, Shift, Threshold
from worker.engine.tallies import N0, N1, STREAM, TIME_MS, Rows
from worker.engine.totals import (
    OPEN_FROM_MS,
    PASSED,
    SHIFT_DOWN_MS,
    SHIFT_UP_MS,
    UP_TO_SHIFT,
    add_pair,
    last_shift_ms,
)
from worker.engine.windows import ENDLESS, SUM0, SUM1, Ring, add_to_bucket
from worker.kernels.arrays import Floats, Ints
from worker.kernels.jit import kernel
from worker.model.shift import detector

# A finding: stream, time, kind, sign (up or firing is positive), then the kind's own numbers.
_KIND, _SIGN, _DETAIL, _FINDING_SIZE = 2, 3, 4, 9
_ABOVE, _BELOW, _SHIFT = range(3)


class Watched(NamedTuple):
    """The columns that a step changes. Without thresholds the last two have no width."""

    facts: Ints
    detectors: Floats
    sides: Ints
    # The first window again, fed by closed ticks alone so that a replay judges the same counts.
    judged: Ints


class Detector:
    def __init__(self, watch_settings: WatchSettings, budget_steps: int | None) -> None:
        self._watch_settings = watch_settings
        self._parameters = detector.parameters(
            watch_settings.false_alarm_every_ms,
            watch_settings.min_shift,
            watch_settings.season_ms,
            budget_steps,
        )
        self._limits = np.array([watch_settings.above or 0.0, watch_settings.below or 0.0])
        self.ring = (
            Ring.covering(watch_settings.windows[0].length_ms)
            if watch_settings.windows
            else ENDLESS
        )

    def run(self, watched: Watched, rows: Rows) -> Ints:
        """Step through `rows`, one for each stream and tick and in order. Gives the findings."""
        findings = [np.empty((0, _FINDING_SIZE), np.int64)]
        while len(rows):
            found = np.empty((256, _FINDING_SIZE), np.int64)
            done, count = _step_rows(
                *watched, self._parameters, self._limits, self.ring.bucket_ms, rows, found
            )
            findings.append(found[:count])
            rows = rows[done:]
        return np.concatenate(findings)

    def alerts(self, findings: Ints, names: Sequence[str]) -> list[Alert]:
        in_time_order = findings[np.argsort(findings[:, TIME_MS], kind="stable")]
        return [self._alert(names[finding[0]], *finding[1:]) for finding in in_time_order.tolist()]

    def _alert(self, stream: str, time_ms: int, kind: int, sign: int, *detail: int) -> Alert:
        if kind == _SHIFT:
            before, after = (detail[1], detail[2]), (detail[3], detail[4])
            return Shift(stream, time_ms, "up" if sign > 0 else "down", detail[0], before, after)
        return Threshold(
            stream,
            time_ms,
            "above" if kind == _ABOVE else "below",
            "firing" if sign > 0 else "resolved",
            float(self._limits[kind]),
            self._watch_settings.windows[0].name if self._watch_settings.windows else None,
            (detail[0], detail[1]),
        )


@kernel()
def _step_rows(
    facts: Ints,
    detectors: Floats,
    sides: Ints,
    judged: Ints,
    parameters: Floats,
    limits: Floats,
    bucket_ms: int,
    rows: Rows,
    found: Ints,
) -> tuple[int, int]:
    """Stops when `found` is full. Gives the number of rows done and of findings."""
    count = 0
    for row in range(len(rows)):
        if count + 3 > len(found):
            return row, count
        stream, time_ms = rows[row, STREAM], rows[row, TIME_MS]
        n1, n0 = rows[row, N1], rows[row, N0]
        totals_row, state = facts[stream], detectors[stream]
        add_pair(totals_row, PASSED, n1, n0)
        totals_row[OPEN_FROM_MS] = time_ms + 1

        sign = 0
        if time_ms == last_shift_ms(totals_row):
            # The rest of a tick that alerted during a pause in the input.
            detector.absorb(state, n1, n0)
            add_pair(totals_row, UP_TO_SHIFT, n1, n0)
        else:
            sign = detector.step(state, parameters, time_ms, n1, n0, found[count][_DETAIL:])
        if sign:
            totals_row[SHIFT_UP_MS if sign > 0 else SHIFT_DOWN_MS] = time_ms
            totals_row[UP_TO_SHIFT], totals_row[UP_TO_SHIFT + 1] = (
                totals_row[PASSED],
                totals_row[PASSED + 1],
            )
            count += _note(found[count], stream, time_ms, _SHIFT, sign)

        if not judged.shape[1]:
            continue
        ring = judged[stream]
        add_to_bucket(ring, time_ms // bucket_ms, n1, n0)
        ones, zeros = ring[SUM1], ring[SUM0]
        dispersion = detector.dispersion_of(state)
        for kind in range(2):
            side, limit = sides[stream, kind], limits[kind]
            if kind == _ABOVE:
                changed = limit > 0 and judge(side, limit, dispersion, ones, zeros, n1, n0)
            else:
                changed = limit > 0 and judge(side, 1 - limit, dispersion, zeros, ones, n0, n1)
            if changed:
                found[count, _DETAIL], found[count, _DETAIL + 1] = ones, zeros
                count += _note(found[count], stream, time_ms, kind, side[FIRING])
    return len(rows), count


@kernel()
def _note(finding: Ints, stream: int, time_ms: int, kind: int, sign: int) -> int:
    finding[STREAM], finding[TIME_MS], finding[_KIND], finding[_SIGN] = stream, time_ms, kind, sign
    return 1
