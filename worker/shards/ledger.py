"""The audit of what has been counted.

Every count transaction tells every shard which input offsets it covers. Those spans must join
with no gap and no overlap, under the same frozen settings. The ledger is also where the count
stage resumes from, so the consumer group's offsets decide nothing.
"""

from msgspec import Struct, field, structs

from worker.config.comparisons import spell_condition
from worker.config.input_settings import InputSettings
from worker.engine.stream_names import each_of
from worker.engine.tallies import NEVER_MS
from worker.errors import ThetaError, UsageError
from worker.shards.relays import Progress, Relay, least_offsets, set_clock
from worker.shards.watermarks import Clock, PartitionClock, Report

START_AGAIN = "run `theta reset` to count again from the oldest record kept"
# What stands for a topic's id on a broker that has none yet. An upgrade then assigns one.
NO_TOPIC_IDS = ("None", "00000000-0000-0000-0000-000000000000")
_ID_FIELDS = ("topic_id", "state_id", "tallies_id")


class GroupIdentity(Struct, frozen=True, forbid_unknown_fields=True):
    """What a group's counts mean, and the topics that they came from and live in."""

    topic: str
    input_settings: InputSettings
    shard_count: int
    topic_id: str
    state_id: str
    tallies_id: str

    def with_ids_of(self, other: "GroupIdentity") -> "GroupIdentity":
        """This one, with the topic ids that it lacks taken from `other`."""
        lacking = [name for name in _ID_FIELDS if getattr(self, name) in NO_TOPIC_IDS]
        return structs.replace(self, **{name: getattr(other, name) for name in lacking})

    def with_each_of(self, other: "GroupIdentity") -> "GroupIdentity":
        """Unlike the other input settings, --each may change in a group's life."""
        if self.input_settings.cumulative:
            # Its fields tell one running total from another.
            return self
        input_settings = structs.replace(self.input_settings, each=other.input_settings.each)
        return structs.replace(self, input_settings=input_settings)

    def is_same_as(self, other: "GroupIdentity | None") -> bool:
        """Equal, but for --each and for ids that only one of them knows."""
        if other is None:
            return False
        filled = self.with_ids_of(other).with_each_of(other)
        return filled == other.with_ids_of(filled)


