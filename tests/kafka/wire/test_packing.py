"""Packed records against those that kafka-python's own encoder makes."""

import random

import pytest
from kafka.record.default_records import DefaultRecordBatchBuilder

from worker.kafka.wire.packing import pack
from worker.kernels.texts import Texts

BATCH_HEADER_BYTES = 61
# On both sides of each change in a varint's width.
LENGTHS = [None, 0, 1, 15, 16, 17, 63, 64, 8191, 8192]


def encoded(records):
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 30)
    for offset, (key, value, headers) in enumerate(records):
        present = [(name, text) for name, text in headers.items() if text is not None]
        builder.append(offset, 0, key, value, present)
    return bytes(builder._buffer[BATCH_HEADER_BYTES:])


def checked_batches(records):
    keys, values, headers = ([record[i] for record in records] for i in range(3))
    flat = [text for each in headers for name in each for text in (name.encode(), each[name])]
    batches, done = list(pack(Texts.of(keys), Texts.of(values), Texts.of(flat))), 0
    for count, data, _ in batches:
        assert data == encoded(records[done : done + count])
        assert count == 1 or len(data) <= 512 << 10
        done += count
    assert done == len(records)
    return batches


@pytest.mark.parametrize("names", ["", "a", "abcde"])
def test_records_of_all_sizes_with_nulls_and_absent_headers(names):
    generator = random.Random(1)

    def text():
        length = generator.choice(LENGTHS)
        return None if length is None else generator.randbytes(length)

    records = [(text(), text(), {name: text() for name in names}) for _ in range(500)]
    assert len(checked_batches(records)) > 1


def test_a_large_record_has_a_batch_to_itself():
    small, large = (b"k", b"v", {"h": None}), (None, bytes(600_000), {"h": bytes(300_000)})
    batches = checked_batches([small, small, large, small])
    assert [batch.record_count for batch in batches] == [2, 1, 1]


def test_offsets_within_a_batch_pass_two_bytes():
    [batch] = checked_batches([(None, b"", {})] * 9000)
    assert batch.record_count == 9000


def test_no_records_make_no_batch():
    assert checked_batches([]) == []
