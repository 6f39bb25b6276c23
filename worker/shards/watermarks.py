"""The event-time clock of a topic, from what the count stages report of their partitions.

Ticks close by the slowest partition. An idle partition must not hold them open, yet it may have
been reported idle a moment before its next record, or by a worker that has since died. So it is
never left out. Instead it is moved up to a time that the clock had reached before the partition
was last seen to be empty: whatever it gets next was written after that.
"""

from collections.abc import Sequence

from msgspec import Struct

from worker.engine.tallies import NEVER_MS

# Records written together may reach their partitions this far apart.
_WRITE_SKEW_MS = 100


class Report(Struct, frozen=True, array_like=True):
    partition: int
    newest_ms: int
    # Read to its end, and quiet.
    idle: bool
    # When the broker was last asked for more, by the reporter's wall clock.
    asked_at_ms: int


class PartitionClock(Struct, array_like=True):
    watermark_ms: int = NEVER_MS
    idle: bool = False
    # The topic's newest time at an earlier report, and when that report was sent.
    mark_ms: int = NEVER_MS
    marked_at_ms: int = 0


class Clock(Struct):
    partitions: list[PartitionClock] = []
    newest_ms: int = NEVER_MS
    # When an observation last came, by its reporter's wall clock.
    heard_at_ms: int = 0

    def hear(self, newest_ms: int, reports: Sequence[Report], sent_at_ms: int) -> None:
        if newest_ms != NEVER_MS:
            self.newest_ms, self.heard_at_ms = max(self.newest_ms, newest_ms), sent_at_ms
        for report in reports:
            partition = self.partitions[report.partition]
            partition.watermark_ms = max(partition.watermark_ms, report.newest_ms)
            partition.idle = report.idle
            looked_since = report.asked_at_ms >= partition.marked_at_ms + _WRITE_SKEW_MS
            if looked_since and report.idle:
                partition.watermark_ms = max(partition.watermark_ms, partition.mark_ms)
            # The second case is a new owner whose wall clock is behind the last one's.
            if looked_since or sent_at_ms < partition.marked_at_ms:
                partition.mark_ms, partition.marked_at_ms = self.newest_ms, sent_at_ms

    @property
    def watermark_ms(self) -> int:
        return min((partition.watermark_ms for partition in self.partitions), default=NEVER_MS)

    @property
    def paused(self) -> bool:
        """Whether every partition has been seen idle since the newest time came."""
        return all(each.idle for each in self.partitions) and self.watermark_ms >= self.newest_ms

    def aged_ms(self, now_ms: int) -> int:
        return max(now_ms - self.heard_at_ms, 0) if self.paused else 0
