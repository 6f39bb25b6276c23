"""How far the count stage has come in one input partition, in offsets and in event time."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field

from worker.count.tallier import Tallied
from worker.engine.lateness import OutcomeLag
from worker.engine.tallies import NEVER_MS
from worker.kafka.client.reader import Fetch
from worker.kafka.clocks import wall_ms
from worker.shards.ledger import Span
from worker.shards.partition_time import PartitionTime
from worker.shards.watermarks import Clock, Report

_QUIET_MS = 700
_ABREAST_MS = 400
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
    open: deque[tuple[int, int]] = field(default_factory=deque)
    _open_rows: int = 0
    _time: PartitionTime = field(init=False)

    def __post_init__(self) -> None:
        self._time = PartitionTime(self.observed_at_ms)
        self._lag = OutcomeLag()

    def note_piece(self, next_offset: int, tallied: Tallied, rows: int, steady_ms: int) -> None:
        self.offset = next_offset
        self.uncommitted_rows += rows
        self._lag.observe(tallied.times_ms, tallied.ones, tallied.verdicts)
        if self._time.observe(tallied.times_ms, tallied.verdicts, wall_ms()):
            self.observed_at_ms = steady_ms

    def finish(self, fetch: Fetch) -> None:
        self.offset, self.lag_records = fetch.next_offset, fetch.lag_records
        self.asked_at_ms = fetch.asked_at_ms

    @property
    def reached_ms(self) -> int:
        return self._time.reached_ms

    def is_idle(self, steady_ms: int) -> bool:
        return (
            self.lag_records == 0
            and self.asked_at_ms >= self.observed_at_ms + _QUIET_MS
            and self.asked_at_ms >= steady_ms - _STALE_MS
        )

    def has_changed(self, steady_ms: int) -> bool:
        return self.offset != self.committed_offset or self.is_idle(steady_ms) != self.reported_idle

    def close_span(self, steady_ms: int) -> tuple[Span, Report]:
        """What a commit says of this partition. From here on it is taken as committed."""
        span = Span(self.partition, self.committed_offset, self.offset)
        self.committed_offset, self.reported_idle = self.offset, self.is_idle(steady_ms)
        time, now_ms = self._time, wall_ms()
        due_ms, periods = time.settle(steady_ms, now_ms)
        if self.uncommitted_rows:
            # Tallies dated ahead wait elsewhere, and must not keep the totals waiting with them.
            self.open.append((min(time.reached_ms, now_ms), self.uncommitted_rows))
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
            lag_ms=self._lag.ms,
        )

    def open_rows(self, watermark_ms: int) -> int:
        """Zero for the slowest partition, so holding others back cannot stop the clock."""
        while self.open and self.open[0][0] <= watermark_ms:
            self._open_rows -= self.open.popleft()[1]
        return self._open_rows


def have_news(positions: Collection[Position], clock: Clock, steady_ms: int) -> bool:
    """Whether the shards lack something: records, a change in idleness, or a fresh word that
    a partition is still empty, without which their ticks cannot close."""
    if any(each.has_changed(steady_ms) for each in positions):
        return True
    idle = (each.partition for each in positions if each.reported_idle)
    return clock.awaits_word_of(idle, wall_ms())


def are_abreast(positions: Collection[Position], clock: Clock) -> bool:
    """Whether no partition holds the clock back, so that ticks close as soon as they may."""
    if any(each.idle for each in clock.partitions) or any(p.reported_idle for p in positions):
        return False
    reached_ms = [each.reached_ms for each in positions]
    earliest_ms = min(reached_ms, default=NEVER_MS)
    return earliest_ms != NEVER_MS and max(reached_ms) - earliest_ms <= _ABREAST_MS


def close_spans(
    positions: Collection[Position], steady_ms: int, all_spans: bool
) -> tuple[tuple[Span, ...], tuple[Report, ...]]:
    """What a commit says of its partitions. Those in a row that are still idle share a report."""
    spans, reports = [], []
    runs: list[list[Position]] = []
    for each in positions:
        if all_spans or not each.reported_idle or each.has_changed(steady_ms):
            span, report = each.close_span(steady_ms)
            spans.append(span)
            reports.append(report)
        elif runs and runs[-1][-1].partition == each.partition - 1:
            runs[-1].append(each)
        else:
            runs.append([each])
    wall_offset_ms = wall_ms() - steady_ms
    for run in runs:
        asked_at_ms = min(each.asked_at_ms for each in run)
        still_idle = run[0].partition, NEVER_MS, True, asked_at_ms, wall_offset_ms
        reports.append(Report(*still_idle, partition_count=len(run)))
    return tuple(spans), tuple(reports)


def too_far_ahead(partitions: Collection[Position], clock: Clock, watermark_ms: int) -> set[int]:
    """Those with more than their share of open ticks, once this worker has more than its own.

    `watermark_ms` is that of the shards, which id shards may hold behind the clock's.
    """
    share = _MAX_OPEN_ROWS / max(len(clock.partitions), 1)
    rows = {each.partition: each.open_rows(watermark_ms) for each in partitions if each.open}
    if sum(rows.values()) <= share * len(partitions):
        return set()
    return {partition for partition, count in rows.items() if count > share}
