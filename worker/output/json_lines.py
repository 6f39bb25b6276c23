"""An analysis as JSON Lines: alerts, periods, each stream's last estimate, then a summary."""

from collections.abc import Iterator

import numpy as np

from worker.engine.stream_names import labels_of
from worker.output.columnar import encode_rows
from worker.output.findings import Findings
from worker.output.results import (
    SCHEMA,
    alert_object,
    encode,
    estimate_texts,
    figure_columns,
    rfc3339,
)

_STREAMS_AT_ONCE = 4096


def json_lines(findings: Findings) -> Iterator[bytes]:
    estimates, account = findings.estimates, findings.account
    for alert in findings.alerts:
        yield encode(alert_object(alert, findings.by_row))
    yield from _periods(findings)
    streams = np.arange(len(estimates.names))
    for start in range(0, len(streams), _STREAMS_AT_ONCE):
        chosen = streams[start:][:_STREAMS_AT_ONCE]
        yield from estimate_texts(estimates, chosen, findings.by_row).to_list()
    yield encode(
        {
            "type": "summary",
            "schema": SCHEMA,
            "rows": account.records,
            "counted": account.counted,
            "skipped": account.skipped.total(),
            "rejected": account.rejected.total(),
            "skipped_by_reason": dict(account.skipped.most_common()),
            "rejected_by_reason": dict(account.rejected.most_common()),
            "streams": len(streams),
            "alerts": len(findings.alerts),
        }
    )


def _periods(findings: Findings) -> Iterator[bytes]:
    for periods in findings.periods():
        shape = {
            "type": "period",
            "schema": SCHEMA,
            "stream": np.fromiter(periods.streams, object),
            "labels": np.fromiter(map(labels_of, periods.streams), object),
            "start": np.fromiter(map(rfc3339, periods.starts_ms.tolist()), object),
            "end": np.fromiter(map(rfc3339, periods.ends_ms.tolist()), object),
            **figure_columns(
                periods.counts, findings.estimates.watch_settings, periods.dispersions
            ),
        }
        yield from encode_rows(shape, len(periods.streams)).to_list()
