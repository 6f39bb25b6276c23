"""What `theta analyze` makes of rows that it has read."""

import csv
import math
import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

FLIGHTS = ("--outcome", "dep_time", "--one", "NA", "--zero", "*", "--time", "time_hour")
RKI = ("--positives", "tests_positive", "--total", "tests_total", "--time", "date")
START = datetime(2024, 3, 25, tzinfo=UTC)


@pytest.fixture
def flights(shared_data):
    return shared_data("nyc-flights-2013-02.csv")


@pytest.fixture
def rki(shared_data):
    return shared_data("rki-weekly-pcr-tests.csv")


def timed_rows(count, spacing_s, seed=1):
    """θ moves from 0.1 to 0.5 half way."""
    draw = random.Random(seed)
    return [
        (
            START + timedelta(seconds=row * spacing_s),
            draw.choice("abc"),
            int(draw.random() < (0.1 if 2 * row < count else 0.5)),
        )
        for row in range(count)
    ]


def as_csv(rows):
    return "at,site,outcome\n" + "".join(f"{at.isoformat()},{s},{x}\n" for at, s, x in rows)


def test_the_flights_file_gives_its_known_counts(analyze, flights):
    ran = analyze(flights, *FLIGHTS, "--by", "origin")
    assert {name: (n1, n1 + n0) for name, (n1, n0) in ran.counts.items()} == {
        "all": (1261, 24951),
        "origin=EWR": (499, 9107),
        "origin=JFK": (393, 8421),
        "origin=LGA": (369, 7423),
    }
    assert ran.estimates["all"]["theta"] == pytest.approx(0.0505390566)
    assert ran.estimates["all"]["log_likelihood"] == pytest.approx(-4992.68048)
    assert ran.estimates["all"]["late"] == {"n1": 0, "n0": 0}


def test_the_blizzard_alerts_up_on_the_8th_and_down_by_the_11th(analyze, flights):
    shifts = [(a["time"][:10], a["direction"]) for a in analyze(flights, *FLIGHTS).of_type("shift")]
    assert ("2013-02-08", "up") in shifts
    assert any("2013-02-09" <= day <= "2013-02-11" and way == "down" for day, way in shifts)
    assert len(shifts) <= 15


def test_each_wave_of_the_rki_file_alerts_up(analyze, rki):
    ran = analyze(rki, *RKI)
    assert ran.counts == {"all": (33_037_234, 152_447_539 - 33_037_234)}
    ups = [shift["time"][:10] for shift in ran.of_type("shift") if shift["direction"] == "up"]
    weeks = [date.fromisoformat(day).isocalendar()[:2] for day in ups]
    for year, first, last in [(2020, 40, 44), (2021, 31, 34), (2021, 42, 45), (2022, 1, 5)]:
        assert any((year, first) <= week <= (year, last) for week in weeks), (year, first)


def test_weekly_periods_of_the_rki_file_match_the_publishers_column(analyze, run, rki):
    with rki.open() as file:
        published = {r["date"]: float(r["tests_positive_ratio"]) for r in csv.DictReader(file)}
    periods = analyze(rki, *RKI, "--every", "1w").of_type("period")
    ours = {
        f"{date.fromisoformat(p['start'][:10]):%G-W%V}".replace("W0", "W"): p["theta"]
        for p in periods
    }
    assert ours == pytest.approx(published, abs=0.00005)
    table = run("analyze", rki, *RKI, "--every", "1w").stdout.splitlines()
    [row] = [line for line in table if line.startswith("2022-03-14 (2022-W11)")]
    assert f"{published['2022-W11']:.4f}" in row


@pytest.mark.parametrize(
    ("content", "n1", "n0", "theta"),
    [
        ("0\n" * 5000, 0, 5000, 0),
        ("1\n" * 5000, 5000, 0, 1),
    ],
    ids=["all zeros", "all ones"],
)
def test_files_with_nothing_to_tell_give_valid_json_and_no_alert(analyze, content, n1, n0, theta):
    estimate, summary = analyze(content).objects
    assert [estimate[key] for key in ("n1", "n0", "theta", "log_likelihood")] == [n1, n0, theta, 0]
    assert (summary["type"], summary["rows"], summary["rejected"]) == ("summary", n1 + n0, 0)


def test_a_timed_file_whose_rows_are_all_skipped_gives_a_table_and_a_report(run, tmp_path):
    options = ("--time", "at", "--every", "1d", "--html", tmp_path / "report.html")
    ran = run("analyze", "at,outcome\n2024-03-01,wait\n", "--ignore", "wait", *options)
    assert (ran.code, "every row was skipped" in ran.stderr) == (0, True)
    assert (tmp_path / "report.html").exists()


