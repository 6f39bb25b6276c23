"""A group's shards give the incidents of a file, and tell the past from the present."""

import numpy as np
import pytest

from bench.incidents import payments
from bench.incidents.payments import BY_SECOND, EACH, START_MS, Fault
from tests.engine.incidents.feeds import Group, outline, records_of, sites, steady
from worker.config.watch_settings import WatchSettings
from worker.engine.tallies import TIME_MS
from worker.output.incidents import incident_object, read_incident
from worker.output.results import encode
from worker.storage import incident_evidence


@pytest.fixture(scope="module")
def two_faults():
    faults = [Fault("issuer=US-0", 300, 500, 0.7), Fault("psp=c", 420, 900, 0.5)]
    counts = payments.simulate(np.random.default_rng(3), BY_SECOND._replace(steps=900), faults)
    return payments.tallies_of(*payments.by_stream(counts, EACH), 1000)


@pytest.mark.parametrize(("shard_count", "parts"), [(1, 1), (3, 7), (5, 60)])
def test_any_shards_order_and_snapshots_give_the_files_records(
    two_faults, shard_count, parts, monkeypatch
):
    # So that evidence comes in several blocks.
    monkeypatch.setattr(incident_evidence, "_MOST_ROWS", 200)
    group = Group(shard_count, seed=parts, above=0.4)
    group.feed(two_faults, parts)
    of_file = records_of(two_faults, above=0.4)
    assert group.merge(restore_share=0.1) == of_file
    assert {each.cause.stream for each in of_file} >= {"issuer=US-0", "psp=c"}
    assert [read_incident(encode(incident_object(each, "g"))) for each in of_file] == of_file


def outage(steps=400, end=None):
    thetas = steady(steps)
    thetas[200:end, 2] = 0.8
    return sites(thetas)


def test_a_backlog_is_historic_until_it_has_been_read():
    group = Group(2)
    group.feed(outage(), 10, pause=False)
    assert [(each.state, each.historic) for each in group.merge()] == [("open", True)]
    for _ in range(3):
        group.count(outage().names, outage().rows[:0], 250)
    assert [(each.state, each.historic) for each in group.merge()[1:]] == [("updated", False)]


def test_what_happened_while_workers_were_briefly_down_is_not_historic():
    group = Group(2, now_ms=START_MS + 400_000)
    group.feed(outage(end=250), 1)
    assert [(e.state, e.historic) for e in group.merge()] == [("open", False), ("resolved", False)]


def test_a_live_feed_is_not_historic_for_being_dated_long_ago():
    group, (names, rows) = Group(2), outage(210)
    for time_ms in np.unique(rows[:, TIME_MS]):
        group.count(names, rows[rows[:, TIME_MS] == time_ms], after_ms=1000)
        group.merge()
    assert [(each.state, each.historic) for each in group.records] == [("open", False)]


def test_a_pause_brings_the_newest_period_and_it_is_not_told_again():
    thetas = steady(60)
    thetas[40:45, 2] = 0.5
    group, (names, rows), counts = Group(3), sites(thetas, 1000, 86_400_000), []
    for time_ms in np.unique(rows[:, TIME_MS]):
        for part in (rows[rows[:, TIME_MS] == time_ms], *[rows[:0]] * 3):
            group.count(names, part, 250)
        counts.append(len(group.merge()))
    assert outline(group.records) == [("open", "site=2"), ("resolved", "site=2")]
    assert (counts.index(1), counts.index(2)) == (40, 45)


def test_removing_a_threshold_resolves_its_incident():
    thetas = steady(100)
    thetas[:, 5] = 0.5
    group = Group(1, above=0.3)
    group.feed(sites(thetas), 2)
    [shard] = group.shards
    assert group.merge()[-1].is_open
    shard.watch(WatchSettings())
    assert outline(shard.testify().incidents) == [("resolved", "site=5")]
