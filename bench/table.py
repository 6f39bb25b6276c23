"""Throughput of every contender on every row."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import median

from bench.harness.contenders import CONTENDERS
from bench.harness.pace import Paced
from bench.harness.report import figure, heading, line, progress, spread, verdict
from bench.harness.rows import Row
from bench.harness.topic import BenchError, Source
from bench.harness.trial import Cost, Trial


@dataclass
class Measured:
    start: Cost
    warming: list[Cost]
    runs: list[Cost] = field(default_factory=list)
    peak_mb: float = 0.0

    @property
    def per_cpu_s(self) -> float:
        return median(run.per_cpu_s for run in self.runs)

    @property
    def per_wall_s(self) -> float:
        return median(run.per_wall_s for run in self.runs)

    @property
    def warm_up_cpu_s(self) -> float:
        """What the warm-up cost beyond the same records at the steady rate, and all compiling."""
        excess_s = sum(cost.cpu_s - cost.records / self.per_cpu_s for cost in self.warming)
        return max(0, excess_s) + sum(cost.compiling_s for cost in self.warming + self.runs)


def measure(
    servers: str, row: Row, names: Sequence[str], runs: int, scale: float
) -> dict[str, Measured]:
    source, paced, measured = Source(row), {}, {}
    with ExitStack() as stack:
        for name in names:
            progress(f"{row.title}: warming up {name}")
            trial = stack.enter_context(Trial(servers, row, name))
            start = trial.start()
            paced[name] = Paced(trial, source, scale)
            paced[name].warm_up()
            measured[name] = Measured(start, paced[name].warming)
        for turn in range(runs):
            first = turn % len(names)
            for name in [*names[first:], *names[:first]]:
                cost = paced[name].run()
                measured[name].runs.append(cost)
                progress(
                    f"{row.title}: {name} counted {cost.records:,} "
                    f"in {cost.cpu_s:.2f} CPU-s and {cost.wall_s:.2f} s"
                )
        for name in names:
            paced[name].trial.check_rejects()
            measured[name].peak_mb = paced[name].trial.processes[0].peak_memory_mb()
    return measured


def table(servers: str, rows: Sequence[Row], names: Sequence[str], runs: int, scale: float) -> None:
    heading(
        f"Throughput: the median of {runs} runs, and their range",
        *("input", "contender", "records per CPU-second", "per wall second", "records a run"),
        *("peak MB", "start-up s", "start-up CPU-s", "warm-up CPU-s"),
    )
    done, failed = [], []
    for row in rows:
        able = [name for name in names if name in (row.contenders or names)]
        try:
            done.append((row, measure(servers, row, able, runs, scale) if able else {}))
        except BenchError as error:
            progress(f"{row.title}: {error}")
            line(row.title, "**failed**")
            failed.append(row.title)
            continue
        for name, result in done[-1][1].items():
            line(
                row.title,
                CONTENDERS[name].title,
                spread([run.per_cpu_s for run in result.runs]),
                spread([run.per_wall_s for run in result.runs]),
                figure(result.runs[0].records),
                f"{result.peak_mb:.0f}",
                *(f"{seconds:.1f}" for seconds in (result.start.wall_s, result.start.cpu_s)),
                f"{result.warm_up_cpu_s:.1f}",
            )
    if "theta" in names and len(names) > 1:
        _ratios(done, [name for name in names if name != "theta"])
    if failed:
        raise BenchError(f"no result for: {'; '.join(failed)}")


def _ratios(done: list[tuple[Row, dict[str, Measured]]], peers: Sequence[str]) -> None:
    titles = [CONTENDERS[peer].title for peer in peers]
    heading("Theta against each peer, per CPU-second", "input", "Theta", *titles)
    for row, measured in done:
        cells = []
        for peer in peers:
            ratio = peer in measured and measured["theta"].per_cpu_s / measured[peer].per_cpu_s
            target = row.targets.get(peer)
            judged = f" ({target:g}× {verdict(ratio >= target)})" if target else ""
            cells.append(f"{figure(ratio)}×{judged}" if ratio else "")
        line(row.title, figure(measured["theta"].per_cpu_s), *cells)
    heading("Theta against each peer, per wall second", "input", "Theta", *titles)
    for row, measured in done:
        ours = measured["theta"].per_wall_s
        ratios = (
            f"{figure(ours / measured[p].per_wall_s)}×" if p in measured else "" for p in peers
        )
        line(row.title, figure(ours), *ratios)
