"""Tells Theta's topics and offsets from those of other applications.

A name proves nothing, since a slip in --group or --output-topic can give any name. Offsets are
Theta's by their mark, and a topic by what is at the start and the end of its partitions.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from typing import Any

import msgspec
import numpy as np
from kafka import KafkaAdminClient, TopicPartition, errors

from worker.config.group_names import Names
from worker.config.monitor import Monitor
from worker.errors import UsageError
from worker.kafka.client import topics
from worker.kafka.client.connection import Connection
from worker.kafka.client.reader import Reader
from worker.kafka.client.topics import Topic
from worker.kafka.client.writer import OFFSET_METADATA
from worker.kafka.wire.batches import CorruptBatch, Records
from worker.output.incidents import read_incident
from worker.storage.envelope import MAGIC

log = logging.getLogger(__name__)

# Enough to reach back past a few transactions' markers.
_LAST_OFFSETS = 8
_REJECT_HEADERS = [b"topic", b"partition", b"offset", b"reason"]

IsOwn = Callable[[Records, int], bool]


class _Result(msgspec.Struct):
    """What every estimate, alert and period has."""

    type: str
    schema: int
    stream: str
    labels: dict[str, Any]


def require_own(connection: Connection, admin: KafkaAdminClient, monitor: Monitor) -> None:
    """Raises UsageError if a worker would disturb another's group, or write to another's topic."""
    names = monitor.names
    offsets = admin.list_group_offsets(names.consumer_groups)
    is_known = any(is_marked(each) for group in offsets.values() for each in group.values())
    if is_known and names.output_topic is None and not names.has_periods:
        return
    # Asked before the topics are, since a worker creates those and only then joins.
    members = admin.describe_groups(names.consumer_groups)
    found = topics.find(admin, names.topics)

    def has_own_records(name: str) -> bool:
        return name in found and any(authorship(connection, admin, names, found[name]))

    is_known = is_known or has_own_records(names.state) or has_own_records(names.tallies)
    for group in () if is_known else names.consumer_groups:
        if offsets[group] or (members[group]["members"] and names.state not in found):
            raise UsageError(
                f"consumer group {group} belongs to another application; choose another --group"
            )
    for name, topic in found.items():
        if name == names.output_topic:
            _require_own_output(connection, admin, names, topic, is_known)
            continue
        # --every can be added to a known group, and its topic is then new to the group.
        is_proven = is_known and name != names.periods
        if not is_proven and _is_anothers(authorship(connection, admin, names, topic)):
            raise UsageError(
                f"topic {name} holds another application's records; choose another --group"
            )


def _require_own_output(
    connection: Connection, admin: KafkaAdminClient, names: Names, topic: Topic, is_known: bool
) -> None:
    require_no_other_groups_output(admin, names)
    try:
        if _is_anothers(authorship(connection, admin, names, topic)):
            raise UsageError(
                f"topic {topic.name} holds records that are not Theta's estimates; "
                "choose another --output-topic"
            )
    except errors.TopicAuthorizationFailedError:
        # A running group's ACLs may be from before Read was needed, and do grant Write on it.
        if not is_known:
            raise
        log.warning("cannot tell whose topic %s is; allow Read on it", topic.name)


def require_no_other_groups_output(admin: KafkaAdminClient, names: Names) -> None:
    """Estimates do not say which group wrote them, but a default name does."""
    group, _, suffix = names.estimates.rpartition(".")
    if suffix != "estimates" or group in ("", ".", "..", names.group):
        return
    with suppress(errors.TopicAuthorizationFailedError):
        if topics.find(admin, [Names(group).tallies]):
            raise UsageError(
                f"topic {names.estimates} belongs to group {group}; check --output-topic"
            )


def is_marked(offset: Any) -> bool:
    return bool(offset.metadata == OFFSET_METADATA)


def authorship(
    connection: Connection, admin: KafkaAdminClient, names: Names, topic: Topic
) -> Iterator[bool]:
    """Whether Theta wrote it, for a record near the end of each partition, then for the first.

    Gives nothing for an empty topic. It reads only as far as it is iterated.
    """
    is_own: IsOwn = {
        names.periods: _is_period,
        names.estimates: _is_estimate,
        names.alerts: _is_alert,
        names.incidents: _is_incident,
        names.rejects: _is_reject,
    }.get(topic.name, _is_stored)
    oldest = topics.oldest_offsets(admin, topic.partitions)
    ends = topics.stable_ends(admin, topic.partitions)
    firsts = {each: first for each, first in oldest.items() if first < ends[each]}
    lasts = {each: max(first, ends[each] - _LAST_OFFSETS) for each, first in firsts.items()}
    yield from _judge_first_records(connection, lasts, ends, is_own)
    earlier = {each: first for each, first in firsts.items() if first < lasts[each]}
    yield from _judge_first_records(connection, earlier, ends, is_own)


def _is_anothers(verdicts: Iterator[bool]) -> bool:
    """It has records, and none of those seen is Theta's."""
    first = next(verdicts, True)
    return not first and not any(verdicts)


def _judge_first_records(
    connection: Connection,
    starts: Mapping[TopicPartition, int],
    ends: Mapping[TopicPartition, int],
    is_own: IsOwn,
) -> Iterator[bool]:
    if not starts:
        return
    unread = set(starts)
    with closing(Reader(connection, wait_ms=1)) as reader:
        reader.start_at(starts)
        while unread:
            for fetch in reader.poll():
                if fetch.partition not in unread:
                    continue
                verdict = None
                # Damage says nothing of the author, and must not stand in the way of a reset.
                with suppress(CorruptBatch):
                    verdict = _judge_first(fetch.batches.records(), is_own)
                if verdict is not None or fetch.next_offset >= ends[fetch.partition]:
                    unread.remove(fetch.partition)
                    reader.hold_back(starts.keys() - unread)
                if verdict is not None:
                    yield verdict


def _judge_first(pieces: Iterator[Records], is_own: IsOwn) -> bool | None:
    """None if there are only tombstones, which look alike whoever wrote them."""
    for records in pieces:
        # A reject has no value where only positions are written.
        is_telling = (records.values.lengths >= 0) | (is_own is _is_reject)
        if is_telling.any():
            return is_own(records, int(np.argmax(is_telling)))
    return None


def _is_stored(records: Records, index: int) -> bool:
    return records.values.at(index).startswith(MAGIC)


def _is_reject(records: Records, index: int) -> bool:
    return records.header_names(index)[: len(_REJECT_HEADERS)] == _REJECT_HEADERS


def _is_estimate(records: Records, index: int) -> bool:
    return _result_type(records.values.at(index)) == "estimate"


def _is_alert(records: Records, index: int) -> bool:
    return _result_type(records.values.at(index)) not in (None, "estimate", "period")


def _is_period(records: Records, index: int) -> bool:
    return _result_type(records.values.at(index)) == "period"


def _is_incident(records: Records, index: int) -> bool:
    return read_incident(records.values.at(index)) is not None


def _result_type(value: bytes) -> str | None:
    try:
        return msgspec.json.decode(value, type=_Result).type
    except (ValueError, RecursionError):
        return None
