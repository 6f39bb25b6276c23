"""The kinds of feed, and the ranges that each stream's traits are drawn from."""

from dataclasses import dataclass

import numpy as np

from bench.detection.feeds.series import Change, Retries, Rng, Traits
from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, WEEK_MS
from worker.kernels.arrays import Bools, Floats

# 2026-01-05T00:00:00Z.
MONDAY_MS = 1_767_571_200_000
# The factor and the length.
INCIDENTS = ((2.5, 30 * MINUTE_MS), (5, 10 * MINUTE_MS), (2, 6 * HOUR_MS), (3, 2 * HOUR_MS))
Range = tuple[float, float]

_DAYS = np.arange(0, WEEK_MS, MINUTE_MS) / DAY_MS
# 1 January 1970 was a Thursday.
_SATURDAY = 2


@dataclass(frozen=True)
class Feed:
    name: str
    # None is single records.
    step_ms: int | None = MINUTE_MS
    # Observations a step or, for single records, a second.
    volume: Range = (200, 2000)
    theta: Range = (0.015, 0.08)
    cycle: bool = False
    wander: bool = False
    clumping: Range = (1, 1)
    jitter: Range | None = None
    retries: bool = False
    mix: bool = False
    office_hours: bool = False
    # At full size. Feeds with more steps get fewer.
    streams: int = 128

    @property
    def is_combined(self) -> bool:
        return sum([self.cycle, self.wander, self.clumping[1] > 1, self.retries, self.mix]) > 1

    def traits(self, rng: Rng) -> Traits:
        local_days = _DAYS + rng.integers(-11, 13) / 24
        volumes = 1 + rng.uniform(0.45, 0.75) * np.sin(2 * np.pi * (local_days - 0.35))
        thetas = np.full(len(_DAYS), log_uniform(rng, *self.theta))
        if self.cycle:
            thetas *= _cycle(rng, local_days)
        if self.mix:
            thetas *= _mix(rng, local_days)
        if self.office_hours:
            thetas *= _office_hours(rng, local_days)
        retries = Retries(
            rng.uniform(0.45, 0.75), rng.uniform(0.75, 0.92), rng.integers(12, 30) * SECOND_MS
        )
        per_second = log_uniform(rng, *self.volume) * SECOND_MS / (self.step_ms or SECOND_MS)
        return Traits(
            step_ms=self.step_ms,
            per_second=per_second * volumes,
            thetas=thetas,
            wander_sd=rng.uniform(0.05, 0.15) * self.wander,
            memory_ms=log_uniform(rng, 10 * MINUTE_MS, 4 * HOUR_MS),
            clumping=log_uniform(rng, *self.clumping),
            clumping_follows_volume=rng.random() < 0.5,
            retries=retries if self.retries else None,
            jitter_sd=rng.uniform(*self.jitter) if self.jitter else 0.0,
        )


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def some_start_ms(rng: Rng) -> int:
    """A stream is born at any minute of the week."""
    return MONDAY_MS + int(rng.integers(len(_DAYS))) * MINUTE_MS


def incidents(rng: Rng, start_ms: int, weeks: int) -> list[Change]:
    """Two a week, at least a day apart, each within a fifth of a listed factor and length."""
    kinds = rng.permutation(np.arange(2 * weeks) % len(INCIDENTS))
    changes = []
    for place, kind in enumerate(kinds.tolist()):
        factor, length_ms = np.array(INCIDENTS[kind]) * rng.uniform(0.8, 1.2, 2)
        onset_ms = start_ms + place * WEEK_MS // 2 + int(rng.integers(2 * DAY_MS))
        changes.append(Change(onset_ms, round(length_ms), factor))
    return changes


def _cycle(rng: Rng, local_days: Floats) -> Floats:
    strengths = 1, rng.uniform(0.2, 0.7), rng.uniform(0, 0.4)
    shape = sum(
        strength * np.sin(2 * np.pi * (harmonic * local_days + rng.random()))
        for harmonic, strength in enumerate(strengths, 1)
    )
    daily = 1 + rng.uniform(0.15, 0.35) * shape / (np.ptp(shape) / 2)
    return daily * (1 + _is_weekend(local_days) * rng.choice([-1, 1]) * rng.uniform(0.08, 0.22))


def _office_hours(rng: Rng, local_days: Floats) -> Floats:
    """Higher on working days alone, with edges that are sharp or take up to two hours."""
    opens, closes = rng.integers(14, 21) / 2, rng.integers(32, 39) / 2
    hours, edge_hours = local_days % 1 * 24, log_uniform(rng, 0.02, 2)
    share = np.clip(np.minimum(hours - opens, closes - hours) / edge_hours + 0.5, 0, 1)
    return 1 + rng.uniform(0.4, 0.8) * share * ~_is_weekend(local_days)


def _is_weekend(local_days: Floats) -> Bools:
    return (local_days - _SATURDAY) % 7 < 2


def _mix(rng: Rng, local_days: Floats) -> Floats:
    """Steady groups, each busiest at its own hour, seen only as their sum."""
    groups = rng.integers(2, 5)
    levels = np.geomspace(1, rng.uniform(2, 5), groups)
    busiest = rng.random() + rng.permutation(groups)[:, None] / groups
    shares = np.exp(rng.uniform(0.3, 1) * np.cos(2 * np.pi * (local_days - busiest)))
    return levels @ (shares / shares.sum(axis=0)) / levels.mean()


_CLUMPS = (3, 50)
_BOTH = {"cycle": True, "wander": True}
_ALL_THREE = {**_BOTH, "clumping": _CLUMPS}
_RARE = {"theta": (0.001, 0.005), "clumping": (10, 50), "volume": (100, 1000)}
_SECONDS = {"step_ms": SECOND_MS, "streams": 48}
_SINGLE = {"step_ms": None, "volume": (0.1, 0.6), "streams": 128}

FEEDS = (
    Feed("Steady"),
    Feed("Cycle", cycle=True),
    Feed("Wander", wander=True),
    Feed("Clumps", clumping=_CLUMPS),
    Feed("Mix", mix=True),
    Feed("Office hours", office_hours=True, volume=(500, 20_000)),
    Feed("Office hours, wander", office_hours=True, wander=True, volume=(500, 20_000)),
    Feed("Rare clumps", **_RARE),
    Feed("Jitter", jitter=(0.3, 0.8), volume=(500, 20_000), theta=(0.003, 0.02)),
    Feed("Thin, retries", retries=True, **_SINGLE | {"volume": (0.001, 0.05)}),
    Feed("Cycle, wander, clumps", **_ALL_THREE),
    Feed("Cycle, wander, low volume", volume=(15, 60), **_BOTH),
    Feed(
        "Cycle, wander, clumps, high volume", volume=(1e4, 4e4), theta=(0.005, 0.02), **_ALL_THREE
    ),
    Feed("Mix, wander, clumps", mix=True, wander=True, clumping=_CLUMPS),
    Feed("Cycle, wander, clumps, each second", volume=(60, 300), **_ALL_THREE, **_SECONDS),
    Feed("Rare clumps, each second", **_RARE, **_SECONDS),
    Feed("Steady, single records", **_SINGLE),
    Feed("Retries, single records", retries=True, **_SINGLE),
    # The nearest to its targets, so it has twice the streams.
    Feed(
        "Cycle, wander, retries, single records",
        retries=True,
        **_BOTH,
        **_SINGLE | {"streams": 256},
    ),
)
