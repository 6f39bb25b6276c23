"""Takes one receiver's messages to it, one at a time, and waits longer after each failure.

No method blocks: each try runs on a thread of its own, so a slow receiver holds up nothing else.
"""

import logging
import random
import threading
from collections.abc import Sequence
from concurrent.futures import Future

from worker.config.notify_settings import Receiver
from worker.config.time.durations import MINUTE_MS
from worker.notify.delivery import Outcome, deliver
from worker.notify.messages import Source, alerts_body, body_for
from worker.notify.outbox import Entry, Outbox
from worker.shards.worker_status import ReceiverStatus

log = logging.getLogger(__name__)

FIRST_BACKOFF_S, LONGEST_BACKOFF_S = 1.0, 15.0
# After a 429. PagerDuty asks for a few minutes.
LONGEST_LIMITED_BACKOFF_S = 180.0
# Slack takes one message a second for each webhook.
SLACK_INTERVAL_S = 1.0
# Alertmanager keeps alerts only in memory, so it must be reminded of them, and for a while of
# their ends.
REMIND_EVERY_S = 60.0
REMIND_OF_END_MS = 5 * MINUTE_MS


class Courier:
    """`now_s` is a monotonic clock's reading, and `now_ms` the wall clock's."""

    def __init__(
        self, name: str, receiver: Receiver, source: Source, outbox: Outbox, status: ReceiverStatus
    ) -> None:
        self.outbox = outbox
        self._name, self._receiver, self._source, self._status = name, receiver, source, status
        self._in_flight: Future[Outcome] | None = None
        # None for a reminder.
        self._carried: Entry | None = None
        self._ended: list[Entry] = []
        self._failures = 0
        self._wait_until_s = self._remind_at_s = 0.0

    @property
    def is_busy(self) -> bool:
        return self._in_flight is not None

    def is_due(self, now_s: float) -> bool:
        if self.is_busy or now_s < self._wait_until_s:
            return False
        return bool(self.outbox.pending or (now_s >= self._remind_at_s and self._reminders()))

    def send(self, now_ms: int) -> None:
        """Starts a try. Only when one is due."""
        self._carried = self.outbox.pending[0] if self.outbox.pending else None
        if self._carried:
            body = body_for(self._receiver, self._source, self._carried, now_ms)
        else:
            body = alerts_body(self._source, self._reminders(), now_ms)
        self._in_flight = outcome = Future[Outcome]()

        def carry() -> None:
            try:
                outcome.set_result(deliver(self._receiver, body))
            except Exception as error:
                # Only its kind, since its text could quote the URL.
                outcome.set_result(Outcome("failed", f"cannot be called ({type(error).__name__})"))

        threading.Thread(target=carry, name="courier", daemon=True).start()

    def collect(self, now_s: float, now_ms: int) -> None:
        """Takes in the outcome of a try, if one has ended."""
        if self._in_flight is not None and self._in_flight.done():
            outcome, self._in_flight = self._in_flight.result(), None
            if outcome.result == "failed":
                self._back_off(outcome, now_s)
            else:
                self._finish(outcome, now_s)
        self._ended = [each for each in self._ended if now_ms < each.written_ms + REMIND_OF_END_MS]
        pending = self.outbox.pending
        self._status.pending = len(pending)
        self._status.pending_since_ms = pending[0].written_ms if pending else None

    def _reminders(self) -> Sequence[Entry]:
        if self._receiver.kind != "alertmanager":
            return ()
        return [*self.outbox.open.values(), *self._ended]

    def _back_off(self, outcome: Outcome, now_s: float) -> None:
        longest_s = LONGEST_LIMITED_BACKOFF_S if outcome.is_limited else LONGEST_BACKOFF_S
        backoff_s = min(FIRST_BACKOFF_S * 2 ** min(self._failures, 10), longest_s)
        # Monitors that share a receiver would otherwise come back to it all at once.
        wait_s = max(backoff_s * random.uniform(0.75, 1), outcome.retry_after_s)
        self._wait_until_s = now_s + wait_s
        self._failures += 1
        self._status.failed += 1
        # The first, second, fourth, eighth… of a run of failures.
        if self._failures.bit_count() == 1:
            log.warning(
                "receiver %s %s; trying again in %.0f s", self._name, outcome.reason, wait_s
            )

    def _finish(self, outcome: Outcome, now_s: float) -> None:
        entry = self._carried
        what = f"incident {entry.incident.id} ({entry.incident.state})" if entry else "a reminder"
        if outcome.result == "refused":
            self._status.refused += 1
            log.error("receiver %s %s, so %s is given up", self._name, outcome.reason, what)
        elif entry:
            self._status.delivered += 1
            log.info("sent %s to %s", what, self._name)
        self._failures = 0
        self._wait_until_s = now_s + SLACK_INTERVAL_S * (self._receiver.kind == "slack")
        if entry is None or not self._reminders():
            self._remind_at_s = now_s + REMIND_EVERY_S
        if entry:
            self.outbox.mark_sent()
            if not entry.incident.is_open:
                self._ended.append(entry)
