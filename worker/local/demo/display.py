"""What the demo shows: a live table on a terminal, and plain lines anywhere else."""

import time
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from worker.engine.estimates import Shift
from worker.engine.incidents.records import Incident
from worker.kernels.arrays import Ints
from worker.model import estimate, interval
from worker.output.wording import incident_sentence, sentence
from worker.shards.worker_status import WorkerStatus

LINE_EVERY_S = 2
SHOWN_ALERTS, SHOWN_INCIDENTS = 4, 6
HIGHLIGHT_MS = 20_000
SPARK_BUCKETS = 24
_BARS = "▁▂▃▄▅▆▇█"


class _Row(NamedTuple):
    stream: str
    total: int
    # Of the first window.
    counts: Ints
    dispersion: float
    buckets: Ints


def counted(worker_status: WorkerStatus) -> int:
    return sum(row.total for row in _rows(worker_status) if row.stream == "all")


class Display:
    def __init__(self, worker_status: WorkerStatus, url: str) -> None:
        self._worker_status, self._url = worker_status, url
        console = Console()
        self._live = Live(console=console, auto_refresh=False) if console.is_interactive else None
        self._printed: set[Shift | Incident] = set()
        self._next_line_s = 0.0

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._live.stop()

    def refresh(self) -> None:
        rows, views = _rows(self._worker_status), self._worker_status.owned.values()
        shifts = [alert for view in views for alert in view.alerts if isinstance(alert, Shift)]
        shifts.sort(key=lambda shift: shift.time_ms)
        incidents = self._worker_status.incidents
        if self._live:
            self._live.update(self._screen(incidents, rows, shifts), refresh=True)
            return
        for incident in reversed(incidents):
            if incident not in self._printed:
                print(_incident_line(incident), flush=True)
        for shift in shifts:
            if shift not in self._printed:
                print(_told(shift), flush=True)
        self._printed = {*incidents, *shifts}
        if rows and time.monotonic() >= self._next_line_s:
            self._next_line_s = time.monotonic() + LINE_EVERY_S
            thetas = (f"{row.stream} {estimate(*row.counts):.4f}" for row in rows)
            print(time.strftime("%H:%M:%S"), *thetas, sep="  ", flush=True)

    def _screen(
        self, incidents: Sequence[Incident], rows: list[_Row], shifts: list[Shift]
    ) -> Group:
        since_ms = time.time() * 1000 - HIGHLIGHT_MS
        fresh = {shift.stream: shift for shift in shifts if shift.time_ms > since_ms}
        table = Table(box=None, header_style="bold", pad_edge=False)
        for head in ("stream", "θ (2m)", "95% interval", "n", "lately", ""):
            table.add_column(head, justify="right" if head == "n" else "left", no_wrap=True)
        for row in rows:
            shift = fresh.get(row.stream)
            table.add_row(
                row.stream,
                f"{estimate(*row.counts):.4f}",
                "{:.4f}–{:.4f}".format(
                    *interval(row.counts[0], row.counts[1], dispersion=row.dispersion)
                ),
                f"{row.total:,}",
                _sparkline(row.buckets),
                shift.direction if shift else "",
                style="bold yellow" if shift else None,
            )
        told = [Text(_told(shift)) for shift in shifts[-SHOWN_ALERTS:]]
        leading = [
            Text(_incident_line(each), style="bold yellow" if each.is_open else "dim")
            for each in incidents[:SHOWN_INCIDENTS]
        ]
        quiet = Text("No incident yet. One region is about to change.", style="dim")
        footer = Text(f"Live page: {self._url}   Ctrl-C ends the demo", style="dim")
        return Group("", *(leading or [quiet]), "", table, "", *told, "", footer)


def _rows(worker_status: WorkerStatus) -> list[_Row]:
    rows = []
    for view in worker_status.owned.values():
        estimates = view.estimates
        seen = np.flatnonzero(estimates.totals.any(axis=1))
        if not len(seen):
            continue
        window = estimates.windows[0]
        counts = window.counts[seen]
        columns = (
            [estimates.names[index] for index in seen.tolist()],
            estimates.totals[seen].sum(axis=1).tolist(),
            counts,
            estimates.dispersion_of(seen, counts, window.end_ms - window.start_ms).tolist(),
            view.history(0, seen).counts,
        )
        rows += [_Row(*fields) for fields in zip(*columns, strict=True)]
    return sorted(rows, key=lambda row: row.stream)


def _sparkline(buckets: Ints) -> str:
    """On a scale from 0, so that noise looks as small as it is."""
    recent = buckets[-SPARK_BUCKETS - 1 : -1]  # The last bucket is still filling.
    thetas = estimate(recent[:, 0], recent[:, 1])
    top = np.nanmax(thetas, initial=1e-9)
    return "".join(" " if np.isnan(each) else _BARS[round(each / top * 7)] for each in thetas)


def _moment(time_ms: int) -> str:
    return time.strftime("%H:%M:%S", time.localtime(time_ms / 1000))


def _incident_line(incident: Incident) -> str:
    told = incident_sentence(incident, _moment)
    return f"{_moment(incident.time_ms)}  incident {incident.state}: {told}"


def _told(shift: Shift) -> str:
    delay_s = (shift.time_ms - shift.onset_ms) / 1000
    return f"{_moment(shift.time_ms)}  {sentence(shift)}, seen {delay_s:.1f} s after its onset"
