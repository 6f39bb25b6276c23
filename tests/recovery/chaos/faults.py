"""The workers, and all that is done to them, their link, their broker and the clocks."""

import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.recovery.chaos.feed import THRESHOLD
from tests.recovery.network.quotas import set_quotas
from tests.support import Worker, wait_until

MAX_WORKERS = 3
CLIENT_ID = "chaos"
WEIGHTS = {
    "kill": 12,
    "pause": 6,
    "add": 4,
    "stop": 4,
    "other options": 5,
    "restart broker": 1,
    "kill broker": 1,
    "slow link": 4,
    "quota": 4,
    "worker's clock": 6,
    "producer's clock": 3,
}
WINDOWS = ["--window=10s", "--window=30d"]
ABOVE = f"--above={THRESHOLD}"
GROUP_OPTIONS = [*WINDOWS, ABOVE, "--forget-after=30d"]
OTHER_OPTIONS = [
    [],
    WINDOWS,
    [*GROUP_OPTIONS, "--window=1h"],
    [*WINDOWS, ABOVE, "--forget-after=2s"],
]
LINK_BYTES_PER_S = (100_000, 500_000, 2_500_000)
FETCH_QUOTAS, PRODUCE_QUOTAS = (None, 200_000, 1_000_000), (10_000, 50_000)
# How many faults a slow link or a quota lasts for.
SPELL_FAULTS = (2, 3, 4)
WORKER_OFFSETS_S = (0, 0, 5, -5, 70, -70, 600, -600)
# After a step back all is late until the clock has made it up, so the longest step is rare.
PRODUCER_OFFSETS_S = (0, 0, 0, 3, 3, -10, -10, 20, 20, 70)


class Faults:
    def __init__(self, cluster, proxy, scenario, feed, seed, bandwidth=1):
        """`bandwidth` multiplies those of slow links and quotas."""
        self._bandwidth = bandwidth
        self._cluster, self._proxy, self._scenario, self._feed = cluster, proxy, scenario, feed
        self._random = random.Random(seed)
        self._folder = Path(scenario.enter_context(tempfile.TemporaryDirectory()))
        self.done = Counter()
        # Each worker, and the file that sets its clock.
        self._workers, self._started = {}, 0
        # For each spell under way: the fault that it ends before, and what ends it.
        self._spells = {}
        self._add()
        self._add()

    def strike(self):
        ruled_out = {("add", MAX_WORKERS), ("stop", 1)}
        possible = [fault for fault in WEIGHTS if (fault, len(self._workers)) not in ruled_out]
        [fault] = self._random.choices(possible, [WEIGHTS[fault] for fault in possible])
        time.sleep(self._random.random())
        self.require_workers_alive()
        self.end_spells(self.done.total())
        self._inflict(fault, self._random.choice(list(self._workers)))
        self.done[fault] += 1
        # The other faults land in the recovery from this one.
        if self._random.random() < 0.6:
            self._await_commit()
        return fault

    def require_workers_alive(self):
        for worker in self._workers:
            assert worker.running, f"a worker stopped by itself:\n{worker.log}"

    def end_spells(self, due_by=float("inf")):
        for name, (due, end) in list(self._spells.items()):
            if due <= due_by:
                end()
                del self._spells[name]

    def _inflict(self, fault, victim):
        choice = self._random.choice
        match fault:
            case "add":
                self._add()
            case "stop":
                self._remove(victim, victim.stop)
            case "kill":
                self._remove(victim, victim.kill)
                self._add()
            case "other options":
                self._remove(victim, choice([victim.stop, victim.kill]))
                self._add(choice(OTHER_OPTIONS))
            case "pause":
                victim.pause()
                time.sleep(self._random.uniform(0.5, 5))
                victim.resume()
            case "restart broker":
                self._bounce_broker(self._cluster.stop)
            case "kill broker":
                self._bounce_broker(self._cluster.kill)
            case "slow link":
                self._proxy.limit(self._bandwidth * choice(LINK_BYTES_PER_S))
                self._begin_spell(fault, lambda: self._proxy.limit(None))
            case "quota":
                servers = self._cluster.servers
                quotas = choice(FETCH_QUOTAS), choice(PRODUCE_QUOTAS)
                set_quotas(
                    servers, CLIENT_ID, *(each and self._bandwidth * each for each in quotas)
                )
                self._begin_spell(fault, lambda: set_quotas(servers, CLIENT_ID))
            case "worker's clock":
                self._set_clock(self._workers[victim])
            case "producer's clock":
                self._feed.clock_offset_s = choice(PRODUCER_OFFSETS_S)

    def _add(self, options=GROUP_OPTIONS):
        self._started += 1
        clock_file = self._folder / f"clock-{self._started}"
        self._set_clock(clock_file)
        scenario, program = self._scenario, "tests.recovery.chaos.skewed_worker"
        worker = Worker(
            *scenario.arguments(*options, f"-Xclient.id={CLIENT_ID}", servers=self._proxy.servers),
            # Among hundreds of starts, a port chosen beforehand is sometimes taken by then.
            env={"CLOCK_FILE": clock_file, "THETA_LISTEN": "127.0.0.1:0"},
            program=(sys.executable, "-m", program),
        )
        self._workers[scenario.enter_context(worker)] = clock_file

    def _remove(self, worker, end):
        end()
        del self._workers[worker]

    def _set_clock(self, clock_file):
        draft = clock_file.with_suffix(".draft")
        draft.write_text(str(self._random.choice(WORKER_OFFSETS_S)))
        draft.replace(clock_file)

    def _bounce_broker(self, take_down):
        # A worker that finds no broker at its start rightly exits.
        for worker in self._workers:
            worker.wait_for_log(" stage: ")
        take_down(0)
        self._cluster.start(0)

    def _begin_spell(self, name, end):
        self._spells[name] = self.done.total() + self._random.choice(SPELL_FAULTS), end

    def _await_commit(self):
        before = self._scenario.end_offset("estimates")
        wait_until(lambda: self._scenario.end_offset("estimates") > before, 180, 0.2)
