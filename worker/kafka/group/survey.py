"""A group's topics as they are now."""

from typing import NamedTuple

from kafka import KafkaAdminClient

from worker.config.monitor import Monitor
from worker.errors import ThetaError, UsageError
from worker.kafka.client import topics
from worker.kafka.client.topics import Topic
from worker.kafka.group.rejects_topic import RejectsTopic
from worker.shards.ledger import START_AGAIN, GroupIdentity


class GroupTopics(NamedTuple):
    identity: GroupIdentity
    source: Topic
    estimates: Topic
    alerts: Topic
    rejects: RejectsTopic


def survey(admin: KafkaAdminClient, monitor: Monitor) -> GroupTopics:
    """Raises ThetaError if one of the topics has gone."""
    names = monitor.names
    found = topics.await_topics(admin, [monitor.topic, *names.topics])
    for name in (monitor.topic, names.state, names.tallies, *names.id_topics):
        if name not in found:
            raise ThetaError(f"topic {name} was deleted; {START_AGAIN}")
    if missing := [name for name in names.topics if name not in found]:
        raise ThetaError(f"topic {missing[0]} was deleted; start the worker again to create it")
    source, state, tallies = found[monitor.topic], found[names.state], found[names.tallies]
    for other in (state, *(found[name] for name in names.id_topics)):
        if other.partition_count != tallies.partition_count:
            raise UsageError(
                f"topics {other.name} and {tallies.name} must have one partition for each shard, "
                f"but have {other.partition_count} and {tallies.partition_count}; {START_AGAIN}"
            )
    identity = GroupIdentity(
        topic=monitor.topic,
        input_settings=monitor.input_settings,
        shard_count=tallies.partition_count,
        topic_id=source.topic_id,
        state_id=state.topic_id,
        tallies_id=tallies.topic_id,
    )
    rejects = RejectsTopic(admin, monitor, found[names.rejects].partition_count)
    return GroupTopics(identity, source, found[names.estimates], found[names.alerts], rejects)
