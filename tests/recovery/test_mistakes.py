"""Operators' mistakes: the worker resumes at the right place, or stops with the way forward."""

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic
from msgspec import structs

from tests.recovery.scenario import advised_gaps
from tests.shards.driving import tallies_of
from tests.support import create_topic, theta, wait_until
from tests.support.kafka import commit_offset, set_settings
from worker.shards.ledger import Span
from worker.storage import blocks


@pytest.fixture
def counted(scenario):
    scenario.feed()
    scenario.run_to_end()
    return scenario


def delete_topic(scenario, name):
    scenario.admin.delete_topics([name])[name].result()
    wait_until(lambda: name not in scenario.admin.list_topics(timeout=30).topics)


def delete_before(scenario, topic, partition, offset):
    for deleted in scenario.admin.delete_records(
        [TopicPartition(topic, partition, offset)]
    ).values():
        deleted.result()


def reset(scenario, *more, **options):
    return theta("reset", "-b", scenario.servers, "-g", scenario.group, *more, **options)


def test_expired_offsets_do_not_matter(counted):
    groups = [counted.group, f"{counted.group}.estimator"]
    for deleted in counted.admin.delete_consumer_groups(groups).values():
        deleted.result()
    counted.feed()
    counted.run_to_end()
    counted.await_exact()


@pytest.mark.parametrize("offset", [0, 150], ids=["back", "forward"])
def test_offsets_reset_by_hand_do_not_matter(counted, offset):
    counted.feed()
    commit_offset(counted.servers, counted.group, counted.topic, offset, counted.partitions)
    commit_offset(counted.servers, f"{counted.group}.estimator", f"{counted.group}.tallies", 0, 4)
    counted.run_to_end()
    counted.await_exact()


def test_input_lost_to_retention_stops_the_worker_until_that_gap_is_accepted(counted):
    producer = counted.producer()
    for _ in range(40):
        producer.produce(counted.topic, b'{"region": "lost", "outcome": 1}', partition=1)
    producer.flush()
    delete_before(counted, counted.topic, 1, 140)
    before = counted.published()
    counted.feed()

    message = counted.run_to_end(exit_code=1)
    assert "up to 40 records" in message and "theta reset" in message
    assert advised_gaps(message) == ["--accept-gap=1:100-139"]
    assert "up to 40 records" in counted.run_to_end("--accept-gap=1:100-120", exit_code=1)
    assert counted.published() == before
    counted.run_to_end(*advised_gaps(message))
    counted.await_exact()


def test_a_gap_costs_no_record_that_can_be_read_now_or_in_a_later_topic(counted):
    def send_batch(values):
        producer = counted.producer(**{"linger.ms": 60_000})
        producer.list_topics(counted.topic)
        for value in values:
            producer.produce(counted.topic, value, partition=0)
        assert producer.flush(60) == 0

    lost = [b'{"region": "lost", "outcome": 1}'] * 20
    send_batch(lost + [counted.observation() for _ in range(30)])
    delete_before(counted, counted.topic, 0, 120)
    gap = "--accept-gap=0:100-119"
    assert "going on without offsets 100 to 119" in counted.run_to_end(gap)
    counted.await_exact()

    delete_topic(counted, counted.topic)
    create_topic(counted.servers, counted.partitions, name=counted.topic)
    for size in 100, 10, 30:
        send_batch([counted.observation() for _ in range(size)])
    counted.run_to_end(gap, *advised_gaps(counted.run_to_end(gap, exit_code=1)))
    counted.await_exact()


def test_a_topic_re_created_under_a_worker_stops_it_until_that_is_accepted(counted):
    worker = counted.start_ready("-Xsession.timeout.ms=30000")
    worker.pause()
    delete_topic(counted, counted.topic)
    create_topic(counted.servers, counted.partitions, name=counted.topic)
    before = counted.published()
    # More than before, so that the old offsets are valid in the new topic.
    producer = counted.producer()
    for number in range(600):
        producer.produce(counted.topic, counted.observation(), partition=number % 3)
    producer.flush()
    worker.resume()
    assert worker.wait() == 1
    assert "deleted and created again" in worker.log and counted.published() == before
    counted.run_to_end(*advised_gaps(worker.log))
    counted.await_exact()


@pytest.mark.parametrize("lost", [["state"], ["tallies"], ["state", "tallies"]], ids="+".join)
def test_a_deleted_internal_topic_stops_the_worker_until_a_reset(counted, lost):
    before = len(counted.read("estimates"))
    for suffix in lost:
        delete_topic(counted, f"{counted.group}.{suffix}")
    # The first refusal has created the topic again, which must not make the second forget.
    for _ in range(2):
        message = counted.run_to_end(exit_code=1)
        assert "deleted" in message and "theta reset" in message
    assert len(counted.read("estimates")) == before
    assert reset(counted, "--yes").returncode == 0
    counted.run_to_end()
    counted.await_exact()


def test_changed_frozen_settings_are_refused_by_name(counted):
    message = counted.run_to_end("--by=city", "--outcome=result", exit_code=2)
    assert "--by was 'region', now 'region,city'" in message
    assert "--outcome was unset, now 'result'" in message
    assert "has 4 shards" in counted.run_to_end("--shards=2", exit_code=2)


def test_a_state_topic_that_can_lose_records_is_refused(counted):
    set_settings(counted.servers, f"{counted.group}.state", cleanup_policy="delete")
    assert "set cleanup.policy=compact" in counted.run_to_end(exit_code=2)


def test_reset_asks_first_and_spares_a_running_group(counted):
    assert reset(counted, input="n\n").returncode == 1
    worker = counted.start_ready()
    refused = reset(counted, "--yes")
    assert refused.returncode == 1 and "running workers" in refused.stderr
    counted.await_exact()
    worker.stop()
    assert reset(counted, input="y\n").returncode == 0
    left = counted.admin.list_topics(timeout=30).topics
    assert [name for name in left if counted.topic in name] == [counted.topic]


def test_two_workers_counting_the_same_records_are_caught_by_the_audit(counted):
    before = counted.published()
    producer = counted.producer()
    # A block of evidence for incidents has none.
    statements = (blocks.decode_statement(each.value()) for each in counted.read("tallies"))
    *_, statement = filter(None, statements)
    again = structs.replace(statement, spans=(Span(0, 90, 110),))
    for shard, block in blocks.encode_for_shards(again, tallies_of([("all", 0, 10, 10)])):
        producer.produce(f"{counted.group}.tallies", block, partition=shard)
    producer.flush()
    assert "would be counted twice" in counted.run_to_end(exit_code=1)
    assert counted.published() == before


def test_an_alerts_topic_too_small_for_a_storm_is_refused(scenario):
    alerts = NewTopic(f"{scenario.group}.alerts", 1, config={"max.message.bytes": "100000"})
    scenario.admin.create_topics([alerts])[alerts.topic].result()
    assert f"{alerts.topic} needs max.message.bytes" in scenario.run_to_end(exit_code=2)
