from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.shards.driving import START_MS, Topic, sums, tallies_of
from worker.config.durations import DAY_MS, HOUR_MS, MINUTE_MS, format_length, parse_length_ms
from worker.config.watch_settings import WatchSettings, Window
from worker.engine.streams import Streams
from worker.errors import UsageError

FIVE_MINUTES, HOUR = Window("5m", 5 * MINUTE_MS), Window("1h", HOUR_MS)


@given(st.data(), st.sampled_from(["1s", "7s", "127s", "5m", "1h", "1d", "7d", "3mo", "1y"]))
def test_a_window_is_exact_between_the_ends_that_it_states(data, name):
    length_ms = parse_length_ms(name)
    # Around 1970, where times change sign.
    ticks = st.integers(-2 * length_ms // 100, 2 * length_ms // 100).map(lambda tick: tick * 100)
    row = st.tuples(
        st.sampled_from(["all", "a=1"]), ticks, st.integers(0, 2**33), st.integers(1, 9)
    )
    streams, seen = Streams(WatchSettings(windows=(Window(name, length_ms),))), []
    for rows in data.draw(st.lists(st.lists(row, min_size=1, max_size=8), min_size=1, max_size=5)):
        seen += rows
        streams.advance(tallies_of(rows), max(row[1] for row in rows))
    aged_ms = data.draw(st.integers(0, length_ms * 3 // 2))
    estimates = streams.estimates(aged_ms=aged_ms)
    [window] = estimates.windows
    history = streams.historian(aged_ms)(0, np.arange(len(estimates.names)))
    edges_ms = history.edges_ms.tolist()
    assert window.start_ms <= estimates.time_ms < window.end_ms
    shorter_by_ms = length_ms - (window.end_ms - window.start_ms)
    assert 0 <= shorter_by_ms <= 2 * DAY_MS * name.endswith("mo")
    assert 10 <= len(edges_ms) - 1 <= 120

    def between(stream, start_ms, end_ms):
        return list(sums([row for row in seen if row[0] == stream and start_ms <= row[1] < end_ms]))

    for index, stream in enumerate(estimates.names):
        assert window.counts[index].tolist() == between(stream, window.start_ms, window.end_ms)
        by_bucket = [between(stream, *ends) for ends in pairwise(edges_ms)]
        assert history.counts[index].tolist() == by_bucket


def test_an_added_window_is_partial_until_it_is_full():
    topic = Topic()
    topic.commit([("all", START_MS, 1, 1)])
    topic.shard.streams.watch(WatchSettings(windows=(HOUR, FIVE_MINUTES)))
    topic.commit([("all", START_MS + MINUTE_MS, 2, 2)])
    hour, minutes = topic.estimates.windows
    assert (hour.partial, hour.counts.tolist()) == (False, [[3, 3]])
    assert (minutes.partial, minutes.counts.tolist()) == (True, [[2, 2]])
    topic.commit([("all", START_MS + 5 * MINUTE_MS, 4, 4)])
    minutes = topic.estimates.windows[1]
    assert (minutes.partial, minutes.counts.tolist()) == (False, [[6, 6]])


@pytest.mark.parametrize(
    ("text", "spelled"),
    [
        ("90s", "90s"),
        ("1h30m", "90m"),
        ("1.5D", "36h"),
        ("2w", "14d"),
        ("250ms", "250ms"),
        ("0", "0"),
    ],
)
def test_lengths_as_people_write_them(text, spelled):
    assert format_length(parse_length_ms(text)) == spelled


@pytest.mark.parametrize("text", ["", "5", "1M", "-1h", "1 hour", "1e9s", "2000y"])
def test_unclear_lengths_are_refused(text):
    with pytest.raises(UsageError):
        parse_length_ms(text)
