from tests.shards.driving import START_MS, Topic, tallies_of
from worker.config.time.durations import DAY_MS, HOUR_MS
from worker.config.watch_settings import WatchSettings
from worker.engine.streams import MAX_FUTURE_ROWS, Streams
from worker.engine.tallies import combine


def test_streams_past_the_limit_count_in_overflow():
    topic = Topic(max_streams=2)
    for name in "abcda":
        topic.commit([("all", START_MS, 1, 2), (f"id={name}", START_MS, 1, 2)])
    totals = dict(zip(topic.estimates.names, topic.estimates.totals.tolist(), strict=True))
    assert totals == {"all": [5, 10], "id=a": [2, 4], "id=b": [1, 2], "overflow": [2, 4]}


def test_a_later_shard_passes_on_what_it_has_no_room_for():
    streams = Streams(WatchSettings(max_streams=2), shard=1, shard_count=2)
    streams.advance(tallies_of([(f"id={name}", START_MS, 1, 2) for name in "abc"]), START_MS)
    assert streams.estimates().names == ("id=a",)
    assert [(each.names.to_list(), combine([each.rows]).tolist()) for each in streams.spilled] == [
        ([b"overflow"], [[0, START_MS, 2, 4]])
    ]


def test_silent_streams_are_forgotten_and_make_room():
    topic = Topic(forget_after_ms=DAY_MS, max_streams=3, above=0.5)
    topic.commit([("id=quiet", START_MS, 1, 1), ("id=firing", START_MS, 99, 1)])
    topic.commit([("id=busy", START_MS + HOUR_MS, 2, 2)])
    assert topic.commit([("id=busy", START_MS + 2 * DAY_MS, 3, 3)]).forgotten == ["id=quiet"]
    topic.commit(
        [("id=new", START_MS + 2 * DAY_MS, 4, 4), ("id=busy", START_MS + 2 * DAY_MS, 1, 1)]
    )
    assert topic.estimates.names == ("all", "id=firing", "id=busy", "id=new")
    assert topic.of("totals", "id=busy") == (6, 6) and topic.of("window", "id=busy") == (4, 4)


def test_only_so_many_future_tallies_wait():
    streams = Streams(WatchSettings())
    count = MAX_FUTURE_ROWS + 1
    streams.advance(
        tallies_of([("all", START_MS + 100 * i, 1, 0) for i in range(count)]), START_MS - 1
    )
    assert len(streams.future) <= MAX_FUTURE_ROWS and streams.future.earliest_ms == START_MS
    assert streams.estimates().totals.tolist() == [[count, 0]]
