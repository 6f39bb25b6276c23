"""What a worker needs beside CPU for its records: memory, and time to start and restore."""

import subprocess
import time
from statistics import median

from bench.harness.blocks import BLOCK_RECORDS
from bench.harness.contenders import THETA
from bench.harness.live import Live
from bench.harness.report import figure, heading, line, spread, verdict
from bench.harness.rows import ROWS
from bench.harness.topic import Source
from bench.harness.trial import Trial

_BACKLOG_BLOCKS = 10_000
_IDLE_S = 15
_LIVE_S = 20


def footprint(servers: str, runs: int, scale: float) -> None:
    heading("Footprint", "what", "measured", "target")
    _judge("`theta --help`", [_help_s() for _ in range(3 * runs)], "s", 0.3)
    _start_and_idle(servers, runs, scale)
    _many_streams(servers, runs, scale)
    _backlog(servers, scale)


def _judge(what: str, numbers: list[float], unit: str, target: float) -> None:
    line(what, f"{spread(numbers)} {unit}", f"{target} {unit}, {verdict(median(numbers) < target)}")


def _help_s() -> float:
    began_s = time.monotonic()
    subprocess.run([*THETA, "--help"], check=True, capture_output=True)
    return time.monotonic() - began_s


def _start_and_idle(servers: str, runs: int, scale: float) -> None:
    with Trial(servers, ROWS["keys"], "theta") as trial:
        trial.start()
        time.sleep(3)
        before_s = trial.cpu_s()
        time.sleep(_IDLE_S * scale)
        _judge("idle", [100 * (trial.cpu_s() - before_s) / (_IDLE_S * scale)], "% of a core", 2)
    ready_s = []
    for _ in range(runs):
        with Trial(servers, ROWS["keys"], "theta") as trial:
            ready_s.append(trial.launch().seconds_to_ready())
    _judge("launch to ready, once compiled", ready_s, "s", 5)


def _many_streams(servers: str, runs: int, scale: float) -> None:
    row = ROWS["many"]
    with Trial(servers, row, "theta") as trial:
        trial.start()
        trial.run(Source(row).blocks(0, max(1, round(100 * scale))))
        backlog_mb = trial.processes[0].peak_memory_mb()
        restore_s = [_restart_s(trial) for _ in range(runs)]
        _judge("launch to first new results, restoring 100,000 streams", restore_s, "s", 10)
        with Live(trial, row.streams) as live:
            live.watch(_LIVE_S * scale)
        oldest_s = live.waits_s(after_s=0).max()
        _judge("oldest estimate, with 100,000 streams changing every second", [oldest_s], "s", 5)
        peak_mb = max(backlog_mb, trial.processes[0].peak_memory_mb())
        _judge("peak memory, 100,000 streams", [peak_mb], "MB", 1000)


def _restart_s(trial: Trial) -> float:
    (process,) = trial.processes
    process.child.terminate()
    process.child.wait(60)
    trial.retire(process)
    return trial.start().wall_s


def _backlog(servers: str, scale: float) -> None:
    row, blocks = ROWS["keys"], max(1, round(_BACKLOG_BLOCKS * scale))
    with Trial(servers, row, "theta") as trial:
        trial.topic.append(Source(row).blocks(0, blocks))
        process, total = trial.launch(), blocks * BLOCK_RECORDS
        # The most that was resident while the results stood in each fifth of the backlog.
        fifths_mb: dict[int, float] = {}

        def sample() -> None:
            if counted := int(trial.counts.sum()):
                fifth = 5 * (counted - 1) // total
                fifths_mb[fifth] = max(fifths_mb.get(fifth, 0), process.memory_mb())

        trial.wait_for_results(sample)
        _judge("peak memory, 100 streams", [process.peak_memory_mb()], "MB", 300)
    by_fifth = ", ".join(f"{fifths_mb[at]:.0f}" if at in fifths_mb else "-" for at in range(5))
    line(f"memory in each fifth of a backlog of {figure(total)} records", f"{by_fifth} MB", "flat")
