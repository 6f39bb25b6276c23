"""An analysis for people to read, as plain text."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from functools import partial

import numpy as np
from rich.cells import cell_len

from worker.config.time.zones import zone_named
from worker.config.watch_settings import WatchSettings
from worker.engine.estimates import Alert, Estimates
from worker.engine.incidents.records import Incident
from worker.engine.stream_names import is_overflow
from worker.kernels.arrays import Floats, Ints
from worker.model import log_likelihood
from worker.output.findings import Findings
from worker.output.results import figure_columns
from worker.output.tables.stream_choice import streams_to_show, weightiest_alerts
from worker.output.times import written_time
from worker.output.wording import evidence, headline, incident_sentence, rate, share
from worker.terminal import printable

Moment = Callable[[int], str]

ALERTS_SHOWN = 60
INCIDENTS_SHOWN = 20
# Longer names are shown whole, but do not widen the column for all the others.
NAME_COLUMN_CELLS = 48
_ROWS_FOR_WIDTHS = 5000
_LEARNING_SHOWN = 3


def table_lines(
    findings: Findings, with_periods: bool = True, whole: str = "--json has"
) -> Iterator[str]:
    """`whole` says where to find what there is no room for."""
    estimates, account = findings.estimates, findings.account
    input_settings = findings.input_settings
    zone = zone_named(input_settings.timezone)
    moment = "row {:,}".format if findings.by_row else partial(written_time, zone=zone)
    yield from incident_lines(findings.incidents, moment, whole)
    alerts = weightiest_alerts(findings.alerts, ALERTS_SHOWN)
    notable = {each.stream for each in (*alerts, *(each.cause for each in findings.incidents))}
    sizes = estimates.totals.sum(axis=1)
    sections = streams_to_show(input_settings, estimates.names, sizes, notable)
    shown = np.concatenate(sections)
    if findings.has_periods and with_periods:
        titles = ["period", "stream", *figure_titles(estimates.watch_settings)]
        yield from table(titles, _period_rows(findings, shown), left=2)
        yield ""
    yield from in_sections(_totals(estimates, shown), sections)
    if (hidden := len(estimates.names) - len(shown)) > 0:
        yield f"… and {hidden:,} smaller streams; {whole} them all"
    if note := interval_note(total_dispersions(estimates, shown)):
        yield note
    yield ""
    if findings.alerts:
        yield from alert_lines(alerts, moment, "row" if findings.by_row else "time")
    if len(alerts) < len(findings.alerts):
        yield f"… and {len(findings.alerts) - len(alerts):,} more alerts; {whole} them all"
    if learning := learning_streams(estimates):
        yield learning_note(learning)
    if not findings.alerts and not learning:
        yield "No alerts."
    elif not findings.alerts and len(learning) < len(estimates.names):
        yield "No alerts in the other streams."
    yield ""
    yield (
        f"{account.records:,} row{'s' * (account.records != 1)}: {account.counted:,} counted, "
        f"{account.skipped.total():,} skipped, {account.rejected.total():,} rejected"
    )


def incident_lines(
    incidents: Sequence[Incident], moment: Moment, whole: str = "--json has"
) -> Iterator[str]:
    """`incidents` has the open ones first. Nothing, or lines that end with an empty one."""
    if not incidents:
        return
    open_count = sum(each.is_open for each in incidents)
    ended = len(incidents) - open_count
    yield f"Incidents: {open_count:,} open" + f", {ended:,} ended" * (ended > 0)
    for each in incidents[:INCIDENTS_SHOWN]:
        state = "open" if each.is_open else each.state
        yield f"  {state:<8}  {incident_sentence(each, moment)}"
    if len(incidents) > INCIDENTS_SHOWN:
        yield f"  … and {len(incidents) - INCIDENTS_SHOWN:,} more; {whole} them all"
    yield ""


def in_sections(lines: Iterator[str], sections: Sequence[Sized]) -> Iterator[str]:
    """A table of `all` and its groupings. Several are set apart, since each adds up to `all`."""
    yield next(lines)
    for number, section in enumerate(sections):
        if number and len(sections) > 2:
            yield ""
        yield from itertools.islice(lines, len(section))


def _totals(estimates: Estimates, shown: Ints) -> Iterator[str]:
    watch_settings = estimates.watch_settings
    titles = ["stream", *figure_titles(watch_settings), "log-likelihood"]
    totals = estimates.totals[shown]
    rows = [
        [printable(estimates.names[stream]), *cells, f"{likelihood:,.2f}"]
        for stream, cells, likelihood in zip(
            shown, total_cells(estimates, shown), log_likelihood(*totals.T), strict=True
        )
    ]
    for window in estimates.windows:
        titles.append(f"θ, last {printable(window.name)}")
        for row, (n1, n0) in zip(rows, window.counts[shown].tolist(), strict=True):
            row.append(rate(n1, n0))
    return table(titles, rows, left=1)


def _period_rows(findings: Findings, shown: Ints) -> Iterator[list[str]]:
    for periods in findings.periods(shown):
        figures = _figure_cells(
            periods.counts, findings.estimates.watch_settings, periods.dispersions
        )
        starts_ms, streams = periods.starts_ms.tolist(), periods.streams.tolist()
        for start_ms, stream, cells in zip(starts_ms, streams, figures, strict=True):
            yield [findings.period_name(start_ms), printable(periods.names[stream]), *cells]


def figure_titles(watch_settings: WatchSettings) -> list[str]:
    interval = f"{100 * watch_settings.confidence:g}% interval"
    corrected = ["prevalence", interval] if watch_settings.sensitivity is not None else []
    return ["n1", "n0", "θ", interval, *corrected]


def total_cells(estimates: Estimates, streams: Ints) -> list[tuple[str, ...]]:
    """For the totals of each stream, the cells under `figure_titles`."""
    dispersions = total_dispersions(estimates, streams)
    return _figure_cells(estimates.totals[streams], estimates.watch_settings, dispersions)


def total_dispersions(estimates: Estimates, streams: Ints) -> Floats:
    return estimates.dispersion_of(streams, estimates.totals[streams], None)


def interval_note(dispersions: Floats) -> str | None:
    """Where intervals are wider than the textbook's."""
    most = dispersions.max(initial=1)
    if most <= 1:
        return None
    return (
        f"Intervals allow for observations that are not independent (dispersion up to "
        f"{most:,.1f}); --dispersion 1 gives the textbook ones."
    )


