"""`theta analyze` on times that all differ, beside RFC 3339: `python -m bench.time_formats`."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from bench.files import THETA, measure, spread, verdict

MAX_RATIO = 1.5
# The header of the time's columns, how DuckDB writes them, and --time-format.
CASES = {
    "RFC 3339": ("time", "%Y-%m-%dT%H:%M:%S.%gZ", None),
    "`%d/%m/%Y %H:%M:%S.%f`": ("time", "%d/%m/%Y %H:%M:%S.%g", "%d/%m/%Y %H:%M:%S.%f"),
    "`%m/%d/%y %I:%M:%S.%f %p`": ("time", "%-m/%-d/%y %-I:%M:%S.%g %p", "%m/%d/%y %I:%M:%S.%f %p"),
    "`%d/%b/%Y:%H:%M:%S.%f %z`": ("time", "%d/%b/%Y:%H:%M:%S.%g +0000", "%d/%b/%Y:%H:%M:%S.%f %z"),
    "month names, with no format": ("time", "%-d %B %Y %H:%M:%S.%g", None),
    "`--time date,time`": ("date,time", "%Y-%m-%d,%H:%M:%S.%g", None),
}
_WRITE = """
import duckdb, sys
path, rows, header, written = sys.argv[1:]
duckdb.sql(f'''COPY (
    SELECT strftime(TIMESTAMP '2024-10-17 11:00' + to_milliseconds(i), '{written}') || ',' ||
           (hash(i) % 100 < 12)::INT AS "{header},outcome"
    FROM range({rows}) AS t(i)) TO '{path}' (HEADER, QUOTE '', DELIMITER '|')''')
"""


def command(folder: str, case: str, rows: int) -> list[str]:
    header, written, time_format = CASES[case]
    path = str(Path(folder, f"{list(CASES).index(case)}-{rows}.csv"))
    writing = [sys.executable, "-c", _WRITE, path, str(rows), header, written]
    subprocess.run(writing, check=True, capture_output=True)
    return [
        *THETA,
        path,
        "--time",
        header,
        *(["--time-format", time_format] if time_format else []),
    ]


def time_formats(rows: int, runs: int) -> None:
    with tempfile.TemporaryDirectory(prefix="theta-bench-") as folder:
        for case in CASES:
            measure(command(folder, case, 10))  # Compiles the kernels.
        commands = {case: command(folder, case, rows) for case in CASES}
        measured = [{case: measure(each) for case, each in commands.items()} for _ in range(runs)]
    print(f"{rows:,} rows, each with a time of its own\n")
    print("| times | wall time | ÷ RFC 3339's |\n|---|---|---|")
    usual_s, counts = median(run["RFC 3339"][0] for run in measured), measured[0]["RFC 3339"][2]
    for case in CASES:
        if sum(counts["all"]) != rows or any(run[case][2] != counts for run in measured):
            sys.exit(f"{case}: the counts differ")
        seconds = [run[case][0] for run in measured]
        ratio = median(seconds) / usual_s
        print(f"| {case} | {spread(seconds)} | {ratio:.2f}×, {verdict(ratio <= MAX_RATIO)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--runs", type=int, default=3)
    time_formats(**vars(parser.parse_args()))
