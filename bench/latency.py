"""From produce to committed estimate."""

import numpy as np

from bench.harness.live import Live
from bench.harness.report import heading, line, progress, spread, verdict
from bench.harness.rows import ROWS
from bench.harness.trial import Trial

RATE = 10_000
TARGET_P99_MS = 250
_WARM_UP_S = 10
_BROKER_WARM_UP_S = 40
_RUN_S = 8
# Kafka Streams commits every 100 ms by default under exactly_once_v2; 10 ms trades CPU for latency.
_SETUPS = {
    "Theta, `--emit-every 0`": ("theta", ["--emit-every", "0"]),
    "Kafka Streams, commit every 100 ms": ("streams", ["-Dprompt=true", "-Demit_ms=100"]),
    "Kafka Streams, commit every 10 ms": ("streams", ["-Dprompt=true", "-Demit_ms=10"]),
}


def latency(servers: str, runs: int, scale: float) -> None:
    heading(
        f"Produce to committed estimate: {RATE:,} JSON records a second in 100 streams",
        *("contender", "median ms", "p99 ms", "longest ms", "% of a core"),
    )
    progress("warming up the broker, whose compiler would otherwise slow the first contender")
    with Trial(servers, ROWS["json"], *next(iter(_SETUPS.values()))) as trial:
        trial.start()
        _feed(trial, _BROKER_WARM_UP_S * scale)
    p99_ms = {}
    for title, (name, options) in _SETUPS.items():
        progress(title)
        with Trial(servers, ROWS["json"], name, options) as trial:
            trial.start()
            _feed(trial, _WARM_UP_S * scale)
            figures = np.array([_feed(trial, _RUN_S * scale) for _ in range(runs)]).T
        line(title, *(spread(column.tolist()) for column in figures))
        p99_ms[title] = np.median(figures[1])
    ours, *theirs = p99_ms.values()
    print(
        f"\np99 under {TARGET_P99_MS} ms: {verdict(ours < TARGET_P99_MS)}. "
        f"No worse than the better Kafka Streams: {verdict(ours <= min(theirs))}."
    )


def _feed(trial: Trial, seconds: float) -> list[float]:
    # The producer's own first second, in which it connects, is left out.
    with Live(trial, RATE) as live:
        live.watch(1)
        before_s = trial.cpu_s()
        live.watch(seconds)
        busy = (trial.cpu_s() - before_s) / seconds
    return [*np.percentile(live.waits_s(after_s=1) * 1000, [50, 99, 100]), 100 * busy]
