"""Avro's types, written by fastavro. The fuzzer covers their combinations."""

import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from tests.support.making import KnownSchemas, add, avro, by_tick, read_each, totals, varint
from worker.config.input_settings import InputSettings
from worker.count.reasons import Reason
from worker.decode.records import RecordReader


def record_of(name="R", **types):
    fields = [{"name": field, "type": kind} for field, kind in types.items()]
    return {"type": "record", "name": name, "fields": fields}


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def tallies_of(kind, values, **settings):
    schema = record_of(x=kind, outcome="boolean")
    reader = RecordReader(InputSettings(**settings), KnownSchemas(schema))
    assert not add(reader, [avro(schema, {"x": x, "outcome": True}) for x in values]).verdicts.any()
    return reader.tallier.take()


@pytest.mark.parametrize(
    ("kind", "value", "label"),
    [
        ("long", -(2**63), "-9223372036854775808"),
        ("float", 0.1, "0.1"),
        ("double", 2.0, "2.0"),
        ("double", float("nan"), "null"),
        (["null", "string"], None, "null"),
        (logical("string", "uuid"), uuid.UUID(int=5), str(uuid.UUID(int=5))),
        (logical("bytes", "decimal", precision=9, scale=2), Decimal("-12.50"), "-12.50"),
        (logical("fixed", "decimal", precision=4) | {"name": "D", "size": 2}, Decimal(7), "7"),
        (logical("int", "date"), date(2024, 2, 29), "2024-02-29"),
    ],
)
def test_a_value_is_the_label_that_json_would_give(kind, value, label):
    assert set(totals(tallies_of(kind, [value], by=("x",)))) == {"all", f"x={label}"}


@pytest.mark.parametrize("unit", ["millis", "micros"])
def test_timestamps_keep_their_unit_and_local_ones_take_the_zone(unit):
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    times_ms = [100 * step for step in range(-(10**11), 10**12, 1_234_567_891)] + [0, 100]
    times = [epoch + timedelta(milliseconds=time_ms) for time_ms in times_ms]
    for prefix, offset_ms in (("", 0), ("local-", -3_600_000)):
        given = [time.replace(tzinfo=None) for time in times] if prefix else times
        kind = logical("long", f"{prefix}timestamp-{unit}")
        tallies = tallies_of(kind, given, time="x", timezone="+01:00")
        assert by_tick(tallies) == {("all", time_ms + offset_ms, 1): 1 for time_ms in times_ms}


def test_a_double_serves_as_an_epoch_and_as_a_count():
    tallies = tallies_of("double", [1_700_000_000.25], time="x")
    assert by_tick(tallies) == {("all", 1_700_000_000_200, 1): 1}
    schema = record_of(p="double", t=logical("bytes", "decimal", precision=9, scale=3))
    values = [avro(schema, {"p": p, "t": Decimal("10.000")}) for p in (3.0, 0.5)]
    results = read_each(values, KnownSchemas(schema), positives="p", total="t")
    assert results == [(3, 7), "fractional_count"]


def test_a_schema_that_is_one_value_is_a_bare_value():
    schemas = ["boolean", ["null", "string"]]
    values = [avro(schemas[0], True), avro(schemas[1], "no", 2), avro(schemas[1], None, 2)]
    assert read_each(values, KnownSchemas(*schemas)) == [1, 0, "empty_outcome"]


def test_a_change_feed_reuses_a_named_type_across_namespaces():
    row = record_of("db.Value", ok="int")
    schema = record_of("Envelope", before=["null", row], after=["null", "Value"])
    schema["namespace"] = "db"
    rows = [{"before": {"ok": 0}, "after": {"ok": 1}}, {"before": {"ok": 0}, "after": None}]
    results = read_each(
        [avro(schema, row) for row in rows], KnownSchemas(schema), outcome="after.ok"
    )
    assert results == [1, "missing_outcome"]


def test_a_type_may_contain_itself_up_to_the_limit_on_nesting():
    schema = record_of(next=["null", "R"], outcome="int")
    values = [b"\0\0\0\0\1" + b"\2" * n + b"\0" + b"\0" * n + b"\2" for n in (3, 100_000)]
    assert read_each(values, KnownSchemas(schema)) == [1, "too_deep"]


def test_an_array_may_state_its_size_in_bytes():
    schema = record_of(x={"type": "array", "items": "int"}, outcome="int")
    value = b"\0\0\0\0\1" + varint(-2) + varint(2) + b"\2\4" + b"\2\6" + b"\0" + b"\2"
    assert read_each([value, value + b"\0"], KnownSchemas(schema)) == [1, "malformed_avro"]


def test_endless_items_of_no_bytes_end_at_once():
    nulls = record_of(x={"type": "array", "items": "null"}, outcome="int")
    doubling = record_of("L0")
    for level in range(1, 60):
        doubling = record_of(f"L{level}", a=doubling, b=f"L{level - 1}")
    values = [b"\0\0\0\0\1" + varint(2**62) + b"\0\2", b"\0\0\0\0\2"]
    assert read_each(values, KnownSchemas(nulls, doubling)) == ["malformed_avro"] * 2


@pytest.mark.parametrize(
    "schema", ["Undefined", {"type": "record"}, 5, record_of(x={"type": "fixed", "name": "F"})]
)
def test_an_invalid_schema_rejects_its_records(schema):
    assert read_each([b"\0\0\0\0\1\2"], KnownSchemas(schema)) == ["unsupported_schema"]


def test_advice_lists_the_schemas_fields():
    schema = record_of(id="int", test=["null", record_of("T", result="int")])
    reader = RecordReader(InputSettings(outcome="result"), KnownSchemas(schema))
    line = reader.advice(avro(schema, {"id": 1, "test": None}), Reason.MISSING_OUTCOME)
    assert "the fields are id, test.result: try --outcome test.result" in line


@pytest.mark.parametrize(("name", "per_s"), [("", 10**3), ("Micro", 10**6), ("Nano", 10**9)])
def test_debeziums_timestamps_have_no_zone_and_so_take_the_option(name, per_s):
    kind = {"type": "long", "connect.name": f"io.debezium.time.{name}Timestamp"}
    tallies = tallies_of(kind, [1_700_000_000 * per_s], time="x", timezone="+02:00")
    assert by_tick(tallies) == {("all", (1_700_000_000 - 7200) * 1000, 1): 1}
