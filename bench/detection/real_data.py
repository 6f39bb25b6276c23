"""Public data sets, read from ../shared/data beside the repository."""

import csv
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import numpy as np

from bench.detection.driving import Watched, watch
from bench.detection.feeds.series import Series
from bench.detection.run import Run
from bench.detection.tables import table
from bench.harness.report import verdict
from worker.config.time.durations import SECOND_MS

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
# The year, and the first and last ISO weeks of the rise.
_WAVES = ((2020, 40, 44), (2021, 31, 34), (2021, 42, 45), (2022, 1, 5))
_FLU_SEASONS, _FIRST_FLU_WEEK = range(2015, 2020), 40
_MOST_FLIGHT_ALERTS = 15


def report(run: Run) -> Iterator[str]:
    for name, title_rows, tables in (
        ("nyc-flights-2013-02.csv", 0, _flights),
        ("rki-weekly-pcr-tests.csv", 0, _rki),
        ("cdc-fluview-regions.csv", 1, _fluview),
    ):
        if (DATA / name).exists():
            lines = (DATA / name).read_text(encoding="utf-8").splitlines()
            yield from tables(list(csv.DictReader(lines[title_rows:])))
        else:
            yield f"Skipped: {name} is not in ../shared/data.\n"


def mmwr_week_ms(year: int, week: int) -> int:
    """Weeks start on Sunday, and the first is the one that holds 4 January."""
    fourth = date(year, 1, 4)
    return _day_ms(fourth + timedelta(weeks=week - 1, days=-(fourth.isoweekday() % 7)))


def _flights(records: list[dict[str, str]]) -> Iterator[str]:
    def hourly(origin: str) -> Series:
        chosen = (each for each in records if origin in ("all", each["origin"]))
        return _summed(
            (_ms(datetime.fromisoformat(each["time_hour"])), each["dep_time"] == "NA", 1)
            for each in chosen
        )

    rows, origins = [], ("all", "EWR", "JFK", "LGA")
    for origin, watched in zip(origins, watch(map(hourly, origins)), strict=True):
        days = {(int(shift["time"][8:10]), shift["direction"]) for shift in watched.shifts}
        up, down = (8, "up") in days, any((day, "down") in days for day in (9, 10, 11))
        few = len(watched.shifts) <= _MOST_FLIGHT_ALERTS
        rows.append([origin, verdict(up), verdict(down), str(len(watched.shifts)), verdict(few)])
    header = ["origin", "up on the 8th", "down on the 9th to 11th", "alerts"]
    title = "New York's cancelled flights in the blizzard of February 2013"
    yield table(title, [*header, f"at most {_MOST_FLIGHT_ALERTS}"], rows)


def _rki(records: list[dict[str, str]]) -> Iterator[str]:
    def week_ms(year: int | str, week: int | str) -> int:
        return _day_ms(date.fromisocalendar(int(year), int(week), 1))

    series = _summed(
        (week_ms(*each["date"].split("-W")), int(each["tests_positive"]), int(each["tests_total"]))
        for each in records
    )
    rows, (watched,) = [], watch([series])
    for year, first, last in _WAVES:
        alerts, ups = (
            np.count_nonzero((times_ms >= week_ms(year, first)) & (times_ms <= week_ms(year, last)))
            for times_ms in (watched.shift_times_ms, watched.up_times_ms)
        )
        wave = f"{year}, weeks {first} to {last}"
        rows.append([wave, str(ups), str(alerts - ups), verdict(0 < ups == alerts)])
    header = ["wave", "alerts up", "alerts down", "up, and never down"]
    yield table("Waves in Germany's SARS-CoV-2 tests", header, rows)


def _fluview(records: list[dict[str, str]]) -> Iterator[str]:
    def weekly(region: str | None) -> Series:
        return _summed(
            (
                mmwr_week_ms(int(each["YEAR"]), int(each["WEEK"])),
                int(each["TOTAL A"]) + int(each["TOTAL B"]),
                int(each["TOTAL SPECIMENS"]),
            )
            for each in records
            if region in (None, each["REGION"])
        )

    # The nation comes first.
    streams = [weekly(region) for region in (None, *sorted({each["REGION"] for each in records}))]
    with_history, rows = watch(streams), []
    for year in _FLU_SEASONS:
        seasons = [_season(series, year) for series in streams]
        nation, *regions = map(_weeks_before_peak, watch(seasons), seasons)
        found = np.count_nonzero(regions)
        seasoned = np.count_nonzero(list(map(_weeks_before_peak, with_history, seasons)))
        rows.append(
            [
                *(f"{year}-{(year + 1) % 100}", str(nation or "none"), verdict(nation > 0)),
                *(f"{found} of {len(regions)}", verdict(found >= 0.9 * len(regions))),
                f"{seasoned} of {len(streams)}",
            ]
        )
    header = ["season, alone", "the nation's lead, weeks", "before the peak", "regions"]
    header += ["at least 90%", "nation and regions, with all history"]
    yield table("Influenza seasons that alert up before their peak", header, rows)

    ups = [s for watched in with_history for s in watched.shifts if s["direction"] == "up"]
    in_summer = sum(shift["time"][5:7] in ("06", "07", "08") for shift in ups)
    # The file ends before the last season's summer.
    summers = len(streams) * (len(_FLU_SEASONS) - 1)
    header = ["alerts up", "in June to August", "summers of all streams", "at most one in ten"]
    row = [str(len(ups)), str(in_summer), str(summers), verdict(in_summer <= summers / 10)]
    yield table("Influenza in summer, with all history", header, [row])


def _season(series: Series, year: int) -> Series:
    ends_ms = [mmwr_week_ms(each, _FIRST_FLU_WEEK) for each in (year, year + 1)]
    weeks = slice(*series.times_ms.searchsorted(ends_ms))
    return Series(*(column[weeks] for column in series))


def _weeks_before_peak(watched: Watched, season: Series) -> int:
    """Of the season's first alert up; 0 if none came before the week of its highest θ."""
    rising_ms = season.times_ms[: np.argmax(season.ones / season.sizes)]
    alerted = np.flatnonzero(np.isin(rising_ms, watched.up_times_ms))
    return int(len(rising_ms) - alerted[0]) if len(alerted) else 0


def _summed(steps: Iterable[tuple[int, int, int]]) -> Series:
    """From times, ones and sizes in any order."""
    times_ms, *counts = np.array([step for step in steps if step[2]], np.int64).T
    distinct_ms, places = np.unique(times_ms, return_inverse=True)
    return Series(distinct_ms, *(np.bincount(places, each).astype(np.int64) for each in counts))


def _day_ms(day: date) -> int:
    return _ms(datetime.combine(day, time(), UTC))


def _ms(moment: datetime) -> int:
    return round(moment.timestamp()) * SECOND_MS
