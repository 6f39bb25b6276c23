"""The wire format, in bytes from confluent-kafka's own serialisers."""

import base64
import json
import socket

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.decode.registry_server import private_tls, registry_server
from tests.support import Worker, free_port, produce, read_committed
from tests.support.making import add, read_each, totals
from worker.config.input_settings import InputSettings
from worker.decode.records import RecordReader
from worker.decode.registry import client as module
from worker.decode.registry import schemas
from worker.decode.registry.client import TOKEN_VARIABLE, Registry, RegistryDown
from worker.errors import UsageError

OUTCOME = {"name": "outcome", "type": "boolean"}
REGION = {"name": "region", "type": ["null", "string"], "default": None}


@pytest.fixture
def server():
    with registry_server() as server:
        yield server


def serialised(server, schema, *records, serializer=AvroSerializer):
    write = serializer(
        schema_str=schema, schema_registry_client=SchemaRegistryClient({"url": server.url})
    )
    return [write(record, SerializationContext("tests", MessageField.VALUE)) for record in records]


def avro_schema(*fields, name="Test"):
    return json.dumps({"type": "record", "name": name, "fields": fields})


def test_versions_of_a_schema_mix_and_each_is_fetched_once(server):
    old = serialised(server, avro_schema(OUTCOME), {"outcome": True})
    new = serialised(server, avro_schema(REGION, OUTCOME), {"outcome": False, "region": "north"})
    assert len(old[0]) == 6
    server.requests.clear()
    reader = RecordReader(InputSettings(by=("region",)), Registry(server.url + "/"))
    for _ in range(2):
        add(reader, old + new + old + ["1"])
    expected = {"all": [6, 2], "region=null": [6, 0], "region=north": [0, 2]}
    assert totals(reader.tallier.take()) == expected
    assert server.requests == ["/schemas/ids/1", "/schemas/ids/2"]


def test_avro_as_long_as_a_java_long_is_told_from_one(server):
    schema = avro_schema({"name": "outcome", "type": "string"})
    values = [*serialised(server, schema, {"outcome": "no"}), (1).to_bytes(8)]
    assert [len(value) for value in values] == [8, 8]
    assert read_each(values, Registry(server.url)) == [0, 1]
    assert read_each(values) == ["needs_registry", 1]


def test_json_in_the_wire_format_needs_no_registry(server):
    schema = json.dumps({"title": "Test", "type": "object"})
    values = serialised(
        server, schema, {"outcome": "pos"}, {"outcome": 0}, serializer=JSONSerializer
    )
    assert read_each(values) == read_each(values, Registry(server.url)) == [1, 0]


def test_a_schema_may_refer_to_others(server):
    server.register("lab/result", {"schema": avro_schema(OUTCOME, name="lab.Result")})
    references = [SchemaReference("lab.Result", "lab/result", 1)]
    schema = Schema(avro_schema({"name": "test", "type": "lab.Result"}), "AVRO", references)
    values = serialised(server, schema, {"test": {"outcome": True}})
    assert read_each(values, Registry(server.url), outcome="test.outcome") == [1]


def test_an_unknown_id_is_rejected_until_the_registry_has_it(server, monkeypatch):
    monkeypatch.setattr(schemas, "_UNKNOWN_FOR_S", -1)
    server.register("p", {"schema": "message Test {", "schemaType": "PROTOBUF"})
    values = [b"\0\0\0\0\1\0\1", b"\0\0\0\0\2\1"]
    assert read_each(values, Registry(server.url)) == ["unsupported_schema", "unknown_schema"]
    reader = RecordReader(InputSettings(), Registry(server.url))
    assert add(reader, values[1:]).verdicts.all()
    serialised(server, avro_schema(OUTCOME), {"outcome": True})
    assert not add(reader, values[1:]).verdicts.any()


