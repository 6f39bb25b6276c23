import pytest

from tests.shards.driving import START_MS, Topic, alerts_of_a_file, steps
from worker.config.durations import DAY_MS, HOUR_MS, MINUTE_MS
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
    topic.shard.streams.watch(WatchSettings())
    assert topic.of("firing") == (False, False)
