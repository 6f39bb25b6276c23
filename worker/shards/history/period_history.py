"""Sums a shard's tallies by period, and says when each period is to be written.

A tally waits as a change to its period. Once released, the change is added to the period's held
counts, and the sum joins the queue. Like all of a shard, this depends only on its blocks.
"""

import numpy as np
from msgspec import Struct

from worker.config.input_settings import InputSettings
from worker.config.time.durations import MINUTE_MS, SECOND_MS
from worker.engine.periods import sum_by_period
from worker.engine.streams import Streams
from worker.engine.tallies import (
    ALL,
    N0,
    N1,
    NEVER_MS,
    STREAM,
    TIME_MS,
    Rows,
    Tallies,
    no_rows,
    pick,
    renumbered,
    without_unused_names,
)
from worker.kernels.arrays import Bools, Ints
from worker.kernels.texts import Texts, TextTable
from worker.shards.history.held_periods import HeldPeriods
from worker.shards.history.period_queue import PeriodQueue
from worker.shards.history.schedule import Era, Schedule, changed_eras, first_era
from worker.shards.ledger import Ledger
from worker.shards.watermarks import Clock

# The reach: a shard's streams share this many periods equally, and `all` has its own.
SHARED_PERIODS, FEWEST_PERIODS, PERIODS_OF_ALL = 500_000, 10, 100_000
# Old periods are let go in bulk, once there are this many times too many.
_SLACK = 1.25
_FEWEST_TO_SUM = 1 << 16


class HistoryState(Struct, forbid_unknown_fields=True):
    eras: list[Era]
    # By the workers' clocks: when changes were last released, of closed periods and of all.
    closed_released_at_ms: int = NEVER_MS
    all_released_at_ms: int = NEVER_MS
    # How many periods were held after old ones were last let go.
    kept_periods: int = 0
    # The start of the newest period that was let go with its forgotten stream.
    forgotten_until_ms: int = NEVER_MS
    # Observations that came for a period which had been let go, and so are not in it.
    beyond_reach: int = 0


