"""An input topic that is filled with raw produce requests and knows what it holds."""

import socket
import struct
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import zip_longest

import numpy as np
from confluent_kafka import IsolationLevel, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from bench.harness.blocks import BLOCK_RECORDS, Block, build_block
from bench.harness.rows import Row

TIMEOUT_S = 60
# The broker works on one request of a connection at a time.
_CONNECTIONS = 2
# Room for eight billion records before event time would reach the present.
_START_MS = (int(time.time()) - 86_400) * 1000


class BenchError(Exception):
    """A contender miscounted, stalled or died, or the input could not be loaded."""


class Source:
    """A row's endless input. Every topic of the row is filled from its start."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self._cycle = max(4, -(-row.streams // BLOCK_RECORDS))
        self._built: dict[int, Block] = {}

    def blocks(self, first: int, count: int) -> list[Block]:
        indexes = [index % self._cycle for index in range(first, first + count)]
        self._built |= {at: build_block(self.row, at) for at in set(indexes) - set(self._built)}
        return [self._built[at] for at in indexes]


def admin_client(servers: str) -> AdminClient:
    return AdminClient({"bootstrap.servers": servers, "log_level": 3})


def create_topic(admin: AdminClient, name: str, partitions: int, config: dict[str, str]) -> None:
    admin.create_topics([NewTopic(name, partitions, config=config)])[name].result(TIMEOUT_S)
    # That answer is the controller's. Asked for by name too early, a topic stays unknown here.
    deadline_s = time.monotonic() + TIMEOUT_S
    while name not in admin.list_topics(timeout=TIMEOUT_S).topics and time.monotonic() < deadline_s:
        time.sleep(0.01)
    _stored_records(admin, name, partitions)


def delete_topics(admin: AdminClient, name_part: str) -> None:
    names = [name for name in admin.list_topics(timeout=TIMEOUT_S).topics if name_part in name]
    for deletion in admin.delete_topics(names).values():
        deletion.result(TIMEOUT_S)


def _stored_records(admin: AdminClient, name: str, partitions: int) -> int:
    asked = {TopicPartition(name, index): OffsetSpec.latest() for index in range(partitions)}
    deadline_s = time.monotonic() + TIMEOUT_S
    while time.monotonic() < deadline_s:
        answers = admin.list_offsets(asked, isolation_level=IsolationLevel.READ_UNCOMMITTED)
        if not any(answer.exception(TIMEOUT_S) for answer in answers.values()):
            return sum(answer.result().offset for answer in answers.values())
        time.sleep(0.05)
    raise BenchError(f"{name} has no leader")


class Topic:
    def __init__(self, servers: str, name: str, row: Row) -> None:
        self.servers, self.name, self.row = servers, name, row
        self.admin = admin_client(servers)
        self.counts = np.zeros((row.streams, 2), np.int64)
        self.bad = self.seconds = self.size_bytes = 0
        self.released_at_s = 0.0
        create_topic(self.admin, name, row.partitions, {"retention.ms": "-1"})

    def append(self, blocks: Iterable[Block]) -> None:
        """Sends the blocks to a single broker, and returns once it has stored them all."""
        expected = self._stored()
        host, _, port = self.servers.rpartition(":")
        with ExitStack() as stack:
            lanes = [
                stack.enter_context(socket.create_connection((host, int(port)), TIMEOUT_S))
                for _ in range(_CONNECTIONS)
            ]
            for block in blocks:
                for lane, request in self._requests(block):
                    lanes[lane].sendall(request)
                self.counts += block.counts
                self.bad += block.bad
                self.seconds += 1
                expected += block.kafka_records
            deadline_s = time.monotonic() + TIMEOUT_S
            while self._stored() != expected:
                if time.monotonic() > deadline_s:
                    raise BenchError(f"the broker did not store all that was sent to {self.name}")
                time.sleep(0.01)

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """Hides what is appended meanwhile from read_committed readers: an open transaction."""
        gate = self._gate
        gate.begin_transaction()
        for partition in range(self.row.partitions):
            at_ms = _START_MS + 1000 * self.seconds
            gate.produce(self.name, b"1", partition=partition, timestamp=at_ms)
        gate.flush(TIMEOUT_S)
        yield
        self.released_at_s = time.monotonic()
        gate.abort_transaction(TIMEOUT_S)

    @cached_property
    def _gate(self) -> Producer:
        settings = {"transactional.id": f"{self.name}.gate", "transaction.timeout.ms": 900_000}
        gate = Producer(settings | {"bootstrap.servers": self.servers, "log_level": 3})
        gate.init_transactions(TIMEOUT_S)
        gate.list_topics(self.name, TIMEOUT_S)
        return gate

    def _stored(self) -> int:
        return _stored_records(self.admin, self.name, self.row.partitions)

    def _requests(self, block: Block) -> Iterator[tuple[int, bytes]]:
        """Produce requests, version 7, with acks=0. Kafka takes one batch a partition in each."""
        second_ms = _START_MS + 1000 * self.seconds
        second = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second_ms // 1000)).encode()
        name = self.name.encode()
        start = struct.pack(">hhihhhiih", 0, 7, 0, 0, -1, 0, TIMEOUT_S * 1000, 1, len(name)) + name
        for batches in zip_longest(*block.batches):
            for lane in range(_CONNECTIONS):
                parts = []
                for partition in range(lane, len(batches), _CONNECTIONS):
                    if batch := batches[partition]:
                        whole = batch.stamped(self.row, second_ms, second)
                        self.size_bytes += len(whole)
                        parts.append(struct.pack(">ii", partition, len(whole)) + whole)
                if parts:
                    request = b"".join([start, struct.pack(">i", len(parts)), *parts])
                    yield lane, struct.pack(">i", len(request)) + request
