"""Looks up, creates and checks topics. Each call blocks for at most a few request timeouts."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource, OffsetSpec

from worker.config.monitor import DEFAULT_SHARDS, Monitor
from worker.errors import ThetaError, UsageError
from worker.kafka.client.connection import Connection
from worker.kafka.client.failures import RetriableFailure, describe, lasting
from worker.shards.ledger import START_AGAIN, GroupIdentity
from worker.storage.envelope import MAX_RECORD_BYTES

# A new topic takes a moment to reach every broker's metadata.
_APPEAR_TIMEOUT_S = 2.0
_DEFAULT_MAX_MESSAGE_BYTES = 1_048_588
# Only closed segments are compacted or freed, and the default holds 1 GB.
_SEGMENT_BYTES = str(64 << 20)
# Tallies must outlive any outage; the worker deletes them itself once a snapshot holds them.
_TALLIES_CONFIG = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_COMPACTED_CONFIG = {"cleanup.policy": "compact"}


class Topic(NamedTuple):
    name: str
    topic_id: str
    partition_count: int
    replicas: int

    @property
    def partitions(self) -> list[TopicPartition]:
        return [TopicPartition(self.name, number) for number in range(self.partition_count)]


class GroupTopics(NamedTuple):
    """A job's topics as they are now."""

    identity: GroupIdentity
    source: Topic
    estimates: Topic
    alerts: Topic
    rejects: Topic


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


def await_topics(admin: KafkaAdminClient, names: list[str]) -> dict[str, Topic]:
    deadline_s = time.monotonic() + _APPEAR_TIMEOUT_S
    while len(found := find(admin, names)) < len(names) and time.monotonic() < deadline_s:
        time.sleep(0.1)
    return found


def survey(admin: KafkaAdminClient, monitor: Monitor) -> GroupTopics:
    """Raises ThetaError if one of the job's topics has gone."""
    names = monitor.names
    found = await_topics(admin, [monitor.topic, *names.topics])
    for name in (monitor.topic, names.state, names.tallies):
        if name not in found:
            raise ThetaError(f"topic {name} was deleted; {START_AGAIN}")
    if missing := [name for name in names.topics if name not in found]:
        raise ThetaError(f"topic {missing[0]} was deleted; start the worker again to create it")
    source, state, tallies = found[monitor.topic], found[names.state], found[names.tallies]
    if state.partition_count != tallies.partition_count:
        raise UsageError(
            f"topics {state.name} and {tallies.name} must have one partition for each shard, "
            f"but have {state.partition_count} and {tallies.partition_count}; {START_AGAIN}"
        )
    identity = GroupIdentity(
        topic=monitor.topic,
        input_settings=monitor.input_settings,
        shard_count=tallies.partition_count,
        topic_id=source.topic_id,
        state_id=state.topic_id,
        tallies_id=tallies.topic_id,
    )
    return GroupTopics(
        identity, source, found[names.estimates], found[names.alerts], found[names.rejects]
    )


def prepare(admin: KafkaAdminClient, monitor: Monitor) -> GroupTopics:
    """Create the group's topics, or check that those there are keep what they must."""
    names = monitor.names
    source = await_topics(admin, [monitor.topic]).get(monitor.topic)
    if source is None:
        raise UsageError(f"topic {monitor.topic} does not exist; create it, or check --topic")
    found = find(admin, names.topics)
    sharded = found.get(names.tallies) or found.get(names.state)
    shard_count = sharded.partition_count if sharded else monitor.shard_count or DEFAULT_SHARDS
    if monitor.shard_count not in (None, shard_count):
        raise UsageError(
            f"the group has {shard_count} shards, not the {monitor.shard_count} of --shards. "
            f"Use that, choose another --group, or {START_AGAIN}"
        )
    small_segments = {"segment.bytes": _SEGMENT_BYTES}
    wanted = {
        names.estimates: (shard_count, _COMPACTED_CONFIG | small_segments),
        names.alerts: (1, {"cleanup.policy": "delete", "retention.ms": str(90 * 86_400_000)}),
        names.rejects: (1, {"cleanup.policy": "delete"}),
        names.tallies: (shard_count, _TALLIES_CONFIG | small_segments),
        names.state: (shard_count, _COMPACTED_CONFIG | small_segments),
    }
    if missing := {name: settings for name, settings in wanted.items() if name not in found}:
        _create(admin, missing, source.replicas)
    required = {names.tallies: _TALLIES_CONFIG, names.state: _COMPACTED_CONFIG}
    _check(admin, {name: required.get(name, {}) for name in found})
    return survey(admin, monitor)


def _create(
    admin: KafkaAdminClient, topics: Mapping[str, tuple[int, dict[str, str]]], source_replicas: int
) -> None:
    replicas = max(source_replicas, min(len(admin.describe_cluster()["brokers"]), 3))
    common = {
        "min.insync.replicas": "2" if replicas > 2 else "1",
        "max.message.bytes": str(_DEFAULT_MAX_MESSAGE_BYTES),
    }
    request = {
        name: {"num_partitions": count, "replication_factor": replicas, "configs": common | config}
        for name, (count, config) in topics.items()
    }
    for answer in admin.create_topics(request, raise_errors=False)["topics"]:
        error = errors.for_code(answer["error_code"])
        # Another worker may have started with us.
        if error not in (errors.NoError, errors.TopicAlreadyExistsError):
            raise error(f"cannot create topic {answer['name']}: {answer['error_message']}")
    admin.wait_for_topics(list(topics))


def _check(admin: KafkaAdminClient, required: Mapping[str, Mapping[str, str]]) -> None:
    if not required:
        return
    resources = [ConfigResource("topic", name) for name in required]
    for name, config in admin.describe_configs(resources, config_filter="all")["topic"].items():
        if not config:
            raise errors.TopicAuthorizationFailedError(f"cannot describe the configs of {name}")
        for key, value in required[name].items():
            if config[key]["value"] != value:
                raise UsageError(
                    f"topic {name} has {key}={config[key]['value']}, which can lose counts; "
                    f"set {key}={value}"
                )
        if int(config["max.message.bytes"]["value"]) < MAX_RECORD_BYTES + 100_000:
            raise UsageError(f"topic {name} needs max.message.bytes of 1000000 or more")


def oldest_offsets(admin: KafkaAdminClient, partitions: list[TopicPartition]) -> dict[Any, int]:
    return _offsets(admin, partitions, OffsetSpec.EARLIEST, "read_uncommitted")


def stable_ends(admin: KafkaAdminClient, partitions: list[TopicPartition]) -> dict[Any, int]:
    """Where the first open transaction starts, or else the end."""
    return _offsets(admin, partitions, OffsetSpec.LATEST, "read_committed")


def ends(admin: KafkaAdminClient, partitions: list[TopicPartition]) -> dict[Any, int]:
    """Past all that has been written, open transactions too."""
    return _offsets(admin, partitions, OffsetSpec.LATEST, "read_uncommitted")


def _offsets(
    admin: KafkaAdminClient, partitions: list[TopicPartition], spec: OffsetSpec, isolation: str
) -> dict[Any, int]:
    try:
        answers = admin.list_partition_offsets(dict.fromkeys(partitions, spec), isolation)
    except errors.UnknownBrokerIdError:
        raise RetriableFailure(f"a partition of {partitions[0].topic} has no leader") from None
    return {partition: answer.offset for partition, answer in answers.items()}
