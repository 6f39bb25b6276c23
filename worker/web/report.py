"""The report: the page, its code and its data in one file that loads nothing."""

import base64
import hashlib
import heapq
import html
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from urllib.parse import quote

import numpy as np

from worker.engine.estimates import Alert, Estimates, History
from worker.engine.tallies import ALL, NEVER_MS, OVERFLOW
from worker.kernels.arrays import Ints
from worker.output.chart_data import Questions, close_up, sketches
from worker.output.results import Json, alert_object, encode
from worker.terminal import printable
from worker.web.assets import asset

MAX_STREAMS = 200
MAX_ALERTS = 500
SPECIAL = (ALL.decode(), OVERFLOW.decode())
SCRIPTS = ("vendor/uPlot.iife.min.js", "text.js", "charts.js", "lists.js", "detail.js", "report.js")
STYLES = ("vendor/uPlot.min.css", "page.css")


def render_report(
    title: str,
    estimates: Estimates,
    alerts: Sequence[Alert],
    history_of: Callable[[Ints], History],
    rejected: Mapping[str, int],
    by_row: bool,
) -> str:
    """`history_of` is called once, for at most MAX_STREAMS rows. `by_row`: times are rows."""
    title = printable(title)
    newest = heapq.nlargest(MAX_ALERTS, reversed(alerts), key=lambda alert: alert.time_ms)
    streams = _streams(estimates, alerts, history_of, by_row)
    data = {
        "title": title,
        "by_row": by_row,
        "observations": sum(s["n1"] + s["n0"] for s in streams if s["stream"] == ALL.decode()),
        "rejected": dict(rejected),
        "stream_count": len(estimates.totals),
        "streams": streams,
        "alerts": {"total": len(alerts), "alerts": [alert_object(a, by_row) for a in newest]},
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
    estimates: Estimates,
    alerts: Sequence[Alert],
    history_of: Callable[[Ints], History],
    by_row: bool,
) -> list[Json]:
    rows = _rows_worth_showing(estimates)
    history = history_of(rows)
    alerts_of = defaultdict(list)
    for alert in alerts:
        alerts_of[alert.stream].append(alert)
    streams = sketches(estimates, rows, history, by_row)
    for index, (stream, row) in enumerate(zip(streams, rows.tolist(), strict=True)):
        own = History(history.edges_ms, history.counts[index : index + 1])
        stream |= close_up(estimates, row, None, own, alerts_of[stream["stream"]], Questions())
    return sorted(streams, key=lambda stream: stream["stream"].lower())


def _rows_worth_showing(estimates: Estimates) -> Ints:
    """`all` and `overflow`, then those that are firing or have shifted, then the largest."""
    alerted = estimates.firing.any(axis=1) | (estimates.last_shift_ms > NEVER_MS).any(axis=1)
    special = np.array([name in SPECIAL for name in estimates.names], np.bool_)
    return np.lexsort((estimates.totals.sum(axis=1), alerted, special))[::-1][:MAX_STREAMS].copy()


def _hash(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"
