"""Forgets a group: its topics and its consumer groups' offsets."""

import time

from kafka import KafkaAdminClient, errors

from worker.config.group_names import Names
from worker.errors import ThetaError
from worker.kafka.client import topics

# A killed worker stays a member for its session timeout.
_LEAVE_TIMEOUT_S = 10.0


def holdings(admin: KafkaAdminClient, names: Names) -> tuple[list[str], list[str]]:
    """The group's topics, and its consumer groups that have offsets."""
    groups = [names.group, names.estimator_group]
    offsets = admin.list_group_offsets(groups)
    return list(topics.find(admin, names.topics)), [group for group in groups if offsets[group]]


def forget(admin: KafkaAdminClient, names: Names) -> None:
    """Raises ThetaError, with nothing deleted, while a worker of the group runs."""
    groups = [names.group, names.estimator_group]
    deadline_s = time.monotonic() + _LEAVE_TIMEOUT_S
    while any(group["members"] for group in admin.describe_groups(groups).values()):
        if time.monotonic() > deadline_s:
            raise ThetaError(f"group {names.group} has running workers; stop them first")
        time.sleep(0.25)
    found, with_offsets = holdings(admin, names)
    # The offsets go last: while they remain, a worker refuses to take the group for a new one.
    if found:
        admin.delete_topics(found)
    while topics.find(admin, found) if found else ():
        if time.monotonic() > deadline_s + _LEAVE_TIMEOUT_S:
            raise errors.KafkaTimeoutError("the topics are still being deleted")
        time.sleep(0.1)
    for group, outcome in admin.delete_groups(with_offsets).items() if with_offsets else ():
        if outcome not in ("OK", errors.GroupIdNotFoundError.__name__):
            raise ThetaError(f"cannot delete consumer group {group}: {outcome}")
