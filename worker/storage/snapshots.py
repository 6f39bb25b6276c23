"""A shard's records in the state topic: a snapshot in chunks, and a head that points to it.

The head is the last record of every transaction that merges tallies. It says how far the tallies
after the snapshot must be replayed, so a commit costs what changed and not what is held.
"""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from worker.engine import revisions
from worker.engine.stream_table import Column
from worker.engine.tallies import STREAM
from worker.kernels.texts import Texts
from worker.shards.shard import Shard
from worker.storage import migrations
from worker.storage.array_checks import array_headers, require_like, require_versions
from worker.storage.envelope import open_body, open_header, reading_stored, seal
from worker.storage.incident_state import describe_incidents, incident_arrays, take_incidents
from worker.storage.period_arrays import describe_history, history_arrays, take_history
from worker.storage.structures import FORMAT, ChunkHeader, Description, Head, Snapshot

HEAD_KEY = b"head"
# Small enough to fit a record even if it does not compress.
_CHUNK_BYTES = 768 << 10


def chunk_key(index: int) -> bytes:
    return b"snapshot/%d" % index


def encode_head(head: Head) -> bytes:
    return seal(head)


def decode_head(record: bytes) -> Head:
    return open_header(record, Head)


def encode_snapshot(
    shard: Shard, state_offset: int, tallies_offset: int
) -> tuple[Snapshot, list[bytes]]:
    streams, arrays = shard.streams, _arrays_of(shard) | history_arrays(shard.history)
    arrays |= incident_arrays(shard)
    description = Description(
        watch_settings=streams.watch_settings,
        ledger=shard.ledger,
        clock_ms=streams.clock_ms,
        closed_ms=streams.closed_ms,
        feed_time=streams.feed_time,
        lateness_elapsed_ms=streams.lateness.elapsed_ms,
        added_at_ms=streams.window_columns.added_at_ms,
        has_unseen_ticks=shard.has_unseen_ticks,
        recent_alerts=list(shard.recent_alerts),
        arrays=array_headers(arrays),
        history=describe_history(shard.history),
        incidents=describe_incidents(shard),
    )
    parts = [np.frombuffer(msgspec.msgpack.encode(description), np.uint8)]
    parts += [array.reshape(-1).view(np.uint8) for array in arrays.values()]
    chunks = [seal(ChunkHeader(state_offset, i), piece) for i, piece in enumerate(_pieces(parts))]
    part_bytes = tuple(map(len, parts))
    return Snapshot(FORMAT, state_offset, len(chunks), part_bytes, tallies_offset), chunks


def decode_snapshot(
    snapshot: Snapshot, records: Iterable[bytes], number: int, shard_count: int
) -> Shard | None:
    """Reads just enough of `records`, the chunks in order. None if some are no longer there."""
    parts = _read_parts(snapshot, snapshot.part_bytes, records)
    if parts is None:
        return None
    with reading_stored():
        description, arrays = migrations.read_parts(parts, snapshot.format)
        shard = Shard(description.watch_settings, number, shard_count)
        if revisions.COLUMN in arrays:
            shard.streams.expect_revisions()
        require_versions(description.arrays)
        shard.history = take_history(description.history, arrays)
        take_incidents(shard, description.incidents, arrays)
        _check(arrays, like=_arrays_of(shard))
        streams = shard.streams
        streams.table.load(Texts.adjoining(arrays["name_bytes"], arrays["name_lengths"]), arrays)
    shard.ledger, shard.has_unseen_ticks = description.ledger, description.has_unseen_ticks
    shard.recent_alerts.extend(description.recent_alerts)
    streams.clock_ms, streams.closed_ms = description.clock_ms, description.closed_ms
    streams.feed_time = description.feed_time
    streams.window_columns.added_at_ms = description.added_at_ms
    streams.each = shard.ledger.each
    streams.lateness.bands = arrays["lateness"]
    streams.lateness.elapsed_ms = description.lateness_elapsed_ms
    streams.open.add(arrays["open"])
    streams.future.add(arrays["future"])
    return shard


def require_known(snapshot: Snapshot, records: Iterable[bytes]) -> None:
    """Raises if the snapshot has a field or an array that we do not know. Reads its first part."""
    if snapshot.format == FORMAT and (
        parts := _read_parts(snapshot, snapshot.part_bytes[:1], records)
    ):
        with reading_stored():
            require_versions(msgspec.msgpack.decode(parts[0].data, type=Description).arrays)


def _arrays_of(shard: Shard) -> dict[str, Column]:
    streams = shard.streams
    names = streams.table.texts()
    return {
        "name_bytes": names.data,
        "name_lengths": names.lengths,
        "open": streams.open.rows(),
        "future": streams.future.rows(),
        "lateness": streams.lateness.bands,
        **streams.table.columns(),
    }


def _check(arrays: dict[str, Column], like: dict[str, Column]) -> None:
    """Kernels check no bounds, so the arrays must be like those of a new shard."""
    if arrays.keys() != like.keys():
        raise ValueError(f"its arrays differ in {', '.join(sorted(arrays.keys() ^ like.keys()))}")
    stream_count = len(arrays["name_lengths"])
    row_counts = {name: len(arrays[name]) for name in ("name_bytes", "open", "future")}
    row_counts["lateness"] = len(like["lateness"])
    for name, model in like.items():
        shape = row_counts.get(name, stream_count), *model.shape[1:]
        require_like(name, arrays[name], model.dtype, shape)
    for rows in (arrays["open"], arrays["future"]):
        if len(rows) and not 0 <= rows[:, STREAM].min() <= rows[:, STREAM].max() < stream_count:
            raise ValueError("a tick has no stream")


def _read_parts(
    snapshot: Snapshot, part_bytes: Iterable[int], records: Iterable[bytes]
) -> list[Column] | None:
    parts = [np.empty(size_bytes, np.uint8) for size_bytes in part_bytes]
    chunks = iter(records)
    for index, piece in enumerate(_pieces(parts)):
        record, expected = next(chunks, None), ChunkHeader(snapshot.state_offset, index)
        if record is None or open_header(record, ChunkHeader) != expected:
            return None
        open_body(record, piece)
    return parts


def _pieces(parts: list[Column]) -> Iterator[memoryview]:
    for part in parts:
        for start in range(0, len(part), _CHUNK_BYTES):
            yield part[start : start + _CHUNK_BYTES].data
