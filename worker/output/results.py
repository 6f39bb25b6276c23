"""Estimates and alerts as the JSON that users read. See docs/results.md.

With `by_row`, times are row numbers: the input is a file read without --time.
"""

import functools
import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from worker.config.watch_settings import WatchSettings
from worker.engine import revisions
from worker.engine.estimates import Alert, Estimates, Shift, Threshold
from worker.engine.stream_names import groupings_of, labels_of
from worker.engine.tallies import NEVER_MS
from worker.kernels.arrays import Floats, Ints
from worker.kernels.texts import Texts
from worker.model import estimate, interval, log_likelihood
from worker.model.anytime import anytime_interval
from worker.model.prevalence import corrected_prevalence
from worker.output.columnar import Choices, encode_rows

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
    names = estimates.names if rows is None else [estimates.names[row] for row in rows.tolist()]
    chosen = np.arange(len(names)) if rows is None else rows
    since_shift, late = estimates.since_shift.take(chosen, 0), estimates.late.take(chosen, 0)
    since_ms = estimates.since_shift_start_ms[chosen]
    since_dispersions = estimates.dispersion_of(
        chosen, since_shift, np.maximum(estimates.last_observation_ms[chosen] - since_ms, 0)
    )
    ones, zeros = since_shift.T
    time_ms = max(estimates.time_ms, estimates.published_ms)

    def figures_of(counts: Ints, length_ms: int | None) -> Json:
        counts = counts.take(chosen, 0)
        dispersions = estimates.dispersion_of(chosen, counts, length_ms)
        return figure_columns(counts, watch_settings, dispersions)

    groupings: Json = {}
    missed_ms: Ints | int = NEVER_MS
    if estimates.each:
        found, places = groupings_of(Texts.of(name.encode() for name in names))
        missed_ms = np.array([estimates.each.get(each, NEVER_MS) for each in found])[places]
        groupings = {"grouping": Choices.of(found, places), "partial": missed_ms != NEVER_MS}
    shape = {
        "type": "estimate",
        "schema": SCHEMA,
        **name_columns(names),
        **groupings,
        **_moments("time", np.full(len(names), time_ms), by_row),
        **figures_of(estimates.totals, None),
        "confidence": watch_settings.confidence,
        "interval_method": watch_settings.interval_method,
        "dispersion": estimates.dispersion[chosen],
        "learning": estimates.noise.learning[chosen],
        "windows": {
            window.name: figures_of(window.counts, window.end_ms - window.start_ms)
            | {"start": rfc3339(window.start_ms), "end": rfc3339(window.end_ms)}
            | {"partial": window.partial | (missed_ms >= max(window.start_ms, NEVER_MS + 1))}
            for window in estimates.windows
        },
        "since_shift": {
            **_moments("start", since_ms, by_row),
            "n1": ones,
            "n0": zeros,
            "theta": estimate(ones, zeros),
            "anytime_interval": anytime_interval(
                ones, zeros, watch_settings.confidence, dispersion=since_dispersions
            ),
            "interval_dispersion": since_dispersions,
        },
        "late": {"n1": late[:, 0], "n0": late[:, 1]},
    }
    if estimates.revisions is not None:
        shape["revisions"] = dict(zip(revisions.KINDS, estimates.revisions[chosen].T, strict=False))
    if watch_settings.above is not None or watch_settings.below is not None:
        sides = [[], ["above"], ["below"], ["above", "below"]]
        shape["firing"] = Choices.of(sides, estimates.firing[chosen] @ np.array([1, 2]))
    return encode_rows(shape, len(names))


def estimate_objects(
    estimates: Estimates, rows: Ints | None = None, by_row: bool = False
) -> list[Json]:
    return _objects(estimate_texts(estimates, rows, by_row))


