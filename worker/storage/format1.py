"""The structures of format 1, as release 0.1.0 wrote them. They never change.

That release left out some fields that had their default, so the defaults here are part of it.
"""

from typing import Literal

from msgspec import Struct

NEVER_MS = -(2**62)
# The width of a row of `facts`, and of one side in `sides`.
FACTS_SIZE, SIDE_SIZE = 13, 3
# The width of a row of `detector/<season ms>`.
DETECTOR_SIZES = {0: 33, 86_400_000: 96, 604_800_000: 384}


class _Closed(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Reading(_Closed, frozen=True):
    outcome: str | None = None
    one: tuple[str, ...] = ()
    zero: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    where: tuple[tuple[str, str], ...] = ()
    positives: str | None = None
    total: str | None = None
    by: tuple[str, ...] = ()
    time: str | None = None
    time_format: str | None = None
    timezone: str = "UTC"


class Window(_Closed, frozen=True):
    name: str
    length_ms: int


class Watching(_Closed, frozen=True):
    windows: tuple[Window, ...]
    grace_ms: int
    confidence: float
    interval_method: Literal["wilson", "clopper-pearson"]
    sensitivity: float | None
    specificity: float | None
    above: float | None
    below: float | None
    false_alarm_every_ms: int | None
    min_shift: float
    season_ms: Literal[0, 86_400_000, 604_800_000]
    max_streams: int
    forget_after_ms: int | None


class Frozen(_Closed, frozen=True):
    topic: str
    reading: Reading
    shard_count: int
    topic_id: str
    state_id: str
    tallies_id: str


class Statement(_Closed, frozen=True):
    frozen: Frozen
    partition_count: int
    sent_at_ms: int
    newest_ms: int = NEVER_MS
    # (partition, start, end)
    spans: tuple[tuple[int, int, int], ...] = ()
    # (partition, newest time, idle, asked at)
    reports: tuple[tuple[int, int, bool, int], ...] = ()
    rejected: dict[str, int] = {}
    skipped: dict[str, int] = {}
    replaces_topic_id: str | None = None


class BlockHeader(_Closed, frozen=True):
    statement: Statement | None
    names: int
    name_bytes: int
    rows: int
    # (base, step, width)
    columns: list[tuple[int, int, int]]


class Clock(_Closed, frozen=True):
    # (watermark, idle, mark, marked at)
    partitions: list[tuple[int, bool, int, int]]
    newest_ms: int
    heard_at_ms: int


class Ledger(_Closed, frozen=True):
    frozen: Frozen | None
    started: bool
    first_partition_count: int
    next_offsets: dict[int, int]
    clock: Clock
    rejected: dict[str, int]
    skipped: dict[str, int]


class Snapshot(_Closed, frozen=True):
    state_offset: int
    chunks: int
    part_bytes: tuple[int, ...]
    tallies_offset: int


class Head(_Closed, frozen=True):
    snapshot: Snapshot
    tallies_offset: int
    ledger: Ledger


class ChunkHeader(_Closed, frozen=True):
    state_offset: int
    index: int


class Shift(_Closed, frozen=True, tag="shift"):
    stream: str
    time_ms: int
    direction: Literal["up", "down"]
    onset_ms: int
    before: tuple[int, int]
    after: tuple[int, int]


class Threshold(_Closed, frozen=True, tag="threshold"):
    stream: str
    time_ms: int
    side: Literal["above", "below"]
    state: Literal["firing", "resolved"]
    threshold: float
    window: str | None
    counts: tuple[int, int]


class Description(_Closed, frozen=True):
    watching: Watching
    ledger: Ledger
    clock_ms: int
    closed_ms: int
    added_at_ms: dict[str, int]
    has_unseen_ticks: bool
    recent_alerts: list[Shift | Threshold]
    # (name, dtype, shape)
    arrays: list[tuple[str, str, tuple[int, ...]]]
