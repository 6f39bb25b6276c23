"""Boards filled by the real engine, and clients that read them over HTTP."""

import json
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from urllib.parse import urlencode

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from worker.config.input_settings import InputSettings
from worker.config.watch_settings import WatchSettings
from worker.engine.streams import Streams
from worker.engine.tallies import Tallies, combine
from worker.kernels.texts import Texts
from worker.shards.worker_status import ShardView, StageStatus, WorkerStatus


class Group:
    """A worker's board without Kafka. `all` is in shard 0, and other names are dealt in turn."""

    def __init__(self, shard_count=2, start_ms=None, **watch_settings):
        self.worker_status = WorkerStatus("g", "t", InputSettings(), shard_count)
        self.worker_status.count, self.worker_status.estimate = (
            StageStatus("running"),
            StageStatus("running"),
        )
        self.shards = [
            Streams(WatchSettings(**watch_settings), shard=number, shard_count=shard_count)
            for number in range(shard_count)
        ]
        self.alerts = [() for _ in self.shards]
        self.clock_ms = start_ms or int(time.time()) * 1000 - 60_000
        self._homes = {"all": 0}
        self.post()

    def count(self, counts, steps=1, step_ms=100):
        """`counts` gives each stream's n1 and n0 for every step, or a list of those."""
        counts = {name: np.broadcast_to(each, (steps, 2)) for name, each in counts.items()}
        counts["all"] = np.sum(list(counts.values()), axis=0)
        times_ms = self.clock_ms + step_ms * np.arange(1, steps + 1)
        self.clock_ms = int(times_ms[-1])
        for name in counts:
            self._homes.setdefault(name, len(self._homes) % len(self.shards))
        for number, shard in enumerate(self.shards):
            names = [name for name in counts if self._homes[name] == number]
            ids = np.repeat(np.arange(len(names)), steps)
            pairs = np.array([counts[name] for name in names], np.int64).reshape(-1, 2)
            rows = np.column_stack([ids, np.tile(times_ms, len(names)), pairs])
            texts = Texts.of(name.encode() for name in names)
            shard.add(Tallies(texts, combine([rows])), self.clock_ms)
            self.alerts[number] += tuple(shard.close(self.clock_ms + 1))
        self.post()
        return self

    def shift(self, *names):
        """Takes these streams from 0.1 to 0.5."""
        self.count(dict.fromkeys(names, (10, 90)), steps=50)
        return self.count(dict.fromkeys(names, (50, 50)), steps=10)

    def post(self):
        self.worker_status.owned = {
            number: ShardView(shard.estimates(), self.alerts[number][-500:], shard.historian(0))
            for number, shard in enumerate(self.shards)
        }


def get(url, method="GET", headers=None):
    """The status, headers and text of the reply."""
    request = urllib.request.Request(url, method=method, headers=headers or {})
    try:
        reply = urllib.request.urlopen(request, timeout=30)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status, reply.headers, reply.read().decode()


def ask(url, endpoint, **parameters):
    return json.loads(get(f"{url}/api/{endpoint}?{urlencode(parameters)}")[2])


def is_ready(url):
    try:
        return get(f"{url}/readyz")[0] == 200
    except OSError:
        return False


def scrape(url):
    """Each sample name's list of (labels, value)."""
    samples = {}
    for family in text_string_to_metric_families(get(f"{url}/metrics")[2]):
        for sample in family.samples:
            samples.setdefault(sample.name, []).append((sample.labels, sample.value))
    return samples


@contextmanager
def listening(url, query="", headers=None):
    """An iterator of events, each a dict of its fields."""
    request = urllib.request.Request(f"{url}/api/events?{query}", headers=headers or {})

    def events(lines):
        fields = {}
        for line in lines:
            name, _, value = line.decode().removesuffix("\n").partition(": ")
            if name:
                fields[name] = json.loads(value) if name == "data" else value
            else:
                if "event" in fields:
                    yield fields
                fields = {}

    with urllib.request.urlopen(request, timeout=30) as reply:
        yield events(reply)
