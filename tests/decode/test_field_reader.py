"""Records that hold several, JSON in strings, and rows."""

import json
from datetime import UTC, datetime

import fastavro
import pytest

from tests.decode.reading import Read
from tests.support.making import KnownSchemas, avro, read_each
from worker.decode import field_reader

EVENTS = [{"outcome": 1, "ward": "a"}, {"outcome": 0, "ward": "b"}, {"outcome": 0}]
BY_WARD = {"all": [1, 2], "ward=a": [1, 0], "ward=b": [0, 1], "ward=null": [0, 1]}
LINES = "\r\n".join(map(json.dumps, EVENTS)) + "\n\n"


@pytest.mark.parametrize(
    ("value", "explode"),
    [
        ({"events": EVENTS}, "events"),
        ({"body": {"Events": EVENTS}}, "body.events"),
        ({"events": json.dumps(EVENTS)}, "events"),
        ({"events": list(map(json.dumps, EVENTS))}, "events"),
        ({"body": json.dumps({"events": EVENTS})}, "body.events"),
        (json.dumps({"events": EVENTS}, indent=1), "events"),
        (f"{json.dumps({'e': EVENTS[:2]})}\n{json.dumps({'e': EVENTS[2]})}", "e"),
        (EVENTS, None),
        (EVENTS, "."),
        (LINES, None),
        (json.dumps(LINES), None),
        (json.dumps(json.dumps(EVENTS, indent=1)), None),
    ],
)
def test_events_count_alike_however_they_are_packed(value, explode):
    read = Read([None, value, None], by=("ward",), explode=explode)
    assert (read.counts, read.offsets) == (BY_WARD, [0, 1, 1, 1, 2])


def test_an_item_has_the_fields_of_its_record_key_and_headers_where_it_lacks_them():
    value = {"ward": "z", "kind": "batch", "events": EVENTS}
    records = [("k", value, [("site", "s")]), {"kind": "ping"}]
    by = "ward", "@key", "@header.site"
    read = Read(records, by=by, explode="events", where=(("kind", "batch"),))
    assert read.counts.keys() == {"all", *(f"ward={w},key=k,header.site=s" for w in "abz")}
    assert read.reasons == {"filtered": 1}
    assert Read([value], outcome="events.outcome", explode="events").counts == {"all": [1, 2]}


def test_items_that_are_plain_values_are_outcomes_or_labels():
    assert Read([{"r": [1, "no", True]}], explode="r").counts == {"all": [2, 1]}
    assert Read(["[1, 0, 0]"], explode=".").counts == {"all": [1, 2]}
    tagged = Read([{"outcome": 1, "tags": ["x", "é"]}], explode="tags", by=("tags",))
    assert tagged.counts == {"all": [2, 0], "tags=x": [1, 0], "tags=é": [1, 0]}


def test_a_record_with_no_items_gets_one_reason():
    values = [{"e": []}, {"e": None}, {"e": 1, "outcome": 1}, {"outcome": 1}, '{"e":[],"e":[1]}']
    read = Read(values, explode="e")
    assert read.reasons == {"empty_list": 2, "missing_outcome": 2, "repeated_field": 1}
    assert read_each(["[1]", "[]", '[{"outcome":1}']) == [
        "not_an_object",
        "empty_list",
        "malformed_json",
    ]


def test_a_bad_line_costs_only_itself_and_indented_objects_are_not_taken_for_lines():
    read = Read(['{"outcome":1}\n{"outc\n1\n{"outcome":0}'])
    assert (read.counts, read.reasons) == ({"all": [1, 1]}, {"malformed_json": 2})
    assert read_each(['{"x": [\n{"outcome":1}\n]}\n{"outcome":0}']) == ["malformed_json"]


def test_a_record_of_too_many_items_is_rejected_whole(monkeypatch):
    monkeypatch.setattr(field_reader, "MAX_ITEMS", 2)
    read = Read([{"e": EVENTS}, {"e": EVENTS[:2]}, "\n".join(['{"e":[1]}'] * 3)], explode="e")
    assert (read.counts, read.reasons) == ({"all": [1, 1]}, {"too_large": 2})


def record_of(name, **fields):
    members = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": members}


