import pytest

from tests.shards.driving import START_MS, Topic, alerts_of_a_file, steps
from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS
from worker.config.watch_settings import WatchSettings, Window
from worker.engine.estimates import Threshold

MINUTE = (Window("1m", MINUTE_MS),)


def changes(alerts):
    return [(each.side, each.state) for each in alerts if isinstance(each, Threshold)]


@pytest.mark.parametrize("above", [0.3, 0.01, 1e-6])
def test_one_failure_in_three_pages_nobody(above):
    assert alerts_of_a_file([("all", START_MS, 1, 2)], above=above) == []


def test_each_side_fires_and_resolves_once():
    rows = steps(START_MS, [0.2] * 900 + [0.4] * 900 + [0.2] * 900 + [0.02] * 900 + [0.2] * 900, 10)
    assert changes(alerts_of_a_file(rows, above=0.3, below=0.1, windows=MINUTE)) == [
        ("above", "firing"),
        ("above", "resolved"),
        ("below", "firing"),
        ("below", "resolved"),
    ]


def test_theta_that_sits_on_the_threshold_does_not_flap():
    # Sixty windows, in which a bare comparison changes its mind hundreds of times.
    rows = steps(START_MS, [0.2] * 36_000, 10)
    assert len(changes(alerts_of_a_file(rows, above=0.2, windows=MINUTE))) <= 1


def test_an_alert_does_not_resolve_because_data_stopped():
    topic = Topic(above=0.1)
    topic.commit([("all", START_MS, 50, 50)])
    topic.pause()
    topic.now_ms += DAY_MS
    topic.pause()
    assert topic.of("window") == (0, 0) and topic.of("firing") == (True, False)
    topic.commit([("all", START_MS + DAY_MS, 0, 1)])
    topic.pause()
    assert changes(topic.alerts) == [("above", "firing")]


def test_a_quiet_stream_fires_and_resolves_on_evidence_that_no_one_window_holds():
    alerts = alerts_of_a_file(steps(START_MS, [1] * 20 + [0] * 20, 1, every_ms=HOUR_MS), above=0.5)
    assert changes(alerts) == [("above", "firing"), ("above", "resolved")]


def test_a_threshold_that_is_taken_away_stops_firing():
    topic = Topic(above=0.1)
    topic.commit([("all", START_MS, 50, 50)])
    topic.pause()
    assert changes(topic.shard.streams.watch(WatchSettings())) == [("above", "resolved")]
    assert topic.of("firing") == (False, False)


def test_a_threshold_resolves_soon_after_an_outage_and_not_an_hour_later():
    thetas = [0.05] * 3600 + [0.9] * 1800 + [0.05] * 5400
    alerts = alerts_of_a_file(steps(START_MS, thetas, 20, every_ms=1000), above=0.1)
    _, resolved = (each for each in alerts if isinstance(each, Threshold))
    assert resolved.state == "resolved" and 0 < resolved.time_ms - START_MS - 5_400_000 < 240_000
    assert resolved.counts[0] < 0.1 * sum(resolved.counts) and resolved.since_ms is not None


def test_a_fault_that_comes_and_goes_soon_stays_firing():
    thetas = [0.02] * 3600 + ([0.9] * 180 + [0.02] * 420) * 24
    alerts = alerts_of_a_file(steps(START_MS, thetas, 20, every_ms=1000), above=0.1)
    assert len(changes(alerts)) <= 5 and changes(alerts)[-1] == ("above", "firing")


def test_below_resolves_on_its_recovery_with_ones_and_zeros_in_their_places():
    thetas = [0.95] * 600 + [0.1] * 1800 + [0.95] * 600
    alerts = alerts_of_a_file(steps(START_MS, thetas, 20, every_ms=1000), below=0.8)
    _, resolved = (each for each in alerts if isinstance(each, Threshold))
    assert resolved.counts[0] > 0.8 * sum(resolved.counts)


def test_a_threshold_that_is_added_judges_what_the_window_already_holds():
    topic = Topic()
    topic.commit(steps(START_MS, [0.5] * 100, every_ms=1000))
    topic.shard.streams.watch(WatchSettings(above=0.1))
    topic.commit([("all", START_MS + 200_000, 0, 1)])
    [alert] = topic.alerts
    assert alert.state == "firing" and sum(alert.counts) in range(9800, 10_001)
