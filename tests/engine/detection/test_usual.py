"""The band of what is usual, against the θ that the data were drawn from."""

import numpy as np
import pytest

from tests.model.shift.stepping import wander
from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS
from worker.config.watch_settings import WatchSettings
from worker.engine.streams import Streams
from worker.engine.tallies import Tallies
from worker.kernels.texts import Texts

START_MS = 20_000 * DAY_MS
DAY = 1440


def band_of(thetas, size, steps_a_period, step_ms=MINUTE_MS):
    """The band, and each period's θ."""
    ones = np.random.default_rng(1).binomial(size, thetas)
    times_ms = START_MS + np.arange(len(ones)) * step_ms
    rows = np.column_stack([np.zeros_like(ones), times_ms, ones, size - ones])
    streams = Streams(WatchSettings())
    alerts = streams.advance(Tallies(Texts.of([b"all"]), rows), int(times_ms[-1]))
    seen = ones.reshape(-1, steps_a_period).mean(axis=1) / size
    edges_ms = START_MS + np.arange(len(seen) + 1) * steps_a_period * step_ms
    sizes = np.full(len(seen), size * steps_a_period)
    periods = np.zeros_like(sizes), edges_ms[:-1], edges_ms[1:], sizes
    return streams.estimates().usual.band(["all"], alerts, *periods), seen


@pytest.mark.parametrize("minutes", [1, 60])
@pytest.mark.parametrize("deviation", [0, 0.1])
def test_it_follows_the_cycle_and_holds_nearly_all_ordinary_periods(deviation, minutes):
    cycle = 0.04 * (1 + 0.3 * np.sin(2 * np.pi * np.arange(21 * DAY) / DAY))
    swings = wander(np.random.default_rng(2), deviation, 60, len(cycle))
    band, seen = band_of(cycle * swings, 1000, minutes)
    truth = cycle.reshape(-1, minutes).mean(axis=1)
    assert np.abs(band.expected / truth - 1).mean() < 0.03
    assert ((band.low <= seen) & (seen <= band.high)).mean() > 0.97
    ideal_width = 2 * 2.58 * (seen - truth).std()
    assert (band.high - band.low).mean() < 2 * ideal_width


def test_an_incident_leaves_it_and_a_level_that_lasts_a_day_moves_it():
    thetas = np.full(10 * DAY, 0.04)
    thetas[3 * DAY : 3 * DAY + 180], thetas[6 * DAY :] = 0.2, 0.1
    band, seen = band_of(thetas, 500, 60)
    assert band.expected[: 7 * 24] == pytest.approx(0.04, rel=0.1)
    assert band.expected[7 * 24 + 1 :] == pytest.approx(0.1, rel=0.1)
    assert (seen > band.high)[3 * 24 : 3 * 24 + 3].all()


def test_weekly_totals_have_the_binomial_range_and_an_empty_period_has_none():
    band, _ = band_of(np.full(100, 0.1), 1000, 1, 7 * DAY_MS)
    # SciPy's binom.interval(0.99, 1000, 0.1) is 76 to 125.
    assert (band.low[0], band.high[0]) == pytest.approx((0.076, 0.125), abs=0.005)
    empty = Streams(WatchSettings()).estimates().usual
    assert np.isnan(empty.band(["all"], [], *np.array([[0], [0], [HOUR_MS], [0]]))).all()


def test_periods_of_several_streams_in_any_order_each_get_their_own_level():
    thetas = np.array([[0.1] * 60 + [0.4] * 40, [0.97] * 100])
    ones = np.random.default_rng(1).binomial(1000, thetas).T.ravel()
    rows, times_ms = np.tile([0, 1], 100), START_MS + np.arange(200) // 2 * 7 * DAY_MS
    streams = Streams(WatchSettings())
    tallies = Tallies(
        Texts.of([b"all", b"b"]), np.column_stack([rows, times_ms, ones, 1000 - ones])
    )
    alerts = streams.advance(tallies, int(times_ms[-1]))
    estimates = streams.estimates()
    periods = rows, times_ms, times_ms + 7 * DAY_MS, np.full(200, 1000)
    band = estimates.usual.band(estimates.names, alerts, *periods)
    is_inside = (band.low <= thetas.T.ravel()) & (thetas.T.ravel() <= band.high)
    assert np.flatnonzero(~is_inside).tolist() == [120]
