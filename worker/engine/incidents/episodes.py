"""The episodes of one detector. Only streams that have alerted take any room."""

from collections.abc import Sequence

import numpy as np

from worker.engine.incidents import episode_steps as slots
from worker.engine.incidents.evidence import Report, Status
from worker.engine.tallies import STREAM, Rows
from worker.kernels.arrays import Bools, Floats, Ints

_STATUSES: dict[float, Status] = {
    slots.GOING: "going",
    slots.EASING: "easing",
    slots.BACK: "back",
    slots.SETTLED: "settled",
}
NO_ALERTS = np.empty((0, slots.ALERT_SIDE + 1))


class Episodes:
    def __init__(self) -> None:
        self.load(np.empty(0, np.int64), np.empty((0, 2, slots.SIZE)))

    def load(self, streams: Ints, pairs: Floats) -> None:
        """`pairs` has the episodes up and down of each of `streams`."""
        # `_pairs` may have spare rows.
        self.streams, self._pairs = streams, pairs
        self._places = np.full(streams.max(initial=-1) + 1, -1)
        self._places[streams] = np.arange(len(streams))

    @property
    def pairs(self) -> Floats:
        return self._pairs[: len(self.streams)]

    def active_sides(self) -> Ints:
        """A row for each episode that is going on: its stream and its side."""
        found = np.argwhere(np.isin(self.pairs[:, :, slots.STATUS], (slots.GOING, slots.EASING)))
        found[:, 0] = self.streams[found[:, 0]]
        return found

    def step(
        self, names: Sequence[str], settings: Floats, rows: Rows, alerts: Floats = NO_ALERTS
    ) -> list[Report]:
        if len(alerts):
            self._admit(len(names), rows[alerts[:, slots.ALERT_ROW].astype(np.int64), STREAM])
        if not len(self.streams):
            return []
        self._cover(len(names))
        reports: list[Report] = []
        row = alert = 0
        while row < len(rows):
            found = np.empty((256, slots.REPORT_SIZE))
            row, alert, count = slots.take_steps(
                self._pairs, self._places, settings, rows, alerts, row, alert, found
            )
            reports += [_report(names, numbers) for numbers in found[:count].tolist()]
        return reports

    def copy_of(self, streams: Ints) -> "Episodes":
        is_chosen, copy = np.isin(self.streams, streams), Episodes()
        copy.load(self.streams[is_chosen], self.pairs[is_chosen])
        return copy

    def forget_ended(self, time_ms: int) -> None:
        is_kept = np.isin(self.streams, self.active_sides()[:, 0])
        is_kept |= (self.pairs[:, :, slots.REMEMBERED_TO_MS] >= time_ms).any(axis=1)
        if not is_kept.all():
            self.load(self.streams[is_kept], self.pairs[is_kept])

    def renumber(self, kept: Bools, new_ids: Ints) -> None:
        is_kept = kept[self.streams]
        self.load(new_ids[self.streams[is_kept]], self.pairs[is_kept])

    def _cover(self, stream_count: int) -> None:
        if len(self._places) < stream_count:
            added = stream_count + stream_count // 8 - len(self._places)
            self._places = np.pad(self._places, (0, added), constant_values=-1)

    def _admit(self, stream_count: int, streams: Ints) -> None:
        self._cover(stream_count)
        new = np.unique(streams[self._places[streams] < 0])
        known, size = len(self.streams), len(self.streams) + len(new)
        if size > len(self._pairs):
            grown = np.zeros((size + size // 2, 2, slots.SIZE))
            grown[:known] = self.pairs
            self._pairs = grown
        self._places[new] = np.arange(known, size)
        self.streams = np.append(self.streams, new)


def _report(names: Sequence[str], numbers: list[float]) -> Report:
    is_up, limit = numbers[slots.REPORT_SIDE] == slots.UP, numbers[slots.THRESHOLD]
    return Report(
        stream=names[int(numbers[slots.REPORT_STREAM])],
        direction="up" if is_up else "down",
        threshold=(limit if is_up else round(1 - limit, 15)) if limit else None,
        status=_STATUSES[numbers[slots.STATUS]],
        time_ms=int(numbers[slots.LAST_MS]),
        onset_ms=int(numbers[slots.ONSET_MS]),
        level_from_ms=int(numbers[slots.LEVEL_FROM_MS]),
        step_ms=int(numbers[slots.STEP_MS]),
        before=(int(numbers[slots.BEFORE]), int(numbers[slots.BEFORE + 1])),
        after=(int(numbers[slots.AFTER]), int(numbers[slots.AFTER + 1])),
        expected=numbers[slots.EXPECTED],
        lifetime_size=int(numbers[slots.LIFETIME_SIZE]),
        dispersion=numbers[slots.DISPERSION],
        swing_variance=numbers[slots.REPORT_SWING_VARIANCE],
        is_overshoot=bool(numbers[slots.IS_OVERSHOOT]),
    )
