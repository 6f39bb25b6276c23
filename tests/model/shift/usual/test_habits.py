import numpy as np
import pytest

from tests.model.shift.stepping import Stream
from worker.config.time.durations import DAY_MS, MINUTE_MS

MINUTES = np.arange(28 * 1440)
DAYS = MINUTES // 1440
IN_BATCH = abs(MINUTES % 1440 - 150) < 10


def days_alerting_up(factors, **settings):
    alerts = Stream(**settings).simulate(0.03 * factors, 1000, MINUTE_MS)
    return [alert.time_ms // DAY_MS for alert in alerts if alert.direction > 0]


def test_a_weekly_batch_job_alerts_twice_and_is_then_usual():
    assert days_alerting_up(np.where(IN_BATCH & (DAYS % 7 == 3), 4, 1)) == [3, 10]


def test_a_far_larger_shift_at_a_habits_time_alerts():
    factors = np.where(IN_BATCH & (DAYS % 7 == 3), np.where(DAYS == 24, 30, 3), 1)
    assert days_alerting_up(factors) == [3, 10, 24]


def test_like_shifts_at_other_times_of_day_all_alert():
    factors = np.where(abs(MINUTES % 10_000 - 5000) < 10, 4, 1)
    assert len(days_alerting_up(factors)) == 4


def test_with_no_season_nothing_is_a_habit():
    factors = np.where(IN_BATCH & (DAYS % 7 == 3), 4, 1)
    assert days_alerting_up(factors, season="none") == [3, 10, 17, 24]


@pytest.mark.parametrize("usual_factor", [3, 8])
def test_twice_the_size_of_a_nightly_habit_alerts(usual_factor):
    factors = np.where(IN_BATCH, np.where(DAYS == 20, 2, 1) * usual_factor, 1)
    assert {day for day in days_alerting_up(factors) if day > 10} == {20}


@pytest.mark.parametrize("minutes", [5, 20, 45, 60, 180])
@pytest.mark.parametrize(("theta", "in_outage"), [(0.03, 1), (0.3, 1), (0.97, 0)])
def test_a_nightly_total_outage_alerts_every_night(minutes, theta, in_outage):
    thetas = np.where(minutes > (MINUTES - 120) % 1440, in_outage, theta)
    alerts = Stream().simulate(thetas, 1000, MINUTE_MS)
    times_ms = {a.time_ms for a in alerts if (a.direction > 0) == bool(in_outage)}
    assert times_ms >= {day * DAY_MS + 120 * MINUTE_MS for day in range(28)}
