"""A replay under other detectors than the ones that first merged its blocks."""

from msgspec import structs

from tests.shards.driving import START_MS, Topic, steps, with_a_shift
from worker.engine.estimates import Shift, Threshold
from worker.shards.handover import Handover

END_MS = START_MS + 15_000


def replayed(rows, **settings):
    topic = Topic(**settings)
    handover = Handover(topic.shard)
    topic.commit(rows)
    topic.pause()
    return topic, handover


def test_an_alert_that_was_never_published_is_owed():
    topic, handover = replayed(with_a_shift(), above=0.12)
    assert handover.settle(topic.alerts, []) == topic.alerts and len(topic.alerts) == 2


def test_alerts_that_were_published_a_little_differently_are_not():
    topic, handover = replayed(with_a_shift(), above=0.12)
    published = [structs.replace(each, time_ms=each.time_ms + 300) for each in topic.alerts]
    assert handover.settle(topic.alerts, published) == []
    assert list(topic.shard.recent_alerts) == published


def test_a_published_shift_that_the_replay_has_not_found_yet_is_not_raised_again():
    rows = steps(START_MS, [0.1] * 300 + [0.14] * 1000)
    [expected] = replayed(rows)[0].alerts
    cut = (expected.time_ms - START_MS) // 100 - 2
    topic, handover = replayed(rows[:cut])
    assert topic.alerts == []
    assert handover.settle([], [structs.replace(expected, time_ms=rows[cut - 1][1] - 1100)]) == []
    topic.commit(rows[cut:])
    topic.pause()
    assert topic.alerts == []


def test_a_threshold_that_readers_know_as_firing_goes_on_firing():
    topic, handover = replayed(steps(START_MS, [0.21] * 20), above=0.2)
    firing = Threshold("all", START_MS + 500, "above", "firing", 0.2, "1h", (30, 70))
    assert topic.alerts == [] == handover.settle([], [firing])
    topic.commit(steps(END_MS, [0.0] * 20))
    topic.pause()
    assert [each.state for each in topic.alerts if isinstance(each, Threshold)] == ["resolved"]


def test_alerts_from_before_the_snapshot_or_of_other_shards_change_nothing():
    topic = Topic()
    topic.commit(steps(START_MS, [0.1] * 150))
    handover = Handover(topic.shard)
    old = Shift("all", START_MS, "up", START_MS, (1, 9), (5, 5))
    assert handover.settle([], [old, structs.replace(old, stream="lab=b", time_ms=END_MS)]) == []
    assert topic.of("since_shift") == topic.of("totals")
