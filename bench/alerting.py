"""From a shift in a new stream to its committed alert, on default settings."""

import random
import time

import orjson
from confluent_kafka import Producer

from bench.harness.report import heading, line, spread, verdict
from bench.harness.rows import ROWS
from bench.harness.topic import TIMEOUT_S, BenchError
from bench.harness.trial import Trial

RATE, BEFORE, AFTER, SHIFT_AT_S = 1000, 0.10, 0.30, 5
TARGET_S = 3
# The partition of a record that is sent so many seconds in.
_PARTITIONERS = {
    "all four in turn": lambda at_s: int(at_s * RATE) % 4,
    "one, with three never written": lambda _: 0,
    "each for two seconds": lambda at_s: int(at_s / 2) % 4,
}


def alerting(servers: str, runs: int) -> None:
    title = f"{RATE:,} a second, θ from {BEFORE} to {AFTER} after {SHIFT_AT_S} s"
    heading(f"Shift to committed alert: {title}", "partitions written", "seconds", "target")
    for name, partition_at in _PARTITIONERS.items():
        delays_s = [_delay_s(servers, partition_at, seed) for seed in range(runs)]
        line(name, spread(delays_s), f"{TARGET_S} s, {verdict(max(delays_s) < TARGET_S)}")


def _delay_s(servers: str, partition_at, seed: int) -> float:
    draw, producer = random.Random(seed).random, Producer({"bootstrap.servers": servers})
    with Trial(servers, ROWS["bare"], "theta") as trial:
        trial.launch().seconds_to_ready()
        alerts, _ = trial.follow("alerts", {})
        producer.list_topics(trial.topic.name, TIMEOUT_S)
        began_s, sent = time.monotonic(), 0
        while (alert := alerts.poll(0.005)) is None:
            while (at_s := sent / RATE) < time.monotonic() - began_s:
                outcome = draw() < (BEFORE if at_s < SHIFT_AT_S else AFTER)
                producer.produce(trial.topic.name, b"%d" % outcome, partition=partition_at(at_s))
                sent += 1
            if at_s > TIMEOUT_S:
                raise BenchError("no alert came")
        delay_s = time.monotonic() - began_s - SHIFT_AT_S
        alerts.close()
        producer.flush(TIMEOUT_S)
    if delay_s < 0 or orjson.loads(alert.value())["direction"] != "up":
        raise BenchError(f"a false alert: {alert.value()}")
    return delay_s
