"""How long results stop when one of two workers goes."""

import itertools
import time
from collections.abc import Callable
from contextlib import closing

from kafka import KafkaAdminClient

from bench.harness.contenders import Process, wait_until_shared
from bench.harness.live import Live
from bench.harness.report import heading, line, progress, spread, verdict
from bench.harness.rows import ROWS
from bench.harness.topic import TIMEOUT_S
from bench.harness.trial import Trial

RATE = 10_000
Stop = Callable[[Trial], tuple[Process, float]]
"""Gives the worker that it stopped, and when."""


def _terminate(trial: Trial) -> tuple[Process, float]:
    trial.processes[0].child.terminate()
    return trial.processes[0], time.monotonic()


def _kill(trial: Trial) -> tuple[Process, float]:
    trial.processes[0].child.kill()
    return trial.processes[0], time.monotonic()


def _kill_in_transaction(trial: Trial) -> tuple[Process, float]:
    """The worst case: the survivor will take the id of partition 0, which does not fence this."""
    with closing(KafkaAdminClient(bootstrap_servers=trial.topic.servers)) as admin:

        def open_transactions() -> set[str]:
            [listed] = admin.list_transactions(state_filters=["Ongoing"]).values()
            ids = (each.transactional_id for each in listed)
            return {name for name in ids if name.startswith(trial.group) and name[-2:] != ".0"}

        victims = itertools.cycle(trial.processes)
        while True:
            if not (opened := open_transactions()):
                continue
            victim, frozen_at_s = next(victims), time.monotonic()
            victim.child.suspend()
            while opened and time.monotonic() < frozen_at_s + 0.5:
                opened &= open_transactions()
            if opened:
                victim.child.kill()
                return victim, frozen_at_s
            victim.child.resume()
            time.sleep(0.5)


_STOPS: list[tuple[str, Stop, int]] = [
    ("SIGTERM", _terminate, 5),
    ("SIGKILL", _kill, 20),
    ("SIGKILL inside a transaction", _kill_in_transaction, 20),
]


def failover(servers: str, runs: int) -> None:
    heading(
        f"One of two workers stopped, at {RATE:,} records a second in 100 streams",
        *("signal", "seconds until every stream has new results", "target"),
    )
    for name, stop, target_s in _STOPS:
        with Trial(servers, ROWS["keys"], "theta") as trial:
            trial.start()
            with Live(trial, RATE) as live:
                outages_s = [_outage_s(trial, live, stop) for _ in range(runs)]
        line(name, spread(outages_s), f"{target_s} s, {verdict(max(outages_s) <= target_s)}")


def _outage_s(trial: Trial, live: Live, stop: Stop) -> float:
    trial.launch()
    wait_until_shared(trial.topic.admin, trial.group, trial.processes)
    live.wait_past(time.monotonic())
    live.watch(2)
    victim, stopped_at_s = stop(trial)
    victim.child.wait(TIMEOUT_S)
    # Only records from after its exit, so that its own last commit does not pass for recovery.
    exited_s = time.monotonic()
    trial.retire(victim)
    outage_s = live.wait_past(exited_s) - stopped_at_s
    progress(f"{outage_s:.2f} s")
    return outage_s
