"""Incidents as the JSON that users read. See docs/incidents.md."""

import msgspec

from worker.engine.incidents.records import Cause, Counts, Incident
from worker.engine.stream_names import labels_of
from worker.output.results import SCHEMA, Json, counts_object, moment, read_time_ms


def incident_object(incident: Incident, group: str | None, by_row: bool = False) -> Json:
    """A file has no `group`. With `by_row`, times are row numbers."""
    cause, recovery = incident.cause, incident.recovery
    return {
        "type": "incident",
        "schema": SCHEMA,
        "id": incident.id,
        "revision": incident.revision,
        "group": group,
        "state": incident.state,
        "direction": incident.direction,
        **moment("time", incident.time_ms, by_row),
        **moment("onset", incident.onset_ms, by_row),
        "historic": incident.historic,
        "streams": list(incident.streams),
        "stream_count": incident.stream_count,
        "cause": {
            "stream": cause.stream,
            "labels": labels_of(cause.stream),
            "before": counts_object(*cause.before),
            "after": counts_object(*cause.after),
            "expected": cause.expected,
            "share_of_excess": cause.share_of_excess,
        },
        "threshold": incident.threshold,
        "recovery": recovery and counts_object(*recovery),
    }


def read_incident(text: bytes) -> Incident | None:
    """One that a worker has published, or None for a record that is something else."""
    try:
        record = msgspec.json.decode(text)
        if record["type"] != "incident":
            return None
        cause = {name: record["cause"][name] for name in Cause.__struct_fields__}
        fields = {name: record[name] for name in Incident.__struct_fields__ if name in record}
        fields |= {
            "time_ms": read_time_ms(record["time"]),
            "onset_ms": read_time_ms(record["onset"]),
            "cause": cause | {part: _pair(cause[part]) for part in ("before", "after")},
            "recovery": record["recovery"] and _pair(record["recovery"]),
        }
        return msgspec.convert(fields, Incident)
    except (ValueError, TypeError, KeyError, RecursionError):
        return None


def _pair(counts: Json) -> Counts:
    return counts["n1"], counts["n0"]
