"""What the engine reports: immutable columns, a row for each stream.

A counts array has n1 and n0 along its last axis. Times that never came are NEVER_MS.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from worker.config.watch_settings import WatchSettings
from worker.kernels.arrays import Ints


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
    # Counted in the totals and windows, but too late for the detector.
    late: Ints
    dispersion: NDArray[np.float64]
    last_observation_ms: Ints
    # Columns: the last shift up, the last shift down.
    last_shift_ms: Ints
    # Columns: --above, --below.
    firing: NDArray[np.bool_]


@dataclass(frozen=True)
class History:
    """Counts by stream and period; period i runs from `edges_ms[i]` to `edges_ms[i + 1]`."""

    edges_ms: Ints
    counts: Ints


class Shift(Struct, frozen=True, tag="shift"):
    stream: str
    time_ms: int
    direction: Literal["up", "down"]
    onset_ms: int
    before: tuple[int, int]
    after: tuple[int, int]


class Threshold(Struct, frozen=True, tag="threshold"):
    stream: str
    time_ms: int
    side: Literal["above", "below"]
    state: Literal["firing", "resolved"]
    threshold: float
    # None where there are no windows, and all observations so far are judged.
    window: str | None
    counts: tuple[int, int]


Alert = Shift | Threshold
