"""One stream's steps, drawn from its traits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from worker.config.time.durations import MINUTE_MS, SECOND_MS
from worker.config.watch_settings import TICK_MS
from worker.kernels.arrays import Floats, Ints

Rng = np.random.Generator
# Single records are drawn in slots of this length, within which volume and wander hold still.
_SLOT_MS = 10 * SECOND_MS
_MOST_RETRIES = 3
_GREATEST_CORRELATION = 0.9


class Series(NamedTuple):
    """Steps in time order. A step's time is its start."""

    times_ms: Ints
    ones: Ints
    sizes: Ints


class Change(NamedTuple):
    """θ times `factor`, up to 1. A gradual one climbs for `length_ms` and then stays."""

    start_ms: int
    length_ms: int
    factor: float
    gradual: bool = False


class Retries(NamedTuple):
    """A failure is retried with the chance `retried`, and a retry fails with `failing`."""

    retried: float
    failing: float
    longest_wait_ms: int

    def moments(self, thetas: Floats) -> tuple[Floats, Floats]:
        """θ over all records, and their design effect, where first attempts fail at `thetas`."""
        # The ways that a request can go: chance, failures and records.
        ways, reached = [(1 - thetas, 0, 1)], thetas
        for failures in range(1, _MOST_RETRIES + 1):
            ways.append((reached * (1 - self.retried), failures, failures))
            ways.append((reached * self.retried * (1 - self.failing), failures, failures + 1))
            reached = reached * self.retried * self.failing
        ways.append((reached, _MOST_RETRIES + 1, _MOST_RETRIES + 1))
        records = sum(chance * size for chance, _, size in ways)
        overall = sum(chance * ones for chance, ones, _ in ways) / records
        variance = sum(chance * (ones - overall * size) ** 2 for chance, ones, size in ways)
        return overall, variance / (records * overall * (1 - overall))


