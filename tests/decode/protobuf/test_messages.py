"""Protobuf, in bytes from the library and from confluent-kafka's serialiser."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext

from tests.decode.protobuf.compiling import classes, descriptor_set
from tests.decode.reading import Read
from tests.decode.registry_server import registry_server
from tests.support import Worker, produce, read_committed
from worker.decode.protobuf.messages import messages_in
from worker.decode.record_fields import Messages
from worker.decode.registry.client import Registry
from worker.errors import UsageError

SOURCES = {
    "google/type/date.proto": """syntax = "proto3"; package google.type;
        message Date { int32 year = 1; int32 month = 2; int32 day = 3; }""",
    "confluent/type/decimal.proto": """syntax = "proto3"; package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }""",
    "lab/site.proto": """syntax = "proto3"; package lab.places;
        message Site { string name = 1; enum Kind { WARD = 0; CLINIC = 1; } Kind kind = 2; }""",
    "lab/test.proto": """
        syntax = "proto3";
        package lab;
        import "confluent/type/decimal.proto";
        import "google/protobuf/duration.proto";
        import "google/protobuf/struct.proto";
        import "google/protobuf/timestamp.proto";
        import "google/protobuf/wrappers.proto";
        import "google/type/date.proto";
        import "lab/site.proto";
        message Test {
          bool outcome = 1;
          places.Site site = 2 [deprecated = true];
          google.protobuf.Timestamp taken_at = 3;
          google.protobuf.BoolValue confirmed = 4;
          optional int32 retries = 5;
          google.protobuf.Duration took = 6;
          google.protobuf.Struct extra = 7;
          map<string, string> tags = 8;
          oneof end { string error = 9; bool done = 10; }
          string note = 11;
          google.type.Date day = 12;
          confluent.type.Decimal cost = 13;
        }
        message Batch {
          message Count { uint32 sick = 1; uint32 seen = 2; }
          repeated Test tests = 1;
          string lab = 2;
          repeated bool flags = 3;
        }
        service Lab { rpc Run(Test) returns (Test) { option deprecated = true; } }
    """,
}
CONTENT = descriptor_set(SOURCES)
message_class = classes(CONTENT)
Sample, Batch, Count, Site = map(
    message_class, ("lab.Test", "lab.Batch", "lab.Batch.Count", "lab.places.Site")
)
TESTS = [Sample(outcome=True, site={"name": "a", "kind": "CLINIC"}), Sample(site={}), Sample()]
BY_KIND = {
    "all": [1, 2],
    "site.kind=CLINIC": [1, 0],
    "site.kind=WARD": [0, 1],
    "site.kind=null": [0, 1],
}


@pytest.fixture(scope="module")
def descriptors(tmp_path_factory):
    path = tmp_path_factory.mktemp("protobuf") / "lab.pb"
    path.write_bytes(CONTENT)
    return path


@pytest.fixture
def read(descriptors):
    def read(messages, **settings):
        given = Messages(*messages_in(descriptors, [messages[0].DESCRIPTOR.full_name]))
        return Read([each.SerializeToString() for each in messages], messages=given, **settings)

    return read


def serialised(server, message, part="value", conf=None):
    """Its bytes, and the headers that the serialiser added."""
    client, context = SchemaRegistryClient({"url": server.url}), SerializationContext("t", part, [])
    return ProtobufSerializer(type(message), client, conf)(message, context), context.headers


def keep_as_texts(server):
    """As a real registry gives a schema back, though it was sent as a descriptor."""
    for entry in server.schemas:
        entry["schema"] = SOURCES.get(entry["subject"]) or SOURCES["lab/test.proto"]


def test_an_absent_false_is_false_even_in_a_record_of_no_bytes(read):
    assert TESTS[2].SerializeToString() == b""
    assert read(TESTS, by=("site.kind",)).counts == BY_KIND


@pytest.mark.parametrize(
    ("field", "given", "label"),
    [
        ("confirmed", {"confirmed": {}}, "false"),
        ("confirmed.value", {"confirmed": {"value": True}}, "true"),
        ("confirmed", {}, "null"),
        ("retries", {"retries": 0}, "0"),
        ("retries", {}, "null"),
        ("took", {"took": timedelta(seconds=-1.25)}, "-1.250000000"),
        ("takenAt", {"taken_at": datetime(1969, 7, 1, 2, 3, 4, 5000)}, "1969-07-01T02:03:04.005Z"),
        ("extra.a.b", {"extra": {"a": {"b": 2.5}}}, "2.5"),
        ("extra.a", {"extra": {"a": False, "b": "x"}}, "false"),
        ("tags.app.name", {"tags": {"app.name": "x", "app": "y"}}, "x"),
        ("end", {"done": False}, "done"),
        ("error", {"done": True}, "null"),
        ("note.by", {"note": '{"by": "x"}'}, "x"),
        ("day", {"day": {"year": 2025, "month": 7, "day": 1}}, "2025-07-01"),
        ("cost", {"cost": {"value": b"\xfb\x1e", "scale": 2}}, "-12.50"),
    ],
)
def test_each_kind_of_field_has_the_text_that_json_would_give_it(read, field, given, label):
    assert read([Sample(**given)], by=(field,)).counts.keys() == {"all", f"{field}={label}"}


def test_a_timestamp_is_a_time_and_an_absent_one_is_none(read):
    taken = datetime(2025, 7, 1, 12, tzinfo=UTC)
    found = read([Sample(taken_at=taken), Sample()], time="taken_at")
    assert (found.times_ms, found.reasons) == ([taken.timestamp() * 1000], {"missing_time": 1})
    labelled = read([Sample(taken_at=taken)], time="taken_at", by=("taken_at",))
    assert "taken_at=2025-07-01T12:00:00.000Z" in labelled.counts


def test_a_repeated_field_is_exploded(read):
    batches = [Batch(tests=TESTS, lab="x", flags=[True, False, False, False]), Batch()]
    found = read(batches, explode="tests", by=("site.kind",), where=(("lab", "x"),))
    assert (found.counts, found.reasons) == (BY_KIND, {"empty_list": 1})
    assert read(batches, explode="flags").counts == {"all": [1, 3]}


def test_bytes_of_another_message_are_rejected_and_a_wrong_field_is_named(read, descriptors):
    given = Messages(*messages_in(descriptors, ["Test"]))
    other = Read([Site(name="a").SerializeToString(), "1", {"outcome": 1}], messages=given)
    assert (other.counts, other.reasons) == ({"all": [1, 0]}, {"malformed_protobuf": 2})
    assert "try --outcome site.kind" in read(TESTS, outcome="kind").advice
    assert "--proto FILE" in Read([TESTS[0].SerializeToString()], outcome="ok").advice


@pytest.mark.parametrize("as_texts", [False, True])
@pytest.mark.parametrize("conf", [None, {"schema.id.serializer": header_schema_id_serializer}])
def test_the_registry_gives_the_message_by_references_and_indexes(conf, as_texts):
    with registry_server() as server:
        tests = [(None, *serialised(server, each, conf=conf)) for each in TESTS]
        counts = [Count(sick=2, seen=5), Count(seen=4), TESTS[0]]
        counts = [(None, *serialised(server, each, conf=conf)) for each in counts]
        if as_texts:
            keep_as_texts(server)
        registry = Registry(server.url, "t")
        assert Read(tests, registry, by=("site.kind",)).counts == BY_KIND
        found = Read(counts, registry, positives="sick", total="seen")
        assert (found.counts, found.reasons) == ({"all": [2, 7]}, {"missing_count": 1})


def test_a_key_is_read_by_the_registry_or_by_a_named_message(descriptors):
    site, given = Site(name="a"), Messages(*messages_in(descriptors, [None, "Site"]))
    with registry_server() as server:
        key, _ = serialised(server, site, "key")
        found = Read([(key, "1")], Registry(server.url, "t"), by=("@key.name", "@key.kind"))
    assert found.counts.keys() == {"all", "key.name=a,key.kind=WARD"}
    records = [(key, "1"), (site.SerializeToString(), "0")]
    assert Read(records, messages=given, by=("@key.name",)).counts["key.name=a"] == [1, 1]


def test_a_proto_file_serves_as_a_descriptor_set_does(tmp_path):
    (tmp_path / "lab").mkdir()
    for name in "lab/site.proto", "lab/test.proto":
        (tmp_path / name).write_text(SOURCES[name])
    given = Messages(*messages_in(tmp_path / "lab/test.proto", ["lab.Test"]))
    values = [each.SerializeToString() for each in TESTS]
    assert Read(values, messages=given, by=("site.kind",)).counts == BY_KIND


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.pb", CONTENT, "no message named 'Tst': .*lab.Test"),
        ("a.pb", b"message Tst {}", "is no descriptor set"),
        ("a.proto", b"message Tst {", "cut short"),
        ("a.pb", None, "cannot read"),
    ],
    ids=range(4),
)
def test_a_wrong_file_or_name_is_refused(tmp_path, name, content, words):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=words):
        messages_in(tmp_path / name, ["Tst"])


def test_a_worker_that_reads_no_protobuf_does_not_load_the_library():
    program = "import sys, worker.kafka.service; assert 'google.protobuf' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_worker_explodes_batches_and_rejects_each_record_once(broker, new_topic, descriptors):
    topic, timed = new_topic(), Sample(outcome=True, taken_at=datetime(2025, 7, 1))
    batches = [Batch(tests=[timed, timed, *TESTS]), Batch(), Batch(tests=[timed])]
    produce(broker, topic, [each.SerializeToString() for each in batches], headers={"lab": "x"})
    options = "--proto", str(descriptors), "--proto-message", "Batch", "--explode", "tests"
    options += "--by", "@header.lab", "--time", "taken_at"
    with Worker("-b", broker, "-t", topic, "-e", *options) as run:
        assert run.wait() == 0, run.log
    estimates = [json.loads(m.value()) for m in read_committed(broker, f"theta.{topic}.estimates")]
    counts = {each["stream"]: (each["n1"], each["n0"]) for each in estimates}
    assert counts == {"all": (3, 0), "header.lab=x": (3, 0)}
    [reject] = read_committed(broker, f"theta.{topic}.rejects")
    assert reject.value() == batches[0].SerializeToString()