def from_avro(schema, data, **settings):
    values = [avro(fastavro.parse_schema(schema), datum) for datum in data]
    return Read(values, KnownSchemas(schema), **settings)


def test_an_avro_array_is_exploded():
    event = record_of("Event", outcome="int", ward=["null", "string"])
    events = {"type": "array", "items": event}
    schema = record_of("Batch", events=["null", events], site="string")
    data = [{"events": each, "site": "s"} for each in (EVENTS, [], None, EVENTS[:1] * 3000)]
    read = from_avro(schema, data, explode="events", by=("site",))
    assert read.counts == {"all": [3001, 2], "site=s": [3001, 2]}
    assert read.reasons == {"empty_list": 2}
    assert from_avro(events, [EVENTS], explode=".", by=("ward",)).counts == BY_WARD
    assert "try --explode events" in from_avro(schema, data, explode="event").advice


def test_a_path_goes_on_in_a_string_that_holds_json():
    inner = json.dumps({"test": json.dumps({"ok": "yes"})})
    values = [{"after": inner}, {"after": {"test": {"ok": 0}}}, {"after": "{x"}, {"after": None}]
    assert read_each(values, outcome="after.test.ok") == [1, 0, *["missing_outcome"] * 2]
    schema = record_of("Change", after=["null", "string"])
    assert from_avro(schema, [{"after": inner}], outcome="after.test.ok").counts == {"all": [1, 0]}


def test_an_invalid_logical_type_matters_only_in_a_field_that_is_read():
    invalid = {"type": "bytes", "logicalType": "decimal", "precision": 2, "scale": -3}
    schema, value = record_of("R", cost=invalid, outcome="boolean"), b"\0\0\0\0\1\2\7\1"
    assert read_each([value], KnownSchemas(schema)) == [1]
    assert read_each([value], KnownSchemas(schema), by=("cost",)) == ["unsupported_schema"]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("7,north,yes", 1),
        ('7,"Bonn; ""east"", 2",no\r\n', 0),
        ("7;0,5;yes;1,5;2,5", 1),
        ("7\ta, b, c\tno", 0),
        ("7|north| yes ", 1),
        ("7,north", "missing_outcome"),
        ("7,a;b;c,yes", "ambiguous_row"),
        ('7,"north,yes', "malformed_row"),
        ("7,north,yes\n8,north,no", "malformed_row"),
        ({"3": 1}, 1),
    ],
)
def test_the_cells_of_a_row_go_by_their_numbers(row, expected):
    assert read_each([row], outcome="3") == [expected]


def test_a_given_separator_settles_a_row_and_a_star_never_takes_a_whole_one():
    assert read_each(["7,a;b;c,yes"], outcome="3", row_separator=",") == [1]
    read = Read(["7,north,bad"], one=("bad",), zero=("*",))
    assert not read.counts and "as in --outcome 3" in read.advice


def test_a_list_of_numbers_is_a_time_in_the_given_zone():
    times = [
        [2025, 7, 1],
        [2025, 7, 1, 9, 5],
        [2025, 7, 1, 9, 5, 7, 250_000_000],
        [2025, 2, 30],
        [7],
    ]
    read = Read([{"outcome": 1, "at": at} for at in times], time="at", timezone="+02:00")
    expected = [(6, 30, 22), (7, 1, 7, 5), (7, 1, 7, 5, 7, 250_000)]
    assert read.times_ms == [datetime(2025, *e, tzinfo=UTC).timestamp() * 1000 for e in expected]
    assert read.reasons == {"unreadable_time": 1, "nested_value": 1}


@pytest.mark.parametrize(
    ("value", "settings", "words"),
    [
        ({"events": EVENTS}, {}, "give --explode events"),
        ({"events": EVENTS}, {"outcome": "events.outcome"}, "give --explode events"),
        ({"events": 1}, {"explode": "events"}, "--explode needs a list"),
        ({"e": [{"outcome": 1}, {"outcome": "odd"}]}, {"explode": "e"}, "'odd' in 'outcome'"),
        ("[1, 0]", {}, "give --explode ."),
        (json.dumps('{"ok": 1}'), {"one": ("a",), "zero": ("*",)}, "the fields are ok"),
    ],
)
def test_advice_names_the_option_that_reads_the_shape(value, settings, words):
    assert words in Read([value], **settings).advice
