"""One shard of a group's streams: a pure function of the blocks in its tallies partition.

That is why a snapshot and the blocks after it are all the state there is.
"""

from collections import deque
from typing import NamedTuple

from worker.config.watch_settings import TICK_MS, WatchSettings
from worker.engine.estimates import Alert
from worker.engine.streams import Streams
from worker.engine.tallies import NEVER_MS, Rows, Tallies
from worker.shards.ledger import Ledger, Statement
from worker.shards.worker_status import ShardView

RECENT_ALERTS = 500


class Block(NamedTuple):
    # None where another shard passes on what it had no room for.
    statement: Statement | None
    tallies: Tallies


class Merged(NamedTuple):
    """What merging a block leaves for the shard's owner to send, and for a replay to drop."""

    alerts: list[Alert]
    spilled: list[Rows]
    forgotten: list[str]


class Shard:
    def __init__(self, watch_settings: WatchSettings, number: int, shard_count: int) -> None:
        self.number, self.shard_count = number, shard_count
        self.streams = Streams(watch_settings, shard=number, shard_count=shard_count)
        self.ledger = Ledger()
        self.recent_alerts: deque[Alert] = deque(maxlen=RECENT_ALERTS)
        # Whether ticks have opened since the last look ahead.
        self.has_unseen_ticks = False

    def merge(self, block: Block) -> Merged:
        streams, clock = self.streams, self.ledger.clock
        if block.statement is not None:
            self.ledger.enter(block.statement)
        streams.add(block.tallies, clock.newest_ms)
        self.has_unseen_ticks |= len(block.tallies.rows) > 0
        # A tick closes once its end, not just its start, is a grace behind.
        alerts = streams.close(clock.watermark_ms - streams.watch_settings.grace_ms - TICK_MS + 1)
        if self.has_unseen_ticks and clock.paused and clock.newest_ms != NEVER_MS:
            alerts += streams.look_ahead()
            self.has_unseen_ticks = False
        self.recent_alerts.extend(alerts)
        merged = Merged(alerts, streams.spilled, streams.forgotten)
        streams.spilled, streams.forgotten = [], []
        return merged

    def view(self, now_ms: int) -> ShardView:
        aged_ms = self.ledger.clock.aged_ms(now_ms)
        return ShardView(
            self.streams.estimates(aged_ms=aged_ms),
            tuple(self.recent_alerts),
            self.streams.historian(aged_ms),
        )