def test_counts_past_32_bits_stay_exact(analyze):
    ran = analyze("p,n\n" + "3000000001,9000000003\n" * 3, "--positives", "p", "--total", "n")
    assert ran.counts == {"all": (9_000_000_003, 18_000_000_006)}
    expected = 9_000_000_003 * math.log(1 / 3) + 18_000_000_006 * math.log(2 / 3)
    assert ran.estimates["all"]["log_likelihood"] == pytest.approx(expected)


@pytest.mark.parametrize("theta", [0.01, 0.12, 0.5])
def test_200_000_untimed_rows_at_a_steady_theta_give_no_alert(analyze, theta):
    outcomes = np.random.default_rng(0).random(200_000) < theta
    ran = analyze("\n".join(np.where(outcomes, "1", "0")))
    assert (ran.of_type("shift"), ran.counts["all"][0]) == ([], outcomes.sum())


@pytest.mark.parametrize("half", [1000, 100_000])
def test_a_shift_in_untimed_rows_is_placed_by_row_number(analyze, half):
    outcomes = np.random.default_rng(0).random(2 * half) < np.repeat([0.1, 0.4], half)
    ran = analyze("\n".join(np.where(outcomes, "1", "0")))
    [shift] = ran.of_type("shift")
    assert (shift["direction"], "time" in shift) == ("up", False)
    assert half - 200 < shift["onset_row"] <= shift["row"] < half + 300
    assert (ran.estimates["all"]["row"], ran.estimates["all"]["windows"]) == (2 * half, {})


def test_thresholds_on_untimed_rows_judge_the_totals(analyze):
    [alert] = analyze("1\n0\n" * 200, "--above", "10%").of_type("threshold")
    assert (alert["state"], alert["window"]) == ("firing", None)


def test_neither_row_order_nor_the_size_of_parts_changes_the_result(analyze, request):
    rows = timed_rows(3000, spacing_s=60)
    options = ("--time", "at", "--by", "site", "--every", "6h", "--above", "0.3")

    def result(rows):
        return sorted(analyze(as_csv(rows), *options).stdout.splitlines())

    whole = result(rows)
    assert sum('"shift"' in line for line in whole) >= 4
    request.getfixturevalue("small_parts")
    assert result(rows) == result(rows[::-1]) == whole
    assert result(random.Random(2).sample(rows, len(rows))) == whole


def test_steps_that_grow_while_a_file_is_read_give_the_same_result(analyze, request):
    content = as_csv(timed_rows(12_000, spacing_s=1))
    whole = analyze(content, "--by", "site").objects
    request.getfixturevalue("small_parts")
    in_parts = analyze(content, "--by", "site").objects
    assert sorted(map(str, in_parts)) == sorted(map(str, whole))


def test_a_window_is_exact_between_its_stated_ends(analyze):
    rows = timed_rows(2000, spacing_s=77)
    window = analyze(as_csv(rows), "--time", "at", "--window", "1d").estimates["all"]["windows"][
        "1d"
    ]
    start, end = (datetime.fromisoformat(window[key]) for key in ("start", "end"))
    inside = [x for at, _, x in rows if start <= at < end]
    assert (window["n1"], window["n1"] + window["n0"]) == (sum(inside), len(inside))
    assert start < rows[-1][0] < end


