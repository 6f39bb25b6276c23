"""Seeded input as ready-made record batches, with the counts that it holds.

A block is one second of event time. A few are built and then sent round and round, each time with
new timestamps. Nothing here uses Theta's code, so the counts are an independent check.
"""

import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from random import Random

import cramjam
import google_crc32c
import numpy as np

from bench.harness.registry import PROTOBUF_SCHEMA_ID, SCHEMA_ID
from bench.harness.rows import GROUPINGS, Row

BLOCK_RECORDS = 100_000
THETA = 0.3
LIST_ITEMS = 10
_HEADER_BYTES = 61
_CODEC_IDS = {"none": 0, "lz4": 3, "zstd": 4}
# Stands in JSON values until a block is stamped.
SECOND = b"2026-01-01T00:00:00"
_SECOND_MS = 1_767_225_600_000


@dataclass(frozen=True, slots=True)
class Batch:
    first_ms: int
    last_ms: int
    count: int
    records: bytes

    def stamped(self, row: Row, second_ms: int, second: bytes) -> bytes:
        """The whole batch in Kafka's format, version 2, at the given second."""
        records = self.records.replace(SECOND, second) if row.timed else self.records
        times = second_ms + self.first_ms, second_ms + self.last_ms
        fields = _CODEC_IDS[row.codec], self.count - 1, *times, -1, -1, -1, self.count
        checked = struct.pack(">hiqqqhii", *fields) + records
        crc = google_crc32c.value(checked)
        return struct.pack(">qiibI", 0, len(checked) + 9, -1, 2, crc) + checked


@dataclass(frozen=True)
class Block:
    # Each item of a list is one.
    records: int
    bad: int
    # By stream, then outcome.
    counts: np.ndarray
    # By partition.
    batches: list[list[Batch]]

    @property
    def kafka_records(self) -> int:
        return sum(batch.count for batches in self.batches for batch in batches)


def build_block(row: Row, index: int, records: int = BLOCK_RECORDS) -> Block:
    random = np.random.default_rng(index)
    streams = random.permutation((index * records + np.arange(records)) % row.streams)
    outcomes = (random.random(records) < THETA).astype(np.int64)
    bad = random.random(records) < row.bad_share
    ids = random.integers(1 << 62, size=records)
    counted = np.array(_labels(ids)) if row.layout == "groupings" else streams
    counts = np.bincount((2 * counted + outcomes)[..., ~bad].ravel(), minlength=2 * row.streams)

    placed: list[list[tuple[int, bytes]]] = [[] for _ in range(row.partitions)]
    items: list[bytes] = []
    columns = (column.tolist() for column in (streams, outcomes, bad, ids))
    for number, (stream, outcome, is_bad, id_) in enumerate(zip(*columns, strict=True)):
        at_ms = number * 1000 // records
        content = value(row, stream, outcome, id_, at_ms)
        content = _spoiled(content, id_) if is_bad else content
        if row.layout == "list":
            items.append(content)
            if len(items) < LIST_ITEMS:
                continue
            content, items = b'{"batch":%d,"events":[%s]}' % (number, b",".join(items)), []
            number //= LIST_ITEMS
        key = _sized(b"s%d" % stream) if row.keyed else _varint(-1)
        partition = (stream if row.keyed else number) % row.partitions
        placed[partition].append((at_ms, key + _sized(content) + _headers(row, stream, id_)))
    batches = [list(_batches(row, partition)) for partition in placed]
    return Block(records, int(bad.sum()), counts.reshape(-1, 2), batches)


