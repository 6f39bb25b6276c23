"""Shift alerts: each stream's steps through the model's detector, and what that has learnt."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from worker.config.durations import DAY_MS, WEEK_MS
from worker.config.watch_settings import WatchSettings
from worker.engine import totals
from worker.engine.detection.interface import Steps
from worker.engine.estimates import Shift
from worker.engine.stream_table import Column
from worker.engine.tallies import N0, N1, STREAM, TIME_MS, Rows
from worker.kernels.arrays import Bools, Floats, Ints
from worker.kernels.jit import kernel
from worker.model.shift import detector

COLUMN = "shift_detector"
VERSION = 2

# A finding: STREAM, TIME_MS, the direction (up is positive), then the model's own numbers.
_DIRECTION, _NUMBERS, _FINDING_SIZE = 2, 3, 8


@dataclass(frozen=True)
class LearntNoise:
    """A small copy of what some streams' detectors know. It is `estimates.Noise`."""

    dispersion: Floats
    learning: Bools
    fixed_dispersion: float | None

    def dispersion_over(self, streams: Ints, counts: Ints, span_ms: Ints | int) -> Floats:
        return np.full(counts.shape[:-1], self.fixed_dispersion or 1.0)


class ShiftDetector:
    def __init__(self, settings: WatchSettings, budget_steps: int | None) -> None:
        season_ms = {"1d": DAY_MS, "1w": WEEK_MS}.get(settings.season, 0)
        self._settings = settings
        self._parameters = detector.parameters(
            settings.false_alarm_every_ms, settings.min_shift, season_ms, budget_steps
        )
        self.fresh_rows: Mapping[str, Column] = {COLUMN: np.zeros(detector.state_size(season_ms))}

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
        direction, onset_ms, before_n1, before_n0, after_n1, after_n0 = numbers
        before, after = (before_n1, before_n0), (after_n1, after_n0)
        return Shift(stream, time_ms, "up" if direction > 0 else "down", onset_ms, before, after)

    def noise(self, states: Floats, streams: Ints) -> LearntNoise:
        """Of these rows of the column. It is asked for every stream about once a second."""
        dispersion = detector.dispersion(states.take(streams, axis=0))
        return LearntNoise(dispersion, np.zeros(len(streams), np.bool_), self._settings.dispersion)

    def accept(self, state: Floats, shift: Shift) -> None:
        """An earlier release has published this shift, which the steps that `state` has since
        taken did not raise. Take it as known, so that it is not raised again."""
        state[7:33] = 0


def from_format_1(states: Floats, season_ms: int, totals_rows: Ints) -> Floats:
    """Today's rows for those of format 1, whose width depended on `season_ms`."""
    return states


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
            count += 1
        if len(dispersions):
            dispersions[row] = detector.dispersion_of(state)
    return len(rows), count
