import base64
from datetime import datetime

import pytest

from tests.decode.reading import Read

CONNECT, DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium.time."
NOON_MS = int(datetime.fromisoformat("2025-07-01T12:00Z").timestamp() * 1000)
DAYS, HOUR_MS = NOON_MS // 86_400_000, 3_600_000
CENTS = {"type": "bytes", "name": f"{CONNECT}Decimal", "parameters": {"scale": "2"}}


def struct(**fields):
    return {"type": "struct", "fields": [kind | {"field": name} for name, kind in fields.items()]}


def envelope(kind, value):
    schema = struct(after=struct(ok={"type": "boolean"}, x=kind))
    return {"schema": schema, "payload": {"after": {"ok": True, "x": value}}}


def time_type(name):
    return {"type": "int64", "name": name}


def unscaled(number):
    return base64.b64encode(number.to_bytes(3, signed=True)).decode()


def test_each_record_has_its_time_read_by_its_own_schema():
    cases = [
        (f"{CONNECT}Date", DAYS, NOON_MS - 14 * HOUR_MS),
        (f"{DEBEZIUM}Date", DAYS, NOON_MS - 14 * HOUR_MS),
        (f"{CONNECT}Timestamp", NOON_MS, NOON_MS),
        (f"{CONNECT}Timestamp", 5, 5),
        (f"{DEBEZIUM}Timestamp", NOON_MS, NOON_MS - 2 * HOUR_MS),
        (f"{DEBEZIUM}MicroTimestamp", NOON_MS * 10**3, NOON_MS - 2 * HOUR_MS),
        (f"{DEBEZIUM}NanoTimestamp", NOON_MS * 10**6, NOON_MS - 2 * HOUR_MS),
        (f"{DEBEZIUM}ZonedTimestamp", "2025-07-01T12:00:00Z", NOON_MS),
        ("other", NOON_MS, NOON_MS),
    ] * 2
    values = [envelope(time_type(name), value) for name, value, _ in cases]
    read = Read(values, outcome="payload.after.ok", time="payload.after.x", timezone="+02:00")
    assert read.times_ms == [expected for *_, expected in cases]
    assert not read.reader.doubts()


@pytest.mark.parametrize(
    ("kind", "value", "label"),
    [
        (CENTS, unscaled(-1250), "-12.50"),
        (CENTS, 1234, "1234"),
        (CENTS, "1234", "-26588.24"),
        (CENTS, None, "null"),
        (time_type(f"{DEBEZIUM}Date"), DAYS, "2025-07-01"),
        (time_type(f"{DEBEZIUM}MicroTime"), 9 * HOUR_MS * 1000, "09:00:00.000"),
        (
            struct() | {"name": "io.debezium.data.VariableScaleDecimal"},
            {"scale": 3, "value": unscaled(1250)},
            "1.250",
        ),
    ],
)
def test_a_value_is_what_its_type_says(kind, value, label):
    read = Read([envelope(kind, value)], outcome="payload.after.ok", by=("payload.after.x",))
    assert read.counts.keys() == {"all", f"payload.after.x={label}"}


def test_decimals_are_compared_in_the_items_of_a_list_too():
    schema = struct(rows={"type": "array", "items": struct(cost=CENTS)})
    value = {"schema": schema, "payload": {"rows": [{"cost": unscaled(n)} for n in (99, 100, 101)]}}
    read = Read([value], explode="payload.rows", outcome="cost", one=(">1",), zero=("*",))
    assert read.counts == {"all": [1, 2]}


def test_options_that_take_a_date_as_its_number_get_the_number():
    value, field = envelope(time_type(f"{DEBEZIUM}Date"), DAYS), "payload.after.x"
    settings = {"outcome": "payload.after.ok"}
    assert Read([value], **settings, time=field, time_format="epoch-days").counts
    assert Read([value], **settings, where=((field, str(DAYS)),)).counts
    assert Read([value], **settings, where=((field, "2025-07-01"),)).counts


@pytest.mark.parametrize("schema", [None, "x", [], {"type": "struct", "fields": [1]}, {"type": 1}])
def test_a_schema_that_describes_nothing_changes_nothing(schema):
    assert Read([{"schema": schema, "payload": {"ok": 1}}], outcome="payload.ok").counts
