"""Sends a group's incidents to its receivers, at least once and in order.

The workers that have --notify form a consumer group on the incidents topic, and the one that is
given its first partition sends. It reads only committed records and joins no transaction, so
nothing here can hold up counting. Each receiver's progress is stored beside the group's offset.
"""

import hashlib
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress

import msgspec
from kafka import KafkaAdminClient, TopicPartition, errors

from worker.config.monitor import Monitor
from worker.config.notify_settings import MOST_RECEIVERS, Receiver
from worker.errors import ThetaError, UsageError
from worker.kafka.client import topics
from worker.kafka.client.connection import Connection
from worker.kafka.client.failures import Rebalance, Stopping, describe, lasting
from worker.kafka.client.membership import Membership
from worker.kafka.client.reader import Fetch, Reader
from worker.kafka.clocks import wall_ms
from worker.notify.courier import Courier
from worker.notify.messages import Source
from worker.notify.outbox import Entry, Outbox, Progress
from worker.output.incidents import read_incident
from worker.shards.worker_status import ReceiverStatus, WorkerStatus

log = logging.getLogger(__name__)

# With --exit-at-end, how long the last messages may take.
DRAIN_S = 60.0
_STORE_EVERY_S = 60.0
# A try starts only this soon after a commit, which shows that no other worker has taken over.
# That takes a session timeout, of 6 s or more.
_LEASE_S, _RENEW_LEASE_S = 5.0, 1.0
_IDLE_POLL_S, _BUSY_POLL_S = 0.25, 0.02
_FIRST_BACKOFF_S, _LONGEST_BACKOFF_S = 0.25, 8.0


class Undrained(ThetaError):
    """A receiver kept --exit-at-end waiting too long."""


class _Stored(msgspec.Struct, rename={"receivers": "theta"}):
    """The metadata of the committed offset."""

    # By fingerprint.
    receivers: dict[str, Progress]


class Notifier:
    def __init__(
        self, connection: Connection, monitor: Monitor, worker_status: WorkerStatus, page_url: str
    ) -> None:
        settings = monitor.notify_settings
        self._connection, self._names, self._status = connection, monitor.names, worker_status
        self._directions, self._receivers = settings.directions, settings.named_receivers
        self._source = Source(
            monitor.group, monitor.topic, worker_status.monitor, settings.public_url or page_url
        )
        self._partition = TopicPartition(self._names.incidents, 0)
        self._fingerprints = {
            name: _fingerprint(receiver, monitor.group)
            for name, receiver in self._receivers.items()
        }
        self._configured_at_ms = wall_ms()
        self._stop = threading.Event()
        self._drain_by_s: float | None = None
        self._failures, self._is_drained = 0, False
        if not worker_status.receivers:
            worker_status.receivers = {name: ReceiverStatus() for name in self._receivers}

    def require_own_group(self, admin: KafkaAdminClient) -> None:
        """Also finds a missing ACL at the start, and not when the first incident comes."""
        self._stored(admin)

    def is_drained(self) -> bool:
        """Whether all that the topic held at the first call has been sent."""
        if self._drain_by_s is None:
            self._drain_by_s = time.monotonic() + DRAIN_S
        return self._is_drained

    def run(self, stop: threading.Event) -> None:
        """Returns once `stop` is set. No failure ends it, but a drain that takes too long."""
        self._stop = stop
        while not stop.is_set():
            self._require_time_left()
            try:
                self._connect_and_work()
            except Stopping:
                pass
            except Undrained:
                raise
            except Exception as error:
                wait_s = min(_FIRST_BACKOFF_S * 2 ** min(self._failures, 10), _LONGEST_BACKOFF_S)
                self._failures += 1
                self._status.notifier_recoveries += 1
                cause = lasting(error) or describe(error)
                log.warning("notifier: %s; starting again in %g s", cause, wait_s)
                self._stop.wait(wait_s)

    def _connect_and_work(self) -> None:
        group, topic = self._names.notifier_group, self._partition.topic
        with (
            closing(self._connection.admin()) as admin,
            closing(Membership(self._connection, group, topic)) as membership,
        ):
            while True:
                with suppress(Rebalance), ExitStack() as exits:
                    exits.callback(self._withdraw)
                    if self._partition.partition in membership.join(self._require_no_stop)[0]:
                        reader = exits.enter_context(closing(Reader(self._connection)))
                        self._send(admin, membership, reader)
                    self._stand_by(membership)

    def _stand_by(self, membership: Membership) -> None:
        while True:
            self._keep_alive(membership)
            self._status.notifier_is_ready, self._failures = True, 0
            # The worker that sends sees to the rest.
            self._is_drained = self._drain_by_s is not None
            self._stop.wait(_IDLE_POLL_S)

    def _send(self, admin: KafkaAdminClient, membership: Membership, reader: Reader) -> None:
        """Loops until the worker stops, the group rebalances or Kafka fails."""
        stored, history = self._stored(admin), list[Entry]()
        position = topics.oldest_offsets(admin, [self._partition])[self._partition]
        reader.start_at({self._partition: position})
        # Past open transactions too, so that the history is whole.
        end = topics.ends(admin, [self._partition])[self._partition]
        while position < end:
            self._keep_alive(membership)
            for fetch in reader.poll():
                history += _entries(fetch)
                position = fetch.next_offset
        couriers = {}
        for name, receiver in self._receivers.items():
            key, status = self._fingerprints[name], self._status.receivers[name]
            outbox = Outbox(stored.get(key), history, self._directions, self._configured_at_ms)
            couriers[key] = Courier(name, receiver, self._source, outbox, status)
        del history
        rounds = _Rounds(membership, self._partition, couriers, stored)
        drain_to = None
        with closing(rounds):
            while True:
                self._keep_alive(membership)
                rounds.advance()
                self._status.notifier_is_ready, self._failures = True, 0
                if self._drain_by_s is not None:
                    if drain_to is None:
                        drain_to = topics.ends(admin, [self._partition])[self._partition]
                    self._is_drained = position >= drain_to and rounds.is_idle
                for fetch in reader.poll(_IDLE_POLL_S if rounds.is_idle else _BUSY_POLL_S):
                    position = fetch.next_offset
                    for entry in _entries(fetch):
                        rounds.add(entry)

    def _stored(self, admin: KafkaAdminClient) -> dict[str, Progress]:
        group = self._names.notifier_group
        offsets = admin.list_group_offsets([group])[group]
        if offsets.keys() - {self._partition}:
            raise UsageError(
                f"consumer group {group} belongs to another application; choose another --group"
            )
        # An offset that was moved by hand has no metadata, and every receiver is then new.
        with suppress(KeyError, msgspec.MsgspecError):
            metadata = offsets[self._partition].metadata or ""
            return msgspec.json.decode(metadata, type=_Stored).receivers
        return {}

    def _withdraw(self) -> None:
        self._status.notifier_is_ready = False
        for receiver in self._status.receivers.values():
            receiver.pending, receiver.pending_since_ms = 0, None

    def _keep_alive(self, membership: Membership) -> None:
        self._require_no_stop()
        self._require_time_left()
        membership.check()

    def _require_time_left(self) -> None:
        if self._drain_by_s is not None and time.monotonic() > self._drain_by_s:
            raise Undrained(
                f"all is counted, but notifications are still unsent after {DRAIN_S:.0f} s; "
                "the next start will send them"
            )

    def _require_no_stop(self) -> None:
        if self._stop.is_set():
            raise Stopping


