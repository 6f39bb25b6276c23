"""The window of a file for which none was asked. An hour says nothing of weekly totals."""

from collections.abc import Iterable

import numpy as np

from worker.config.watch_settings import Window, parse_window
from worker.engine.tallies import N0, N1, STREAM, TIME_MS, Rows, no_rows

_LENGTHS = ("1h", "1d", "1w", "1mo", "3mo", "1y")
_TIMES_LOOKED_AT = 1000
_FEWEST_OBSERVATIONS = 20
# Months differ in length, and so do days when the clocks change.
_SLACK = 1.1


def fitting_window(slices: Iterable[Rows], newest_ms: int) -> Window:
    """The shortest that covers the usual gap between times and, if the file is long enough,
    usually holds enough observations for a θ. `slices` are in time order."""
    times = no_rows()
    for rows in slices:
        times = np.concatenate(
            [times, rows[(rows[:, STREAM] == 0) & (rows[:, TIME_MS] <= newest_ms)]]
        )
        if len(times) >= _TIMES_LOOKED_AT:
            break
    windows = [parse_window(length) for length in _LENGTHS]
    if len(times) < 2:
        return windows[0]
    gap_ms = float(np.median(np.diff(times[:, TIME_MS])))
    # The outermost times may be strays, far from the rest.
    usual = times[len(times) // 20 : len(times) - len(times) // 20]
    observations = int(usual[1:, N1 : N0 + 1].sum())
    filling_ms = int(usual[-1, TIME_MS] - usual[0, TIME_MS]) * _FEWEST_OBSERVATIONS / observations
    covering = [each for each in windows if each.length_ms * _SLACK >= gap_ms] or windows[-1:]
    span_ms = newest_ms - int(times[0, TIME_MS])
    within = [each for each in covering if each.length_ms <= span_ms] or covering[:1]
    return next((each for each in within if each.length_ms * _SLACK >= filling_ms), within[-1])
