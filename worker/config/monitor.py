"""A monitor: all that one group of workers is asked to do."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from msgspec import Struct, structs

from worker.config.discards import parse_discard
from worker.config.gaps import Gaps, gather_gaps, parse_gap
from worker.config.group_names import Names, check_name
from worker.config.input_settings import InputSettings
from worker.config.notify_settings import NotifySettings
from worker.config.options import Option, parse_flag, parse_whole_number
from worker.config.time.durations import SECOND_MS, parse_length_ms
from worker.config.time.start import Start, parse_start
from worker.config.watch_settings import WatchSettings
from worker.errors import UsageError

DEFAULT_SHARDS = 4
MOST_SHARDS = 1024
# Every id shard sends a block to every shard of streams, at each commit.
MOST_SHARDS_WITH_IDS = 64
RejectDetail = Literal["records", "positions"]


class Secret(str):
    def __repr__(self) -> str:
        return "<hidden>"


class Monitor(Struct, frozen=True, kw_only=True):
    # fmt: off
    topic: Annotated[str, Option(
        "topic", "TOPIC", "The topic of observations. Required.", letter="t",
    )] = ""
    group: Annotated[str, Option(
        "group", "GROUP",
        "Workers with one group share the work and the counts. Default: theta.<topic>.", letter="g",
    )] = ""
    output_topic: Annotated[str | None, Option(
        "output-topic", "TOPIC", "For estimates. Default: <group>.estimates.",
    )] = None
    exit_at_end: Annotated[bool, Option(
        "exit-at-end", None, "Leave once all that the topic holds now is counted and published.",
        parse_flag, letter="e",
    )] = False
    start: Annotated[Start, Option(
        "from", "WHEN",
        "Where a new group starts: earliest, now, a length such as 2d for that long ago, "
        "or a time. Default: earliest.",
        parse_start,
    )] = "earliest"
    input_settings: InputSettings = InputSettings()
    schema_registry: Annotated[str | None, Option(
        "schema-registry", "URL", "For Avro, Protobuf and JSON that name their schema.", Secret,
    )] = None
    proto: Annotated[Path | None, Option(
        "proto", "FILE", "A descriptor set or .proto file, for Protobuf without a registry.", Path,
    )] = None
    proto_message: Annotated[str | None, Option(
        "proto-message", "NAME", "The message of --proto that each record's value is.",
    )] = None
    proto_key_message: Annotated[str | None, Option(
        "proto-key-message", "NAME", "The message of --proto that each record's key is.",
    )] = None
    watch_settings: WatchSettings = WatchSettings()
    notify_settings: NotifySettings = NotifySettings()
    emit_every_ms: Annotated[int, Option(
        "emit-every", "LENGTH", "The least time between two estimates of a stream. Default: 1s.",
        parse_length_ms,
    )] = SECOND_MS
    # None is what the group has, or DEFAULT_SHARDS for a new one.
    shard_count: Annotated[int | None, Option(
        "shards", "N",
        f"How many workers can share a new group's streams. Default: {DEFAULT_SHARDS}.",
        parse_whole_number,
    )] = None
    gaps: Annotated[Gaps, Option(
        "accept-gap", "GAP",
        "Go on without lost input, as named by the message that stopped the worker.",
        parse_gap, gather_gaps,
    )] = Gaps()
    rejects: Annotated[RejectDetail, Option(
        "reject-detail", "DETAIL",
        "What the rejects topic gets: records, or only their positions. Default: records.",
    )] = "records"
    discards: Annotated[frozenset[str], Option(
        "discard", "WHAT",
        "Let this start drop stored history that it would otherwise keep: window=LENGTH, above, "
        "below, every, each=FIELD, forget-after=LENGTH or max-streams=N. Repeatable.",
        parse_discard, frozenset,
    )] = frozenset()
    # fmt: on

    def __post_init__(self) -> None:
        if not self.topic:
            raise UsageError("name the topic of observations with -t TOPIC (--topic)")
        check_name("topic", self.topic)
        if not self.group:
            structs.force_setattr(self, "group", f"theta.{self.topic}")
        if len({self.topic, *self.names.topics}) <= len(self.names.topics):
            raise UsageError("the input, --output-topic and the group's own topics must all differ")
        if self.shard_count is not None and not 1 <= self.shard_count <= MOST_SHARDS:
            raise UsageError(f"--shards must be from 1 to {MOST_SHARDS}")
        has_versions = self.input_settings.has_versions
        if has_versions and (self.shard_count or 0) > MOST_SHARDS_WITH_IDS:
            raise UsageError(
                f"with --id or --cumulative, --shards is at most {MOST_SHARDS_WITH_IDS}"
            )
        if self.watch_settings.remember_ms is not None and not has_versions:
            raise UsageError("--remember needs --id or --cumulative")
        if (self.proto is None) != (self.proto_message is None and self.proto_key_message is None):
            raise UsageError("give --proto FILE and --proto-message NAME together")
        if self.rejects not in get_args(RejectDetail):
            raise UsageError(f"--reject-detail is {' or '.join(get_args(RejectDetail))}")

    @property
    def names(self) -> Names:
        return Names(
            self.group,
            self.output_topic,
            has_versions=self.input_settings.has_versions,
            has_periods=self.watch_settings.every is not None,
        )

    @property
    def emit_every_s(self) -> float:
        return self.emit_every_ms / SECOND_MS
