"""One run: rounds of faults, each with shifts that must be alerted before the next begins."""

import time

from tests.recovery.chaos import checks
from tests.recovery.chaos.faults import Faults
from tests.recovery.chaos.feed import ALWAYS_HIGH, Feed
from tests.recovery.chaos.versions import VersionFeed, VersionScenario
from tests.recovery.chaos_incidents import await_incidents
from tests.recovery.proxy import Proxy
from tests.recovery.scenario import REGIONS, Scenario
from tests.support import TEST_SETTINGS, wait_until
from worker.local.broker import Cluster

FAULTS_PER_ROUND = 25
# A detector needs to see what is usual before it can see a shift.
BASELINE_S = 10
# Ids cost some 50 bytes a record, and every restore reads them all. At the quota that merely slows
# tallies, one commit of ids takes minutes.
BANDWIDTH_FOR_IDS = 20


class KeyedScenario(Scenario):
    label = "key"
    by = "@key"


def run(faults, records, seed, ids=False, report=lambda line: None):
    """Raises AssertionError if anything was lost, doubled or missed. Gives a summary."""
    with (
        Cluster(settings=TEST_SETTINGS) as cluster,
        Proxy(cluster.servers) as proxy,
        (VersionScenario if ids else KeyedScenario)(cluster.servers, 6) as scenario,
    ):
        started_s = time.monotonic()
        feed = (VersionFeed if ids else Feed)(scenario, seed, records_per_s=records / faults / 2)
        chaos = Faults(cluster, proxy, scenario, feed, seed, BANDWIDTH_FOR_IDS if ids else 1)
        feed.start()
        # Every shard has stored the group's options once every region is published.
        wait_until(lambda: len(scenario.published()) > len(REGIONS), 180, 0.3)
        time.sleep(max(started_s + BASELINE_S - time.monotonic(), 0))
        for first in range(0, faults, FAULTS_PER_ROUND):
            feed.plant_shifts()
            for number in range(first + 1, min(first + FAULTS_PER_ROUND, faults) + 1):
                # A tenth is kept for the end, or the feed could run dry before the faults do.
                feed.allowed = records * 9 // 10 * number // faults
                fault, took_s = chaos.strike(), time.monotonic() - started_s
                report(f"{number:4} {fault:17} {took_s:5.0f} s {feed.sent:12,} records sent")
            chaos.end_spells()
            checks.await_alerts(scenario, feed.shifts)
            await_incidents(scenario, feed.shifts, ALWAYS_HIGH)
        feed.finish(records)
        scenario.await_exact()
        checks.await_whole_windows_and_thresholds(scenario, feed.shifts)
        checks.await_alerts(scenario, feed.shifts)
        await_incidents(scenario, feed.shifts, ALWAYS_HIGH)
        checks.require_each_alert_once(scenario)
        chaos.require_workers_alive()
        return {
            "faults": dict(chaos.done),
            "records": feed.sent,
            "counted": sum(scenario.published()["all"]),
            "rejected": len(scenario.read("rejects")),
            "estimates": len(scenario.read("estimates")),
            "shifts planted": len(feed.shifts),
            "alerts": len(scenario.read("alerts")),
            "incident records": len(scenario.read("incidents")),
        } | ({"revising records": scenario.revising_records} if ids else {})
