"""Creates topics, and reads and changes their settings, as far as the cluster allows."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource

from worker.kafka.client.topics import APPEAR_TIMEOUT_S

TopicSettings = Mapping[str, str]
_REFUSALS = (errors.PolicyViolationError, errors.InvalidConfigurationError)


class NewTopic(NamedTuple):
    partition_count: int
    settings: TopicSettings


def read(admin: KafkaAdminClient, names: Collection[str]) -> dict[str, TopicSettings]:
    """Leaves out a topic that we may not describe, or that the broker does not know yet."""
    resources = [ConfigResource("topic", name) for name in names]
    answers = admin.describe_configs(resources, config_filter="all")["topic"]
    return {
        name: {key: entry["value"] for key, entry in entries.items() if entry["value"] is not None}
        for name, entries in answers.items()
        if entries
    }


def read_all(admin: KafkaAdminClient, names: Collection[str]) -> dict[str, TopicSettings]:
    """For topics that exist, if only just."""
    deadline_s = time.monotonic() + APPEAR_TIMEOUT_S
    while True:
        settings = read(admin, names)
        hidden = [name for name in names if name not in settings]
        if not hidden:
            return settings
        if time.monotonic() > deadline_s:
            raise errors.TopicAuthorizationFailedError(
                f"cannot describe the configs of {hidden[0]}"
            )
        time.sleep(0.1)


def change(admin: KafkaAdminClient, name: str, settings: TopicSettings) -> str | None:
    """Leaves the topic's other settings as they are. Gives the reason, if the cluster refuses."""
    resource = ConfigResource("topic", name, dict(settings))
    try:
        answers = admin.alter_configs([resource], raise_on_unknown=False, incremental=True)
    except errors.IncompatibleBrokerVersion:
        return "the broker cannot change single settings"
    outcome: str = answers["topic"][name]
    return None if outcome == "OK" else outcome


def create(
    admin: KafkaAdminClient,
    topics: Mapping[str, NewTopic],
    replicas: int,
    optional: Sequence[str],
) -> None:
    """Creates those that are missing, without as few of the `optional` settings as it can.

    Managed services refuse some settings, and each says which in words of its own, so we try.
    """
    missing, refusal = dict(topics), None
    for left_out in _subsets(optional):
        request = {
            name: {
                "num_partitions": topic.partition_count,
                "replication_factor": replicas,
                "configs": {k: value for k, value in topic.settings.items() if k not in left_out},
            }
            for name, topic in missing.items()
        }
        for answer in admin.create_topics(request, raise_errors=False)["topics"]:
            kind = errors.for_code(answer["error_code"])
            # Another worker may have started with us.
            if kind in (errors.NoError, errors.TopicAlreadyExistsError):
                del missing[answer["name"]]
                continue
            refusal = kind(f"cannot create topic {answer['name']}: {answer['error_message']}")
            if kind not in _REFUSALS:
                raise refusal
        if not missing:
            admin.wait_for_topics(list(topics))
            return
    assert refusal is not None
    raise refusal


def _subsets(names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Smallest first."""
    for size in range(len(names) + 1):
        yield from combinations(names, size)
