"""Two years of monthly totals with a rise after the first, beside a p-chart."""

from collections.abc import Iterator

import numpy as np

from bench.detection.driving import watch
from bench.detection.feeds.series import Series
from bench.detection.run import Run
from bench.detection.tables import table
from bench.harness.report import verdict
from worker.kernels.arrays import Floats

_MONTHS_MS = np.arange("2024-01", "2026-01", dtype="M8[M]").astype("M8[ms]").astype(np.int64)
_BASELINE_MONTHS = 12
_PATIENTS = 200
_BEFORE, _SMALLER, _LARGE = 0.02, (0.03, 0.04, 0.05, 0.07), 0.1


def report(run: Run) -> Iterator[str]:
    # False alerts are rare, so it takes many runs to match their rate.
    alerted, scores = _runs(run, _BEFORE, run.count(40_000))
    limit = np.sort(scores)[::-1][min(alerted.sum(), len(scores) - 1)]
    shares = alerted.mean(), np.mean(scores > limit), np.mean(scores > 3)
    rows = [["no rise", *(f"{share:.2%}" for share in shares), "", ""]]
    for after in (*_SMALLER, _LARGE):
        alerted, scores = _runs(run, after, run.count(4000))
        shares = alerted.mean(), np.mean(scores > limit), np.mean(scores > 3)
        if after == _LARGE:
            target, met = "95%", shares[0] >= 0.95
        else:
            target, met = "the matched p-chart", round(shares[0], 2) >= round(shares[1], 2)
        cells = (f"{share:.0%}" for share in shares)
        rows.append([f"{_BEFORE:.0%} to {after:.0%}", *cells, target, verdict(met)])
    header = ["after month 12", "Theta", f"p-chart, matched at {limit:.1f}σ", "p-chart at 3σ"]
    title = f"{_PATIENTS} a month: runs that alert up in months 13 to 24"
    yield table(title, [*header, "at least", "target"], rows)


def _runs(run: Run, after: float, count: int) -> tuple[Floats, Floats]:
    """For each run: whether Theta alerted, and the p-chart's highest point, in σ."""
    rng = run.rng("monthly", after)
    sizes = rng.poisson(_PATIENTS, (count, len(_MONTHS_MS)))
    is_watched = np.arange(len(_MONTHS_MS)) >= _BASELINE_MONTHS
    ones = rng.binomial(sizes, np.where(is_watched, after, _BEFORE))
    watched = watch(Series(_MONTHS_MS, *each) for each in zip(ones, sizes, strict=True))
    alerted = [(each.up_times_ms >= _MONTHS_MS[_BASELINE_MONTHS]).any() for each in watched]
    centres = (ones[:, ~is_watched].sum(axis=1) / sizes[:, ~is_watched].sum(axis=1))[:, None]
    scores = (ones / sizes - centres) / np.sqrt(centres * (1 - centres) / sizes)
    return np.array(alerted), scores[:, is_watched].max(axis=1)
