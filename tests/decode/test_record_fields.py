"""Headers and keys as fields, and schemas that are named in headers."""

import json
import uuid

import fastavro
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext

from tests.decode.reading import Read
from tests.decode.registry_server import registry_server
from tests.support.making import avro
from worker.decode.registry.client import Registry

IN_HEADER = {"schema.id.serializer": header_schema_id_serializer}


def record_of(**fields):
    members = [{"name": name, "type": kind} for name, kind in fields.items()]
    return {"type": "record", "name": "R", "fields": members}


@pytest.fixture
def server():
    with registry_server() as server:
        yield server


def serialised(server, part, schema, datum, conf=None):
    """Its bytes, and the headers that the serialiser added."""
    client, context = SchemaRegistryClient({"url": server.url}), SerializationContext("t", part, [])
    return AvroSerializer(client, json.dumps(schema), conf=conf)(datum, context), context.headers


def test_a_cloud_event_counts_alike_in_both_modes():
    attributes = {"type": "test.done", "source": "/lab", "time": "2025-07-01T12:00:00Z"}
    headers = [(f"ce_{name}", value) for name, value in attributes.items()]
    structured = Read(
        [attributes | {"data": {"ok": True}}],
        outcome="data.ok",
        time="time",
        by=("source",),
        where=(("type", "test.done"),),
    )
    binary = Read(
        [(None, {"ok": True}, headers)],
        outcome="ok",
        time="@header.ce_time",
        by=("@header.ce_source",),
        where=(("@header.ce_type", "test.done"),),
    )
    assert structured.counts == {"all": [1, 0], "source=/lab": [1, 0]}
    assert binary.counts == {"all": [1, 0], "header.ce_source=/lab": [1, 0]}
    assert structured.times_ms == binary.times_ms == [1_751_371_200_000]


def test_a_header_can_be_the_outcome_whatever_the_value_is():
    records = [(None, value, [("result", "no"), ("Result", "yes")]) for value in ("{", None)]
    read = Read([*records, None, "1"], outcome="@header.Result")
    assert (read.counts, read.reasons) == ({"all": [2, 0]}, {"tombstone": 1, "missing_outcome": 1})
    assert "try --outcome @header.Result" in Read(records, outcome="@header.reslt").advice
    assert (
        "'no' in '@header.result'"
        in Read(records, outcome="@header.result", one=("a",), zero=("b",)).advice
    )


def test_a_mistyped_header_or_key_field_is_doubted():
    records = [({"site": "a"}, "1", [("ce_type", "t")])]
    for field, meant in ("@header.ce_typ", "@header.ce_type"), ("@key.sit", "@key.site"):
        [doubt] = Read(records, by=(field,)).reader.doubts()
        assert doubt.text.endswith(f"try --by {meant}")


def test_the_fields_of_a_key_are_read_from_any_form(server):
    schema = record_of(id="long", site="string")
    prefixed, _ = serialised(server, "key", schema, {"id": 1, "site": "a"})
    plain, headers = serialised(server, "key", schema, {"id": 2, "site": "a"}, IN_HEADER)
    records = [(prefixed, "1"), (plain, "1", headers), ({"site": "a"}, "0"), ("a", "0"), "0"]
    read = Read([*records, ('{"site":', "1")], Registry(server.url, "t"), by=("@key.site",))
    assert read.counts == {"all": [2, 3], "key.site=a": [2, 1], "key.site=null": [0, 2]}
    assert read.reasons == {"malformed_json": 1}
    assert any("subject=t-key" in path for path in server.requests)
    assert Read(records[:2], by=("@key.site",)).reasons == {
        "needs_registry": 1,
        "schema_in_header": 1,
    }


@pytest.mark.parametrize("conf", [None, IN_HEADER])
@pytest.mark.parametrize(
    ("schema", "datum", "label"),
    [
        ("string", "a", "a"),
        ("string", "eu", "eu"),
        ("long", 70, "70"),
        (record_of(id="int"), {"id": 7}, "7"),
        (record_of(a="string", b=["null", "int"]), {"a": 'x"'}, r'{"a":"x\"","b":null}'),
    ],
)
def test_a_whole_avro_key_is_its_value(server, schema, datum, label, conf):
    key, headers = serialised(server, "key", schema, datum, conf)
    records = [(key, "1", headers), ("other", "1")]
    read = Read(records, Registry(server.url, "t"), where=(("@key", label),))
    assert (read.counts, read.reasons) == ({"all": [1, 0]}, {"filtered": 1})


def test_binary_keys_that_begin_with_a_zero_are_not_taken_for_avro(server):
    serialised(server, "value", "string", "the schema with the id 1")
    server.requests.clear()
    keys = [(1 << 24 | 0x046162).to_bytes(8), uuid.UUID(int=5 << 100).bytes, b"\0\7" + bytes(18)]
    read = Read([(key, "1") for key in keys], Registry(server.url, "t"), by=("@key",))
    assert read.counts.keys() == {"all", *(f"key=0x{key.hex()}" for key in keys)}
    assert server.requests == ["/subjects/t-key/versions?deleted=true"]


def test_a_schema_named_in_a_header_reads_bytes_that_would_pass_for_any_other_form(server):
    schema = record_of(n="long", outcome="boolean")
    # As bytes, these numbers begin with a zero, a brace, a digit and a bracket.
    data = [{"n": n, "outcome": n < 0} for n in (0, -62, -25, -46)]
    records = [(None, *serialised(server, "value", schema, each, IN_HEADER)) for each in data]
    assert [value[:1] for _, value, _ in records] == [b"\0", b"{", b"1", b"["]
    by_id = (None, records[0][1], [("__value_schema_id", b"\0\0\0\0\1")])
    unknown = [("__value_schema_id", b"\1" + b"\xee" * 16)]
    others = [by_id, (None, b"\2\1", unknown), (None, {"outcome": 0}, unknown), "0"]
    read = Read([*records, *others], Registry(server.url, "t"))
    assert (read.counts, read.reasons) == ({"all": [3, 4]}, {"unknown_schema": 1})
    without = Read(records)
    assert without.reasons == {"schema_in_header": 4} and "--schema-registry" in without.advice


def test_apicurio_is_asked_by_its_own_ids_and_no_other_registry_is(server):
    schema = server.apicurio_schemas[1] = record_of(outcome="boolean")
    server.register("t-value", {"schema": json.dumps(record_of(other="boolean"))})
    value = avro(fastavro.parse_schema(schema), {"outcome": True})[5:]
    records = [(None, value, [("apicurio.value.globalId", n.to_bytes(8))]) for n in (1, 2)]
    records.append((None, value, [("content-type", "avro/binary+0123")]))
    read = Read(records, Registry(f"{server.url}/apis/ccompat/v7", "t"))
    assert read.counts == {"all": [1, 0]}
    assert read.reasons == {"unknown_schema": 1, "schema_in_header": 1}
    assert Read(records, Registry(server.url, "t")).reasons == {"schema_in_header": 3}
