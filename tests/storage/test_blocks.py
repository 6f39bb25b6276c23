"""Blocks of tallies. golden/ holds what releases have stored: never edit it."""

import struct
from pathlib import Path

import msgspec
import numpy as np
import pytest
import zstandard

from tests.shards.driving import IDENTITY, START_MS, tallies_of
from worker.engine.tallies import Tallies
from worker.errors import ThetaError
from worker.kernels.texts import Texts
from worker.shards.ledger import Span, Statement
from worker.shards.watermarks import Report
from worker.storage import blocks
from worker.storage.envelope import MAX_WRITTEN_BYTES
from worker.storage.structures import FORMAT

GOLDEN = Path(__file__).with_name("golden")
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


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_the_golden_block_opens(version):
    statement, tallies, _ = blocks.decode((GOLDEN / f"{version}/block").read_bytes())
    assert (statement, rows_of(tallies)) == (STATEMENT, ROWS)


def test_a_block_is_laid_out_as_documented():
    [block] = blocks.encode(STATEMENT, tallies_of(ROWS))
    assert opened(block) == opened((GOLDEN / f"{FORMAT}/block").read_bytes())
    magic, version, header, body = opened(block)
    assert (magic, version, header["statement"]["spans"]) == (b"\xce\xb8", FORMAT, [[1, 10, 20]])
    assert header["columns"] == [[3, 9, 1], [0, 1, 1], [START_MS, 200, 1], [0, 3, 1], [0, 1, 8]]
    columns = bytes([0, 1, 0, 0, 1, 0, 1, 0, 1, 0, 1]) + struct.pack("<3Q", 2**33, 1, 0)
    assert body == "allcity=Zürich".encode() + columns


def test_many_tallies_travel_in_blocks_that_a_broker_takes():
    random, count = np.random.default_rng(1), 200_000
    names = Texts.of(b"id=" + random.bytes(8).hex().encode() for _ in range(count))
    rows = np.column_stack([np.arange(count), *random.integers(0, 2**40, (3, count))])
    encoded = list(blocks.encode(STATEMENT, Tallies(names, rows)))
    statements, parts, _ = zip(*map(blocks.decode, encoded), strict=True)
    assert len(encoded) > 2 and max(map(len, encoded)) <= MAX_WRITTEN_BYTES
    assert [row for part in parts for row in rows_of(part)] == rows_of(Tallies(names, rows))
    others = [()] * (len(encoded) - 1)
    assert [each.spans for each in statements] == [STATEMENT.spans, *others]
    assert [each.reports for each in statements] == [*others, STATEMENT.reports]


def test_the_shard_hash_is_fnv_1a():
    # The FNV-1a test vectors for "a" and "foobar" are 0xe40c292c and 0xbf9cf968.
    shards = blocks.shards_of(Texts.of([b"a", b"foobar", b"all"]), 1000)
    assert shards.tolist() == [(0xE40C ^ 0x292C) % 1000, (0xBF9C ^ 0xF968) % 1000, 0]


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_damaged_block_is_read_or_refused_but_never_crashes(version):
    block, random, refused = (GOLDEN / f"{version}/block").read_bytes(), np.random.default_rng(1), 0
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


def test_settings_are_stored_with_their_defaults():
    [block] = blocks.encode(STATEMENT, tallies_of(ROWS))
    stored = opened(block)[2]["statement"]["identity"]["input_settings"]
    assert (stored["timezone"], stored["outcome"], stored["by"]) == ("UTC", None, [])


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_an_unknown_setting_is_refused_and_not_dropped(version):
    record = (GOLDEN / f"{version}/block").read_bytes()
    magic, _, header, _ = opened(record)
    identity = header["statement"]["identity" if version > 1 else "frozen"]
    identity["input_settings" if version > 1 else "reading"]["novelty"] = 1
    packed = msgspec.msgpack.encode(header)
    with pytest.raises(ThetaError, match=r"field `novelty`.*upgrade"):
        blocks.decode_statement(struct.pack("<2sHI", magic, version, len(packed)) + packed)


def test_a_newer_format_is_refused():
    with pytest.raises(ThetaError, match=f"format {FORMAT + 1}.*upgrade"):
        blocks.decode(struct.pack("<2sHI", b"\xce\xb8", FORMAT + 1, 1) + b"\x80")
