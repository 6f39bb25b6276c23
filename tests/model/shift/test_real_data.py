import csv
from collections import Counter
from datetime import UTC, datetime

import pytest

from tests.model.shift.stepping import Stream

WAVES = [
    ("2020-W40", "2020-W44"),
    ("2021-W31", "2021-W34"),
    ("2021-W42", "2021-W45"),
    ("2022-W01", "2022-W05"),
]


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def dated_alerts(steps, date_format):
    times, ones, sizes = zip(*steps, strict=True)
    return [
        (datetime.fromtimestamp(alert.time_ms / 1000, UTC).strftime(date_format), alert.direction)
        for alert in Stream().feed([time.timestamp() * 1000 for time in times], ones, sizes)
    ]


@pytest.mark.parametrize("origins", ["EWR JFK LGA", "EWR", "JFK", "LGA"])
def test_the_blizzard_alerts_up_on_8_february_and_down_by_the_11th(shared_data, origins):
    flights = [r for r in rows_of(shared_data("nyc-flights-2013-02.csv")) if r["origin"] in origins]
    sizes = Counter(row["time_hour"] for row in flights)
    ones = Counter(row["time_hour"] for row in flights if row["dep_time"] == "NA")
    steps = [(datetime.fromisoformat(hour), ones[hour], sizes[hour]) for hour in sorted(sizes)]
    alerts = dated_alerts(steps, "%m-%d")
    assert alerts[0] == ("02-08", 1)
    assert {("02-09", -1), ("02-10", -1), ("02-11", -1)} & set(alerts)
    assert len(alerts) <= 15


def test_each_of_four_waves_of_positive_tests_alerts_up_while_it_rises(shared_data):
    steps = [
        (
            datetime.strptime(f"{row['date']}-1Z", "%G-W%V-%u%z"),
            int(row["tests_positive"]),
            int(row["tests_total"]),
        )
        for row in rows_of(shared_data("rki-weekly-pcr-tests.csv"))
    ]
    alerts = dated_alerts(steps, "%G-W%V")
    for first, last in WAVES:
        assert {direction for week, direction in alerts if first <= week <= last} == {1}
