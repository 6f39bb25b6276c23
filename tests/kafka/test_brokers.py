"""The main job on the oldest release of Kafka that Theta runs on, one between, and the newest."""

import json

import pytest
from confluent_kafka import TopicCollection
from confluent_kafka.admin import AdminClient

from tests.recovery.scenario import Scenario, advised_gaps
from tests.support import TEST_SETTINGS, create_topic, theta, wait_until
from tests.support.receiver import receiver
from worker.local.broker import Cluster

pytestmark = pytest.mark.usefixtures("kafka_classpath")
OLDEST, BETWEEN, NEWEST = "2.8.2", "3.6.2", "4.4.0"


def count_through_a_kill(scenario):
    """Gives the worker that took over, still running."""
    first = scenario.start_ready("--shards=2")
    with scenario.under_load():
        scenario.await_progress()
        first.kill()
        second = scenario.start_ready()
    scenario.await_exact()
    return second


def summary(scenario):
    ended = theta("status", "-b", scenario.servers, "-g", scenario.group, "--json")
    return json.loads(ended.stdout.splitlines()[-1])


def has_id(servers, topic):
    admin = AdminClient({"bootstrap.servers": servers, "log_level": 0})
    described = admin.describe_topics(TopicCollection([topic]))[topic]
    return not described.exception(30) and described.result().topic_id.get_most_significant_bits()


@pytest.mark.parametrize("version", [BETWEEN, NEWEST])
def test_counting_is_exact_through_a_kill_and_the_group_can_be_reset(version):
    with (
        Cluster(settings=TEST_SETTINGS, version=version) as cluster,
        Scenario(cluster.servers) as scenario,
        receiver() as webhook,
    ):
        # A new cluster has no coordinator yet when the notifier first asks for its offsets.
        scenario.run_to_end("--shards=2", f"--notify={webhook.url}")
        assert count_through_a_kill(scenario).stop() == 0
        assert theta("reset", "-b", cluster.servers, "-g", scenario.group, "-y").returncode == 0
        assert scenario.read("state") == []


def test_on_the_oldest_an_upgrade_that_gives_topics_ids_changes_no_count():
    settings = TEST_SETTINGS | {"inter.broker.protocol.version": "2.7"}
    with (
        Cluster(settings=settings, version=OLDEST) as cluster,
        Scenario(cluster.servers) as scenario,
    ):
        servers, topic = cluster.servers, scenario.topic
        assert not has_id(servers, topic)
        assert count_through_a_kill(scenario).stop() == 0
        scenario.feed(30)

        cluster.stop(0)
        settings["inter.broker.protocol.version"] = "2.8"
        cluster.start(0)
        wait_until(lambda: has_id(servers, topic))
        assert summary(scenario)["lag_records"] == 30
        scenario.run_to_end()
        scenario.await_exact()

        # From now on the ids tell that a topic is another one.
        admin = AdminClient({"bootstrap.servers": servers})
        admin.delete_topics([topic])[topic].result()
        wait_until(lambda: topic not in admin.list_topics(timeout=30).topics)
        create_topic(servers, scenario.partitions, name=topic)
        assert advised_gaps(scenario.run_to_end(exit_code=1))
        assert theta("reset", "-b", servers, "-g", scenario.group, "-y").returncode == 0
