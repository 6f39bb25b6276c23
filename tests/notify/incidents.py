"""Incident records, written out."""

from worker.engine.incidents.records import Cause, Incident

# 2026-03-01T18:00:00Z
ONSET_MS = 1_772_388_000_000


def incident(id="a", state="open", stream="issuer=US-0", **fields):
    usual = {
        "direction": "up",
        "time_ms": ONSET_MS + 2000,
        "onset_ms": ONSET_MS,
        "cause": Cause(stream, (50, 950), (320, 80), 0.05, 0.97),
        "streams": (stream, "all"),
        "stream_count": 2,
        "recovery": (5, 95) if state == "resolved" else None,
    }
    return Incident(id=id, state=state, **usual | fields)
