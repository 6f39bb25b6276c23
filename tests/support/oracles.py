"""What other decoders find in the same bytes. A field is its bytes, or a negative length."""

import io
import json
import struct

import fastavro
import google_crc32c
import lz4.frame
import snappy
import zstandard
from kafka import codec
from kafka.record.memory_records import MemoryRecords

from tests.support import making
from worker.count.values import text_of
from worker.kernels.texts import MISSING, NESTED, NULL, REPEATED

# Bytes past ASCII go through the json module as private-use characters, valid UTF-8 or not.
_PRIVATE = 0xF0000
_TO_PRIVATE = {byte: _PRIVATE + byte for byte in range(128, 256)}
_DECOMPRESS = [
    bytes,
    codec.gzip_decode,
    lambda data: _unframed(data[16:]) if data[:8] == b"\x82SNAPPY\0" else snappy.decompress(data),
    lz4.frame.decompress,
    lambda data: zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read(),
]


class _Object(list):
    pass


def kafka_records(raw):
    """(offset, timestamp, key, value) of each record, by kafka-python's own decoder."""
    return [
        (record.offset, record.timestamp, record.key, record.value)
        for batch in MemoryRecords(bytes(raw))
        if not batch.is_control_batch
        for record in batch
    ]


def specified_records(raw):
    """The same by the letter of the format, for damaged batches; fails on one that breaks it.

    kafka-python cannot judge these: it takes a record's attribute byte for a varint.
    """
    rows, at = [], 0
    while at + 12 <= len(raw) and (end := at + 12 + int.from_bytes(raw[at + 8 : at + 12])) <= len(
        raw
    ):
        offset, crc, flags, first_ms, max_ms, count = struct.unpack_from(">q9xIh4xqq14xi", raw, at)
        assert crc == google_crc32c.value(raw[at + 21 : end])
        if not flags & making.CONTROL:
            source = io.BytesIO(_DECOMPRESS[flags & 7](raw[at + 61 : end]))
            for _ in range(count):
                record = io.BytesIO(_sized(source)[1:])
                time_ms, delta = first_ms + _varint(record), _varint(record)
                time_ms = (
                    max_ms if flags & making.LOG_APPEND_TIME else (time_ms + 2**63) % 2**64 - 2**63
                )
                rows.append((offset + delta, time_ms, _sized(record), _sized(record)))
                for _ in range(2 * _varint(record)):
                    _sized(record)
                assert not record.read()
            assert not source.read()
        at = end
    return rows


def _unframed(data):
    end = 4 + int.from_bytes(data[:4])
    return data and snappy.decompress(data[4:end]) + _unframed(data[end:])


def _varint(source):
    return fastavro.schemaless_reader(source, "long")


def _sized(source):
    length = _varint(source)
    content = source.read(max(length, 0))
    assert length in (-1, len(content))
    return None if length < 0 else content


def cell(texts, i):
    return texts.at(i) if texts.lengths[i] >= 0 else int(texts.lengths[i])


def _bytes(text):
    return b"".join(
        bytes([ord(c) - _PRIVATE]) if ord(c) >= _PRIVATE else c.encode(errors="surrogatepass")
        for c in text
    )


def _members(pairs, prefix=b"", is_padded=False):
    for key, value in pairs:
        name = _bytes(key).strip(bytes(range(33)))
        padded = is_padded or name != _bytes(key)
        yield prefix + name, padded, value
        if isinstance(value, _Object):
            yield from _members(value, prefix + name + b".", padded)


def _lower(name):
    return name.decode(errors="surrogateescape").lower()


def _json_cell(value):
    if isinstance(value, str):
        return _bytes(value)
    return (
        NESTED if isinstance(value, list) else {True: b"true", False: b"false", None: NULL}[value]
    )


def json_fields(value, fields):
    """None if `value` is not JSON."""
    try:
        document = json.loads(
            value.decode("latin-1").translate(_TO_PRIVATE),
            object_pairs_hook=_Object,
            parse_int=str,
            parse_float=str,
            parse_constant=lambda word: None if word == "NaN" else word,
        )
    except ValueError:
        return None
    members, cells = list(_members(document)), []
    for field in map(str.encode, fields):
        exact = [value for name, padded, value in members if name == field and not padded]
        found = exact or [value for name, _, value in members if _lower(name) == _lower(field)]
        cells.append(REPEATED if len(found) > 1 else _json_cell(found[0]) if found else MISSING)
    return cells


def avro_field(datum, field):
    """The value that fastavro read, or Ellipsis for none."""
    for step in field.split("."):
        if not isinstance(datum, dict):
            return ...
        datum = datum.get(step, datum.get(step.upper(), ...))
    return datum


def is_same(found, value):
    if value is ... or value is None or isinstance(value, dict | list):
        return found == (MISSING if value is ... else NULL if value is None else NESTED)
    text = value.decode() if isinstance(value, bytes) else str(value)
    return text_of(found) == (text.lower() if isinstance(value, bool) else text)
