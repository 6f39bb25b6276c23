"""Reads committed records as raw batches. It joins no group, and is told every position."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import cache
from typing import Any, NamedTuple

from kafka import KafkaConsumer, TopicPartition

from worker.kafka.client.connection import Connection
from worker.kafka.client.failures import RetriableFailure
from worker.kafka.client.pacing import LARGE_PARTITION_FETCH_BYTES, FetchPace, partition_fetch_bytes
from worker.kafka.patches import fetching
from worker.kafka.patches.sessions import Sessions
from worker.kafka.wire.batches import Batches, index_batches

log = logging.getLogger(__name__)

KeepAlive = Callable[[], None]
"""Called between waits. It shows that the loop is alive, and raises if the work must end."""

# A healthy broker answers every fetch within its wait, if only with nothing.
_SILENCE_LIMIT_S = 6.0
# Longer than a cluster takes to give a dead broker's partitions to another.
_PARTITION_SILENCE_LIMIT_S = 20.0
_POLL_S = 0.25
# Ticks close on fresh word that a partition is still empty, so a longer wait would hold up alerts.
_LONGEST_GIVEN_WAIT_MS = 1000


class Record(NamedTuple):
    offset: int
    key: bytes
    # Empty for a tombstone.
    value: bytes


class Fetch(NamedTuple):
    partition: TopicPartition
    offset: int
    batches: Batches
    stable_end: int
    asked_at_ms: int
    size_bytes: int

    @property
    def next_offset(self) -> int:
        return self.batches.next_offset

    @property
    def has_records(self) -> bool:
        return self.next_offset > self.offset

    @property
    def lag_records(self) -> int:
        return max(self.stable_end - self.next_offset, 0)

    def records(self) -> Iterator[Record]:
        """An object for each record: for our own topics, whose records are few and large."""
        for piece in self.batches.records():
            for index, offset in enumerate(piece.offsets.tolist()):
                yield Record(offset, piece.keys.at(index), piece.values.at(index))


class Reader:
    def __init__(
        self,
        connection: Connection,
        wait_ms: int = 2000,
        gaps_of: Callable[[TopicPartition], Sequence[tuple[int, int]]] = lambda _: (),
        with_sessions: bool = False,
        spares_memory: bool = False,
    ) -> None:
        """`wait_ms` is how long a broker holds a fetch that it has nothing for. Records come
        at once whatever it is, and each empty answer costs a millisecond or two. The user's
        fetch.max.wait.ms replaces it.

        `with_sessions`, a partition with no news gives no fetch, and is in `unchanged` instead.
        A reader that `spares_memory`, as for a table of ids, makes smaller fetches.
        """
        tunable = connection.config("consumer", request_timeout_ms=10_000)
        self._sizes_partitions = "max_partition_fetch_bytes" not in tunable
        if spares_memory:
            tunable.setdefault("fetch_max_bytes", LARGE_PARTITION_FETCH_BYTES)
        self._given_wait_ms = _bounded_wait_ms(tunable.get("fetch_max_wait_ms"))
        self._wait_ms = wait_ms if self._given_wait_ms is None else self._given_wait_ms
        self._consumer = KafkaConsumer(
            **tunable
            | {
                "enable_auto_commit": False,
                "isolation_level": "read_committed",
                # Any other choice hides lost records.
                "auto_offset_reset": "none",
                "allow_auto_create_topics": False,
                "enable_incremental_fetch_sessions": False,
                "fetch_max_wait_ms": self._wait_ms,
                "max_poll_records": 1_000_000,
                "metrics_enabled": False,
            }
        )
        self._gaps_of = gaps_of
        self._held_back: Set[TopicPartition] = frozenset()
        # Silence is measured in time spent polling, since a caller may be long away.
        self._polled_s = self._answered_at_s = 0.0
        self._partition_answered_at_s: dict[TopicPartition, float] = {}
        self._pace = FetchPace(self._consumer.config["fetch_max_bytes"])
        fetching.yield_whole_fetches(self._consumer, self._unpack, self._note_answer)
        fetching.set_fetch_size(self._consumer, self._pace.limit_bytes)
        self._sessions = Sessions(self._consumer) if with_sessions else None
        # As of the last poll: when each was asked for, by the steady clock.
        self.unchanged: Mapping[TopicPartition, int] = {}

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)

    def start_at(self, offsets: Mapping[TopicPartition, int]) -> None:
        """Read just these partitions from now on."""
        self._consumer.assign(list(offsets))
        self._partition_answered_at_s = dict.fromkeys(offsets, self._polled_s)
        for partition, offset in offsets.items():
            self._consumer.seek(partition, offset)
        self._tell_sessions()

    def set_wait(self, wait_ms: int) -> None:
        if self._given_wait_ms is None:
            self._wait_ms = wait_ms
            fetching.set_fetch_wait(self._consumer, wait_ms)

    def hold_back(self, partitions: Set[TopicPartition]) -> None:
        """Fetch nothing of these, and all others again."""
        self._consumer.resume(*self._held_back - partitions)
        self._consumer.pause(*partitions)
        self._held_back = partitions
        self._tell_sessions()

    def poll(self, timeout_s: float = _POLL_S) -> list[Fetch]:
        """Blocks until a broker answers, or for `timeout_s`.

        Raises RetriableFailure once none has answered for some seconds, or none for one partition,
        and OffsetOutOfRangeError where a position is no longer in its partition. A broker that is
        in the middle of an answer, or has asked us to wait, is not silent.
        """
        started_s = time.monotonic()
        answers: dict[Any, list[Fetch]]
        if self._sessions is None:
            answers = self._consumer.poll(timeout_ms=timeout_s * 1000)
        else:
            answers, self.unchanged = (
                self._sessions.poll(timeout_s),
                self._sessions.take_unchanged(),
            )
        self._polled_s += min(time.monotonic() - started_s, timeout_s)
        answered = answers.keys() | self.unchanged.keys()
        awaited = self._partition_answered_at_s.keys() - answered
        self._require_answers(answered | fetching.with_busy_broker(self._consumer, awaited))
        return [fetch for fetches in answers.values() for fetch in fetches]

    def read(
        self, partition: TopicPartition, start: int, end: int, keep_alive: KeepAlive
    ) -> Iterator[Record]:
        """The committed records from `start` up to `end`. Waits for open transactions there."""
        if start < end:
            self.start_at({partition: start})
        while start < end:
            keep_alive()
            for fetch in self.poll():
                yield from (record for record in fetch.records() if record.offset < end)
                if not fetch.has_records:
                    time.sleep(0.05)
                start = fetch.next_offset

    def _tell_sessions(self) -> None:
        if self._sessions is not None:
            self._sessions.expect(len(self._partition_answered_at_s) - len(self._held_back))

    def _require_answers(self, answered: Set[TopicPartition]) -> None:
        now_s, answered_at_s = self._polled_s, self._partition_answered_at_s
        if answered:
            self._answered_at_s = now_s
        elif now_s - self._answered_at_s > _SILENCE_LIMIT_S:
            raise RetriableFailure(f"no broker has answered for {_SILENCE_LIMIT_S:.0f} s")
        # Or a partition with no leader would look like one with no lag, while it held up alerts.
        answered_at_s |= dict.fromkeys(answered | self._held_back, now_s)
        quietest = min(answered_at_s, key=answered_at_s.__getitem__)
        if now_s - answered_at_s[quietest] > _PARTITION_SILENCE_LIMIT_S:
            raise RetriableFailure(
                f"no broker answers for partition {quietest.partition} of {quietest.topic}"
            )

    def _note_answer(self, size_bytes: int, took_s: float, throttled: bool) -> None:
        self._pace.note_answer(size_bytes, took_s, self._wait_ms / 1000, throttled)
        fetching.set_fetch_size(self._consumer, self._pace.limit_bytes)

    def _unpack(self, raw: fetching.RawFetch) -> tuple[Fetch, int, int]:
        batches = index_batches(raw.data, raw.offset, raw.aborted, self._gaps_of(raw.partition))
        fetch = Fetch(
            raw.partition, raw.offset, batches, raw.stable_end, raw.asked_at_ms, len(raw.data)
        )
        records = batches.next_offset - raw.offset
        size_bytes = partition_fetch_bytes(len(raw.data), records, batches.batch_count)
        if size_bytes and self._sizes_partitions:
            fetching.set_partition_fetch_size(self._consumer, size_bytes)
        return fetch, batches.next_offset, batches.leader_epoch


@cache
def _bounded_wait_ms(given_ms: int | None) -> int | None:
    """Cached, so that it warns once."""
    if given_ms is None or given_ms <= _LONGEST_GIVEN_WAIT_MS:
        return given_ms
    log.warning(
        "fetch.max.wait.ms=%d would hold up alerts; using %d", given_ms, _LONGEST_GIVEN_WAIT_MS
    )
    return _LONGEST_GIVEN_WAIT_MS
