"""Weeks of payments with no fault, by merchant: how many false alerts, and false incidents?"""

from collections.abc import Iterator

import numpy as np

from bench.incidents.driving import run
from bench.incidents.payments import START_MS
from worker.config.time.durations import DAY_MS, HOUR_MS
from worker.config.watch_settings import TICK_MS
from worker.engine.incidents.records import latest
from worker.engine.tallies import TIME_MS, Tallies, combine
from worker.kernels.texts import Texts

_SLICE_MS = 6 * HOUR_MS
_RETRIED, _RETRY_FAILS, _RETRIES = 0.6, 0.85, 3


def trial(seed: int, merchants: int, weeks: int, payments_a_day: int) -> tuple[int, int]:
    alerts, records = run(_slices(np.random.default_rng(seed), merchants, weeks, payments_a_day))
    return len(alerts), len(latest(records))


def _slices(
    rng: np.random.Generator, merchants: int, weeks: int, payments_a_day: int
) -> Iterator[Tallies]:
    """Single payments. Merchants differ in size, failure rate and busy hours, so the mix moves."""
    names = Texts.of([b"all", *(b"merchant=%d" % number for number in range(merchants))])
    shares = 1 / np.sqrt(np.arange(1, merchants + 1))
    shares /= shares.sum()
    odds, phases = rng.lognormal(np.log(0.04), 0.6, merchants), rng.uniform(0, 1, merchants)
    swing, later = 0.0, np.empty((0, 4), np.int64)
    for start_ms in range(START_MS, START_MS + weeks * 7 * DAY_MS, _SLICE_MS):
        parts = [later]
        for hour_ms in range(start_ms, start_ms + _SLICE_MS, HOUR_MS):
            day = np.cos(2 * np.pi * (hour_ms / DAY_MS - phases / 3))
            who = np.repeat(
                np.arange(merchants), rng.poisson(payments_a_day / 24 * shares * (1 + 0.6 * day))
            )
            times_ms = hour_ms + rng.integers(HOUR_MS, size=len(who))
            swing = 0.6 * swing + rng.normal(0, 0.04)
            cycle = -0.15 * np.cos(2 * np.pi * (times_ms / DAY_MS - phases[who] / 3))
            thetas = 1 - 1 / (1 + odds[who] * np.exp(cycle + swing))
            for _ in range(1 + _RETRIES):
                failed = rng.random(len(who)) < thetas
                ticks_ms = times_ms - times_ms % TICK_MS
                parts += [
                    np.column_stack([s, ticks_ms, failed, ~failed]) for s in (who + 1, 0 * who)
                ]
                again = failed & (rng.random(len(who)) < _RETRIED)
                who, thetas = who[again], np.float64(_RETRY_FAILS)
                times_ms = times_ms[again] + rng.integers(2000, 20_000, len(who))
        rows = combine(parts)
        is_due = rows[:, TIME_MS] < start_ms + _SLICE_MS
        later = rows[~is_due]
        yield Tallies(names, rows[is_due])
