"""A topic, its workers and an independent count of what was written to it."""

import json
import random
import re
import threading
import urllib.error
import urllib.request
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from tests.support import Worker, create_topic, read_committed, theta, wait_until

REGIONS = [f"r{number}" for number in range(12)]
# Waiting out the default timeouts after every kill would make the tests slow.
IMPATIENT = [
    f"-X{setting}"
    for setting in (
        "session.timeout.ms=2000",
        "heartbeat.interval.ms=250",
        "transaction.timeout.ms=3000",
        "delivery.timeout.ms=2000",
    )
]


def totals_by_stream(estimates):
    """Each stream's last (n1, n0). Fails if any total ever fell."""
    totals = {}
    for message in estimates:
        estimate = json.loads(message.value())
        n1, n0 = totals.get(estimate["stream"], (0, 0))
        assert estimate["n1"] >= n1 and estimate["n0"] >= n0, f"{estimate} fell from {n1, n0}"
        totals[estimate["stream"]] = estimate["n1"], estimate["n0"]
    return totals


def advised_gaps(message):
    return [f"--accept-gap={gap}" for gap in re.findall(r"--accept-gap ([\w:-]+)", message)]


def get(url):
    """(status, body), with status 0 where nothing listens."""
    try:
        with urllib.request.urlopen(url, timeout=10) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""


class Scenario(ExitStack):
    by = label = "region"
    timeouts = IMPATIENT

    def __init__(self, servers, partitions=3, **topic_configs):
        super().__init__()
        self.servers, self.partitions = servers, partitions
        self.topic = create_topic(servers, partitions, **topic_configs)
        self.group = f"theta.{self.topic}"
        self.admin = AdminClient(
            {"bootstrap.servers": servers, "log_level": 0, "reconnect.backoff.max.ms": 500}
        )
        self.counts, self.unreadable = Counter(), []
        self._random = random.Random(1)
        self._producer = self.producer()

    def producer(self, **config):
        defaults = {"bootstrap.servers": self.servers, "enable.idempotence": True, "log_level": 0}
        return Producer(defaults | config)

    def observation(self):
        """A value to send, already in the independent count."""
        region, outcome = self._random.choice(REGIONS), int(self._random.random() < 0.3)
        self.expect(region, outcome)
        return json.dumps({"region": region, "outcome": outcome}).encode()

    def expect(self, region, outcome, times=1):
        self.counts["all", outcome] += times
        self.counts[f"{self.label}={region}", outcome] += times

    def feed(self, records=300, partition=None):
        """One in fifty cannot be read."""
        failures = []
        for number in range(records):
            if number % 50 == 49:
                self.unreadable.append(value := b"unreadable %d" % len(self.unreadable))
            else:
                value = self.observation()
            self._producer.produce(
                self.topic,
                value,
                partition=number % self.partitions if partition is None else partition,
                on_delivery=lambda error, _: error and failures.append(error),
            )
        assert self._producer.flush(200) == 0 and not failures

    @contextmanager
    def under_load(self):
        def keep_feeding():
            while not done.wait(0.05):
                self.feed(100)

        done, feeder = threading.Event(), threading.Thread(target=keep_feeding)
        feeder.start()
        try:
            yield
        finally:
            done.set()
            feeder.join()

    def arguments(self, *more, servers=None):
        source = "-b", servers or self.servers, "-t", self.topic
        return [*source, "--by", self.by, *self.timeouts, *more]

    def start(self, *more, servers=None):
        return self.enter_context(Worker(*self.arguments(*more, servers=servers)))

    def start_ready(self, *more, servers=None):
        worker = self.start(*more, servers=servers)
        worker.wait_for_log("ready")
        return worker

    def run_to_end(self, *more, exit_code=0, servers=None):
        """Its standard error."""
        arguments = self.arguments("-e", "--listen=127.0.0.1:0", *more, servers=servers)
        ended = theta("run", *arguments)
        assert ended.returncode == exit_code and "Traceback" not in ended.stderr, ended.stderr
        return ended.stderr

    def read(self, suffix):
        return read_committed(self.servers, f"{self.group}.{suffix}")

    def end_offset(self, suffix):
        """The committed end of partition 0, or -1 while the broker cannot say."""
        # A new client each time: after a broker restart, librdkafka's admin keeps a stale epoch.
        config = {"bootstrap.servers": self.servers, "group.id": "never-joined", "log_level": 0}
        with closing(Consumer(config)) as consumer, suppress(KafkaException):
            return consumer.get_watermark_offsets(TopicPartition(f"{self.group}.{suffix}", 0), 5)[1]
        return -1

    def published(self):
        return totals_by_stream(self.read("estimates"))

    def expected(self):
        streams = {stream for stream, _ in self.counts}
        return {stream: (self.counts[stream, 1], self.counts[stream, 0]) for stream in streams}

    def await_progress(self):
        """Until more is published than is now."""
        before = sum(self.published().get("all", ()))
        wait_until(lambda: sum(self.published().get("all", ())) > before, 90, 0.3)

    def await_exact(self):
        """Until all that was written is published; then checks the whole committed history."""
        expected = self.expected()

        def is_all_published():
            published = self.published()
            assert sum(published.get("all", ())) <= sum(expected["all"]), "counted twice"
            return published == expected and len(self.read("rejects")) >= len(self.unreadable)

        wait_until(is_all_published, 90, 0.3)
        assert sorted(each.value() for each in self.read("rejects")) == sorted(self.unreadable)
