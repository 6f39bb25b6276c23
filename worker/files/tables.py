"""An analysis for people to read, as plain text."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import date

import numpy as np
from rich.cells import cell_len

from worker.config.durations import DAY_MS, MINUTE_MS, SECOND_MS, WEEK_MS
from worker.config.watch_settings import WatchSettings
from worker.engine.estimates import Alert, Estimates, Shift
from worker.engine.tallies import N0, N1, STREAM, TIME_MS
from worker.files.analysis import Analysis
from worker.files.periods import Calendar, count_periods
from worker.files.rejects import Account
from worker.kernels.arrays import Ints
from worker.output.results import Json, figures, rfc3339
from worker.terminal import printable

STREAMS_SHOWN = 60
ALERTS_SHOWN = 60
# Longer names are shown whole, but do not widen the column for all the others.
NAME_COLUMN_CELLS = 48
_ROWS_FOR_WIDTHS = 5000


def lines(analysis: Analysis, account: Account, calendar: Calendar | None) -> Iterator[str]:
    estimates = analysis.estimates
    shown = _largest(estimates)
    if calendar is not None:
        titles = ["period", "stream", *heads(estimates.watch_settings)]
        yield from table(titles, _period_rows(analysis, shown, calendar), left=2)
        yield ""
    yield from _totals(estimates, shown)
    if (hidden := len(estimates.names) - len(shown)) > 0:
        yield f"… and {hidden:,} smaller streams; --json has them all"
    yield ""
    yield from _alerts(analysis)
    yield ""
    yield (
        f"{account.rows:,} row{'s' * (account.rows != 1)}: {account.counted:,} counted, "
        f"{account.skipped:,} skipped, {account.rejected:,} rejected"
    )


def _largest(estimates: Estimates) -> Ints:
    """`all`, then the streams with the most observations, by name."""
    largest = 1 + np.argsort(-estimates.totals[1:].sum(axis=1), kind="stable")[:STREAMS_SHOWN]
    names = estimates.names
    return np.array([0, *sorted(largest, key=lambda at: (names[at] == "overflow", names[at]))])


def _totals(estimates: Estimates, shown: Ints) -> Iterator[str]:
    watch_settings = estimates.watch_settings
    titles = ["stream", *heads(watch_settings), "log-likelihood"]
    rows = [
        [printable(estimates.names[stream]), *cells(each), f"{each['log_likelihood']:,.2f}"]
        for stream, each in zip(
            shown, figures(estimates.totals[shown], watch_settings), strict=True
        )
    ]
    for window in estimates.windows:
        titles.append(f"θ, last {printable(window.name)}")
        for row, (n1, n0) in zip(rows, window.counts[shown].tolist(), strict=True):
            row.append(rate(n1, n0))
    return table(titles, rows, left=1)


def _period_rows(analysis: Analysis, shown: Ints, calendar: Calendar) -> Iterator[list[str]]:
    names = [printable(analysis.estimates.names[stream]) for stream in shown]
    ids = analysis.spool_ids(shown)
    places = np.full(len(analysis.spool.names), -1)
    places[ids] = range(len(ids))
    for rows, _ in count_periods(analysis.slices(), calendar):
        rows = rows[places[rows[:, STREAM]] >= 0]
        rows = rows[np.lexsort((places[rows[:, STREAM]], rows[:, TIME_MS]))]
        counts = figures(rows[:, N1 : N0 + 1], analysis.estimates.watch_settings)
        for (stream, start_ms), each in zip(rows[:, :N1].tolist(), counts, strict=True):
            yield [_period_name(start_ms, calendar), names[places[stream]], *cells(each)]


def _period_name(start_ms: int, calendar: Calendar) -> str:
    wall = np.datetime64(calendar.wall_ms(start_ms), "ms")
    if calendar.months:
        return str(wall.astype("M8[M]" if calendar.months % 12 else "M8[Y]"))
    units = (("D", DAY_MS), ("m", MINUTE_MS), ("s", SECOND_MS), ("ms", 1))
    start = wall.astype(f"M8[{next(unit for unit, ms in units if calendar.length_ms % ms == 0)}]")
    if calendar.length_ms == WEEK_MS and isinstance(monday := start.item(), date):
        return f"{start} ({monday:%G-W%V})"
    return str(start).replace("T", " ")


def heads(watch_settings: WatchSettings) -> list[str]:
    interval = f"{100 * watch_settings.confidence:g}% interval"
    corrected = ["prevalence", interval] if watch_settings.sensitivity is not None else []
    return ["n1", "n0", "θ", interval, *corrected]


def cells(counts: Json) -> list[str]:
    texts = [f"{counts['n1']:,}", f"{counts['n0']:,}", _share(counts["theta"])]
    texts.append(" to ".join(map(_share, counts["interval"])))
    if corrected := counts.get("prevalence"):
        texts.append(_share(corrected["value"]) + " (out of range)" * corrected["out_of_range"])
        texts.append(" to ".join(map(_share, corrected["interval"])))
    return texts


def _share(share: float | None) -> str:
    """Four decimals, or as many as tell it from 0 or 1."""
    if share is None:
        return "-"
    nearest_end = min(share, 1 - share)
    return f"{share:.{max(4, 1 - math.floor(math.log10(nearest_end or 1)))}f}"


def rate(n1: int, n0: int) -> str:
    return f"{_share(n1 / (n1 + n0))} of {n1 + n0:,}" if n1 + n0 else "-"


def _alerts(analysis: Analysis) -> Iterator[str]:
    alerts = analysis.alerts
    if not alerts:
        yield "No alerts."
        return
    # Those of `all` are kept first, then the latest.
    kept = sorted(alerts, key=lambda alert: alert.stream == "all")[-ALERTS_SHOWN:]
    kept.sort(key=lambda alert: (alert.time_ms, alert.stream))
    rows = [_alert_row(alert, analysis.by_row) for alert in kept]
    yield from table(["row" if analysis.by_row else "time", "stream", "alert", ""], rows, left=4)
    if len(kept) < len(alerts):
        yield f"… and {len(alerts) - len(kept):,} more alerts; --json has them all"


def _alert_row(alert: Alert, by_row: bool) -> list[str]:
    def moment(time_ms: int) -> str:
        return f"{time_ms:,}" if by_row else str(rfc3339(time_ms))

    if isinstance(alert, Shift):
        kind = f"shift {alert.direction}"
        detail = (
            f"θ from {rate(*alert.before)} to {rate(*alert.after)}, "
            f"since {'row ' * by_row}{moment(alert.onset_ms)}"
        )
    else:
        kind = f"{alert.side} {alert.threshold:g} {alert.state}"
        over = f"in the last {printable(alert.window)}" if alert.window else "so far"
        detail = f"θ {rate(*alert.counts)} {over}"
    return [moment(alert.time_ms), printable(alert.stream), kind, detail]


def table(titles: Sequence[str], rows: Iterable[Sequence[str]], left: int) -> Iterator[str]:
    """The first `left` columns are text, and the others numbers."""
    rest = iter(rows)
    first = [titles, *itertools.islice(rest, _ROWS_FOR_WIDTHS)]
    widths = [
        min(max(map(cell_len, column)), NAME_COLUMN_CELLS) for column in zip(*first, strict=True)
    ]
    for row in itertools.chain(first, rest):
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        padded = (
            cell + gap if at < left else gap + cell
            for at, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        )
        yield "  ".join(padded).rstrip()
