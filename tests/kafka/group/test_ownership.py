"""A slip in --group or --output-topic harms no other application."""

import uuid
from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition

from tests.support import create_topic, produce, read_committed, theta, wait_until
from tests.support.kafka import commit_offset, committed_offsets


def reset(scenario, *more, group=None, exit_code=0):
    ended = theta("reset", "-b", scenario.servers, "-g", group or scenario.group, "-y", *more)
    assert ended.returncode == exit_code and "Traceback" not in ended.stderr, ended.stderr
    return ended.stderr


def topics_of(scenario, prefix):
    return {
        name.removeprefix(prefix)
        for name in scenario.admin.list_topics(timeout=30).topics
        if name.startswith(prefix)
    }


def anothers_topic(servers, name=None):
    name = create_topic(servers, name=name)
    produce(servers, name, [b'{"type": "estimate", "price": 3}'], key=b"all")
    return name


@pytest.fixture
def billing():
    return f"billing-{uuid.uuid4().hex[:12]}"


def test_reset_deletes_an_output_topic_only_if_it_holds_the_groups_estimates(scenario, billing):
    servers, output = scenario.servers, f"{billing}.estimates"
    scenario.feed(60)
    scenario.run_to_end(f"--output-topic={output}")
    before = topics_of(scenario, scenario.group)
    for slip in scenario.topic, anothers_topic(servers):
        assert "nothing was deleted" in reset(scenario, f"--output-topic={slip}", exit_code=2)
        assert read_committed(servers, slip)
    assert "choose another --output-topic" in scenario.run_to_end(
        f"--output-topic={slip}", exit_code=2
    )
    assert len(read_committed(servers, slip)) == 1
    slip = f"--output-topic={scenario.group}.estimates"
    assert f"belongs to group {scenario.group}" in reset(scenario, slip, group=billing, exit_code=2)
    assert topics_of(scenario, scenario.group) == before

    reset(scenario, f"--output-topic={output}")
    assert topics_of(scenario, scenario.group) == topics_of(scenario, output) == set()
    assert committed_offsets(servers, scenario.group) == {}


def test_another_applications_offsets_and_topics_are_neither_moved_nor_deleted(scenario, billing):
    scenario.feed(60)
    commit_offset(scenario.servers, billing, scenario.topic, 7)
    alerts = anothers_topic(scenario.servers, f"{billing}.alerts")
    assert "belongs to another application" in scenario.run_to_end(f"-g{billing}", exit_code=2)
    assert "nothing of Theta's" in reset(scenario, group=billing, exit_code=2)
    assert committed_offsets(scenario.servers, billing) == {(scenario.topic, 0): 7}
    assert topics_of(scenario, billing) == {".alerts"}

    scenario.admin.delete_consumer_groups([billing])[billing].result()
    assert f"{alerts} holds another" in scenario.run_to_end(f"-g{billing}", exit_code=2)
    assert topics_of(scenario, billing) == {".alerts"}


def test_a_running_application_that_commits_no_offsets_is_not_joined(scenario, billing):
    config = {"bootstrap.servers": scenario.servers, "enable.auto.commit": False}
    with closing(Consumer(config | {"group.id": billing})) as consumer:
        consumer.subscribe([scenario.topic])
        wait_until(lambda: consumer.poll(0.1) or consumer.assignment())
        assert "belongs to another application" in scenario.run_to_end(f"-g{billing}", exit_code=2)
        assert consumer.assignment() == [TopicPartition(scenario.topic, 0)]


def test_of_a_name_that_is_shared_reset_deletes_only_thetas_part(scenario):
    servers, group = scenario.servers, scenario.group
    scenario.feed(60)
    scenario.run_to_end()
    orders, empty = anothers_topic(servers), create_topic(servers)
    commit_offset(servers, group, orders, 1)
    # Moved by hand, which drops Theta's mark.
    commit_offset(servers, group, scenario.topic, 5)
    produce(servers, f"{group}.alerts", [b"disk full"])

    told = reset(scenario, f"--output-topic={empty}")
    assert f"Topic {group}.alerts is left alone" in told and f"Topic {empty} is left alone" in told
    assert topics_of(scenario, group) == {".alerts", ".estimates"}
    assert topics_of(scenario, empty) == {""}
    assert committed_offsets(servers, group) == {(orders, 0): 1}


def test_a_group_that_was_refused_at_its_first_start_can_be_reset(scenario):
    scenario.feed(60)
    scenario.run_to_end("--outcome=reslt", exit_code=2)
    reset(scenario)
    assert topics_of(scenario, scenario.group) == set()
