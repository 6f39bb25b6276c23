"""What a steady feed costs on default settings: CPU, the wait for a result, and bytes on disk."""

import time
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
from kafka import KafkaAdminClient

from bench.harness.contenders import CONTENDERS
from bench.harness.live import Live
from bench.harness.report import figure, heading, line, progress
from bench.harness.rows import ROWS, Row
from bench.harness.trial import Trial

_RUN_S = 15
# A JVM's compiler needs the records, and few come. Its own CPU is left out.
_WARM_UP_S = {"streams": 20}
_MONTH_S = 30 * 86_400


@dataclass(frozen=True)
class Feed:
    title: str
    row: Row
    rate: int
    contenders: tuple[str, ...] = ("theta", "release", "streams")


FEEDS = {
    "trickle": Feed("20 records a second", ROWS["json"], 20, ("theta", "release")),
    "slow": Feed("100 records a second", ROWS["json"], 100),
    "streams": Feed(
        "10,000 records a second in 10,000 streams", replace(ROWS["json"], streams=10_000), 10_000
    ),
    "partitions": Feed(
        "50 records a second over 1,000 partitions",
        replace(ROWS["keys"], streams=1000, partitions=1000),
        50,
        ("theta", "release"),
    ),
}


def live(servers: str, feeds: list[str], contenders: list[str], scale: float) -> None:
    heading(
        "Live feeds",
        *("feed", "contender", "% of a core", "median wait, ms", "p99, ms"),
        *("tallies and state, KB/s", "all written, GB a month"),
    )
    for feed in map(FEEDS.__getitem__, feeds):
        for name in (each for each in feed.contenders if each in contenders):
            progress(f"{feed.title}: {name}")
            line(feed.title, CONTENDERS[name].title, *_measure(servers, feed, name, scale))


def _measure(servers: str, feed: Feed, name: str, scale: float) -> list[str]:
    warm_up_s = _WARM_UP_S.get(name, 5) * scale
    with Trial(servers, feed.row, name) as trial:
        trial.start()
        with Live(trial, feed.rate) as running:
            running.watch(warm_up_s)
            before_bytes, before_s, began_s = _stored_bytes(trial), _cpu_s(trial), time.monotonic()
            running.watch(_RUN_S * scale)
            cpu_s, took_s = _cpu_s(trial) - before_s, time.monotonic() - began_s
            written = _stored_bytes(trial) - before_bytes
    waits_ms = np.percentile(running.waits_s(after_s=warm_up_s) * 1000, [50, 99])
    internal, everything = written / took_s
    return [
        *map(figure, [100 * cpu_s / took_s, *waits_ms]),
        figure(internal / 1000) if trial.contender.is_theta else "",
        figure(everything * _MONTH_S / 1e9),
    ]


def _cpu_s(trial: Trial) -> float:
    return sum(each.cpu_s() - each.compiling_s() for each in trial.processes)


def _stored_bytes(trial: Trial) -> np.ndarray:
    """By the broker's logs: of the tallies and state, and of all the contender's topics."""
    with closing(KafkaAdminClient(bootstrap_servers=trial.topic.servers)) as admin:
        [broker] = admin.describe_log_dirs()
    sizes = {
        topic["name"]: sum(each["partition_size"] for each in topic["partitions"])
        for folder in broker["log_dirs"]
        for topic in folder["topics"]
        if topic["name"].startswith(trial.group)
    }
    internal = sum(size for name, size in sizes.items() if name.endswith((".tallies", ".state")))
    return np.array([internal, sum(sizes.values())])
