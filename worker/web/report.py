"""The report: the page, its code and its data in one file that loads nothing."""

import base64
import hashlib
import heapq
import html
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol
from urllib.parse import quote

import numpy as np

from worker.config.comparisons import Condition
from worker.config.input_settings import InputSettings
from worker.config.watch_settings import WatchSettings
from worker.count.account import Account
from worker.engine.estimates import Alert, Estimates, History
from worker.engine.tallies import ALL, NEVER_MS, OVERFLOW
from worker.kernels.arrays import Ints
from worker.output.chart_data import Questions, stream_detail, stream_summaries, worded_alert
from worker.output.results import Json, encode
from worker.terminal import printable
from worker.web.assets import asset
from worker.web.stream_order import SORTS, first_in_order, name_key, sort_keys

MAX_STREAMS = 200
MAX_ALERTS = 500
SPECIAL = (ALL.decode(), OVERFLOW.decode())
SCRIPTS = (
    "vendor/uPlot.iife.min.js",
    "text.js",
    "charts.js",
    "lists.js",
    "questions.js",
    "detail.js",
    "report.js",
)
STYLES = ("vendor/uPlot.min.css", "page.css")


class Reported(Protocol):
    """What a report needs of an analysis."""

    estimates: Estimates
    alerts: list[Alert]
    account: Account
    by_row: bool
    input_settings: InputSettings

    def history(self, streams: Ints) -> History: ...


def report_html(title: str, analysis: Reported) -> str:
    return render_report(
        title,
        analysis.estimates,
        analysis.alerts,
        analysis.history,
        analysis.account.rejected,
        analysis.by_row,
        analysis.input_settings,
        analysis.account.skipped,
    )


def render_report(
    title: str,
    estimates: Estimates,
    alerts: Sequence[Alert],
    history_of: Callable[[Ints], History],
    rejected: Mapping[str, int],
    by_row: bool,
    input_settings: InputSettings,
    skipped: Mapping[str, int],
) -> str:
    """`history_of` is called once, for at most MAX_STREAMS rows. `by_row`: times are rows."""
    title = printable(title)
    newest = heapq.nlargest(MAX_ALERTS, reversed(alerts), key=lambda alert: alert.time_ms)
    rows = _rows_worth_showing(estimates)
    streams = _streams(estimates, rows, alerts, history_of(rows), by_row)
    data = {
        "title": title,
        "by_row": by_row,
        "observations": sum(s["n1"] + s["n0"] for s in streams if s["stream"] == ALL.decode()),
        "rejected": dict(rejected),
        "skipped": dict(skipped),
        "method": _method(input_settings, estimates.watch_settings),
        "stream_count": len(estimates.totals),
        "streams": streams,
        "orders": _orders(estimates, rows),
        "alerts": {
            "total": len(alerts),
            "learning": int(estimates.noise.learning.sum()),
            "alerts": [worded_alert(each, by_row) for each in newest],
        },
    }
    script = f"/*\n{asset('vendor/uPlot.LICENSE')}*/\n" + "\n".join(map(asset, SCRIPTS))
    style = "\n".join(map(asset, STYLES))
    policy = (
        f"default-src 'none'; img-src data:; script-src {_hash(script)}; style-src {_hash(style)}"
    )
    head = (
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"<title>{html.escape(title)}</title>\n"
        f'<link rel="icon" href="data:image/svg+xml,{quote(asset("icon.svg"))}">\n'
        f"<style>{style}</style>"
    )
    # With no "<" left in it, nothing in the data can end its element.
    inert = encode(data).decode().replace("<", r"\u003c")
    scripts = (
        f'<script id="report" type="application/json">{inert}</script><script>{script}</script>'
    )
    before, _, middle, after = re.split("<!-- /?head -->|(?=</body>)", asset("index.html"))
    return before + head + middle + scripts + after


def _streams(
    estimates: Estimates, rows: Ints, alerts: Sequence[Alert], history: History, by_row: bool
) -> list[Json]:
    alerts_of = defaultdict(list)
    for alert in alerts:
        alerts_of[alert.stream].append(alert)
    streams = stream_summaries(estimates, rows, history, by_row)
    for index, (stream, row) in enumerate(zip(streams, rows.tolist(), strict=True)):
        own = History(history.edges_ms, history.counts[index : index + 1])
        stream |= stream_detail(estimates, row, None, own, alerts_of[stream["stream"]], Questions())
    return streams


def _rows_worth_showing(estimates: Estimates) -> Ints:
    """`all` and `overflow`, those that are firing or have shifted, and the largest; by name."""
    alerted = estimates.firing.any(axis=1) | (estimates.last_shift_ms > NEVER_MS).any(axis=1)
    special = np.array([name in SPECIAL for name in estimates.names], np.bool_)
    rows = np.lexsort((estimates.totals.sum(axis=1), alerted, special))[::-1][:MAX_STREAMS]
    return np.array(sorted(rows, key=lambda row: name_key(estimates.names[row])), np.int64)


def _orders(estimates: Estimates, rows: Ints) -> Json:
    """For each sort and direction, the report's streams by their index in `rows`."""
    orders = {}
    for sort, directions in SORTS.items():
        keys = np.arange(len(rows)) if sort == "name" else sort_keys(estimates, sort, None)[rows]
        orders[sort] = {each: first_in_order(keys, each, len(rows)).tolist() for each in directions}
    return orders


def _method(read: InputSettings, watch: WatchSettings) -> list[tuple[str, str]]:
    """What a reader must know to tell what the figures are of, as labels and texts."""
    method = []
    if read.where:
        conditions = map(_worded, read.conditions)
        method.append(("Only rows where", ", and ".join(conditions)))
    if read.count_fields:
        ones, zeros, total = map(" + ".join, (read.positives, read.negatives, read.total))
        out_of = total and f", out of {total}"
        sides = ("Ones", ones), ("Zeros", zeros)
        method += [(label, fields + out_of) for label, fields in sides if fields]
    else:
        outcome = read.outcome or "the outcome"
        if read.one:
            method.append(("A 1", f"{outcome} is {_any_of(read.one, wildcard=True)}"))
            method.append(("A 0", f"{outcome} is {_any_of(read.zero, wildcard=True)}"))
        else:
            method.append(("A 1", f"{outcome} is 1, true, yes, positive or the like"))
        if read.ignore:
            method.append(("Ignored", f"{outcome} is {_any_of(read.ignore)}"))
    if watch.sensitivity is not None and watch.specificity is not None:
        test = f"sensitivity {watch.sensitivity:g}, specificity {watch.specificity:g}"
        method.append(("The test", test))
    return [(label, printable(text)) for label, text in method]


def _worded(condition: Condition) -> str:
    field, operator, values, _ = condition
    if operator in ("=", "!="):
        return f"{field} is {'not ' * (operator == '!=')}{_any_of(values)}"
    return ", and ".join(f"{field} {operator} {value.strip()}" for value in values)


def _any_of(values: Sequence[str], wildcard: bool = False) -> str:
    return " or ".join(
        "any other value" if wildcard and value == "*" else f"“{value}”" for value in values
    )


def _hash(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"
