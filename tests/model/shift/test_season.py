import numpy as np
import pytest

from tests.model.shift.stepping import Stream
from worker.config.durations import DAY_MS, HOUR_MS, MINUTE_MS, WEEK_MS
from worker.model.shift import detector

DAYS = np.arange(30 * 1440) / 1440
CYCLE = 0.05 * (1 + 0.2 * np.sin(2 * np.pi * DAYS))


def alerts_after(day, thetas, size=1000, season_ms=DAY_MS):
    alerts = Stream(season_ms=season_ms).simulate(thetas, size, MINUTE_MS)
    return [alert for alert in alerts if alert.time_ms >= day * DAY_MS]


@pytest.mark.parametrize("size", [100, 10_000])
@pytest.mark.parametrize("season_ms", [DAY_MS, WEEK_MS])
def test_a_daily_cycle_alerts_until_it_is_learnt(size, season_ms):
    assert len(alerts_after(7, CYCLE, size, season_ms=0)) > 20
    assert not alerts_after(season_ms / DAY_MS, CYCLE, size, season_ms)


@pytest.mark.parametrize(("factor", "direction"), [(1.25, 1), (2, 1), (0.7, -1)])
def test_a_lasting_shift_on_a_cycle_alerts_once(factor, direction):
    [alert] = alerts_after(1, CYCLE * np.where(DAYS < 10.5, 1, factor))
    assert alert.direction == direction
    assert 0 <= alert.time_ms - 10.5 * DAY_MS < HOUR_MS
    assert abs(alert.onset_ms - 10.5 * DAY_MS) < 10 * MINUTE_MS


def test_an_incident_leaves_no_echo_on_later_days():
    alerts = alerts_after(1, CYCLE * np.where(abs(DAYS - 5.3) < 0.1, 5, 1))
    assert [(round(a.time_ms / DAY_MS, 1), a.direction) for a in alerts] == [(5.2, 1), (5.4, -1)]


def test_an_incident_in_the_first_cycle_is_unlearnt():
    assert not alerts_after(5, CYCLE * np.where(abs(DAYS - 0.3) < 0.1, 5, 1))


def test_a_weekend_effect_in_daily_counts_is_not_taken_for_dispersion():
    stream, days = Stream(season_ms=WEEK_MS), np.arange(400)
    thetas = 0.1 * np.where(days % 7 > 4, 1.4, 1) * np.where(days < 300, 1, 1.2)
    [alert] = stream.simulate(thetas, 100_000, DAY_MS)
    assert alert[:3] == (300 * DAY_MS, 1, 300 * DAY_MS)
    assert stream.dispersion < 1.5


def test_a_season_can_be_added_to_a_running_stream_and_times_may_precede_1970():
    plain, seasonal = Stream(), Stream(season_ms=WEEK_MS)
    times_ms = np.arange(-6000, 4000) * 10 * MINUTE_MS
    ones = plain.rng.binomial(100, np.where(times_ms < 0, 0.1, 0.2))
    plain.feed(times_ms[:2000], ones[:2000], 100)
    seasonal.state[: detector.state_size(0)] = plain.state
    [alert] = seasonal.feed(times_ms[2000:], ones[2000:], 100)
    assert abs(alert.onset_ms) <= HOUR_MS
    assert alert.before_n1 == ones[times_ms < alert.onset_ms].sum()
