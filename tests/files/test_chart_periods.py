from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from worker.config.input_settings import InputSettings
from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS
from worker.config.watch_settings import WatchSettings
from worker.files import chart_periods
from worker.files.analysis import analyze_table
from worker.files.read.opening import open_rows

START = datetime(2024, 1, 1, tzinfo=UTC)
START_MS = 1_704_067_200_000


def minutes(numbers):
    return [(START + timedelta(minutes=number)).isoformat() for number in numbers]


@pytest.fixture
def charted(tmp_path):
    """Rows alternate between two streams, and every third is a 1."""

    def chart(times, every=None, time="at"):
        rows = (f"{at},{'ab'[row % 2]},{int(row % 3 == 0)}" for row, at in enumerate(times))
        (tmp_path / "rows.csv").write_text("\n".join(["at,k,outcome", *rows]))
        settings = InputSettings(by=("k",), time=time), WatchSettings(every=every)
        opening = open_rows([tmp_path / "rows.csv"], settings[0], "utf-8", header=True)
        with analyze_table(opening, *settings) as analysis:
            periods = analysis.chart_periods()
        assert periods.history.counts.sum(axis=1).tolist() == analysis.estimates.totals.tolist()
        assert periods.history.counts[0].sum() == len(times)
        return periods

    return chart


@pytest.mark.parametrize(("time", "length"), [("at", 3 * HOUR_MS), (None, 25)])
def test_periods_are_long_enough_to_show_theta(charted, time, length):
    periods = charted(minutes(range(5000)), time=time)
    assert set(np.diff(periods.history.edges_ms)) == {length}


@pytest.mark.parametrize("strays", [["1970-01-01"], ["2099-01-01"], ["1970-01-01", "2099-01-01"]])
def test_stray_dates_are_charted_but_not_in_view(charted, strays):
    times = minutes(range(0, 14_400, 144))
    periods = charted(times + [f"{stray}T00:00:00Z" for stray in strays], "1d")
    assert periods.view_ms == (START_MS, START_MS + 10 * DAY_MS)
    # Each stray has its own period, and one for its gap.
    assert len(periods.history.edges_ms) == 11 + 2 * len(strays)


def test_two_bursts_far_apart_are_both_in_view(charted):
    periods = charted(minutes([*range(70), *range(144_000, 144_030)]), "1d")
    assert periods.view_ms == (START_MS, START_MS + 101 * DAY_MS)


def test_too_many_periods_give_way_to_longer_ones(charted, monkeypatch):
    times = minutes(range(600))
    assert charted(times, "1m")[3:] == (MINUTE_MS, 0, False)
    monkeypatch.setattr(chart_periods, "MAX_CELLS", 3 * 100)
    assert charted(times, "1m")[3:] == (15 * MINUTE_MS, 0, True)
