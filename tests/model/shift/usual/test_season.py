import numpy as np
import pytest

from tests.model.shift.stepping import Stream
from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS
from worker.model.shift import slots

DAYS = np.arange(30 * 1440) / 1440
CYCLE = 0.05 * (1 + 0.2 * np.sin(2 * np.pi * DAYS))


def alerts_after(day, thetas, size=1000, season="auto"):
    alerts = Stream(season=season).simulate(thetas, size, MINUTE_MS)
    return [alert for alert in alerts if alert.time_ms >= day * DAY_MS]


@pytest.mark.parametrize("size", [100, 10_000])
@pytest.mark.parametrize("season", ["auto", "1d", "1w"])
def test_a_daily_cycle_does_not_alert_even_on_its_first_day(size, season):
    assert not alerts_after(0, CYCLE, size, season)


@pytest.mark.parametrize(("factor", "direction"), [(1.4, 1), (2, 1), (0.7, -1)])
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
    stream, days = Stream(), np.arange(400)
    thetas = 0.1 * np.where(days % 7 > 4, 1.4, 1) * np.where(days < 300, 1, 1.2)
    [alert] = [a for a in stream.simulate(thetas, 100_000, DAY_MS) if a.time_ms >= 14 * DAY_MS]
    assert alert[:3] == (300 * DAY_MS, 1, 300 * DAY_MS)
    assert stream.dispersion < 1.5


def test_cycles_are_learnt_while_ignored_and_times_may_precede_1970():
    ignoring, using = Stream(season="none"), Stream()
    times_ms = (np.arange(len(CYCLE)) - 20 * 1440) * MINUTE_MS
    ones = using.rng.binomial(1000, CYCLE)
    ignoring.feed(times_ms[:14_400], ones[:14_400], 1000)
    using.state = ignoring.state
    assert not using.feed(times_ms[14_400:14_760], ones[14_400:14_760], 1000)
    assert using.state[slots.FACTOR] == pytest.approx(1.2, abs=0.03)


def test_the_same_cycle_alerts_every_day_when_it_is_ignored_and_nothing_is_learnt():
    alerts = Stream(season="none", dispersion=1).simulate(CYCLE, 1000, MINUTE_MS)
    assert len(alerts) > 30


def test_an_alert_gives_the_theta_that_was_expected_for_its_hour():
    [up, _] = alerts_after(1, CYCLE * np.where(abs(DAYS - 20.27) < 0.02, 2, 1))
    assert up.expected == pytest.approx(0.06, rel=0.03)
    assert up.before_n1 / (up.before_n1 + up.before_n0) == pytest.approx(0.05, rel=0.03)


@pytest.mark.parametrize("zone_hours", [0, 5, 14])
def test_a_weekend_in_any_time_zone_does_not_alert(zone_hours):
    weekends = np.where((DAYS + zone_hours / 24) % 7 >= 5, 1.15, 1)
    assert not alerts_after(0, CYCLE * weekends, 20_000)


def test_a_cycle_that_appears_later_is_learnt_within_a_week():
    assert not alerts_after(17, np.where(DAYS < 10, 0.05, CYCLE), 20_000)


def test_noise_is_not_taken_for_a_cycle():
    trusting, wary = Stream(season="1d"), Stream()
    factors = []
    for hour in range(240):
        times_ms = hour * HOUR_MS + np.arange(60) * MINUTE_MS
        ones = wary.rng.binomial(100, np.full(60, 0.05))
        for stream in (trusting, wary):
            stream.feed(times_ms, ones, 100)
        factors.append([trusting.state[slots.FACTOR], wary.state[slots.FACTOR]])
    in_full, as_proven = np.log(factors[48:]).std(axis=0)
    assert as_proven < 0.6 * in_full
