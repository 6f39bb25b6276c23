"""An incident opens, is updated, and resolves or settles."""

import numpy as np
import pytest

from tests.engine.incidents.feeds import HOUR_MS, ends, outline, records_of, sites, steady, step_of
from worker.config.watch_settings import Window


def test_an_outage_is_one_opening_and_one_resolution():
    thetas = steady(900)
    thetas[300:500, 2] = 0.8
    opened, resolved = records = records_of(sites(thetas))
    assert outline(records) == [("open", "site=2"), ("resolved", "site=2")]
    assert (opened.id, opened.direction, opened.revision) == (resolved.id, "up", 1)
    assert step_of(opened.onset_ms) == 300 and step_of(opened.time_ms) <= 301
    assert opened.cause.before[0] / sum(opened.cause.before) == pytest.approx(0.05, abs=0.005)
    assert opened.cause.after[0] / sum(opened.cause.after) == pytest.approx(0.8, abs=0.12)
    assert opened.cause.share_of_excess > 0.85
    assert 500 < step_of(resolved.time_ms) < 560 and resolved.streams == ("site=2", "all")
    assert resolved.recovery[0] / sum(resolved.recovery) == pytest.approx(0.05, abs=0.015)


def test_a_fall_is_told_in_ones_and_zeros_too():
    thetas = steady(500, theta=0.95)
    thetas[300:, 1] = 0.3
    opened = records_of(sites(thetas))[0]
    assert (opened.direction, opened.cause.stream) == ("down", "site=1")
    assert opened.cause.expected == pytest.approx(0.95, abs=0.01)
    assert opened.cause.after[0] / sum(opened.cause.after) == pytest.approx(0.3, abs=0.12)


def test_a_partial_recovery_updates_and_does_not_resolve():
    thetas = steady(1200)
    thetas[300:500, 2], thetas[500:900, 2] = 0.8, 0.25
    _, updated, resolved = records = records_of(sites(thetas))
    assert [each.state for each in records] == ["open", "updated", "resolved"]
    assert updated.cause.after[0] / sum(updated.cause.after) == pytest.approx(0.25, abs=0.03)
    assert step_of(resolved.time_ms) > 900


def test_a_flapping_fault_is_one_incident():
    thetas = steady(900)
    thetas[300:500, 2] = np.where(np.arange(200) % 10 < 7, 0.8, 0.05)
    assert ends(records_of(sites(thetas))) == [("resolved", "site=2")]


def test_silence_resolves_nothing_even_where_streams_are_forgotten():
    thetas, sizes = steady(400), np.full((400, 8), 100)
    thetas[100:, 2], sizes[103:, 2] = 0.8, 0
    [record] = records_of(sites(thetas, sizes, HOUR_MS), forget_after_ms=10 * HOUR_MS)
    # Nor is it news when the data end, 12 days later.
    assert (record.state, record.historic) == ("open", True)


def test_a_level_that_lasts_settles_and_its_end_is_no_incident():
    thetas = steady(200)
    thetas[100:150, 2] = 0.4
    records = records_of(sites(thetas, 500, HOUR_MS))
    assert outline(records) == [("open", "site=2"), ("settled", "site=2")]
    assert step_of(records[1].time_ms, HOUR_MS) == 124
    longer = records_of(sites(thetas, 500, HOUR_MS), settle_after_ms=100 * HOUR_MS)
    assert outline(longer) == [("open", "site=2"), ("resolved", "site=2")]


def test_going_past_where_it_began_is_an_incident_the_other_way():
    thetas = steady(900, theta=0.7)
    thetas[300:500, 2], thetas[500:, 2] = 0.95, 0.2
    opened = [each for each in records_of(sites(thetas)) if each.state == "open"]
    assert [(each.direction, each.cause.stream) for each in opened] == [
        ("up", "site=2"),
        ("down", "site=2"),
    ]
    assert opened[1].cause.expected == pytest.approx(0.7, abs=0.01)


def test_a_threshold_and_a_shift_of_one_stream_are_one_incident():
    thetas = steady(1200)
    thetas[300:600, 2] = 0.8
    records = records_of(sites(thetas), above=0.3, windows=(Window("1m", 60_000),))
    assert ends(records) == [("resolved", "site=2")] and records[-1].threshold == 0.3


def test_a_stream_that_was_always_past_its_limit_has_an_incident_with_no_before():
    thetas = steady(300)
    thetas[:, 5] = 0.5
    opened, *_ = records = records_of(sites(thetas), above=0.3)
    assert ends(records) == [("updated", "site=5")]
    assert (opened.cause.before, opened.threshold) == ((0, 0), 0.3)
