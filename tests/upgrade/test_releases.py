"""A group that a release has counted goes on under today's code, whole."""

import json
from collections import Counter
from datetime import datetime

import numpy as np
import pytest

from tests.recovery.scenario import Scenario
from tests.support import Worker, wait_until

# Each release is compiled once, so its tests share a process.
pytestmark = [pytest.mark.xdist_group("releases"), pytest.mark.timeout(600)]

START_MS, MINUTE_MS = 1_767_571_200_000, 60_000
OPTIONS = [
    *("--positives=ones", "--total=size", "--time=time", "--above=0.3", "--season=1d"),
    # The grace keeps ticks open, and the last two windows are one.
    *("--grace=10m", "--window=1h", "--window=1d", "--window=24h"),
]
# The minute at which each region's θ goes from 0.1 to 0.5. The last stays.
RISES = {"r0": 2000, "r1": 2400, "r2": 2800, "r3": 10**6}


class Story(Scenario):
    def __init__(self, servers):
        super().__init__(servers)
        self.rows, self._minute, self._draw = [], 0, np.random.default_rng(7).binomial

    def send_until(self, end_minute):
        producer = self.producer()
        for minute in range(self._minute, end_minute):
            for number, (region, rise) in enumerate(RISES.items()):
                ones = int(self._draw(100, 0.5 if minute >= rise else 0.1))
                row = {"time": START_MS + minute * MINUTE_MS, "region": region}
                self.rows.append(row | {"ones": ones, "size": 100})
                self.expect(region, 1, ones)
                self.expect(region, 0, 100 - ones)
                producer.produce(self.topic, json.dumps(self.rows[-1]), partition=number % 3)
        assert producer.flush(60) == 0
        self._minute = end_minute

    def start_release(self, program):
        worker = self.enter_context(Worker(*self.arguments(*OPTIONS), program=program))
        worker.wait_for_log("ready", timeout_s=400)
        return worker

    def alerts(self):
        """Of the regions: how often each thing was said."""
        alerts = (json.loads(each.value()) for each in self.read("alerts"))
        return Counter(
            (alert["labels"]["region"], alert.get("direction") or alert["state"])
            for alert in alerts
            if alert["labels"]
        )

    def await_alerts_of(self, region):
        self.await_exact()
        wait_until(lambda: {(region, "up"), (region, "firing")} <= self.alerts().keys())

    def check_whole(self):
        self.await_alerts_of("r2")
        risen = ["r0", "r1", "r2"]
        assert self.alerts() == Counter((r, word) for r in risen for word in ("up", "firing"))
        last = {each.key(): json.loads(each.value()) for each in self.read("estimates")}
        for region in RISES:
            estimate = last[f"region={region}".encode()]
            assert list(estimate["windows"]) == ["1h", "1d", "24h"]
            for window in estimate["windows"].values():
                start_ms, end_ms = (_ms(window[end]) for end in ("start", "end"))
                rows = [
                    row
                    for row in self.rows
                    if row["region"] == region and start_ms <= row["time"] < end_ms
                ]
                assert (window["n1"], window["partial"]) == (sum(r["ones"] for r in rows), False)
                assert window["n1"] + window["n0"] == 100 * len(rows) > 0
        wait_until(lambda: self._firing() == [f"region={region}" for region in risen])

    def _firing(self):
        last = {each.key().decode(): json.loads(each.value()) for each in self.read("estimates")}
        return sorted(name for name, each in last.items() if each["firing"] and name != "all")


def _ms(text):
    return datetime.fromisoformat(text).timestamp() * 1000


def test_a_release_is_killed_and_todays_code_goes_on(broker, released):
    with Story(broker) as story:
        # Stopping writes a snapshot, so the first rise is in that and the second is replayed.
        worker = story.start_release(released)
        story.send_until(2200)
        story.await_alerts_of("r0")
        assert worker.stop() == 0
        worker = story.start_release(released)
        story.send_until(2500)
        story.await_alerts_of("r1")
        worker.kill()

        worker = story.start_ready(*OPTIONS)
        story.send_until(2600)
        story.await_exact()
        worker.kill()
        story.start(*OPTIONS)
        story.send_until(3000)
        story.check_whole()


def test_a_release_and_todays_code_run_together(broker, released):
    with Story(broker) as story:
        old = [story.start_release(released) for _ in range(2)]
        story.send_until(2200)
        story.await_alerts_of("r0")
        story.start(*OPTIONS)
        for minute in range(2210, 3001, 10):
            story.send_until(minute)
        for worker in old:
            assert worker.wait() == 1 and "so upgrade it" in worker.log
        story.check_whole()
