"""The engine that topics and files share: tallies in, estimates and alerts out.

Totals and windows take a tally at once. Detectors take it when its tick is closed. The result
depends only on the calls made, so replaying them rebuilds the same state.
"""

from collections.abc import Callable, Mapping

import numpy as np

from worker.config.watch_settings import TICK_MS, WatchSettings
from worker.engine import revisions, totals
from worker.engine.detection import shifts, thresholds
from worker.engine.detection.detectors import Detectors
from worker.engine.estimates import Alert, Estimates, History, WindowCounts
from worker.engine.feed_time import COMPLETE_SHARE, FeedTime
from worker.engine.incidents.witness import Witness
from worker.engine.lateness import LAGS_TO_COMPLETE, Lateness
from worker.engine.stream_limit import overflows_of
from worker.engine.stream_table import StreamTable
from worker.engine.stream_windows import StreamWindows, column_of
from worker.engine.tallies import (
    ALL,
    N0,
    N1,
    NEVER_MS,
    STREAM,
    TIME_MS,
    Rows,
    Tallies,
    combine,
    joined,
    pick,
    renumbered,
    without_unused_names,
)
from worker.engine.ticks import WaitingTicks
from worker.engine.windows import SUM0, SUM1
from worker.kernels.arrays import Bools, Ints
from worker.kernels.texts import Texts

# Past this, the tallies dated furthest ahead count in the totals alone.
MAX_FUTURE_ROWS = 1_000_000


