"""On a broker with Amazon MSK's unsafe default, a policy for new topics, and ACLs."""

import subprocess
import uuid
from pathlib import Path

import pytest

from tests.recovery.scenario import Scenario
from tests.support import theta, wait_until
from tests.support.kafka import committed_offsets, set_settings, settings_of
from tests.support.secured import PASSWORD, USER, allow, documented_acls, secured_broker
from worker.local.broker.jars import java

pytestmark = pytest.mark.xdist_group("managed")
UNCLEAN = "unclean.leader.election.enable"
SUFFIXES = ("estimates", "alerts", "rejects", "tallies", "state")
LOGIN = [
    "-Xsecurity.protocol=SASL_PLAINTEXT",
    "-Xsasl.mechanism=SCRAM-SHA-256",
    f"-Xsasl.username={USER}",
    f"-Xsasl.password={PASSWORD}",
]
WEEK_MS = 7 * 86_400_000


@pytest.fixture(scope="module")
def cluster(kafka_classpath, tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("managed"), Path(__file__).with_name("Serverless.java")
    compiler = Path(java()).resolve().with_name("javac")
    subprocess.run(
        [compiler, "-proc:none", "-cp", kafka_classpath, "-d", folder, source], check=True
    )
    settings = {
        UNCLEAN: True,
        "message.max.bytes": 900_000,
        "create.topic.policy.class.name": "Serverless",
    }
    with secured_broker(folder, settings, [folder]) as broker:
        yield broker


@pytest.fixture
def scenario(cluster):
    with Scenario(cluster.plaintext, partitions=1) as started:
        started.feed(60)
        yield started


def unclean(scenario):
    names = (f"{scenario.group}.{suffix}" for suffix in SUFFIXES)
    return {settings_of(scenario.servers, name)[UNCLEAN] for name in names}


def test_a_service_that_keeps_some_settings_to_itself_gets_topics_without_them(scenario):
    scenario.group = f"serverless-{uuid.uuid4().hex}"
    scenario.run_to_end(f"-g{scenario.group}")
    scenario.await_exact()
    tallies = settings_of(scenario.servers, f"{scenario.group}.tallies")
    assert (tallies["retention.ms"], tallies["segment.bytes"]) == ("-1", str(1 << 30))
    # Refused for a new topic, but seen and mended afterwards.
    assert unclean(scenario) == {"false"}


def test_the_settings_that_a_new_topic_really_got_are_checked(scenario):
    message = scenario.run_to_end(f"-gsmall-{uuid.uuid4().hex}", exit_code=2)
    assert "needs max.message.bytes" in message


def test_unsafe_topics_are_mended_or_else_named_and_given_no_copies(cluster, scenario):
    def run_with(acls):
        allow(cluster.admin, acls)
        scenario.feed(50)
        return scenario.run_to_end(*LOGIN, servers=cluster.clearlogin)

    def values_of_rejects():
        return [each.value() for each in scenario.read("rejects")]

    servers, topic, group = scenario.servers, scenario.topic, scenario.group
    scenario.run_to_end()
    assert unclean(scenario) == {"false"}
    # As the first release left a group on such a broker, and with the ACLs that it asked for.
    for suffix in SUFFIXES:
        set_settings(servers, f"{group}.{suffix}", unclean_leader_election_enable="true")
    set_settings(servers, f"{group}.rejects", retention_ms=WEEK_MS, segment_ms=WEEK_MS)
    acls = documented_acls("run", topic, group)
    on_input = ("TOPIC", topic, "DESCRIBE_CONFIGS")

    log = run_with([acl for acl in acls if acl != on_input and acl[2] != "ALTER_CONFIGS"])
    assert f"topic {group}.state can lose records when a broker fails; set {UNCLEAN}=false" in log
    assert "positions only" in log and "allow DescribeConfigs" in log
    log = run_with([on_input])
    assert "positions only" in log and "set retention.ms=" in log
    assert values_of_rejects() == [b"unreadable 0", None, None]

    assert "warning" not in run_with(acls)
    assert unclean(scenario) == {"false"} and values_of_rejects()[-1] == b"unreadable 3"
    assert scenario.published() == scenario.expected()


def test_a_reset_with_only_its_own_acls_leaves_no_offsets(cluster, scenario):
    scenario.run_to_end()
    allow(cluster.admin, documented_acls("reset", scenario.topic, scenario.group))
    command = ["reset", "-b", cluster.clearlogin, *LOGIN, "-g", scenario.group, "-y"]
    # The broker learns of ACLs just after the controller.
    wait_until(lambda: theta(*command).returncode == 0)
    assert committed_offsets(scenario.servers, scenario.group) == {}
