"""Contexts and ACLs: which schema an id means, and when "not found" is to be believed."""

import json

import pytest

from tests.decode.registry_server import registry_server
from tests.support import Worker, produce, read_committed
from worker.decode.registry.client import Registry, RegistryDown


def record(*names):
    fields = [{"name": name, "type": "boolean"} for name in names]
    return {"schema": json.dumps({"type": "record", "name": "Test", "fields": fields})}


def referring_to(subject):
    return {"schema": '"Test"', "references": [{"name": "Test", "subject": subject, "version": 1}]}


def totals(broker, topic):
    last = json.loads(read_committed(broker, f"theta.{topic}.estimates")[-1].value())
    return last["n1"], last["n0"]


@pytest.fixture
def server():
    with registry_server() as server:
        yield server


@pytest.fixture
def karapace(server):
    server.kind, server.url = "karapace", f"http://user:password@{server.address}"
    return server


def test_the_worker_reads_with_the_schema_of_its_topics_context(server, broker, new_topic):
    topic = new_topic()
    server.register("other-value", record("retest", "outcome"))
    server.register(f":.lab:{topic}-value", record("outcome", "retest"))
    produce(broker, topic, [b"\0\0\0\0\1\1\0"] * 3 + [b"\0\0\0\0\1\0\1"])
    with Worker("-b", broker, "-t", topic, "-e", "--schema-registry", server.url) as worker:
        assert worker.wait() == 0
    assert totals(broker, topic) == (3, 1)


@pytest.mark.parametrize("left_out", [set(), {"subject"}])
def test_a_reference_is_in_the_context_of_the_schema_that_makes_it(server, left_out):
    server.fields_left_out = left_out
    server.register("part", record("wrong"))
    server.register(":.lab:part", record("outcome"))
    server.register(":.lab:tests-value", referring_to("part"))
    assert Registry(server.url, "tests").schema(2).texts == (record("outcome")["schema"], '"Test"')


@pytest.mark.parametrize("kind", ["confluent", "karapace", "strict"])
def test_a_subject_need_not_be_named_after_the_topic(server, kind):
    server.kind = kind
    server.register("lab.Test", record("outcome"))
    assert Registry(server.url, "tests").schema(1).texts == (record("outcome")["schema"],)


def test_the_worker_waits_for_a_missing_acl_and_loses_nothing(karapace, broker, new_topic):
    topic = new_topic()
    karapace.register(f"{topic}-value", record("outcome"))
    karapace.hidden_subjects = {f"{topic}-value"}
    produce(broker, topic, [b"0"] * 5 + [b"\0\0\0\0\1\1"] * 3)
    with Worker("-b", broker, "-t", topic, "-e", "--schema-registry", karapace.url) as worker:
        worker.wait_for_log(f"let this user read the subject {topic}-value")
        karapace.hidden_subjects = ()
        assert worker.wait() == 0
    assert totals(broker, topic) == (3, 5)


@pytest.mark.parametrize("denial_status", [403, 404])
@pytest.mark.parametrize("subject", ["tests-value", "lab.Test"])
def test_a_hidden_schema_or_reference_is_no_verdict(karapace, subject, denial_status):
    karapace.register(subject, record("outcome"))
    karapace.register("whole", referring_to(subject))
    karapace.hidden_subjects, karapace.denial_status = {subject}, denial_status
    with pytest.raises(RegistryDown, match="ACL is missing"):
        Registry(karapace.url, "tests").schema(1)
    with pytest.raises(RegistryDown, match=r"user (may )?read"):
        Registry(karapace.url, "tests").schema(2)


@pytest.mark.parametrize("subject", ["tests-value", "lab.Test"])
def test_an_id_that_was_never_issued_holds_nothing_up(karapace, subject):
    karapace.register(subject, record("outcome"))
    assert Registry(karapace.url, "tests").schema(99) is None
