"""Outcomes, counts and times, as they stand in files."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest


def test_the_built_in_spellings_are_read_in_any_case_padding_or_quotes(analyze):
    ones = ["1", "1.0", "TRUE", " yes ", "Y", "'Positive'", '"POS"', "Detected"]
    zeros = ["0", "0.0", "false", "No", "n", "NEGATIVE", "neg", "Not Detected"]
    rows = [f"one,{x}" for x in ones] + [f"zero,{x}" for x in zeros]
    ran = analyze("\n".join(["kind,outcome", *rows]), "--by", "kind")
    assert ran.counts == {"all": (8, 8), "kind=one": (8, 0), "kind=zero": (0, 8)}


def test_any_other_value_is_rejected_until_it_is_given_a_meaning(analyze):
    content = "id,outcome\n" + "".join(
        f"a,{x}\n" for x in ("1", "2", "-1", "0.5", "pass", "inconclusive", "")
    )
    ran = analyze(content)
    assert ran.counts == {"all": (1, 0)}
    assert ran.summary["rejected_by_reason"] == {"unknown_outcome": 5, "empty_outcome": 1}
    ran = analyze(content, "--one", "pass", "--zero", "*", "--ignore", "inconclusive")
    assert ran.counts == {"all": (1, 4)}
    assert (ran.summary["skipped"], ran.summary["rejected"]) == (1, 1)


def test_where_picks_the_rows_that_count(analyze):
    content = "Kind,outcome\nsample,1\ncontrol,1\ncontrol,junk\nsample,0\n"
    ran = analyze(content, "--where", "kind=sample")
    assert (ran.counts, ran.summary["skipped"], ran.stderr) == ({"all": (1, 1)}, 2, "")


def test_counts_that_cannot_be_are_rejected_each_with_its_reason(analyze):
    content = "positive,n\n3,10\n-1,10\n1.5,10\n11,10\n1,1e30\n"
    ran = analyze(content, "--positives", "positive", "--total", "n")
    assert ran.counts == {"all": (3, 7)}
    assert set(ran.summary["rejected_by_reason"]) == {
        "negative_count",
        "fractional_count",
        "positives_above_total",
        "count_too_large",
    }


@pytest.mark.parametrize(
    ("time", "options", "expected"),
    [
        ("2024-03-04T05:06:07Z", (), "2024-03-04T05:06:07Z"),
        ("2024-03-04T05:06:07.250+02:00", (), "2024-03-04T03:06:07.250Z"),
        ("2024-03-04 05:06:07", (), "2024-03-04T05:06:07Z"),
        ("2024-07-04 05:06:07", ("--timezone", "Europe/Berlin"), "2024-07-04T03:06:07Z"),
        ("2024-03-04", (), "2024-03-04T00:00:00Z"),
        ("1918-10-01", (), "1918-10-01T00:00:00Z"),
        ("2020-W53", (), "2020-12-28T00:00:00Z"),
        ("1700000000", (), "2023-11-14T22:13:20Z"),
        ("1700000000000", (), "2023-11-14T22:13:20Z"),
        ("1700000000000000", (), "2023-11-14T22:13:20Z"),
        ("1700000000000000000", (), "2023-11-14T22:13:20Z"),
        ("03/04/2024", ("--time-format", "%d/%m/%Y"), "2024-04-03T00:00:00Z"),
    ],
)
def test_times_are_read_in_their_usual_forms(analyze, time, options, expected):
    estimate = analyze(f"at,outcome\n{time},1\n", "--time", "at", *options).estimates["all"]
    assert (estimate["time"], estimate["windows"]["1h"]["n1"]) == (expected, 1)


COUNTS = ("--positives", "sick", "--total", "seen")


@pytest.mark.parametrize("mark", [",", ".", " ", "\u202f", "'"])
@pytest.mark.parametrize("separator", [",", ";"])
def test_thousands_are_read_where_the_column_tells(analyze, mark, separator):
    rows = [(7, 850), (2_340, 15_000), (999, 1_204_500)]
    cells = ([f'"{count:,}"'.replace(",", mark) for count in row] for row in rows)
    content = "\n".join(map(separator.join, [["sick", "seen"], *cells]))
    assert analyze(content, *COUNTS).counts == {"all": (3_346, 1_220_350 - 3_346)}


@pytest.mark.parametrize(
    "content",
    [
        "sick;seen\n3;12.000\n4;15.000\n",
        "sick;seen\n1.250;900\n4;800\n",
        "sick;seen\n1.250;9000\n2.5;800\n4;800\n",
        "sick;seen\n4;1.250\n4;1,300\n4;800\n",
        '{"sick": 4, "seen": 800}\n{"sick": 90, "seen": 1.300}\n',
    ],
)
def test_a_file_whose_separators_cannot_be_told_is_refused_whole(analyze, content):
    assert "--thousands" in analyze(content, *COUNTS).refusal


def test_a_suppressed_count_gets_no_advice_on_separators(analyze):
    ran = analyze("sick,seen\n<3,20\n6,30\n", *COUNTS)
    assert "'<3' in 'sick' marks a count that is suppressed or missing" in ran.stderr
    assert "20 of 50 observations (40.0%)" in ran.stderr
    assert "separator" not in ran.stderr


def days_read(analyze, times, *options):
    content = "at;outcome\n" + "".join(f"{time};1\n" for time in times)
    ran = analyze(content, "--time", "at", "--every", "1d", *options)
    return ran if ran.code else [period["start"][:10] for period in ran.of_type("period")]


MAY_DAYS = ["2025-05-05", "2025-05-19", "2025-05-26"]


@pytest.mark.parametrize(
    ("origin", "zone"), [(datetime(1, 1, 1), "Asia/Tokyo"), (datetime(1601, 1, 1), "UTC")]
)
def test_ticks_of_dotnet_and_of_windows_are_read(analyze, origin, zone):
    """.NET's have no zone, and Windows' are in UTC."""
    wall = datetime(2025, 5, 5, 14, 30, 5, 200_000)
    ticks = (wall - origin) // timedelta(microseconds=1) * 10
    ran = analyze(f"at,outcome\n{ticks},1\n", "--time", "at", "--timezone", "Asia/Tokyo")
    assert datetime.fromisoformat(ran.estimates["all"]["time"]) == wall.replace(
        tzinfo=ZoneInfo(zone)
    )


def test_nanoseconds_that_run_through_the_range_of_ticks_are_refused(analyze):
    times = [int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) * 10**9 for year in (1989, 1990)]
    assert "write them as dates" in days_read(analyze, times).refusal


@pytest.mark.parametrize(
    ("times", "options", "expected"),
    [
        (["45782", "45796.75", "45803"], (), MAY_DAYS),
        (["20213", "20227", "20234"], (), MAY_DAYS),
        (["250505081500", "250519235959", "250526000000"], (), MAY_DAYS),
        (["2505050815", "2505192359", "2505260000"], (), MAY_DAYS),
        (["05.05.2025 08:15", "12.05.2025 09:00"], (), ["2025-05-05", "2025-05-12"]),
        (["19/05/25", "20/05/25"], (), ["2025-05-19", "2025-05-20"]),
        (["May-25"], (), ["2025-05-01"]),
        (["202519", "202521", "202522"], (), MAY_DAYS),
        (["2025-02", "2025-19"], (), ["2025-01-06", "2025-05-05"]),
        (["2025/02", "2025/19"], ("--time-format", "%Y/%m"), ["2025-01-06", "2025-05-05"]),
        (["05/05/2025", "05/19/2025", "05/26/2025"], ("--time-format", "%d/%m/%Y"), MAY_DAYS),
        (["2025-05-05", "2025-19-05", "2025-26-05"], (), MAY_DAYS),
    ],
)
def test_times_that_could_be_misread_are_refused_and_the_advice_reads_them(
    analyze, advised, times, options, expected
):
    first, *_ = advised(days_read(analyze, times, *options).refusal, "--time-format")
    assert days_read(analyze, times, *first) == expected


def test_digits_that_are_a_date_and_an_epoch_can_be_read_as_either(analyze, advised):
    formats = advised(days_read(analyze, ["250505081500"]).refusal, "--time-format")
    as_epoch = f"{datetime.fromtimestamp(250_505_081.5, UTC):%F}"
    assert [days_read(analyze, ["250505081500"], *each) for each in formats] == [
        ["2025-05-05"],
        [as_epoch],
    ]


def test_a_week_that_its_year_lacks_is_rejected(analyze):
    assert days_read(analyze, ["2020-53", "2021-53"], "--time-format", "%G-%V") == ["2020-12-28"]


def test_debeziums_zoneless_times_in_json_take_the_zone_by_the_advised_format(analyze, advised):
    wall_us = int(datetime(2025, 5, 5, 14, tzinfo=UTC).timestamp()) * 10**6
    record = json.dumps({"op": "c", "after": {"at": wall_us, "ok": 1}})
    options = ("--outcome=after.ok", "--time=after.at", "--timezone=Europe/Berlin")
    [option] = advised(analyze(record, *options).stderr, "--time-format")
    ran = analyze(record, *options, *option)
    assert (ran.estimates["all"]["time"], ran.stderr) == ("2025-05-05T12:00:00Z", "")


def test_rows_that_where_leaves_out_say_nothing_of_the_rest(analyze):
    content = "unit;sick;seen\npeople;4;800\nshare;0.5;1,250\npeople;9;1.200\n"
    assert analyze(content, *COUNTS, "--where", "unit=people").counts == {"all": (13, 1987)}


def test_a_file_whose_dates_a_spreadsheet_has_partly_rewritten_is_refused(analyze):
    days = [f"05/{day:02}/2025" if day <= 12 else f"2025-05-{day}" for day in range(1, 32)]
    assert "12 of 31 times cannot be read" in days_read(analyze, days).refusal
    assert len(days_read(analyze, days[11:])) == 19
