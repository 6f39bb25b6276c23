"""--each and --from, on a running group."""

import json
import time
from datetime import UTC, datetime

from tests.recovery.scenario import Scenario

HOUR_S = 3600


def send(scenario, hours_ago, *records):
    producer = scenario.producer()
    for region, lab, outcome in records:
        value = json.dumps({"region": region, "lab": lab, "outcome": outcome})
        producer.produce(
            scenario.topic, value, timestamp=int(time.time() - hours_ago * HOUR_S) * 1000
        )
    assert producer.flush(60) == 0


def estimates(scenario):
    return {each.key().decode(): json.loads(each.value()) for each in scenario.read("estimates")}


def test_a_grouping_that_is_added_later_is_partial(broker):
    with Scenario(broker) as scenario:
        windows = "--window=1h", "--window=1d", "--max-streams=8"
        send(scenario, 5, ("north", "a", 1), ("south", "b", 0))
        scenario.run_to_end(*windows)
        send(scenario, 0, ("north", "a", 1), *(("south", f"lab {n}", 0) for n in range(40)))
        scenario.run_to_end(*windows, "--each=lab")
        found = estimates(scenario)
    north = found["region=north"]
    assert (north["n1"], north["partial"], north["windows"]["1d"]["partial"]) == (2, False, False)
    assert found["region=south"]["n0"] == 41 and "overflow" not in found
    labs = [each for each in found.values() if each["grouping"] == "lab"]
    assert [sum(each[count] for each in labs) for count in ("n1", "n0")] == [1, 40]
    assert len(labs) <= 9 and found["overflow:lab"] in labs
    for lab in labs:
        partial = {name: window["partial"] for name, window in lab["windows"].items()}
        assert lab["partial"] and partial == {"1h": False, "1d": True}


def test_only_a_new_group_starts_where_from_says(broker):
    def totals(group, *options):
        scenario.group = f"{scenario.topic}.{group}"
        scenario.run_to_end(f"--group={scenario.group}", *options)
        return estimates(scenario)["all"]["n1"]

    with Scenario(broker, partitions=2) as scenario:
        for hours_ago, count in ((72, 100), (30, 10), (1, 1)):
            send(scenario, hours_ago, *[("north", "a", 1)] * count)
        noon = datetime.fromtimestamp(time.time() - 12 * HOUR_S, UTC)
        assert totals("length", "--from=2d") == 11
        assert totals("time", f"--from={noon:%Y-%m-%dT%H:%M}") == 1
        assert totals("now", "--from=now") == 0
        send(scenario, 100, *[("north", "a", 1)] * 5)
        assert totals("now", "--from=now") == 5
        assert "future" in scenario.run_to_end("--from=2999-01-01", exit_code=2)


def test_a_grouping_goes_on_until_it_is_discarded(broker):
    def lab_after(*options):
        send(scenario, 0, ("north", "a", 1))
        log = scenario.run_to_end(*options)
        lab = estimates(scenario)["lab=a"]
        return lab["n1"], lab["partial"], "--discard each=lab" in log

    with Scenario(broker) as scenario:
        assert lab_after("--each=lab") == (1, False, False)
        assert lab_after() == (2, False, True)
        assert lab_after("--discard=each=lab") == (2, True, False)
