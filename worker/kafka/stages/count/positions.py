"""How far the count stage has come in one input partition, in offsets and in event time."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field

from worker.count.tallier import Tallied
from worker.kafka.client.reader import Fetch
from worker.kafka.clocks import wall_ms
from worker.shards.ledger import Span
from worker.shards.partition_time import PartitionTime
from worker.shards.watermarks import Clock, Report

_QUIET_MS = 700
# An answer older than this says nothing of the partition now.
_STALE_MS = 3000
# Over all partitions: the tallies that may wait in the shards for the slowest one.
_MAX_OPEN_ROWS = 1_000_000


@dataclass
class Position:
    partition: int
    committed_offset: int
    offset: int
    # When an observation last came. This and the next are by the steady clock.
    observed_at_ms: int
    asked_at_ms: int = 0
    lag_records: int = 0
    uncommitted_rows: int = 0
    reported_idle: bool | None = None
    # (time reached, rows) of the commits whose ticks are still open.
    _open: deque[tuple[int, int]] = field(default_factory=deque)
    _open_rows: int = 0
    _time: PartitionTime = field(init=False)

    def __post_init__(self) -> None:
        self._time = PartitionTime(self.observed_at_ms)

    def note_piece(self, next_offset: int, tallied: Tallied, rows: int, steady_ms: int) -> None:
        self.offset = next_offset
        self.uncommitted_rows += rows
        if self._time.observe(tallied.times_ms, tallied.verdicts, wall_ms()):
            self.observed_at_ms = steady_ms

    def finish(self, fetch: Fetch) -> None:
        self.offset, self.lag_records = fetch.next_offset, fetch.lag_records
        self.asked_at_ms = fetch.asked_at_ms

    def is_idle(self, steady_ms: int) -> bool:
        return (
            self.lag_records == 0
            and self.asked_at_ms >= self.observed_at_ms + _QUIET_MS
            and self.asked_at_ms >= steady_ms - _STALE_MS
        )

    def has_news(self, clock: Clock, steady_ms: int) -> bool:
        """Whether the shards lack something: records, a change in idleness, or a fresh word that
        the partition is still empty, without which their ticks cannot close."""
        idle = self.is_idle(steady_ms)
        if self.offset != self.committed_offset or idle != self.reported_idle:
            return True
        return idle and clock.awaits_word_of(self.partition, wall_ms())

    def close_span(self, steady_ms: int) -> tuple[Span, Report]:
        """What a commit says of this partition. From here on it is taken as committed."""
        span = Span(self.partition, self.committed_offset, self.offset)
        self.committed_offset, self.reported_idle = self.offset, self.is_idle(steady_ms)
        time, now_ms = self._time, wall_ms()
        due_ms, periods = time.settle(steady_ms, now_ms)
        if self.uncommitted_rows:
            # Tallies dated ahead wait elsewhere, and must not keep the totals waiting with them.
            self._open.append((min(time.reached_ms, now_ms), self.uncommitted_rows))
            self._open_rows += self.uncommitted_rows
            self.uncommitted_rows = 0
        return span, Report(
            partition=self.partition,
            reached_ms=time.reached_ms,
            idle=self.reported_idle,
            asked_at_ms=self.asked_at_ms,
            wall_offset_ms=now_ms - steady_ms,
            keeps_pace=time.keeps_pace,
            due_ms=due_ms,
            periods=periods,
        )

    def open_rows(self, watermark_ms: int) -> int:
        """Zero for the slowest partition, so holding others back cannot stop the clock."""
        while self._open and self._open[0][0] <= watermark_ms:
            self._open_rows -= self._open.popleft()[1]
        return self._open_rows


def too_far_ahead(partitions: Collection[Position], clock: Clock) -> set[int]:
    """Those with more than their share of open ticks, once this worker has more than its own."""
    watermark_ms, share = clock.watermark_ms, _MAX_OPEN_ROWS / max(len(clock.partitions), 1)
    rows = {each.partition: each.open_rows(watermark_ms) for each in partitions}
    if sum(rows.values()) <= share * len(rows):
        return set()
    return {partition for partition, count in rows.items() if count > share}
