"""A test message: an incident that opens and at once resolves."""

import secrets
import time

from msgspec import structs

from worker.config.notify_settings import Receiver
from worker.engine.incidents.records import Cause, Incident
from worker.notify.courier import SLACK_INTERVAL_S
from worker.notify.delivery import Outcome, deliver
from worker.notify.messages import Source, body_for
from worker.notify.outbox import Entry


def send_test(receiver: Receiver, source: Source, lasting_s: float) -> Outcome:
    """Blocks. Each message is tried once, and the first that is not delivered ends the test."""
    now_ms = time.time_ns() // 1_000_000
    stream = "test=this is only a test"
    opened = Incident(
        id=f"test-{secrets.token_hex(4)}", state="open", direction="up", time_ms=now_ms,
        onset_ms=now_ms, cause=Cause(stream, (50, 950), (80, 20), 0.05, 0.97), streams=(stream,),
        stream_count=1,
    )  # fmt: skip
    outcome = _send(receiver, source, opened)
    if outcome.result != "delivered":
        return outcome
    time.sleep(max(lasting_s, SLACK_INTERVAL_S * (receiver.kind == "slack")))
    resolved = structs.replace(opened, state="resolved", revision=2, recovery=(5, 95))
    return _send(receiver, source, resolved)


def _send(receiver: Receiver, source: Source, incident: Incident) -> Outcome:
    now_ms = time.time_ns() // 1_000_000
    return deliver(receiver, body_for(receiver, source, Entry(0, now_ms, incident), now_ms))
