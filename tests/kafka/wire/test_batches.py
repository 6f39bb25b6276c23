import struct
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.record.legacy_records import LegacyRecordBatchBuilder

from tests.support import making
from tests.support.making import CODECS, CONTROL, TRANSACTIONAL, batch, batch_of, decoded, record
from worker.kafka.wire.batches import MAX_BATCH_BYTES, PIECE_RECORDS, CorruptBatch, index_batches


def offsets(raw, *args, **options):
    return [row[0] for row in decoded(raw, *args, **options)]


def marker(offset, producer, kind):
    records = [record(0, struct.pack(">hh", 0, kind), bytes(6))]
    return batch(offset, records, flags=TRANSACTIONAL | CONTROL, producer=producer)


def in_transaction(offset, producer, codec="none"):
    return batch_of(offset, [b"1"], flags=TRANSACTIONAL, producer=producer, codec=codec)


def flipped(raw, at, bits=1):
    return raw[:at] + bytes([raw[at] ^ bits]) + raw[at + 1 :]


def test_a_fetch_cut_anywhere_gives_its_whole_batches():
    first, second = batch_of(10, [b"1", b"0"], epoch=3), batch_of(12, [b"1"], codec="lz4", epoch=4)
    for end in range(len(first + second) + 1):
        whole = (end >= len(first)) + (end == len(first + second))
        raw = (first + second)[:end]
        batches = index_batches(raw, 11, [])
        assert (batches.next_offset, batches.leader_epoch) == [(11, -1), (12, 3), (13, 4)][whole]
        assert offsets(raw, 11) == [11, 12][:whole]


def test_an_abort_hides_only_its_own_producers_records_up_to_its_marker():
    raw = b"".join([
        in_transaction(0, 1), in_transaction(1, 2), marker(2, 2, 1), in_transaction(3, 2, "zstd"),
        batch_of(4, [b"1"], codec="zstd"), in_transaction(5, 1), marker(6, 1, 0),
        in_transaction(7, 1), marker(8, 2, 0), marker(9, 1, 1), in_transaction(10, 1),
        marker(11, 1, 0),
    ])  # fmt: skip
    assert offsets(raw, 0, [(1, 10), (2, 3), (1, 0)]) == [1, 4, 7]


def test_what_compaction_leaves_is_passed_with_its_offsets():
    gaps = batch(0, [record(2, b"k", None), record(5, b"j", b"1")], last_delta=7)
    raw = gaps + batch(8, [], last_delta=3) + batch(20, [], flags=TRANSACTIONAL | CONTROL)
    assert decoded(raw) == [(2, 1000, b"k", None), (5, 1000, b"j", b"1")]
    assert index_batches(raw, 0, []).next_offset == 21


def old_message():
    builder = LegacyRecordBatchBuilder(1, 0, 1000)
    builder.append(5, 0, None, b"1")
    return bytes(builder.build())