@dataclass(frozen=True)
class Traits:
    # None is single records.
    step_ms: int | None
    # Both for each minute of the week. `thetas` are first attempts'.
    per_second: Floats
    thetas: Floats
    # Of ln θ.
    wander_sd: float
    memory_ms: float
    # A step's variance over the binomial one.
    clumping: float
    # If so, `clumping` is that of a step of the mean size, and larger steps have more.
    clumping_follows_volume: bool
    retries: Retries | None
    # Of ln θ, from each step to the next.
    jitter_sd: float = 0.0

    def usual(self, times_ms: Ints) -> tuple[Floats, Floats]:
        """The true θ and design effect at those times, but for wander and changes."""
        if self.retries:
            thetas, effects = self.retries.moments(self.thetas)
        else:
            sizes = self.per_second * (self.step_ms or 0) / SECOND_MS
            thetas, effects = self.thetas, 1 + self._correlations(sizes) * np.maximum(sizes - 1, 0)
        minutes = self._minutes(times_ms)
        return thetas[minutes], effects[minutes]

    def series(
        self, seed: int, start_ms: int, length_ms: int, changes: Sequence[Change] = ()
    ) -> Series:
        """One seed gives the same volume and wander, whatever the changes."""
        rng, step_ms = np.random.default_rng(seed), self.step_ms or _SLOT_MS
        times_ms = np.arange(start_ms, start_ms + length_ms, step_ms)
        minutes = self._minutes(times_ms)
        sizes = rng.poisson(self.per_second[minutes] * (step_ms / SECOND_MS))
        thetas = self.thetas[minutes] * self._wander(rng, len(times_ms), step_ms)
        if self.step_ms is None:
            records = self._records(rng, times_ms.repeat(sizes), thetas.repeat(sizes), changes)
            in_time = records.times_ms < start_ms + length_ms
            return Series(*(column[in_time] for column in records))
        if self.jitter_sd:
            thetas *= rng.lognormal(-(self.jitter_sd**2) / 2, self.jitter_sd, len(thetas))
        thetas = _changed(thetas, times_ms, step_ms, changes)
        if self.clumping > 1:
            concentrations = 1 / self._correlations(sizes) - 1
            thetas = rng.beta(thetas * concentrations, (1 - thetas) * concentrations + 1e-9)
        ones, filled = rng.binomial(sizes, thetas), sizes > 0
        return Series(times_ms[filled], ones[filled], sizes[filled])

    def _minutes(self, times_ms: Ints) -> Ints:
        return times_ms // MINUTE_MS % len(self.thetas)

    def _correlations(self, sizes: Floats | Ints) -> Floats:
        """Between two observations of one step."""
        if self.clumping_follows_volume:
            sizes = np.full(len(sizes), self.per_second.mean() * (self.step_ms or 0) / SECOND_MS)
        return np.minimum((self.clumping - 1) / np.maximum(sizes - 1, 1), _GREATEST_CORRELATION)

    def _wander(self, rng: Rng, count: int, step_ms: int) -> Floats | float:
        """Factors with a mean of 1, whose logarithm is a stationary AR(1)."""
        if not self.wander_sd:
            return 1.0
        kept = np.exp(-step_ms / self.memory_ms)
        shocks = rng.normal(0, self.wander_sd, count)
        shocks[1:] *= np.sqrt(1 - kept**2)
        return np.exp(lfilter([1], [1, -kept], shocks) - self.wander_sd**2 / 2)

    def _records(
        self, rng: Rng, slots_ms: Ints, thetas: Floats, changes: Sequence[Change]
    ) -> Series:
        times_ms = np.sort(slots_ms + rng.integers(_SLOT_MS, size=len(slots_ms)))
        failed = rng.random(len(times_ms)) < _changed(thetas, times_ms, 1, changes)
        attempts = [(times_ms, failed)]
        if retries := self.retries:
            for _ in range(_MOST_RETRIES):
                again_ms = times_ms[failed]
                again_ms = again_ms[rng.random(len(again_ms)) < retries.retried]
                waits_ms = rng.integers(2 * SECOND_MS, retries.longest_wait_ms, len(again_ms))
                times_ms = np.sort(again_ms + waits_ms)
                # In an outage a retry does no better than a first attempt.
                first = _changed(self.thetas[self._minutes(times_ms)], times_ms, 1, changes)
                failed = rng.random(len(times_ms)) < np.maximum(first, retries.failing)
                attempts.append((times_ms, failed))
        times_ms, failed = map(np.concatenate, zip(*attempts, strict=True))
        order = np.argsort(times_ms, kind="stable")
        ticks_ms = times_ms[order] // TICK_MS * TICK_MS
        return Series(ticks_ms, failed[order].astype(np.int64), np.ones_like(ticks_ms))


def by_minute(series: Series, start_ms: int, length_ms: int) -> Series:
    """Every minute has a step, which may be empty."""
    minutes, count = (series.times_ms - start_ms) // MINUTE_MS, length_ms // MINUTE_MS
    ones, sizes = (np.bincount(minutes, column, count).astype(np.int64) for column in series[1:])
    return Series(start_ms + np.arange(count) * MINUTE_MS, ones, sizes)


def _changed(thetas: Floats, times_ms: Ints, step_ms: int, changes: Sequence[Change]) -> Floats:
    """A change that covers part of a step moves its θ by that part."""
    thetas = thetas.copy()
    for start_ms, length_ms, factor, gradual in changes:
        end_ms = start_ms + length_ms
        first, last = times_ms.searchsorted([start_ms - step_ms + 1, end_ms])
        touched = slice(first, None if gradual else last)
        at_ms = times_ms[touched]
        if gradual:
            shares = np.clip((at_ms - start_ms) / length_ms, 0, 1)
        else:
            shares = (np.minimum(at_ms + step_ms, end_ms) - np.maximum(at_ms, start_ms)) / step_ms
        thetas[touched] += shares * (np.minimum(thetas[touched] * factor, 1) - thetas[touched])
    return np.minimum(thetas, 1)
