"""Thin streams, whose blocks are longer than a minute."""

import numpy as np
import pytest

from tests.model.shift.stepping import Stream, levels, with_retries
from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS
from worker.model.shift import slots

GAPS_MS = [MINUTE_MS, 4 * MINUTE_MS, 17 * MINUTE_MS]


@pytest.mark.parametrize("gap_ms", GAPS_MS)
def test_a_block_holds_several_observations(gap_ms):
    stream = Stream()
    stream.simulate(np.full(3000, 0.1), 1, gap_ms)
    assert 5 <= 3000 / stream.state[slots.TAIL :].view(np.float32)[slots.BLOCKS] <= 32


@pytest.mark.parametrize("gap_ms", GAPS_MS)
def test_retries_are_learnt_for_alerts_and_for_every_span(gap_ms):
    stream = Stream()
    times_ms, failed = with_retries(stream.rng, 0.05, 100 * DAY_MS // gap_ms, gap_ms)
    assert len(stream.feed(times_ms, failed, 1)) <= 2
    # Failures come in geometric runs with a mean of 2 and a mean square of 6.
    assert stream.describe()[0][1:] == pytest.approx(2.7, rel=0.3)


def test_a_strong_daily_cycle_is_learnt():
    hours = np.arange(0, 90 * 24, 0.25)
    alerts = Stream().simulate(0.5 + 0.25 * np.sin(hours * np.pi / 12), 1, HOUR_MS // 4)
    assert len(alerts) <= 1


def test_an_outage_alerts_within_its_block():
    [alert] = Stream().simulate(levels((0.02, 2000), (1, 12)), 1, 17 * MINUTE_MS)
    assert alert.after_n1 <= 7


def test_a_flood_brings_back_blocks_of_a_minute():
    stream = Stream()
    stream.simulate(np.full(240, 0.1), 1, HOUR_MS)
    stream.feed(10 * DAY_MS + np.arange(600) * 1000, stream.rng.random(600) < 0.1, 1)
    assert stream.state[slots.BLOCK_SIZE] == 60


@pytest.mark.parametrize("steps", [200, 1500])
def test_independent_records_seldom_prove_a_dispersion(steps):
    streams = [Stream(seed=seed) for seed in range(300)]
    for stream in streams:
        stream.simulate(np.full(steps, 0.05), 1, 18_000)
    assert np.mean([stream.dispersion**0.5 for stream in streams]) < 1.1
