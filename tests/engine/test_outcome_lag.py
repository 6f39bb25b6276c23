"""Feeds in which one outcome is reported later than the other, read in any strides."""

import numpy as np
import pytest

from tests.shards.driving import START_MS
from worker.config.input_settings import InputSettings
from worker.config.time.durations import DAY_MS, HOUR_MS
from worker.config.watch_settings import TICK_MS, WatchSettings
from worker.engine.feed_time import FeedTime
from worker.engine.lateness import OutcomeLag
from worker.engine.streams import Streams
from worker.engine.tallies import Tallies
from worker.files.analysis import analyze_table
from worker.files.read.opening import open_rows
from worker.kernels.texts import Texts

DAYS, SHIFT_MS = 20, START_MS + 13 * DAY_MS
# The median hours that zeros and ones take.
DELAYS = [(20, 30), (0.01, 4), (6, 1)]


def arrivals(delays_hours, later_theta=0.05):
    """The times and outcomes of what has come by the end, in the order that it came."""
    random, count = np.random.default_rng(4), DAYS * 24 * 200
    times_ms = START_MS + random.integers(0, DAYS * DAY_MS, count)
    ones = (random.random(count) < np.where(times_ms < SHIFT_MS, 0.05, later_theta)).astype(int)
    came_ms = times_ms + np.array(delays_hours)[ones] * HOUR_MS * random.lognormal(0, 0.6, count)
    order = np.argsort(came_ms)
    order = order[came_ms[order] < START_MS + DAYS * DAY_MS]
    return times_ms[order], ones[order]


def lag_of(times_ms, ones, lag=None):
    lag = lag or OutcomeLag()
    for first in range(0, len(ones), 4000):
        piece = slice(first, first + 4000)
        lag.observe(times_ms[piece], ones[piece], np.zeros(len(ones[piece]), np.uint8))
    return lag.ms


def live_alerts(times_ms, ones, cuts):
    """The input pauses after each stride."""
    streams, lag, alerts = Streams(WatchSettings()), OutcomeLag(), []
    for stride in np.split(np.arange(len(ones)), cuts):
        at_ms, outcomes = times_ms[stride] // TICK_MS * TICK_MS, ones[stride]
        clock_ms = max(streams.clock_ms, int(at_ms.max()))
        now = FeedTime(clock_ms, 2 * START_MS, lag_ms=lag_of(at_ms, outcomes, lag) or 0)
        rows = np.column_stack([0 * outcomes, at_ms, outcomes, 1 - outcomes])
        for part in (rows, rows[:0]):
            alerts += streams.advance(Tallies(Texts.of([b"all"]), part), clock_ms, now)
        alerts += streams.look_ahead()
    return alerts


STRIDES = {
    "one backlog": [],
    "five": [10_000, 31_000, 40_000, 77_000],
    "small from the start": range(400, 88_000, 400),
    "a backlog, then small": range(45_000, 88_000, 150),
}


@pytest.mark.parametrize("strides", STRIDES)
@pytest.mark.parametrize("delays_hours", DELAYS)
def test_only_the_true_shift_alerts(delays_hours, strides):
    [alert] = live_alerts(*arrivals(delays_hours, 0.15), STRIDES[strides])
    assert alert.direction == "up" and SHIFT_MS < alert.time_ms < SHIFT_MS + 2 * DAY_MS
    assert alert.before[0] / sum(alert.before) == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("delays_hours", DELAYS[1:])
def test_the_end_of_a_file_in_order_of_arrival_is_no_shift(delays_hours, tmp_path):
    path, rows = tmp_path / "results.csv", np.column_stack(arrivals(delays_hours))
    np.savetxt(path, rows, "%d", ",", header="at,outcome", comments="")
    settings = InputSettings(time="at")
    opening = open_rows([path], settings, "utf-8", None)
    with analyze_table(opening, settings, WatchSettings()) as analysis:
        assert analysis.alerts == []


@pytest.mark.parametrize("delays_hours", DELAYS)
def test_the_lag_is_the_difference_of_the_mean_delays(delays_hours):
    mean_ms = (delays_hours[1] - delays_hours[0]) * HOUR_MS * np.exp(0.6**2 / 2)
    assert lag_of(*arrivals(delays_hours)) == pytest.approx(mean_ms, rel=0.15)


def test_equal_delays_and_shuffled_input_have_no_lag():
    times_ms, ones = arrivals((5, 5), later_theta=0.5)
    order = np.random.default_rng(1).permutation(len(ones))
    assert lag_of(times_ms, ones) == 0
    assert not lag_of(times_ms[order], ones[order])


def test_quick_retries_in_ordered_input_are_no_lag():
    ones = np.tile([0, 0, 1], 1000)
    assert lag_of(np.tile([100, 60_000, 60_000], 1000).cumsum(), ones) == 0
