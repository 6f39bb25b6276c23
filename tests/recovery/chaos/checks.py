"""What the committed alerts and estimates must be, given what the feed has planted."""

import json
from collections import defaultdict
from datetime import datetime

from tests.recovery.chaos.feed import ALWAYS_HIGH
from tests.recovery.scenario import REGIONS
from tests.support import wait_until

# The longest step back of the producer's clock, the first window, and a slow recovery.
PATIENCE_S = 180
THRESHOLD_STATES = {"up": "firing", "down": "resolved"}


def await_alerts(scenario, shifts):
    """Until each planted shift has had its two alerts. Fails at once on any other alert.

    `all` is left out: it moves a little with each shift, and may or may not alert.
    """
    expected = {(region, "threshold"): [("firing", 0)] for region in ALWAYS_HIGH}
    for region, at_ms, direction in shifts:
        expected.setdefault((region, "shift"), []).append((direction, at_ms))
        expected.setdefault((region, "threshold"), []).append((THRESHOLD_STATES[direction], at_ms))
    missing = []

    def have_all_come():
        raised = _alerts_by_region(scenario)
        missing.clear()
        for key in expected.keys() | raised.keys():
            wanted, alerts = expected.get(key, []), raised[key]
            assert len(alerts) <= len(wanted), f"{key}: planted {wanted}, but got {alerts}"
            for (change, at_ms), alert in zip(wanted, alerts, strict=False):
                is_right = change in (alert.get("direction"), alert.get("state"))
                assert is_right and _ms(alert["time"]) >= at_ms, f"{change} at {at_ms}: {alert}"
            missing.extend((*key, *each) for each in wanted[len(alerts) :])
        return not missing

    try:
        wait_until(have_all_come, PATIENCE_S, 0.3)
    except AssertionError as error:
        error.add_note(f"not alerted: {missing}")
        raise


def require_each_alert_once(scenario):
    ids = [json.loads(alert.value())["id"] for alert in scenario.read("alerts")]
    assert len(ids) == len(set(ids)), "an alert was committed twice"


def await_whole_windows_and_thresholds(scenario, shifts):
    """The long window holds the whole run, and the regions that are high are firing."""
    directions = dict.fromkeys(ALWAYS_HIGH, "up") | {each.region: each.direction for each in shifts}

    def last_estimates():
        estimates = [json.loads(each.value()) for each in scenario.read("estimates")]
        for estimate in estimates:
            has_all = {"10s", "30d"} <= estimate["windows"].keys() and "firing" in estimate
            assert has_all and not estimate["windows"]["30d"]["partial"], estimate
        return {estimate["stream"]: estimate for estimate in estimates}

    def are_windows_whole():
        in_windows = {
            stream: (estimate["windows"]["30d"]["n1"], estimate["windows"]["30d"]["n0"])
            for stream, estimate in last_estimates().items()
        }
        return in_windows == scenario.expected()

    # Records that are dated ahead join the windows when their time comes.
    wait_until(are_windows_whole, PATIENCE_S, 1)
    last = last_estimates()
    firing = {region for region in REGIONS if last[f"key={region}"]["firing"]}
    assert firing == {region for region, direction in directions.items() if direction == "up"}


def _alerts_by_region(scenario):
    alerts = defaultdict(list)
    for message in scenario.read("alerts"):
        alert = json.loads(message.value())
        if alert["stream"] != "all":
            alerts[alert["labels"]["key"], alert["type"]].append(alert)
    return alerts


def _ms(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)