GOOD = batch_of(5, [b"1", b"0"])
DAMAGE = {
    "CRC": flipped(GOOD, len(GOOD) - 2),
    "CRC does": flipped(GOOD, 22, CONTROL),
    "malformed": batch_of(5, [b"1", b"0"], edit=lambda data: data[:-1]),
    "is malformed": batch_of(5, [b"1", b"0"], edit=lambda data: data + data),
    "codec": making.sealed(flipped(GOOD, 22, 7)),
    "gzip data": making.sealed(flipped(GOOD, 22, 1)),
    "before Kafka 0.11": old_message(),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_batch_is_refused_by_offset_until_its_gap_is_accepted(cause):
    raw = batch_of(4, [b"1"]) + DAMAGE[cause] + batch_of(7, [b"1"])
    with pytest.raises(CorruptBatch, match=cause) as refusal:
        decoded(raw)
    gap = refusal.value.first_offset, refusal.value.last_offset
    assert gap == (5, 5 if "Kafka" in cause else 6)
    assert offsets(raw, gaps=[gap]) == [4, 7]


@pytest.mark.parametrize("codec", ["none", "gzip"])
@pytest.mark.parametrize("cause", DAMAGE)
def test_a_gap_wider_than_the_damage_costs_no_readable_record(cause, codec):
    before, after = batch_of(2, [b"1"] * 3, codec=codec), batch_of(7, [b"1"] * 2, codec=codec)
    assert offsets(before + DAMAGE[cause] + after, gaps=[(0, 7)]) == [2, 3, 4, 7, 8]


def test_a_gap_that_ends_inside_a_batch_leaves_the_rest_of_it():
    raw = batch_of(10, [b"1"] * 5)
    assert offsets(raw, 12, gaps=[(10, 11)]) == [12, 13, 14]
    assert index_batches(raw, 12, [], [(10, 11)]).next_offset == 15


@pytest.mark.parametrize(
    "raw", [*DAMAGE.values(), flipped(GOOD, 16), GOOD[:11] + b"\5" + GOOD[12:]]
)
def test_a_fetch_of_nothing_but_accepted_damage_moves_on(raw):
    for offset in (5, 6)[: 1 if raw == old_message() else 2]:
        assert offsets(raw, offset, gaps=[(5, 6)]) == []
        assert index_batches(raw, offset, [], [(5, 6)]).next_offset > offset


def test_a_gap_that_covers_part_of_a_damaged_batch_does_not_accept_the_rest():
    with pytest.raises(CorruptBatch, match="offsets 5 to 6"):
        decoded(DAMAGE["CRC"], gaps=[(5, 5)])


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_records_with_a_schema_id_in_a_header_are_listed(codec):
    trace = b"traceparent", b"00-1-2-01"
    named = [
        [(b"__value_schema_id", b"\1" + bytes(16))],
        [trace, (b"apicurio.value.globalId", bytes(8))],
        [(b"apicurio.value.contentId", bytes(8)), trace],
        [(b"content-type", b"avro/binary+0123")],
    ]
    others = [
        [],
        [trace],
        [(b"__key_schema_id", bytes(17)), (b"apicurio.key.globalId", bytes(8))],
        [(b"content-type", b"application/json"), (b"__value_schema_idea", None), (b"", b"")],
    ]
    mixed = [headers for pair in zip(named, others, strict=True) for headers in pair]
    raw = batch(0, [record(i, None, b"\2", headers=each) for i, each in enumerate(mixed)], codec)
    for start, expected in (0, [0, 2, 4, 6]), (3, [4, 6]), (7, []):
        [piece] = index_batches(raw, start, []).records()
        assert piece.offsets[piece.with_schema_header].tolist() == expected


def test_a_damaged_last_offset_does_not_widen_the_gap_over_good_batches():
    raw = flipped(GOOD, 24) + batch_of(7, [b"1"])
    with pytest.raises(CorruptBatch, match="CRC") as refusal:
        decoded(raw)
    assert (refusal.value.first_offset, refusal.value.last_offset) == (5, 6)
    assert offsets(raw, gaps=[(5, 6)]) == [7]


@pytest.mark.parametrize("codec", [codec for codec in CODECS if codec != "none"])
def test_a_batch_that_decompresses_past_the_limit_is_refused_in_bounded_memory(codec):
    raw = batch(0, [b""], codec, edit=lambda _: bytes(MAX_BATCH_BYTES + (16 << 20)))
    tracemalloc.start()
    try:
        with pytest.raises(CorruptBatch, match="limit of 64 MB"):
            decoded(raw)
        assert tracemalloc.get_traced_memory()[1] < MAX_BATCH_BYTES + (8 << 20)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("codec", CODECS)
def test_large_batches_among_small_ones_are_read_whole(codec):
    values = [bytes([i]) * size for i, size in enumerate([1, 5 << 20, 1, 700_000, 700_000, 1])]
    raw = b"".join(batch_of(i, [value], codec=codec) for i, value in enumerate(values))
    assert [row[3] for row in decoded(raw)] == values


def test_a_batch_of_very_many_records_comes_in_bounded_pieces():
    values = [b"%d" % i for i in range(2 * PIECE_RECORDS + 5)]
    raw = batch_of(0, values, codec="zstd")
    sizes = [piece.values.size for piece in index_batches(raw, 3, []).records()]
    assert sizes == [PIECE_RECORDS - 3, PIECE_RECORDS, 5]
    assert [row[3] for row in decoded(raw, 3)] == values[3:]


@given(st.lists(st.tuples(st.integers(1, 6), st.sampled_from(list(CODECS))), max_size=6), st.data())
def test_records_do_not_depend_on_where_batches_and_fetches_are_split(shapes, data):
    log, end = [], 0
    for count, codec in shapes:
        log.append(
            (end + count, batch_of(end, [b"%d" % (end + i) for i in range(count)], codec=codec))
        )
        end += count
    start = offset = data.draw(st.integers(0, end))
    values = []
    while offset < end:
        rest = [raw for batch_end, raw in log if batch_end > offset]
        fetch = b"".join(rest)[: len(rest[0]) + data.draw(st.integers(0, 300))]
        values += [row[3] for row in decoded(fetch, offset)]
        offset = index_batches(fetch, offset, []).next_offset
    assert values == [b"%d" % i for i in range(start, end)]
