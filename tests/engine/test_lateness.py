"""Late records on their way to the detectors, through a shard."""

import numpy as np
import pytest

from tests.shards.driving import START_MS, Topic, steps
from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS
from worker.config.watch_settings import Window

STRIDE_MS = 10 * MINUTE_MS


def deliver(topic, days, theta_at, median_delays_ms, per_hour=600, seed=2):
    """Commits each ten minutes' arrivals. The delays are those of zeros and of ones."""
    random = np.random.default_rng(seed)
    times_ms = START_MS + random.integers(0, days * DAY_MS, days * 24 * per_hour)
    ones = random.random(len(times_ms)) < theta_at(times_ms)
    delays_ms = np.array(median_delays_ms)[ones.astype(int)] * random.lognormal(0, 0.7, len(ones))
    strides = (times_ms + delays_ms - START_MS) // STRIDE_MS
    order = np.argsort(strides, kind="stable")
    order = order[strides[order] < days * DAY_MS // STRIDE_MS]
    for rows in np.split(order, np.flatnonzero(np.diff(strides[order])) + 1):
        topic.now_ms = START_MS + int(strides[rows[0]] + 1) * STRIDE_MS
        pairs = zip(times_ms[rows].tolist(), ones[rows].tolist(), strict=True)
        topic.commit([("all", time_ms, int(one), 1 - one) for time_ms, one in pairs])


@pytest.mark.parametrize("delays_ms", [(20_000, 120_000), (HOUR_MS, 2 * HOUR_MS)])
def test_delay_that_depends_on_the_outcome_does_not_bias_an_alert(delays_ms):
    topic, shift_ms = Topic(), START_MS + 5 * DAY_MS
    deliver(topic, 6, lambda times_ms: np.where(times_ms < shift_ms, 0.05, 0.15), delays_ms)
    alert = next(each for each in topic.alerts if each.time_ms > START_MS + DAY_MS)
    assert (
        alert.direction == "up" and shift_ms < alert.time_ms < shift_ms + 2 * delays_ms[1] + HOUR_MS
    )
    assert alert.before[0] / sum(alert.before) == pytest.approx(0.05, abs=0.005)
    assert sum(topic.of("late")) < 0.01 * sum(topic.of("totals"))


@pytest.mark.parametrize("age_ms", [3 * HOUR_MS, 2 * DAY_MS], ids=["as late as others", "later"])
def test_a_backfill_does_not_alert_as_a_change_now(age_ms):
    topic = Topic()
    deliver(topic, 3, lambda _: 0.05, (HOUR_MS, HOUR_MS))
    topic.alerts.clear()
    for part in range(20):
        topic.commit([("all", topic.now_ms - age_ms + 1000 * part, 2000, 2000)])
    topic.pause()
    assert topic.alerts == [] and topic.of("late")[0] >= 40_000


def test_records_from_an_outage_that_come_just_after_it_do_not_alert_again():
    topic = Topic(now_ms=START_MS + 900_000, above=0.3, windows=(Window("5m", 5 * MINUTE_MS),))
    topic.commit(steps(START_MS, [0.05] * 300 + [0.6] * 500 + [0.05] * 60, every_ms=1000))
    assert [each.state for each in topic.alerts if hasattr(each, "state")] == ["firing", "resolved"]
    topic.alerts.clear()
    topic.commit(steps(START_MS + 700_000, [0.6] * 90, every_ms=1000))
    topic.commit(steps(START_MS + 860_000, [0.05] * 10, every_ms=1000))
    topic.pause()
    assert topic.alerts == [] and sum(topic.of("late")) == 9000
