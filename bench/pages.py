"""What open pages cost: two groups work off one backlog side by side, and one is watched.

Runs that take turns cannot show a few percent, since a machine's speed drifts by more than that.
"""

import secrets
import socket
import threading
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from selectors import EVENT_READ, DefaultSelector
from statistics import linear_regression, mean, stdev
from typing import NamedTuple, Self
from urllib.parse import urlencode

import orjson
from confluent_kafka import Consumer, TopicPartition
from scipy.stats import t as student

from bench.harness.contenders import CONTENDERS, Process, wait_until_shared
from bench.harness.report import figure, heading, line, progress, verdict
from bench.harness.rows import ROWS
from bench.harness.topic import TIMEOUT_S, BenchError, Source, Topic, delete_topics
from worker.local.ports import free_ports

MAX_COST_PERCENT = 10
# More than a group counts in a run.
BACKLOG_BLOCKS = {"keys": 6000, "many": 500}
# The first round imports SciPy and sorts the names, and a new group names its streams.
_SETTLE_S, _MEASURE_S = 5, 16


class _Moment(NamedTuple):
    records: int
    cpu_s: float
    wall_s: float


class _Group(ExitStack):
    """New workers on the backlog, and their progress at each commit."""

    def __init__(self, topic: Topic, workers: int) -> None:
        super().__init__()
        self._topic, self._name = topic, f"{topic.name}-{secrets.token_hex(4)}"
        self._ports = free_ports(workers)
        self.port = self._ports[0]
        self.moments: list[_Moment] = []

    def __enter__(self) -> Self:
        topic = self._topic
        self.callback(delete_topics, topic.admin, self._name)
        self._processes = []
        for port in self._ports:
            listen = ["--listen", f"127.0.0.1:{port}"]
            command = CONTENDERS["theta"].command(
                topic.servers, topic.name, self._name, topic.row, listen
            )
            self._processes.append(self.enter_context(closing(Process(command))))
        settings = {"bootstrap.servers": topic.servers, "group.id": self._name, "log_level": 3}
        # Or each question would wait for the transaction in progress.
        settings["isolation.level"] = "read_uncommitted"
        self._offsets = self.enter_context(closing(Consumer(settings)))
        return self

    def wait_until_working(self) -> None:
        wait_until_shared(self._topic.admin, self._name, self._processes)

    def note_progress(self) -> None:
        topic = self._topic
        partitions = [TopicPartition(topic.name, index) for index in range(topic.row.partitions)]
        committed = self._offsets.committed(partitions, TIMEOUT_S)
        records = sum(max(each.offset, 0) for each in committed)
        if not self.moments or records > self.moments[-1].records:
            cpu_s = sum(process.cpu_s() for process in self._processes)
            self.moments.append(_Moment(records, cpu_s, time.monotonic()))

    def rates(self) -> tuple[float, float]:
        """Records per CPU-second and per wall second."""
        # The first moment is the start of the measurement, not a commit.
        records, *clocks = zip(*self.moments[1:], strict=True)
        if records[-1] > 0.9 * self._topic.counts.sum():
            raise BenchError("the backlog ran out; give a larger --scale")
        per_cpu_s, per_wall_s = (linear_regression(clock, records).slope for clock in clocks)
        return per_cpu_s, per_wall_s

    def status(self) -> dict:
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/api/status") as reply:
            return orjson.loads(reply.read())


@contextmanager
def _open_pages(port: int, streams: Sequence[str]) -> Iterator[None]:
    """For each stream, the event stream of a page that shows it, read as fast as it comes."""
    stop, dropped = threading.Event(), threading.Event()

    def read() -> None:
        while not (stop.is_set() or dropped.is_set()):
            if not all(key.fileobj.recv(1 << 20) for key, _ in selector.select(0.1)):
                dropped.set()

    with ExitStack() as stack:
        selector = stack.enter_context(DefaultSelector())
        for name in streams:
            query = {"streams": "limit=25", "stream": urlencode({"name": name})}
            query |= {"alerts": "limit=30", "incidents": "only=open&limit=20"}
            page = stack.enter_context(socket.create_connection(("127.0.0.1", port), 60))
            request = f"GET /api/events?{urlencode(query)} HTTP/1.1\r\nHost: localhost\r\n\r\n"
            page.sendall(request.encode())
            if page.recv(12) != b"HTTP/1.1 200":
                raise BenchError("a page was refused")
            selector.register(page, EVENT_READ)
        reader = threading.Thread(target=read)
        reader.start()
        stack.callback(reader.join)
        stack.callback(stop.set)
        yield
    if dropped.is_set():
        raise BenchError("a page was dropped")


def _losses(topic: Topic, workers: int, streams: Sequence[str], watched_first: bool) -> list[float]:
    """The percentages that the watched group loses, per CPU-second and per wall second."""
    with _Group(topic, workers) as first, _Group(topic, workers) as second:
        watched, alone = (first, second) if watched_first else (second, first)
        first.wait_until_working()
        second.wait_until_working()
        with _open_pages(watched.port, streams):
            time.sleep(_SETTLE_S)
            end_s = time.monotonic() + _MEASURE_S
            while time.monotonic() < end_s:
                first.note_progress()
                second.note_progress()
                time.sleep(0.05)
            status = watched.status()
        if streams and not (status["complete"] and status["streams"] > topic.row.streams):
            raise BenchError(f"the pages did not have every stream: {status}")
        pairs = list(zip(watched.rates(), alone.rates(), strict=True))
    progress(", ".join(f"{figure(ours)} against {figure(theirs)}" for ours, theirs in pairs))
    return [100 * (1 - ours / theirs) for ours, theirs in pairs]


def pages(
    servers: str, rows: Sequence[str], counts: Sequence[int], workers: int, runs: int, scale: float
) -> None:
    heading(
        "Throughput lost to open pages, with a 95% interval",
        *("streams", "workers", "pages", "per CPU-second", "per wall second", "target"),
    )
    for name in rows:
        row = ROWS[name]
        topic = Topic(servers, f"bench-{secrets.token_hex(4)}", row)
        topic.append(Source(row).blocks(0, round(BACKLOG_BLOCKS[name] * scale)))
        for count in counts:
            # A stream for each page, since pages that show the same share their answers.
            streams = [f"key={name}" for name in row.stream_names[:count]]
            losses = [_losses(topic, workers, streams, run % 2 == 0) for run in range(runs)]
            columns = list(zip(*losses, strict=True))
            met = verdict(max(map(mean, columns)) < MAX_COST_PERCENT)
            target = f"{MAX_COST_PERCENT}%, {met}" if streams else "a control"
            line(f"{row.streams:,}", workers, len(streams), *map(_with_interval, columns), target)
        delete_topics(topic.admin, topic.name)


def _with_interval(percents: Sequence[float]) -> str:
    margin = student.ppf(0.975, len(percents) - 1) * stdev(percents) / len(percents) ** 0.5
    return f"{mean(percents):.1f}% ± {margin:.1f}"
