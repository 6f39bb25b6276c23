"""Runs the detectors over closed ticks, or tries them on ticks that are still open."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

import numpy as np

from worker.config.watch_settings import WatchSettings
from worker.engine import totals
from worker.engine.detection.interface import Detector, Steps
from worker.engine.detection.shifts import ShiftDetector
from worker.engine.detection.thresholds import ThresholdDetector
from worker.engine.estimates import Alert
from worker.engine.incidents.witness import Witness
from worker.engine.stream_table import Column, StreamTable
from worker.engine.tallies import NEVER_MS, STREAM, TIME_MS, Rows
from worker.kernels.arrays import Ints


class Detectors:
    def __init__(
        self, settings: WatchSettings, budget_steps: int | None, witness: Witness | None = None
    ) -> None:
        self._witness = witness
        self.shifts = ShiftDetector(settings, budget_steps)
        self.thresholds = ThresholdDetector(settings)
        self._in_order: Sequence[Detector] = self.shifts, self.thresholds
        self.fresh_rows = {**self.shifts.fresh_rows, **self.thresholds.fresh_rows}

    def run(self, table: StreamTable, rows: Rows, are_late: bool = False) -> list[Alert]:
        """Step through `rows`, one for each stream and time, in that order.

        `are_late` says that their times are those of their arrival, and not their records'.
        """
        if not len(rows):
            return []
        if self._witness:
            self._witness.before_steps(table, rows)
        steps = self._steps(rows)
        found = self._find(table.columns(), steps)
        if not are_late:
            shifts = found[0]
            table[totals.COLUMN][shifts[:, STREAM], totals.REGIME_FROM_MS] = shifts[:, TIME_MS]
        alerts = [
            detector.alert(table.names[stream], *numbers)
            for detector, findings in zip(self._in_order, found, strict=True)
            for stream, *numbers in findings.tolist()
        ]
        if self._witness:
            self._witness.after_steps(table, steps, found, alerts)
        return sorted(alerts, key=attrgetter("time_ms"))

    def last_alerts_ms(self, table: StreamTable, rows: Rows) -> Ints:
        """For each row, when its stream would last alert in `rows`. Changes nothing."""
        streams, places = np.unique(rows[:, STREAM], return_inverse=True)
        trial_rows = rows.copy()
        trial_rows[:, STREAM] = places
        copies = {column: table[column][streams] for column in (totals.COLUMN, *self.fresh_rows)}
        last_alerts_ms = np.full(len(streams), NEVER_MS)
        for findings in self._find(copies, self._steps(trial_rows)):
            np.maximum.at(last_alerts_ms, findings[:, STREAM], findings[:, TIME_MS])
        return last_alerts_ms[places]

    def _steps(self, rows: Rows) -> Steps:
        return Steps(rows, np.empty(len(rows) if self.thresholds.is_on else 0))

    def _find(self, columns: Mapping[str, Column], steps: Steps) -> list[Ints]:
        return [detector.find(columns, steps) for detector in self._in_order]
