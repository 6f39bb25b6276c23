"""The terminal's tables, of a file and of a group."""

import csv
import io
import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

from tests.support import produce, theta
from worker.cli.main import theta as command
from worker.engine.estimates import Shift, Threshold
from worker.output.tables.stream_choice import weightiest_alerts


def test_no_stream_crowds_out_the_alerts_of_the_others():
    def shift(stream, time_ms, ones):
        return Shift(stream, time_ms, "up", time_ms, (100, 900), (ones, 1000 - ones))

    def threshold(stream, time_ms, state):
        return Threshold(stream, time_ms, "above", state, 0.5, "1h", (9, 1))

    alerts = [shift("all", time_ms, 500 + time_ms) for time_ms in range(100)]
    alerts += [shift("lab=a", 3, 200), shift("lab=a", 4, 300), shift("lab=b", 5, 150)]
    alerts += [threshold("lab=b", 1, "firing"), threshold("lab=c", 1, "firing")]
    alerts += [threshold("lab=c", 2, "resolved")]

    def chosen(most):
        return {(alert.stream, alert.time_ms) for alert in weightiest_alerts(alerts, most)}

    assert chosen(4) == {("lab=b", 1), ("all", 99), ("lab=a", 4), ("lab=b", 5)}
    assert chosen(7) - chosen(4) == {("lab=c", 1), ("all", 98), ("lab=a", 3)}


@pytest.fixture(scope="module")
def payments():
    """A hundred shops in two countries. The smallest fails from the 150th minute on."""
    random, rows = np.random.default_rng(1), []
    for minute in range(200):
        for shop in range(100):
            total = 20 if shop == 99 else 40
            failed = int(random.binomial(total, 0.9 if shop == 99 and minute >= 150 else 0.05))
            time = f"2026-01-05T{minute // 60:02}:{minute % 60:02}:00Z"
            rows.append({"at": time, "shop": shop, "country": "UV"[shop % 2]})
            rows[-1] |= {"failed": failed, "total": total}
    return [json.dumps(row) for row in rows]


OPTIONS = "--positives=failed", "--total=total", "--time=at", "--each=shop,country", "--above=0.5"


def sections_of(text):
    """The streams in the table of totals, by the groups of lines that it is divided into."""
    table = text[text.index("stream ") : text.index("… and")]
    return [re.findall(r"^(all|\w+=\w+) ", part, re.M) for part in table.split("\n\n")]


def test_a_files_table_leads_with_the_incident_and_keeps_groupings_apart(payments):
    ran = CliRunner().invoke(command, ["analyze", "-", *OPTIONS], input="\n".join(payments))
    assert re.match(r"Incidents: 1 open\n +open +shop=99 went from", ran.stdout), ran.output
    first, shops, countries = sections_of(ran.stdout)[:3]
    assert (first, len(shops), "shop=99" in shops) == (["all"], 30, True)
    assert countries == ["country=U", "country=V"]


def test_status_leads_with_what_is_firing_and_writes_every_stream(broker, new_topic, payments):
    topic = new_topic()
    produce(broker, topic, payments)
    ran = theta("run", "-b", broker, "-t", topic, "-e", "--listen=127.0.0.1:0", *OPTIONS)
    assert ran.returncode == 0, ran.stderr

    def status(*options):
        arguments = ["status", "-b", broker, "-g", f"theta.{topic}", *options]
        return CliRunner().invoke(command, arguments, catch_exceptions=False).stdout

    text = status()
    assert re.match(r"Incidents: 1 open\n +open +shop=99 went from", text), text
    assert re.search(r"Firing: 1\n  shop=99 is above 0.5: θ 0\.\d+ of", text)
    assert "shop=99" in sections_of(text)[1]
    summary = json.loads(status("--json").splitlines()[-1])
    assert (summary["firing"], summary["open_incidents"][0]["cause"]["stream"]) == (1, "shop=99")
    rows = list(csv.DictReader(io.StringIO(status("--csv", "-"))))
    failed = sum(json.loads(each)["failed"] for each in payments)
    for grouping in ("", "shop", "country"):
        assert sum(int(row["n1"]) for row in rows if row["grouping"] == grouping) == failed
    assert [row["shop"] for row in rows if row["firing"]] == ["99"]
