"""Creates a group's topics, and sees that they cannot lose counts."""

import logging

from kafka import KafkaAdminClient, errors

from worker.config.group_names import Names
from worker.config.monitor import DEFAULT_SHARDS, Monitor
from worker.config.time.durations import DAY_MS
from worker.errors import UsageError
from worker.kafka.client import topic_settings, topics
from worker.kafka.client.topic_settings import NewTopic, TopicSettings
from worker.kafka.client.topics import Topic
from worker.kafka.group import rejects_topic
from worker.kafka.group.survey import GroupTopics, survey
from worker.shards.ledger import START_AGAIN
from worker.storage.envelope import MAX_WRITTEN_BYTES

log = logging.getLogger(__name__)

_WANTED_REPLICAS = 3
_LEAST_MESSAGE_BYTES = MAX_WRITTEN_BYTES + 100_000
_UNCLEAN_ELECTION = "unclean.leader.election.enable"
_COMMON = {_UNCLEAN_ELECTION: "false", "max.message.bytes": "1048588"}
# Only closed segments are compacted or freed, and the default holds 1 GB.
_SMALL_SEGMENTS = {"segment.bytes": str(64 << 20)}
# Tallies must outlive any outage; the worker deletes them itself once a snapshot holds them.
_KEPT = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_COMPACTED = {"cleanup.policy": "compact"}
_EXPIRING = {"cleanup.policy": "delete"}
# What a service may keep to itself. The values that it chose are checked afterwards.
_OPTIONAL = (
    "segment.bytes",
    "min.insync.replicas",
    _UNCLEAN_ELECTION,
    "segment.ms",
    "max.message.bytes",
)


def prepare(admin: KafkaAdminClient, monitor: Monitor) -> GroupTopics:
    """Raises UsageError for a topic that cannot serve."""
    names = monitor.names
    source = topics.await_topics(admin, [monitor.topic]).get(monitor.topic)
    if source is None:
        raise UsageError(f"topic {monitor.topic} does not exist; create it, or check --topic")
    found = topics.find(admin, names.topics)
    sharded = found.get(names.tallies) or found.get(names.state)
    shard_count = sharded.partition_count if sharded else monitor.shard_count or DEFAULT_SHARDS
    if monitor.shard_count not in (None, shard_count):
        raise UsageError(
            f"the group has {shard_count} shards, not the {monitor.shard_count} of --shards. "
            f"Use that, choose another --group, or {START_AGAIN}"
        )
    if len(found) < len(names.topics):
        wanted = _wanted(names, shard_count, rejects_topic.first_settings(admin, monitor))
        missing = {name: wanted[name] for name in names.topics if name not in found}
        _create(admin, missing, source.replicas)
        found = topics.await_topics(admin, names.topics)
    for name, settings in topic_settings.read_all(admin, found).items():
        _require_lossless(names, name, settings)
        # A topic that the user named has the durability that the user chose.
        if name != names.output_topic:
            _make_durable(admin, found[name], settings)
    return survey(admin, monitor)


def _wanted(names: Names, shard_count: int, for_rejects: TopicSettings) -> dict[str, NewTopic]:
    return {
        names.estimates: NewTopic(shard_count, _COMPACTED | _SMALL_SEGMENTS),
        names.alerts: NewTopic(1, _EXPIRING | {"retention.ms": str(90 * DAY_MS)}),
        # Few, and an incident may stay open for any length of time.
        names.incidents: NewTopic(1, _KEPT),
        names.periods: NewTopic(shard_count, _COMPACTED | _SMALL_SEGMENTS),
        names.rejects: NewTopic(1, {**_EXPIRING, **for_rejects}),
        names.tallies: NewTopic(shard_count, _KEPT | _SMALL_SEGMENTS),
        names.versions: NewTopic(shard_count, _KEPT | _SMALL_SEGMENTS),
        names.ids: NewTopic(shard_count, _KEPT | _SMALL_SEGMENTS),
        names.state: NewTopic(shard_count, _COMPACTED | _SMALL_SEGMENTS),
    }


def _create(admin: KafkaAdminClient, missing: dict[str, NewTopic], source_replicas: int) -> None:
    """With as many replicas as the input has, and up to three where there are the brokers."""
    for replicas in range(max(source_replicas, _WANTED_REPLICAS), source_replicas - 1, -1):
        common = _COMMON | {"min.insync.replicas": str(_least_in_sync(replicas))}
        new_topics = {
            name: NewTopic(topic.partition_count, {**common, **topic.settings})
            for name, topic in missing.items()
        }
        try:
            return topic_settings.create(admin, new_topics, replicas, _OPTIONAL)
        except (errors.InvalidReplicationFactorError, errors.PolicyViolationError):
            if replicas == source_replicas:
                raise
    return None


def _least_in_sync(replicas: int) -> int:
    return 2 if replicas > 2 else 1


def _require_lossless(names: Names, name: str, settings: TopicSettings) -> None:
    required = {names.tallies: _KEPT, names.state: _COMPACTED}.get(name, {})
    required = _KEPT if name in names.id_topics else required
    for key, value in required.items():
        if settings.get(key, value) != value:
            raise UsageError(
                f"topic {name} has {key}={settings[key]}, which can lose counts; set {key}={value}"
            )
    if int(settings.get("max.message.bytes", _LEAST_MESSAGE_BYTES)) < _LEAST_MESSAGE_BYTES:
        raise UsageError(f"topic {name} needs max.message.bytes of {_LEAST_MESSAGE_BYTES} or more")


def _make_durable(admin: KafkaAdminClient, topic: Topic, settings: TopicSettings) -> None:
    """A group that works is not stopped for these: they matter only when brokers fail."""
    if settings.get(_UNCLEAN_ELECTION) == "true":
        if refusal := topic_settings.change(admin, topic.name, {_UNCLEAN_ELECTION: "false"}):
            _warn_of(topic, _UNCLEAN_ELECTION, "false", f" ({refusal})")
        else:
            log.info("set %s=false on %s", _UNCLEAN_ELECTION, topic.name)
    least = _least_in_sync(topic.replicas)
    if int(settings.get("min.insync.replicas", least)) < least:
        _warn_of(topic, "min.insync.replicas", str(least), "")


def _warn_of(topic: Topic, key: str, value: str, detail: str) -> None:
    log.warning(
        "topic %s can lose records when a broker fails; set %s=%s%s", topic.name, key, value, detail
    )
