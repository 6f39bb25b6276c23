"""An analysis as JSON Lines: alerts, periods, each stream's last estimate, then a summary."""

from collections.abc import Iterator

import numpy as np

from worker.engine.stream_names import labels_of
from worker.engine.tallies import N0, N1, STREAM, TIME_MS
from worker.files.analysis import Analysis
from worker.files.periods import Calendar, count_periods
from worker.files.rejects import Account
from worker.output.results import SCHEMA, Json, alert_object, estimate_objects, figures, rfc3339

_AT_ONCE = 4096


def objects(analysis: Analysis, account: Account, calendar: Calendar | None) -> Iterator[Json]:
    for alert in analysis.alerts:
        yield alert_object(alert, analysis.by_row)
    if calendar is not None:
        yield from _periods(analysis, calendar)
    streams = np.arange(len(analysis.estimates.names))
    for start in range(0, len(streams), _AT_ONCE):
        yield from estimate_objects(analysis.estimates, streams[start:][:_AT_ONCE], analysis.by_row)
    yield {
        "type": "summary",
        "schema": SCHEMA,
        "rows": account.rows,
        "counted": account.counted,
        "skipped": account.skipped,
        "rejected": account.rejected,
        "skipped_by_reason": account.by_reason(skipped=True),
        "rejected_by_reason": account.by_reason(skipped=False),
        "streams": len(streams),
        "alerts": len(analysis.alerts),
    }


def _periods(analysis: Analysis, calendar: Calendar) -> Iterator[Json]:
    names = analysis.spool.names.texts()
    for periods in count_periods(analysis.slices(), calendar):
        for start in range(0, len(periods.rows), _AT_ONCE):
            rows, ends_ms = (column[start:][:_AT_ONCE] for column in periods)
            for name, start_ms, end_ms, counts in zip(
                map(bytes.decode, names.take(rows[:, STREAM]).to_list()),
                rows[:, TIME_MS].tolist(),
                ends_ms.tolist(),
                figures(rows[:, N1 : N0 + 1], analysis.estimates.watch_settings),
                strict=True,
            ):
                yield {
                    "type": "period",
                    "schema": SCHEMA,
                    "stream": name,
                    "labels": labels_of(name),
                    "start": rfc3339(start_ms),
                    "end": rfc3339(end_ms),
                    **counts,
                }
