"""The way from a periods topic into PostgreSQL, as docs/history.md gives it."""

import csv
import io
import json
import re
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path

import pandas as pd
import psycopg
import pytest

import worker
from tests.recovery.scenario import IMPATIENT
from tests.support import Worker, produce, read_committed, theta, wait_until
from tests.support.postgres import postgres

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def database():
    with postgres() as database:
        yield database


@contextmanager
def copying(broker, group, database):
    """It is killed on leaving."""
    program = [sys.executable, ROOT / "deploy/postgres/copy_periods.py", "-b", broker, "-g", group]
    impatient = "-Xsession.timeout.ms=2000", "-Xheartbeat.interval.ms=250"
    with subprocess.Popen([*program, "-d", database, *impatient]) as process:
        try:
            yield
            assert process.poll() is None
        finally:
            process.kill()


def query(database, sql, *values):
    with psycopg.connect(database) as connection:
        try:
            return connection.execute(sql, values or None).fetchall()
        except psycopg.errors.UndefinedTable:
            return []


def test_the_rki_weeks_equal_the_publishers_on_every_way(broker, new_topic, shared_data, database):
    path = shared_data("rki-weekly-pcr-tests.csv")
    rows = list(csv.DictReader(path.read_text().splitlines()))
    mondays = [date.fromisocalendar(*map(int, row["date"].split("-W")), 1) for row in rows]
    published = {
        monday: (int(row["tests_positive"]), round(float(row["tests_positive_ratio"]), 4))
        for monday, row in zip(mondays, rows, strict=True)
    }
    options = {"positives": "tests_positive", "total": "tests_total", "time": "date", "every": "1w"}
    flags = [f"--{name}={value}" for name, value in options.items()]

    def weeks(periods):
        return {
            pd.Timestamp(each["start"]).tz_convert(UTC).date(): (
                int(each["n1"]),
                round(float(each["theta"]), 4),
            )
            for each in periods
        }

    written = theta("analyze", path, *flags, "--csv", "-").stdout
    assert weeks(csv.DictReader(io.StringIO(written))) == published
    assert weeks(worker.analyze(pd.read_csv(path), **options).periods.to_pylist()) == published

    topic = new_topic()
    group, values = f"theta.{topic}", [json.dumps(row) for row in rows]
    running = "-b", broker, "-t", topic, *flags, *IMPATIENT

    def in_table():
        sql = "SELECT period_start, n1, theta FROM theta_periods WHERE theta_group = %s"
        found = query(database, sql, group)
        return weeks(dict(zip(("start", "n1", "theta"), row, strict=True)) for row in found)

    produce(broker, topic, values[:60])
    with Worker(*running) as first:
        wait_until(lambda: read_committed(broker, f"{group}.periods"), 120, 0.2)
        with copying(broker, group, database):
            wait_until(in_table, 60, 0.2)
        produce(broker, topic, values[60:100])
        first.kill()
    produce(broker, topic, values[100:])
    with Worker(*running, "--exit-at-end") as second:
        assert second.wait() == 0
    periods = [json.loads(each.value()) for each in read_committed(broker, f"{group}.periods")]
    assert weeks(periods) == published and len(periods) == len(published)
    with copying(broker, group, database):
        wait_until(lambda: in_table() == published, 60, 0.2)


def test_late_and_withdrawn_results_replace_their_rows(broker, new_topic, database):
    topic, today = new_topic(), datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    group, odd = f"theta.{topic}", "'); DROP TABLE theta_periods; --"
    [dashboard] = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/history.md").read_text(), re.S)
    dashboard = dashboard.replace("theta.tests", group)

    def send(*results):
        names = "id", "lab", "outcome"
        values = [dict(zip(names, each, strict=True)) | {"at": str(today)} for each in results]
        produce(broker, topic, map(json.dumps, values))

    def shown():
        return {(row[0], row[1], row[2], row[-1]) for row in query(database, dashboard)}

    options = "--by=lab", "--time=at", "--every=1d", "--id=id", "--withdrawn=outcome=void"
    send((1, "north", 1), (2, "north", 0), (3, odd, 1))
    with Worker("-b", broker, "-t", topic, *options):
        wait_until(lambda: read_committed(broker, f"{group}.periods"), 120, 0.2)
        with copying(broker, group, database):
            wait_until(lambda: shown() == {(today, "north", 0.5, 2), (today, odd, 1, 1)}, 60, 0.2)
            send((2, "north", 1), (3, odd, "void"))
            wait_until(lambda: shown() == {(today, "north", 1, 2), (today, odd, None, 0)}, 60, 0.2)
