"""Event time on a real broker: however ordered input is read, it gives a file's alerts."""

import csv
import json
import sys
import time

import numpy as np
import pytest

from tests.kafka.stages.ungrouped import Ungrouped
from tests.kafka.test_run import FLIGHTS
from tests.recovery.scenario import Scenario
from tests.support import Worker, read_committed, theta, wait_until
from worker.storage.blocks import decode_statement

OPTIONS = ["--time=time", "--above=0.25", "--window=1h"]
START_MS = 1_767_571_200_000


@pytest.fixture(scope="module")
def story():
    """Four regions, a record every three seconds for a day, each with a rise and a fall."""
    random, count = np.random.default_rng(1), 28_800
    regions = random.integers(0, 4, count)
    is_high = np.abs(np.arange(count) - 9000 - 4000 * regions) < 2500
    outcomes = random.random(count) < np.where(is_high, 0.5, 0.1)
    return [
        json.dumps({"time": START_MS + 3000 * i, "region": f"r{region}", "outcome": int(outcome)})
        for i, (region, outcome) in enumerate(zip(regions, outcomes, strict=True))
    ]


def alerts_of_a_file(*arguments, **options):
    analysed = theta("analyze", *arguments, "--json", **options)
    lines = map(json.loads, analysed.stdout.splitlines())
    return sorted(
        (each for each in lines if each["type"] in ("shift", "threshold")),
        key=lambda alert: alert["id"],
    )


@pytest.fixture(scope="module")
def expected(story):
    alerts = alerts_of_a_file("-", "--by=region", *OPTIONS, input="\n".join(story))
    assert {each["type"] for each in alerts} == {"shift", "threshold"} and len(alerts) >= 16
    return alerts


def send(scenario, producer, records, run_length=50):
    """In runs, as a sticky partitioner does. The last partition never gets any."""
    for number, record in enumerate(records):
        partition = number // run_length % (scenario.partitions - 1)
        producer.produce(scenario.topic, record, partition=partition)
    assert producer.flush(60) == 0


def committed_alerts(servers, group):
    alerts = (json.loads(each.value()) for each in read_committed(servers, f"{group}.alerts"))
    return sorted(alerts, key=lambda alert: alert["id"])


def finish_and_compare(scenario, story, expected):
    wait_until(lambda: sum(scenario.published().get("all", ())) == len(story), 90, 0.3)
    wait_until(lambda: len(committed_alerts(scenario.servers, scenario.group)) >= len(expected))
    assert committed_alerts(scenario.servers, scenario.group) == expected


def test_a_live_run_with_a_pause(broker, story, expected):
    with Scenario(broker, partitions=4) as scenario:
        scenario.start_ready(*OPTIONS)
        producer = scenario.producer()
        for start in range(0, len(story), 600):
            send(scenario, producer, story[start : start + 600])
            time.sleep(3 if start == 12_000 else 0.05)
        finish_and_compare(scenario, story, expected)


def test_a_backlog_read_by_three_workers(broker, story, expected):
    with Scenario(broker, partitions=4) as scenario:
        # They join first, or the quickest would read it all alone.
        workers = [scenario.start(*OPTIONS, "-Xsession.timeout.ms=20000") for _ in range(3)]
        group = scenario.admin.describe_consumer_groups
        wait_until(lambda: all("ready" in worker.log for worker in workers))
        wait_until(lambda: len(group([scenario.group])[scenario.group].result().members) == 3)
        for worker in workers:
            worker.pause()
        send(scenario, scenario.producer(), story)
        for worker in workers:
            worker.resume()
            time.sleep(1.5)
        finish_and_compare(scenario, story, expected)


def test_a_run_with_kills(broker, story, expected):
    with Scenario(broker, partitions=4) as scenario:
        workers = [scenario.start_ready(*OPTIONS) for _ in range(2)]
        producer = scenario.producer()
        for start in range(0, len(story), 600):
            send(scenario, producer, story[start : start + 600])
            time.sleep(0.1)
            if start in (7200, 14_400, 21_000):
                workers.pop(0).kill()
                workers.append(scenario.start(*OPTIONS))
            if start in (12_000, 19_200):
                scenario.await_progress()
        finish_and_compare(scenario, story, expected)


def test_the_flights_in_their_own_order_alert_as_if_sorted_given_a_days_grace(
    broker, new_topic, shared_data, tmp_path
):
    topic, flights = new_topic(6), shared_data("nyc-flights-2013-02.csv")
    with flights.open() as source, (tmp_path / "sorted.csv").open("w") as target:
        header, *rows = csv.reader(source)
        csv.writer(target).writerows([header, *sorted(rows, key=lambda row: row[-1])])
    expected = alerts_of_a_file(tmp_path / "sorted.csv", *FLIGHTS)
    with Worker("-b", broker, "-t", topic, *FLIGHTS, "--grace=1d") as worker:
        worker.wait_for_log("ready")
        assert theta("send", flights, "-b", broker, "-t", topic).returncode == 0
        wait_until(lambda: len(committed_alerts(broker, f"theta.{topic}")) >= len(expected) > 0)
    assert committed_alerts(broker, f"theta.{topic}") == expected


def test_a_few_records_then_silence_then_stray_times(broker):
    with Ungrouped(broker, partitions=2) as scenario:
        worker, producer = scenario.start_ready("--window=2s", "--window=1h"), scenario.producer()

        def write(value, count, offset_s=0):
            for _ in range(count):
                at_ms = int((time.time() + offset_s) * 1000)
                producer.produce(scenario.topic, value, partition=0, timestamp=at_ms)
            producer.flush()

        def figures():
            estimates = [each for each in scenario.read("estimates") if each.key() == b"all"]
            if estimates:
                last = json.loads(estimates[-1].value())
                parts = last, last["windows"]["2s"], last["windows"]["1h"], last["late"]
                return [(each["n1"], each["n0"]) for each in parts]
            return None

        write(b"0", 100, offset_s=-10)
        write(b"0", 100)
        wait_until(lambda: figures() == [(0, 200), (0, 0), (0, 200), (0, 0)])
        write(b"1", 1, offset_s=1800)
        write(b"1", 30, offset_s=-86_000)
        write(b"0", 1)
        wait_until(lambda: figures() == [(31, 201), (0, 0), (0, 201), (30, 0)])
        worker.wait_for_log("30 observations came far later")
        assert scenario.read("alerts") == []


def test_a_partition_far_ahead_is_held_back_until_the_slowest_catches_up(broker):
    limited = "import worker.kafka.stages.count.positions as p; p._MAX_OPEN_ROWS = 1000"
    program = [sys.executable, "-c", f"{limited}; import worker.__main__"]
    with Ungrouped(broker, partitions=2) as scenario:
        producer = scenario.producer(**{"batch.num.messages": 200})
        for partition in range(2):
            for number in range((8000, 2400)[partition]):
                at_ms = START_MS + 1000 * (number + 100_000 * partition)
                producer.produce(scenario.topic, b"0", partition=partition, timestamp=at_ms)
        producer.flush()
        small_fetches = "-Xmax.partition.fetch.bytes=1000", "--emit-every=0", "-e"
        with Worker(*scenario.arguments(*small_fetches), program=program) as worker:
            assert worker.wait() == 0
        read = [0, 0]
        for block in scenario.read("tallies"):
            for span in decode_statement(block.value()).spans if block.partition() == 0 else ():
                read[span.partition] = span.end
            assert read[1] <= 1800 or read[0] == 8000
        assert read == [8000, 2400]
