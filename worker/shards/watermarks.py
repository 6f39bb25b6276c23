"""The event-time clock of a topic, from what the count stages report of their partitions.

Ticks close by the slowest partition. An idle partition must not hold them open, yet it may have
been reported idle a moment before its next record, or by a worker that has since died. So it is
never left out. Instead it is moved up to a time that the clock had reached before the partition
was last seen to be empty: whatever it gets next was written after that.

Event time does not pass the wall clock, so records dated ahead wait for their time. But where the
whole feed is ahead and keeps pace, it is one of the clocks that is wrong, and the feed is followed.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from msgspec import Struct

from worker.config.time.durations import HOUR_MS, SECOND_MS
from worker.engine.feed_time import COMPLETE_SHARE, FeedTime
from worker.engine.tallies import NEVER_MS

# The furthest that two time zones lie apart. Times further ahead say nothing of the feed's.
MAX_LEAD_MS = 26 * HOUR_MS
PERIODS_KEPT = 4
# Records written together may reach their partitions this far apart.
_WRITE_SKEW_MS = 100
# A partition this close behind the wall clock shows that the wall clock is right.
_PRESENT_MS = 10 * SECOND_MS
_DUE_TIMES_KEPT = 32
_WATERMARK_MS, _NOW_MS = attrgetter("watermark_ms"), attrgetter("now_ms")


class Report(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    partition: int
    # The event time that its records have reached, strays apart.
    reached_ms: int
    # Read to its end, and quiet.
    idle: bool
    # When the broker was last asked for more, by the reporter's steady clock.
    asked_at_ms: int
    # The reporter's wall clock less its steady one.
    wall_offset_ms: int = 0
    # `reached_ms` has lately moved as fast as time passes.
    keeps_pace: bool = False
    # The latest time of the new records, where that is in the future.
    due_ms: int | None = None
    # Where the new records are dated by whole periods: (start, records) of the newest few.
    periods: tuple[tuple[int, int], ...] = ()
    # It stands for so many partitions in a row, all of them still idle.
    partition_count: int = 1
    # How much later ones arrive than zeros, once there are records enough to tell.
    lag_ms: int | None = None


class PartitionClock(Struct, array_like=True, forbid_unknown_fields=True):
    watermark_ms: int = NEVER_MS
    idle: bool = False
    # The topic's furthest watermark at an earlier report, and when that report was sent.
    mark_ms: int = NEVER_MS
    marked_at_ms: int = 0
    reached_ms: int = NEVER_MS
    # Its reporter's wall clock.
    now_ms: int = NEVER_MS
    # As of when `reached_ms` last moved.
    is_ahead: bool = False
    keeps_pace: bool = False
    lag_ms: int = 0


class Clock(Struct, forbid_unknown_fields=True):
    partitions: list[PartitionClock] = []
    # The newest event time that is not in the future. Windows end here.
    newest_ms: int = NEVER_MS
    # When an observation last came or fell due, by its reporter's steady clock.
    heard_at_ms: int = 0
    # Times of records that are still in the future, soonest first.
    due_ms: list[int] = []
    # Records by the start of their period, for the newest few. Empty unless the feed has periods.
    periods: dict[int, int] = {}

    def hear(self, newest_ms: int, reports: Sequence[Report], sent_at_ms: int) -> None:
        for report in reports:
            self._note(report, sent_at_ms + report.wall_offset_ms)
        present_ms = self._present_ms()
        for partition in [each for each in self.partitions if each.watermark_ms < each.reached_ms]:
            reached_ms = min(partition.reached_ms, present_ms)
            partition.watermark_ms = max(partition.watermark_ms, reached_ms)
        furthest_ms = self.furthest_ms
        for report in reports:
            self._move_if_idle(report, furthest_ms, sent_at_ms)

        fallen_due_ms = [due_ms for due_ms in self.due_ms if due_ms <= present_ms]
        del self.due_ms[: len(fallen_due_ms)]
        moved_to_ms = max(newest_ms, furthest_ms, *fallen_due_ms)
        if newest_ms != NEVER_MS or moved_to_ms > self.newest_ms:
            self.newest_ms, self.heard_at_ms = max(self.newest_ms, moved_to_ms), sent_at_ms

    @property
    def watermark_ms(self) -> int:
        return min(map(_WATERMARK_MS, self.partitions), default=NEVER_MS)

    @property
    def furthest_ms(self) -> int:
        return max(map(_WATERMARK_MS, self.partitions), default=NEVER_MS)

    @property
    def now_ms(self) -> int:
        """The latest of the workers' wall clocks, so that a slow one holds nothing up."""
        return max(map(_NOW_MS, self.partitions), default=NEVER_MS)

    @property
    def feed_time(self) -> FeedTime:
        lag_ms = max((partition.lag_ms for partition in self.partitions), key=abs, default=0)
        return FeedTime(self.watermark_ms, self.now_ms, bool(self.periods), lag_ms)

    @property
    def paused(self) -> bool:
        """Whether every partition has been seen idle since the furthest got where it is."""
        return all(each.idle for each in self.partitions) and self.watermark_ms >= self.furthest_ms

    @property
    def unfinished_period_ms(self) -> int | None:
        """The start of the newest period, while it has clearly fewer records than is usual."""
        if len(self.periods) < 2:
            return None
        *earlier, (start_ms, records) = sorted(self.periods.items())
        usual = sorted(records for _, records in earlier)[len(earlier) // 2]
        return start_ms if records < COMPLETE_SHARE * usual else None

    def awaits_word_of(self, numbers: Iterable[int], now_ms: int) -> bool:
        """Whether a fresh report that these partitions are still empty would move the clock."""
        furthest_ms, is_due = self.furthest_ms, bool(self.due_ms) and self.due_ms[0] <= now_ms
        partitions = (self.partitions[each] for each in numbers if each < len(self.partitions))
        return any(
            is_due or each.watermark_ms < max(furthest_ms, min(each.reached_ms, now_ms - SECOND_MS))
            for each in partitions
        )

    def _reported(self, report: Report) -> list[PartitionClock]:
        return self.partitions[report.partition : report.partition + report.partition_count]

    def _note(self, report: Report, now_ms: int) -> None:
        for partition in self._reported(report):
            partition.idle, partition.now_ms = report.idle, now_ms
            if report.lag_ms is not None:
                partition.lag_ms = report.lag_ms
        if report.reached_ms not in (NEVER_MS, partition.reached_ms):
            partition.reached_ms, partition.keeps_pace = report.reached_ms, report.keeps_pace
            partition.is_ahead = report.reached_ms > now_ms
            if not report.periods:
                self.periods = {}
        if report.due_ms is not None:
            *sooner_ms, last_ms = sorted({*self.due_ms, report.due_ms})
            self.due_ms = [*sooner_ms[: _DUE_TIMES_KEPT - 1], last_ms]
        if report.periods:
            for start_ms, records in report.periods:
                self.periods[start_ms] = self.periods.get(start_ms, 0) + records
            self.periods = dict(sorted(self.periods.items())[-PERIODS_KEPT:])

    def _present_ms(self) -> int:
        now_ms = self.now_ms
        since_ms = now_ms - _PRESENT_MS
        if not all(each.is_ahead for each in self.partitions if each.reached_ms >= since_ms):
            return now_ms
        return max([now_ms, *(each.reached_ms for each in self.partitions if each.keeps_pace)])

    def _move_if_idle(self, report: Report, furthest_ms: int, sent_at_ms: int) -> None:
        looked_at_ms = report.asked_at_ms - _WRITE_SKEW_MS
        for partition in self._reported(report):
            looked_since = looked_at_ms >= partition.marked_at_ms
            if looked_since and report.idle and partition.watermark_ms < partition.mark_ms:
                partition.watermark_ms = partition.mark_ms
            # The second case is a new owner whose clock is behind the last one's.
            if looked_since or sent_at_ms < partition.marked_at_ms:
                partition.mark_ms, partition.marked_at_ms = furthest_ms, sent_at_ms
