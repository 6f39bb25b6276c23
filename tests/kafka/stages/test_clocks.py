"""Wrong clocks, stray times, delay and slow reporters, on a live worker with default settings."""

import json
import sys
import time
from datetime import UTC, datetime

import numpy as np
import pytest

from tests.kafka.stages.ungrouped import Ungrouped
from tests.support import Worker, wait_until

HOUR_MS, DAY_MS = 3_600_000, 86_400_000
START_MS = 1_767_571_200_000


@pytest.fixture
def scenario(broker):
    with Ungrouped(broker) as started:
        yield started


def alerts(scenario, stream="all"):
    every = (json.loads(each.value()) for each in scenario.read("alerts"))
    return [alert for alert in every if alert["stream"] == stream]


def words(scenario, stream="all"):
    return sorted(each.get("direction") or each["state"] for each in alerts(scenario, stream))


def last_estimate(scenario):
    values = [each.value() for each in scenario.read("estimates") if each.key() == b"all"]
    return json.loads(values[-1]) if values else {"n1": 0, "n0": 0}


def await_count(scenario, count):
    wait_until(lambda: sum(map(last_estimate(scenario).get, ("n1", "n0"))) == count, 90, 0.2)


def start_with_clock(scenario, offset_file, *options):
    """A worker whose wall clock is off by the seconds in that file."""
    offset = f"float(open({str(offset_file)!r}).read() or 0)"
    program = (
        "import time; true_ns = time.time_ns; "
        f"time.time_ns = lambda: true_ns() + int({offset} * 1e9); "
        "time.time = lambda: time.time_ns() / 1e9; import worker.__main__"
    )
    worker = Worker(*scenario.arguments(*options), program=[sys.executable, "-c", program])
    scenario.enter_context(worker).wait_for_log("ready")


@pytest.mark.parametrize(
    ("producer_s", "worker_s", "step_s"),
    [((7200, 7200), 0, 0), ((0, 0), -600, -600), ((0, 0), 0, -3600), ((600, 0), 0, 0)],
    ids=["producer ahead", "worker slow", "worker stepped back", "producer corrected"],
)
def test_a_shift_is_alerted_whichever_clock_is_wrong(
    scenario, tmp_path, producer_s, worker_s, step_s
):
    (offset_file := tmp_path / "offset").write_text(str(worker_s))
    start_with_clock(scenario, offset_file, "--above=0.3", "--time=time")
    producer, random = scenario.producer(), np.random.default_rng(1)

    def feed(theta, ahead_s, seconds):
        for _ in range(seconds * 10):
            for number, outcome in enumerate((random.random(30) < theta).tolist()):
                record = {"outcome": outcome, "time": int((time.time() + ahead_s) * 1000)}
                producer.produce(scenario.topic, json.dumps(record), partition=number % 3)
            producer.flush()
            time.sleep(0.1)

    feed(0.1, producer_s[0], seconds=6)
    offset_file.write_text(str(step_s))
    # The feed goes on, so that no pause gives the alert.
    wait_until(lambda: feed(0.9, producer_s[1], 1) or {"firing", "up"} <= {*words(scenario)}, 60, 0)
    assert words(scenario) == ["firing", "up"]


def test_records_dated_ahead_alert_when_their_time_comes_though_no_more_do(scenario):
    scenario.start_ready("--above=0.3", "--positives=ones", "--total=size", "--time=time")
    producer, due_ms = scenario.producer(), int(time.time() * 1000) + 6000
    producer.produce(scenario.topic, json.dumps({"ones": 900, "size": 1000, "time": due_ms}))
    producer.flush()
    wait_until(lambda: words(scenario) == ["firing"], 60)
    assert time.time() * 1000 >= due_ms


def test_two_records_stamped_today_do_not_make_an_old_backlog_late(scenario):
    count, now_ms = 60_000, int(time.time() * 1000)
    outcomes = np.random.default_rng(1).random(count) < np.repeat([0.1, 0.3], count // 2)
    producer = scenario.producer(**{"batch.num.messages": 500})
    for number, outcome in enumerate(outcomes.tolist()):
        at_ms = now_ms - 30 * DAY_MS + 100 * number
        at_ms = now_ms - 5000 * (number - 3000) if number in range(3000, 3006) else at_ms
        producer.produce(scenario.topic, b"%d" % outcome, partition=number % 3, timestamp=at_ms)
    producer.flush()
    scenario.run_to_end("-Xmax.partition.fetch.bytes=10000", "--emit-every=0")
    assert last_estimate(scenario)["late"] == {"n1": 0, "n0": 0} and words(scenario) == ["up"]


def test_a_week_is_not_judged_on_its_first_laboratory(scenario):
    options = "--positives=pos", "--total=n", "--time=week", "--window=1w", "--above=10%"
    scenario.start_ready(*options)
    producer, random, sent = scenario.producer(), np.random.default_rng(1), []

    def report(week, region, theta, size):
        row = {"week": START_MS + 7 * DAY_MS * week, "region": region, "n": size}
        producer.produce(scenario.topic, json.dumps(row | {"pos": random.binomial(size, theta)}))
        sent.append(size)

    labs = [("children", 0.26, 300), ("north", 0.05, 1000), ("south", 0.05, 1000)]
    for week in range(42):
        for lab in labs:
            report(week, *lab)
            if week >= 40:
                producer.flush()
                await_count(scenario, sum(sent))
                time.sleep(2)  # Long enough to be a pause.
    assert words(scenario) == []
    # A week that is whole is judged at once.
    for region, _, size in labs:
        report(42, region, 0.4, size)
    producer.flush()
    wait_until(lambda: words(scenario) == ["firing", "up"], 60)


def test_results_that_take_a_day_to_arrive_alert_soon_and_with_the_right_figures(scenario):
    random, count, shift_ms = np.random.default_rng(3), 12_000, START_MS + 44 * DAY_MS
    collected_ms = START_MS + 60_000 * random.integers(0, 50 * 1440, count)
    outcomes = random.random(count) < np.where(collected_ms < shift_ms, 0.05, 0.15)
    delays_h = np.where(outcomes, 38, 27) * random.lognormal(0, 0.6, count)
    reported_ms = collected_ms + delays_h * HOUR_MS
    scenario.start_ready("--time=collected", "--window=7d", "--emit-every=0")
    producer, last_day = scenario.producer(), 0
    order = [row for row in np.argsort(reported_ms) if reported_ms[row] < shift_ms + 4 * DAY_MS]
    for row in order:
        if (day := reported_ms[row] // DAY_MS) > last_day:
            last_day = day
            producer.flush()
            time.sleep(0.3)
        record = {"outcome": int(outcomes[row]), "collected": int(collected_ms[row])}
        producer.produce(scenario.topic, json.dumps(record))
    producer.flush()
    await_count(scenario, len(order))
    [alert] = wait_until(lambda: alerts(scenario), 30)
    assert datetime.fromisoformat(alert["time"]) > datetime.fromtimestamp(shift_ms / 1000, UTC)
    assert alert["direction"] == "up" and 0.04 < alert["before"]["theta"] < 0.06
    # By chance the four days before the shift are at 7%, so the onset may be put among them.
    assert 0.15 / 2 < alert["after"]["theta"] < 0.25
