"""A new group's first commit freezes its options, so it waits until the records bear them out."""

import io
import json
import struct
from datetime import UTC, datetime

import fastavro
import pytest

from tests.support import Worker, produce, read_committed, theta, wait_until

ORDERS = [
    json.dumps({"shop": "ab"[i % 2], "state": "lost" if i < 5 else "sent"}) for i in range(20)
]
LOST = ("--outcome", "state", "--one", "lost", "--zero", "*")


@pytest.fixture
def run(broker):
    return lambda topic, *options: theta(
        "run", "-b", broker, "-t", topic, "-e", "--listen=:0", *options
    )


@pytest.fixture
def estimate(broker):
    def of_all(topic):
        messages = read_committed(broker, f"theta.{topic}.estimates")
        found = [json.loads(each.value()) for each in messages if each.key() == b"all"]
        return found[-1] if found else {"n1": 0, "n0": 0}

    return of_all


def test_options_that_match_nothing_are_not_frozen(broker, new_topic, run, estimate):
    produce(broker, topic := new_topic(), ORDERS)
    for options, said in [
        ((*LOST, "--by", "shpo"), "try --by shop"),
        ((*LOST, "--where", "shop=c"), "the values seen in 'shop' are 'a', 'b'"),
        (("--outcome", "state", "--one", "losst", "--zero", "*"), "try --one lost"),
    ]:
        ended = run(topic, *options)
        assert (ended.returncode, said in ended.stderr) == (2, True), ended.stderr
    assert run(topic, *LOST, "--by", "shop").returncode == 0
    assert (estimate(topic)["n1"], estimate(topic)["n0"]) == (5, 15)


def test_a_live_group_waits_for_its_first_match_and_counts_a_feed_of_zeros(
    broker, new_topic, estimate
):
    produce(broker, topic := new_topic(), ORDERS[5:])
    with Worker("-b", broker, "-t", topic, *LOST, "--where", "shop=c") as worker:
        worker.wait_for_log("nothing matches --where shop=c")
        produce(broker, topic, ['{"shop": "c", "state": "sent"}'] * 3)
        wait_until(lambda: estimate(topic)["n0"] == 3)
        assert "nothing matches --one; the values seen in 'state' are 'sent'" in worker.log


def test_comparisons_count_on_a_topic_and_go_on_after_a_restart(broker, new_topic, run, estimate):
    options = ("--outcome", "ms", "--one", ">300", "--zero", "*")
    options += ("--where", "route!=/up", "--where", "ms>100")
    calls = [json.dumps({"route": ["/up", "/buy"][i % 2], "ms": i + 0.5}) for i in range(400)]
    topic = new_topic()
    for times in (1, 2):
        produce(broker, topic, calls)
        assert run(topic, *options).returncode == 0
        assert (estimate(topic)["n1"], estimate(topic)["n0"]) == (50 * times, 100 * times)


def test_rows_as_records_are_refused_with_no_option_to_try(broker, new_topic, run):
    produce(broker, topic := new_topic(), [f"{i},a,lost" for i in range(20)])
    for options in (LOST, LOST[2:]):
        ended = run(topic, *options)
        assert (ended.returncode, "is a whole row" in ended.stderr) == (2, True), ended.stderr


def test_avro_whose_schema_is_in_a_header_never_counts_and_json_does(
    broker, new_topic, run, estimate
):
    def encoded(outcome):
        schema = {"type": "record", "name": "R", "fields": [{"name": "outcome", "type": "int"}]}
        fastavro.schemaless_writer(out := io.BytesIO(), schema, {"outcome": outcome})
        return out.getvalue()

    headers = [("__value_schema_id", struct.pack(">b16s", 1, b"0123456789abcdef"))]
    topic = new_topic()
    produce(broker, topic, [encoded(0), encoded(1)] * 5 + ['{"outcome": 1}'] * 3, headers=headers)
    assert run(topic).returncode == 0
    assert (estimate(topic)["n1"], estimate(topic)["n0"]) == (3, 0)
    rejects = read_committed(broker, f"theta.{topic}.rejects")
    assert [dict(each.headers())["reason"] for each in rejects] == [b"schema_in_header"] * 10


def test_timestamps_in_seconds_are_not_1970_and_a_stray_count_stops_nothing(
    broker, new_topic, run, estimate
):
    moment = datetime(2025, 5, 5, 14, tzinfo=UTC)
    values = ['{"p": 1, "n": 4}'] * 200 + ['{"p": 1, "n": "1,400"}']
    produce(broker, topic := new_topic(), values, timestamp=int(moment.timestamp()))
    ended = run(topic, "--positives", "p", "--total", "n")
    assert (ended.returncode, "could be thousands" in ended.stderr) == (0, True), ended.stderr
    assert datetime.fromisoformat(estimate(topic)["time"]) == moment
