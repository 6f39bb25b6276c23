"""Starts with other options than the group has."""

import json
import time

import pytest

from tests.recovery.scenario import Scenario
from tests.support import wait_until

PRODUCTION = ["--window=30d", "--above=0.1", "--forget-after=1mo"]


@pytest.fixture
def scenario(broker):
    with Scenario(broker) as started:
        yield started


def estimates(scenario):
    """The last of each stream that has not been forgotten."""
    last = {each.key().decode(): each.value() for each in scenario.read("estimates")}
    return {name: json.loads(value) for name, value in last.items() if value}


def states(scenario):
    alerts = (json.loads(each.value()) for each in scenario.read("alerts"))
    return [each["state"] for each in alerts if each["stream"] == "all" and "state" in each]


def is_whole(scenario):
    windows = {name: each["windows"].get("30d", {}) for name, each in estimates(scenario).items()}
    return {n: (w.get("n1"), w.get("n0")) for n, w in windows.items()} == scenario.expected()


def test_a_start_without_productions_options_loses_nothing(scenario):
    # A stream that has been silent for an hour, which `1m` for `1mo` would erase.
    producer, hour_ago_ms = scenario.producer(), int((time.time() - 3600) * 1000)
    producer.produce(scenario.topic, b'{"region": "quiet", "outcome": 0}', timestamp=hour_ago_ms)
    producer.flush()
    scenario.expect("quiet", 0)
    scenario.feed()
    scenario.run_to_end(*PRODUCTION)
    scenario.feed()
    log = scenario.run_to_end("--forget-after=1m")
    scenario.feed()
    scenario.run_to_end(*PRODUCTION)
    assert is_whole(scenario) and states(scenario) == ["firing"]
    assert estimates(scenario)["all"]["firing"] == ["above"]
    assert all(f"--discard {each}" in log for each in ("window=30d", "above", "forget-after=1m"))


def test_a_threshold_removed_on_purpose_resolves_once(scenario):
    scenario.feed()
    scenario.run_to_end(*PRODUCTION)
    for _ in range(2):
        scenario.run_to_end("--discard=above", "--discard=window=30d")
    assert states(scenario) == ["firing", "resolved"]
    assert list(estimates(scenario)["all"]["windows"]) == ["1h"]


def test_a_rolling_deploy_with_mixed_options_loses_nothing(scenario):
    first = scenario.start_ready(*PRODUCTION)
    with scenario.under_load():
        wait_until(lambda: states(scenario))
        second = scenario.start_ready("--window=5m")
        scenario.await_progress()
        assert first.stop() == 0
        scenario.await_progress()
        scenario.start_ready(*PRODUCTION)
        second.kill()
    scenario.await_exact()
    assert is_whole(scenario) and states(scenario) == ["firing"]
