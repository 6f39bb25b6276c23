"""The producer: its records, its clock, and the shifts that are planted in them."""

import threading
import time
from typing import NamedTuple

import numpy as np

from tests.recovery.scenario import REGIONS

LOW, THRESHOLD, HIGH = 0.05, 0.3, 0.6
# Pairs of these shift in turn, so that each has long been steady when its turn comes.
SHIFTING = REGIONS[:8]
ALWAYS_HIGH = REGIONS[8:10]
# The last region is heard from only at the start: a shorter --forget-after would erase it.
HEARD_THROUGHOUT = len(REGIONS) - 1
RECORDS_PER_SEND = 5000
ONE_UNREADABLE_IN = 10_000


class Shift(NamedTuple):
    region: str
    at_ms: int
    direction: str


class Feed(threading.Thread):
    """Writes bare keyed values, keeping pace with the faults so that each meets some load.

    θ depends on a record's timestamp, so a shift stays one sharp step whatever the clock does.
    """

    def __init__(self, scenario, seed, records_per_s):
        super().__init__(daemon=True)
        self.allowed = self.sent = self.clock_offset_s = 0
        self.shifts, self.failures = [], []
        self._scenario, self._records_per_s = scenario, records_per_s
        self._random = np.random.default_rng(seed)
        self._newest_ms, self._total, self._lock = 0, None, threading.Lock()

    def plant_shifts(self):
        first = len(self.shifts) % len(SHIFTING)
        direction = ("up", "down")[len(self.shifts) // len(SHIFTING) % 2]
        with self._lock:
            at_ms = (self._newest_ms // 1000 + 1) * 1000
            self.shifts += [Shift(each, at_ms, direction) for each in SHIFTING[first : first + 2]]

    def finish(self, records):
        """Blocks until that many have been written, or as many as have been by now."""
        with self._lock:
            self.allowed = self._total = max(records, self.sent)
        self.join()
        assert self.sent == self._total and not self.failures

    def run(self):
        producer = self._scenario.producer(
            **{
                "linger.ms": 50,
                "message.timeout.ms": 0,
                "queue.buffering.max.messages": 0,
                "reconnect.backoff.max.ms": 500,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self.failures.append(error),
            }
        )
        while self.sent != self._total:
            started_s = time.monotonic()
            with self._lock:
                # Ahead of the faults it trickles, so that no fault finds the workers idle.
                size = RECORDS_PER_SEND if self.sent < self.allowed else 100
                if self._total is not None:
                    size = min(size, self._total - self.sent)
                self._send(producer, size)
            while len(producer) > 500_000:
                producer.poll(0.1)
            producer.poll(0)
            pause_s = size / self._records_per_s if size == RECORDS_PER_SEND else 0.1
            time.sleep(max(started_s + min(pause_s, 0.1) - time.monotonic(), 0))
        producer.flush()

    def _send(self, producer, size):
        scenario, keys = self._scenario, [region.encode() for region in REGIONS]
        now_ms = self._now_ms()
        regions = self._random.integers(0, HEARD_THROUGHOUT if self.sent else len(REGIONS), size)
        outcomes = (self._random.random(size) < self._thetas(now_ms)[regions]).astype(int)
        values = [(b"0", b"1")[outcome] for outcome in outcomes.tolist()]
        readable = (self.sent + np.arange(size)) % ONE_UNREADABLE_IN != ONE_UNREADABLE_IN - 1
        for index in np.flatnonzero(~readable):
            values[index] = b"unreadable %d" % (self.sent + index)
            scenario.unreadable.append(values[index])
        for value, region in zip(values, regions.tolist(), strict=True):
            producer.produce(scenario.topic, value, keys[region], timestamp=now_ms)
        for cell, count in enumerate(np.bincount((2 * regions + outcomes)[readable]).tolist()):
            scenario.expect(REGIONS[cell // 2], cell % 2, count)
        self.sent += size

    def _now_ms(self):
        now_ms = int((time.time() + self.clock_offset_s) * 1000)
        self._newest_ms = max(self._newest_ms, now_ms)
        return now_ms

    def _thetas(self, time_ms):
        thetas = dict.fromkeys(REGIONS, LOW) | dict.fromkeys(ALWAYS_HIGH, HIGH)
        for shift in self.shifts:
            if shift.at_ms <= time_ms:
                thetas[shift.region] = HIGH if shift.direction == "up" else LOW
        return np.array(list(thetas.values()))
