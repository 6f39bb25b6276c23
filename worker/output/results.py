"""Estimates and alerts as the JSON that users read. See docs/results.md.

With `by_row`, times are row numbers: the input is a file read without --time.
"""

import functools
import hashlib
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from worker.config.watch_settings import WatchSettings
from worker.engine.estimates import Alert, Estimates, Shift
from worker.engine.stream_names import labels_of
from worker.engine.tallies import NEVER_MS
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts
from worker.model import estimate, interval, log_likelihood
from worker.model.anytime import anytime_interval
from worker.model.prevalence import corrected_prevalence
from worker.output.columnar import encode_rows

SCHEMA = 1
Json = dict[str, Any]

encode = msgspec.json.encode


@functools.lru_cache(maxsize=1 << 16)
def rfc3339(time_ms: int) -> str | None:
    if time_ms == NEVER_MS:
        return None
    return f"{np.datetime64(time_ms, 'ms')}".removesuffix(".000") + "Z"


def estimate_texts(estimates: Estimates, rows: Ints | None = None, by_row: bool = False) -> Texts:
    """The estimate of each of `rows` (default: all), encoded."""
    watch_settings = estimates.watch_settings
    chosen = slice(None) if rows is None else rows
    names = estimates.names if rows is None else [estimates.names[row] for row in rows.tolist()]
    ones, zeros = estimates.since_shift[chosen].T
    late = estimates.late[chosen]
    shape = {
        "type": "estimate",
        "schema": SCHEMA,
        "stream": _column(names),
        "labels": _column(map(labels_of, names)),
        **_moments("time", np.full(len(names), estimates.time_ms), by_row),
        **_figures(estimates.totals[chosen], watch_settings),
        "confidence": watch_settings.confidence,
        "interval_method": watch_settings.interval_method,
        "dispersion": estimates.dispersion[chosen],
        "windows": {
            window.name: _figures(window.counts[chosen], watch_settings)
            | {"start": rfc3339(window.start_ms), "end": rfc3339(window.end_ms)}
            | {"partial": window.partial}
            for window in estimates.windows
        },
        "since_shift": {
            **_moments("start", estimates.since_shift_start_ms[chosen], by_row),
            "n1": ones,
            "n0": zeros,
            "theta": estimate(ones, zeros),
            "anytime_interval": anytime_interval(ones, zeros, watch_settings.confidence),
        },
        "late": {"n1": late[:, 0], "n0": late[:, 1]},
    }
    if watch_settings.above is not None or watch_settings.below is not None:
        sides = estimates.firing[chosen].tolist()
        shape["firing"] = _column(["above"] * above + ["below"] * below for above, below in sides)
    return encode_rows(shape, len(names))


def estimate_objects(
    estimates: Estimates, rows: Ints | None = None, by_row: bool = False
) -> list[Json]:
    return _objects(estimate_texts(estimates, rows, by_row))


def figures(counts: Ints, watch_settings: WatchSettings) -> list[Json]:
    """What follows from each pair of n1 and n0 alone."""
    return _objects(encode_rows(_figures(counts, watch_settings), len(counts)))


def alert_object(alert: Alert, by_row: bool = False) -> Json:
    if isinstance(alert, Shift):
        kind, change = "shift", str(alert.direction)
        detail = {
            "direction": alert.direction,
            **_moment("onset", alert.onset_ms, by_row),
            "before": _counts(*alert.before),
            "after": _counts(*alert.after),
        }
    else:
        kind, change = "threshold", f"{alert.side} {alert.state}"
        detail = {
            "state": alert.state,
            "side": alert.side,
            "threshold": alert.threshold,
            "window": alert.window,
            **_counts(*alert.counts),
        }
    digest = hashlib.sha256(encode([kind, alert.stream, alert.time_ms, change]))
    return {
        "type": kind,
        "schema": SCHEMA,
        "id": digest.hexdigest()[:24],
        "stream": alert.stream,
        "labels": labels_of(alert.stream),
        **_moment("time", alert.time_ms, by_row),
        **detail,
    }


def _moment(key: str, time_ms: int, by_row: bool) -> Json:
    return {_moment_key(key, by_row): _written(time_ms, by_row)}


def _moment_key(key: str, by_row: bool) -> str:
    if not by_row:
        return key
    return "row" if key == "time" else f"{key}_row"


def _written(time_ms: int, by_row: bool) -> str | int | None:
    return time_ms if by_row and time_ms != NEVER_MS else rfc3339(time_ms)


def _counts(n1: int, n0: int) -> Json:
    return {"n1": n1, "n0": n0, "theta": n1 / (n1 + n0) if n1 + n0 else None}


def _objects(texts: Texts) -> list[Json]:
    return [msgspec.json.decode(text) for text in texts.to_list()]


def _column(values: Iterable[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, object)


def _moments(key: str, times_ms: Ints, by_row: bool) -> Json:
    distinct_ms, places = np.unique(times_ms, return_inverse=True)
    written = (_written(time_ms, by_row) for time_ms in distinct_ms.tolist())
    return {_moment_key(key, by_row): _column(written)[places]}


def _figures(counts: Ints, watch_settings: WatchSettings) -> Json:
    ones, zeros = counts.T
    thetas = estimate(ones, zeros)
    bounds = interval(ones, zeros, watch_settings.confidence, watch_settings.interval_method)
    shape: Json = {
        "n1": ones,
        "n0": zeros,
        "theta": thetas,
        "log_likelihood": log_likelihood(ones, zeros),
        "interval": bounds,
    }
    if watch_settings.sensitivity is not None and watch_settings.specificity is not None:
        test = watch_settings.sensitivity, watch_settings.specificity
        values, lows, highs, out_of_range = corrected_prevalence(thetas, *bounds, *test)
        shape["prevalence"] = {
            "value": values,
            "interval": (lows, highs),
            "out_of_range": out_of_range,
            "sensitivity": watch_settings.sensitivity,
            "specificity": watch_settings.specificity,
        }
    return shape
