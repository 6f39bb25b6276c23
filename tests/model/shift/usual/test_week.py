import numpy as np
import pytest

from tests.model.shift.stepping import Stream
from worker.config.time.durations import DAY_MS, MINUTE_MS

DAYS = np.arange(35 * 1440) / 1440
# 1970 began on a Thursday.
SATURDAY = 2


def office(zone_hours=0.0, first_day_off=SATURDAY):
    local_days = DAYS + zone_hours / 24
    is_open = (abs(local_days % 1 * 24 - 13) < 4) & ((local_days - first_day_off) % 7 >= 2)
    return np.where(is_open, 0.048, 0.03)


def later_alerts(thetas, season="auto"):
    alerts = Stream(season=season).simulate(thetas, 20_000, MINUTE_MS)
    return [alert for alert in alerts if alert.time_ms >= 8 * DAY_MS]


@pytest.mark.parametrize("season", ["auto", "1w"])
@pytest.mark.parametrize("zone_hours", [-8, 0, 5.5, 10])
def test_office_hours_do_not_alert_after_a_week(zone_hours, season):
    assert not later_alerts(office(zone_hours), season)


def test_a_weekend_may_begin_on_friday():
    assert not later_alerts(office(3, SATURDAY - 1))


def test_a_sunday_as_high_as_a_working_day_alerts_and_has_no_echo():
    thetas = np.where(abs(DAYS - 24.55) < 0.15, 0.048, office())
    [up, down] = later_alerts(thetas)
    assert [(a.time_ms // DAY_MS, a.direction) for a in (up, down)] == [(24, 1), (24, -1)]
    assert up.expected == pytest.approx(0.03, rel=0.05)


@pytest.mark.parametrize("usual", [office(), np.full(len(DAYS), 0.03)])
def test_an_incident_in_the_first_weekend_has_no_echo(usual):
    assert not later_alerts(usual * np.where(abs(DAYS - 3.5) < 0.1, 4, 1))


def test_a_lasting_shift_amid_office_hours_alerts_once():
    [alert] = later_alerts(office() * np.where(DAYS < 18.2, 1, 2))
    assert alert.direction == 1


@pytest.mark.parametrize("born_day", [0, 1.3, 2.2, 3.6, 4.5])
def test_in_the_first_week_only_the_first_edge_alerts(born_day):
    week = slice(round(born_day * 1440), round((born_day + 7) * 1440))
    stream = Stream()
    times_ms = np.arange(len(DAYS))[week] * MINUTE_MS
    assert len(stream.feed(times_ms, stream.rng.binomial(20_000, office()[week]), 20_000)) <= 1


def test_a_tripling_alerts_in_the_first_week_of_office_hours():
    alerts = Stream().simulate(office() * np.where(DAYS < 4.5, 1, 3), 20_000, MINUTE_MS)
    assert any(alert.time_ms == 4.5 * DAY_MS for alert in alerts)


def test_the_end_of_a_modest_incident_in_the_first_week_alerts_about_a_day_late():
    thetas = np.where(abs(DAYS - 4.5) < 0.15, 0.045, 0.03)
    [up, down] = Stream().simulate(thetas, 20_000, MINUTE_MS)
    assert (up.direction, down.direction) == (1, -1) and down.time_ms < 5.8 * DAY_MS
