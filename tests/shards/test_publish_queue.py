from tests.shards.driving import START_MS, Topic
from worker.config.time.durations import HOUR_MS
from worker.shards.publish_queue import PublishQueue


class Publisher:
    def __init__(self):
        self.topic = Topic()
        self.publish_queue = PublishQueue(self.topic.shard.streams, every_s=1)
        assert self.take(0) == ["all"]

    def change(self, name, now_s):
        self.topic.commit([(name, START_MS, 1, 1)])
        self.publish_queue.notice_changes(now_s, len(self.topic.blocks), 0)

    def take(self, now_s, limit=100, aged_ms=0):
        self.publish_queue.notice_changes(now_s, len(self.topic.blocks), aged_ms)
        return [
            self.topic.estimates.names[each]
            for each in self.publish_queue.take(now_s, limit, False)
        ]


def test_a_change_is_published_at_once_and_then_once_an_interval():
    publisher = Publisher()
    publisher.change("id=a", 10)
    assert publisher.take(10) == ["id=a"]
    publisher.change("id=a", 10.2)
    assert publisher.take(10.9) == [] and 11 <= publisher.publish_queue.next_due_s <= 11.3 + 1e-9
    assert publisher.take(11.31) == ["id=a"]
    assert publisher.take(99) == []


def test_streams_share_a_round_that_keeps_in_step_with_the_tallies():
    publisher = Publisher()
    publisher.change("id=a", 10)
    assert publisher.take(10) == ["id=a"]
    publisher.change("id=b", 10.1)
    assert publisher.take(10.1) == publisher.take(11) == []
    publisher.change("id=c", 11.1)
    assert publisher.take(11.1) == ["id=b", "id=c"]
    publisher.change("id=b", 12.05)
    assert publisher.take(12.11) == ["id=b"]


def test_the_longest_waiting_goes_first():
    publisher = Publisher()
    for now_s, name in enumerate("abc", 1):
        publisher.change(f"id={name}", now_s)
    assert publisher.take(5, limit=1) == ["id=a"]
    publisher.change("id=a", 6)
    publisher.change("id=b", 7)
    assert [publisher.take(9, limit=1) for _ in range(3)] == [["id=b"], ["id=c"], ["id=a"]]


def test_a_window_that_empties_is_published():
    publisher = Publisher()
    publisher.change("id=a", 1)
    publisher.take(1)
    assert publisher.take(5, aged_ms=HOUR_MS // 2) == []
    assert publisher.take(9, aged_ms=2 * HOUR_MS) == ["id=a"]
