"""An analysis as JSON Lines: alerts, incidents, periods, last estimates, then a summary."""

from collections.abc import Iterator

import numpy as np

from worker.output.findings import Findings
from worker.output.incidents import incident_object
from worker.output.period_objects import period_texts
from worker.output.results import SCHEMA, alert_object, encode, estimate_texts

_STREAMS_AT_ONCE = 4096


def json_lines(findings: Findings) -> Iterator[bytes]:
    estimates, account = findings.estimates, findings.account
    for alert in findings.alerts:
        yield encode(alert_object(alert, findings.by_row))
    for record in findings.incident_records:
        yield encode(incident_object(record, None, findings.by_row))
    for periods in findings.periods():
        yield from period_texts(periods, estimates.watch_settings).to_list()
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
            "incidents": len(findings.incidents),
        }
    )
