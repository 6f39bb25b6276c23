"""Takes periods from the shards' queues for the periods topic, as many as a commit has room for."""

import logging
import time
from collections.abc import Collection

import numpy as np
from kafka import KafkaAdminClient, TopicPartition

from worker.config.group_names import Names
from worker.engine.stream_names import groupings_of
from worker.engine.tallies import N0, N1, NEVER_MS, STREAM, TIME_MS, Tallies
from worker.errors import ThetaError
from worker.kafka.client import topics
from worker.kafka.client.writer import Outgoing, in_batches
from worker.kafka.stages.estimate.owned_shard import OwnedShard
from worker.output.period_objects import PeriodCounts, period_keys, period_texts
from worker.output.results import rfc3339
from worker.shards.history.period_history import PeriodHistory
from worker.shards.shard import Shard

log = logging.getLogger(__name__)

# Roughly, as sent, without its stream's name, which it has three times.
_PERIOD_BYTES = 450
# This keeps a commit quick, however much the link carries.
_MAX_PERIODS = 20_000
_WARN_EVERY_S = 3600


class PeriodWriter:
    """For shards that have a history. With none it does nothing, and asks nothing of Kafka."""

    def __init__(
        self, admin: KafkaAdminClient, names: Names, shards: Collection[OwnedShard]
    ) -> None:
        self._topic = names.periods
        self._histories = {each: each.shard.history for each in shards if each.shard.history}
        self._beyond_reach, self._warn_at_s = self._count_beyond_reach(), 0.0
        if not self._histories:
            return
        found = topics.find(admin, [self._topic]).get(self._topic)
        if found is None:
            raise ThetaError(
                f"topic {self._topic} was deleted; start the worker with --every to create it "
                "again, or with --discard every to do without"
            )
        self._partition_count = found.partition_count
        for owned, history in self._histories.items():
            era = history.state.eras[-1]
            if owned.shard.number == 0 and era.from_ms > NEVER_MS:
                log.info("periods of %s are counted from %s", era.every, rfc3339(era.from_ms))

    @property
    def has_waiting(self) -> bool:
        return any(len(history.queue) for history in self._histories.values())

    @property
    def congested(self) -> set[TopicPartition]:
        """The tallies that must not be read on, until their shard's queue is shorter."""
        return {
            owned.partition
            for owned, history in self._histories.items()
            if len(history.queue) > _MAX_PERIODS
        }

    def records(self, budget_bytes: int) -> list[Outgoing]:
        waiting = {owned: each for owned, each in self._histories.items() if len(each.queue)}
        records = []
        for owned, history in waiting.items():
            mean_name_bytes = history.names.text_bytes // max(len(history.names), 1)
            room = min(budget_bytes // (_PERIOD_BYTES + 3 * mean_name_bytes), _MAX_PERIODS)
            shard = owned.shard
            periods = period_counts(shard, history, history.queue.take(room // len(waiting) + 1))
            values = period_texts(periods, shard.streams.watch_settings)
            partition = shard.number % self._partition_count
            records += in_batches(self._topic, partition, period_keys(periods), values)
            # The head must go with them, since it says how many are written.
            owned.head_is_due = True
        if self._histories:
            self._warn_of_reach()
        return records

    def _count_beyond_reach(self) -> int:
        return sum(history.state.beyond_reach for history in self._histories.values())

    def _warn_of_reach(self) -> None:
        beyond_reach, now_s = self._count_beyond_reach(), time.monotonic()
        if beyond_reach > self._beyond_reach and now_s >= self._warn_at_s:
            self._beyond_reach, self._warn_at_s = beyond_reach, now_s + _WARN_EVERY_S
            log.warning(
                "observations came for periods too old to be written again. They count in the "
                "totals, but not in %s; a longer --every reaches further back",
                self._topic,
            )


def period_counts(shard: Shard, history: PeriodHistory, periods: Tallies) -> PeriodCounts:
    """With intervals that allow for what has been learnt of their streams by now."""
    assert shard.ledger.identity is not None
    (names, rows), streams = periods, shard.streams
    # A correction may take back what was counted before its stream had this period.
    rows[:, N1 : N0 + 1] = rows[:, N1 : N0 + 1].clip(0)
    schedule = history.schedule(shard.ledger.identity.input_settings)
    starts_ms, ends_ms, partial = schedule.edges_ms(rows[:, TIME_MS])
    if streams.each:
        groupings, places = groupings_of(names)
        missed_ms = np.array([streams.each.get(grouping, NEVER_MS) for grouping in groupings])
        partial |= starts_ms <= missed_ms[places[rows[:, STREAM]]]

    # Nothing is known any more of a stream that has been forgotten.
    dispersions = np.full(len(rows), streams.watch_settings.dispersion or 1.0)
    ids = streams.table.find(names)
    is_known = ids[rows[:, STREAM]] >= 0
    if is_known.any():
        dispersions[is_known] = streams.estimates(ids.clip(0).astype(np.int64)).dispersion_of(
            rows[is_known, STREAM], rows[is_known, N1 : N0 + 1], (ends_ms - starts_ms)[is_known]
        )
    written_names = [name.decode() for name in names.to_list()]
    return PeriodCounts(written_names, rows, ends_ms, dispersions, partial)
