"""A group's three stages in memory, with the blocks that would pass between them."""

import json
from collections import Counter, deque

import numpy as np
from msgspec import structs

from worker.config.monitor import Monitor
from worker.config.watch_settings import WatchSettings
from worker.decode.records import RecordReader
from worker.engine import revisions
from worker.kafka.stages.ids.id_shard import IdShard
from worker.kernels.texts import Texts
from worker.shards.ledger import GroupIdentity, Span, Statement
from worker.shards.shard import Shard
from worker.shards.watermarks import Report
from worker.storage import blocks, version_blocks

NOW_MS = 2**41


class Group:
    def __init__(self, input_settings, partitions=1, shards=2, **watching):
        self.monitor = Monitor(
            topic="t", input_settings=input_settings, watch_settings=WatchSettings(**watching)
        )
        self._identity = GroupIdentity("t", input_settings, shards, "", "", "")
        self._reader, self._partitions = RecordReader(input_settings), partitions
        self._offsets = Counter()
        self.id_shards = [IdShard(self.monitor, n, shards, None, 0) for n in range(shards)]
        self.shards = [Shard(self.monitor.watch_settings, n, shards) for n in range(shards)]
        # By id shard: the blocks of versions that it has yet to take, and its ids topic.
        self.waiting, self.logs = [deque() for _ in range(shards)], [[] for _ in range(shards)]
        self.alerts = []

    def restart_with(self, input_settings):
        self._identity = structs.replace(self._identity, input_settings=input_settings)
        self._reader = RecordReader(input_settings)

    def count(self, records, partition=0, written_ms=None, keys=None, passes_on=True):
        """One count transaction. None is a tombstone."""
        values = Texts.of(each and json.dumps(each).encode() for each in records)
        written_ms = np.broadcast_to(1000 if written_ms is None else written_ms, len(records))
        self._reader.tallier.versions.partition = partition
        tallied = self._reader.add(
            Texts.of(keys or [None] * len(records)), values, written_ms, NOW_MS
        )
        span = Span(partition, self._offsets[partition], self._offsets[partition] + len(records))
        self._offsets[partition] = span.end
        report = Report(partition, tallied.newest_ms, False, NOW_MS)
        statement = Statement(
            self._identity, self._partitions, NOW_MS, tallied.newest_ms, (span,), (report,)
        )
        versions = self._reader.tallier.take_versions()
        for number, block in version_blocks.encode_for_id_shards(statement, versions):
            self.waiting[number].append(block)
        for number in range(len(self.shards) * passes_on):
            self.pass_on(number)
        return tallied.verdicts.tolist()

    def pass_on(self, number):
        """One transaction of an id shard."""
        shard, waiting = self.id_shards[number], self.waiting[number]
        while waiting:
            shard.take_block(waiting.popleft(), shard.offset)
        if shard.has_uncommitted:
            tallies, rows = shard.commit()
            self.logs[number] += rows
            shard.note_commit(len(self.logs[number]) - 1)
            for to, block in tallies:
                self.alerts += self.shards[to].merge(blocks.decode(block)).alerts
        if shard.is_over_limit or shard.may_have_expired_ids:
            shard.forget()

    def restore(self, number):
        log = self.logs[number]
        head = version_blocks.decode_head(log[-1]) if log else None
        shard = IdShard(self.monitor, number, len(self.shards), head, len(log))
        for record in log[head.ids_offset :] if head else ():
            shard.load(version_blocks.decode_rows(record))
        self.id_shards[number] = shard

    def counts(self, window=None):
        """(n1, n0) by stream, for those that have any."""
        found = {}
        for estimates in (shard.streams.estimates() for shard in self.shards):
            counts = estimates.totals if window is None else estimates.windows[window].counts
            found |= dict(zip(estimates.names, map(tuple, counts.tolist()), strict=True))
        return {name: counts for name, counts in found.items() if any(counts)}

    def revisions(self):
        """Those of `all` that there are any of."""
        numbers = self.shards[0].streams.estimates().revisions[0].tolist()
        return {kind: n for kind, n in zip(revisions.KINDS, numbers, strict=False) if n}
