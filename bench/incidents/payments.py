"""Simulated card payments: four fields, daily cycles, swings, retries and a changing mix.

Twenty issuers lie in five countries. Each country has its own failure rate, its own busy hours and
its own liking for the three providers and three methods, so no two fields are independent. In
every run a campaign also triples one country's traffic for a while.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS
from worker.engine.stream_names import labels_of, stream_name
from worker.engine.tallies import Tallies
from worker.kernels.arrays import Bools, Floats, Ints
from worker.kernels.texts import Texts

# 2026-01-05T00:00:00Z, a Monday.
START_MS = 1_767_571_200_000
COUNTRIES, PSPS, METHODS = ("US", "DE", "BR", "IN", "JP"), "abc", ("card", "wallet", "bank")
CELLS = [
    {"country": country, "issuer": f"{country}-{issuer}", "psp": psp, "method": method}
    for country, issuer, psp, method in product(COUNTRIES, range(4), PSPS, METHODS)
]
EACH = (("issuer",), ("country",), ("psp",), ("method",), ("psp", "country"))
_COUNTRY_SHARES = (0.4, 0.2, 0.17, 0.13, 0.1)
_COUNTRY_THETAS = (0.03, 0.025, 0.1, 0.08, 0.02)
_BUSIEST_HOURS = (20, 13, 17, 8, 4)
_RETRIED, _RETRY_FAILS, _RETRY_DELAYS_MS = 0.6, 0.85, (3000, 8000, 17_000)


class Pace(NamedTuple):
    name: str
    step_ms: int
    steps: int
    payments_a_step: float
    # The step at which a fault begins, at the earliest, and how many it lasts.
    fault_from: int
    fault_steps: int


BY_SECOND = Pace("100 a second", SECOND_MS, 3000, 100, 1200, 600)
BY_MINUTE = Pace("totals of 600 a minute", MINUTE_MS, 2400, 600, 1800, 90)


class Fault(NamedTuple):
    stream: str
    first_step: int
    end_step: int
    # The share of payments that fail, of those that would not have.
    severity: float


def cells_of(stream: str) -> Bools:
    labels = labels_of(stream).items()
    return np.array([labels <= cell.items() for cell in CELLS])


def streams_of(fields: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(stream_name(fields, [c[f] for f in fields]) for c in CELLS))


def simulate(rng: np.random.Generator, pace: Pace, faults: list[Fault]) -> Ints:
    """n1 and n0 by step and cell."""
    shape = len(COUNTRIES), 4, len(PSPS), len(METHODS)
    shares = np.reshape(_COUNTRY_SHARES, (-1, 1, 1, 1)) * np.reshape(
        [0.4, 0.3, 0.2, 0.1], (4, 1, 1)
    )
    shares = shares * rng.dirichlet([8, 6, 4], len(COUNTRIES))[:, None, :, None]
    shares = shares * rng.dirichlet([10, 5, 3], len(COUNTRIES))[:, None, None, :]
    odds = np.reshape(_COUNTRY_THETAS, (-1, 1, 1, 1)) * rng.lognormal(0, 0.3, (*shape[:2], 1, 1))
    odds = odds * rng.lognormal(0, 0.15, (3, 1)) * np.array([1.0, 0.7, 1.5])

    times_ms = np.arange(pace.steps) * pace.step_ms
    local_days = times_ms[:, None] / DAY_MS - np.array(_BUSIEST_HOURS) / 24
    traffic = 1 + 0.6 * np.cos(2 * np.pi * local_days)
    campaign = rng.integers(pace.steps // 3, pace.steps - pace.steps // 8)
    traffic[campaign : campaign + pace.steps // 8, rng.integers(len(COUNTRIES))] *= 3
    cycles = np.exp(-0.15 * np.cos(2 * np.pi * local_days) + _swing(rng, pace)[:, None])

    by_cell = np.repeat(np.arange(len(COUNTRIES)), len(CELLS) // len(COUNTRIES))
    thetas = 1 - 1 / (1 + cycles[:, by_cell] * odds.ravel())
    for fault in faults:
        hit = thetas[fault.first_step : fault.end_step]
        hit += (1 - hit) * fault.severity * cells_of(fault.stream)
    sizes = rng.poisson(pace.payments_a_step * traffic[:, by_cell] * shares.ravel())
    counts = np.zeros((pace.steps, len(CELLS), 2), np.int64)
    steps, cells = np.nonzero(sizes)
    sizes = sizes[steps, cells]
    for delay_ms in (0, *_RETRY_DELAYS_MS):
        steps = steps + delay_ms // pace.step_ms
        is_due = (sizes > 0) & (steps < pace.steps)
        steps, cells, sizes = steps[is_due], cells[is_due], sizes[is_due]
        theta = np.maximum(thetas[steps, cells], _RETRY_FAILS if delay_ms else 0)
        failed = rng.binomial(sizes, theta)
        np.add.at(counts, (steps, cells), np.column_stack([failed, sizes - failed]))
        sizes = rng.binomial(failed, _RETRIED)
    return counts


def _swing(rng: np.random.Generator, pace: Pace) -> Floats:
    """Load that comes and goes: 5% in the odds, with a memory of an hour."""
    kept = np.exp(-pace.step_ms / HOUR_MS)
    swing, value = np.empty(pace.steps), 0.0
    for step, push in enumerate(rng.normal(0, 0.05 * np.sqrt(1 - kept**2), pace.steps).tolist()):
        swing[step] = value = kept * value + push
    return swing


def by_stream(counts: Ints, groupings: tuple[tuple[str, ...], ...]) -> tuple[list[str], Ints]:
    """The streams' names, `all` first, and n1 and n0 by step and stream."""
    names = ["all", *(name for fields in groupings for name in streams_of(fields))]
    members = np.array([cells_of(name) for name in names], np.float32)
    return names, (members @ counts.astype(np.float32)).astype(np.int64)


def tallies_of(names: list[str], counts: Ints, step_ms: int) -> Tallies:
    """In order of time."""
    steps, streams = np.nonzero(counts.sum(axis=2))
    rows = np.column_stack([streams, START_MS + steps * step_ms, counts[steps, streams]])
    return Tallies(Texts.of(name.encode() for name in names), rows)