class _Rounds:
    """The couriers of one assignment, and the storing of their progress."""

    def __init__(
        self,
        membership: Membership,
        partition: TopicPartition,
        couriers: dict[str, Courier],
        stored: dict[str, Progress],
    ) -> None:
        self._membership, self._partition, self._couriers = membership, partition, couriers
        # During a rolling deploy, another worker may have receivers that this one lacks.
        others = sorted(stored.keys() - couriers.keys(), key=lambda key: -stored[key].stored_at_ms)
        self._others = {key: stored[key] for key in others[:MOST_RECEIVERS]}
        self._stored_offsets: list[int] = []
        self._stored_at_s = 0.0

    @property
    def is_idle(self) -> bool:
        return not any(each.is_busy or each.outbox.pending for each in self._couriers.values())

    def add(self, entry: Entry) -> None:
        for courier in self._couriers.values():
            courier.outbox.add(entry)

    def advance(self) -> None:
        self._collect()
        due = [each for each in self._couriers.values() if each.is_due(time.monotonic())]
        self._store_if_needed(_RENEW_LEASE_S if due else _STORE_EVERY_S)
        for courier in due:
            # The process may have been paused since the commit began.
            if time.monotonic() - self._stored_at_s < _LEASE_S:
                courier.send(wall_ms())

    def close(self) -> None:
        """Waits for the tries under way, so that the next owner's messages come after them."""
        while self._collect():
            self._membership.stay()
            time.sleep(_BUSY_POLL_S)
        # If this fails, the next owner sends the last ones again.
        with suppress(errors.KafkaError):
            self._store_if_needed(_STORE_EVERY_S)

    def _collect(self) -> bool:
        """Whether a try is still under way."""
        for courier in self._couriers.values():
            courier.collect(time.monotonic(), wall_ms())
        return any(courier.is_busy for courier in self._couriers.values())

    def _store_if_needed(self, stale_after_s: float) -> None:
        outboxes = {key: courier.outbox for key, courier in self._couriers.items()}
        offsets = [outbox.next_offset for outbox in outboxes.values()]
        if offsets == self._stored_offsets and time.monotonic() - self._stored_at_s < stale_after_s:
            return
        started_s = time.monotonic()
        own = {key: outbox.progress(wall_ms()) for key, outbox in outboxes.items()}
        metadata = msgspec.json.encode(_Stored(self._others | own)).decode()
        self._membership.commit(self._partition, min(offsets), metadata)
        self._stored_offsets, self._stored_at_s = offsets, started_s


def _entries(fetch: Fetch) -> Iterator[Entry]:
    for records in fetch.batches.records():
        stamps = zip(records.offsets.tolist(), records.timestamps_ms.tolist(), strict=True)
        for index, (offset, written_ms) in enumerate(stamps):
            if incident := read_incident(records.values.at(index)):
                yield Entry(offset, written_ms, incident)


def _fingerprint(receiver: Receiver, group: str) -> str:
    """Short and slow to compute, so that it does not give away even a weak password in the URL."""
    secret = f"{receiver.kind} {receiver.url} {receiver.routing_key}".encode()
    return hashlib.pbkdf2_hmac("sha256", secret, group.encode(), 100_000, dklen=5).hex()
