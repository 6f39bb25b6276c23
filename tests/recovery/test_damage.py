"""Bytes that cannot be trusted get a clear refusal, never a hang or a wrong count."""

import re
import time

import psutil
import pytest
from confluent_kafka import Producer

from tests.recovery.scenario import advised_gaps
from tests.support import create_topic, produce, read_committed, theta


def test_a_corrupt_batch_stops_the_worker_until_its_loss_is_accepted(scenario, proxy):
    scenario.feed()
    produce(scenario.servers, scenario.topic, [b'{"outcome": 1, "region": "fragile"}'], partition=2)
    scenario.feed()
    proxy.edit = lambda frame: frame.replace(b'1, "region": "fragile"', b'0, "region": "fragile"')
    message = scenario.run_to_end(exit_code=1, servers=proxy.servers)
    assert "partition 2" in message and re.search("CRC|checksum", message)
    assert advised_gaps(message) == ["--accept-gap=2:100-100"]
    scenario.run_to_end(*advised_gaps(message), servers=proxy.servers)
    scenario.await_exact()


def test_a_batch_that_decompresses_past_the_limit_is_refused_in_bounded_memory(scenario):
    huge = {"message.max.bytes": 10**9, "batch.size": 10**9, "linger.ms": 60_000}
    producer = scenario.producer(**huge, **{"compression.type": "zstd"})
    producer.list_topics(scenario.topic)
    value = b" " * (8 << 20)
    for _ in range(100):
        producer.produce(scenario.topic, value, partition=0)
    assert producer.flush(120) == 0
    worker = scenario.start()
    process, peak_bytes = psutil.Process(worker.pid), 0
    while worker.running:
        peak_bytes = max(peak_bytes, process.memory_info().rss)
        time.sleep(0.01)
    assert worker.wait() == 1 and "64 MB" in worker.log and "--accept-gap 0:" in worker.log
    assert peak_bytes < 600 << 20


@pytest.mark.parametrize("suffix", ["state", "tallies"])
def test_a_format_from_a_newer_release_is_refused(scenario, suffix):
    scenario.feed()
    scenario.run_to_end()
    last = [each for each in scenario.read(suffix) if each.partition() == 0][-1]
    newer = last.value()[:2] + (999).to_bytes(2, "little") + last.value()[4:]
    produce(scenario.servers, last.topic(), [newer], key=last.key(), partition=0)
    assert "format 999, from a newer release" in scenario.run_to_end(exit_code=1)


def test_a_record_too_large_for_the_rejects_topic_is_cut_short(broker):
    topic = create_topic(broker, max_message_bytes=5_000_000)
    produce(broker, topic, [b"1", b"0"])
    producer = Producer({"bootstrap.servers": broker, "message.max.bytes": 5_000_000})
    # With its neighbour in one batch, it would be too large for the rejects topic again.
    producer.produce(topic, b"y" * 400_000)
    producer.produce(topic, b"x" * 3_000_000, b"its key")
    producer.flush()
    assert theta("run", "-b", broker, "-t", topic, "-e", "--listen=127.0.0.1:0").returncode == 0
    neighbour, reject = read_committed(broker, f"theta.{topic}.rejects")
    assert neighbour.key() is None and neighbour.value() == b"y" * 400_000
    assert list(dict(neighbour.headers())) == ["topic", "partition", "offset", "reason"]
    assert reject.key() == b"its key" and 800_000 < len(reject.value()) < 1_000_000
    assert dict(reject.headers())["truncated_from_bytes"] == b"3000007"
