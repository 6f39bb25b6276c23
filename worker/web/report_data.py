"""The data inside a report: every stream, alert and incident, in the API's shapes.

They are kept in blocks of gzipped JSON Lines, which `encode` writes in Base64. A stream's place is
its rank by name. The blocks of charts are most of the file, and each is opened only when one of
its streams is shown.
"""

import gzip
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from typing import Protocol

import numpy as np

from worker.config.input_settings import InputSettings
from worker.config.time.zones import zone_named
from worker.count.account import Account
from worker.engine.estimates import Alert, Estimates, History
from worker.engine.incidents.records import Incident
from worker.kernels.arrays import Ints
from worker.output.chart_data import (
    TREND_PERIODS,
    ChartPeriods,
    stream_summaries,
    worded_alert,
    worded_incident,
)
from worker.output.method import method, scope
from worker.output.results import Json, encode
from worker.output.stream_details import CURVE_POINTS, Questions, stream_details
from worker.terminal import printable
from worker.web.stream_order import (
    PLAIN_LETTERS,
    SORTS,
    first_in_order,
    grouping_names,
    grouping_places,
    is_firing,
    name_key,
    sort_keys,
)

SUMMARIES_A_BLOCK = 5000
CELLS_A_BLOCK, MOST_DETAILS_A_BLOCK = 20_000, 200
# More than a chart or its readout can show.
DIGITS = 5


class Reported(Protocol):
    """What a report needs of an analysis."""

    input_settings: InputSettings
    estimates: Estimates
    alerts: list[Alert]
    account: Account
    by_row: bool
    notes: list[str]

    @property
    def incidents(self) -> Sequence[Incident]: ...

    def chart_periods(self) -> ChartPeriods: ...


def report_data(title: str, analysis: Reported) -> Json:
    read, estimates, by_row = analysis.input_settings, analysis.estimates, analysis.by_row
    periods = analysis.chart_periods()
    keys = [name_key(name) for name in estimates.names]
    rows = np.array(sorted(range(len(keys)), key=keys.__getitem__))
    groupings = grouping_names(read)
    index = {
        "names": [estimates.names[row] for row in rows.tolist()],
        "keys": sorted(keys),
        "orders": _orders(estimates, rows),
        "firing": is_firing(estimates)[rows].tolist(),
        "grouping_places": grouping_places(estimates.names, groupings)[rows].tolist(),
    }
    newest_first = sorted(analysis.alerts, key=lambda alert: alert.time_ms)[::-1]
    period_count = max(periods.history.counts.shape[1], 1)
    details_a_block = min(ceil(CELLS_A_BLOCK / period_count), MOST_DETAILS_A_BLOCK)
    return {
        "title": title,
        "by_row": by_row,
        "zone": str(zone_named(read.timezone)).removeprefix("UTC") or "UTC",
        "covered": periods.covered_ms,
        "observations": int(estimates.totals[0].sum()),
        "rejected": dict(analysis.account.rejected),
        "skipped": dict(analysis.account.skipped),
        "learning": int(estimates.noise.learning.sum()),
        "notes": _notes(analysis, periods),
        "scope": scope(read),
        "method": method(read, estimates.watch_settings),
        "groupings": groupings,
        "plain_letters": PLAIN_LETTERS,
        "edges": periods.history.edges_ms.tolist(),
        "charting": {
            "range": periods.view_ms,
            "length": periods.length_ms,
            "months": periods.months,
        },
        "index": _block([index]),
        "incidents": _block(worded_incident(each, None, by_row) for each in analysis.incidents),
        "alerts": _block(worded_alert(each, by_row) for each in newest_first),
        "summaries": [
            _block(stream_summaries(estimates, some, _trends(periods, some), by_row))
            for some in _in_parts(rows, SUMMARIES_A_BLOCK)
        ],
        "details_a_block": details_a_block,
        "details": list(_detail_blocks(analysis, periods, _in_parts(rows, details_a_block))),
    }


def _block(objects: Iterable[Json]) -> bytes:
    return gzip.compress(b"".join(encode(each) + b"\n" for each in objects), 5, mtime=0)


def _in_parts(rows: Ints, size: int) -> list[Ints]:
    return np.split(rows, range(size, len(rows), size))


def _notes(analysis: Reported, periods: ChartPeriods) -> list[str]:
    notes = [printable(note) for note in analysis.notes]
    if periods.is_lengthened:
        notes.append(
            "the periods of --every are too many to chart for every stream, so the charts have "
            "longer ones; --csv has them all"
        )
    return notes


def _orders(estimates: Estimates, rows: Ints) -> Json:
    """For each sort and direction, the streams' places."""
    orders = {}
    for sort, directions in SORTS.items():
        keys = np.arange(len(rows)) if sort == "name" else sort_keys(estimates, sort, None)[rows]
        orders[sort] = {each: first_in_order(keys, each, len(rows)).tolist() for each in directions}
    return orders


def _trends(periods: ChartPeriods, rows: Ints) -> list[History]:
    """The periods in view, joined for sparklines."""
    edges_ms = periods.history.edges_ms
    first, end = edges_ms.searchsorted(periods.view_ms or (0, 0))
    starts = np.arange(first, end, ceil((end - first) / TREND_PERIODS) or 1)
    counts = np.add.reduceat(periods.history.counts[rows, :end], starts, axis=1)
    edges_ms = np.append(edges_ms[starts], edges_ms[end : end + 1])
    return [History(edges_ms, own) for own in counts]


def _detail_blocks(
    analysis: Reported, periods: ChartPeriods, parts: Iterable[Ints]
) -> Iterator[bytes]:
    estimates, alerts_of = analysis.estimates, defaultdict(list)
    for alert in analysis.alerts:
        alerts_of[alert.stream].append(alert)
    for rows in parts:
        alerts = [alerts_of.get(estimates.names[row], []) for row in rows.tolist()]
        history = History(periods.history.edges_ms, periods.history.counts[rows])
        details = stream_details(
            estimates, rows, None, history, alerts, Questions(), analysis.by_row, DIGITS
        )
        # The report's script puts back what is left out here.
        for detail in details:
            del detail["history"]["edges"], detail["history"]["theta"]
            if curve := detail["likelihood"]:
                thetas = curve.pop("theta")
                curve["span"] = thetas[0], thetas[CURVE_POINTS - 1]
        yield _block(details)
