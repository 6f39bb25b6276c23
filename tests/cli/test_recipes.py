"""The files and commands of docs/recipes.md, as they are written there, on made-up feeds."""

import csv
import json
import random
import re
import shlex
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support import Worker, create_topic, produce, wait_until
from tests.support import theta as run_theta
from tests.support.receiver import receiver
from tests.web.clients import ask
from worker.cli.main import theta

MANUAL = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"```toml\n# (\S+)\n(.*?)```", MANUAL, re.DOTALL))
COMMANDS = [shlex.split(line) for line in re.findall(r"^theta (.*)", MANUAL, re.MULTILINE)]
NOT_POSITIVE = ["Not detected"] * 30 + ["Invalid"]
NOW = datetime.now(UTC)


def moments(count, step_s):
    """Each with whether it is in the last tenth, where the fault is."""
    for index in range(count):
        yield NOW - timedelta(seconds=step_s * (count - index)), index > 0.9 * count


def requests(draw):
    for time, is_faulty in moments(20_000, 0.02):
        service, route = draw.choice(["cart", "search"]), draw.choice(["/health", "/a", "/b"])
        fails = draw.random() < (0.5 if is_faulty and service == "cart" else 0.02)
        mean_ms = 900 if is_faulty and route == "/b" else 100
        yield {
            "time": time.isoformat(), "service": service, "route": route,
            "status": draw.choice([500, 503] if fails else [200, 404]),
            "latency_ms": draw.expovariate(1 / mean_ms),
        }  # fmt: skip


def payments(draw):
    for time, is_faulty in moments(20_000, 0.02):
        issuer = draw.choice(["US-0", "US-1", "DE-0", "DE-1"])
        fails = draw.random() < (0.8 if is_faulty and issuer == "US-0" else 0.05)
        statuses = ["declined", "error"] if fails else ["approved"] * 9 + ["pending"]
        yield {
            "time": time.isoformat(), "issuer": issuer, "country": issuer[:2],
            "psp": draw.choice("ab"), "test": draw.random() < 0.02,
            "status": draw.choice(statuses),
        }  # fmt: skip


def results(draw):
    for time, is_faulty in moments(20_000, 600):
        lab = draw.choice(["north", "south", "east"])
        is_positive = draw.random() < (0.5 if is_faulty and lab == "north" else 0.05)
        yield {
            "collected": time.date().isoformat(), "lab": lab, "assay": draw.choice(["pcr", "lamp"]),
            "result": "Detected" if is_positive else draw.choice(NOT_POSITIVE),
        }  # fmt: skip


def is_slow(row):
    return None if row["route"] == "/health" or row["status"] >= 500 else row["latency_ms"] > 300


FEEDS = {"requests.jsonl": requests, "payments.jsonl": payments, "results.csv": results}
# By monitor: its data, a row's outcome or None, and the stream with the fault.
MONITORS = {
    "errors": (
        "requests.jsonl",
        lambda row: None if row["route"] == "/health" else row["status"] >= 500,
        "service=cart",
    ),
    "slow": ("requests.jsonl", is_slow, "route=/b"),
    "declines": (
        "payments.jsonl",
        lambda row: None if row["test"] or row["status"] == "pending" else row["status"][0] != "a",
        "issuer=US-0",
    ),
    "positivity": (
        "results.csv",
        lambda row: {"Detected": True, "Not detected": False}.get(row["result"]),
        "lab=north",
    ),
}


@pytest.fixture(scope="module")
def rows():
    return {name: list(feed(random.Random(1))) for name, feed in FEEDS.items()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("recipes")
    for name, text in FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
    for name, own in rows.items():
        with (folder / name).open("w", newline="") as file:
            if name.endswith(".csv"):
                csv.writer(file).writerows([own[0], *(row.values() for row in own)])
            else:
                file.writelines(json.dumps(row) + "\n" for row in own)
    return folder


def expected_counts(rows, monitor):
    data, outcome_of, _ = MONITORS[monitor]
    outcomes = list(map(outcome_of, rows[data]))
    return outcomes.count(True), outcomes.count(False)


@pytest.mark.parametrize(
    ("monitor", "command"),
    list(zip(MONITORS, [each for each in COMMANDS if each[0] == "analyze"], strict=True)),
)
def test_on_history_a_recipe_counts_right_and_names_the_fault(folder, rows, monitor, command):
    with chdir(folder):
        ended = CliRunner().invoke(theta, [*command, "--json"], catch_exceptions=False)
    objects = list(map(json.loads, ended.stdout.splitlines()))
    [overall] = [each for each in objects if each["type"] == "estimate" and each["stream"] == "all"]
    assert (overall["n1"], overall["n0"]) == expected_counts(rows, monitor)
    causes = {each["id"]: each["cause"]["stream"] for each in objects if each["type"] == "incident"}
    assert list(causes.values()) == [MONITORS[monitor][2]]


@pytest.mark.parametrize("command", [each for each in COMMANDS if each[0] == "run"], ids=str)
def test_on_a_topic_a_recipe_counts_the_same_and_its_receiver_is_told(
    broker, folder, rows, command
):
    """The file is unchanged but for its topic and groups, since tests share a broker."""
    config, text = folder / f"own-{command[-1]}", FILES[command[-1]]
    topic = create_topic(broker)
    monitors = re.findall(r"\[monitor\.(\w+)\]", text)
    text = re.sub(r"\[monitor\.(\w+)\]", rf'\g<0>\ngroup = "{topic}.\1"', text)
    data = MONITORS[monitors[0]][0]
    with receiver() as server, chdir(folder):
        # Nothing may leave this machine.
        local = text.replace("https://events.pagerduty.com/v2/enqueue", server.url)
        config.write_text(local, encoding="utf-8")
        assert "://" not in local.replace(server.url, "")
        env = {"SLACK_URL": server.url, "WEBHOOK_URL": server.url, "PAGERDUTY_KEY": "key"}
        env |= {"THETA_BOOTSTRAP_SERVERS": broker, "THETA_TOPIC": topic}
        if ["send", data, "--config", command[-1]] in COMMANDS:
            assert run_theta("send", data, "--config", config, env=env).returncode == 0
        else:
            produce(broker, topic, map(json.dumps, rows[data]))
        with Worker(*command[1:-1], config, env=env) as worker:
            worker.wait_for_log("ready")
            for monitor in monitors:
                n1, n0 = expected_counts(rows, monitor)
                wait_until(lambda m=monitor, n=n1 + n0: observations(worker, m) == n)
                assert ask(worker.url, "stream", monitor=monitor)["n1"] == n1
                wait_until(lambda m=monitor: MONITORS[m][2] in json.dumps(server.taken))


def observations(worker, monitor):
    return ask(worker.url, "status", monitor=monitor)["observations"]
