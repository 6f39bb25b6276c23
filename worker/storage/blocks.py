"""Tallies on their way from the count stage to a shard, as columnar blocks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from worker.engine import revisions
from worker.engine.incidents.history import NO_SUMS
from worker.engine.tallies import (
    ALL,
    STREAM,
    Rows,
    Tallies,
    combine,
    renumbered,
    without_unused_names,
)
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts
from worker.shards.ledger import Statement
from worker.shards.shard import Block
from worker.storage.envelope import MAX_WRITTEN_BYTES, open_body, open_header, reading_stored, seal
from worker.storage.structures import BlockColumn, BlockHeader

_MAX_ROWS = 1 << 17
MAX_BODY_BYTES = 64 << 20


def shards_of(names: Texts, shard_count: int) -> NDArray[np.int64]:
    """Frozen with the state: FNV-1a, 32 bits, of the name. `all` is in shard 0."""
    shards = np.empty(names.size, np.int64)
    _hash_names(*names.read_only(), shard_count, shards)
    for name in np.flatnonzero(names.lengths == len(ALL)).tolist():
        if names.at(name) == ALL:
            shards[name] = 0
    return shards


@kernel()
def _hash_names(
    data: NDArray[np.uint8],
    starts: NDArray[np.int32],
    lengths: NDArray[np.int32],
    shard_count: int,
    shards: NDArray[np.int64],
) -> None:
    for name in range(len(shards)):
        hashed = 0x811C9DC5
        for at in range(starts[name], starts[name] + lengths[name]):
            hashed = (hashed ^ data[at]) * 0x01000193 & 0xFFFFFFFF
        # FNV's lowest bits mix poorly.
        shards[name] = (hashed >> 16 ^ hashed & 0xFFFF) % shard_count


def encode_for_shards(statement: Statement, tallies: Tallies) -> Iterator[tuple[int, bytes]]:
    """(shard, block) for one count transaction. Every shard gets at least one block."""
    shard_count, (names, rows) = statement.identity.shard_count, tallies
    shards = shards_of(names, shard_count)
    # With the streams numbered shard by shard, each shard's rows come out in one piece.
    order = np.argsort(shards.astype(np.int16), kind="stable")
    new_ids = np.empty_like(order)
    new_ids[order] = np.arange(len(order))
    rows = combine([renumbered(rows, new_ids)])
    firsts = shards[order].searchsorted(range(shard_count + 1))
    starts = np.ascontiguousarray(rows[:, STREAM]).searchsorted(firsts)
    for shard in range(shard_count):
        own = rows[starts[shard] : starts[shard + 1]]
        own[:, STREAM] -= firsts[shard]
        own_names = names.take(order[firsts[shard] : firsts[shard + 1]])
        for block in encode(statement, Tallies(own_names, own)):
            yield shard, block


def encode(statement: Statement | None, tallies: Tallies) -> Iterator[bytes]:
    names, rows = tallies
    if len(rows) <= _MAX_ROWS:
        block, body_bytes = _encode(statement, without_unused_names(tallies))
        if len(rows) <= 1 or (len(block) <= MAX_WRITTEN_BYTES and body_bytes <= MAX_BODY_BYTES):
            yield block
            return
    first, last = statement.halves() if statement else (None, None)
    yield from encode(first, Tallies(names, rows[: len(rows) // 2]))
    yield from encode(last, Tallies(names, rows[len(rows) // 2 :]))


def _encode(statement: Statement | None, tallies: Tallies) -> tuple[bytes, int]:
    table, body = pack_table(*tallies)
    return seal(BlockHeader(statement, *table), body), len(body)


def pack_table(names: Texts, rows: Rows) -> tuple[tuple[int, int, int, list[BlockColumn]], bytes]:
    """The fields that end a BlockHeader, and the body that they describe."""
    names = names.packed()
    narrowed = [_narrow(values) for values in (names.lengths.astype(np.int64), *rows.T)]
    body = b"".join([names.data.data, *(values for _, values in narrowed)])
    return (names.size, len(names.data), len(rows), [column for column, _ in narrowed]), body


def _narrow(values: NDArray[np.int64]) -> tuple[BlockColumn, bytes]:
    values = np.ascontiguousarray(values)
    base, most = (int(values.min()), int(values.max())) if len(values) else (0, 0)
    if most - base >= 2**62:
        # Such as hashes. The bits of a negative number are kept, and read back as they were.
        return BlockColumn(0, 1, 8), values.astype("<i8").tobytes()
    above = values - base
    step = _common_step(above)
    if step > 1:
        above //= step
    kind = np.min_scalar_type((most - base) // step).newbyteorder("<")
    return BlockColumn(base, step, kind.itemsize), above.astype(kind).tobytes()


@kernel()
def _common_step(values: NDArray[np.int64]) -> int:
    step = 0
    for value in values:
        while value and step != 1:
            step, value = value, step % value
        if step == 1:
            break
    return max(step, 1)


def decode_statement(record: bytes) -> Statement | None:
    return open_header(record, BlockHeader).statement


def decode(record: bytes) -> Block:
    header = open_header(record, BlockHeader)
    with reading_stored():
        names, rows = unpack_table(record, header)
        if rows.shape[1] not in (4, revisions.WIDTH):
            raise ValueError("its header is malformed")
        # The kernels trust this.
        if len(rows) and not 0 <= rows[:, STREAM].min() <= rows[:, STREAM].max() < header.names:
            raise ValueError("a row has no name")
    if header.evidence is not None:
        return Block(None, NO_SUMS, header.evidence.with_rows(names, rows))
    return Block(header.statement, Tallies(names, rows))


def unpack_table(record: bytes, header: BlockHeader) -> tuple[Texts, Rows]:
    with reading_stored():
        width = len(header.columns) - 1
        sizes = [header.names] + [header.rows] * width
        widths = [column.width_bytes for column in header.columns]
        if not set(widths) <= {1, 2, 4, 8} or min(*sizes, header.name_bytes) < 0:
            raise ValueError("its header is malformed")
        starts = [header.name_bytes]
        for size, width_bytes in zip(sizes, widths, strict=True):
            starts.append(starts[-1] + size * width_bytes)
        if starts[-1] > MAX_BODY_BYTES:
            raise ValueError("it is larger than any that Theta writes")
        body = np.empty(starts[-1], np.uint8)
        open_body(record, body.data)
        lengths = np.empty(header.names, np.int64)
        rows: Rows = np.empty((header.rows, width), np.int64)
        for values, column, start in zip((lengths, *rows.T), header.columns, starts, strict=False):
            narrow = np.frombuffer(body, f"<u{column.width_bytes}", len(values), start)
            values[:] = narrow.astype(np.int64) * column.step + column.base
        if lengths.min(initial=0) < 0 or lengths.sum() != header.name_bytes:
            raise ValueError("its names do not fit their bytes")
    return Texts.adjoining(body, lengths), rows
