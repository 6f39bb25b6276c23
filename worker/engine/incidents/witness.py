"""Stands beside one shard's detectors, and gathers the evidence for incidents."""

from collections.abc import Sequence
from math import inf, log1p

import numpy as np

from worker.config.watch_settings import TICK_MS, WatchSettings
from worker.engine import totals
from worker.engine.detection import thresholds
from worker.engine.detection.interface import Steps
from worker.engine.detection.thresholds import ThresholdDetector
from worker.engine.estimates import Alert, Shift
from worker.engine.incidents import alert_noise, history
from worker.engine.incidents import episode_steps as slots
from worker.engine.incidents.episodes import Episodes
from worker.engine.incidents.evidence import ROUND_TICKS, Evidence, Progress, Report
from worker.engine.stream_names import groupings_of
from worker.engine.stream_table import StreamTable
from worker.engine.tallies import NEVER_MS, STREAM, TIME_MS, Rows, Tallies, combine, no_rows
from worker.engine.windows import SUM0, SUM1
from worker.kernels.arrays import Bools, Floats, Ints
from worker.kernels.jit import kernel

_LEAST_SHIFT = 0.02
# Ended episodes are cleared out this often.
_SWEEP_TICKS = 36_000


class Witness:
    """With `by_row`, times are row numbers, and no level lasts long enough to settle."""

    def __init__(
        self, settings: WatchSettings, tick_ms: int = TICK_MS, by_row: bool = False
    ) -> None:
        self.shifts, self.thresholds = Episodes(), Episodes()
        self._tick_ms, self._by_row = tick_ms, by_row
        self._reports: list[Report] = []
        self._sums: list[Rows] = []
        # What `history.sum_steps` gave of the steps that the detectors are taking.
        self._earlier = no_rows()
        self._groupings: list[str] = []
        # For each stream so far: its place in `_groupings`, or -1 for `all`.
        self._grouping_places = np.empty(0, np.int64)
        self.watch(settings)

    def watch(self, settings: WatchSettings) -> None:
        settle_after_ms = inf if self._by_row else settings.settle_after_ms
        least_shift = max(log1p(settings.min_shift), _LEAST_SHIFT)
        self._settings = np.array([self._tick_ms, settle_after_ms, least_shift])
        self._window_ms = settings.windows[0].length_ms if settings.windows else -NEVER_MS

    def before_steps(self, table: StreamTable, rows: Rows) -> None:
        sums, self._earlier = self._sum(table, rows)
        self._sums.append(sums)

    def after_steps(
        self, table: StreamTable, steps: Steps, found: Sequence[Ints], alerts: Sequence[Alert]
    ) -> None:
        """`found` are the findings of shifts and of thresholds, and `alerts` both in that order."""
        remaining, earlier, self._earlier = iter(alerts), self._earlier, no_rows()
        for episodes, findings in zip((self.shifts, self.thresholds), found, strict=True):
            seen = np.zeros((len(findings), slots.ALERT_SIDE + 1))
            if len(findings):
                at = np.empty(len(findings), np.int64)
                _find_rows(steps.rows, findings, at)
                firsts_ms = table[totals.COLUMN][findings[:, STREAM], totals.FIRST_MS]
                lifetimes = earlier[at, 1:] + steps.rows[at, -2:]
                for numbers, first_ms, lifetime, alert in zip(
                    seen, firsts_ms.tolist(), lifetimes.tolist(), remaining, strict=False
                ):
                    self._describe(alert, first_ms, lifetime, numbers)
                gaps_ms = np.where(
                    earlier[at, 0] < NEVER_MS, 0, findings[:, TIME_MS] - earlier[at, 0]
                )
                seen[:, slots.ALERT_ROW], seen[:, slots.STEP_MS] = at, gaps_ms.clip(self._tick_ms)
                if episodes is self.shifts:
                    noise = findings[:, -alert_noise.SIZE :] / alert_noise.SCALE
                    seen[:, slots.DISPERSION : slots.SEEN_SIZE] = noise
                else:
                    seen[:, slots.DISPERSION] = steps.dispersions[at]
            self._reports += episodes.step(table.names, self._settings, steps.rows, seen)

    def restate_thresholds(
        self, table: StreamTable, resolved: Sequence[Alert], detector: ThresholdDetector
    ) -> None:
        """After a change of settings, which may have `resolved` alerts, or after an upgrade.

        What is firing gets an episode with today's limit, though no step has raised an alert.
        """
        alerts, known = list(resolved), table[totals.COLUMN]
        for stream, side in np.argwhere(table[thresholds.COLUMN][:, :, thresholds.FIRING]).tolist():
            counts = table[detector.judged_column][stream, SUM1 : SUM0 + 1].tolist()
            time_ms = int(known[stream, totals.OPEN_FROM_MS]) - 1
            alerts.append(
                detector.alert(table.names[stream], time_ms, side, True, *counts, NEVER_MS)
            )
        ids = {name: stream for stream, name in enumerate(table.names)} if alerts else {}
        rows = np.zeros((len(alerts), 4), np.int64)
        seen = np.zeros((len(alerts), slots.ALERT_SIDE + 1))
        for row, alert in enumerate(alerts):
            rows[row, STREAM], rows[row, TIME_MS] = ids[alert.stream], alert.time_ms
            own = known[ids[alert.stream]].tolist()
            lifetime = own[totals.PASSED : totals.PASSED + 2]
            self._describe(alert, own[totals.FIRST_MS], lifetime, seen[row])
            seen[row, [slots.ALERT_ROW, slots.STEP_MS, slots.DISPERSION]] = row, self._tick_ms, 1
        self._reports += self.thresholds.step(table.names, self._settings, rows, seen)

    def look_ahead(self, table: StreamTable, open_rows: Rows) -> None:
        """Report what these ticks would, though they hold no alert. It changes no episode."""
        for episodes in (self.shifts, self.thresholds):
            if len(episodes.streams):
                copy = episodes.copy_of(open_rows[:, STREAM])
                self._reports += copy.step(table.names, self._settings, open_rows)

    def testify(
        self, table: StreamTable, open_rows: Rows, shard: int, progress: Progress
    ) -> Evidence:
        """All since the last call. `open_rows` are for when the input has paused."""
        reports, sums, open_sums = self._reports, self._named(self._sums), history.NO_SUMS
        self._reports, self._sums = [], []
        if len(open_rows):
            rows = self._sum(table, combine([open_rows]))[0]
            # A long grace must not make every pause a long message.
            open_sums = self._named([history.merged(rows, rows[:, TIME_MS].max(), self._tick_ms)])
        return Evidence(shard, reports, sums, open_sums, progress)

    def watched_streams(self) -> Ints:
        """Those with an episode going on, which silence must not end."""
        return np.concatenate([e.active_sides()[:, 0] for e in (self.shifts, self.thresholds)])

    def sweep(self, earlier_ms: int, closed_ms: int) -> None:
        every_ms = _SWEEP_TICKS * self._tick_ms
        if closed_ms // every_ms > earlier_ms // every_ms:
            self.shifts.forget_ended(closed_ms)
            self.thresholds.forget_ended(closed_ms)

    def renumber(self, kept: Bools, new_ids: Ints) -> None:
        self.shifts.renumber(kept, new_ids)
        self.thresholds.renumber(kept, new_ids)
        self._grouping_places = self._grouping_places[kept[: len(self._grouping_places)]]

    def _describe(self, alert: Alert, first_ms: int, lifetime: list[int], seen: Floats) -> None:
        if isinstance(alert, Shift):
            is_up, status, limit = alert.direction == "up", slots.GOING, 0.0
            onset_ms = level_from_ms = alert.onset_ms
            before, after = alert.before, alert.after
            expected = alert.expected or 0.0
        else:
            is_up, limit, after = alert.side == "above", alert.threshold, alert.counts
            status = slots.GOING if alert.state == "firing" else slots.BACK
            onset_ms = alert.time_ms
            level_from_ms = alert.since_ms or max(onset_ms - self._window_ms + 1, first_ms)
            before = max(lifetime[0] - after[0], 0), max(lifetime[1] - after[1], 0)
            expected = before[0] / sum(before) if sum(before) else limit
            # A stream that has always been past the limit has no earlier level to speak of.
            if (expected >= limit) == is_up:
                before, expected = (0, 0), limit
        if not is_up:
            before, after, expected = before[::-1], after[::-1], 1 - expected
            limit = limit and 1 - limit
        if sum(before):
            least = 0.5 / (sum(before) + 1)
            expected = min(max(expected, least), 1 - least)
        seen[: slots.DISPERSION] = (
            status, onset_ms, level_from_ms, 0, expected, limit, sum(lifetime), *before, *after,
        )  # fmt: skip
        seen[slots.ALERT_SIDE] = slots.UP if is_up else slots.DOWN

    def _sum(self, table: StreamTable, rows: Rows) -> tuple[Rows, Ints]:
        if (known := len(self._grouping_places)) < len(table):
            groupings, places = groupings_of(table.texts().take(slice(known, len(table))))
            self._groupings += [each for each in groupings if each and each not in self._groupings]
            own = np.array([self._groupings.index(each) if each else -1 for each in groupings])
            self._grouping_places = np.append(self._grouping_places, own[places])
        round_ms = ROUND_TICKS * self._tick_ms
        return history.sum_steps(
            table[totals.COLUMN], self._grouping_places, self._tick_ms, round_ms, rows
        )

    def _named(self, parts: list[Rows]) -> Tallies:
        if not parts:
            return history.NO_SUMS
        rows = parts[0] if len(parts) == 1 else combine(parts)
        is_used = np.bincount(rows[:, STREAM]) > 0
        rows[:, STREAM] = (np.cumsum(is_used) - 1)[rows[:, STREAM]]
        return Tallies(
            history.series_names(np.flatnonzero(is_used).tolist(), self._groupings), rows
        )


@kernel()
def _find_rows(rows: Rows, findings: Ints, at: Ints) -> None:
    """The step of each finding. Both are in the same order."""
    row = 0
    for finding in range(len(findings)):
        stream, time_ms = findings[finding, STREAM], findings[finding, TIME_MS]
        while rows[row, STREAM] != stream or rows[row, TIME_MS] != time_ms:
            row += 1
        at[finding] = row