def learning_streams(estimates: Estimates) -> list[str]:
    learning = np.flatnonzero(estimates.noise.learning).tolist()
    # No detector watches the overflow.
    return [name for row in learning if not is_overflow(name := estimates.names[row])]


def learning_note(names: Sequence[str]) -> str:
    shown = ", ".join(map(printable, names[:_LEARNING_SHOWN]))
    more = f" and {len(names) - _LEARNING_SHOWN:,} more" * (len(names) > _LEARNING_SHOWN)
    return f"Still learning {shown}{more}: too little data to rule out a shift."


def _figure_cells(
    counts: Ints, watch_settings: WatchSettings, dispersions: Floats
) -> list[tuple[str, ...]]:
    figures = figure_columns(counts, watch_settings, dispersions)
    columns = [[f"{count:,}" for count in figures[name].tolist()] for name in ("n1", "n0")]
    columns += [_shares(figures["theta"]), _intervals(*figures["interval"])]
    if corrected := figures.get("prevalence"):
        values = zip(_shares(corrected["value"]), corrected["out_of_range"].tolist(), strict=True)
        columns.append([value + " (out of range)" * is_out for value, is_out in values])
        columns.append(_intervals(*corrected["interval"]))
    return list(zip(*columns, strict=True))


def _shares(values: Floats) -> list[str]:
    return [share(value) for value in values.tolist()]


def _intervals(lows: Floats, highs: Floats) -> list[str]:
    return [f"{low} to {high}" for low, high in zip(_shares(lows), _shares(highs), strict=True)]


def alert_lines(alerts: Sequence[Alert], moment: Moment, time_title: str) -> Iterator[str]:
    rows = [
        [
            moment(alert.time_ms).removeprefix(f"{time_title} "),
            printable(alert.stream),
            headline(alert),
            evidence(alert, moment),
        ]
        for alert in alerts
    ]
    return table([time_title, "stream", "alert", ""], rows, left=4)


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