def alert_object(alert: Alert, by_row: bool = False) -> Json:
    if isinstance(alert, Shift):
        kind, change = "shift", str(alert.direction)
        detail = {
            "direction": alert.direction,
            **moment("onset", alert.onset_ms, by_row),
            "before": counts_object(*alert.before),
            "after": counts_object(*alert.after),
            "expected": alert.expected,
        }
    else:
        kind, change = "threshold", f"{alert.side} {alert.state}"
        detail = {
            "state": alert.state,
            "side": alert.side,
            "threshold": alert.threshold,
            "window": alert.window,
            **counts_object(*alert.counts),
        }
        if alert.since_ms is not None:
            detail |= moment("since", alert.since_ms, by_row)
    digest = hashlib.sha256(encode([kind, alert.stream, alert.time_ms, change]))
    return {
        "type": kind,
        "schema": SCHEMA,
        "id": digest.hexdigest()[:24],
        "stream": alert.stream,
        "labels": labels_of(alert.stream),
        **moment("time", alert.time_ms, by_row),
        **detail,
    }


def read_alert(text: bytes) -> Alert | None:
    """One that a worker has published, or None for a record that is something else."""
    try:
        alert = msgspec.json.decode(text)
        stream, time_ms = alert["stream"], read_time_ms(alert["time"])
        if alert["type"] == "shift":
            before, after = ((alert[part]["n1"], alert[part]["n0"]) for part in ("before", "after"))
            onset_ms, expected = read_time_ms(alert["onset"]), alert.get("expected")
            return Shift(stream, time_ms, alert["direction"], onset_ms, before, after, expected)
        side, state, counts = alert["side"], alert["state"], (alert["n1"], alert["n0"])
        limit, window = alert["threshold"], alert["window"]
        since_ms = read_time_ms(alert["since"]) if "since" in alert else None
        return Threshold(stream, time_ms, side, state, limit, window, counts, since_ms)
    except (ValueError, TypeError, KeyError):
        return None


def read_time_ms(written: str) -> int:
    return int(np.datetime64(str(written).removesuffix("Z"), "ms").astype(np.int64))


def moment(key: str, time_ms: int, by_row: bool) -> Json:
    return {_moment_key(key, by_row): _written(time_ms, by_row)}


def _moment_key(key: str, by_row: bool) -> str:
    if not by_row:
        return key
    return "row" if key == "time" else f"{key}_row"


def _written(time_ms: int, by_row: bool) -> str | int | None:
    return time_ms if by_row and time_ms != NEVER_MS else rfc3339(time_ms)


def counts_object(n1: int, n0: int) -> Json:
    return {"n1": n1, "n0": n0, "theta": n1 / (n1 + n0) if n1 + n0 else None}


def _objects(texts: Texts) -> list[Json]:
    return [msgspec.json.decode(text) for text in texts.to_list()]


def name_columns(names: Sequence[str]) -> Json:
    """A plain name turns into its labels by punctuation alone, which is done for all at once."""
    streams = Choices.of(names)
    pairs = streams.lines.replace(b"=", b'":"').replace(b",", b'","')
    odd = [at for at, name in enumerate(names) if '"' in name or "=" not in name or "null" in name]
    places = np.arange(len(names))
    places[odd] = range(len(names), len(names) + len(odd))
    lines = (b"{" + pairs.replace(b"\n", b"}\n{"))[:-1]
    lines += Choices.of([labels_of(names[at]) for at in odd]).lines
    return {"stream": streams, "labels": Choices(lines, places)}


def _moments(key: str, times_ms: Ints, by_row: bool) -> Json:
    distinct_ms, places = np.unique(times_ms, return_inverse=True)
    written = [_written(time_ms, by_row) for time_ms in distinct_ms.tolist()]
    return {_moment_key(key, by_row): Choices.of(written, places)}


def figure_columns(
    counts: Ints, watch_settings: WatchSettings, dispersions: Floats | float = 1.0
) -> Json:
    """What follows from pairs of n1 and n0, given `Estimates.dispersion_of` them."""
    ones, zeros = counts.T
    thetas = estimate(ones, zeros)
    bounds = interval(
        ones,
        zeros,
        watch_settings.confidence,
        watch_settings.interval_method,
        dispersion=dispersions,
    )
    shape: Json = {
        "n1": ones,
        "n0": zeros,
        "theta": thetas,
        "log_likelihood": log_likelihood(ones, zeros),
        "interval": bounds,
        "interval_dispersion": dispersions,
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
