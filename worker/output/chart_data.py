"""A stream as the page and the report show it: its estimate, and what the charts draw."""

from collections.abc import Sequence
from math import ceil, isnan
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from worker.config.watch_settings import WatchSettings
from worker.engine.estimates import Alert, Estimates, History, Shift
from worker.engine.tallies import NEVER_MS
from worker.kernels.arrays import Floats, Ints
from worker.model import answers, estimate, interval, log_likelihood, log_probability
from worker.output.results import Json, alert_object, estimate_objects, rfc3339
from worker.output.wording import evidence, headline

# The columns of Estimates.last_shift_ms and Estimates.firing.
DIRECTIONS = ("up", "down")
SIDES = ("above", "below")

CHART_PERIODS, TREND_PERIODS, FEWEST_PERIODS = 200, 24, 10
# Periods are joined until they hold about this many of the rarer outcome.
RARE_PER_PERIOD = 10
MAX_MARKED_SHIFTS = 100
CURVE_POINTS = 81


class Questions(NamedTuple):
    """The defaults are those in index.html."""

    among: int = 10
    cases: int = 50
    data: tuple[int, ...] = (1, 0, 1)


def thresholds(watch_settings: WatchSettings) -> dict[str, float]:
    levels = zip(SIDES, (watch_settings.above, watch_settings.below), strict=True)
    return {side: level for side, level in levels if level is not None}


def worded_alert(alert: Alert, by_row: bool = False) -> Json:
    """The onset is not in the words: the page tells it in the viewer's time zone."""
    return alert_object(alert, by_row) | {"words": f"{headline(alert)}: {evidence(alert)}"}


def stream_summaries(
    estimates: Estimates, rows: Ints, history: History, by_row: bool
) -> list[Json]:
    """Each row's estimate, with what a line of the table needs."""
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
    for each, trend in zip(objects, _trends(estimates, rows, history), strict=True):
        each["trend"] = trend
    return objects


def stream_detail(
    estimates: Estimates,
    row: int,
    window: int | None,
    history: History,
    alerts: Sequence[Alert],
    questions: Questions,
) -> Json:
    """The charts and answers of one stream. `history` and `alerts` are that stream's alone.

    The likelihood and the answers are those of `window`, or of the totals.
    """
    watch_settings = estimates.watch_settings
    counts, length_ms = estimates.totals, None
    if window is not None:
        chosen = estimates.windows[window]
        counts, length_ms = chosen.counts, chosen.end_ms - chosen.start_ms
    n1, n0 = counts[row].tolist()
    [dispersion] = estimates.dispersion_of(np.array([row]), counts[[row]], length_ms).tolist()
    periods = _joined(history.edges_ms, history.counts[0], CHART_PERIODS)
    ones, zeros = periods.counts.T
    period_dispersions = estimates.dispersion_of(
        np.full(len(ones), row), periods.counts, np.diff(periods.edges_ms)
    )
    low, high = _interval(ones, zeros, watch_settings, period_dispersions)
    # Old alerts are dropped, but the last shift each way is always known.
    shifts = {(alert.time_ms, str(alert.direction)) for alert in alerts if isinstance(alert, Shift)}
    shifts.update(zip(estimates.last_shift_ms[row].tolist(), DIRECTIONS, strict=True))
    return {
        "window": None if window is None else estimates.windows[window].name,
        "thresholds": thresholds(watch_settings),
        "history": {
            "edges": periods.edges_ms.tolist(),
            "n1": ones.tolist(),
            "n0": zeros.tolist(),
            "theta": _drawable(estimate(ones, zeros)),
            "interval": list(zip(_drawable(low), _drawable(high), strict=True)),
            "interval_dispersion": period_dispersions.tolist(),
            "shifts": [
                {"at": time_ms, "direction": direction}
                for time_ms, direction in sorted(shifts)[-MAX_MARKED_SHIFTS:]
                if time_ms != NEVER_MS
            ],
        },
        "likelihood": _likelihood(n1, n0, watch_settings, dispersion) if n1 + n0 else None,
        "answers": answers(float(estimate(n1, n0)), *questions) if n1 + n0 else None,
    }


def _interval(
    n1: ArrayLike, n0: ArrayLike, watch_settings: WatchSettings, dispersion: ArrayLike
) -> tuple[Floats, Floats]:
    return interval(n1, n0, watch_settings.confidence, watch_settings.interval_method, dispersion)


def _trends(estimates: Estimates, rows: Ints, history: History) -> list[Json]:
    """For sparklines: θ by period, and the range that chance alone would keep it in."""
    joined = [_joined(history.edges_ms, own, TREND_PERIODS) for own in history.counts]
    streams = [each.counts for each in joined]
    # The counts and the length of each stream's typical period.
    usual = np.array([own.sum(axis=0) / max(own.any(axis=1).sum(), 1) for own in streams])
    lengths_ms = np.array([np.diff(each.edges_ms).max(initial=0) for each in joined])
    dispersions = estimates.dispersion_of(rows, np.ceil(usual).astype(np.int64), lengths_ms)
    lows, highs = interval(usual[:, 0], usual[:, 1], 0.999, dispersion=dispersions)
    trends = []
    for counts, size, low, high in zip(streams, usual.sum(axis=1), lows, highs, strict=True):
        # A period that has barely begun would end every line with a jump.
        begun = counts[:-1] if 0 < counts[-1:].sum() < size / 3 else counts
        trends.append({"theta": _drawable(estimate(*begun.T)), "chance": [float(low), float(high)]})
    return trends


def _joined(edges_ms: Ints, counts: Ints, most_periods: int) -> History:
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


def _likelihood(n1: int, n0: int, watch_settings: WatchSettings, dispersion: float) -> Json:
    """The curve is a quasi-likelihood: flattened by the dispersion, as the interval is widened."""
    mle, maximum = float(estimate(n1, n0)), float(log_likelihood(n1, n0))
    ends = [float(end) for end in _interval(n1, n0, watch_settings, dispersion)]
    low, high = interval(n1, n0, 0.9998, "clopper-pearson", dispersion)
    thetas = np.union1d(np.linspace(low, high, CURVE_POINTS), [mle, *ends])
    relative = np.exp(np.minimum(log_probability(n1, n0, thetas) - maximum, 0) / dispersion)
    return {
        "mle": mle,
        "maximum": maximum,
        "interval": ends,
        "interval_dispersion": dispersion,
        "theta": thetas.tolist(),
        "relative": relative.round(4).tolist(),
    }


def _drawable(thetas: Floats) -> list[float | None]:
    return [None if isnan(theta) else theta for theta in thetas.round(12).tolist()]
