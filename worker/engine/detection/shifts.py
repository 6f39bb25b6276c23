"""Shift alerts: each stream's steps through the model's detector, and what that has learnt."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from worker.config.watch_settings import WatchSettings
from worker.engine import totals
from worker.engine.detection.interface import Steps
from worker.engine.detection.usual import DetectorRows
from worker.engine.estimates import Shift
from worker.engine.incidents import alert_noise
from worker.engine.stream_table import Column
from worker.engine.tallies import N0, N1, NEVER_MS, STREAM, TIME_MS, Rows
from worker.kernels.arrays import Bools, Floats, Ints
from worker.kernels.jit import kernel
from worker.kernels.prefetch import prefetch
from worker.model.shift import detector, noise
from worker.model.shift.parameters import LAG_FROM_MS, LAG_MS, parameters
from worker.model.shift.slots import MEANS, STATE_SIZE

COLUMN = "shift_detector"
VERSION = 2

# A finding: STREAM, TIME_MS, the direction (up is positive), then the model's own numbers and
# the stream's noise.
_DIRECTION, _NUMBERS = 2, 3
_NOISE = _NUMBERS + detector.FOUND_SIZE
_FINDING_SIZE = _NOISE + alert_noise.SIZE
# With many streams, a step would mostly wait for its row to come from memory.
_ROWS_AHEAD, _SLOTS_A_LINE = 8, 8


@dataclass(frozen=True)
class LearntNoise:
    """A small copy of what some streams' detectors know. It is `estimates.Noise`."""

    # For each stream: over less than the first of `noise.SPANS_MS`, then from each of them.
    by_span: Floats
    learning: Bools

    @property
    def dispersion(self) -> Floats:
        """That of the longest spans, which is the largest."""
        return self.by_span[:, -1]

    def dispersion_over(self, streams: Ints, counts: Ints, span_ms: Ints | int) -> Floats:
        return self.by_span[streams, np.searchsorted(noise.SPANS_MS, span_ms, side="right")]


class ShiftDetector:
    def __init__(self, settings: WatchSettings, budget_steps: int | None) -> None:
        self._parameters = parameters(
            settings.false_alarm_every_ms,
            settings.min_shift,
            settings.season,
            budget_steps,
            settings.dispersion,
            settings.windows[0].length_ms if settings.windows else np.inf,
        )
        self.fresh_rows: Mapping[str, Column] = {COLUMN: np.zeros(STATE_SIZE)}

    def allow_for_lag(self, lag_ms: int, from_ms: int = NEVER_MS) -> None:
        """Ones are reported this much later than zeros, and steps from then on may show it."""
        self._parameters[[LAG_MS, LAG_FROM_MS]] = lag_ms, from_ms

    def find(self, columns: Mapping[str, Column], steps: Steps) -> Ints:
        findings, done = [np.empty((0, _FINDING_SIZE), np.int64)], 0
        while done < len(steps.rows):
            found = np.empty((256, _FINDING_SIZE), np.int64)
            done, count = _take_steps(
                columns[totals.COLUMN], columns[COLUMN], self._parameters, *steps, done, found
            )
            findings.append(found[:count])
        return np.concatenate(findings)

    def alert(self, stream: str, time_ms: int, *numbers: int) -> Shift:
        direction, onset_ms, before_n1, before_n0, after_n1, after_n0, expected, *_ = numbers
        before, after = (before_n1, before_n0), (after_n1, after_n0)
        return Shift(
            stream, time_ms, "up" if direction > 0 else "down", onset_ms, before, after,
            expected / detector.THETA_SCALE,
        )  # fmt: skip

    def noise(self, states: Floats, streams: Ints) -> LearntNoise:
        """Of these rows of the column. It is asked for every stream about once a second."""
        by_span = np.empty((len(streams), len(noise.SPANS_MS) + 1))
        learning = np.empty(len(streams), np.bool_)
        noise.describe(states, self._parameters, np.ascontiguousarray(streams), by_span, learning)
        return LearntNoise(by_span, learning)

    def usual(self, states: Floats, streams: Ints, since_shift: Ints) -> DetectorRows:
        return DetectorRows(states, self._parameters, streams, since_shift)

    def accept(self, state: Floats, shift: Shift) -> None:
        """An earlier release has published this shift, which the steps that `state` has since
        taken did not raise. Take it as known, so that it is not raised again."""
        detector.restart(state)


@kernel()
def _take_steps(
    totals_rows: Ints, states: Floats, parameters: Floats,
    rows: Rows, dispersions: Floats, first_row: int, found: Ints,
) -> tuple[int, int]:  # fmt: skip
    """Stops when `found` is full. Gives the row to go on from, and the number of findings."""
    count = 0
    for row in range(first_row, len(rows)):
        if count == len(found):
            return row, count
        if row + _ROWS_AHEAD < len(rows):
            coming = rows[row + _ROWS_AHEAD, STREAM]
            if coming != rows[row + _ROWS_AHEAD - 1, STREAM]:
                prefetch(totals_rows[coming], totals.PASSED)
                prefetch(totals_rows[coming], totals.LAST_STEP_SIZE)
                for slot in range(0, MEANS + _SLOTS_A_LINE, _SLOTS_A_LINE):
                    prefetch(states[coming], slot)
        stream, n1, n0 = rows[row, STREAM], rows[row, N1], rows[row, N0]
        totals_row, state = totals_rows[stream], states[stream]
        time_ms = totals.note_step(totals_row, rows[row, TIME_MS], n1, n0)
        rows[row, TIME_MS], direction = time_ms, 0
        if time_ms == totals.last_shift_ms(totals_row):
            # The rest of a tick that alerted during a pause in the input.
            detector.absorb(state, n1, n0)
            totals.add_pair(totals_row, totals.UP_TO_SHIFT, n1, n0)
        else:
            direction = detector.step(state, parameters, time_ms, n1, n0, found[count][_NUMBERS:])
        if direction:
            totals.note_shift(totals_row, time_ms, direction)
            found[count, STREAM], found[count, TIME_MS] = stream, time_ms
            found[count, _DIRECTION] = direction
            alert_noise.note(state, parameters, found[count][_NOISE:])
            count += 1
        if len(dispersions):
            dispersions[row] = noise.window_dispersion(state, parameters)
    return len(rows), count
