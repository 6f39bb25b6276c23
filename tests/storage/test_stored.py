"""The formats of tallies and state. golden/ holds what releases have stored: never edit it."""

import struct
from pathlib import Path

import msgspec
import numpy as np
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from tests.shards.driving import IDENTITY, START_MS, Topic, steps, tallies_of, with_a_shift
from worker.engine.tallies import Tallies
from worker.errors import ThetaError
from worker.kernels.texts import Texts
from worker.output import results
from worker.shards.ledger import Span, Statement
from worker.shards.watermarks import Report
from worker.storage import blocks, snapshots
from worker.storage.envelope import MAX_WRITTEN_BYTES

GOLDEN = Path(__file__).with_name("golden") / "1"
ROWS = [("all", START_MS, 3, 2**33), ("all", START_MS + 200, 0, 1), ("city=Zürich", START_MS, 3, 0)]
STATEMENT = Statement(
    IDENTITY,
    2,
    7,
    START_MS + 250,
    (Span(1, 10, 20),),
    (Report(1, START_MS + 250, False, 6),),
    {"a": 1},
)


def rows_of(tallies):
    names = tallies.names.to_list()
    return [(names[stream].decode(), *rest) for stream, *rest in tallies.rows.tolist()]


def opened(record):
    """As docs/storage.md describes it, with none of our code."""
    magic, version, size = struct.unpack_from("<2sHI", record)
    body = record[8 + size :]
    body = body and zstandard.ZstdDecompressor().decompressobj().decompress(body)
    return magic, version, msgspec.msgpack.decode(record[8 : 8 + size]), body


def story():
    """A topic with a shift, a firing threshold, late, open and future ticks, and more to come."""
    topic = Topic(now_ms=START_MS + 10**6, above=0.12)
    topic.commit(with_a_shift() + steps(START_MS, [0.5] * 150, stream="lab=b"))
    topic.commit([("all", START_MS, 5, 0), ("lab=b", START_MS + 10**8, 1, 0)])
    return topic, steps(START_MS + 15_000, [0.9] * 50, stream="lab=b")


def published(shard):
    return results.estimate_objects(shard.streams.estimates())


def test_the_golden_block_opens():
    statement, tallies = blocks.decode((GOLDEN / "block").read_bytes())
    assert (statement, rows_of(tallies)) == (STATEMENT, ROWS)


def test_a_block_is_laid_out_as_documented():
    [block] = blocks.encode(STATEMENT, tallies_of(ROWS))
    assert opened(block) == opened((GOLDEN / "block").read_bytes())
    magic, version, header, body = opened(block)
    assert (magic, version, header["statement"]["spans"]) == (b"\xce\xb8", 1, [[1, 10, 20]])
    assert header["columns"] == [[3, 9, 1], [0, 1, 1], [START_MS, 200, 1], [0, 3, 1], [0, 1, 8]]
    columns = bytes([0, 1, 0, 0, 1, 0, 1, 0, 1, 0, 1]) + struct.pack("<3Q", 2**33, 1, 0)
    assert body == "allcity=Zürich".encode() + columns


def test_the_golden_state_opens_whole_and_carries_on():
    head = snapshots.decode_head((GOLDEN / "head").read_bytes())
    chunks = [(GOLDEN / f"snapshot-{i}").read_bytes() for i in range(head.snapshot.chunks)]
    shard = snapshots.decode_snapshot(head.snapshot, chunks, 0, 1)
    topic, more = story()
    assert (head.tallies_offset, head.ledger) == (9, topic.shard.ledger)
    assert list(shard.recent_alerts) == topic.alerts != []
    assert published(shard) == published(topic.shard)
    alerts = topic.commit(more).alerts
    assert shard.merge(topic.blocks[-1]).alerts == alerts != []


@given(st.integers(0, 30))
def test_a_shard_carries_on_from_a_snapshot_taken_at_any_point(cut):
    topic = Topic(partitions=2, above=0.12, season_ms=86_400_000)
    rows = with_a_shift()
    for start in range(0, len(rows), 5):
        topic.commit(rows[start : start + 5], start % 2)
    shard = Topic(partitions=2, above=0.12, season_ms=86_400_000).shard
    alerts = [alert for block in topic.blocks[:cut] for alert in shard.merge(block).alerts]
    shard = snapshots.decode_snapshot(*snapshots.encode_snapshot(shard, 0, cut), 0, 1)
    alerts += [alert for block in topic.blocks[cut:] for alert in shard.merge(block).alerts]
    assert alerts == topic.alerts != [] and published(shard) == published(topic.shard)


def test_a_snapshot_with_a_chunk_missing_or_replaced_is_not_used():
    shard = story()[0].shard
    snapshot, chunks = snapshots.encode_snapshot(shard, 0, 0)
    _, newer = snapshots.encode_snapshot(shard, 50, 0)
    assert snapshots.decode_snapshot(snapshot, chunks[:-1], 0, 1) is None
    assert snapshots.decode_snapshot(snapshot, [*chunks[:-1], newer[-1]], 0, 1) is None


def test_many_tallies_travel_in_blocks_that_a_broker_takes():
    random, count = np.random.default_rng(1), 200_000
    names = Texts.of(b"id=" + random.bytes(8).hex().encode() for _ in range(count))
    rows = np.column_stack([np.arange(count), *random.integers(0, 2**40, (3, count))])
    encoded = list(blocks.encode(STATEMENT, Tallies(names, rows)))
    statements, parts = zip(*map(blocks.decode, encoded), strict=True)
    assert len(encoded) > 2 and max(map(len, encoded)) <= MAX_WRITTEN_BYTES
    assert [row for part in parts for row in rows_of(part)] == rows_of(Tallies(names, rows))
    others = [()] * (len(encoded) - 1)
    assert [each.spans for each in statements] == [STATEMENT.spans, *others]
    assert [each.reports for each in statements] == [*others, STATEMENT.reports]


def test_the_shard_hash_is_fnv_1a():
    # The FNV-1a test vectors for "a" and "foobar" are 0xe40c292c and 0xbf9cf968.
    shards = blocks.shards_of(Texts.of([b"a", b"foobar", b"all"]), 1000)
    assert shards.tolist() == [(0xE40C ^ 0x292C) % 1000, (0xBF9C ^ 0xF968) % 1000, 0]


def test_a_damaged_block_is_read_or_refused_but_never_crashes():
    block, random, refused = (GOLDEN / "block").read_bytes(), np.random.default_rng(1), 0
    for _ in range(3000):
        damaged = bytearray(
            block[: random.integers(len(block) + 1)] if random.random() < 0.1 else block
        )
        for at in random.integers(0, max(len(damaged), 1), 2 * bool(damaged)):
            damaged[at] = random.integers(256)
        try:
            names, rows = blocks.decode(bytes(damaged)).tallies
            assert all(0 <= stream < names.size for stream in rows[:, 0])
        except ThetaError:
            refused += 1
    assert refused > 1000
