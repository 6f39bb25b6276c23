import uuid
from collections import Counter

import pytest
from confluent_kafka import Producer

from tests.support import read_committed
from worker.errors import ThetaError, UsageError
from worker.kafka.client.connection import Connection
from worker.kafka.commands import send
from worker.kafka.commands.send import send_all
from worker.kernels.texts import Texts


@pytest.fixture
def connection(broker):
    return Connection.from_options(broker, (), None)


def chunk(values, keys=None):
    return Texts.of(keys or [None] * len(values)), Texts.of(values)


def numbered(count):
    """In chunks whose size is no multiple of a topic's partitions."""
    values = [b"%d" % number for number in range(count)]
    return [chunk(values[at : at + 1001]) for at in range(0, count, 1001)]


def test_a_missing_topic_is_created_and_filled_evenly_and_in_order(connection, broker, capsys):
    topic = f"t-{uuid.uuid4().hex}"
    assert send_all(connection, topic, numbered(3000), partitions=3) == 3000
    assert f"Created topic {topic} (partitions: 3)" in capsys.readouterr().err
    messages = read_committed(broker, topic)
    for partition in range(3):
        values = [int(each.value()) for each in messages if each.partition() == partition]
        assert values == list(range(partition, 3000, 3))


def test_a_key_goes_where_javas_partitioner_would_put_it(connection, broker, new_topic):
    topic, keys = new_topic(5), ["é".encode() * (n % 7) + b"%d" % n for n in range(40)]
    send_all(connection, topic, [chunk([b"ours"] * 40, keys)])
    peer = Producer({"bootstrap.servers": broker, "partitioner": "murmur2"})
    for key in keys:
        peer.produce(topic, b"theirs", key)
    peer.flush(30)
    places = Counter((each.key(), each.partition()) for each in read_committed(broker, topic))
    assert list(places.values()) == [2] * 40


def test_reading_waits_for_the_broker(broker, new_topic, monkeypatch):
    monkeypatch.setattr(send, "MAX_UNCONFIRMED_BYTES", 100_000)
    topic = new_topic()

    def records():
        yield from [chunk([b"x" * 10_000])] * 30
        assert len(read_committed(broker, topic)) >= 20

    slow = Connection.from_options(broker, ["linger.ms=300", "batch.size=900000"], None)
    assert send_all(slow, topic, records()) == 30


def test_a_record_that_the_broker_refuses_fails_the_send(connection, broker, new_topic):
    topic = new_topic(cleanup_policy="compact")
    with pytest.raises(ThetaError, match=r"sending to .* failed: .*; 0 records were sent"):
        send_all(connection, topic, numbered(3))
    assert read_committed(broker, topic) == []


def test_a_failure_says_how_many_were_sent(connection, broker, new_topic):
    topic = new_topic(2)
    with pytest.raises(ThetaError, match=r"larger than .*; 10 records were sent$"):
        send_all(connection, topic, [chunk([b"1"] * 10 + [bytes(2_000_000), b"1"])])
    assert len(read_committed(broker, topic)) == 10


def test_so_does_a_failure_of_the_source(connection, broker, new_topic):
    def records():
        yield from numbered(7)
        raise UsageError("row 8 is broken")

    topic = new_topic()
    with pytest.raises(UsageError, match=r"^row 8 is broken; 7 records were sent$"):
        send_all(connection, topic, records())
    assert len(read_committed(broker, topic)) == 7


def test_batches_above_the_topics_limit_arrive_once_and_in_order(connection, broker, new_topic):
    topic = new_topic(max_message_bytes="3000")
    assert send_all(connection, topic, numbered(8000)) == 8000
    assert [int(each.value()) for each in read_committed(broker, topic)] == list(range(8000))


def test_records_are_compressed_as_asked(broker, new_topic):
    topic, zstd = new_topic(), Connection.from_options(broker, ["compression.type=zstd"], None)
    assert send_all(zstd, topic, numbered(2000)) == 2000
    assert [int(each.value()) for each in read_committed(broker, topic)] == list(range(2000))
