import numpy as np
import pytest

from tests.model.shift.stepping import Stream
from worker.config.time.durations import DAY_MS, MINUTE_MS

STEPS, SIZE = 35 * 1440, 5000


def jittering(seed, factors=1, mirrored=False):
    stream = Stream(seed=seed)
    thetas = np.minimum(0.008 * stream.rng.lognormal(0, 0.6, STEPS) * factors, 1)
    return stream.simulate(1 - thetas if mirrored else thetas, SIZE, MINUTE_MS)


@pytest.mark.parametrize("mirrored", [False, True])
def test_lognormal_jitter_keeps_to_twice_the_budget(mirrored):
    alerts = [alert for seed in range(40) for alert in jittering(seed, mirrored=mirrored)]
    assert sum(alert.time_ms > 7 * DAY_MS for alert in alerts) <= 2 * 40 * 28 / 365


@pytest.mark.parametrize(("factor", "minutes"), [(3, 20), (10, 5), (10_000, 1)])
def test_a_rise_amid_jitter_is_still_found(factor, minutes):
    for seed in range(5):
        alerts = jittering(seed, np.where(np.arange(STEPS) < 30 * 1440, 1, factor))
        assert any(0 <= alert.time_ms - 30 * DAY_MS < minutes * MINUTE_MS for alert in alerts)
