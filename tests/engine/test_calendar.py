from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from worker.engine.calendar import Calendar


def ms(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "Asia/Kathmandu", "Australia/Lord_Howe"])
@pytest.mark.parametrize("every", ["500ms", "5m", "10m", "1h", "6h", "1d", "1w", "3mo"])
def test_many_times_get_the_periods_that_each_gets_alone(zone, every):
    calendar = Calendar.every(every, UTC if zone == "UTC" else ZoneInfo(zone))
    # The clocks change in both zones that have a summer time.
    span_ms = timedelta(days=9) // timedelta(milliseconds=1)
    times_ms = ms("2026-03-28T00:00Z") + np.random.default_rng(1).integers(0, span_ms, 300)
    edges_ms = np.column_stack(calendar.edges_ms(times_ms)).tolist()
    assert edges_ms == [list(calendar.around(time_ms)) for time_ms in times_ms.tolist()]


def test_mmwr_weeks_start_on_sunday_and_have_their_own_numbers():
    calendar = Calendar.every("1w", UTC, "mmwr")
    start_ms, end_ms = calendar.around(ms("2018-01-03T12:00Z"))
    assert (start_ms, end_ms) == (ms("2017-12-31T00:00Z"), ms("2018-01-07T00:00Z"))
    assert calendar.name_of(start_ms) == "2017-12-31 (2018-W01)"
