import numpy as np
import pytest

from tests.shards.driving import START_MS
from worker.config.time.durations import DAY_MS, HOUR_MS, WEEK_MS
from worker.engine.tallies import NEVER_MS
from worker.shards.partition_time import PartitionTime

NOW_MS = START_MS + 1000 * DAY_MS
BACKLOG = [START_MS + 1001 * number for number in range(300)]


def read(*pieces, seconds_apart=0):
    time = PartitionTime(steady_ms=0)
    for number, times_ms in enumerate(pieces):
        time.observe(np.array(times_ms), np.zeros(len(times_ms), np.uint8), NOW_MS)
        settled = time.settle(number * seconds_apart * 1000, NOW_MS)
    return time, *settled


@pytest.mark.parametrize("strays", [[NOW_MS] * 2, [NOW_MS] * 100, [0, NOW_MS], [2**45] * 999])
def test_strays_do_not_move_the_time_reached(strays):
    assert read(BACKLOG, strays)[0].reached_ms == BACKLOG[-1]


def test_a_leap_is_believed_once_most_records_have_made_it():
    later = [time_ms + DAY_MS for time_ms in BACKLOG]
    assert read(BACKLOG, later[:130])[0].reached_ms == later[129]


def test_a_leap_is_believed_at_once_if_that_much_time_has_passed():
    later_ms = BACKLOG[-1] + HOUR_MS
    assert read(BACKLOG, [later_ms], seconds_apart=3600)[0].reached_ms == later_ms


def test_a_feeds_usual_gap_is_no_leap():
    weeks = [START_MS + WEEK_MS * week for week in range(10) for _ in range(3)]
    time, _, periods = read(weeks[:-2])
    assert time.reached_ms == weeks[-1]
    assert periods == (*((start_ms, 3) for start_ms in weeks[-12:-3:3]), (weeks[-1], 1))


def test_periods_are_counted_in_any_order():
    days = np.random.default_rng(1).integers(0, 9, 2000)
    expected = tuple((START_MS + day * DAY_MS, int((days == day).sum())) for day in range(5, 9))
    assert read(START_MS + days * DAY_MS)[2] == expected


def test_records_that_were_not_counted_tell_nothing():
    time = PartitionTime(0)
    assert not time.observe(np.array(BACKLOG), np.ones(len(BACKLOG), np.uint8), NOW_MS)
    assert time.settle(0, NOW_MS) == (None, ()) and time.reached_ms == NEVER_MS


@pytest.mark.parametrize(("step_ms", "keeps_pace"), [(1000, True), (1, False), (30_000, False)])
def test_only_a_feed_that_moves_as_time_does_keeps_pace(step_ms, keeps_pace):
    pieces = ([NOW_MS + HOUR_MS + step_ms * second] * 10 for second in range(6))
    time, due_ms, _ = read(*pieces, seconds_apart=1)
    assert (time.keeps_pace, due_ms) == (keeps_pace, NOW_MS + HOUR_MS + 5 * step_ms)
