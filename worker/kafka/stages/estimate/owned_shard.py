"""A shard in its owner's hands: what it has merged, and what the next commit must send."""

import math

from kafka import TopicPartition
from msgspec import structs

from worker.config.discards import keeping_history
from worker.config.monitor import Monitor
from worker.engine.estimates import Alert
from worker.engine.tallies import Tallies, combine, joined
from worker.kafka.client.reader import Fetch
from worker.kafka.client.writer import Outgoing, in_batches
from worker.kafka.clocks import steady_ms
from worker.kafka.group.survey import GroupTopics
from worker.kafka.stages.incidents.outbox import Outbox
from worker.kafka.stages.kept_options import tell_of_kept_options
from worker.kafka.stages.restore import Restored
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts
from worker.output import results
from worker.shards.publish_queue import PublishQueue
from worker.shards.shard import Shard, Testimony
from worker.storage import blocks, snapshots
from worker.storage.structures import FORMAT, Head

# A snapshot is taken once a replay would cost a few times as much as loading one.
_ROWS_A_BLOCK_COSTS = 1000
_FEWEST_REPLAY_ROWS = 1_000_000
_REPLAY_ROWS_PER_STREAM = 200


class OwnedShard:
    def __init__(
        self, monitor: Monitor, group_topics: GroupTopics, number: int, restored: Restored
    ) -> None:
        self._monitor, self._group_topics = monitor, group_topics
        self.shard = restored.shard or Shard(
            monitor.watch_settings, number, group_topics.identity.shard_count
        )
        self.partition = TopicPartition(monitor.names.tallies, number)
        self.snapshot = restored.head.snapshot if restored.head else None
        self.offset = restored.head.tallies_offset if restored.head else 0
        # Counts merged blocks; the commit of each moves an offset too, but changes nothing.
        self.version = self.committed_version = 0
        # Something has been published that the head must record, though no block was merged.
        self.head_is_due = False
        self.alerts: list[Alert] = []
        self._spilled: list[Tallies] = []
        self._forgotten: list[str] = []
        self.outbox = Outbox(monitor.names, self.shard)
        self._state_end = restored.state_end
        self._replay_rows: float = restored.replayed_rows
        self._replay_rows += _ROWS_A_BLOCK_COSTS * restored.replayed_blocks
        streams = self.shard.streams
        settings, kept = keeping_history(
            streams.watch_settings, monitor.watch_settings, monitor.discards
        )
        tell_of_kept_options(tuple(kept.items()))
        is_migrated = self.snapshot is not None and self.snapshot.format != FORMAT
        if settings != streams.watch_settings or is_migrated:
            resolved = self.shard.watch(settings)
            self.shard.recent_alerts.extend(resolved)
            self.alerts += [*restored.unpublished, *resolved]
            if is_migrated:
                # The earlier release published none of those that the replay has found.
                self.outbox.add(Testimony(None, [*reversed(self.shard.incidents)]))
            self.outbox.add(self.shard.testify())
            # Blocks are replayed under their snapshot's settings, so new ones need a new snapshot.
            self._replay_rows, self.version = math.inf, 1
        self.publish_queue = PublishQueue(self.shard.streams, monitor.emit_every_s)

    @property
    def has_uncommitted(self) -> bool:
        return self.version != self.committed_version or self.head_is_due

    @property
    def may_publish(self) -> bool:
        """Not before the count stage has seen that the input can be read."""
        return self.shard.ledger.identity is not None

    @property
    def has_replay(self) -> bool:
        return self._replay_rows > 0

    def merge(self, fetch: Fetch) -> None:
        for record in fetch.records():
            block = blocks.decode(record.value)
            alerts, spilled, forgotten, testimony = self.shard.merge(block, steady_ms())
            self.outbox.add(testimony)
            self.alerts += alerts
            self._spilled += spilled
            self._forgotten += forgotten
            if forgotten:
                self.publish_queue.reset()
            self._replay_rows += _ROWS_A_BLOCK_COSTS + len(block.tallies.rows)
            self.version += 1
        self.offset = fetch.next_offset
        ledger, now = self.shard.ledger, self._group_topics.identity
        if ledger.identity is not None:
            ledger.require(
                structs.replace(ledger.identity, state_id=now.state_id, tallies_id=now.tallies_id)
            )

    def results(self, streams: Ints, aged_ms: int) -> list[Outgoing]:
        """Alerts, the estimates of `streams`, and what goes with them. Each is given once."""
        group_topics, number = self._group_topics, self.shard.number
        alerts_at = group_topics.alerts.name, number % group_topics.alerts.partition_count
        estimates_at = group_topics.estimates.name, number % group_topics.estimates.partition_count
        records = []
        if self.alerts:
            names = Texts.of(alert.stream.encode() for alert in self.alerts)
            alerts = Texts.of(results.encode(results.alert_object(each)) for each in self.alerts)
            records += in_batches(*alerts_at, names, alerts)
        if self._forgotten:
            names = Texts.of(name.encode() for name in self._forgotten)
            records += in_batches(*estimates_at, names, Texts.of([None] * names.size))
        if len(streams):
            names = self.shard.streams.table.texts().take(streams)
            estimates = self.shard.streams.estimates(streams, aged_ms)
            records += in_batches(*estimates_at, names, results.estimate_texts(estimates))
            if estimates.time_ms > estimates.published_ms:
                self.shard.streams.published_ms, self.head_is_due = estimates.time_ms, True
        if self._spilled:
            names, rows = joined(self._spilled)
            records += [
                Outgoing(self.partition.topic, 0, None, block)
                for block in blocks.encode(None, Tallies(names, combine([rows])))
            ]
        self.alerts, self._spilled, self._forgotten = [], [], []
        return records

    def state(self, leaving: bool) -> list[Outgoing]:
        """The head, after a snapshot if one is due."""
        place = self._monitor.names.state, self.shard.number
        records = []
        limit = max(_FEWEST_REPLAY_ROWS, _REPLAY_ROWS_PER_STREAM * len(self.shard.streams.table))
        if self.snapshot is None or self._replay_rows >= (1 if leaving else limit):
            stale_chunks = self.snapshot.chunks if self.snapshot else 0
            self.snapshot, chunks = snapshots.encode_snapshot(
                self.shard, self._state_end, self.offset
            )
            values: list[bytes | None] = [*chunks, *[None] * (stale_chunks - len(chunks))]
            records = [
                Outgoing(*place, snapshots.chunk_key(i), each) for i, each in enumerate(values)
            ]
            self._replay_rows = 0
        shard = self.shard
        written = shard.history.queue.written if shard.history else 0
        ledger = shard.ledger if shard.number == 0 else None
        head = Head(self.snapshot, self.offset, ledger, written, shard.streams.published_ms)
        key, value = Texts.of([snapshots.HEAD_KEY]), Texts.of([snapshots.encode_head(head)])
        return [*records, *in_batches(*place, key, value)]

    def note_commit(self, head_offset: int) -> None:
        self.committed_version, self._state_end = self.version, head_offset + 1
        self.outbox.note_commit()
        self.head_is_due = False
