"""A steady feed from an ordinary producer, and how long its records wait for a result."""

import threading
import time
from typing import Self

import numpy as np
from confluent_kafka import Producer

from bench.harness.blocks import THETA, value
from bench.harness.topic import TIMEOUT_S, BenchError
from bench.harness.trial import Trial


class Live:
    """Record i is due at i / rate, in stream i % streams.

    A stream keeps to one partition, so a result's total says which of its records it includes.
    Waits run from when a record was due, so a producer that falls behind hides nothing.
    """

    def __init__(self, trial: Trial, rate: int) -> None:
        self._trial, self._rate = trial, rate
        self._row = trial.topic.row
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._produce)
        self._earlier = trial.topic.counts.sum(axis=1)
        self._included = np.zeros(self._row.streams, np.int64)
        self._began_s = 0.0
        # For each result: its arrival, its stream, and that stream's records before and with it.
        self._arrivals: list[tuple[float, np.ndarray, np.ndarray, np.ndarray]] = []

    def __enter__(self) -> Self:
        self._producer = Producer(
            {"bootstrap.servers": self._trial.topic.servers, "linger.ms": 1, "log_level": 3}
            | {"enable.idempotence": True, "queue.buffering.max.messages": 0}
        )
        self._producer.list_topics(self._trial.topic.name, TIMEOUT_S)
        self._began_s = time.monotonic()
        self._thread.start()
        return self

    def __exit__(self, error_type: object, *error: object) -> None:
        self._stop.set()
        self._thread.join()
        if self._producer.flush(TIMEOUT_S):
            raise BenchError("the live feed was not delivered")
        if error_type is None:
            deadline_s = time.monotonic() + TIMEOUT_S
            sent = self._trial.topic.counts.sum(axis=1) - self._earlier
            while (self._included < sent).any() and time.monotonic() < deadline_s:
                self._poll()
            self._trial.wait_for_results()

    def watch(self, seconds: float) -> None:
        until_s = time.monotonic() + seconds
        while time.monotonic() < until_s:
            self._poll()

    def wait_past(self, moment_s: float) -> float:
        """The time at which every stream's result includes a record due after the moment."""
        streams = np.arange(self._row.streams)
        while self._due_s(streams, self._included - 1).min() <= moment_s:
            if time.monotonic() > moment_s + 2 * TIMEOUT_S:
                said = "".join(process.last_words() for process in self._trial.processes)
                raise BenchError(f"results did not flow again\n{said}")
            self._poll()
        return time.monotonic()

    def waits_s(self, after_s: float) -> np.ndarray:
        """For each record due after that much of the feed, the time to its first result."""
        waits = []
        for arrived_s, streams, before, included in self._arrivals:
            new = included - before
            ranks = np.arange(new.sum()) + np.repeat(before - (new.cumsum() - new), new)
            due_s = self._due_s(np.repeat(streams, new), ranks)
            waits.append(arrived_s - due_s[due_s >= self._began_s + after_s])
        return np.concatenate(waits)

    def _due_s(self, streams: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        return self._began_s + (ranks * self._row.streams + streams) / self._rate

    def _poll(self) -> None:
        streams = np.unique(self._trial.poll())
        if len(streams):
            included = self._trial.counts[streams].sum(axis=1) - self._earlier[streams]
            self._arrivals.append((time.monotonic(), streams, self._included[streams], included))
            self._included[streams] = included

    def _produce(self) -> None:
        row, topic, sent = self._row, self._trial.topic, 0
        random = np.random.default_rng(0)
        keys = [name.encode() if row.keyed else None for name in row.stream_names]
        # At high rates, waking every millisecond would take a core from what is being measured.
        while not self._stop.wait(0.001 if self._rate <= 10_000 else 0.02):
            numbers = np.arange(sent, int((time.monotonic() - self._began_s) * self._rate))
            streams = numbers % row.streams
            outcomes = (random.random(len(numbers)) < THETA).astype(np.int64)
            np.add.at(topic.counts, (streams, outcomes), 1)
            for stream, outcome in zip(streams.tolist(), outcomes.tolist(), strict=True):
                content = value(row, stream, outcome, sent, 0)
                self._producer.produce(topic.name, content, keys[stream], stream % row.partitions)
                sent += 1
            self._producer.poll(0)
