"""Real requests to a local receiver, under a clock that the test turns."""

import time
from email.utils import formatdate
from itertools import pairwise

import pytest
from click.testing import CliRunner

from tests.notify.incidents import ONSET_MS, incident
from tests.support import free_port, wait_until
from tests.support.receiver import SECRET, receiver
from worker.cli.main import theta
from worker.config.notify_settings import parse_receiver
from worker.notify import delivery
from worker.notify.courier import Courier
from worker.notify.messages import Source
from worker.notify.outbox import Entry, Outbox
from worker.shards.worker_status import ReceiverStatus


@pytest.fixture
def server():
    with receiver() as server:
        yield server


class Driven:
    def __init__(self, url, *states):
        self.status, self.now_s = ReceiverStatus(), 0
        self.outbox = Outbox(None, [], "both", 0)
        source = Source("g", "t", "", "http://page.invalid")
        self.courier = Courier("it", parse_receiver(url), source, self.outbox, self.status)
        for state in states:
            self.add(state)

    @property
    def now_ms(self):
        return ONSET_MS + int(1000 * self.now_s)

    def add(self, state):
        self.outbox.add(Entry(self.now_ms, self.now_ms, incident(state=state)))

    def tries(self, seconds):
        """The times of those made in that long, in quarters of a second."""
        times_s = []
        for _ in range(4 * seconds):
            if self.courier.is_due(self.now_s):
                self.courier.send(self.now_ms)
                times_s.append(self.now_s)
            wait_until(self._is_done, every_s=0.002)
            self.now_s += 0.25
        return times_s

    def _is_done(self):
        self.courier.collect(self.now_s, self.now_ms)
        return not self.courier.is_busy


@pytest.mark.parametrize("status", [301, 401, 404, 408, 500, 503])
def test_a_failure_is_retried_ever_more_slowly_and_nothing_overtakes_it(server, status, caplog):
    server.status, driven = status, Driven(server.url, "open", "resolved")
    times_s = driven.tries(40)
    waits_s = [later - earlier for earlier, later in pairwise(times_s)]
    assert waits_s[:5] == sorted(waits_s[:5]) and waits_s[0] <= 1 and 11 < max(waits_s) <= 15
    assert (driven.status.failed, driven.status.pending) == (len(times_s), 2)
    server.status = 204
    driven.tries(16)
    assert [each["state"] for each in server.taken] == ["open", "resolved"]
    assert (driven.status.delivered, driven.status.pending_since_ms) == (2, None)
    assert f"it answers with status {status}" in caplog.text and SECRET not in caplog.text


@pytest.mark.parametrize(
    ("header", "least_s", "most_s"),
    [("30", 30, 30), ("date", 60, 121), ("99999999", 3600, 3600), ("nan", 0, 1), ("-5", 0, 1)],
)
def test_retry_after_is_obeyed(server, header, least_s, most_s):
    header = formatdate(time.time() + 120, usegmt=True) if header == "date" else header
    server.next_answers = [(429, {"Retry-After": header})]
    first_s, second_s = Driven(server.url, "open").tries(most_s + 1)
    assert least_s <= second_s - first_s <= most_s


def test_a_message_that_is_refused_does_not_block_the_next(server, caplog):
    server.next_answers = [(400, {})]
    driven = Driven(server.url, "open", "resolved")
    assert len(driven.tries(5)) == 2
    assert (driven.status.refused, driven.status.delivered) == (1, 1)
    assert "incident a (open) is given up" in caplog.text


def test_a_receiver_that_never_answers_is_tried_again(server, monkeypatch):
    monkeypatch.setattr(delivery, "TIMEOUT_S", 0.2)
    server.answering.clear()
    driven = Driven(server.url, "open")
    assert len(driven.tries(2)) == driven.status.failed == 2


def test_slack_gets_one_message_a_second(server):
    assert Driven(f"slack+{server.url}", "open", "updated", "resolved").tries(5) == [0, 1, 2]


def test_alertmanager_is_reminded_each_minute_until_five_after_the_end(server):
    driven = Driven(f"alertmanager+{server.url}", "open")
    assert driven.tries(150) == [0, 60, 120]
    driven.add("resolved")
    assert driven.tries(600) == [150, 180, 240, 300, 360, 420]
    assert {alerts[0]["endsAt"] for alerts in server.taken[3:]} == {"2026-03-01T18:02:30Z"}


def test_a_login_in_the_url_becomes_a_header(server):
    Driven(server.url.replace("//", "//me:p%40ss@"), "open").tries(1)
    [request] = server.requests
    assert request.headers["Authorization"] == "Basic bWU6cEBzcw=="
    assert request.headers["Content-Type"] == "application/json"


def test_the_test_command_tells_of_each_receiver_and_quotes_no_url(server):
    urls = server.url, f"pagerduty+{server.url}?routing_key=K", f"http://127.0.0.1:{free_port()}/x"
    ended = CliRunner().invoke(theta, ["notify", *(f"--notify={url}" for url in urls)])
    assert ended.stdout.splitlines() == [
        "webhook-1 took the test incident and its resolution",
        "pagerduty-1 took the test incident and its resolution",
        "webhook-2 does not answer (Connection refused)",
    ]
    assert str(ended.exception) == "the test failed for 1 of 3 receivers"
    states = sorted(each.get("state") or each["event_action"] for each in server.taken)
    assert states == ["open", "resolve", "resolved", "trigger"]
