"""Rules in common use, each tuned with hindsight to streams whose traits are all the same.

Each takes streams by the minute, without incidents and with them, and the false alerts that it
may raise on the former after their first week. For each setting that it tries, it gives the
minutes at which the latter alert. Only alerts of a rise count, for it or against it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from river import drift

from bench.detection.feeds.series import Series
from worker.kernels.arrays import Floats, Ints

_WEEK_MINUTES = 7 * 24 * 60
_WINDOWS_MINUTES = (1, 2, 3, 5, 10, 15, 30, 60)
_ADWIN_DELTAS = (1e-3, 1e-20, 1e-200)
# ADWIN reads θ over its mean, times a gain. Bisection seeks the gain's logarithm in this range.
_ADWIN_LOG_GAINS, _ADWIN_HALVINGS = (-6.0, 8.0), 7
Settings = Iterator[list[Ints]]


def burn_rate(quiet: Sequence[Series], troubled: Sequence[Series], allowed: int) -> Settings:
    """Two tiers, a window and one 6 times as long. Each must burn over its last twelfth too."""
    for window in _WINDOWS_MINUTES:
        scores = []
        for long in (window, 6 * window):
            short = max(long // 12, 1)
            burns = np.array(
                [np.minimum(_thetas(s, long), _thetas(s, short)) for s in (*quiet, *troubled)]
            )
            # A common scale, so that one threshold gives each tier a fitting limit.
            usual, high = np.quantile(burns[: len(quiet)], [0.5, 0.999])
            scores.append((burns - usual) / max(high - usual, 1e-9))
        yield _over_threshold(*np.split(np.maximum(*scores), 2), allowed)


def z_score(quiet: Sequence[Series], troubled: Sequence[Series], allowed: int) -> Settings:
    """θ over a window against its mean and deviation in the past week, less past incidents."""
    for window in _WINDOWS_MINUTES:
        calm, actual = (np.array([_thetas(s, window) for s in each]) for each in (quiet, troubled))
        means = _sums(calm, _WEEK_MINUTES) / _WEEK_MINUTES
        variances = _sums(calm**2, _WEEK_MINUTES) / _WEEK_MINUTES - means**2
        deviations = np.sqrt(np.maximum(variances, 1e-18))
        yield _over_threshold((calm - means) / deviations, (actual - means) / deviations, allowed)


def adwin(quiet: Sequence[Series], troubled: Sequence[Series], allowed: int) -> Settings:
    """Its bound assumes values from 0 to 1, so the scale of its input is tuned along with δ."""
    mean = sum(s.ones.sum() for s in quiet) / sum(s.sizes.sum() for s in quiet)
    calm, actual = ([_thetas(s, 1) / mean for s in each] for each in (quiet, troubled))
    for delta in _ADWIN_DELTAS:
        low, high = _ADWIN_LOG_GAINS
        for _ in range(_ADWIN_HALVINGS):
            middle = (low + high) / 2
            rises = (m for values in calm for m in _adwin_rises(values * np.exp(middle), delta))
            false_alerts = (minute for minute in rises if minute >= _WEEK_MINUTES)
            too_many = any(count > allowed for count, _ in enumerate(false_alerts, 1))
            low, high = (low, middle) if too_many else (middle, high)
        yield [np.fromiter(_adwin_rises(each * np.exp(low), delta), np.int64) for each in actual]


def _adwin_rises(values: Floats, delta: float) -> Iterator[int]:
    detector, first = drift.ADWIN(delta, clock=1, min_window_length=1), 0
    for minute, value in enumerate(values.tolist()):
        detector.update(value)
        if detector.drift_detected:
            # It has just dropped the older part of its window, and starts afresh after this.
            if detector.estimation > values[first : minute + 1].mean():
                yield minute
            first = minute + 1


def _over_threshold(quiet: Floats, troubled: Floats, allowed: int) -> list[Ints]:
    """By the lowest threshold that `quiet` passes in no more than `allowed` hours."""
    hourly = np.sort(quiet[:, _WEEK_MINUTES:].reshape(-1, 60).max(axis=1))[::-1]
    threshold = hourly[min(allowed, len(hourly) - 1)]
    return [np.flatnonzero(scores > threshold) for scores in troubled]


def _thetas(series: Series, window: int) -> Floats:
    return _sums(series.ones, window) / np.maximum(_sums(series.sizes, window), 1)


def _sums(values: Floats | Ints, window: int) -> Floats:
    """Over the last `window` along the last axis."""
    sums = values.cumsum(axis=-1)
    sums[..., window:] = sums[..., window:] - sums[..., :-window]
    return sums
