"""Brokers restart, vanish and die under a running worker."""

import re
import time
from contextlib import closing

import pytest
from confluent_kafka.admin import NewTopic
from kafka import TopicPartition

from tests.recovery.scenario import Scenario, get
from tests.support import TEST_SETTINGS, wait_until
from worker.kafka.client import reader, topics
from worker.kafka.client.connection import Connection
from worker.kafka.client.failures import RetriableFailure
from worker.local.broker import Cluster


def test_the_broker_restarts_and_later_is_gone_for_a_minute(kafka_classpath):
    with Cluster(settings=TEST_SETTINGS) as cluster, Scenario(cluster.servers) as scenario:
        worker = scenario.start()
        with scenario.under_load():
            scenario.await_progress()
            cluster.stop(0)
            cluster.start(0)
            scenario.await_progress()
        scenario.await_exact()

        scenario.feed()
        cluster.kill(0)
        gone_at_s, said_before = time.monotonic(), len(worker.log)
        wait_until(lambda: get(f"{worker.url}/readyz")[0] == 503)
        while time.monotonic() < gone_at_s + 60:
            assert get(f"{worker.url}/readyz")[0] == 503
            assert get(f"{worker.url}/healthz")[0] == 200
            time.sleep(2)
        waits = re.findall(r"count stage: .*restoring in (\S+) s", worker.log[said_before:])
        waits_s = [float(wait) for wait in waits]
        assert 3 <= len(waits_s) <= 25 and waits_s == sorted(waits_s) and waits_s[0] < waits_s[-1]

        cluster.start(0)
        wait_until(lambda: get(f"{worker.url}/readyz")[0] == 200, 90)
        scenario.feed()
        scenario.await_exact()


def test_one_of_three_replicated_brokers_is_killed(kafka_classpath, monkeypatch):
    settings = TEST_SETTINGS | {"default.replication.factor": 3, "min.insync.replicas": 2}
    # So many partitions are read through fetch sessions, which must follow the new leaders.
    with (
        Cluster(nodes=3, settings=settings) as cluster,
        Scenario(cluster.servers, topics.MANY_PARTITIONS) as scenario,
    ):
        worker = scenario.start()
        with scenario.under_load():
            scenario.await_progress()
            lone = NewTopic("unreplicated", 3, replica_assignment=[[0], [1], [2]])
            scenario.admin.create_topics([lone])["unreplicated"].result()
            found = scenario.admin.list_topics(timeout=30)
            for suffix in ("estimates", "alerts", "rejects", "tallies", "state"):
                partitions = found.topics[f"{scenario.group}.{suffix}"].partitions
                assert {len(each.replicas) for each in partitions.values()} == {3}
            # The leader of the partition that every count transaction writes to and reads.
            leader = found.brokers[found.topics[f"{scenario.group}.tallies"].partitions[0].leader]
            cluster.kill(cluster.servers.split(",").index(f"127.0.0.1:{leader.port}"))
            scenario.await_progress()
        scenario.feed()
        scenario.await_exact()
        assert worker.running
        monkeypatch.setattr(reader, "_PARTITION_SILENCE_LIMIT_S", 3)
        assert_the_lost_partition_is_named(cluster.servers, "unreplicated", leader.id)


def assert_the_lost_partition_is_named(servers, topic, lost):
    connection = Connection.from_options(servers, (), None)
    partitions = [TopicPartition(topic, number) for number in range(3)]
    with (
        closing(connection.admin()) as admin,
        pytest.raises(RetriableFailure, match="has no leader"),
    ):
        topics.ends(admin, partitions)
    with closing(reader.Reader(connection, wait_ms=100)) as reading:
        reading.start_at(dict.fromkeys(partitions, 0))
        with pytest.raises(RetriableFailure, match=f"partition {lost} of {topic}"):
            wait_until(lambda: reading.poll() is None, every_s=0)
