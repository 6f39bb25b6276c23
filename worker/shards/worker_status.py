"""Where a running worker posts what it has committed, for the web side to read.

Each attribute has one writer, which replaces the value and never changes it in place, so readers
need no lock. Times named `_at_s` are `time.monotonic()` readings.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Literal

from worker.config.input_settings import InputSettings
from worker.engine.estimates import Alert, Estimates, History
from worker.engine.incidents.records import Incident
from worker.kernels.arrays import Ints

COMMIT_BUCKETS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, inf)
BACKLOG_RECORDS = 100_000
Phase = Literal["compiling", "connecting", "joining", "restoring", "running", "stalled", "waiting"]


@dataclass(frozen=True)
class ShardView:
    estimates: Estimates
    # The most recent, oldest first.
    alerts: tuple[Alert, ...]
    # The buckets of one window (by index) for some rows of `estimates`.
    history: Callable[[int, Ints], History]


@dataclass
class StageStatus:
    # "waiting" is the pause after a failure, or for a schema registry. "stalled" is at work,
    # but with no progress since a failure, or for a minute.
    phase: Phase = "compiling"
    # When the loop last came round, whatever its phase. Each blocking call ends within a minute.
    alive_at_s: float = inf
    restored_share: float = 0.0
    # Commits by the first of COMMIT_BUCKETS_S that they fit under; not cumulative.
    commits: tuple[int, ...] = (0,) * len(COMMIT_BUCKETS_S)
    commit_total_s: float = 0.0
    recoveries: int = 0
    # By partition of the topic that the stage reads.
    lag_records: Mapping[int, int] = field(default_factory=dict)


@dataclass
class ReceiverStatus:
    """This process's work for one receiver of notifications."""

    delivered: int = 0
    # Tries that will be repeated.
    failed: int = 0
    # Messages that the receiver will never take, and that were given up.
    refused: int = 0
    # Records still to be sent, and when the oldest was written. Only on the worker that sends.
    pending: int = 0
    pending_since_ms: int | None = None


@dataclass
class WorkerStatus:
    group: str
    topic: str
    input_settings: InputSettings
    shard_count: int = 0
    # Its name in a config file, or empty.
    monitor: str = ""
    # It stopped with an error, while the process goes on for its other monitors.
    has_failed: bool = False
    receivers: Mapping[str, ReceiverStatus] = field(default_factory=dict)
    # Times that the notifier lost Kafka, and whether it is back in its group.
    notifier_recoveries: int = 0
    notifier_is_ready: bool = False
    count: StageStatus = field(default_factory=StageStatus)
    estimate: StageStatus = field(default_factory=StageStatus)
    # Only with --id or --cumulative.
    ids: StageStatus = field(default_factory=StageStatus)
    remembered_ids: int = 0

    # This process's committed work: input records, and those rejected or skipped, by reason.
    records: int = 0
    rejected: Mapping[str, int] = field(default_factory=dict)
    skipped: Mapping[str, int] = field(default_factory=dict)
    # How long the longest-waiting changed stream has gone unpublished.
    unpublished_age_s: float = 0.0

    # The whole group's, on every worker: the latest record of each, the open ones first.
    incidents: tuple[Incident, ...] = ()
    # False from the start until they have been read.
    knows_incidents: bool = False
    # Another worker owns shard 0, so they are read from their topic.
    follows_incidents: bool = False

    owned: Mapping[int, ShardView] = field(default_factory=dict)
    # Other workers' shards, followed only for some minutes after the web side sets `wanted_at_s`.
    mirrored: Mapping[int, ShardView] = field(default_factory=dict)
    wanted_at_s: float = -inf
    # When those shards last lacked nothing, by the wall clock. Following gives way to a backlog.
    mirrored_as_of_ms: int = 0

    @property
    def stages(self) -> dict[str, StageStatus]:
        """Those that records pass through, in that order."""
        ids = {"ids": self.ids} if self.input_settings.has_versions else {}
        return {"count": self.count, **ids, "estimate": self.estimate}

    @property
    def has_backlog(self) -> bool:
        return sum(self.count.lag_records.values()) > BACKLOG_RECORDS