def test_a_row_dated_in_the_future_counts_but_does_not_move_the_clock(analyze):
    content = "at,outcome\n2024-03-01,0\n2150-12-31,1\n2024-03-02,0\n"
    ran = analyze(content, "--time", "at", "--every", "1y")
    estimate = ran.estimates["all"]
    assert (estimate["n1"], estimate["time"]) == (1, "2024-03-02T00:00:00Z")
    assert (estimate["windows"]["1d"]["n1"], estimate["windows"]["1d"]["n0"]) == (0, 1)
    assert "dated in the future: 1;" in ran.stderr


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "Asia/Kolkata", "America/Santiago"])
@pytest.mark.parametrize(
    ("every", "period_of"),
    [
        ("1h", lambda at: (at.date(), at.hour, at.fold)),
        ("6h", lambda at: (at.date(), at.hour // 6)),
        ("1d", lambda at: at.date()),
        ("1w", lambda at: at.isocalendar()[:2]),
        ("1mo", lambda at: at.month),
    ],
)
def test_periods_follow_the_zones_calendar_through_clock_changes(analyze, zone, every, period_of):
    rows, local = timed_rows(800, spacing_s=1700), ZoneInfo(zone)
    expected = Counter(period_of(at.astimezone(local)) for at, _, _ in rows)
    ran = analyze(as_csv(rows), "--time", "at", "--every", every, "--timezone", zone)
    periods = ran.of_type("period")
    starts = [datetime.fromisoformat(period["start"]).astimezone(local) for period in periods]
    assert [(period_of(at), p["n1"] + p["n0"]) for at, p in zip(starts, periods, strict=True)] == [
        *expected.items()
    ]
    assert [period["end"] for period in periods[:-1]] == [period["start"] for period in periods[1:]]


def test_the_table_shows_estimates_alerts_and_the_account(run):
    rows = timed_rows(2000, spacing_s=60)
    ones = sum(x for _, _, x in rows)
    options = ("--time", "at", "--sensitivity", "0.9", "--specificity", "1", "--above", "0.3")
    table = run("analyze", as_csv(rows), *options).stdout
    assert table.startswith("Incidents: 1 open")
    assert table[table.index("\nall ") :].split()[:4] == [
        "all",
        f"{ones}",
        f"{2000 - ones:,}",
        f"{ones / 2000:.4f}",
    ]
    for part in ("shift up", "above 0.3 firing", f"{ones / 2000 / 0.9:.4f}", "2,000 counted"):
        assert part in table


def test_labels_reach_the_terminal_as_text(run):
    content = "site,outcome\n[bold]a[/bold],1\n\x1b[2Jb\u202e,0\n"
    table = run("analyze", content, "--by", "site").stdout
    assert "site=[bold]a[/bold]" in table
    assert table.replace("\n", "").isprintable()


def test_the_table_keeps_to_the_largest_streams(run):
    content = "id,outcome\n" + "".join(f"{i},1\n" for i in range(500)) + "zebra,0\n" * 2
    table = run("analyze", content, "--by", "id").stdout
    assert ("id=zebra" in table, "441 smaller streams" in table) == (True, True)


@pytest.mark.parametrize(
    ("times", "window"),
    [
        ([f"2024-03-01T{hour:02}:00" for hour in range(24)], "1h"),
        ([f"2024-03-{day:02}" for day in range(1, 29) if day % 7 > 1], "1d"),
        ([f"2024-W{week:02}" for week in range(1, 30)], "1w"),
        ([f"2023-{month:02}" for month in range(1, 8)], "1mo"),
        ([f"{year}-01-01" for year in range(2010, 2021)], "1y"),
    ],
)
def test_the_default_window_holds_the_last_of_a_files_periods(analyze, run, times, window):
    content = "at,p,n\n" + "".join(f"{at},{i % 3 + 1},50\n" for i, at in enumerate(times))
    options = ("--time", "at", "--positives", "p", "--total", "n")
    [(name, counts)] = analyze(content, *options).estimates["all"]["windows"].items()
    assert (name, counts["n1"] + counts["n0"]) == (window, 50)
    assert f"θ, last {window}" in run("analyze", content, *options).stdout
    assert list(analyze(content, *options, "--window", "1h").estimates["all"]["windows"]) == ["1h"]


def test_the_default_window_of_sparse_outcomes_holds_enough_of_them(analyze):
    windows = analyze(as_csv(timed_rows(500, 1800)), "--time", "at").estimates["all"]["windows"]
    assert list(windows) == ["1d"]


def test_a_file_too_short_to_judge_is_said_to_be_learning(run):
    table = run("analyze", "1\n0\n").stdout
    assert ("Still learning all" in table, "No alerts" in table) == (True, False)


def test_a_fixed_dispersion_widens_the_intervals_of_totals_and_periods(analyze, run):
    """Four times the variance is what a quarter of the observations would have."""
    options = ("--time", "at", "--positives", "p", "--total", "n", "--every", "1d", "--dispersion")
    many, few = "at,p,n\n2024-03-01,80,400\n", "at,p,n\n2024-03-01,20,100\n"
    [widened], [textbook] = (
        analyze(content, *options, dispersion).of_type("period")
        for content, dispersion in ((many, 4), (few, 1))
    )
    assert widened["interval"] == pytest.approx(textbook["interval"])
    table = run("analyze", many, *options, 4).stdout
    assert table.count("{:.4f} to {:.4f}".format(*textbook["interval"])) == 2
    assert "dispersion up to 4.0" in table
