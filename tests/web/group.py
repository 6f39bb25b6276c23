"""A worker's status, filled by the real engine."""

import time

import numpy as np

from worker.config.input_settings import InputSettings
from worker.config.watch_settings import WatchSettings
from worker.engine.streams import Streams
from worker.engine.tallies import Tallies, combine
from worker.kernels.texts import Texts
from worker.shards.worker_status import ShardView, StageStatus, WorkerStatus


class Group:
    """A worker without Kafka. `all` is in shard 0, and other names are dealt in turn."""

    def __init__(self, shard_count=2, start_ms=None, **watch_settings):
        self.worker_status = WorkerStatus("g", "t", InputSettings(), shard_count)
        self.worker_status.count = StageStatus("running")
        self.worker_status.estimate = StageStatus("running")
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
