"""What the engine reports: immutable columns, a row for each stream.

A counts array has n1 and n0 along its last axis. Times that never came are NEVER_MS.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from msgspec import Struct

from worker.config.watch_settings import TICK_MS, WatchSettings
from worker.engine.stream_names import grouping_of
from worker.engine.tallies import NEVER_MS
from worker.kernels.arrays import Bools, Floats, Ints
from worker.model.shift.band import Band


class Noise(Protocol):
    """How far each stream has been found to stray from independent observations."""

    @property
    def dispersion(self) -> Floats:
        """Its variance over the binomial's, as the one figure that is published."""

    @property
    def learning(self) -> Bools:
        """It has seen too little to tell a shift from what is usual."""

    def dispersion_over(self, streams: Ints, counts: Ints, span_ms: Ints | int) -> Floats:
        """For the interval of each pair of `counts`, which came from that stream in that time.

        Exactly 1 with no sign of dependence.
        """


class Usual(Protocol):
    def band(
        self, names: Sequence[str], alerts: Iterable["Alert"],
        rows: Ints, starts_ms: Ints, ends_ms: Ints, sizes: Ints,
    ) -> Band:  # fmt: skip
        """What is usual in each period, which is that row's and holds so many observations.

        `names` are those of all rows. `alerts` tell the streams' earlier levels.
        """


@dataclass(frozen=True)
class WindowCounts:
    """Counts from `start_ms` up to, not including, `end_ms`."""

    name: str
    start_ms: int
    end_ms: int
    # The window was added after counting began, and does not yet reach back to its start.
    partial: bool
    counts: Ints


@dataclass(frozen=True)
class Estimates:
    watch_settings: WatchSettings
    # The event-time clock that the windows end at.
    time_ms: int
    names: Sequence[str]
    totals: Ints
    windows: tuple[WindowCounts, ...]
    since_shift: Ints
    since_shift_start_ms: Ints
    # Counted in the totals and windows, but too late for the detectors: a backfill.
    late: Ints
    noise: Noise
    usual: Usual
    first_observation_ms: Ints
    last_observation_ms: Ints
    # Columns: the last shift up, the last shift down.
    last_shift_ms: Ints
    # Columns: --above, --below.
    firing: Bools
    # The groupings of --each, with the newest event time that was counted without each. Any but
    # NEVER_MS makes the grouping's totals partial, and its windows that reach back so far.
    each: Mapping[str, int]
    # Windows age in a pause, and then go on from the data. A published `time` never goes back.
    published_ms: int = NEVER_MS

    def missed_ms(self, name: str) -> int:
        """The newest event time that was counted without this stream's grouping."""
        return self.each.get(grouping_of(name), NEVER_MS)

    # With --id or --cumulative: each stream's row of `revisions.COLUMN`.
    revisions: Ints | None = None

    @property
    def dispersion(self) -> Floats:
        return self.noise.dispersion

    def dispersion_of(self, streams: Ints, counts: Ints, length_ms: Ints | int | None) -> Floats:
        """For intervals of `counts` from so long a part of those streams; None is all of each."""
        lifetime_ms = self.last_observation_ms[streams] - self.first_observation_ms[streams]
        span_ms = lifetime_ms if length_ms is None else np.minimum(lifetime_ms, length_ms)
        return self.noise.dispersion_over(streams, counts, span_ms + TICK_MS)


@dataclass(frozen=True)
class History:
    """Counts by stream and period; period i runs from `edges_ms[i]` to `edges_ms[i + 1]`."""

    edges_ms: Ints
    counts: Ints


class Shift(Struct, frozen=True, tag="shift", forbid_unknown_fields=True):
    stream: str
    time_ms: int
    direction: Literal["up", "down"]
    onset_ms: int
    before: tuple[int, int]
    after: tuple[int, int]
    # The θ that was usual for that hour, where the detector knew one.
    expected: float | None = None


class Threshold(Struct, frozen=True, tag="threshold", forbid_unknown_fields=True):
    stream: str
    time_ms: int
    side: Literal["above", "below"]
    state: Literal["firing", "resolved"]
    threshold: float
    # None where there are no windows, and all observations so far are judged.
    window: str | None
    counts: tuple[int, int]
    # Where a recovery resolved it, `counts` are those after this time, and not the window's.
    since_ms: int | None = None


Alert = Shift | Threshold
