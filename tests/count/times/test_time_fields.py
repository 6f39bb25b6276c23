"""Times in several fields, as a topic's records have them."""

import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from worker.config.input_settings import InputSettings
from worker.config.time.weeks import week_of, week_start
from worker.count.reasons import Reason
from worker.count.times import time_column
from worker.decode.records import RecordReader
from worker.kernels.texts import Texts


def read(records, **settings):
    """Each record's time, or why it has none; and the doubts."""
    settings.setdefault("time", ",".join(records[0]))
    reader = RecordReader(InputSettings(**settings))
    values = Texts.of(json.dumps(record | {"outcome": 1}).encode() for record in records)
    tallied = reader.add(Texts.missing(values.size), values, np.zeros(values.size, int), 2**50)
    times = [
        Reason(verdict).label if verdict else f"{datetime.fromtimestamp(ms / 1000, UTC):%F %T}"
        for verdict, ms in zip(tallied.verdicts, tallied.times_ms.tolist(), strict=True)
    ]
    return times, " ".join(doubt.text for doubt in reader.doubts())


@pytest.mark.parametrize(
    ("record", "settings", "expected"),
    [
        ({"YEAR": 2018, "WEEK": 1}, {"weeks": "mmwr"}, "2017-12-31"),
        ({"YEAR": 2018, "WEEK": 1}, {}, "2018-01-01"),
        ({"MMWR Week": "53", "MMWR Year": "2014"}, {"weeks": "mmwr"}, "2014-12-28"),
        ({"Jahr": 2026.0, "KW": 10.0}, {}, "2026-03-02"),
        ({"year": 2026, "week": "W10"}, {}, "2026-03-02"),
        ({"a": 2026, "b": 10}, {"weeks": "iso"}, "2026-03-02"),
        ({"a": 2026, "b": 10}, {"time_format": "%G %V", "weeks": "mmwr"}, "2026-03-08"),
        ({"epiweek": 202553}, {"weeks": "mmwr"}, "2025-12-28"),
        ({"week": "2025-W53"}, {"weeks": "mmwr"}, "2025-12-28"),
        ({"year": 2026, "month": 10}, {"weeks": "mmwr"}, "2026-10-01"),
        ({"year": 2026, "month": "October"}, {}, "2026-10-01"),
        ({"year": 2026, "quarter": 3}, {}, "2026-07-01"),
        ({"day": 2, "month": 3, "year": 2026}, {}, "2026-03-02"),
        ({"a": 2026, "b": "03", "c": "02"}, {}, "2026-03-02"),
        ({"year": 2026, "day_of_year": 61}, {}, "2026-03-02"),
        ({"year": 2026, "month": 3, "day": 2, "hour": 9, "minute": 5}, {}, "2026-03-02 09:05"),
        ({"date": "2026-03-02", "time": "9:05"}, {"timezone": "+01:00"}, "2026-03-02 08:05"),
        ({"date": "2026-03-02 00:00:00", "time": "9:05 PM"}, {}, "2026-03-02 21:05"),
        ({"day": "2026-03-02", "hour": 9}, {}, "2026-03-02 09:00"),
        ({"date": "2/3/26", "hour": "09:05"}, {"time_format": "day-first"}, "2026-03-02 09:05"),
        ({"d": "2.3.2026", "t": "0905"}, {"time_format": "%d.%m.%Y %H%M"}, "2026-03-02 09:05"),
        ({"date, local": "2026-03-02"}, {}, "2026-03-02"),
    ],
)
def test_ways_to_split_a_time(record, settings, expected):
    [time], _ = read([record], **settings)
    assert datetime.fromisoformat(time) == datetime.fromisoformat(expected)


@pytest.mark.parametrize(
    "record",
    [
        {"a": 2026, "b": 10},
        {"year": 2026, "week": 10, "weekday": 3},
        {"year": 2026, "month": 13},
        {"year": 26, "month": 3, "day": 2},
        {"date": "2026-03-02", "time": 930},
    ],
)
def test_parts_that_could_mean_something_else_are_not_guessed(record):
    assert read([record])[0] == ["unreadable_time"]


def test_a_record_that_lacks_a_part_has_no_time():
    records = [{"date": "2026-03-02", "time": ""}, {"date": None, "time": "9:00"}, {"time": "9:00"}]
    assert read(records)[0] == ["missing_time"] * 3


def test_a_week_that_only_mmwr_has_shows_the_calendar():
    times, doubts = read([{"w": "2025-W52"}, {"w": "2025-W53"}])
    assert (times[1], "try --weeks mmwr" in doubts) == ("unreadable_time", True)


def test_weeks_follow_their_definitions():
    for days in range(0, 30 * 365, 3):
        day = date(2000, 1, 1) + timedelta(days)
        assert week_of(day, "iso") == day.isocalendar()[:2]
        start = week_start(*week_of(day, "mmwr"), "mmwr")
        assert (f"{start:%a}", 0 <= (day - start).days < 7) == ("Sun", True)
    long_years = [y for y in range(2000, 2030) if week_of(date(y, 12, 31), "mmwr") == (y, 53)]
    assert long_years == [2003, 2008, 2014, 2020, 2025]


@pytest.mark.parametrize(
    ("written", "time_format"),
    [
        ({"at": "%d/%m/%Y %H:%M:%S"}, "%d/%m/%Y %H:%M:%S"),
        ({"at": "%m/%d/%Y %I:%M:%S %p"}, "month-first"),
        ({"at": "%a, %d %B %Y %H:%M:%S +0000"}, None),
        ({"date": "%Y-%m-%d", "time": "%H:%M:%S"}, None),
        ({"y": "%Y", "m": "%m", "d": "%d", "h": "%H", "min": "%M", "sec": "%S"}, None),
    ],
)
def test_distinct_times_cost_no_python_call_each(monkeypatch, written, time_format):
    monkeypatch.setattr(time_column.Times, "_time_ms", None)
    times = [datetime(2026, 1, 1) + timedelta(seconds=99_991 * i) for i in range(400)]
    records = [{field: f"{time:{how}}" for field, how in written.items()} for time in times]
    assert read(records, time_format=time_format)[0] == [str(time) for time in times]
