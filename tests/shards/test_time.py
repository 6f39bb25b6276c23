"""The rules for event time."""

from hypothesis import given
from hypothesis import strategies as st

from tests.shards.driving import START_MS, Topic, alerts_of_a_file, steps, sums, with_a_shift
from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS


def test_a_partition_that_never_gets_data_does_not_hold_alerts_back():
    topic, rows = Topic(partitions=2), with_a_shift()
    for start in range(0, len(rows), 3):
        topic.commit(rows[start : start + 3], idle=[1])
    assert topic.alerts == alerts_of_a_file(rows) != []


def test_a_few_records_and_then_silence_still_alert():
    topic, rows = Topic(), steps(START_MS, [0.1] * 100 + [0.9])
    topic.commit(rows)
    assert topic.alerts == [] and topic.of("totals") == sums(rows)
    topic.pause()
    assert [alert.time_ms for alert in topic.alerts] == [rows[-1][1]]


def test_windows_empty_when_data_stops():
    topic = Topic()
    topic.commit([("all", START_MS, 1, 2), ("all", START_MS + 30 * MINUTE_MS, 10, 20)])
    topic.pause()
    assert topic.of("window") == (11, 22)
    topic.now_ms += 45 * MINUTE_MS
    assert topic.of("window") == (10, 20)
    topic.now_ms += 45 * MINUTE_MS
    assert topic.of("window") == (0, 0) and topic.of("totals") == (11, 22)


def test_a_partition_far_behind_holds_alerts_but_not_totals():
    topic, rows = Topic(partitions=2), with_a_shift(every_ms=HOUR_MS)
    topic.commit(rows[1::2], partition=0)
    topic.commit(rows[:10:2], partition=1, idle=[0])
    topic.commit(idle=[0])
    assert topic.alerts == [] and topic.of("totals") == sums(rows[1::2] + rows[:10:2])
    topic.commit(rows[10::2], partition=1, idle=[0])
    assert topic.alerts == alerts_of_a_file(rows) != [] and topic.of("late") == (0, 0)


def test_a_partition_whose_worker_died_while_it_was_idle_is_waited_for():
    topic, rows = Topic(partitions=2), with_a_shift()
    topic.pause()
    topic.commit(rows[::2], partition=0)
    for _ in range(20):
        topic.commit(idle=[0])
    assert topic.alerts == []
    topic.commit(rows[1::2], partition=1)
    assert topic.alerts == alerts_of_a_file(rows) and topic.of("late") == (0, 0)


def test_a_record_dated_tomorrow_counts_but_does_not_move_the_clock():
    topic, rows = Topic(now_ms=START_MS + MINUTE_MS), with_a_shift()
    topic.commit([*rows[:50], ("all", START_MS + DAY_MS, 1, 0)])
    topic.commit(rows[50:])
    n1, n0 = sums(rows)
    assert topic.of("totals") == (n1 + 1, n0) and topic.of("window") == (n1, n0)
    assert topic.alerts == alerts_of_a_file(rows) and topic.of("late") == (0, 0)
    topic.pause()
    topic.now_ms += DAY_MS
    assert topic.of("window") == (1, 0)
    topic.commit([("all", START_MS + DAY_MS + MINUTE_MS, 0, 1)])
    assert topic.of("window") == (1, 1)


def test_yesterdays_record_after_todays_is_late_only_for_a_stream_that_has_passed_it():
    topic = Topic()
    today = steps(START_MS, [0.1] * 100)
    topic.commit(today)
    topic.pause()
    topic.commit([("all", START_MS - DAY_MS, 500, 0), ("lab=b", START_MS - DAY_MS, 500, 0)])
    topic.commit([("all", START_MS - 10 * MINUTE_MS, 7, 0)])
    topic.pause()
    n1, n0 = sums(today)
    assert topic.of("totals") == (n1 + 507, n0) and topic.of("window") == (n1 + 7, n0)
    assert topic.of("late") == (507, 0) and topic.of("late", "lab=b") == (0, 0)
    assert topic.alerts == []


@given(st.integers(0, 299))
def test_old_data_in_two_parts_alerts_as_if_there_had_been_no_pause(cut):
    # Each hour comes in two halves, so the cut may fall inside a tick.
    halves = [with_a_shift(every_ms=HOUR_MS, size=50, seed=seed) for seed in (1, 2)]
    rows = [row for pair in zip(*halves, strict=True) for row in pair]
    topic = Topic(partitions=2)
    topic.commit(rows[:cut], partition=0, idle=[1])
    topic.pause()
    topic.now_ms += 30 * DAY_MS
    topic.commit(rows[cut:], partition=1, idle=[0])
    topic.pause()
    [expected], [alert] = alerts_of_a_file(rows), topic.alerts
    assert (alert.time_ms, alert.direction) == (expected.time_ms, expected.direction)
    assert topic.of("late") == (0, 0)
    assert topic.of("since_shift") == sums([row for row in rows if row[1] > alert.time_ms])


def test_a_pause_does_not_make_a_record_within_the_grace_late():
    topic, rows = Topic(grace_ms=DAY_MS), with_a_shift(every_ms=MINUTE_MS)
    topic.commit(rows[50:90])
    topic.pause()
    topic.commit(rows[:50] + rows[90:])
    topic.pause()
    assert topic.alerts == alerts_of_a_file(rows) and topic.of("late") == (0, 0)


@given(st.data())
def test_results_do_not_depend_on_how_ordered_input_is_split(data):
    rows = sorted(
        with_a_shift(size=20) + steps(START_MS, [0.6] * 80 + [0.1] * 70, stream="lab=b"),
        key=lambda row: row[1],
    )
    count = data.draw(st.integers(1, 4))
    places = data.draw(st.lists(st.integers(0, count - 1), min_size=len(rows), max_size=len(rows)))
    unread = {
        p: [row for row, at in zip(rows, places, strict=True) if at == p] for p in range(count)
    }
    topic = Topic(partitions=count, above=0.12)
    while waiting := [partition for partition in unread if unread[partition]]:
        partition, size = data.draw(st.sampled_from(waiting)), data.draw(st.integers(1, 80))
        topic.commit(unread[partition][:size], partition, idle=set(unread) - set(waiting))
        del unread[partition][:size]
    topic.pause()
    expected = alerts_of_a_file(rows, above=0.12)
    assert len(expected) >= 4 and sorted(topic.alerts, key=repr) == sorted(expected, key=repr)
    assert topic.of("totals", "lab=b") == sums([row for row in rows if row[0] == "lab=b"])
