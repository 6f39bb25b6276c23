"""What stops a worker, and what must not."""

import struct
import sys

import pytest

from tests.recovery.proxy import Api, Fate
from tests.support import Worker, wait_until

# The count stage's joins meet these failures, in turn.
FAILING = """
from kafka import KafkaConsumer
from kafka.errors import KafkaTimeoutError
failures, group_metadata = [{}], KafkaConsumer.group_metadata
def fail_or_answer(consumer):
    if failures and not consumer.config["group_id"].endswith("estimator"):
        raise failures.pop(0)
    return group_metadata(consumer)
KafkaConsumer.group_metadata = fail_or_answer
import worker.__main__
"""


@pytest.mark.parametrize(
    ("failures", "exit_code"),
    [("KafkaTimeoutError, KafkaTimeoutError, KeyError, KeyError", 0), ("KeyError, " * 3, 1)],
)
def test_only_unexpected_errors_use_up_their_three_tries(scenario, failures, exit_code):
    scenario.feed()
    program = sys.executable, "-c", FAILING.format(failures)
    with Worker(*scenario.arguments("-e"), program=program) as worker:
        assert worker.wait() == exit_code


def test_a_service_without_delete_records_is_warned_of_once(scenario, proxy):
    # In the answer to ApiVersions: the request's key and versions, and then the next key.
    offered = struct.pack(">hhhbh", Api.DELETE_RECORDS, 0, 2, 0, Api.INIT_PRODUCER_ID)
    another = struct.pack(">hhhbh", Api.DELETE_RECORDS - 1, 0, 2, 0, Api.INIT_PRODUCER_ID)
    proxy.edit = lambda frame: frame.replace(offered, another)
    scenario.feed()
    scenario.run_to_end(servers=proxy.servers)
    scenario.feed()
    log = scenario.run_to_end(servers=proxy.servers)
    assert log.count("tallies, so it will keep growing") == 1
    scenario.await_exact()


@pytest.mark.parametrize(("given_ms", "used_ms"), [(123, 123), (30_000, 1000)])
def test_the_fetch_wait_is_passed_on_unless_it_would_hold_up_alerts(
    scenario, proxy, given_ms, used_ms
):
    waits_ms = []

    def note_wait(request):
        if request.api == Api.FETCH:
            # After the header, its tagged fields and the replica's id.
            waits_ms.extend(struct.unpack_from(">i", request.frame, 19 + len(request.client_id)))
        return Fate.PASS

    proxy.judge = note_wait
    worker = scenario.start_ready(f"-Xfetch.max.wait.ms={given_ms}", servers=proxy.servers)
    wait_until(lambda: len(waits_ms) >= 4)
    assert set(waits_ms) == {used_ms}
    assert worker.log.count("would hold up alerts") == (given_ms != used_ms)
