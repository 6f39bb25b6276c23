"""From each earlier format to today's. Nothing else knows that there is more than one."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import structs

from worker.config.input_settings import InputSettings
from worker.config.time.durations import DAY_MS, WEEK_MS
from worker.config.watch_settings import Season, WatchSettings, Window
from worker.engine import totals
from worker.engine.detection import shifts, thresholds
from worker.engine.estimates import Shift, Threshold
from worker.engine.feed_time import FeedTime
from worker.engine.lateness import Lateness
from worker.engine.stream_table import Column
from worker.engine.windows import SUM1
from worker.shards.ledger import GroupIdentity, Ledger, Span, Statement
from worker.shards.watermarks import Clock, PartitionClock, Report
from worker.storage import format1, format1_detector
from worker.storage.array_checks import array_headers, require_like, split_arrays
from worker.storage.structures import (
    FORMAT,
    BlockColumn,
    BlockHeader,
    ChunkHeader,
    Description,
    Head,
    Snapshot,
)

Header = TypeVar("Header", BlockHeader, ChunkHeader, Head)


def read_header(packed: bytes, version: int, kind: type[Header]) -> Header:
    if version == FORMAT:
        return msgspec.msgpack.decode(packed, type=kind)
    stored_kind, upgraded = _HEADERS[kind]
    header: Header = upgraded(msgspec.msgpack.decode(packed, type=stored_kind))
    return header


def read_parts(parts: list[Column], version: int) -> tuple[Description, dict[str, Column]]:
    """A snapshot's description and arrays, from its parts' bytes."""
    if version == FORMAT:
        description = msgspec.msgpack.decode(parts[0].data, type=Description)
        headers = [(each.name, each.dtype, each.shape) for each in description.arrays]
        return description, split_arrays(headers, parts[1:])
    stored = msgspec.msgpack.decode(parts[0].data, type=format1.Description)
    added_at_ms = dict(stored.added_at_ms)
    arrays = _arrays(stored, split_arrays(stored.arrays, parts[1:]), added_at_ms)
    ledger = _ledger(stored.ledger)
    description = Description(
        watch_settings=_watch_settings(stored.watching),
        ledger=ledger,
        clock_ms=stored.clock_ms,
        closed_ms=stored.closed_ms,
        feed_time=FeedTime(ledger.clock.watermark_ms, ledger.clock.heard_at_ms),
        lateness_elapsed_ms=0,
        added_at_ms=added_at_ms,
        has_unseen_ticks=stored.has_unseen_ticks,
        recent_alerts=[
            (Shift if isinstance(alert, format1.Shift) else Threshold)(**structs.asdict(alert))
            for alert in stored.recent_alerts
        ],
        arrays=array_headers(arrays),
    )
    return description, arrays


def _block_header(stored: format1.BlockHeader) -> BlockHeader:
    statement = None if stored.statement is None else _statement(stored.statement)
    columns = [BlockColumn(*column) for column in stored.columns]
    return BlockHeader(statement, stored.names, stored.name_bytes, stored.rows, columns)


def _head(stored: format1.Head) -> Head:
    snapshot = Snapshot(format=1, **structs.asdict(stored.snapshot))
    return Head(snapshot, stored.tallies_offset, _ledger(stored.ledger))


_HEADERS: Mapping[type, tuple[type, Callable[[Any], Any]]] = {
    BlockHeader: (format1.BlockHeader, _block_header),
    ChunkHeader: (format1.ChunkHeader, lambda stored: ChunkHeader(**structs.asdict(stored))),
    Head: (format1.Head, _head),
}


def _identity(stored: format1.Frozen) -> GroupIdentity:
    fields = structs.asdict(stored)
    reading = structs.asdict(fields.pop("reading"))
    for option in ("positives", "total"):
        reading[option] = (reading[option],) if reading[option] else ()
    return GroupIdentity(input_settings=InputSettings(**reading), **fields)


def _statement(stored: format1.Statement) -> Statement:
    fields = structs.asdict(stored)
    fields["identity"] = _identity(fields.pop("frozen"))
    fields["spans"] = tuple(Span(*span) for span in stored.spans)
    fields["reports"] = tuple(Report(*report) for report in stored.reports)
    return Statement(**fields)


def _ledger(stored: format1.Ledger) -> Ledger:
    fields, clock = structs.asdict(stored), stored.clock
    fields["identity"] = None if (frozen := fields.pop("frozen")) is None else _identity(frozen)
    partitions = [PartitionClock(*partition) for partition in clock.partitions]
    fields["clock"] = Clock(partitions, clock.newest_ms, clock.heard_at_ms)
    return Ledger(**fields)


def _watch_settings(stored: format1.Watching) -> WatchSettings:
    fields = structs.asdict(stored)
    seasons: dict[int, Season] = {0: "none", DAY_MS: "1d", WEEK_MS: "1w"}
    fields["season"] = seasons[fields.pop("season_ms")]
    fields["windows"] = tuple(Window(each.name, each.length_ms) for each in stored.windows)
    return WatchSettings(**fields)


def _arrays(
    stored: format1.Description, arrays: dict[str, Column], added_at_ms: dict[str, int]
) -> dict[str, Column]:
    season_ms, count = stored.watching.season_ms, len(arrays["name_lengths"])
    facts, sides = arrays.pop("facts"), arrays.pop("sides")
    detectors = arrays.pop(f"detector/{season_ms}")
    require_like("facts", facts, np.int64, (count, format1.FACTS_SIZE))
    require_like("sides", sides, np.int64, (count, 2, format1.SIDE_SIZE))
    require_like("detector", detectors, np.float64, (count, format1.DETECTOR_SIZES[season_ms]))

    last_shift_ms = facts[:, totals.SHIFT_UP_MS : totals.SHIFT_DOWN_MS + 1].max(axis=1)
    arrays[totals.COLUMN] = np.column_stack([facts, np.zeros(count, np.int64), last_shift_ms])
    arrays[shifts.COLUMN] = format1_detector.convert(detectors)
    added_slots = thresholds.SIDE_SIZE - format1.SIDE_SIZE
    arrays[thresholds.COLUMN] = np.pad(sides, [(0, 0), (0, 0), (0, added_slots)])
    arrays[thresholds.COLUMN][:, :, thresholds.RECOVERY_FROM_MS] = facts[:, [totals.OPEN_FROM_MS]]
    arrays.pop("judged/0", None)
    arrays["lateness"] = Lateness().bands

    # Format 1 added each tally to a window once for each name of its length, such as 1d and 24h.
    names_by_column = Counter(f"window/{each.length_ms}" for each in stored.watching.windows)
    for column, times in names_by_column.items():
        counts = arrays[column][:, SUM1:]
        if times > 1 and (counts % times).any():
            # It had one name for part of its length, and which part cannot be told.
            counts[:], added_at_ms[column] = 0, stored.clock_ms
        elif times > 1:
            counts //= times
    return arrays
