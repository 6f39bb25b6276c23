from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from worker.count.reasons import Reason
from worker.count.times.time_column import Times
from worker.errors import UsageError
from worker.kernels.texts import Texts

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def read(texts, time_format=None, zone="UTC"):
    verdicts = np.zeros(len(texts), np.uint8)
    times_ms = Times(time_format, zone).read(Texts.of(map(str.encode, texts)), verdicts)
    return [
        Reason(verdict).label if verdict else EPOCH + timedelta(milliseconds=time_ms)
        for time_ms, verdict in zip(times_ms.tolist(), verdicts, strict=True)
    ]


@pytest.mark.parametrize(
    ("expected", "texts"),
    [
        ("2023-11-14T22:13:20.123Z", [
            "2023-11-14T22:13:20.123Z", "2023-11-14t22:13:20,123999999z", "2023-11-14 22:13:20.123",
            "2023-11-15T03:43:20.123+05:30", "2023-11-14 17:13:20.123 -0500",
            "2023-11-14 23:13:20.123+01", "2023-11-14 22:13:20.123 UTC", "20231114T221320.123Z",
            "2023-11-14T23:13:20.123+01:00[Europe/Paris]", "2023-11-14 23:13:20.123 +0100 CET",
            ' "2023-11-14T22:13:20.123Z" ', "1700000000.123", "1700000000123", "1700000000123.0",
            "1700000000123456", "1700000000123456789", "1.700000000123E9", " 1700000000123",
        ]),
        ("2023-11-14T22:13:20Z", ["1700000000", "20231114221320", "2023/11/14 22:13:20"]),
        ("2023-01-04T09:05:00Z", ["2023-01-04T09:05", "2023/1/4 9:05", "202301040905"]),
        ("2000-01-01T00:00:00Z", ["946684800" + "000" * n for n in range(4)]),
        ("2024-02-29T00:00:00Z", ["2024-02-29", "20240229", "2024.02.29", "2024-W09-4"]),
        ("2020-12-28T00:00:00Z", ["2020-W53", "2020W53", "2020-w53"]),
        ("1918-10-01T00:00:00Z", ["1918-10", "1918-10-01"]),
        ("2026-03-01T00:00:00Z", [
            "1 Mar 2026", "01-MAR-26", "1st March 2026", "March 1, 2026", "Sun, 1 Mar 2026",
            "1. Mar. 2026", "01MAR2026", "2026-Mar-01", "March 2026", "Mar-2026", "2026 Mar",
        ]),
        ("2026-09-01T21:05:07Z", [
            "Tue, 01 Sep 2026 21:05:07 GMT", "01/Sep/2026:23:05:07 +0200", "01SEP26:21:05:07",
            "Tue Sep  1 21:05:07 2026", "Sept 1, 2026 at 9:05:07 pm", "2026-09-01 9:05:07 PM",
            "Tue Sep 1 21:05:07 UTC 2026", "20260901 210507", "1 Sep 2026 16:05:07.000-05:00",
        ]),
        ("2026-03-02T00:00:00Z", ["2026 W10", "2026-KW10", "Week 10, 2026", "2026 week 10"]),
        ("2026-04-01T00:00:00Z", ["2026-Q2", "2026Q2", "Q2 2026"]),
        ("2016-12-31T23:59:59Z", ["2016-12-31T23:59:60Z"]),
    ],
)  # fmt: skip
def test_ways_to_write_one_instant(expected, texts):
    assert read(texts) == [datetime.fromisoformat(expected)] * len(texts)


def test_day_and_month_are_never_guessed_even_where_one_order_is_impossible():
    assert set(read(["01/02/2023", "13/02/2023 10:00", "2/13/23", "1.2.2023"])) == {
        "ambiguous_date"
    }
    assert read(["01/02/2023", "02/13/2023"], "%d/%m/%Y") == [
        datetime(2023, 2, 1, tzinfo=UTC),
        "unreadable_time",
    ]


def test_what_is_no_time_is_rejected():
    texts = [
        "2023", "45000", "0", "202311", "01022023", "1.7E+12", "2023-02-29", "1900-02-29",
        "2021-W53", "2023-01-01T24:00", "2023-01-01T10:00+25:00", "2023-01-01 10:00 EST",
        "2023-01-01 13:00 PM", "Mar-26", "31 Feb 2026",
        "0001-01-01T00:00:00Z", "9999-12-31", "NA", "1" * 5000,
    ]  # fmt: skip
    assert read(texts) == ["unreadable_time"] * len(texts)
    assert read(["", " "]) == ["missing_time"] * 2


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_local_times_follow_the_zone_through_its_clock_changes(zone):
    times = [datetime(2023, 1, 1) + timedelta(minutes=47 * i) for i in range(11_000)]
    expected = [time.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC) for time in times]
    assert read([time.isoformat() for time in times], zone=zone) == expected


def test_a_stated_zone_or_an_epoch_wins_over_the_option():
    texts = ["2023-11-14T22:13:20Z", "1700000000", "2023/11/14 17:13:20"]
    for zone in ("America/New_York", "-05:00"):
        assert set(read(texts, zone=zone)) == {datetime.fromtimestamp(1_700_000_000, UTC)}


@pytest.mark.parametrize(
    ("time_format", "text", "expected"),
    [
        ("%d %b %Y %I:%M %p", "1 Feb 2023 1:30 PM", "2023-02-01T12:30Z"),
        ("%F %T%z", "2023-02-01 13:30:00+0000", "2023-02-01T13:30Z"),
        ("%-d.%-m.%Y %H %Z", "1.2.2023 13 GMT", "2023-02-01T13:00Z"),
        ("%Y", "2023", "2022-12-31T23:00Z"),
        ("%s", "90.5", "1970-01-01T00:01:30.5Z"),
    ],
)
def test_a_format_reads_the_rest(time_format, text, expected):
    assert read([text], time_format, "Europe/Berlin") == [datetime.fromisoformat(expected)]


@pytest.mark.parametrize(
    "time_format", ["dd/MM/yyyy", "%d/%M/%Y", "%Y-%m-%d %I:%M", "%Y-%W", "%Y %Q", "%Y %Y", "%H:%M"]
)
def test_a_format_that_would_misread_is_refused(time_format):
    with pytest.raises(UsageError, match="--time-format"):
        Times(time_format, "UTC")


def test_an_unknown_zone_is_refused_with_the_one_that_was_meant():
    with pytest.raises(UsageError, match="America/New_York"):
        Times(None, "new york")
