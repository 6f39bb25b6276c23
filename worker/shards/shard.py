"""One shard of a group's streams: a pure function of the blocks in its tallies partition.

That is why a snapshot and the blocks after it are all the state there is.
"""

from collections import deque
from typing import NamedTuple

from worker.config.watch_settings import WatchSettings
from worker.engine.estimates import Alert
from worker.engine.incidents.budget import Budget
from worker.engine.incidents.evidence import Evidence, Progress
from worker.engine.incidents.records import Incident
from worker.engine.incidents.tracker import Tracker
from worker.engine.incidents.witness import Witness
from worker.engine.streams import Streams
from worker.engine.tallies import Tallies, no_rows
from worker.shards.history.period_history import history_for
from worker.shards.ledger import Ledger, Statement
from worker.shards.worker_status import ShardView

RECENT_ALERTS = 500


class Block(NamedTuple):
    # None where another shard passes on what it had no room for, or its evidence for incidents.
    statement: Statement | None
    tallies: Tallies
    evidence: Evidence | None = None


class Testimony(NamedTuple):
    """For incidents: the shard's new evidence, and in shard 0 the records that follow."""

    evidence: Evidence | None
    incidents: list[Incident]


class Merged(NamedTuple):
    """What merging a block leaves for the shard's owner to send, and for a replay to drop."""

    alerts: list[Alert]
    spilled: list[Tallies]
    forgotten: list[str]
    testimony: Testimony


class Shard:
    def __init__(self, watch_settings: WatchSettings, number: int, shard_count: int) -> None:
        self.number, self.shard_count = number, shard_count
        self.witness = Witness(watch_settings)
        self.tracker = Tracker(Budget.of(watch_settings)) if number == 0 else None
        self.streams = Streams(
            watch_settings, shard=number, shard_count=shard_count, witness=self.witness
        )
        self.ledger = Ledger()
        # None without --every, and in a shard that is only followed.
        self.history = history_for(None, self.streams, self.ledger)
        self.recent_alerts: deque[Alert] = deque(maxlen=RECENT_ALERTS)
        # Whether ticks have opened since the last look ahead.
        self.has_unseen_ticks = False
        # Our steady clock less that of the worker which last heard an observation. Not state.
        self._skew_ms = 0

    def watch(self, watch_settings: WatchSettings) -> list[Alert]:
        """See `Streams.watch`."""
        resolved = self.streams.watch(watch_settings)
        self.history = history_for(self.history, self.streams, self.ledger)
        self.witness.watch(watch_settings)
        self.witness.restate_thresholds(
            self.streams.table, resolved, self.streams.detectors.thresholds
        )
        if self.tracker is not None:
            self.tracker.budget = Budget.of(watch_settings)
        return resolved

    @property
    def incidents(self) -> tuple[Incident, ...]:
        """The latest record of each. Only shard 0 has any."""
        return self.tracker.state.incidents if self.tracker else ()

    @property
    def has_groupings(self) -> bool:
        """Without, only shard 0 has a stream, and the others' evidence is not waited for."""
        identity = self.ledger.identity
        return bool(self.ledger.each or (identity and identity.input_settings.groupings))

    @property
    def progress(self) -> Progress:
        position = sum(self.ledger.next_offsets.values())
        return Progress(self.streams.closed_ms, position, self.ledger.clock.paused)

    def has_judged(self, position: int) -> bool:
        """Whether no incident in the input up to that sum of offsets is still to come."""
        return self.tracker is None or self.tracker.has_heard_of(position, self._witness_count)

    def testify(self) -> Testimony:
        progress = self.progress
        open_rows = self.streams.open.rows() if progress.is_paused else no_rows()
        evidence = self.witness.testify(self.streams.table, open_rows, self.number, progress)
        return Testimony(evidence, self._judge(evidence))

    def merge(self, block: Block, steady_ms: int | None = None) -> Merged:
        """`steady_ms` is when a block that is not being replayed has come. It only ages windows."""
        if block.evidence is not None:
            return Merged([], [], [], Testimony(None, self._judge(block.evidence)))
        streams, clock = self.streams, self.ledger.clock
        earlier_newest_ms, earlier_heard_at_ms = clock.newest_ms, clock.heard_at_ms
        if block.statement is not None:
            self.ledger.enter(block.statement)
            streams.each = self.ledger.each
        if steady_ms is not None and clock.heard_at_ms != earlier_heard_at_ms:
            self._skew_ms = steady_ms - clock.heard_at_ms
        streams.placed = None if self.history is None else []
        alerts = streams.advance(block.tallies, clock.newest_ms, clock.feed_time)
        if self.history is not None:
            self.history.follow(streams, self.ledger)
        self.has_unseen_ticks |= len(block.tallies.rows) > 0 or clock.newest_ms > earlier_newest_ms
        if self.has_unseen_ticks and clock.paused:
            alerts += streams.look_ahead(clock.unfinished_period_ms)
            self.has_unseen_ticks = False
        self.recent_alerts.extend(alerts)
        merged = Merged(alerts, streams.spilled, streams.forgotten, self.testify())
        streams.spilled, streams.forgotten = [], []
        return merged

    def aged_ms(self, steady_ms: int) -> int:
        """How long the input has been silent, if it has paused. Windows move on by as much."""
        clock = self.ledger.clock
        return max(steady_ms - self._skew_ms - clock.heard_at_ms, 0) if clock.paused else 0

    def view(self, steady_ms: int) -> ShardView:
        aged_ms = self.aged_ms(steady_ms)
        return ShardView(
            self.streams.estimates(aged_ms=aged_ms),
            tuple(self.recent_alerts),
            self.streams.historian(aged_ms),
        )

    @property
    def _witness_count(self) -> int:
        return self.shard_count if self.has_groupings else 1

    def _judge(self, evidence: Evidence) -> list[Incident]:
        if self.tracker is None:
            return []
        self.tracker.receive(evidence)
        return self.tracker.judge(self._witness_count, self.ledger.clock.now_ms)
