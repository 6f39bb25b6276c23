import numpy as np
import pytest

from tests.model.shift.stepping import Stream, wander, with_retries
from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS

DAYS = np.arange(28 * 1440) / 1440


def wandering(seed, memory_minutes, factors=1, size=2000):
    stream = Stream(seed=seed)
    thetas = 0.04 * wander(stream.rng, 0.12, memory_minutes, len(DAYS)) * factors
    return stream.simulate(thetas, size, MINUTE_MS)


@pytest.mark.parametrize("memory_minutes", [10, 60, 240])
def test_wander_at_any_pace_seldom_alerts(memory_minutes):
    assert sum(len(wandering(seed, memory_minutes)) for seed in range(10)) <= 3


@pytest.mark.parametrize("memory_minutes", [10, 60, 240])
def test_a_doubling_amid_wander_is_found_within_minutes(memory_minutes):
    for seed in range(5):
        alerts = wandering(seed, memory_minutes, np.where(DAYS < 20, 1, 2))
        assert any(
            a.direction > 0 and 0 <= a.time_ms - 20 * DAY_MS < 15 * MINUTE_MS for a in alerts
        )


def test_a_rise_by_half_over_a_week_is_not_learnt_as_usual():
    for seed in range(5):
        alerts = wandering(seed, 60, np.interp(DAYS, [14, 21], [1, 1.5]))
        assert any(a.direction > 0 and 14 < a.time_ms / DAY_MS < 21 for a in alerts)


def test_a_wild_incident_does_not_blind_the_stream_to_the_next():
    wild = np.where(abs(DAYS - 3) < 0.5, wander(np.random.default_rng(1), 0.8, 60, len(DAYS)), 1)
    alerts = wandering(0, 60, np.minimum(wild, 20) * np.where(DAYS < 8, 1, 2))
    assert any(0 <= alert.time_ms - 8 * DAY_MS < 15 * MINUTE_MS for alert in alerts)


def test_retries_keep_to_the_budget():
    stream = Stream(every_ms=HOUR_MS)
    times_ms, failed = with_retries(stream.rng, 0.03, 1_440_000, 500)
    assert len(stream.feed(times_ms, failed, 1)) <= 1.25 * 200


def test_a_fixed_dispersion_of_1_takes_retries_for_shifts():
    learning, fixed = Stream(), Stream(dispersion=1)
    times_ms, failed = with_retries(learning.rng, 0.03, 500_000, 500)
    assert not learning.feed(times_ms, failed, 1)
    assert len(fixed.feed(times_ms, failed, 1)) > 3
