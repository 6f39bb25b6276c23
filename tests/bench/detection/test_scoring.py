from datetime import UTC, datetime

import numpy as np
import pytest

from bench.detection.feeds.series import Change
from bench.detection.incidents import Trial, delays_minutes
from bench.detection.real_data import mmwr_week_ms


@pytest.mark.parametrize(
    ("alerts_s", "minutes"),
    [
        ([], np.inf),
        ([599], np.inf),
        ([599, 600], 0.5),
        ([661, 900], 1.5),
        ([1259], 10.5),
        ([1260], np.inf),
    ],
)
def test_a_delay_runs_to_the_end_of_the_first_minute_that_alerts_in_the_incident(alerts_s, minutes):
    trial = Trial(None, [Change(630_000, 600_000, 5)], None, None, None, None)
    assert delays_minutes([trial], [np.array(alerts_s, np.int64) * 1000]).tolist() == [minutes]


@pytest.mark.parametrize(
    ("year", "week", "sunday"),
    [(2018, 1, (2017, 12, 31)), (2015, 1, (2015, 1, 4)), (2025, 53, (2025, 12, 28))],
)
def test_mmwr_weeks_start_on_their_published_sundays(year, week, sunday):
    assert mmwr_week_ms(year, week) == datetime(*sunday, tzinfo=UTC).timestamp() * 1000
