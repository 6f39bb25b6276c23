"""The streams' series in Prometheus's text format.

Written from columns, since prometheus-client takes several objects and checks for each sample.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from worker.engine import revisions
from worker.engine.tallies import NEVER_MS
from worker.kernels.arrays import Ints
from worker.model import corrected_prevalence, estimate, interval, log_likelihood
from worker.output.chart_data import DIRECTIONS, SIDES, thresholds
from worker.web.metrics.labels import escape, family_prefix
from worker.web.metrics.selection import Part, Selection

MEANINGS = {
    "observations_total": "Observations counted, by outcome.",
    "estimate": "The maximum-likelihood theta of all observations.",
    "estimate_lower": "The lower end of its interval, which allows for dependence.",
    "estimate_upper": "The upper end of its interval, which allows for dependence.",
    "prevalence": "Theta corrected for the test's sensitivity and specificity.",
    "log_likelihood": "The log-likelihood of all observations at their estimate.",
    "window_observations": "Observations in the window, by outcome.",
    "window_estimate": "The maximum-likelihood theta of the window.",
    "window_estimate_lower": "The lower end of the window's interval, allowing for dependence.",
    "window_estimate_upper": "The upper end of the window's interval, allowing for dependence.",
    "window_prevalence": "The window's theta corrected for sensitivity and specificity.",
    "late_observations_total": "Observations of a backfill: counted, but kept from the detectors.",
    "dispersion": "The stream's variance, as a multiple of the binomial variance.",
    "learning": "1 while the stream has seen too little to tell a shift from what is usual.",
    "last_observation_timestamp_seconds": "The event time of the newest observation.",
    "last_shift_timestamp_seconds": "The event time of the last shift alert, or 0.",
    "threshold_firing": "1 while the threshold alert is firing.",
    "streams": "This worker's streams, besides all.",
    "streams_omitted": "Those of them that the cap leaves out.",
    "grouping_info": "What the names of a grouping's series start with.",
    "taken_back_observations_total": "Observations that a correction or withdrawal took back.",
    "net_observations": "Observations counted and not taken back, by outcome.",
    "revisions_total": "Records that repeated or revised earlier ones, by kind.",
}


class _Column(NamedTuple):
    """A sample for each stream, but none where the value is NaN."""

    family: str
    labels: str
    values: NDArray[Any]


def stream_series(selections: Sequence[Selection]) -> str:
    """`selections` has one for each monitor."""
    # By the series' name, with its family in MEANINGS.
    lines: dict[str, tuple[str, list[str]]] = {}
    for selection in selections:
        for prefix, column, label_sets in _all_columns(selection):
            _, samples = lines.setdefault(f"{prefix}_{column.family}", (column.family, []))
            samples += _samples(prefix, column, label_sets)
    text = []
    for name, (family, samples) in lines.items():
        text += [_heading(name, MEANINGS[family]), *samples]
    return "".join(text)


def _all_columns(selection: Selection) -> Iterator[tuple[str, _Column, list[str]]]:
    parts = [("theta", part, _columns) for part in selection.all]
    for grouping in selection.groupings:
        prefix = family_prefix(grouping.each)
        parts += [(prefix, part, _columns) for part in grouping.whole]
        parts += [(prefix, part, _raised_alert_columns) for part in grouping.alerts_only]
        own = "" if grouping.each is None else f'grouping="{escape(grouping.each)}"'
        for family, labels, value in (
            ("streams", own, grouping.streams),
            ("streams_omitted", own, grouping.omitted),
            ("grouping_info", f'{own},prefix="{prefix}"'.removeprefix(","), 1),
        ):
            yield "theta", _Column(family, labels, np.array([value])), [selection.labels]
    for prefix, part, columns_of in parts:
        for column in columns_of(part) if part.labels else ():
            yield prefix, column, part.labels


def _heading(name: str, meaning: str) -> str:
    kind = "counter" if name.endswith("_total") else "gauge"
    return f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n"


def _samples(prefix: str, column: _Column, label_sets: list[str]) -> list[str]:
    start, end = f"{prefix}_{column.family}", ""
    if label_sets[0] or column.labels:
        start += "{"
        end = ("," if label_sets[0] and column.labels else "") + column.labels + "}"
    pairs = zip(label_sets, column.values.tolist(), strict=True)
    # NaN is the one value that differs from itself.
    return [f"{start}{labels}{end} {value}\n" for labels, value in pairs if value == value]


def _columns(part: Part) -> Iterator[_Column]:
    estimates, rows = part.estimates, part.rows
    totals = estimates.totals[rows]
    if estimates.revisions is None:
        yield from _by_outcome("observations_total", totals)
    else:
        yield from _revised_columns(totals, estimates.revisions[rows])
    yield from _estimates(part, "", "", totals, length_ms=None)
    yield _Column("log_likelihood", "", log_likelihood(*totals.T))
    for window in estimates.windows:
        label = f'window="{escape(window.name)}"'
        yield from _by_outcome("window_observations", window.counts[rows], f",{label}")
        length_ms = window.end_ms - window.start_ms
        yield from _estimates(part, "window_", label, window.counts[rows], length_ms)
    yield from _by_outcome("late_observations_total", estimates.late[rows])
    yield _Column("dispersion", "", estimates.dispersion[rows])
    yield _Column("learning", "", estimates.noise.learning[rows].astype(np.int8))
    last_s = _seconds(estimates.last_observation_ms[rows], never=np.nan)
    yield _Column("last_observation_timestamp_seconds", "", last_s)
    yield from _alert_columns(part, quiet=0)


def _revised_columns(totals: Ints, revised: Ints) -> Iterator[_Column]:
    """A counter that fell would read as a restart, so what is taken back is counted apart."""
    taken_back = revised[:, revisions.TAKEN_BACK :]
    yield from _by_outcome("observations_total", totals + taken_back)
    yield from _by_outcome("taken_back_observations_total", taken_back)
    yield from _by_outcome("net_observations", totals)
    for index, kind in enumerate(revisions.KINDS):
        yield _Column("revisions_total", f'kind="{kind}"', revised[:, index])


def _raised_alert_columns(part: Part) -> Iterator[_Column]:
    return _alert_columns(part, quiet=np.nan)


def _alert_columns(part: Part, quiet: float) -> Iterator[_Column]:
    estimates, rows = part.estimates, part.rows
    for index, direction in enumerate(DIRECTIONS):
        shift_s = _seconds(estimates.last_shift_ms[rows, index], never=quiet)
        yield _Column("last_shift_timestamp_seconds", f'direction="{direction}"', shift_s)
    for side in thresholds(estimates.watch_settings):
        firing = np.where(estimates.firing[rows, SIDES.index(side)], 1, quiet)
        yield _Column("threshold_firing", f'side="{side}"', firing)


def _by_outcome(family: str, counts: Ints, labels: str = "") -> Iterator[_Column]:
    yield _Column(family, f'outcome="1"{labels}', counts[:, 0])
    yield _Column(family, f'outcome="0"{labels}', counts[:, 1])


def _estimates(
    part: Part, prefix: str, labels: str, counts: Ints, length_ms: int | None
) -> Iterator[_Column]:
    watch_settings = part.estimates.watch_settings
    ones, zeros = counts.T
    theta = estimate(ones, zeros)
    dispersions = part.estimates.dispersion_of(part.rows, counts, length_ms)
    low, high = interval(
        ones, zeros, watch_settings.confidence, watch_settings.interval_method, dispersions
    )
    figures = {"estimate": theta, "estimate_lower": low, "estimate_upper": high}
    if watch_settings.sensitivity is not None and watch_settings.specificity is not None:
        test = watch_settings.sensitivity, watch_settings.specificity
        figures["prevalence"] = corrected_prevalence(theta, low, high, *test)[0]
    for family, values in figures.items():
        yield _Column(prefix + family, labels, np.where(np.isnan(theta), np.nan, values))


def _seconds(times_ms: Ints, never: float) -> NDArray[np.float64]:
    return np.where(times_ms == NEVER_MS, never, times_ms / 1000)
