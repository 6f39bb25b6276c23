import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.shards.driving import IDENTITY, START_MS, Topic, tallies_of
from worker.config.watch_settings import WatchSettings
from worker.engine import revisions
from worker.engine.tallies import NEVER_MS, Tallies
from worker.kafka.stages.estimate.period_writing import period_counts
from worker.kernels.texts import Texts
from worker.output.period_objects import period_keys, period_texts
from worker.output.results import read_time_ms
from worker.shards.history import period_history
from worker.shards.ledger import Statement
from worker.shards.shard import Block
from worker.shards.watermarks import Report
from worker.storage import snapshots

MINUTE_MS, HOUR_MS = 60_000, 3_600_000


def take(shard, limit=10**6):
    """(stream, start, end, n1, n0, partial), with times in minutes from START_MS."""
    if not len(shard.history.queue):
        return []
    periods = period_counts(shard, shard.history, shard.history.queue.take(limit))
    values = map(json.loads, period_texts(periods, shard.streams.watch_settings).to_list())
    written = []
    for key, each in zip(period_keys(periods).to_list(), values, strict=True):
        assert json.loads(key) == {"stream": each["stream"], "start": each["start"]}
        edges = [(read_time_ms(each[edge]) - START_MS) / MINUTE_MS for edge in ("start", "end")]
        written.append((each["stream"], *edges, each["n1"], each["n0"], each["partial"]))
    return written


def at(minutes, n1=1, n0=0, stream="all"):
    return stream, START_MS + round(minutes * MINUTE_MS), n1, n0


def restored(shard):
    snapshot, chunks = snapshots.encode_snapshot(shard, 0, 0)
    return lambda: snapshots.decode_snapshot(snapshot, chunks, 0, 1)


def test_a_period_is_written_when_it_closes_and_again_when_it_changes():
    topic = Topic(every="1m")
    for minutes in (0.1, 0.5, 0.9, 1.5):
        topic.now_ms += 1000
        assert take(topic.shard) == []
        topic.commit([at(minutes)])
    assert take(topic.shard) == [("all", 0, 1, 3, 0, False)]
    topic.pause()
    assert take(topic.shard) == [("all", 1, 2, 1, 0, False)]
    topic.commit([at(0.2, 0, 5)])
    topic.pause()
    topic.pause()
    assert take(topic.shard) == [("all", 0, 1, 3, 5, False)]


def revise(topic, minutes, n1, n0):
    """A correction, as an id shard would pass it on."""
    rows = np.zeros((1, revisions.WIDTH), np.int64)
    rows[0, :4] = 0, at(minutes)[1], n1, n0
    rows[0, revisions.CORRECTED : revisions.CORRECTED + 2] = n1, n0
    topic.shard.merge(Block(None, Tallies(Texts.of([b"all"]), rows)))


def test_corrections_rewrite_a_period_down_to_nothing():
    topic = Topic(every="1m")
    topic.commit([at(0, 0, 1), at(5)])
    topic.pause()
    take(topic.shard)
    revise(topic, 0, 1, -1)
    revise(topic, 0, -1, 0)
    assert take(topic.shard) == [("all", 0, 1, 1, 0, False), ("all", 0, 1, 0, 0, False)]


def test_what_is_taken_back_before_it_is_written_is_never_written():
    topic = Topic(every="1m")
    topic.commit([at(0)])
    revise(topic, 0, -1, 0)
    topic.pause()
    assert take(topic.shard) == []


def test_a_long_current_period_is_written_each_minute():
    topic = Topic(every="1d", now_ms=START_MS)
    for second in range(0, 170, 10):
        topic.now_ms = START_MS + 1000 * second
        topic.commit([at(second / 60)])
    assert [n1 for _, _, _, n1, _, _ in take(topic.shard)] == [1, 7, 13]


def test_a_period_does_not_wait_for_ever_behind_records_that_are_all_skipped():
    topic = Topic(every="1m")
    topic.commit([at(0)])
    busy = Report(0, NEVER_MS, False, topic.now_ms)
    topic.shard.merge(
        Block(Statement(IDENTITY, 1, topic.now_ms + MINUTE_MS, reports=(busy,)), tallies_of([]))
    )
    assert take(topic.shard) == [("all", 0, 1, 1, 0, False)]


def test_a_record_dated_ahead_joins_its_period_when_its_time_comes():
    topic = Topic(every="1h", now_ms=START_MS)
    topic.commit([at(0), at(90, 7)])
    topic.pause()
    assert take(topic.shard) == [("all", 0, 60, 1, 0, False)]
    topic.now_ms += 2 * HOUR_MS
    topic.commit([at(100)])
    topic.pause()
    assert take(topic.shard) == [("all", 60, 120, 8, 0, False)]


