"""`worker.analyze` beside the same group-by in Polars and DuckDB: `python -m bench.frames`.

All three get one Polars frame that is already in memory, and give a table of counts.
"""

import argparse
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

import duckdb
import numpy as np
import polars as pl

import worker
from bench.files import MAX_RATIO, spread, verdict

LABS, DAYS, FIRST_DAY = 100, 730, 19_723


class Case(NamedTuple):
    # The columns that hold the laboratory and the time.
    lab: str | None
    time: str | None
    # The outcome is whether a latency is over 300 ms, and not a boolean.
    compares: bool = False


CASES = {
    "weeks by lab": Case("lab", "date"),
    "weeks by lab, as strings": Case("lab_text", "date"),
    "weeks by lab, in order of date": Case("lab", "sorted_date"),
    "weeks by lab, of latencies over 300": Case("lab", "date", compares=True),
    "weeks": Case(None, "date"),
    "labs, no time": Case("lab", None),
    "labs as strings, no time": Case("lab_text", None),
    # Here the detectors take a step for nearly every row.
    "weeks by lab, timed to the minute": Case("lab", "minute"),
}


def make_frame(rows: int, case: Case) -> pl.DataFrame:
    random = np.random.default_rng(1)
    columns = {"result": pl.Series(random.random(rows, np.float32) < 0.12)}
    if case.compares:
        columns["result"] = pl.Series(random.exponential(150, rows))
    if case.lab:
        names = pl.Series([f"lab-{number}" for number in range(LABS)])
        names = names.cast(pl.Categorical) if case.lab == "lab" else names
        columns[case.lab] = names.gather(random.integers(0, LABS, rows, np.uint32))
    if case.time == "minute":
        minutes = np.arange(rows) * (DAYS * 1440) // rows + FIRST_DAY * 1440
        columns[case.time] = pl.Series(minutes * 60_000).cast(pl.Datetime("ms"))
    elif case.time:
        days = pl.Series(random.integers(FIRST_DAY, FIRST_DAY + DAYS, rows, np.int32))
        columns[case.time] = (days.sort() if case.time == "sorted_date" else days).cast(pl.Date)
    return pl.DataFrame(columns)


def with_theta(frame: pl.DataFrame, case: Case) -> pl.DataFrame:
    options = {"by": case.lab, "time": case.time, "every": case.time and "1w"}
    options |= {"one": ">300", "zero": "*"} if case.compares else {}
    result = worker.analyze(frame, outcome="result", **options)
    table = pl.DataFrame(result.periods if case.time else result.estimates)
    keys = [pl.col("start").dt.date()] * bool(case.time) + [case.lab] * bool(case.lab)
    table = table.filter(pl.col("grouping") == (case.lab or ""))
    return table.select(*keys, "n1", rows=pl.col("n1") + pl.col("n0"))


def with_polars(frame: pl.DataFrame, case: Case) -> pl.DataFrame:
    keys = [pl.col(case.time).dt.truncate("1w").dt.date()] if case.time else []
    grouped = frame.lazy().group_by(*keys, *[case.lab] * bool(case.lab))
    ones = pl.col("result") > 300 if case.compares else pl.col("result")
    return grouped.agg(ones.sum(), pl.len()).collect()


def with_duckdb(frame: pl.DataFrame, case: Case) -> pl.DataFrame:
    keys = [f"date_trunc('week', {case.time})::DATE"] * bool(case.time)
    keys += [case.lab] * bool(case.lab)
    sums = f"count_if(result{' > 300' * case.compares})::BIGINT, count(*)"
    return duckdb.from_arrow(frame.to_arrow()).aggregate(", ".join([*keys, sums])).pl()


def timed(work: Callable[..., pl.DataFrame], *arguments: object) -> tuple[float, set[tuple]]:
    began_s = time.perf_counter()
    table = work(*arguments)
    return time.perf_counter() - began_s, set(table.rows())


def compare(name: str, rows: int, runs: int) -> None:
    case = CASES[name]
    frame, contenders = make_frame(rows, case), (with_theta, with_polars, with_duckdb)
    for work in contenders:
        work(frame.head(500_000), case)  # Loads or compiles what it needs.
    seconds: list[list[float]] = [[] for _ in contenders]
    for _ in range(runs):
        took_s, counts = zip(*(timed(work, frame, case) for work in contenders), strict=True)
        if not counts[0] or any(each != counts[0] for each in counts):
            sys.exit(f"{name}: the counts differ")
        for all_s, each_s in zip(seconds, took_s, strict=True):
            all_s.append(each_s)
    ratio = median(seconds[0]) / min(map(median, seconds[1:]))
    cells = [name, *map(spread, seconds), f"{ratio:.2f}×, {verdict(ratio <= MAX_RATIO)}"]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--case", choices=CASES, action="append", help="Repeatable. Default: all.")
    given = parser.parse_args()
    duckdb.sql("SET enable_progress_bar = false")
    print("| counts | Theta | Polars | DuckDB | Theta's time ÷ the faster's |\n" + "|---" * 5 + "|")
    for name in given.case or CASES:
        compare(name, given.rows, given.runs)


if __name__ == "__main__":
    main()
