"""Inputs for the readers, built without them, and their results in plain Python."""

import gzip
import io
import json
import struct
from collections import Counter

import fastavro
import google_crc32c
import lz4.frame
import numpy as np
import snappy
import zstandard
from kafka import codec as kafka_codec

from worker.config.input_settings import InputSettings
from worker.count.reasons import Reason
from worker.decode.records import RecordReader
from worker.decode.registry.client import Schema
from worker.kafka.wire.batches import index_batches
from worker.kernels.texts import Texts

NOW_MS = 1_800_000_000_000
LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 0x08, 0x10, 0x20
CODECS = {
    "none": (0, bytes),
    "gzip": (1, lambda data: gzip.compress(data, 1, mtime=0)),
    "snappy": (2, snappy.compress),
    "xerial": (2, lambda data: kafka_codec.snappy_encode(data, xerial_blocksize=1 << 15)),
    "lz4": (3, lz4.frame.compress),
    "zstd": (4, zstandard.compress),
}


def varint(number):
    rest, digits = (number << 1) ^ (number >> 63), bytearray()
    while rest > 127:
        digits.append(rest & 127 | 128)
        rest >>= 7
    return bytes([*digits, rest])


def sized(content):
    return varint(-1) if content is None else varint(len(content)) + content


def record(delta, key, value, delta_ms=0, headers=()):
    tail = varint(len(headers)) + b"".join(sized(name) + sized(text) for name, text in headers)
    return sized(b"\0" + varint(delta_ms) + varint(delta) + sized(key) + sized(value) + tail)


def batch(
    offset, records, codec="none", flags=0, producer=-1, last_delta=None, epoch=7, edit=bytes
):
    """`edit` changes the records' bytes before they are compressed."""
    codec_id, compress = CODECS[codec]
    last_delta = max(len(records) - 1, 0) if last_delta is None else last_delta
    fields = codec_id | flags, last_delta, 1000, 5000, producer, 0, 0, len(records)
    checked = struct.pack(">hiqqqhii", *fields) + compress(edit(b"".join(records)))
    return sealed(struct.pack(">qiibI", offset, 0, epoch, 2, 0) + checked)


def batch_of(offset, values, **options):
    return batch(offset, [record(i, None, value) for i, value in enumerate(values)], **options)


def sealed(raw):
    """One batch, with its length and CRC made right."""
    length, crc = struct.pack(">i", len(raw) - 12), google_crc32c.value(bytes(raw[21:]))
    return bytes(raw[:8]) + length + bytes(raw[12:17]) + struct.pack(">I", crc) + bytes(raw[21:])


def nullable(texts):
    return [None if n < 0 else text for text, n in zip(texts.to_list(), texts.lengths, strict=True)]


def decoded(raw, offset=0, aborted=(), gaps=()):
    """(offset, timestamp, key, value) of each record."""
    rows = []
    for piece in index_batches(raw, offset, aborted, gaps).records():
        columns = piece.offsets.tolist(), piece.timestamps_ms.tolist(), *map(nullable, piece[:2])
        rows += zip(*columns, strict=True)
    return rows


def avro(schema, datum, schema_id=1):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, datum)
    return struct.pack(">bi", 0, schema_id) + out.getvalue()


class KnownSchemas:
    """Serves a reader in place of a registry. Ids count from 1."""

    def __init__(self, *schemas):
        self._schemas = dict(enumerate(schemas, 1))

    def schema(self, schema_id):
        if schema_id not in self._schemas:
            return None
        return Schema("AVRO", (json.dumps(self._schemas[schema_id]),))


def encoded(value):
    if isinstance(value, dict | list):
        return json.dumps(value).encode()
    return value.encode() if isinstance(value, str) else value


def add(reader, values, keys=None, times_ms=None, now_ms=NOW_MS):
    keys = Texts.of(keys or [None] * len(values))
    times_ms = np.array(times_ms or [0] * len(values), np.int64)
    return reader.add(keys, Texts.of(map(encoded, values)), times_ms, now_ms)


def by_tick(tallies):
    """{(stream, time, outcome): count}, with no zeros."""
    names, counts = tallies.names.to_list(), Counter()
    for stream, time_ms, n1, n0 in tallies.rows.tolist():
        counts[names[stream].decode(), time_ms, 1] += n1
        counts[names[stream].decode(), time_ms, 0] += n0
    return +counts


def totals(tallies):
    """{stream: [n1, n0]}."""
    counts = {}
    for (stream, _, outcome), count in by_tick(tallies).items():
        counts.setdefault(stream, [0, 0])[1 - outcome] += count
    return counts


def read_each(values, registry=None, **settings):
    """For each value: 1, 0, (n1, n0) for counts, or the name of its reason."""
    reader = RecordReader(InputSettings(**settings), registry)
    verdicts = add(reader, values, times_ms=[100 * i for i in range(len(values))]).verdicts
    counts = by_tick(reader.tallier.take())
    pairs = [(counts["all", 100 * i, 1], counts["all", 100 * i, 0]) for i in range(len(values))]
    return [
        Reason(verdict).label if verdict else {(1, 0): 1, (0, 1): 0}.get(pair, pair)
        for verdict, pair in zip(verdicts, pairs, strict=True)
    ]