def test_a_forgotten_stream_that_returns_adds_to_its_period():
    topic = Topic(every="1d", forget_after_ms=HOUR_MS)
    topic.commit([at(0), at(0, 2, 2, "lab=a")])
    forgotten = [topic.commit([at(minutes)]).forgotten for minutes in range(30, 200, 30)]
    assert ["lab=a"] in forgotten
    topic.pause()
    assert ("lab=a", 0, 1440, 2, 2, False) in take(topic.shard)
    topic.commit([at(200, 1, 0, "lab=a")])
    topic.pause()
    assert take(topic.shard) == [("lab=a", 0, 1440, 3, 2, False)]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("1h", "15m", {0: (30, 3, True), 30: (45, 1, False), 60: (75, 1, False)}),
        ("15m", "1h", {0: (15, 1, False), 15: (30, 2, False), 30: (60, 1, True),
                       60: (120, 1, False)}),
        ("1h", "60m", {0: (60, 4, False), 60: (120, 1, False)}),
        (None, "1h", {1_200_100 / MINUTE_MS: (60, 2, True), 60: (120, 1, False)}),
    ],
)  # fmt: skip
def test_a_change_of_length_leaves_no_overlap_and_no_gap(before, after, expected):
    topic = Topic(every=before)
    topic.commit([at(20)])
    topic.pause()
    topic.shard.watch(WatchSettings(every=after))
    topic.shard = restored(topic.shard)()
    topic.commit([at(5), at(25), at(40), at(70)])
    topic.pause()
    last = {start: (end, n1, partial) for _, start, end, n1, _, partial in take(topic.shard)}
    assert last == expected


def test_a_period_that_is_cut_is_written_again_with_its_new_end():
    topic = Topic(every="1h")
    topic.commit([at(20)])
    topic.pause()
    topic.shard.watch(WatchSettings(every="15m"))
    assert take(topic.shard)[-1] == ("all", 0, 30, 1, 0, True)
    topic.shard.watch(WatchSettings(every="1h"))
    assert take(topic.shard) == [("all", 0, 60, 1, 0, False)]


@pytest.fixture
def short_reach(monkeypatch):
    for name, periods in {"SHARED_PERIODS": 20, "FEWEST_PERIODS": 2, "PERIODS_OF_ALL": 30}.items():
        monkeypatch.setattr(period_history, name, periods)


def test_state_is_bounded_and_what_is_past_the_reach_is_never_miscounted(short_reach):
    topic, written = Topic(every="1m"), {}
    for minute in range(300):
        topic.now_ms += 1000
        topic.commit([at(minute), at(minute, stream="lab=a")])
        written |= {(stream, start): n1 for stream, start, _, n1, _, _ in take(topic.shard)}
        assert len(topic.shard.history.held) <= 1.25 * 50
    assert written == {(stream, start): 1 for stream in ("all", "lab=a") for start in range(298)}
    topic.pause()
    take(topic.shard)
    topic.commit([at(3, 4), at(272), at(291, stream="lab=a"), at(3, stream="lab=new")])
    topic.pause()
    assert {(stream, start, n1) for stream, start, _, n1, _, _ in take(topic.shard)} == {
        ("all", 272, 2),
        ("lab=a", 291, 2),
        ("lab=new", 3, 1),
    }
    assert topic.shard.history.state.beyond_reach == 4


def test_periods_that_wait_for_a_slow_partition_are_not_let_go(short_reach):
    topic = Topic(partitions=2, every="1m")
    for partition in (0, 1):
        for minute in range(0, 200, 10):
            topic.now_ms += 1000
            topic.commit([at(minute + each) for each in range(10)], partition)
    topic.pause()
    assert take(topic.shard) == [("all", start, start + 1, 2, 0, False) for start in range(200)]


def test_streams_that_come_and_go_do_not_pile_up(short_reach):
    topic = Topic(every="1m", forget_after_ms=2 * MINUTE_MS)
    for minute in range(300):
        topic.now_ms += 1000
        topic.commit([at(minute), at(minute, stream=f"user={minute}")])
    topic.pause()
    assert len(take(topic.shard)) == 600
    assert len(topic.shard.history.names) < 50


STREAMS = st.sampled_from(["all", "lab=a", "lab=b"])
BLOCKS = st.lists(st.tuples(STREAMS, st.integers(0, 600), st.integers(0, 3)), max_size=6)
STEPS = st.tuples(BLOCKS, st.integers(0, 4), st.sampled_from(["", "snapshot", "crash", "pause"]))


@settings(max_examples=60)
@given(st.lists(STEPS, max_size=12))
def test_crashes_neither_lose_nor_repeat_a_record(steps):
    """One shard is never disturbed. The other has little room in each commit, and is restored."""
    calm, topic, written, expected = Topic(every="1m"), Topic(every="1m"), [], Counter()
    load, replay_from = restored(topic.shard), 0
    for block, room, event in steps:
        rows = [(stream, START_MS + 1000 * second, n1, 1) for stream, second, n1 in block]
        for stream, second, n1 in block:
            expected[stream, second // 60] += n1 + 1j
        for each in (calm, topic):
            each.now_ms += 400
            each.commit(rows)
            if event == "pause":
                each.pause()
        written += take(topic.shard, room) if room else []
        if event == "snapshot":
            load, replay_from = restored(topic.shard), len(topic.blocks)
        elif event == "crash":
            topic.shard = load()
            topic.shard.history.queue.skip_to(len(written))
            for replayed in topic.blocks[replay_from:]:
                topic.shard.merge(replayed)
    calm.pause()
    topic.pause()
    written += take(topic.shard)
    assert written == take(calm.shard)
    assert len(set(written)) == len(written)
    assert {(stream, start): complex(n1, n0) for stream, start, _, n1, n0, _ in written} == expected


def test_without_every_nothing_is_kept():
    topic = Topic()
    topic.commit([at(0)])
    assert topic.shard.history is None and topic.shard.streams.placed is None
