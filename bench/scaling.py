"""How Theta's cost and internal traffic grow with streams, partitions and workers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from bench.harness.blocks import BLOCK_RECORDS
from bench.harness.contenders import wait_until_shared
from bench.harness.live import Live
from bench.harness.report import figure, heading, line
from bench.harness.rows import ROWS, Row
from bench.harness.topic import BenchError, Source
from bench.harness.trial import Trial

_RUN_BLOCKS = 300
_LIVE_RATE = 100_000
_LIVE_S = 8
_OPTIONS = ["--max-streams", "2000000"]
_COLUMNS = "records per CPU-second", "per wall second", "peak MB", "internal bytes a record"


@dataclass
class Traffic:
    """Bytes of keys and values written to the tallies and the state."""

    size_bytes: int = 0
    missed: bool = False


def scaling(servers: str, scale: float) -> None:
    keys, blocks = ROWS["keys"], max(1, round(_RUN_BLOCKS * scale))
    backlog = f"a backlog of {figure(blocks * BLOCK_RECORDS)} bare values"
    heading(f"By streams: {backlog}", "streams", *_COLUMNS, "share of input")
    for streams in (1, 100, 10_000, 100_000, 1_000_000):
        line(f"{streams:,}", *_backlog(servers, replace(keys, streams=streams), 1, blocks))
    heading(f"By partitions: {backlog}, 200 streams", "partitions", *_COLUMNS, "share of input")
    for partitions in (1, 4, 50, 200):
        row = replace(keys, streams=200, partitions=partitions)
        line(partitions, *_backlog(servers, row, 1, blocks))
    heading(f"By workers: {backlog}, 100 streams", "workers", *_COLUMNS, "share of input")
    for workers in (1, 2, 4):
        line(workers, *_backlog(servers, keys, workers, blocks))
    heading(
        f"Live, at {_LIVE_RATE:,} a second", "streams", "% of a core", "internal bytes a second"
    )
    for streams in (1, 100, 100_000):
        line(f"{streams:,}", *_live(servers, replace(keys, streams=streams), _LIVE_S * scale))


def _backlog(servers: str, row: Row, workers: int, blocks: int) -> list[str]:
    with Trial(servers, row, "theta", _OPTIONS) as trial:
        trial.start()
        for _ in range(workers - 1):
            trial.launch()
        wait_until_shared(trial.topic.admin, trial.group, trial.processes)
        # Once more, so that no worker is still restoring when the backlog is released.
        source = Source(row)
        trial.run(source.blocks(0, 1))
        before_bytes = trial.topic.size_bytes
        with _traffic(trial) as traffic:
            cost = trial.run(source.blocks(1, blocks))
        return [
            figure(cost.per_cpu_s),
            figure(cost.per_wall_s),
            f"{sum(process.peak_memory_mb() for process in trial.processes):.0f}",
            figure(traffic.size_bytes / cost.records),
            f"{figure(100 * traffic.size_bytes / (trial.topic.size_bytes - before_bytes))}%",
        ]


def _live(servers: str, row: Row, seconds: float) -> list[str]:
    with Trial(servers, row, "theta", _OPTIONS) as trial:
        trial.start()
        with Live(trial, _LIVE_RATE) as live:
            live.watch(3)
            with _traffic(trial) as traffic:
                before_s, before_bytes = trial.cpu_s(), traffic.size_bytes
                live.watch(seconds)
                cpu_s, size_bytes = trial.cpu_s() - before_s, traffic.size_bytes - before_bytes
    return [figure(100 * cpu_s / seconds), figure(size_bytes / seconds)]


@contextmanager
def _traffic(trial: Trial) -> Iterator[Traffic]:
    """Reads along as they are written, since tallies are trimmed once merged."""
    traffic, stop = Traffic(), threading.Event()
    settings = {"isolation.level": "read_uncommitted", "auto.offset.reset": "error"}
    readers = [trial.follow(suffix, settings)[0] for suffix in ("tallies", "state")]
    for reader in readers:
        ends = reader.assignment()
        for end in ends:
            end.offset = reader.get_watermark_offsets(end, timeout=10)[1]
        reader.assign(ends)

    def read() -> None:
        while True:
            last_round = stop.is_set()
            messages = [message for reader in readers for message in reader.consume(10_000, 0.1)]
            for message in messages:
                traffic.missed |= message.error() is not None
                traffic.size_bytes += len(message) + len(message.key() or b"")
            if last_round and len(messages) < 10_000:
                return

    thread = threading.Thread(target=read)
    thread.start()
    try:
        yield traffic
    finally:
        stop.set()
        thread.join()
        for reader in readers:
            reader.close()
    if traffic.missed:
        raise BenchError("internal records were trimmed before they could be measured")
