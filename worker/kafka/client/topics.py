"""Looks up topics and their offsets. Each call blocks for at most a few request timeouts."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import OffsetSpec

from worker.errors import ThetaError
from worker.kafka.client.connection import Connection
from worker.kafka.client.failures import RetriableFailure, describe, lasting

# A new topic takes a moment to reach every broker's metadata.
APPEAR_TIMEOUT_S = 2.0
# From here on, what a request costs for each partition outweighs the rest.
MANY_PARTITIONS = 32


@dataclass(frozen=True)
class Topic:
    name: str
    # "None" on a broker that gives topics no ids.
    topic_id: str
    partition_count: int
    replicas: int

    @property
    def partitions(self) -> list[TopicPartition]:
        return [TopicPartition(self.name, number) for number in range(self.partition_count)]


@contextmanager
def administering(connection: Connection) -> Iterator[KafkaAdminClient]:
    """For a command that runs once: any failure of Kafka's becomes one line."""
    try:
        with closing(connection.admin()) as admin:
            yield admin
    except (errors.KafkaError, RetriableFailure) as error:
        raise lasting(error) or ThetaError(f"Kafka failed: {describe(error)}") from None


def find(admin: KafkaAdminClient, names: Iterable[str]) -> dict[str, Topic]:
    """Those of the topics that exist."""
    found = {}
    for topic in admin.describe_topics(list(names)):
        name, error, partitions = topic["name"], topic["error_code"], topic["partitions"]
        if errors.for_code(error) is errors.UnknownTopicOrPartitionError:
            continue
        if error:
            raise errors.for_code(error)(name)
        replicas = len(partitions[0]["replica_nodes"])
        found[name] = Topic(name, str(topic.get("topic_id")), len(partitions), replicas)
    return found


def current_id(admin: KafkaAdminClient, topic: Topic) -> str | None:
    """That of the topic with this one's name now, if there is any."""
    if topic.partition_count >= MANY_PARTITIONS:
        # Brokers before 3.8 can only describe every partition.
        with suppress(errors.IncompatibleBrokerVersion):
            [found] = admin.describe_topic_partitions([topic.name], 1)["topics"]
            if not found["error_code"]:
                return str(found["topic_id"])
    now = find(admin, [topic.name]).get(topic.name)
    return now.topic_id if now else None


def await_topics(admin: KafkaAdminClient, names: list[str]) -> dict[str, Topic]:
    deadline_s = time.monotonic() + APPEAR_TIMEOUT_S
    while len(found := find(admin, names)) < len(names) and time.monotonic() < deadline_s:
        time.sleep(0.1)
    return found


def oldest_offsets(admin: KafkaAdminClient, partitions: list[TopicPartition]) -> dict[Any, int]:
    return _offsets(admin, partitions, OffsetSpec.EARLIEST, "read_uncommitted")


def stable_ends(admin: KafkaAdminClient, partitions: list[TopicPartition]) -> dict[Any, int]:
    """Where the first open transaction starts, or else the end."""
    return _offsets(admin, partitions, OffsetSpec.LATEST, "read_committed")


def ends(admin: KafkaAdminClient, partitions: list[TopicPartition]) -> dict[Any, int]:
    """Past all that has been written, open transactions too."""
    return _offsets(admin, partitions, OffsetSpec.LATEST, "read_uncommitted")


def offsets_at(
    admin: KafkaAdminClient, partitions: list[TopicPartition], time_ms: int
) -> dict[Any, int]:
    """Of the first record with that timestamp or a later one, or else the stable end."""
    # The ends first: a record that comes between the two answers must not be passed over.
    stable = stable_ends(admin, partitions)
    found = _offsets(admin, partitions, time_ms, "read_committed")
    return {each: stable[each] if offset < 0 else offset for each, offset in found.items()}


def _offsets(
    admin: KafkaAdminClient, partitions: list[TopicPartition], spec: int, isolation: str
) -> dict[Any, int]:
    try:
        answers = admin.list_partition_offsets(dict.fromkeys(partitions, spec), isolation)
    except errors.UnknownBrokerIdError:
        raise RetriableFailure(f"a partition of {partitions[0].topic} has no leader") from None
    return {partition: answer.offset for partition, answer in answers.items()}
