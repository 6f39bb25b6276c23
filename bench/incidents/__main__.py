"""`python -m bench.incidents`: prints the tables of docs/measurements/incidents.md."""

import argparse
from collections.abc import Iterable

from bench.incidents import causes, payments, quiet
from worker.config.time.durations import WEEK_MS
from worker.config.watch_settings import WatchSettings

# The rules were tuned on seeds under 200.
_FIRST_SEED = 2000


def _row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _header(*cells: str) -> None:
    print()
    _row(*cells)
    print("|---" * len(cells) + "|")


def _percent(truths: Iterable[bool]) -> str:
    counted = list(truths)
    return f"{sum(counted) / len(counted):.1%}"


def _causes(seeds: range) -> None:
    _header(
        "fault", "feed", "alerts a run", "right", "from the first record", "and resolved after it",
        "largest excess",
    )  # fmt: skip
    for name, choose in causes.SCENARIOS.items():
        # These two are only checks, and take a quarter of the runs.
        is_check = name in ("Everything", "No fault")
        for pace in (payments.BY_SECOND, payments.BY_MINUTE):
            runs = [causes.trial(seed, pace, choose) for seed in seeds[:: 4 if is_check else 1]]
            shares = [
                _percent(each.is_right for each in runs),
                _percent(each.is_right_at_once for each in runs),
                _percent(each.resolves_after(pace) for each in runs),
                _percent(each.names(each.ranked) for each in runs),
            ]
            if not runs[0].faults:
                shares[1:] = ["-"] * 3
            _row(name, pace.name, f"{sum(each.alerts for each in runs) / len(runs):.1f}", *shares)


def _quiet(first_seed: int) -> None:
    _header("streams", "payments a day", "weeks", "false alerts", "false incidents", "budget")
    for merchants, payments_a_day, runs, weeks in ((20, 50_000, 8, 4), (20_000, 400_000, 2, 4)):
        seeds = range(first_seed, first_seed + runs)
        found = [quiet.trial(seed, merchants, weeks, payments_a_day) for seed in seeds]
        budget = runs * weeks * WEEK_MS / WatchSettings().false_incident_every_ms
        totals = map(sum, zip(*found, strict=True))
        _row(f"{merchants:,}", f"{payments_a_day:,}", f"{runs} × {weeks}", *totals, f"{budget:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.incidents", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=["causes", "quiet"], help="Default: both.")
    parser.add_argument("--runs", type=int, default=200, help="For each fault and feed.")
    parser.add_argument("--first-seed", type=int, default=_FIRST_SEED)
    options = parser.parse_args()
    if "causes" in options.parts or not options.parts:
        _causes(range(options.first_seed, options.first_seed + options.runs))
    if "quiet" in options.parts or not options.parts:
        _quiet(options.first_seed)


if __name__ == "__main__":
    main()
