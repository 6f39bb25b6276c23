"""Batches as real clients write them and a real broker serves them."""

import subprocess
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import Producer
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.record.memory_records import MemoryRecords

from tests.support import oracles, produce, read_committed, wait_until
from tests.support.making import decoded, read_each
from worker.kafka.patches import fetching
from worker.kafka.wire.batches import index_batches
from worker.local.broker.jars import java

pytestmark = pytest.mark.xdist_group("producers")

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
# Time, key, value. Writer.java sends the same.
SENT = [
    (1_800_000_000_000 - i * i, b"k%d" % i if i % 3 else None, b"01" * i if i % 7 else None)
    for i in range(300)
]
ANY_TIME = {"message_timestamp_after_max_ms": 2**63 - 1, "retention_ms": -1}


def fetch(broker, topic, offset=0):
    """What one fetch gives."""
    consumer = KafkaConsumer(bootstrap_servers=broker, isolation_level="read_committed")
    with closing(consumer):
        fetching.yield_whole_fetches(consumer, lambda raw: (raw, raw.offset, -1))
        partition = TopicPartition(topic, 0)
        consumer.assign([partition])
        consumer.seek(partition, offset)
        return wait_until(lambda: consumer.poll(timeout_ms=1000))[partition][0]


def headers(i, value):
    return [] if i % 2 else [("h", value or b"")]


@pytest.fixture(scope="module")
def java_topics(broker, new_topic, kafka_classpath):
    topics, source = (new_topic(**ANY_TIME), new_topic()), Path(__file__).with_name("Writer.java")
    options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", kafka_classpath]
    subprocess.run([java(), *options, source, broker, *topics], check=True, timeout=200)
    return topics


def write_with_kafka_python(broker, topic, codec):
    producer = KafkaProducer(
        bootstrap_servers=broker,
        compression_type=None if codec == "none" else codec,
        linger_ms=1000,
        batch_size=200_000,
    )
    with closing(producer):
        for i, (time_ms, key, value) in enumerate(SENT):
            # It will not send a record with neither key nor value.
            key = b"" if key is value is None else key
            producer.send(topic, value, key, headers(i, value), timestamp_ms=time_ms)
        producer.flush(60)


def write_with_librdkafka(broker, topic, codec):
    producer = Producer({"bootstrap.servers": broker, "compression.type": codec, "linger.ms": 1000})
    producer.list_topics(topic, 60)
    for i, (time_ms, key, value) in enumerate(SENT):
        producer.produce(topic, value, key, timestamp=time_ms, headers=headers(i, value))
    assert producer.flush(60) == 0


def assert_read_as_sent(broker, topic):
    raw = fetch(broker, topic).data
    assert {batch.compression_type for batch in MemoryRecords(bytes(raw))} == set(range(5))
    rows = decoded(raw)
    assert rows == oracles.kafka_records(raw)
    assert [(time_ms, key or None, value) for _, time_ms, key, value in rows] == SENT * len(CODECS)
    assert decoded(fetch(broker, topic, 777).data, 777) == rows[777:]


@pytest.mark.parametrize("write", [write_with_kafka_python, write_with_librdkafka])
def test_every_codec_of_a_python_client_reads_as_kafka_python_reads_it(broker, new_topic, write):
    topic = new_topic(**ANY_TIME)
    for codec in CODECS:
        write(broker, topic, codec)
    assert_read_as_sent(broker, topic)


def test_every_codec_of_the_java_client_reads_as_kafka_python_reads_it(broker, java_topics):
    assert_read_as_sent(broker, java_topics[0])


def test_javas_serialised_ones_and_zeros_count_and_its_other_numbers_do_not(broker, java_topics):
    results = read_each([row[3] for row in decoded(fetch(broker, java_topics[1]).data)])
    assert results[:12] == [1] * 6 + [0] * 6
    assert [i for i, result in enumerate(results[12:]) if result in (0, 1)] == [0, 6]


def test_the_brokers_own_time_replaces_the_producers(broker, new_topic):
    topic = new_topic(message_timestamp_type="LogAppendTime")
    write_with_librdkafka(broker, topic, "lz4")
    times_ms = [row[1] for row in decoded(fetch(broker, topic).data)]
    assert times_ms == [message.timestamp()[1] for message in read_committed(broker, topic)]
    assert times_ms != [time_ms for time_ms, _, _ in SENT]


def test_aborted_records_never_count_wherever_the_fetch_starts(broker, new_topic):
    topic, committed = new_topic(), []
    settings = {"bootstrap.servers": broker, "linger.ms": 0, "retry.backoff.ms": 10}
    producers = [Producer(settings | {"transactional.id": uuid.uuid4().hex}) for _ in range(2)]
    for producer in producers:
        producer.init_transactions(60)
        producer.list_topics(topic, 60)
    for round_, endings in enumerate([(False, True), (True, False), (False, False), (True, True)]):
        for producer in producers:
            producer.begin_transaction()
        for turn in range(4):
            value = b"%d.%d" % (round_, turn)
            producers[turn % 2].produce(topic, value)
            assert producers[turn % 2].flush(60) == 0
            committed += [value] * endings[turn % 2]
        for producer, commits in zip(producers, endings, strict=True):
            (producer.commit_transaction if commits else producer.abort_transaction)(60)
    wait_until(lambda: index_batches(fetch(broker, topic).data, 0, []).next_offset == 24)
    expected = [(message.offset(), message.value()) for message in read_committed(broker, topic)]
    assert [value for _, value in expected] == committed
    for offset in (0, 2, 5, 9, 14):
        raw = fetch(broker, topic, offset)
        rows = decoded(raw.data, offset, raw.aborted)
        assert [(row[0], row[3]) for row in rows] == [row for row in expected if row[0] >= offset]


def test_a_topic_that_the_broker_has_compacted_keeps_its_offsets(broker, new_topic):
    topic = new_topic(cleanup_policy="compact", segment_ms=1, min_cleanable_dirty_ratio=0)
    producer = Producer({"bootstrap.servers": broker, "compression.type": "lz4"})
    for i in range(100):
        producer.produce(topic, b"%d" % i * 20, b"often" if i % 10 else b"%d" % i)
    assert producer.flush(60) == 0

    def compacted():
        produce(broker, topic, [b"rolls the segment"], key=b"last")
        raw = fetch(broker, topic).data
        return len(decoded(raw)) < 100 and raw

    raw = wait_until(compacted)
    assert decoded(raw) == oracles.kafka_records(raw)
    assert [row[0] for row in decoded(raw) if row[0] < 100] == [*range(0, 100, 10), 99]
