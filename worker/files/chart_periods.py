"""The periods that a report's charts divide a whole file into."""

from datetime import tzinfo

import numpy as np

from worker.engine.calendar import Calendar
from worker.kernels.arrays import Ints

MAX_CHART_PERIODS = 700
_LENGTHS = "100ms 500ms 1s 5s 15s 1m 5m 15m 1h 3h 6h 1d 1w 1mo 3mo 1y 5y 20y"
_PERIODS_OF_ROWS = 200
# So that a period's θ says something, unless that would leave fewer than ten.
_FEWEST_ROWS = 25


def edges_of_rows(row_count: int, step_rows: int) -> Ints:
    period_rows = max(row_count // _PERIODS_OF_ROWS, min(row_count // 10, _FEWEST_ROWS))
    steps = max(period_rows // step_rows, 1)
    return np.append(np.arange(1, row_count + 1, steps * step_rows), row_count + 1)


def edges_of_time_ms(first_ms: int, last_ms: int, tick_count: int, zone: tzinfo) -> Ints:
    # Periods shorter than the data's own spacing would be mostly empty.
    most = min(MAX_CHART_PERIODS, 2 * tick_count)
    calendars = [Calendar.every(length, zone) for length in _LENGTHS.split()]
    fitting = (each for each in calendars if last_ms - first_ms <= most * each.length_ms)
    calendar = next(fitting, calendars[-1])
    edges_ms = list(calendar.around(first_ms))
    while edges_ms[-1] <= last_ms:
        edges_ms.append(calendar.around(edges_ms[-1])[1])
    return np.array(edges_ms)
