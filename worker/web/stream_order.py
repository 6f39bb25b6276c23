"""The orders in which streams are listed, on the page and in the report alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from worker.config.durations import HOUR_MS
from worker.engine.estimates import Estimates
from worker.kernels.arrays import Ints
from worker.model import estimate

# Each sort's directions, the default first. The first sort is the default too.
SORTS = {
    "shift": ("desc", "asc"),
    "name": ("asc", "desc"),
    "theta": ("desc", "asc"),
    "n": ("desc", "asc"),
}


def name_key(name: str) -> str:
    return name.lower()


def window_index(estimates: Estimates, name: str | None) -> int | None:
    """None if it has no such window. The shards of a group need not all have the same."""
    names = [window.name for window in estimates.windows]
    return names.index(name) if name in names else None


def sort_keys(estimates: Estimates, sort: str, window: str | None) -> NDArray[Any]:
    """A key for each row, for any sort but by name. Without a window, θ and n are the totals'."""
    if sort == "shift":
        # A stream that is firing ranks as one that shifted an hour ago.
        shift_ms: Ints = np.maximum(*estimates.last_shift_ms.T)
        firing = np.logical_or(*estimates.firing.T)
        return np.where(firing, np.maximum(shift_ms, estimates.time_ms - HOUR_MS), shift_ms)
    if window is None:
        ones, zeros = estimates.totals.T
    elif (index := window_index(estimates, window)) is not None:
        ones, zeros = estimates.windows[index].counts.T
    else:
        return np.full(len(estimates.totals), np.nan)
    return np.asarray(estimate(ones, zeros) if sort == "theta" else ones + zeros)


def first_in_order(keys: NDArray[Any], direction: str, count: int) -> Ints:
    """The indices of the first `count` keys. Ties keep their order, and NaN comes last."""
    if not len(keys):
        return np.empty(0, np.int64)
    keys = keys if direction == "asc" else -keys
    last = min(count, len(keys)) - 1
    # Only those that can be among the first are sorted.
    candidates = np.flatnonzero(~(keys > np.partition(keys, last)[last]))
    return candidates[np.argsort(keys[candidates], kind="stable")[:count]]