def test_nothing_is_tallied_while_the_registry_is_down(server):
    values = ["1", *serialised(server, avro_schema(OUTCOME), {"outcome": False})]
    reader, server.is_down = RecordReader(InputSettings(), Registry(server.url)), True
    with pytest.raises(RegistryDown, match="HTTP 503"):
        add(reader, values)
    server.is_down = False
    add(reader, values)
    assert totals(reader.tallier.take()) == {"all": [1, 1]}


def test_many_new_ids_are_asked_for_over_several_calls_and_each_once(server, monkeypatch):
    monkeypatch.setattr(schemas, "_ASKING_S", -1)
    monkeypatch.setattr(schemas, "_UNKNOWN_FOR_S", -1)
    reader = RecordReader(InputSettings(), Registry(server.url))
    values = [b"\0\0\0\0%c\1" % schema_id for schema_id in (1, 2, 3)]
    for _ in range(2):
        with pytest.raises(RegistryDown, match="yet to tell"):
            add(reader, values)
    assert add(reader, values).verdicts.all()
    assert len(server.requests) == 3


def test_a_wrong_path_a_closed_port_and_silence_are_no_verdict_on_a_record(server, monkeypatch):
    monkeypatch.setattr(module, "DEADLINE_S", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = free_port(), silent.getsockname()[1]
        for url in (f"{server.url}/wrong", *(f"http://127.0.0.1:{port}" for port in ports)):
            with pytest.raises(RegistryDown):
                Registry(url).schema(1)


def test_credentials_are_sent_and_never_shown(server, monkeypatch):
    server.register("s", {"schema": '"int"'})
    server.authorization = "Basic " + base64.b64encode(b"user:s3cret/@").decode()
    assert Registry(f"http://user:s3cret%2F%40@{server.address}").schema(1)
    server.authorization = "Bearer s3cret"
    monkeypatch.setenv(TOKEN_VARIABLE, "s3cret")
    assert Registry(server.url).schema(1)
    with pytest.raises(RegistryDown, match="refuses us") as refusal:
        Registry(f"http://user:s3cret@{server.address}").schema(1)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    "url", ["user:s3cret@host", "http://u:s3cret/x@host", "http://u:1/s3cret@h"]
)
def test_a_mistyped_url_is_refused_without_being_shown(url):
    with pytest.raises(UsageError) as refusal:
        Registry(url)
    assert "s3cret" not in str(refusal.value)


def test_a_certificate_must_come_from_a_trusted_authority(tmp_path, monkeypatch):
    with registry_server(private_tls(tmp_path)) as server:
        server.register("s", {"schema": '"int"'})
        with pytest.raises(RegistryDown, match="not trusted"):
            Registry(f"https://{server.address}").schema(1)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert Registry(f"https://{server.address}").schema(1)


def test_the_worker_waits_for_the_registry_and_then_counts_every_form(server, broker, new_topic):
    topic = new_topic()
    records = [{"outcome": i % 3 == 0, "region": "north"} for i in range(30)]
    values = serialised(server, avro_schema(REGION, OUTCOME), *records)
    values += serialised(server, '{"title": "T"}', records[0], serializer=JSONSerializer)
    produce(broker, topic, [*values, b"Detected", (0).to_bytes(8), b"\0\0\0\0\x63\1"])
    server.is_down = True
    server.authorization = "Basic " + base64.b64encode(b"user:s3cret").decode()
    url = f"http://user:s3cret@{server.address}"
    with Worker("-b", broker, "-t", topic, "-e", "--by", "region", "--schema-registry", url) as run:
        run.wait_for_log("HTTP 503")
        server.is_down = False
        assert run.wait() == 0
    estimates = [json.loads(m.value()) for m in read_committed(broker, f"theta.{topic}.estimates")]
    counts = {each["stream"]: (each["n1"], each["n0"]) for each in estimates}
    assert counts == {"all": (12, 21), "region=north": (11, 20), "region=null": (1, 1)}
    [reject] = read_committed(broker, f"theta.{topic}.rejects")
    assert b"unknown_schema" in dict(reject.headers()).values()
    assert "s3cret" not in run.log
