from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.making import NOW_MS, add, by_tick, totals
from worker.config.input_settings import InputSettings
from worker.count import grouping, text_cache
from worker.count.reasons import Reason
from worker.count.tallier import Tallier
from worker.decode.records import RecordReader
from worker.engine.tallies import NEVER_MS
from worker.errors import ThetaError
from worker.kernels.texts import Texts

LABEL = st.sampled_from(["a", "b", "007", "NA", None])
RECORDS = st.lists(st.tuples(st.sampled_from([0, 1, 2]), LABEL, LABEL, st.integers(0, 500)))


@given(RECORDS, st.data())
def test_tallies_are_a_plain_count_however_records_are_split_and_names_forgotten(records, data):
    expected, counted = Counter(), Counter()
    for outcome, x, y, time_ms in records:
        for stream in ("all", f"x={x or 'null'},y={y or 'null'}") * (outcome < 2):
            expected[stream, time_ms // 100 * 100, outcome] += 1
    reader = RecordReader(InputSettings(by=("x", "y")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grouping, "_MOST_STREAMS", data.draw(st.sampled_from([2, 1000])))
        patch.setattr(text_cache, "_MOST_BYTES", data.draw(st.sampled_from([1, 1000])))
        while records:
            cut = data.draw(st.integers(1, len(records)))
            part, records = records[:cut], records[cut:]
            values = [{"outcome": outcome, "x": x, "y": y} for outcome, x, y, _ in part]
            add(reader, values, times_ms=[record[3] for record in part])
            if not records or data.draw(st.booleans()):
                pending, tallies = reader.tallier.pending_rows, reader.tallier.take()
                names = tallies.names.to_list()
                assert (pending, names[0], len(set(names))) == (
                    len(tallies.rows),
                    b"all",
                    len(names),
                )
                counted += by_tick(tallies)
    assert counted == expected


def test_labels_stay_as_typed_less_their_padding():
    reader = RecordReader(InputSettings(by=("x",)))
    labels = ["007", 7, " 7 ", "Köln", "", None, "null", "a,b", "x" * 1025, {}]
    verdicts = add(reader, [{"outcome": 1, "x": label} for label in labels] + ["1"]).verdicts
    assert {stream: n1 for stream, (n1, _) in totals(reader.tallier.take()).items()} == {
        "all": 9, "x=007": 1, "x=7": 2, "x=Köln": 1, "x=null": 3, 'x="null"': 1, 'x="a,b"': 1,
    }  # fmt: skip
    assert verdicts[8:10].tolist() == [Reason.LABEL_TOO_LONG, Reason.NESTED_VALUE]


def test_an_accent_makes_one_label_however_it_is_encoded():
    reader = RecordReader(InputSettings(by=("x",), where=(("x", "Zu\u0308rich"),)))
    add(reader, [{"outcome": 1, "x": city} for city in ("Z\xfcrich", "Zu\u0308rich")])
    assert totals(reader.tallier.take()) == {"all": [2, 0], "x=Z\xfcrich": [2, 0]}


def test_binary_keys_stay_apart():
    reader = RecordReader(InputSettings(by=("@key",)))
    add(reader, ["1"] * 4, keys=[b"\0\0\0\t", b"\0\0\0\n", b"\xff\xfe", None])
    streams = {"all", "key=0x00000009", "key=0x0000000a", "key=0xfffe", "key=null"}
    assert set(totals(reader.tallier.take())) == streams


def test_a_take_names_only_the_streams_that_have_rows():
    reader = RecordReader(InputSettings(by=("@key",)))
    add(reader, ["1", "0"], keys=[b"a", b"b"])
    first = reader.tallier.take()
    add(reader, ["1", "?"], keys=[b"b", b"c"])
    assert reader.tallier.take().names.to_list() == [b"all", b"key=b"]
    assert totals(first) == {"all": [1, 1], "key=a": [1, 0], "key=b": [0, 1]}


@pytest.mark.parametrize(
    ("value", "ahead_ms", "newest_ms"),
    [("1", -5, NOW_MS - 5), ("1", 60_000, NOW_MS), ("1", 60_001, NEVER_MS), ("?", -5, NEVER_MS)],
)
def test_only_a_counted_record_that_is_not_in_the_future_moves_the_clock(
    value, ahead_ms, newest_ms
):
    reader = RecordReader(InputSettings())
    assert add(reader, [value], times_ms=[NOW_MS + ahead_ms]).newest_ms == newest_ms
    assert sum(by_tick(reader.tallier.take()).values()) == (value == "1")


def test_a_kafka_timestamp_that_is_no_time_counts_as_now():
    reader = RecordReader(InputSettings())
    add(reader, ["1"] * 3, times_ms=[-1, 2**63 - 1, -(2**63)])
    assert by_tick(reader.tallier.take()) == {("all", NOW_MS, 1): 3}


def test_a_time_before_1970_is_floored_to_its_tick():
    reader = RecordReader(InputSettings(time="t"))
    add(reader, [{"outcome": 1, "t": "1969-12-31T23:59:59.950Z"}])
    assert by_tick(reader.tallier.take()) == {("all", -100, 1): 1}


def test_verdicts_that_are_passed_in_stand():
    counter, given = (
        Tallier(InputSettings(), tick_ms=1),
        np.array([0, Reason.TOO_LARGE, 0], np.uint8),
    )
    tallied = counter.add({"outcome": Texts.of([b"1", b"1", b"?"])}, np.arange(3), NOW_MS, given)
    assert tallied.verdicts.tolist() == [0, Reason.TOO_LARGE, Reason.UNKNOWN_OUTCOME]
    assert counter.take().rows.tolist() == [[0, 0, 1, 0]]


def test_a_total_of_zero_makes_no_row():
    reader = RecordReader(InputSettings(positives="p", total="t", by=("x",)))
    assert add(reader, [{"p": 0, "t": 0, "x": "a"}]).verdicts.tolist() == [0]
    assert reader.tallier.pending_rows == 0


def test_counts_that_would_overflow_stop_the_work(monkeypatch):
    monkeypatch.setattr("worker.count.counts._MAX_OBSERVATIONS", 10**12)
    reader = RecordReader(InputSettings(positives="p", total="t"))
    add(reader, [{"p": 0, "t": 10**11}] * 10)
    with pytest.raises(ThetaError, match="add up to more"):
        add(reader, [{"p": 0, "t": 1}])


def test_a_kafka_timestamp_in_another_unit_is_read_in_that_unit():
    reader, time_s = RecordReader(InputSettings()), 1_750_000_000
    tallied = add(reader, ["1"] * 4, times_ms=[time_s * 1000**power for power in range(4)])
    assert by_tick(reader.tallier.take()) == {("all", time_s * 1000, 1): 4}
    assert (tallied.times_ms.tolist(), tallied.newest_ms) == ([time_s * 1000] * 4, time_s * 1000)
