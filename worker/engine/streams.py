"""The engine that topics and files share: tallies in, estimates and alerts out.

Totals and windows take a tally at once. Detectors take it when its tick is closed. The result
depends only on the calls made, so replaying them rebuilds the same state.
"""

from collections.abc import Callable

import numpy as np

from worker.config.watch_settings import TICK_MS, WatchSettings
from worker.engine import totals
from worker.engine.detection.stepping import Detector, Watched
from worker.engine.detection.threshold import FIRING, SIDE_SIZE
from worker.engine.estimates import Alert, Estimates, History, WindowCounts
from worker.engine.lateness import Lateness
from worker.engine.stream_table import Column, StreamTable
from worker.engine.tallies import (
    ALL,
    N0,
    N1,
    NEVER_MS,
    OVERFLOW,
    STREAM,
    TIME_MS,
    Rows,
    Tallies,
    combine,
    pick,
    renumbered,
    without_unused_names,
)
from worker.engine.ticks import WaitingTicks
from worker.engine.windows import Ring
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts
from worker.model.shift import detector

# Past this, the tallies dated furthest ahead count in the totals alone.
MAX_FUTURE_ROWS = 100_000


class Streams:
    """All the streams of a file, or those of one shard of a group.

    `budget_steps` fixes the false-alert budget in steps, and `tick_ms` is the distance between
    them, where times are row numbers. Shard 0 holds `all` and `overflow`.
    """

    def __init__(
        self,
        watch_settings: WatchSettings,
        *,
        budget_steps: int | None = None,
        tick_ms: int = TICK_MS,
        shard: int = 0,
        shard_count: int = 1,
    ) -> None:
        self.watch_settings = watch_settings
        self.table = StreamTable()
        self.clock_ms = self.closed_ms = NEVER_MS
        self.open = WaitingTicks()
        self.future = WaitingTicks()
        # By column: the clock when a window was added. What came before is not in it.
        self.added_at_ms: dict[str, int] = {}
        self.lateness = Lateness()
        # For the owner to collect: tallies that belong in shard 0's `overflow`, and lost names.
        self.spilled: list[Rows] = []
        self.forgotten: list[str] = []
        self._budget_steps, self._tick_ms = budget_steps, tick_ms
        self._is_first_shard, self._shard_count = shard == 0, shard_count
        self.watch(watch_settings)
        if self._is_first_shard:
            self.table.admit(Texts.of([ALL]))

    def watch(self, watch_settings: WatchSettings) -> None:
        """Take new settings, keeping the state that still applies."""
        self._detector = Detector(watch_settings, self._budget_steps)
        self._rings = [
            (f"window/{window.length_ms}", Ring.covering(window.length_ms))
            for window in watch_settings.windows
        ]
        self._detectors = f"detector/{watch_settings.season_ms}"
        judging = watch_settings.above is not None or watch_settings.below is not None
        judged_ring = self._detector.ring
        self._judged = f"judged/{judged_ring.bucket_ms * judged_ring.buckets if judging else 0}"
        fresh_rows: dict[str, Column] = {
            "facts": totals.fresh_totals(),
            "sides": np.zeros((2, SIDE_SIZE), np.int64),
            self._detectors: np.zeros(detector.state_size(watch_settings.season_ms)),
            self._judged: judged_ring.fresh_row() if judging else np.zeros(0, np.int64),
            **{column: ring.fresh_row() for column, ring in self._rings},
        }
        self.added_at_ms = {
            column: self.added_at_ms.get(column, self.clock_ms) for column, _ in self._rings
        }
        learnt = None
        if len(self.table):
            learnt = self.table[f"detector/{self.watch_settings.season_ms}"][
                :, : detector.state_size(0)
            ]
        self.table.define(fresh_rows)
        if learnt is not None:
            self.table[self._detectors][:, : learnt.shape[1]] = learnt
        self.table["sides"][:, [watch_settings.above is None, watch_settings.below is None]] = 0
        self.watch_settings = watch_settings

    def add(self, tallies: Tallies, clock_ms: int) -> None:
        """Count `tallies`. `clock_ms` is the newest event time that is not in the future."""
        rows = self._identify(tallies)
        totals.add_totals(self.table["facts"], rows)
        self.clock_ms = max(self.clock_ms, clock_ms)
        ahead = rows[:, TIME_MS] > self.clock_ms
        if ahead.any():
            self._hold(pick(rows, ahead))
        self._place(pick(rows, ~ahead))
        self._place(self.future.take_before(self.clock_ms + 1))

    def close(self, before_ms: int) -> list[Alert]:
        """Step the detectors through the ticks that start before `before_ms`."""
        findings = self._detector.run(self._watched(), self.open.take_before(before_ms))
        alerts = self._detector.alerts(findings, self.table.names)
        closed_earlier_ms, self.closed_ms = self.closed_ms, min(before_ms, self.clock_ms)
        self._forget_silent(closed_earlier_ms)
        return alerts

    def look_ahead(self) -> list[Alert]:
        """Raise the alerts that the open ticks hold, for when the input has paused.

        The ticks are tried on a copy, and closed only as far as an alert. So a pause changes
        nothing that it need not, and what comes after it is not late.
        """
        rows = self.open.take_all()
        streams, positions = np.unique(rows[:, STREAM], return_inverse=True)
        trial_rows = rows.copy()
        trial_rows[:, STREAM] = positions
        trial = self._detector.run(self._watched(streams), trial_rows)
        last_alert_ms = np.full(len(streams), NEVER_MS)
        np.maximum.at(last_alert_ms, trial[:, STREAM], trial[:, TIME_MS])
        closing = rows[:, TIME_MS] <= last_alert_ms[positions]
        self.open.add(pick(rows, ~closing))
        findings = self._detector.run(self._watched(), pick(rows, closing))
        self.table["facts"][findings[:, STREAM], totals.OPEN_FROM_MS] = last_alert_ms[
            np.searchsorted(streams, findings[:, STREAM])
        ]
        return self._detector.alerts(findings, self.table.names)

    def estimates(self, streams: Ints | None = None, aged_ms: int = 0) -> Estimates:
        """A copy of what is known of `streams` (default: all), `aged_ms` after the clock."""
        names = self.table.names
        if streams is None:
            streams = np.arange(len(names))
        else:
            names = tuple(names[stream] for stream in streams.tolist())
        known = self.table["facts"].take(streams, axis=0)
        counts = known[:, totals.TOTAL : totals.TOTAL + 2]
        shifts_ms = known[:, totals.SHIFT_UP_MS : totals.SHIFT_DOWN_MS + 1]
        shift_ms = np.maximum(shifts_ms[:, 0], shifts_ms[:, 1])
        return Estimates(
            watch_settings=self.watch_settings,
            time_ms=self._aged_clock_ms(aged_ms),
            names=names,
            totals=counts,
            windows=self.windows(streams, aged_ms),
            since_shift=counts - known[:, totals.UP_TO_SHIFT : totals.UP_TO_SHIFT + 2],
            since_shift_start_ms=np.where(
                shift_ms == NEVER_MS, known[:, totals.FIRST_MS], shift_ms + self._tick_ms
            ),
            late=known[:, totals.LATE : totals.LATE + 2],
            dispersion=detector.dispersion(self.table[self._detectors].take(streams, axis=0)),
            last_observation_ms=known[:, totals.LAST_MS],
            last_shift_ms=shifts_ms,
            firing=self.table["sides"][streams, :, FIRING] > 0,
        )

    def windows(self, streams: Ints, aged_ms: int) -> tuple[WindowCounts, ...]:
        clock_ms = self._aged_clock_ms(aged_ms)
        future = self.future.rows()
        windows = []
        for window, (column, ring) in zip(self.watch_settings.windows, self._rings, strict=True):
            counts = ring.counts(self.table[column], streams, clock_ms)
            start_ms, end_ms = ring.ends_ms(clock_ms)
            # Tallies that were ahead of the clock, and that the window has now reached.
            reached = future[(future[:, TIME_MS] >= start_ms) & (future[:, TIME_MS] < end_ms)]
            if len(reached):
                extra = np.zeros((len(self.table), 2), np.int64)
                np.add.at(extra, reached[:, STREAM], reached[:, N1 : N0 + 1])
                counts += extra[streams]
            if clock_ms == NEVER_MS:
                start_ms = end_ms = NEVER_MS
            partial = NEVER_MS != self.added_at_ms[column] >= start_ms
            windows.append(WindowCounts(window.name, start_ms, end_ms, partial, counts))
        return tuple(windows)

    def window_ends_ms(self, aged_ms: int) -> list[int]:
        return [ring.ends_ms(self._aged_clock_ms(aged_ms))[1] for _, ring in self._rings]

    def history(self, window: int, streams: Ints) -> History:
        return self.historian(0)(window, streams)

    def historian(self, aged_ms: int) -> Callable[[int, Ints], History]:
        """Reads the buckets of today's streams later, from any thread, with no copy of them all."""
        rings = [(ring, self.table[column]) for column, ring in self._rings]
        clock_ms = self._aged_clock_ms(aged_ms)
        return lambda window, streams: rings[window][0].history(rings[window][1], streams, clock_ms)

    def _aged_clock_ms(self, aged_ms: int) -> int:
        return NEVER_MS if self.clock_ms == NEVER_MS else self.clock_ms + aged_ms

    def _watched(self, streams: Ints | slice = slice(None)) -> Watched:
        """The columns themselves, or a copy of some streams' rows."""
        columns = "facts", self._detectors, "sides", self._judged
        return Watched(*(self.table[column][streams] for column in columns))

    def _identify(self, tallies: Tallies) -> Rows:
        """The rows under this table's ids. Those of streams past the limit go to `overflow`."""
        names, rows = without_unused_names(tallies)
        limit = -(-self.watch_settings.max_streams // self._shard_count)
        ids = self.table.admit(names, limit + self._is_first_shard + (self.table.overflow >= 0))
        if self._is_first_shard and (ids < 0).any():
            ids = np.where(ids < 0, self.table.admit(Texts.of([OVERFLOW])), ids)
        rows = renumbered(rows, ids)
        refused = rows[:, STREAM] < 0
        if refused.any():
            self.spilled.append(combine([renumbered(rows[refused], np.zeros(1, np.int64))]))
        return pick(rows, ~refused)

    def _hold(self, rows: Rows) -> None:
        self.future.add(rows)
        if len(self.future) > MAX_FUTURE_ROWS:
            held = self.future.take_all()
            soonest = np.argsort(held[:, TIME_MS], kind="stable")[: MAX_FUTURE_ROWS // 2]
            self.future.add(held[soonest])

    def _place(self, rows: Rows) -> None:
        """Put rows that the clock has reached into the windows, and in line for the detectors."""
        if not len(rows):
            return
        for column, ring in self._rings:
            ring.add(self.table[column], rows)
        late = np.empty(len(rows), np.bool_)
        totals.place_in_time(self.table["facts"], rows, late)
        if self.table[self._judged].size:
            self._detector.ring.add(self.table[self._judged], pick(rows, late))
        if self._is_first_shard:
            open_from_ms = self.table["facts"][0, totals.OPEN_FROM_MS]
            of_all = pick(rows, rows[:, STREAM] == 0)
            self.lateness.note(of_all, open_from_ms, self.watch_settings.grace_ms)
        # What overflows is an ever-changing mixture, so a shift in it would mean nothing.
        self.open.add(pick(rows, ~late & (rows[:, STREAM] != self.table.overflow)))

    def _forget_silent(self, closed_earlier_ms: int) -> None:
        """By the slowest partition's time: a stream is not silent for being unread."""
        after_ms = self.watch_settings.forget_after_ms
        if after_ms is None:
            return
        sweep_every_ms = max(after_ms // 10, 1)
        if self.closed_ms // sweep_every_ms <= closed_earlier_ms // sweep_every_ms:
            return
        kept = self.table["facts"][:, totals.LAST_MS] >= self.closed_ms - after_ms
        kept |= self.table["sides"][:, :, FIRING].any(axis=1)
        for waiting in (self.open, self.future):
            kept[waiting.rows()[:, STREAM]] = True
        if self._is_first_shard:
            kept[[0, max(self.table.overflow, 0)]] = True
        if not kept.all():
            self.forgotten += [self.table.names[stream] for stream in np.flatnonzero(~kept)]
            new_ids = self.table.keep(kept)
            self.open.renumber(new_ids)
            self.future.renumber(new_ids)
