"""What a stream's panel shows beside its estimate: its charts, answers and newest alerts."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from worker.config.watch_settings import WatchSettings
from worker.engine.estimates import Alert, Estimates, History, Shift
from worker.engine.tallies import NEVER_MS
from worker.kernels.arrays import Floats, Ints
from worker.model import estimate, interval, log_probability
from worker.model.questions import answers_of_each
from worker.output.chart_data import DIRECTIONS, drawable, thresholds, worded_alert
from worker.output.results import Json, figure_columns

MAX_MARKED_SHIFTS = 100
OWN_ALERTS = 3
CURVE_POINTS = 81


class Questions(NamedTuple):
    """The defaults are those in address.js."""

    among: int = 10
    cases: int = 50
    data: tuple[int, ...] = (1, 0, 1)


def stream_details(
    estimates: Estimates,
    rows: Ints,
    window: int | None,
    history: History,
    alerts: Sequence[Sequence[Alert]],
    questions: Questions,
    by_row: bool = False,
    digits: int = 12,
) -> list[Json]:
    """`history` and `alerts` have an item for each of `rows`, whose alerts are oldest first.

    The likelihood and the answers are those of `window`, or of the totals.
    """
    counts, length_ms = estimates.totals[rows], None
    if window is not None:
        chosen = estimates.windows[window]
        counts, length_ms = chosen.counts[rows], chosen.end_ms - chosen.start_ms
    has_data = counts.sum(axis=1) > 0
    counts = counts[has_data]
    dispersions = estimates.dispersion_of(rows[has_data], counts, length_ms)
    likelihoods = iter(_likelihoods(counts, estimates.watch_settings, dispersions))
    answers = iter(answers_of_each(estimate(*counts.T), *questions))
    histories = _histories(estimates, rows, history, list(chain(*alerts)), digits)
    return [
        {
            "window": None if window is None else estimates.windows[window].name,
            "thresholds": thresholds(estimates.watch_settings),
            "history": histories[at] | {"shifts": _shifts(estimates, row, alerts[at])},
            "likelihood": next(likelihoods) if has_data[at] else None,
            "answers": next(answers) if has_data[at] else None,
            "alerts": [worded_alert(each, by_row) for each in alerts[at][: -OWN_ALERTS - 1 : -1]],
            "alert_count": len(alerts[at]),
        }
        for at, row in enumerate(rows.tolist())
    ]


def _histories(
    estimates: Estimates, rows: Ints, history: History, alerts: list[Alert], digits: int
) -> list[Json]:
    shape = history.counts.shape[:2]
    # Flat, with each stream's periods together.
    counts, cell_rows = history.counts.reshape(-1, 2), np.repeat(rows, shape[1])
    starts_ms = np.tile(history.edges_ms[:-1], len(rows))
    ends_ms = np.tile(history.edges_ms[1:], len(rows))
    dispersions = estimates.dispersion_of(cell_rows, counts, ends_ms - starts_ms)
    figures = figure_columns(counts, estimates.watch_settings, dispersions)
    usual = np.full((2, len(counts)), np.nan)
    if len(used := np.flatnonzero(counts.any(axis=1))):
        cells = cell_rows[used], starts_ms[used], ends_ms[used], counts[used].sum(axis=1)
        band = estimates.usual.band(estimates.names, alerts, *cells)
        usual[:, used] = band.low, band.high

    def values(column: Floats) -> list[Any]:
        return drawable(column.reshape(shape), digits)

    def pairs(low: Floats, high: Floats) -> list[Any]:
        return drawable(np.stack([low, high], axis=1).reshape(*shape, 2), digits)

    columns = {
        "n1": history.counts[:, :, 0].tolist(),
        "n0": history.counts[:, :, 1].tolist(),
        "theta": values(figures["theta"]),
        "interval": pairs(*figures["interval"]),
        "interval_dispersion": values(dispersions),
        "usual": pairs(*usual),
    }
    if corrected := figures.get("prevalence"):
        both = zip(values(corrected["value"]), pairs(*corrected["interval"]), strict=True)
        columns["prevalence"] = [{"value": value, "interval": ends} for value, ends in both]
    edges_ms = history.edges_ms.tolist()
    return [
        {"edges": edges_ms, **dict(zip(columns, own, strict=True))}
        for own in zip(*columns.values(), strict=True)
    ]


def _shifts(estimates: Estimates, row: int, alerts: Sequence[Alert]) -> list[Json]:
    # Old alerts are dropped, but the last shift each way is always known.
    shifts = {(alert.time_ms, str(alert.direction)) for alert in alerts if isinstance(alert, Shift)}
    shifts.update(zip(estimates.last_shift_ms[row].tolist(), DIRECTIONS, strict=True))
    return [
        {"at": time_ms, "direction": direction}
        for time_ms, direction in sorted(shifts)[-MAX_MARKED_SHIFTS:]
        if time_ms != NEVER_MS
    ]


def _likelihoods(counts: Ints, watch_settings: WatchSettings, dispersions: Floats) -> list[Json]:
    """Each curve has CURVE_POINTS evenly spaced θs, then the MLE and the interval's ends.

    It is a quasi-likelihood: flattened by the dispersion, as the interval is widened.
    """
    figures = figure_columns(counts, watch_settings, dispersions)
    mles, maxima, ends = figures["theta"], figures["log_likelihood"], figures["interval"]
    lows, highs = interval(counts[:, 0], counts[:, 1], 0.9998, "clopper-pearson", dispersions)
    thetas = np.column_stack([np.linspace(lows, highs, CURVE_POINTS, axis=1), mles, *ends])
    below_maximum = log_probability(counts[:, :1], counts[:, 1:], thetas) - maxima[:, None]
    relative = np.exp(np.minimum(below_maximum, 0) / dispersions[:, None])
    columns = {
        "mle": mles,
        "maximum": maxima,
        "interval": np.column_stack(ends),
        "interval_dispersion": dispersions,
        "theta": thetas,
        "relative": relative.round(4),
    }
    each_curve = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, curve, strict=True)) for curve in each_curve]