def value(row: Row, stream: int, outcome: int, id_: int, at_ms: int) -> bytes:
    if row.format == "bare":
        return b"%d" % outcome
    if row.format == "avro":
        when = _varint(_SECOND_MS + at_ms)
        texts = _sized(b"%016x" % id_), when, _sized(b"s%d" % stream), _sized(b"antigen")
        return struct.pack(">bi", 0, SCHEMA_ID) + b"".join(texts) + _varint(outcome)
    if row.format == "protobuf":
        when = b"\x08" + _unsigned(_SECOND_MS // 1000) + b"\x10" + _unsigned(at_ms * 10**6)
        parts = b"%016x" % id_, when, b"s%d" % stream, b"antigen"
        fields = [bytes([n << 3 | 2, len(part)]) + part for n, part in enumerate(parts, 1)]
        # A false is not written.
        return (
            struct.pack(">bib", 0, PROTOBUF_SCHEMA_ID, 0) + b"".join(fields) + b"\x28\1" * outcome
        )
    if row.layout in ("varied", "headers", "groupings"):
        return _laid_out(row, stream, outcome, id_, at_ms)
    shape = b'{"id":"%016x","ts":"%s.%03dZ","region":"s%d",%s"assay":"antigen","outcome":%d}'
    return shape % (id_, SECOND, at_ms, stream, _details(id_ % 64) if row.wide else b"", outcome)


def _laid_out(row: Row, stream: int, outcome: int, id_: int, at_ms: int) -> bytes:
    fields: dict[str, object] = {"id": f"{id_:016x}", "ts": f"{SECOND.decode()}.{at_ms:03d}Z"}
    separators = ",", ":"
    if row.layout == "groupings":
        fields |= {name: f"s{label}" for name, label in zip(GROUPINGS, _labels(id_), strict=True)}
        fields["status"] = (500, 503)[id_ % 2] if outcome else (200, 201, 404)[id_ % 3]
    elif row.layout == "headers":
        fields |= {"assay": "antigen", "outcome": outcome}
    else:
        choices = Random(id_)
        fields |= {"region": f"s{stream}", "outcome": outcome}
        fields |= dict(choices.sample([("assay", "antigen"), ("retry", 1)], choices.randrange(3)))
        fields = dict(choices.sample(list(fields.items()), len(fields)))
        separators = choices.choice([separators, (", ", ": ")])
    return json.dumps(fields, separators=separators).encode()


def _labels(ids):
    """The stream in each grouping, for one id or an array of them."""
    labels, first = [], 0
    for count in GROUPINGS.values():
        labels.append(first + ids // 6 % count)
        ids, first = ids // count, first + count
    return labels


def _headers(row: Row, stream: int, id_: int) -> bytes:
    if row.layout != "headers":
        return _varint(0)
    texts = [b"ce_specversion", b"1.0", b"ce_id", b"%016x" % id_, b"ce_type", b"lab.result"]
    return _varint(4) + b"".join(map(_sized, [*texts, b"ce_source", b"s%d" % stream]))


@cache
def _details(variant: int) -> bytes:
    """About 920 bytes of fields that the job does not need."""
    random = np.random.default_rng(variant)
    details = {
        "site": {"name": f"Laboratory {variant}", "city": "Aarhus", "accredited": True},
        "readings": random.uniform(10, 40, 24).round(2).tolist(),
        "note": "Received intact, stored cold and run with both controls on the same plate.",
        "steps": [
            {"step": step, "by": random.bytes(6).hex(), "took_s": int(random.integers(999))}
            for step in ("taken", "sent", "received", "logged", "split", "run", "read", "signed")
        ],
    } | {f"tag_{index}": random.bytes(5).hex() for index in range(9)}
    return json.dumps(details, separators=(",", ":")).encode()[1:-1] + b","


def _spoiled(content: bytes, id_: int) -> bytes:
    """Cut short, with no outcome, or with an outcome that means nothing."""
    before = content.partition(b',"outcome"')[0]
    return (content[:50], before + b"}", before + b',"outcome":"maybe"}')[id_ % 3]


def _batches(row: Row, placed: list[tuple[int, bytes]]) -> Iterator[Batch]:
    position = 0
    while position < len(placed):
        first_ms, parts, size = placed[position][0], [], _HEADER_BYTES
        while position < len(placed):
            at_ms, content = placed[position]
            record = _sized(b"\0" + _varint(at_ms - first_ms) + _varint(len(parts)) + content)
            size += len(record)
            if parts and size > row.batch_bytes:
                break
            parts.append(record)
            position += 1
        records = _compressed(b"".join(parts), row.codec)
        yield Batch(first_ms, placed[position - 1][0], len(parts), records)


def _compressed(records: bytes, codec: str) -> bytes:
    if codec == "lz4":
        # As Java's producer writes it: the fast mode, and independent blocks.
        packer = cramjam.lz4.Compressor(level=1, content_checksum=False, block_linked=False)
        packer.compress(records)
        return bytes(packer.finish())
    return bytes(cramjam.zstd.compress(records, level=3)) if codec == "zstd" else records


@cache
def _varint(number: int) -> bytes:
    """Zigzag, as in both Kafka and Avro."""
    return _unsigned((number << 1) ^ (number >> 63))


def _unsigned(left: int) -> bytes:
    digits = bytearray()
    while left > 127:
        digits.append(left & 127 | 128)
        left >>= 7
    return bytes([*digits, left])


def _sized(content: bytes) -> bytes:
    return _varint(len(content)) + content
