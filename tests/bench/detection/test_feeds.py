"""The simulated feeds are what the tables say they are."""

from dataclasses import replace

import numpy as np
import pytest

from bench.detection.feeds.catalog import MONDAY_MS, Feed
from bench.detection.feeds.series import Change, Retries, by_minute
from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS, WEEK_MS


def traits_of(**fields):
    return Feed("any", **fields).traits(np.random.default_rng(1))


def variance_ratio(ones, sizes, theta):
    return np.sum((ones - theta * sizes) ** 2) / np.sum(sizes * theta * (1 - theta))


@pytest.mark.parametrize("clumping", [1, 3, 50])
def test_clumps_have_the_stated_variance(clumping):
    traits = traits_of(theta=(0.04, 0.04), clumping=(clumping, clumping))
    series = replace(traits, clumping_follows_volume=False).series(1, MONDAY_MS, 4 * WEEK_MS)
    assert variance_ratio(series.ones, series.sizes, 0.04) == pytest.approx(clumping, rel=0.06)


def test_retries_have_the_true_theta_and_design_effect_that_is_claimed():
    traits = traits_of(step_ms=None, volume=(0.5, 0.5), theta=(0.04, 0.04))
    traits = replace(traits, retries=Retries(0.6, 0.85, 20_000))
    (theta,), (effect,) = traits.usual(np.array([MONDAY_MS]))
    # By hand: a failure brings 0.6 × (1 + 0.51 + 0.51²) = 1.06206 retries.
    assert theta == pytest.approx(0.04 * (1 + 0.85 * 1.06206) / (1 + 0.04 * 1.06206))
    minutes = by_minute(traits.series(1, MONDAY_MS, 4 * WEEK_MS), MONDAY_MS, 4 * WEEK_MS)
    ones, sizes = (column.reshape(-1, 15).sum(axis=1) for column in minutes[1:])
    assert ones.sum() / sizes.sum() == pytest.approx(theta, rel=0.02)
    assert variance_ratio(ones, sizes, theta) == pytest.approx(effect, rel=0.1)


def test_wander_has_the_stated_deviation_and_memory():
    traits = replace(traits_of(volume=(1e8, 1e8)), wander_sd=0.1, memory_ms=20 * MINUTE_MS)
    series = traits.series(1, MONDAY_MS, 8 * WEEK_MS)
    logs = np.log(series.ones / series.sizes)
    assert logs.std() == pytest.approx(0.1, rel=0.05)
    assert np.corrcoef(logs[20:], logs[:-20])[0, 1] == pytest.approx(np.exp(-1), abs=0.05)


def test_a_change_moves_only_the_part_of_a_step_that_it_covers():
    traits = traits_of(volume=(1e9, 1e9), theta=(0.04, 0.04))
    change = Change(MONDAY_MS + 90_000, 2 * MINUTE_MS, 3)
    series = traits.series(1, MONDAY_MS, 5 * MINUTE_MS, [change])
    assert series.ones / series.sizes == pytest.approx([0.04, 0.08, 0.12, 0.08, 0.04], rel=0.01)


def test_a_gradual_change_climbs_and_stays():
    traits = traits_of(volume=(1e9, 1e9), theta=(0.04, 0.04))
    change = Change(MONDAY_MS + HOUR_MS, 2 * HOUR_MS, 1.5, gradual=True)
    series = traits.series(1, MONDAY_MS, DAY_MS, [change])
    hourly = (series.ones / series.sizes)[:300:60]
    assert hourly == pytest.approx([0.04, 0.04, 0.05, 0.06, 0.06], rel=0.01)
