"""The clock and the offsets of a topic whose records pass through id shards on their way.

Each id shard keeps a ledger of the count stage's statements, and tells every shard of streams how
far it has come. A record is counted only once its id shard has passed it on, so what holds for the
topic is what holds for the slowest of them.
"""

from collections.abc import Mapping

from msgspec import Struct

from worker.engine.tallies import NEVER_MS
from worker.shards.watermarks import Clock, PartitionClock


class Progress(Struct, frozen=True, forbid_unknown_fields=True):
    """An id shard's ledger, as of the last count transaction that it has taken whole."""

    started: bool = False
    next_offsets: dict[int, int] = {}
    each: dict[str, int] = {}
    watermark_ms: int = NEVER_MS
    now_ms: int = NEVER_MS
    heard_at_ms: int = 0
    paused: bool = False
    periods: dict[int, int] = {}


class Relay(Struct, forbid_unknown_fields=True):
    """What a shard of streams knows of one id shard."""

    # In its partition of the versions topic: the first block that is not yet in the tallies.
    next_offset: int = 0
    progress: Progress = Progress()


def least_offsets(relays: Mapping[int, Relay]) -> dict[int, int]:
    """For the input partitions that every id shard has heard of."""
    first, *others = (relay.progress.next_offsets for relay in relays.values())
    return {
        partition: min([offset, *(other[partition] for other in others)])
        for partition, offset in first.items()
        if all(partition in other for other in others)
    }


def set_clock(clock: Clock, relays: Mapping[int, Relay], next_offsets: dict[int, int]) -> None:
    """The id shards stand in for the partitions. None is idle while another has input to take."""
    known = [relay.progress for relay in relays.values()]
    clock.partitions = [
        PartitionClock(
            watermark_ms=progress.watermark_ms,
            idle=progress.paused and progress.next_offsets == next_offsets,
            now_ms=progress.now_ms,
        )
        for progress in known
    ]
    clock.periods = dict(min(known, key=lambda progress: progress.watermark_ms).periods)
