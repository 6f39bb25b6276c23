"""Rows are written out as format 1 laid them out."""

import numpy as np
import pytest

from tests.model.shift.stepping import Stream, wander
from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS
from worker.storage.format1_detector import convert

NOW_MS = 21 * DAY_MS


def plain_row(ones, size, slots=33):
    row = np.zeros(slots)
    row[0], row[7], row[8] = NOW_MS, ones, size
    # 1,000 pairs of steps of 1,000 that showed no dispersion.
    row[3] = row[4] = row[6] = 1000
    row[21:25], row[25:29], row[29:33] = NOW_MS, ones * (1 - 1000 / size), size - 1000
    return row


def carry_on(row, thetas, seed=0, **settings):
    stream = Stream(seed=seed, **settings)
    [stream.state] = convert(row[None])
    times_ms = NOW_MS + (1 + np.arange(len(thetas))) * MINUTE_MS
    return stream.feed(times_ms, stream.rng.binomial(1000, thetas), 1000)


def test_a_fresh_row_stays_fresh():
    assert not convert(np.zeros((2, 33))).any()


def test_a_shift_whose_evidence_was_gathering_is_found_with_its_onset():
    # Ten minutes at 0.058 have followed a million observations at 0.05.
    row = plain_row(50_580, 1_010_000)
    row[9], row[21], row[25], row[29] = 0.002, NOW_MS - 9 * MINUTE_MS, 50_000, 1_000_000
    alerts = [carry_on(row, np.full(60, 0.058), seed)[0] for seed in range(20)]
    assert {alert.direction for alert in alerts} == {1}
    assert sum(alert[2:5] == (NOW_MS - 9 * MINUTE_MS, 50_000, 950_000) for alert in alerts) >= 14


def test_wandering_streams_raise_no_burst_of_alerts():
    rng = np.random.default_rng(3)
    thetas = (0.05 * wander(rng, 0.1, 60, 3 * 1440) for _ in range(20))
    assert sum(len(carry_on(plain_row(5500, 100_000), each)) for each in thetas) <= 2


@pytest.mark.parametrize(("season", "hours"), [("1d", 24), ("1w", 168)])
def test_a_learnt_cycle_carries_over(season, hours):
    def theta_at(hour):
        return np.where(hour % 24 // 6 == 2, 0.08, 0.04)

    row = plain_row(50_000, 1_000_000, 48 + 2 * hours)
    row[33:35], row[42:45] = (50_000, 950_000), (2, 0, NOW_MS // HOUR_MS)
    row[48::2] = 10**6 * theta_at(np.arange(hours))
    row[49::2] = 10**6 - row[48::2]
    thetas = theta_at((1 + np.arange(2 * 1440)) // 60)
    assert not carry_on(row, thetas, season=season)
    assert carry_on(row[:33], thetas, season=season)
