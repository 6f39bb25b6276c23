"""How long a report of many streams takes to open in Chromium: `python -m bench.opening`."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
from playwright.sync_api import sync_playwright
from pyarrow import csv

from bench.harness.report import figure, heading, line, spread, verdict

MAX_OPEN_S = 3
TARGET_STREAMS = 10_000


def _write_rows(path: Path, streams: int, days: int) -> None:
    """A row a day for each stream, each with its own θ and size. One in ten shifts half way."""
    random = np.random.default_rng(1)
    thetas = np.tile(random.uniform(0.01, 0.3, streams), (days, 1))
    thetas[days // 2 :, ::10] *= 3
    sizes = random.poisson(random.uniform(20, 2000, streams), (days, streams))
    columns = {
        "day": np.repeat(np.datetime64("2024-01-01") + np.arange(days), streams),
        "site": np.tile(np.arange(streams), days),
        "ones": random.binomial(sizes, thetas).ravel(),
        "tests": sizes.ravel(),
    }
    csv.write_csv(pa.table(columns), path)


def _analyze_s(rows: Path, *options: str | Path) -> float:
    read = ["--positives", "ones", "--total", "tests", "--time", "day", "--by", "site"]
    began_s = time.monotonic()
    command = [sys.executable, "-m", "worker", "analyze", rows, *read, *options]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began_s


def _times_s(report: Path, streams: int, runs: int) -> list[tuple[float, float]]:
    """To the list and the chart, then from a search to its stream's chart. Each in a new tab."""
    times_s, last = [], f"site={streams - 1}"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(runs):
            with browser.new_page() as page:
                began_s = time.monotonic()
                page.goto(report.as_uri())
                page.get_by_text(f"1–25 of {streams + 1:,}").wait_for()
                page.locator("#likelihood canvas").wait_for()
                opened_s = time.monotonic()
                page.locator("#search").fill(last)
                page.locator("#rows").get_by_text(last).click()
                page.locator("#name").get_by_text(last).wait_for()
                times_s.append((opened_s - began_s, time.monotonic() - opened_s))
    return times_s


@click.command()
@click.option("--streams", type=click.IntRange(25), default=TARGET_STREAMS, show_default=True)
@click.option("--days", type=click.IntRange(2), default=90, show_default=True)
@click.option("--every", metavar="LENGTH", help="For theta analyze.")
@click.option("--runs", type=click.IntRange(1), default=5, show_default=True)
def main(streams: int, days: int, every: str | None, runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows, report = Path(folder, "rows.csv"), Path(folder, "report.html")
        _write_rows(rows, streams, days)
        made_s = _analyze_s(rows, "--html", report, *(["--every", every] if every else []))
        opens_s, searches_s = zip(*_times_s(report, streams, runs), strict=True)
        megabytes = report.stat().st_size / 1e6
    title = f"A report of {streams:,} streams over {days} days"
    heading(title, "analysed, s", "MB", "opens, s", "finds a stream, s", "target")
    target = f"{MAX_OPEN_S} s, {verdict(max(opens_s) < MAX_OPEN_S)}"
    cells = figure(made_s), figure(megabytes), spread(opens_s), spread(searches_s)
    line(*cells, target if streams == TARGET_STREAMS else "")


main()
