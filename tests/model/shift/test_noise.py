import numpy as np
import pytest
from pytest import approx

from bench.detection.false_alerts import overdispersed
from tests.model.shift.stepping import Stream, levels, with_retries
from worker.config.time.durations import HOUR_MS, MINUTE_MS, WEEK_MS
from worker.model.shift import noise


def test_independent_observations_nearly_always_have_a_dispersion_of_exactly_1():
    streams = [Stream(seed=seed) for seed in range(100)]
    for stream in streams:
        stream.simulate(np.full(3000, 0.1), 100, MINUTE_MS)
    assert sum(stream.dispersion == 1 for stream in streams) >= 88
    assert np.mean([stream.dispersion**0.5 for stream in streams]) < 1.03


@pytest.mark.parametrize(("theta", "size", "phi"), [(0.2, 500, 5), (0.01, 1000, 50)])
def test_clumps_give_their_dispersion_over_any_span(theta, size, phi):
    stream, sizes = Stream(), np.full(20_000, size)
    stream.feed(np.arange(20_000) * 1000, overdispersed(stream.rng, theta, sizes, phi), size)
    assert stream.describe()[0][:2] == approx([phi, phi], rel=0.25)


def test_retries_show_over_minutes_and_not_from_step_to_step():
    stream = Stream(window_ms=HOUR_MS)
    stream.feed(*with_retries(stream.rng, 0.01, 400_000, 500), 1)
    # A geometric number of failures with mean 2 has a mean square of 6.
    assert stream.describe()[0][[0, -1]] == approx([1, 3], rel=0.2)
    assert noise.window_dispersion(stream.state, stream.parameters) == approx(3, rel=0.2)


def test_smooth_waves_in_weekly_totals_are_not_dispersion():
    stream, weeks = Stream(), np.arange(260)
    stream.simulate(0.01 + 0.2 * np.exp(-(((weeks % 52 - 25) / 8) ** 2)), 25_000, WEEK_MS)
    assert stream.dispersion < 2


def test_an_outage_in_a_young_stream_leaves_a_threshold_its_evidence():
    stream = Stream(window_ms=HOUR_MS)
    stream.simulate(levels((0.02, 40), (1, 40), (0.02, 5)), 500, 5000)
    assert noise.window_dispersion(stream.state, stream.parameters) < 3


def test_a_fixed_dispersion_replaces_the_learnt_one():
    stream = Stream(dispersion=2.5)
    stream.feed(np.arange(500), overdispersed(stream.rng, 0.2, np.full(500, 500), 20), 500)
    assert set(stream.describe()[0]) == {2.5}
    assert noise.window_dispersion(stream.state, stream.parameters) == 2.5


@pytest.mark.parametrize(
    ("gap_ms", "size", "learning_steps", "learnt_steps"),
    [(30 * 24 * HOUR_MS, 200, 6, 12), (MINUTE_MS, 200, 1000, 1500), (WEEK_MS, 1, 50, 150)],
)
def test_a_stream_is_learning_until_it_has_seen_enough(gap_ms, size, learning_steps, learnt_steps):
    young, older = Stream(), Stream()
    young.simulate(np.full(learning_steps, 0.1), size, gap_ms)
    older.simulate(np.full(learnt_steps, 0.1), size, gap_ms)
    assert (young.is_learning, older.is_learning) == (True, False)


def test_an_alert_does_not_make_a_stream_young_again():
    stream = Stream()
    assert stream.simulate(levels((0.02, 12), (0.3, 1)), 200, WEEK_MS)
    assert not stream.is_learning
