"""Streams, alerts and incidents as the page and the report list them."""

from collections.abc import Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from worker.config.watch_settings import WatchSettings
from worker.engine.estimates import Alert, Estimates, History
from worker.engine.incidents.records import Incident
from worker.engine.tallies import NEVER_MS
from worker.kernels.arrays import Floats, Ints
from worker.model import estimate, interval
from worker.output.incidents import incident_object
from worker.output.results import Json, alert_object, estimate_objects, rfc3339
from worker.output.wording import evidence, headline, incident_sentence

# The columns of Estimates.last_shift_ms and Estimates.firing.
DIRECTIONS = ("up", "down")
SIDES = ("above", "below")

CHART_PERIODS, TREND_PERIODS, FEWEST_PERIODS = 200, 24, 10
# Periods are joined until they hold about this many of the rarer outcome.
RARE_PER_PERIOD = 10


class ChartPeriods(NamedTuple):
    """A whole file in periods. With no --time, times are row numbers."""

    # Of every row of the estimates. A gap in the data is one period, however long.
    history: History
    # The first and last time with data, and the range that charts open on. None with no data.
    covered_ms: tuple[int, int] | None
    view_ms: tuple[int, int] | None
    length_ms: int
    months: int = 0
    # Those of --every were too many.
    is_lengthened: bool = False


def thresholds(watch_settings: WatchSettings) -> dict[str, float]:
    levels = zip(SIDES, (watch_settings.above, watch_settings.below), strict=True)
    return {side: level for side, level in levels if level is not None}


def worded_alert(alert: Alert, by_row: bool = False) -> Json:
    """The onset is not in the words: the page tells it in the viewer's time zone."""
    return alert_object(alert, by_row) | {"words": f"{headline(alert)}: {evidence(alert)}"}


def worded_incident(incident: Incident, group: str | None, by_row: bool = False) -> Json:
    return incident_object(incident, group, by_row) | {"words": incident_sentence(incident)}


def stream_summaries(
    estimates: Estimates, rows: Ints, trends: Sequence[History], by_row: bool
) -> list[Json]:
    """Each row's estimate, with what a line of the table needs. `trends` has each row's periods."""
    objects = estimate_objects(estimates, rows, by_row)
    for each, row in zip(objects, rows.tolist(), strict=True):
        up_ms, down_ms = estimates.last_shift_ms[row].tolist()
        shift_ms = max(up_ms, down_ms)
        place = {"row": shift_ms} if by_row else {"time": rfc3339(shift_ms)}
        shift = place | {"direction": DIRECTIONS[down_ms > up_ms]}
        each["last_shift"] = None if shift_ms == NEVER_MS else shift
        last_ms = int(estimates.last_observation_ms[row])
        each["last_observation"] = None if by_row else rfc3339(last_ms)
        each.setdefault("firing", [])
    for each, trend in zip(objects, _trends(estimates, rows, trends), strict=True):
        each["trend"] = trend
    return objects


def _trends(estimates: Estimates, rows: Ints, trends: Sequence[History]) -> list[Json]:
    """For sparklines: θ by period, and the range that chance alone would keep it in."""
    streams = [each.counts for each in trends]
    # The counts and the length of each stream's typical period.
    usual = np.array([own.sum(axis=0) / max(own.any(axis=1).sum(), 1) for own in streams])
    lengths_ms = np.array([np.diff(each.edges_ms).max(initial=0) for each in trends])
    dispersions = estimates.dispersion_of(rows, np.ceil(usual).astype(np.int64), lengths_ms)
    lows, highs = interval(usual[:, 0], usual[:, 1], 0.999, dispersion=dispersions)
    lines = []
    for counts, size, low, high in zip(streams, usual.sum(axis=1), lows, highs, strict=True):
        # A period that has barely begun would end every line with a jump.
        begun = counts[:-1] if 0 < counts[-1:].sum() < size / 3 else counts
        lines.append({"theta": drawable(estimate(*begun.T)), "chance": [float(low), float(high)]})
    return lines


def joined(edges_ms: Ints, counts: Ints, most_periods: int) -> History:
    """From the first period with data on, in periods long enough to show θ and not just noise."""
    used = np.flatnonzero(counts.any(axis=1))
    if not len(used):
        return History(edges_ms[:0], counts[:0])
    edges_ms, counts = edges_ms[used[0] :], counts[used[0] :]
    rarer_count = max(int(counts.sum(axis=0).min()), 1)
    size_for_evidence = ceil(RARE_PER_PERIOD * len(used) / rarer_count)
    size_to_fit = ceil(len(counts) / most_periods)
    size = max(min(size_for_evidence, len(used) // FEWEST_PERIODS), size_to_fit)
    # Joined by their place in time, so that periods hold still while a window slides.
    places = edges_ms[0] // max(edges_ms[1] - edges_ms[0], 1) + np.arange(len(counts))
    starts = np.flatnonzero((places % size == 0) | (places == places[0]))
    return History(np.append(edges_ms[starts], edges_ms[-1]), np.add.reduceat(counts, starts))


def drawable(thetas: Floats, digits: int = 12) -> list[Any]:
    """To so many digits of the distance from 0 or 1, as lists. `encode` writes NaN as null."""
    distances = np.fmax(np.minimum(thetas, np.abs(1 - thetas)), 1e-12)
    scales = 10.0 ** np.minimum(digits - 1 - np.floor(np.log10(distances)), 15).clip(0)
    return list((np.rint(thetas * scales) / scales).tolist())
