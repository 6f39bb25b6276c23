"""The structures of today's format. Every field is written, and an unknown one is refused.

A change here, in a structure that these hold, or in what a stored array means, is a new format:
see docs/storage.md.
"""

from msgspec import Struct

from worker.config.watch_settings import WatchSettings
from worker.engine.estimates import Alert
from worker.engine.feed_time import FeedTime
from worker.engine.tallies import NEVER_MS
from worker.errors import ThetaError
from worker.shards.ledger import Ledger, Statement
from worker.shards.relays import Progress
from worker.storage.incident_state import EvidenceHeader, StoredIncidents
from worker.storage.period_arrays import StoredHistory

FORMAT = 2


class NewerState(ThetaError):
    def __init__(self, unknown: str) -> None:
        super().__init__(
            f"the group's state has {unknown}, from a newer release of Theta; "
            f"this release reads up to format {FORMAT}, so upgrade it"
        )


class BlockColumn(Struct, array_like=True, forbid_unknown_fields=True):
    """Each value is `base` + `step` × an unsigned little-endian integer of `width_bytes`."""

    base: int
    step: int
    width_bytes: int


class BlockHeader(Struct, forbid_unknown_fields=True):
    statement: Statement | None
    names: int
    name_bytes: int
    rows: int
    # The names' lengths, then the columns of the rows.
    columns: list[BlockColumn]
    evidence: EvidenceHeader | None = None


class IdsHead(Struct, frozen=True, forbid_unknown_fields=True):
    """All of an id shard but its table."""

    # The table is whole in the records of the ids topic from this offset on.
    ids_offset: int
    # The first block of versions whose tallies are not committed.
    versions_offset: int
    ledger: Ledger
    progress: Progress
    # The latest event time among the ids that were forgotten.
    forgotten_until_ms: int


class IdsHeader(BlockHeader, kw_only=True, forbid_unknown_fields=True):
    """Rows of an id shard's table, with no statement. A commit's last record has the head."""

    head: IdsHead | None


class Snapshot(Struct, frozen=True, forbid_unknown_fields=True):
    format: int
    # No chunk lies before this offset of the state partition. It also tells snapshots apart.
    state_offset: int
    chunks: int
    # Of the description, then of each array.
    part_bytes: tuple[int, ...]
    # The first block that the snapshot does not hold.
    tallies_offset: int


class Head(Struct, frozen=True, forbid_unknown_fields=True):
    snapshot: Snapshot
    # The first block whose results are not committed.
    tallies_offset: int
    # Only shard 0's is needed without the shard: the count stage resumes from it.
    ledger: Ledger | None
    # How many periods have left the shard's queue.
    periods_written: int = 0
    # The latest `time` that an estimate has been published with.
    published_ms: int = NEVER_MS


class ChunkHeader(Struct, frozen=True, forbid_unknown_fields=True):
    state_offset: int
    index: int


class ArrayHeader(Struct, array_like=True, forbid_unknown_fields=True):
    name: str
    version: int
    dtype: str
    shape: tuple[int, ...]


class Description(Struct, forbid_unknown_fields=True):
    """All of a shard but its arrays."""

    watch_settings: WatchSettings
    ledger: Ledger
    clock_ms: int
    closed_ms: int
    feed_time: FeedTime
    lateness_elapsed_ms: int
    added_at_ms: dict[str, int]
    has_unseen_ticks: bool
    recent_alerts: list[Alert]
    arrays: list[ArrayHeader]
    history: StoredHistory | None = None
    incidents: StoredIncidents | None = None
