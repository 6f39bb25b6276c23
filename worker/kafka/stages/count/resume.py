"""Where counting resumes, or why it cannot."""

import logging

from kafka import KafkaAdminClient, TopicPartition
from msgspec import structs

from worker.config.discards import keeping_groupings
from worker.config.monitor import Monitor
from worker.config.time.start import start_ms
from worker.config.time.zones import zone_named
from worker.errors import ThetaError
from worker.kafka.client import topics
from worker.kafka.clocks import wall_ms
from worker.kafka.group.ownership import is_marked
from worker.kafka.group.survey import GroupTopics
from worker.kafka.stages.kept_options import tell_of_kept_options
from worker.shards.ledger import START_AGAIN, Ledger

log = logging.getLogger(__name__)


def replaced_topic_id(ledger: Ledger, monitor: Monitor, group_topics: GroupTopics) -> str | None:
    """The id of the deleted input topic, where the operator chose to go on with its successor."""
    stored, now = ledger.identity, group_topics.identity
    if stored is None or now.topic_id not in monitor.gaps.topic_ids:
        return None
    is_replaced = stored.with_ids_of(now).topic_id != now.topic_id
    return stored.topic_id if is_replaced else None


def require_same_meaning(ledger: Ledger, monitor: Monitor, group_topics: GroupTopics) -> None:
    topic_id = replaced_topic_id(ledger, monitor, group_topics) or group_topics.identity.topic_id
    ledger.require(structs.replace(group_topics.identity, topic_id=topic_id))


def with_kept_groupings(ledger: Ledger, monitor: Monitor, group_topics: GroupTopics) -> GroupTopics:
    """A grouping that a start leaves out would have a gap for good."""
    if ledger.identity is None or not ledger.started:
        return group_topics
    input_settings, kept = keeping_groupings(
        ledger.identity.input_settings, monitor.input_settings, monitor.discards
    )
    tell_of_kept_options(tuple(kept.items()))
    identity = structs.replace(group_topics.identity, input_settings=input_settings)
    return group_topics._replace(identity=identity)


def require_no_forgotten_past(admin: KafkaAdminClient, ledger: Ledger, monitor: Monitor) -> None:
    """A group with our offsets and no ledger is not new: its topics were deleted."""
    if ledger.identity is not None:
        return
    offsets = admin.list_group_offsets(monitor.group)[monitor.group].values()
    if any(is_marked(each) and each.offset > 0 for each in offsets):
        counted = topics.find(admin, [monitor.names.counted])[monitor.names.counted]
        # Another worker may have made the first commit since the ledger was read.
        if not any(topics.ends(admin, counted.partitions).values()):
            raise ThetaError(f"the group's state and tallies topics were deleted; {START_AGAIN}")


def resume_offsets(
    admin: KafkaAdminClient,
    ledger: Ledger,
    monitor: Monitor,
    group_topics: GroupTopics,
    numbers: list[int],
) -> dict[int, tuple[int, int]]:
    """For each partition: the offset that the ledger expects next, and the one to read from.

    They differ by a gap that the operator has accepted.
    """
    partitions = [group_topics.source.partitions[number] for number in numbers]
    oldest = topics.oldest_offsets(admin, partitions)
    is_same_input = group_topics.identity.is_same_as(ledger.identity)
    # --from is not for a topic that replaces a deleted one: all of that is news.
    is_first_input = is_same_input or not ledger.started
    starts = oldest | (_chosen_starts(admin, monitor, partitions) if is_first_input else {})
    ends = topics.ends(admin, partitions)
    offsets, unaccepted = {}, []
    for partition in partitions:
        number, first_kept = partition.partition, oldest[partition]
        expected = ledger.next_offset(number) if is_same_input else None
        if expected is None:
            expected = max(starts[partition], first_kept)
        if expected > ends[partition]:
            raise ThetaError(
                f"partition {number} of {monitor.topic} ends at offset {ends[partition]}, but was "
                f"counted up to {expected}: a broker has lost records; {START_AGAIN}"
            )
        if expected < first_kept:
            gap = number, expected, first_kept - 1
            if monitor.gaps.covers(*gap):
                log.warning("partition %d: going on without offsets %d to %d, now deleted", *gap)
            else:
                unaccepted.append(gap)
        offsets[number] = expected, max(expected, first_kept)
    if unaccepted:
        lost = sum(last - first + 1 for _, first, last in unaccepted)
        accept = " ".join("--accept-gap {}:{}-{}".format(*gap) for gap in unaccepted)
        raise ThetaError(
            f"up to {lost} records of {monitor.topic} were deleted, by retention or by hand, "
            f"before they were counted. Go on without them with {accept}, or {START_AGAIN}"
        )
    return offsets


def _chosen_starts(
    admin: KafkaAdminClient, monitor: Monitor, partitions: list[TopicPartition]
) -> dict[TopicPartition, int]:
    """By --from, for partitions that the ledger has no offset of yet."""
    if monitor.start == "earliest":
        return {}
    if monitor.start == "now":
        return topics.stable_ends(admin, partitions)
    zone = zone_named(monitor.input_settings.timezone)
    return topics.offsets_at(admin, partitions, start_ms(monitor.start, zone, wall_ms()))