class Span(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """Input offsets from `start` up to, not including, `end`."""

    partition: int
    start: int
    end: int


class Statement(Struct, frozen=True, forbid_unknown_fields=True):
    """What a block of tallies says of itself.

    Where a transaction needs several blocks for a shard, the first has the spans, so that the
    audit comes before any count, and the last has the reports, so that ticks close after them.
    """

    identity: GroupIdentity
    partition_count: int
    sent_at_ms: int
    newest_ms: int = NEVER_MS
    spans: tuple[Span, ...] = ()
    reports: tuple[Report, ...] = ()
    rejected: dict[str, int] = {}
    skipped: dict[str, int] = {}
    # The id of the deleted topic that the operator chose to go on from.
    replaces_topic_id: str | None = None
    # Set by an id shard. Its span is of the versions topic, and `progress` stands for reports.
    id_shard: int | None = None
    progress: Progress | None = None

    def halves(self) -> tuple["Statement", "Statement"]:
        """For the first and the second part of a block that is split."""
        first = structs.replace(self, reports=(), progress=None)
        return first, structs.replace(self, spans=(), rejected={}, skipped={})


class Ledger(Struct, forbid_unknown_fields=True):
    identity: GroupIdentity | None = None
    # Until a record has been consumed, the settings may still change.
    started: bool = False
    # Partitions past these were added later, so none of their records may be missing.
    first_partition_count: int = 0
    next_offsets: dict[int, int] = {}
    clock: Clock = field(default_factory=Clock)
    rejected: dict[str, int] = {}
    skipped: dict[str, int] = {}
    # Every grouping that --each has had, with the newest event time that was counted without it.
    each: dict[str, int] = {}
    # By id shard, where statements come from those.
    relays: dict[int, Relay] = {}

    def enter(self, statement: Statement) -> None:
        """Raises ThetaError if the statement does not follow from those before it."""
        self.rejected = added_up(self.rejected, statement.rejected)
        self.skipped = added_up(self.skipped, statement.skipped)
        if statement.id_shard is not None:
            self._enter_relayed(statement, statement.id_shard)
            return
        if statement.identity != self.identity:
            self._take_identity(statement)
        if self.each or statement.identity.input_settings.each:
            self._note_groupings(statement)
        for span in statement.spans:
            self._audit(span)
            self.next_offsets[span.partition] = span.end
            self.started |= span.end > span.start
        added = statement.partition_count - len(self.clock.partitions)
        self.clock.partitions += [PartitionClock() for _ in range(added)]
        self.clock.hear(statement.newest_ms, statement.reports, statement.sent_at_ms)

    def next_offset(self, partition: int) -> int | None:
        """Where counting goes on, or None where it starts with the oldest record kept."""
        added_later = self.started and partition >= self.first_partition_count
        return self.next_offsets.get(partition, 0 if added_later else None)

    def covers(self, end_offsets: dict[int, int]) -> bool:
        return all(self.next_offsets.get(p, -1) >= end for p, end in end_offsets.items())

    def require(self, given: GroupIdentity) -> None:
        """Raises unless counts made under `given` can be added to these."""
        if self.identity is None or not self.started:
            return
        stored = self.identity.with_ids_of(given).with_each_of(given)
        given = given.with_ids_of(stored)
        if given.state_id != stored.state_id or given.tallies_id != stored.tallies_id:
            lost = "state" if given.state_id != stored.state_id else "tallies"
            raise ThetaError(f"the group's {lost} topic was deleted; {START_AGAIN}")
        if differences := _differences(stored, given):
            raise UsageError(
                f"the group counts with other settings: {'; '.join(differences)}. "
                f"Use those, choose another --group, or {START_AGAIN}"
            )
        if given.topic_id != stored.topic_id:
            raise ThetaError(
                f"topic {given.topic} was deleted and created again. Add its records to the counts "
                f"so far with --accept-gap {given.topic_id}, or {START_AGAIN}"
            )

    def _enter_relayed(self, statement: Statement, id_shard: int) -> None:
        """The id shard has audited the input. What is left to audit is its own work."""
        given, clock = statement.identity, self.clock
        if self.identity is not None and given != self.identity:
            self.require(structs.replace(given, topic_id=self.identity.topic_id))
        if id_shard == 0 or not self.started:
            self.identity = given
        if not self.relays:
            self.relays = {number: Relay() for number in range(given.shard_count)}
            set_clock(clock, self.relays, {})
        relay = self.relays[id_shard]
        for span in statement.spans:
            if span.start != relay.next_offset:
                raise ThetaError(
                    f"id shard {id_shard} sent tallies from offset {span.start} of its versions, "
                    f"but offset {relay.next_offset} is next; {START_AGAIN}"
                )
            relay.next_offset = span.end
        clock.newest_ms = max(clock.newest_ms, statement.newest_ms)
        self.each = dict.fromkeys(each_of(given.input_settings), NEVER_MS) | self.each
        if progress := statement.progress:
            if progress.heard_at_ms != relay.progress.heard_at_ms:
                clock.heard_at_ms = progress.heard_at_ms
            for grouping, missed_ms in progress.each.items():
                self.each[grouping] = max(self.each.get(grouping, NEVER_MS), missed_ms)
            relay.progress = progress
            self.started |= progress.started
            self.next_offsets = least_offsets(self.relays)
            set_clock(clock, self.relays, self.next_offsets)

    def _take_identity(self, statement: Statement) -> None:
        if self.identity is not None and statement.identity.is_same_as(self.identity):
            self.identity = self.identity.with_ids_of(statement.identity)
            self.identity = self.identity.with_each_of(statement.identity)
            return
        if self.identity is not None and statement.replaces_topic_id == self.identity.topic_id:
            self.identity = structs.replace(self.identity, topic_id=statement.identity.topic_id)
        try:
            self.require(statement.identity)
        except ThetaError as error:
            raise ThetaError(f"workers have counted in different ways: {error}") from None
        self.identity, self.first_partition_count = statement.identity, statement.partition_count
        self.next_offsets, self.clock.partitions = {}, []

    def _note_groupings(self, statement: Statement) -> None:
        """While workers are replaced one by one, some count a grouping and others do not."""
        counted = each_of(statement.identity.input_settings)
        earlier = self.each if self.started else {}
        each = dict.fromkeys(counted, self.clock.newest_ms) | earlier
        self.each = {
            grouping: missed_ms if grouping in counted else max(missed_ms, statement.newest_ms)
            for grouping, missed_ms in each.items()
        }

    def _audit(self, span: Span) -> None:
        expected = self.next_offset(span.partition)
        if expected is not None and span.start != expected:
            fault = "twice" if span.start < expected else "with a gap"
            raise ThetaError(
                f"partition {span.partition} would be counted {fault}: offset {expected} is next, "
                f"but tallies came from offset {span.start}; {START_AGAIN}"
            )


def added_up(counts: dict[str, int], more: dict[str, int]) -> dict[str, int]:
    return counts | {reason: counts.get(reason, 0) + count for reason, count in more.items()}


def _differences(stored: GroupIdentity, given: GroupIdentity) -> list[str]:
    def options(identity: GroupIdentity) -> dict[str, object]:
        settings = structs.asdict(identity.input_settings)
        settings["each"] = tuple(map("+".join, settings["each"]))
        return {"topic": identity.topic, "shards": identity.shard_count} | settings

    def spell(value: object) -> str:
        if isinstance(value, tuple):
            parts = (spell_condition(*each) if isinstance(each, tuple) else each for each in value)
            value = ",".join(parts)
        return repr(value) if value else "unset"

    now = options(given)
    return [
        f"--{name.replace('_', '-')} was {spell(value)}, now {spell(now[name])}"
        for name, value in options(stored).items()
        if value != now[name]
    ]