class PeriodHistory:
    """It numbers streams by itself, since a period outlives a stream that is forgotten."""

    def __init__(self, state: HistoryState) -> None:
        self.state = state
        self.names = TextTable()
        # By stream: the start of the newest period that has been let go.
        self.gone_until_ms: Ints = np.empty(0, np.int64)
        # Not yet released, in parts. They may be negative.
        self.changes = [no_rows()]
        self.held = HeldPeriods(no_rows())
        self.queue = PeriodQueue()
        self._schedule: tuple[InputSettings, Schedule] | None = None

    def schedule(self, input_settings: InputSettings) -> Schedule:
        if self._schedule is None or self._schedule[0] != input_settings:
            self._schedule = input_settings, Schedule(self.state.eras, input_settings)
        return self._schedule[1]

    def change_every(self, every: str, clock_ms: int, input_settings: InputSettings) -> None:
        earlier = self.schedule(input_settings).around(clock_ms)
        self.state.eras = changed_eras(self.state.eras, every, clock_ms, input_settings)
        self._schedule = None
        if self.schedule(input_settings).around(clock_ms) != earlier:
            # The current period has another end now.
            held = self.held.rows()
            self.queue.add(Tallies(self.names.texts(), held[held[:, TIME_MS] == earlier[0]]))

    def follow(self, streams: Streams, ledger: Ledger) -> None:
        """After each block."""
        if ledger.identity is not None:
            for tallies in streams.placed or ():
                self._add(tallies, ledger.identity.input_settings)
            self._release_due(streams, ledger.clock, ledger.identity.input_settings)

    def _add(self, tallies: Tallies, input_settings: InputSettings) -> None:
        is_covered = tallies.rows[:, TIME_MS] >= self.state.eras[0].from_ms
        names, rows = without_unused_names(Tallies(tallies.names, pick(tallies.rows, is_covered)))
        ids = self.names.intern(names)
        if new_streams := len(self.names) - len(self.gone_until_ms):
            # Any of them may be one that was forgotten.
            unknown_ms = np.full(new_streams, self.state.forgotten_until_ms)
            self.gone_until_ms = np.append(self.gone_until_ms, unknown_ms)
        starts_ms, _, _ = self.schedule(input_settings).edges_ms(rows[:, TIME_MS])
        self.changes.append(sum_by_period(renumbered(rows, ids), starts_ms))
        # The first part is the sum of all that came before the others.
        if sum(map(len, self.changes)) > max(2 * len(self.changes[0]), _FEWEST_TO_SUM):
            self.changes = [self.summed_changes()]

    def summed_changes(self) -> Rows:
        changes = np.concatenate(self.changes)
        return sum_by_period(changes, changes[:, TIME_MS])

    def _release_due(self, streams: Streams, clock: Clock, input_settings: InputSettings) -> None:
        """Closed periods are due each second. Open ones are due when the input pauses or has had
        no observation for a minute, and each minute if they are current and longer than that."""
        state, now_ms = self.state, max(clock.now_ms, clock.heard_at_ms)
        is_soon = 0 <= now_ms - state.closed_released_at_ms < SECOND_MS
        if streams.clock_ms == NEVER_MS or (is_soon and not clock.paused):
            return
        schedule = self.schedule(input_settings)
        start_ms, end_ms = schedule.around(streams.clock_ms)
        is_current_and_long = end_ms > now_ms and end_ms - start_ms > MINUTE_MS
        has_waited = not 0 <= now_ms - state.all_released_at_ms < MINUTE_MS
        open_from_ms = NEVER_MS
        if streams.closed_ms > NEVER_MS:
            open_from_ms, _ = schedule.around(streams.closed_ms)
        state.closed_released_at_ms = now_ms
        changes = self.summed_changes()
        due = int(changes[:, TIME_MS].searchsorted(open_from_ms))
        is_silent = now_ms - clock.heard_at_ms >= MINUTE_MS
        if clock.paused or is_silent or (is_current_and_long and has_waited):
            state.all_released_at_ms, due = now_ms, len(changes)
        self.changes = [changes[due:]]
        self._release(changes[:due])
        budget = max(SHARED_PERIODS, FEWEST_PERIODS * len(streams.table)) + PERIODS_OF_ALL
        if len(self.held) > _SLACK * max(budget, state.kept_periods):
            self._let_go(streams.table.texts(), open_from_ms)

    def _release(self, changes: Rows) -> None:
        is_gone = changes[:, TIME_MS] <= self.gone_until_ms[changes[:, STREAM]]
        if is_gone.any():
            self.state.beyond_reach += int(np.abs(changes[is_gone, N1 : N0 + 1]).sum())
        self.queue.add(Tallies(self.names.texts(), self.held.add(pick(changes, ~is_gone))))

    def _let_go(self, live_names: Texts, open_from_ms: int) -> None:
        """Of closed periods: each stream's oldest, and all those of forgotten streams."""
        rows, is_live = self.held.rows(), self._are_among(live_names)
        reach = is_live * max(SHARED_PERIODS // max(live_names.size, 1), FEWEST_PERIODS)
        reach[self._are_among(Texts.of([ALL]))] = PERIODS_OF_ALL
        is_kept = _ranks_from_newest(rows) < reach[rows[:, STREAM]]
        is_open = rows[:, TIME_MS] >= open_from_ms
        # A forgotten stream may return within its period, but there is a limit to those too.
        if np.count_nonzero(is_open & ~is_live[rows[:, STREAM]]) > SHARED_PERIODS:
            is_open &= is_live[rows[:, STREAM]]
        is_kept |= is_open
        np.maximum.at(self.gone_until_ms, rows[~is_kept, STREAM], rows[~is_kept, TIME_MS])
        rows = rows[is_kept]

        is_needed, changes = is_live.copy(), self.summed_changes()
        is_needed[rows[:, STREAM]] = is_needed[changes[:, STREAM]] = True
        self.state.forgotten_until_ms = int(
            self.gone_until_ms[~is_needed].max(initial=self.state.forgotten_until_ms)
        )
        needed_names, self.names = self.names.texts().take(np.flatnonzero(is_needed)), TextTable()
        self.names.intern(needed_names)
        self.gone_until_ms = self.gone_until_ms[is_needed]
        new_ids = np.cumsum(is_needed) - 1
        self.changes = [renumbered(changes, new_ids)]
        self.held, self.state.kept_periods = HeldPeriods(renumbered(rows, new_ids)), len(rows)

    def _are_among(self, names: Texts) -> Bools:
        ids = self.names.intern(names, limit=len(self.names))
        are_among = np.zeros(len(self.names), np.bool_)
        are_among[ids[ids >= 0]] = True
        return are_among


def history_for(
    earlier: PeriodHistory | None, streams: Streams, ledger: Ledger
) -> PeriodHistory | None:
    """The history to go on with, under the settings that `streams` has now."""
    every = streams.watch_settings.every
    if every is None:
        return None
    if earlier is None or ledger.identity is None or streams.clock_ms == NEVER_MS:
        return PeriodHistory(HistoryState([first_era(every, streams.clock_ms)]))
    earlier.change_every(every, streams.clock_ms, ledger.identity.input_settings)
    return earlier


def _ranks_from_newest(rows: Rows) -> Ints:
    """For rows in order of time: how many later ones their stream has."""
    order = np.argsort(rows[:, STREAM], kind="stable")
    ends = np.cumsum(np.bincount(rows[:, STREAM]))
    ranks = np.empty(len(rows), np.int64)
    ranks[order] = ends[rows[order, STREAM]] - 1 - np.arange(len(rows))
    return ranks
