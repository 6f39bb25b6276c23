import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from tests.recovery.scenario import Scenario
from tests.support import create_topic, produce, theta, wait_until
from tests.support.kafka import settings_of

START = datetime(2026, 1, 5, tzinfo=UTC)


@pytest.fixture
def scenario(broker):
    with Scenario(broker, partitions=2) as scenario:
        yield scenario


def written(seconds):
    return f"{START + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def send(scenario, seconds, expected, every_s):
    choose, values = random.Random(seconds[0]), []
    for second in seconds:
        region, outcome = choose.choice("abc"), choose.randrange(2)
        values.append(json.dumps({"region": region, "outcome": outcome, "at": written(second)}))
        for stream in ("all", f"region={region}"):
            expected[stream, written(second - second % every_s)] += 1 if outcome else 1j
    for partition in (0, 1):
        produce(scenario.servers, scenario.topic, values[partition::2], partition=partition)


def periods(scenario):
    """The last n1 + n0·i of each key. Fails if any was written twice alike."""
    records = [json.loads(message.value()) for message in scenario.read("periods")]
    counts = [((p["stream"], p["start"]), complex(p["n1"], p["n0"])) for p in records]
    assert len(set(counts)) == len(counts)
    return dict(counts)


def topics_of(scenario):
    names = scenario.admin.list_topics(timeout=30).topics
    return {name.rpartition(".")[2] for name in names if name.startswith(f"{scenario.group}.")}


def test_a_backlog_larger_than_a_commit_is_written_once_through_a_kill(scenario):
    expected = Counter()
    send(scenario, range(30_000), expected, every_s=1)
    worker = scenario.start("--time=at", "--every=1s", "--shards=2")
    wait_until(lambda: scenario.end_offset("periods") > 0, 120, 0.02)
    worker.kill()
    send(scenario, range(5, 30_000, 1000), expected, every_s=1)
    # The group's own --every holds until it is discarded.
    assert "--discard every" in scenario.run_to_end("--time=at")
    assert periods(scenario) == expected
    assert settings_of(scenario.servers, f"{scenario.group}.periods")["cleanup.policy"] == "compact"

    reset = theta("reset", "-b", scenario.servers, "-g", scenario.group, "--yes")
    assert reset.returncode == 0, reset.stderr
    wait_until(lambda: not topics_of(scenario))


def test_every_is_added_to_a_running_group_but_not_over_anothers_topic(scenario):
    send(scenario, range(90), Counter(), every_s=60)
    scenario.run_to_end("--time=at")
    assert "periods" not in topics_of(scenario)

    name = create_topic(scenario.servers, name=f"{scenario.group}.periods")
    produce(scenario.servers, name, [b"a timetable"])
    assert "another application's" in scenario.run_to_end("--time=at", "--every=1m", exit_code=2)
    scenario.admin.delete_topics([name])[name].result(60)
    wait_until(lambda: "periods" not in topics_of(scenario))

    expected = Counter()
    send(scenario, range(120, 300), expected, every_s=60)
    assert "periods of 1m are counted from" in scenario.run_to_end("--time=at", "--every=1m")
    assert periods(scenario) == expected


def test_an_estimates_time_never_goes_back(scenario):
    """The pause ages the clock past the records that the next worker then finds."""

    def times():
        estimates = (json.loads(message.value()) for message in scenario.read("estimates"))
        times = [each["time"] for each in estimates if each["stream"] == "all" and each["time"]]
        return list(map(datetime.fromisoformat, times))

    options = "--time=at", "--window=4s", "--shards=1"
    send(scenario, [0, 0], Counter(), every_s=1)
    worker = scenario.start(*options)
    wait_until(lambda: max(times(), default=START) > START + timedelta(seconds=3), 60, 0.3)
    worker.kill()
    before = len(times())
    send(scenario, [0, 0], Counter(), every_s=1)
    scenario.run_to_end(*options)
    assert len(times()) > before and times() == sorted(times())
