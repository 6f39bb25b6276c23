"""Incidents through a real broker."""

import json
import time

import numpy as np
import pytest

from tests.recovery.scenario import get
from tests.support import Worker, produce, read_committed, theta, wait_until

OPTIONS = ["--positives=failed", "--total=payments", "--time=at", "--each=issuer,psp"]
# 2026-01-05T00:00:00Z.
START_S = 1_767_571_200


def payments(first_s, seconds, down=(), seed=0):
    """A record a second for each of five issuers and two providers. `down` issuers fail 80%."""
    rng = np.random.default_rng([seed, first_s])
    return [
        json.dumps(
            {
                "at": at,
                "issuer": issuer,
                "psp": psp,
                "failed": int(rng.binomial(20, 0.8 if issuer in down else 0.05)),
                "payments": 20,
            }
        )
        for at in range(first_s, first_s + seconds)
        for issuer in "ABCDE"
        for psp in "xy"
    ]


@pytest.fixture
def published(broker):
    def read(topic):
        messages = read_committed(broker, f"theta.{topic}.incidents")
        records = [json.loads(each.value()) for each in messages]
        assert [each.key().decode() for each in messages] == [each["id"] for each in records]
        return records

    return read


def outline(records):
    return [(each["state"], each["cause"]["stream"], each["historic"]) for each in records]


def test_a_backlog_gives_the_files_incidents_and_only_what_goes_on_is_news(
    broker, new_topic, published, tmp_path
):
    lines = payments(START_S, 300) + payments(START_S + 300, 60, "B")
    lines += payments(START_S + 360, 300) + payments(START_S + 660, 60, "D")
    topic, file = new_topic(), tmp_path / "payments.jsonl"
    file.write_text("\n".join(lines))
    produce(broker, topic, lines)
    ended = theta("run", "-b", broker, "-t", topic, "-e", "--listen=:0", *OPTIONS)
    assert ended.returncode == 0, ended.stderr

    records = published(topic)
    assert outline(records) == [
        ("open", "issuer=B", True),
        ("resolved", "issuer=B", True),
        ("open", "issuer=D", True),
        ("updated", "issuer=D", False),
    ]
    printed = map(json.loads, theta("analyze", file, "--json", *OPTIONS).stdout.splitlines())
    of_file = [each for each in printed if each["type"] == "incident"]
    assert records == [each | {"group": f"theta.{topic}"} for each in of_file]


def test_an_incident_outlives_its_workers_and_each_of_them_shows_it(broker, new_topic, published):
    topic, first_s = new_topic(), int(time.time()) - 200
    options = ["-b", broker, "-t", topic, "-X", "session.timeout.ms=3000", *OPTIONS]

    def shown(worker):
        status, body = get(f"{worker.url}/api/incidents")
        return [each["state"] for each in json.loads(body)["incidents"]] if status == 200 else []

    produce(broker, topic, payments(first_s, 100))
    with Worker(*options) as one, Worker(*options) as other:
        wait_until(lambda: "shards [2, 3]" in one.log + other.log, 180)
        produce(broker, topic, payments(first_s + 100, 30, "B"))
        wait_until(lambda: shown(one) == shown(other) == ["open"])
        owner, survivor = (one, other) if "incident open" in one.log else (other, one)
        owner.kill()
        produce(broker, topic, payments(first_s + 130, 60))
        wait_until(lambda: shown(survivor) == ["resolved"])
    assert outline(published(topic)) == [
        ("open", "issuer=B", False),
        ("resolved", "issuer=B", False),
    ]
