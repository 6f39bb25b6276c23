"""Versions on their way to an id shard, and the rows of its table, as columnar blocks."""

from collections.abc import Callable, Iterator
from typing import TypeVar, cast

from worker.count.versions.rows import N0, N1, STREAMS, Versions, parts_of, with_used_names
from worker.engine.tallies import ALL
from worker.shards.ledger import Statement
from worker.storage.blocks import MAX_BODY_BYTES, pack_table, unpack_table
from worker.storage.envelope import MAX_WRITTEN_BYTES, open_header, reading_stored, seal
from worker.storage.structures import BlockHeader, IdsHead, IdsHeader

# These nearly always fit a record.
MOST_ROWS = 24_000
About = TypeVar("About")


def encode_for_id_shards(statement: Statement, versions: Versions) -> Iterator[tuple[int, bytes]]:
    """(id shard, block) for one count transaction. Every id shard gets at least one block."""
    names, rows = versions
    for shard, part in enumerate(parts_of(rows, statement.identity.shard_count)):
        rest = statement
        # A block's worth at a time, which stays in the cache.
        for first in range(0, max(len(part), 1), MOST_ROWS):
            this, rest = rest.halves() if first + MOST_ROWS < len(part) else (rest, rest)
            some = Versions(names, rows.take(part[first : first + MOST_ROWS], axis=0))
            for block in _encode(some, this, Statement.halves, BlockHeader):
                yield shard, block


def decode(record: bytes) -> tuple[Statement, Versions]:
    header = open_header(record, BlockHeader)
    with reading_stored():
        if header.statement is None:
            raise ValueError("it has no statement")
    return header.statement, _versions(record, header)


def encode_rows(head: IdsHead | None, rows: Versions) -> Iterator[bytes]:
    """At most MOST_ROWS, for the ids topic. The last record has the head."""

    def header(head: IdsHead | None, *table: object) -> BlockHeader:
        return IdsHeader(None, *table, head=head)  # type: ignore[arg-type]

    return _encode(rows, head, lambda head: (None, head), header)


def decode_head(record: bytes) -> IdsHead | None:
    return cast(IdsHeader, open_header(record, IdsHeader)).head


def decode_rows(record: bytes) -> Versions:
    return _versions(record, open_header(record, IdsHeader))


def _encode(
    versions: Versions,
    about: About,
    halves: Callable[[About], tuple[About, About]],
    header: Callable[..., BlockHeader],
) -> Iterator[bytes]:
    """`about` is the header's first field, and `halves` splits it for two blocks."""
    names, rows = versions
    table, body = pack_table(*with_used_names(versions))
    block = seal(header(about, *table), body)
    if len(rows) <= 1 or (len(block) <= MAX_WRITTEN_BYTES and len(body) <= MAX_BODY_BYTES):
        yield block
        return
    first, last = halves(about)
    middle = len(rows) // 2
    yield from _encode(Versions(names, rows[:middle]), first, halves, header)
    yield from _encode(Versions(names, rows[middle:]), last, halves, header)


def _versions(record: bytes, header: BlockHeader) -> Versions:
    names, rows = unpack_table(record, header)
    with reading_stored():
        # The kernels trust these.
        if rows.shape[1] < STREAMS or not names.size or names.at(0) != ALL:
            raise ValueError("it holds no versions")
        for stream in rows.T[STREAMS:]:
            if not 0 <= stream.min(initial=0) <= stream.max(initial=0) < names.size:
                raise ValueError("a row has no name")
        if min(rows[:, N1].min(initial=0), rows[:, N0].min(initial=0)) < 0:
            raise ValueError("a count is negative")
    return Versions(names, rows)
