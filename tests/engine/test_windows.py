from datetime import UTC, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.shards.driving import START_MS, Topic, alerts_of_a_file, sums, tallies_of
from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS, format_length, parse_length_ms
from worker.config.watch_settings import WatchSettings, Window, parse_window
from worker.engine.estimates import Threshold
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


def test_two_names_for_one_length_do_not_double_its_counts():
    topic = Topic(windows=(parse_window("1d"), parse_window("24h")))
    topic.commit([("all", START_MS, 3, 4)])
    assert [window.counts.tolist() for window in topic.estimates.windows] == [[[3, 4]]] * 2


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "Pacific/Auckland", "America/Denver"])
@pytest.mark.parametrize("months", [1, 2, 3, 12])
def test_a_window_of_months_holds_that_many_monthly_rows(zone, months):
    streams = Streams(WatchSettings(windows=(parse_window(f"{months}mo"),)))
    for number in range(48):
        first = datetime(2022 + number // 12, number % 12 + 1, 1, tzinfo=ZoneInfo(zone))
        time_ms = int(first.timestamp()) * 1000
        streams.advance(tallies_of([("all", time_ms, 1, 0)]), time_ms)
        assert streams.estimates().windows[0].counts.tolist() == [[min(number + 1, months), 0]]


def test_a_threshold_on_a_month_judges_march_without_february():
    rows = [("all", int(datetime(2026, m, 1, tzinfo=UTC).timestamp()) * 1000, n1, 100 - n1)
            for m, n1 in ((1, 1), (2, 1), (3, 40))]  # fmt: skip
    alerts = alerts_of_a_file(rows, windows=(parse_window("1mo"),), above=0.1, dispersion=1)
    assert [each.counts for each in alerts if isinstance(each, Threshold)] == [(40, 60)]


def test_a_view_does_not_show_what_is_merged_after_it():
    topic = Topic()
    topic.commit([("all", START_MS, 300, 70_000)])
    view = topic.shard.view(topic.now_ms)
    topic.commit([("all", START_MS, 5, 5), ("all", START_MS + 2 * HOUR_MS, 1, 1)])
    assert view.history(0, np.array([0])).counts.sum(axis=1).tolist() == [[300, 70_000]]
