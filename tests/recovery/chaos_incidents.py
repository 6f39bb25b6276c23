"""What the committed incidents must be after chaos, given the shifts that the feed has planted."""

import json
from collections import defaultdict
from datetime import datetime

from tests.support import wait_until

PATIENCE_S = 180


def await_incidents(scenario, shifts, always_high):
    """Until every region that is high is in an open incident, and no other is the cause of one.

    Fails at once on a record that is lost, doubled or out of order, or on a cause never planted.
    """
    directions = dict.fromkeys(always_high, "up") | {each.region: each.direction for each in shifts}
    high = {f"key={region}" for region, direction in directions.items() if direction == "up"}
    rises_ms = defaultdict(list, {f"key={region}": [0] for region in always_high})
    for region, at_ms, direction in shifts:
        rises_ms[f"key={region}"] += [at_ms] * (direction == "up")
    seen = {}

    def have_all_come():
        lasts = [records[-1] for records in _checked_records(scenario, rises_ms)]
        still_open = [each for each in lasts if each["state"] in ("open", "updated")]
        seen["causes"] = causes = {each["cause"]["stream"] for each in still_open}
        seen["historic"] = [each for each in still_open if each["historic"]]
        # When many regions are high, their incident may be one of `all`.
        covered = high <= causes or "all" in causes
        return covered and causes <= high | {"all"} and not seen["historic"]

    try:
        wait_until(have_all_come, PATIENCE_S, 0.3)
    except AssertionError as error:
        error.add_note(f"high: {sorted(high)}; open incidents: {seen}")
        raise


def _checked_records(scenario, rises_ms):
    """A list for each incident."""
    by_id, opened_ms = defaultdict(list), defaultdict(list)
    for message in scenario.read("incidents"):
        by_id[message.key()].append(json.loads(message.value()))
    for first, *later in by_id.values():
        records, stream = [first, *later], first["cause"]["stream"]
        assert [each["revision"] for each in records] == list(range(1, len(records) + 1)), records
        assert first["state"] == "open" and first["direction"] == "up", first
        assert all(each["state"] == "updated" for each in later[:-1]), records
        if stream != "all":
            opened_ms[stream].append(datetime.fromisoformat(first["time"]).timestamp() * 1000)
    for stream, times_ms in opened_ms.items():
        assert len(times_ms) <= len(rises_ms[stream]), f"{stream} has too many incidents"
        for time_ms, rise_ms in zip(sorted(times_ms), rises_ms[stream], strict=False):
            assert time_ms >= rise_ms, f"{stream} had an incident before its shift"
    return by_id.values()
