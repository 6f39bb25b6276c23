import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.making import KnownSchemas, avro, encoded, read_each
from worker.config.input_settings import InputSettings
from worker.count.reasons import MAX_DEPTH, MAX_INPUT_BYTES, Reason
from worker.decode.records import RecordReader

CONNECT = {"schema": {"type": "struct", "fields": [{"field": "ok"}]}, "payload": {"ok": True}}
DEBEZIUM = {"before": {"ok": False}, "after": {"ok": True}, "op": "u", "ts_ms": 1}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("payload.ok", CONNECT),
        ("after.ok", DEBEZIUM),
        ("after.ok", json.dumps(DEBEZIUM, indent=2).replace("\n", "\r\n")),
        ("a.b.c", {"x": [{"a": {"b": {"c": 0}}}], "c": 0, "a": {"c": 0, "b.c": 1}}),
        ("test.result", {"test.result": "1"}),
        ("ok", {" OK ": 1}),
        ("ok", {"OK": 0, "Ok": 0, "ok": 1, "oK": 0}),
        ("é😀", {"é😀": 1}),
        ("ok", r'{"note": "\"ok\": 0, \\", "\u006fk": "\u0031"}'),
        ("ok", '\ufeff {"ok": 1}\n'),
        ("ok", b'{"name": "M\xfcller", "ct": NaN, "ok": 1}'),
    ],
)
def test_a_field_is_found_however_the_json_is_written(field, value):
    assert read_each([value], outcome=field) == [1]


def test_what_is_not_one_whole_object_is_rejected():
    values = ['{"outcome":1', '{"outcome":1}{"outcome":0}', '{"outcome":1,}', "{'outcome':1}"]
    assert read_each(values) == ["malformed_json"] * len(values)
    assert read_each(['{"outcome":1,"outcome":0}']) == ["repeated_field"]


def test_records_past_the_limits_are_rejected_and_those_at_them_are_not():
    def nested(depth):
        return '{"outcome":1,"x":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"

    large = '{"outcome":1}'.ljust(MAX_INPUT_BYTES)
    values = [nested(MAX_DEPTH), nested(MAX_DEPTH + 1), nested(100_000), large, large + " "]
    assert read_each(values) == [1, "too_deep", "too_deep", 1, "too_large"]


SCHEMA = {"type": "record", "name": "R", "fields": [{"name": "outcome", "type": "string"}]}
GOOD = [(b"1", 1), (b"no", 0), (b'{"outcome":\n1}', 1), (avro(SCHEMA, {"outcome": "0"}), 0)]
HALVES = [half for value, _ in GOOD for i in range(20) for half in (value[:i], value[i:])]
ANYTHING = st.none() | st.binary(max_size=12) | st.sampled_from(HALVES)


@given(st.lists(st.sampled_from(GOOD) | st.tuples(ANYTHING, st.none())))
def test_a_bad_record_never_changes_its_neighbours(records):
    values, registry = [value for value, _ in records], KnownSchemas(SCHEMA)
    alone = [read_each([v], registry)[0] if known is None else known for v, known in records]
    assert read_each(values, registry) == alone


COUNTS = {"positives": "p", "total": "t"}


@pytest.mark.parametrize(
    ("settings", "value", "words"),
    [
        ({}, {"id": 1, "result": 1}, "no field 'outcome'; the fields are id, result"),
        ({"outcome": "reslt"}, {"id": 1, "result": 1}, "try --outcome result"),
        ({"outcome": "ok"}, CONNECT, "the fields are payload.ok: try --outcome payload.ok"),
        ({"outcome": "ok"}, DEBEZIUM, "try --outcome after.ok"),
        ({"outcome": "after"}, DEBEZIUM, "such as 'after.ok'"),
        ({"outcome": "ok"}, "1", "without --outcome"),
        ({}, "pass", "'pass' in 'outcome' is neither 1 nor 0: say what it means with --one"),
        ({}, "\x1b[2J\nx", r"'\x1b[2J\nx'"),
        ({}, {"outcome": None}, "give '' to --one"),
        ({}, avro(SCHEMA, {"outcome": "yes"}), "give --schema-registry"),
        ({"time": "t"}, {"outcome": 1, "t": "1/2/2023"}, "--time-format"),
        ({"time": "tme"}, {"outcome": 1, "time": 0}, "try --time time"),
        ({"where": (("stat", "ok"),)}, {"outcome": 1, "state": "ok"}, "try --where state"),
        ({"where": (("state", "ok"),)}, {"outcome": 1, "state": "up"}, "'up' in 'state'"),
        (COUNTS, {"p": 5, "t": 2}, "swapped"),
        (COUNTS, {"p": 5, "t": "1,200"}, "'1,200' in 't' is not a count"),
        (COUNTS, {"p": 5, "tt": 9}, "try --total tt"),
    ],
)
def test_advice_names_the_cause_and_the_fix(settings, value, words):
    [label] = read_each([value], **settings)
    assert words in RecordReader(InputSettings(**settings)).advice(
        encoded(value), Reason[label.upper()]
    )


@pytest.mark.parametrize(
    "value", [b"", b"\0" * 9, b'{"a":' * 50_000, b'{"\\ud800\\n": 1}'], ids=len
)
def test_every_reason_has_one_printable_line_of_advice(value):
    reader = RecordReader(InputSettings())
    for reason in list(Reason)[1:]:
        line = reader.advice(value, reason)
        assert line.isprintable() and 10 < len(line) < 400
