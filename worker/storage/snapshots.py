"""A shard's records in the state topic: a snapshot in chunks, and a head that points to it.

The head is the last record of every transaction that merges tallies. It says how far the tallies
after the snapshot must be replayed, so a commit costs what changed and not what is held.
"""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np
from msgspec import Struct

from worker.config.watch_settings import WatchSettings
from worker.engine.estimates import Alert
from worker.engine.stream_table import Column
from worker.kernels.texts import Texts
from worker.shards.ledger import Ledger
from worker.shards.shard import Shard
from worker.storage.envelope import open_body, open_header, reading_stored, seal

HEAD_KEY = b"head"
# Small enough to fit a record even if it does not compress.
_CHUNK_BYTES = 768 << 10


class Snapshot(Struct, frozen=True):
    # No chunk lies before this offset of the state partition. It also tells snapshots apart.
    state_offset: int
    chunks: int
    # Of the description, then of each array.
    part_bytes: tuple[int, ...]
    # The first block that the snapshot does not hold.
    tallies_offset: int


class Head(Struct, frozen=True):
    snapshot: Snapshot
    # The first block whose results are not committed.
    tallies_offset: int
    ledger: Ledger


class _Chunk(Struct, frozen=True):
    state_offset: int
    index: int


class _Array(Struct, array_like=True):
    name: str
    dtype: str
    shape: tuple[int, ...]


class _Description(Struct):
    watch_settings: WatchSettings = msgspec.field(name="watching")
    ledger: Ledger
    clock_ms: int
    closed_ms: int
    added_at_ms: dict[str, int]
    has_unseen_ticks: bool
    recent_alerts: list[Alert]
    arrays: list[_Array]


def chunk_key(index: int) -> bytes:
    return b"snapshot/%d" % index


def encode_head(head: Head) -> bytes:
    return seal(head)


def decode_head(record: bytes) -> Head:
    return open_header(record, Head)


def encode_snapshot(
    shard: Shard, state_offset: int, tallies_offset: int
) -> tuple[Snapshot, list[bytes]]:
    streams = shard.streams
    names = streams.table.texts()
    arrays: dict[str, Column] = {
        "name_bytes": names.data,
        "name_lengths": names.lengths,
        "open": streams.open.rows(),
        "future": streams.future.rows(),
        **streams.table.columns(),
    }
    description = _Description(
        streams.watch_settings,
        shard.ledger,
        streams.clock_ms,
        streams.closed_ms,
        streams.added_at_ms,
        shard.has_unseen_ticks,
        list(shard.recent_alerts),
        [_Array(name, array.dtype.str, array.shape) for name, array in arrays.items()],
    )
    parts = [np.frombuffer(msgspec.msgpack.encode(description), np.uint8)]
    parts += [array.reshape(-1).view(np.uint8) for array in arrays.values()]
    chunks = [seal(_Chunk(state_offset, i), piece) for i, piece in enumerate(_pieces(parts))]
    return Snapshot(state_offset, len(chunks), tuple(map(len, parts)), tallies_offset), chunks


def decode_snapshot(
    snapshot: Snapshot, records: Iterable[bytes], number: int, shard_count: int
) -> Shard | None:
    """Reads just enough of `records`, the chunks in order. None if some are no longer there."""
    parts = [np.empty(size_bytes, np.uint8) for size_bytes in snapshot.part_bytes]
    chunks = iter(records)
    for index, piece in enumerate(_pieces(parts)):
        record = next(chunks, None)
        if record is None or open_header(record, _Chunk) != _Chunk(snapshot.state_offset, index):
            return None
        open_body(record, piece)
    with reading_stored():
        description = msgspec.msgpack.decode(parts[0].data, type=_Description)
        arrays = {
            array.name: part.view(array.dtype).reshape(array.shape)
            for array, part in zip(description.arrays, parts[1:], strict=True)
        }
    shard = Shard(description.watch_settings, number, shard_count)
    shard.ledger, shard.has_unseen_ticks = description.ledger, description.has_unseen_ticks
    shard.recent_alerts.extend(description.recent_alerts)
    streams = shard.streams
    streams.table.load(Texts.adjoining(arrays["name_bytes"], arrays["name_lengths"]), arrays)
    streams.clock_ms, streams.closed_ms = description.clock_ms, description.closed_ms
    streams.added_at_ms = description.added_at_ms
    streams.open.add(arrays["open"])
    streams.future.add(arrays["future"])
    return shard


def _pieces(parts: list[Column]) -> Iterator[memoryview]:
    for part in parts:
        for start in range(0, len(part), _CHUNK_BYTES):
            yield part[start : start + _CHUNK_BYTES].data
