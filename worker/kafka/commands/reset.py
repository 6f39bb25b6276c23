"""Forgets a group: those of its topics and offsets that are Theta's."""

import dataclasses
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import NamedTuple

from kafka import KafkaAdminClient, TopicPartition, errors

from worker.config.group_names import Names
from worker.errors import ThetaError, UsageError
from worker.kafka.client import topics
from worker.kafka.client.connection import Connection
from worker.kafka.group import ownership
from worker.kafka.stages.restore import Restorer

# A killed worker stays a member for its session timeout.
_LEAVE_TIMEOUT_S = 10.0
_DELETE_TIMEOUT_S = 10.0


class Holdings(NamedTuple):
    """What a reset deletes, and what it leaves although it has the group's name."""

    topics: list[str]
    # By consumer group.
    offsets: dict[str, list[TopicPartition]]
    spared_topics: list[str]
    # The consumer groups that also, or only, have another application's offsets.
    spared_groups: list[str]


def reset(connection: Connection, names: Names, confirm: Callable[[Holdings], None]) -> Holdings:
    """`confirm` sees what will go, and raises to keep it. Nothing goes while a worker runs."""
    with topics.administering(connection) as admin:
        names = _with_id_topics(admin, names)
        holdings = _holdings(connection, admin, names)
        confirm(holdings)
        _await_no_members(admin, names)
        # The offsets go last: while they remain, a worker refuses to take the group for a new one.
        _delete_topics(admin, holdings.topics)
        _delete_offsets(admin, holdings)
    return holdings


def _with_id_topics(admin: KafkaAdminClient, names: Names) -> Names:
    """ACLs that name each topic leave these out, for a group that never had ids."""
    id_topics = [names.versions, names.ids]
    with suppress(errors.TopicAuthorizationFailedError):
        if names.output_topic not in id_topics and topics.find(admin, id_topics):
            return dataclasses.replace(names, has_versions=True)
    return names


def _holdings(connection: Connection, admin: KafkaAdminClient, names: Names) -> Holdings:
    ownership.require_no_other_groups_output(admin, names)
    offsets = admin.list_group_offsets(names.consumer_groups)
    # ACLs that name each topic leave this one out, for a group that never had --every.
    with suppress(errors.TopicAuthorizationFailedError):
        if names.periods != names.output_topic and topics.find(admin, [names.periods]):
            names = dataclasses.replace(names, has_periods=True)
    authors = {
        name: set(ownership.authorship(connection, admin, names, topic))
        for name, topic in topics.find(admin, names.topics).items()
    }
    if names.output_topic and False in authors.get(names.output_topic, ()):
        raise UsageError(
            f"topic {names.output_topic} holds records that are not Theta's estimates, so nothing "
            "was deleted; check --output-topic"
        )
    is_theta_group = (
        any(ownership.is_marked(each) for group in offsets.values() for each in group.values())
        or any(True in seen for name, seen in authors.items() if name != names.output_topic)
        # As a first start leaves them, if it is refused.
        or authors.get(names.state) == authors.get(names.tallies) == set()
    )
    if not is_theta_group:
        raise UsageError(f"group {names.group} has nothing of Theta's to forget; check --group")
    own_topics = [name for name, seen in authors.items() if _is_own(names, name, seen)]

    # An offset that was moved by hand has lost its mark, and is known by its topic.
    consumed = {names.tallies, names.versions, *_input_topics(connection, admin, names, own_topics)}
    own_offsets, spared_groups = {}, []
    for group, committed in offsets.items():
        own = [
            partition
            for partition, offset in committed.items()
            if ownership.is_marked(offset) or partition.topic in consumed
        ]
        if own:
            own_offsets[group] = own
        if len(own) < len(committed):
            spared_groups.append(group)
    spared_topics = [name for name in authors if name not in own_topics]
    return Holdings(own_topics, own_offsets, spared_topics, spared_groups)


def _is_own(names: Names, name: str, authors: set[bool]) -> bool:
    """For a group that is known to be Theta's. `authors` has True for Theta, False for others."""
    if name == names.output_topic:
        return authors == {True}
    # A stray record among the stored state is a reason to reset, and must not prevent it.
    if name in (names.state, names.tallies, *names.id_topics):
        return authors != {False}
    return False not in authors


def _input_topics(
    connection: Connection, admin: KafkaAdminClient, names: Names, own_topics: list[str]
) -> list[str]:
    """The one that the ledger names, or none if the ledger is lost."""
    if names.state in own_topics and names.tallies in own_topics:
        restorer = Restorer(connection, admin, names, lambda: None)
        with closing(restorer), suppress(ThetaError):
            ledger, _ = restorer.ledger(as_owner=False)
            return [ledger.identity.topic] if ledger.identity else []
    return []


def _await_no_members(admin: KafkaAdminClient, names: Names) -> None:
    deadline_s = time.monotonic() + _LEAVE_TIMEOUT_S
    while any(each["members"] for each in admin.describe_groups(names.consumer_groups).values()):
        if time.monotonic() > deadline_s:
            raise ThetaError(f"group {names.group} has running workers; stop them first")
        time.sleep(0.25)


def _delete_topics(admin: KafkaAdminClient, names: list[str]) -> None:
    if not names:
        return
    admin.delete_topics(names)
    deadline_s = time.monotonic() + _DELETE_TIMEOUT_S
    while topics.find(admin, names):
        if time.monotonic() > deadline_s:
            raise errors.KafkaTimeoutError("the topics are still being deleted")
        time.sleep(0.1)


def _delete_offsets(admin: KafkaAdminClient, holdings: Holdings) -> None:
    for group, partitions in holdings.offsets.items():
        if group in holdings.spared_groups:
            # Offsets in a deleted topic have gone with it.
            left = [each for each in partitions if each.topic not in holdings.topics]
            for partition, error in admin.delete_group_offsets(group, left).items():
                if error is not errors.NoError:
                    raise error(f"cannot delete the offsets of {group} in {partition.topic}")
        else:
            outcome = admin.delete_groups([group])[group]
            if outcome not in ("OK", errors.GroupIdNotFoundError.__name__):
                raise ThetaError(f"cannot delete consumer group {group}: {outcome}")
