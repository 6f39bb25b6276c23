"""A worker's status, filled by the real engine."""

import time
from dataclasses import replace

import numpy as np

from worker.config.input_settings import InputSettings
from worker.config.watch_settings import WatchSettings, Window
from worker.engine.incidents.records import Cause, Incident
from worker.engine.streams import Streams
from worker.engine.tallies import Tallies, combine
from worker.kernels.texts import Texts
from worker.shards.worker_status import ShardView, StageStatus, WorkerStatus


class KnownNoise:
    """In place of what streams would take days of data to learn."""

    def __init__(self, names, dispersion, learning):
        self.dispersion = np.full(len(names), float(dispersion))
        self.learning = np.array([name in learning for name in names], np.bool_)

    def dispersion_over(self, streams, counts, span_ms):
        return self.dispersion[streams]


class Group:
    """A worker without Kafka. `all` is in shard 0, and other names are dealt in turn."""

    def __init__(self, shard_count=2, start_ms=None, read=None, **watch_settings):
        self.worker_status = WorkerStatus("g", "t", read or InputSettings(), shard_count)
        self.worker_status.knows_incidents = True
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
            tallies = Tallies(texts, combine([rows]))
            self.alerts[number] += tuple(shard.advance(tallies, self.clock_ms))
        self.post()
        return self

    def shift(self, *names):
        """Takes these streams from 0.1 to 0.5."""
        self.count(dict.fromkeys(names, (10, 90)), steps=50)
        return self.count(dict.fromkeys(names, (50, 50)), steps=10)

    def with_noise(self, dispersion=1, learning=()):
        """Until the next count, all streams have this dispersion, and those named are learning."""
        views = dict(self.worker_status.owned)
        for number, view in views.items():
            noise = KnownNoise(view.estimates.names, dispersion, learning)
            views[number] = replace(view, estimates=replace(view.estimates, noise=noise))
        self.worker_status.owned = views
        return self

    def post(self):
        self.worker_status.owned = {
            number: ShardView(shard.estimates(), self.alerts[number][-500:], shard.historian(0))
            for number, shard in enumerate(self.shards)
        }


def with_different_windows():
    """As in a deploy that adds a window: the shard of `all` has 1d and 1h, and k=a's only 1h."""
    new = Group(windows=(Window("1d", 86_400_000), Window("1h", 3_600_000)))
    old = Group(windows=(Window("1h", 3_600_000),))
    views = [group.count({"k=a": (1, 3)}).worker_status.owned for group in (new, old)]
    new.worker_status.owned = {0: views[0][0], 1: views[1][1]}
    return new


def incident(stream, state="open", onset_ms=1_700_000_000_000, **more):
    """From 5% to 80% of 500, for ten minutes. Its id is its cause's label."""
    cause = Cause(stream, before=(50, 950), after=(400, 100), expected=0.05, share_of_excess=0.97)
    fields = {"streams": (stream, "all"), "stream_count": 2} | more
    return Incident(
        id=stream.partition("=")[2],
        state=state,
        direction="up",
        onset_ms=onset_ms,
        time_ms=onset_ms + 600_000,
        cause=cause,
        **fields,
    )