class Streams:
    """All the streams of a file, or those of one shard of a group.

    `budget_steps` fixes the false-alert budget in steps, and `tick_ms` is the distance between
    them, where times are row numbers. Shard 0 holds `all` and the overflows. With
    `last_clock_ms`, windows are kept only as they will be at that time, and have no history.
    A `witness` gathers the evidence for incidents.
    """

    def __init__(
        self,
        watch_settings: WatchSettings,
        *,
        budget_steps: int | None = None,
        tick_ms: int = TICK_MS,
        last_clock_ms: int | None = None,
        shard: int = 0,
        shard_count: int = 1,
        witness: Witness | None = None,
    ) -> None:
        self.witness = witness
        self.table = StreamTable()
        self.clock_ms = self.closed_ms = NEVER_MS
        self.feed_time = FeedTime(NEVER_MS, NEVER_MS)
        self.open = WaitingTicks()
        self.future = WaitingTicks()
        self.window_columns = StreamWindows(self.table, last_clock_ms)
        self.lateness = Lateness()
        # The groupings of --each, with the newest event time that was counted without each.
        self.each: Mapping[str, int] = {}
        # For the owner to collect: tallies that belong in shard 0's overflows, and lost names.
        self.spilled: list[Tallies] = []
        self.forgotten: list[str] = []
        self._has_revisions = False
        # Where the owner has made this a list: the tallies that the clock has reached.
        self.placed: list[Tallies] | None = None
        # The latest `time` that an estimate has been published with.
        self.published_ms = NEVER_MS
        self._budget_steps, self._tick_ms = budget_steps, tick_ms
        self._is_first_shard, self._shard_count = shard == 0, shard_count
        self._define_columns(watch_settings)
        if self._is_first_shard:
            self.table.admit(Texts.of([ALL]))

    def watch(self, watch_settings: WatchSettings) -> list[Alert]:
        """Take new settings, keeping the state that still applies.

        Gives the alerts that resolve because their threshold has gone.
        """
        earlier, earlier_columns = self.detectors.thresholds, self.table.columns()
        is_gone = np.array([watch_settings.above is None, watch_settings.below is None])
        time_ms = self.table[totals.COLUMN][:, totals.OPEN_FROM_MS].clip(self.clock_ms)
        resolved: list[Alert] = [
            earlier.alert(
                self.table.names[stream], int(time_ms[stream]), side, False,
                *self.table[earlier.judged_column][stream, SUM1 : SUM0 + 1].tolist(), NEVER_MS,
            )
            for stream, side in np.argwhere(self.firing() & is_gone).tolist()
        ]  # fmt: skip
        self.table[thresholds.COLUMN][:, is_gone] = 0
        self._define_columns(watch_settings)
        judge = self.detectors.thresholds
        if judge.is_on and judge.judged_column not in earlier_columns and watch_settings.windows:
            # Thresholds start from what the window holds, less the ticks that are still to come.
            self.table[judge.judged_column][:] = self.table[column_of(watch_settings.windows[0])]
            still_open = self.open.rows()
            still_open[:, N1 : N0 + 1] *= -1
            judge.ring.add(self.table[judge.judged_column], still_open)
        return resolved

    def expect_revisions(self) -> None:
        """Only the monitors that have any pay for their column."""
        if not self._has_revisions:
            self._has_revisions = True
            self._define_columns(self.watch_settings)

    def advance(
        self, tallies: Tallies, clock_ms: int, feed_time: FeedTime | None = None
    ) -> list[Alert]:
        """Count `tallies`, and step the detectors through the ticks that are now complete.

        `clock_ms` is the newest event time that is not in the future. With no `feed_time` the
        tallies come in time order, as from a file, so all up to the clock is complete.
        """
        before_ms = clock_ms + 1 if feed_time is None else self._follow(feed_time)
        rows = self._identify(tallies)
        if are_revisions := revisions.are_revisions(rows):
            self.expect_revisions()
            columns = self.table[totals.COLUMN], self.table[revisions.COLUMN]
            rows = revisions.note(*columns, rows, self.clock_ms)
        totals.add_totals(self.table[totals.COLUMN], rows)
        self.clock_ms = max(self.clock_ms, clock_ms)
        ahead = rows[:, TIME_MS] > self.clock_ms
        if ahead.any():
            self._hold(revisions.watched(rows[ahead]) if are_revisions else pick(rows, ahead))
        alerts = self._place(pick(rows, ~ahead))
        alerts += self._place(self.future.take_before(self.clock_ms + 1))
        alerts += self.detectors.run(self.table, self.open.take_before(before_ms))
        closed_earlier_ms = self.closed_ms
        self.closed_ms = max(self.closed_ms, min(before_ms, self.clock_ms))
        self._forget_silent(closed_earlier_ms)
        if self.witness:
            self.witness.sweep(closed_earlier_ms, self.closed_ms)
        return alerts

    def look_ahead(self, unfinished_period_ms: int | None = None) -> list[Alert]:
        """Raise the alerts that the open ticks hold, for when the input has paused.

        The ticks are tried on a copy, and closed only as far as an alert. So a pause changes
        nothing that it need not, and what comes after it is not late. A period that lacks some of
        its usual records is tried only in the streams that have their usual count in it.
        """
        rows = self.open.take_all()
        if unfinished_period_ms is not None:
            waits = (rows[:, TIME_MS] >= unfinished_period_ms) & self._are_short(rows)
            self.open.add(pick(rows, waits))
            rows = pick(rows, ~waits)
        closing = rows[:, TIME_MS] <= self.detectors.last_alerts_ms(self.table, rows)
        self.open.add(pick(rows, ~closing))
        closed = pick(rows, closing)
        alerts = self.detectors.run(self.table, closed)
        # More of the tick that alerted may yet come.
        self.table[totals.COLUMN][closed[:, STREAM], totals.OPEN_FROM_MS] -= 1
        if self.witness:
            self.witness.look_ahead(self.table, pick(rows, ~closing))
        return alerts

    def estimates(self, streams: Ints | None = None, aged_ms: int = 0) -> Estimates:
        """A copy of what is known of `streams` (default: all), `aged_ms` after the clock."""
        names = self.table.names
        if streams is None:
            streams = np.arange(len(names))
        else:
            names = tuple(names[stream] for stream in streams.tolist())
        known = self.table[totals.COLUMN].take(streams, axis=0)
        counts = known[:, totals.TOTAL : totals.TOTAL + 2]
        shifts_ms = known[:, totals.SHIFT_UP_MS : totals.SHIFT_DOWN_MS + 1]
        shift_ms = np.maximum(shifts_ms[:, 0], shifts_ms[:, 1])
        since_shift = counts - known[:, totals.UP_TO_SHIFT : totals.UP_TO_SHIFT + 2]
        revised = self.table[revisions.COLUMN][streams] if self._has_revisions else None
        if self._has_revisions:
            # A late record may have counted after a shift, and its correction before it.
            since_shift = since_shift.clip(0, counts)
        return Estimates(
            watch_settings=self.watch_settings,
            time_ms=self._aged_clock_ms(aged_ms),
            names=names,
            totals=counts,
            windows=self.windows(streams, aged_ms),
            since_shift=since_shift,
            since_shift_start_ms=np.where(
                shift_ms == NEVER_MS, known[:, totals.FIRST_MS], shift_ms + self._tick_ms
            ),
            late=known[:, totals.LATE : totals.LATE + 2],
            noise=self.detectors.shifts.noise(self.table[shifts.COLUMN], streams),
            usual=self.detectors.shifts.usual(self.table[shifts.COLUMN], streams, since_shift),
            first_observation_ms=known[:, totals.FIRST_MS],
            last_observation_ms=known[:, totals.LAST_MS],
            last_shift_ms=shifts_ms,
            firing=self.firing(streams),
            each=self.each,
            revisions=revised,
            published_ms=self.published_ms,
        )

    def firing(self, streams: Ints | slice = slice(None)) -> Bools:
        """Columns: --above, --below."""
        if not self.detectors.thresholds.is_on:
            return np.zeros((len(self.table), 2), np.bool_)[streams]
        is_firing: Bools = self.table[thresholds.COLUMN][streams, :, thresholds.FIRING] > 0
        return is_firing

    def windows(self, streams: Ints, aged_ms: int) -> tuple[WindowCounts, ...]:
        return self.window_columns.counts(streams, self._aged_clock_ms(aged_ms), self.future)

    def window_ends_ms(self, aged_ms: int) -> list[tuple[int, int]]:
        return self.window_columns.ends_ms(self._aged_clock_ms(aged_ms))

    def historian(self, aged_ms: int) -> Callable[[int, Ints], History]:
        return self.window_columns.historian(self._aged_clock_ms(aged_ms))

    def _define_columns(self, watch_settings: WatchSettings) -> None:
        self.watch_settings = watch_settings
        self.detectors = Detectors(watch_settings, self._budget_steps, self.witness)
        self.table.define(
            {totals.COLUMN: totals.fresh_totals()}
            | ({revisions.COLUMN: revisions.fresh_row()} if self._has_revisions else {})
            | self.detectors.fresh_rows
            | self.window_columns.define(watch_settings.windows, self.clock_ms)
        )

    def _aged_clock_ms(self, aged_ms: int) -> int:
        return NEVER_MS if self.clock_ms == NEVER_MS else self.clock_ms + aged_ms

    def _follow(self, feed_time: FeedTime) -> int:
        """Gives the time before which ticks are complete."""
        earlier, moved_ms = self.feed_time, 0
        self.feed_time = feed_time
        if earlier.watermark_ms != NEVER_MS:
            moved_ms = max(feed_time.watermark_ms - earlier.watermark_ms, 0)
            self.lateness.move_on(max(moved_ms, feed_time.now_ms - earlier.now_ms))
        self.detectors.shifts.allow_for_lag(self._lag_ms())
        # A backlog comes in long strides, each put in time order. The end of a stride would lack
        # its late records, so it waits for the next.
        waiting_ms = self.watch_settings.grace_ms
        lagging_ms = LAGS_TO_COMPLETE * abs(self._lag_ms())
        if earlier.watermark_ms == NEVER_MS:
            moved_ms = lagging_ms
        if moved_ms > waiting_ms:
            waiting_ms = max(waiting_ms, min(moved_ms, max(self.lateness.usual_ms, lagging_ms)))
        # A tick is complete once its end, not just its start, is that far behind.
        return feed_time.watermark_ms - waiting_ms - TICK_MS + 1

    def _lag_ms(self) -> int:
        """What the grace leaves of the feed's lag."""
        lag_ms, grace_ms = self.feed_time.lag_ms, self.watch_settings.grace_ms
        return lag_ms - min(max(lag_ms, -grace_ms), grace_ms)

    def _identify(self, tallies: Tallies) -> Rows:
        """The rows under this table's ids. Those of streams past the limit go to an overflow."""
        names, rows = without_unused_names(tallies)
        ids = self.table.admit(names, -(-self.watch_settings.max_streams // self._shard_count))
        is_refused = ids < 0
        if is_refused.any():
            overflows = overflows_of(names.take(np.flatnonzero(is_refused)), self.each)
            if self._is_first_shard:
                ids[is_refused] = self.table.admit(overflows)
            else:
                spills = is_refused[rows[:, STREAM]]
                spilled = renumbered(rows[spills], np.cumsum(is_refused) - 1)
                self.spilled.append(joined([Tallies(overflows, spilled)]))
                rows = rows[~spills]
        return renumbered(rows, ids)

    def _hold(self, rows: Rows) -> None:
        self.future.add(rows)
        if len(self.future) > MAX_FUTURE_ROWS:
            held = self.future.take_all()
            soonest = np.argsort(held[:, TIME_MS], kind="stable")[: MAX_FUTURE_ROWS // 2]
            self.future.add(held[soonest])

    def _place(self, rows: Rows) -> list[Alert]:
        """Put rows that the clock has reached into the windows, and in line for the detectors."""
        if not len(rows):
            return []
        if self.placed is not None:
            self.placed.append(Tallies(self.table.texts(), rows[:, : N0 + 1].copy()))
        self.window_columns.add(rows)
        if revisions.are_revisions(rows):
            rows, past = revisions.set_aside(self.table[totals.COLUMN], rows, self.closed_ms)
            self.detectors.thresholds.add_backfill(self.table.columns(), past)
        late_by_ms = np.empty(len(rows), np.int64)
        late_count = totals.place_in_time(self.table[totals.COLUMN], rows, late_by_ms)
        # What overflows is an ever-changing mixture, so a shift in it would mean nothing.
        if self.table.overflows:
            is_watched = ~np.isin(rows[:, STREAM], self.table.overflows)
            rows, late_by_ms = rows[is_watched], late_by_ms[is_watched]
        self.open.add(pick(rows, late_by_ms == 0))
        if not late_count or not late_by_ms.any():
            return []
        return self._take_late(rows[late_by_ms > 0], late_by_ms[late_by_ms > 0])

    def _take_late(self, rows: Rows, late_by_ms: Ints) -> list[Alert]:
        """Those that are ordinarily late go to the detectors as of now. See `lateness`."""
        known, judge = self.table[totals.COLUMN], self.detectors.thresholds
        before_shift = rows[:, TIME_MS] < known[rows[:, STREAM], totals.REGIME_FROM_MS]
        now_ms, lag_ms = self.feed_time.now_ms, self._lag_ms()
        ordinary = self.lateness.are_ordinary(rows, late_by_ms, before_shift, now_ms, lag_ms)
        totals.note_backfill(known, rows[~ordinary])
        judge.add_backfill(self.table.columns(), rows[~ordinary & ~before_shift])
        rows = rows[ordinary]
        passed = known[rows[:, STREAM], totals.OPEN_FROM_MS : totals.SHIFT_DOWN_MS + 1]
        dated_ms = rows[:, TIME_MS].copy()
        rows[:, TIME_MS] = np.maximum(passed[:, 0], passed[:, 1:].max(axis=1) + 1)
        if lag_ms:
            # They came among the others. All in one step, they would be mostly of one outcome.
            arrivals_ms = self.lateness.arrivals_ms(dated_ms, lag_ms)
            rows[:, TIME_MS] = rows[:, TIME_MS].clip(self.feed_time.watermark_ms + arrivals_ms)
            self.open.add(rows)
            return []
        if not self.feed_time.is_periodic:
            return self.detectors.run(self.table, combine([rows]), are_late=True)
        # Alone, one late reporter would be a step with a θ of its own.
        rows[:, TIME_MS] = rows[:, TIME_MS].clip(self.feed_time.watermark_ms)
        self.open.add(rows)
        return []

    def _are_short(self, rows: Rows) -> Bools:
        """Whether each of these ticks, in order, has clearly less than its stream's one before."""
        sizes = rows[:, N1] + rows[:, N0]
        earlier_sizes = self.table[totals.COLUMN][rows[:, STREAM], totals.LAST_STEP_SIZE]
        follows = np.flatnonzero(rows[1:, STREAM] == rows[:-1, STREAM])
        earlier_sizes[follows + 1] = sizes[follows]
        are_short: Bools = sizes < COMPLETE_SHARE * earlier_sizes
        return are_short

    def _forget_silent(self, closed_earlier_ms: int) -> None:
        """By the slowest partition's time: a stream is not silent for being unread."""
        after_ms = self.watch_settings.forget_after_ms
        if after_ms is None:
            return
        sweep_every_ms = max(after_ms // 10, 1)
        if self.closed_ms // sweep_every_ms <= closed_earlier_ms // sweep_every_ms:
            return
        kept = self.table[totals.COLUMN][:, totals.LAST_MS] >= self.closed_ms - after_ms
        kept |= self.firing().any(axis=1)
        if self.witness:
            kept[self.witness.watched_streams()] = True
        for waiting in (self.open, self.future):
            kept[waiting.rows()[:, STREAM]] = True
        if self._is_first_shard:
            kept[[0, *self.table.overflows]] = True
        if not kept.all():
            self.forgotten += [self.table.names[stream] for stream in np.flatnonzero(~kept)]
            new_ids = self.table.keep(kept)
            self.open.renumber(new_ids)
            self.future.renumber(new_ids)
            if self.witness:
                self.witness.renumber(kept, new_ids)
