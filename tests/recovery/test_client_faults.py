"""The guards around kafka-python, each against the fault that it is there for.

Others are met through a whole worker: an expired batch in test_crashes, an emptied control batch
in test_compaction, a bad CRC in test_damage, and positions after a rebalance in test_scaling.
"""

import logging
import struct
import sys
import threading
import time
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions
from kafka import TopicPartition as Partition
from kafka.errors import KafkaError, TopicAuthorizationFailedError
from kafka.net.transport import KafkaTCPTransport

from tests.recovery.proxy import Api, Fate
from tests.support import Worker, read_committed, wait_until
from worker.kafka.client.connection import Connection
from worker.kafka.client.failures import Rebalance
from worker.kafka.client.membership import Membership
from worker.kafka.client.pacing import CommitPace
from worker.kafka.client.writer import Outgoing, Writer

QUICK = ("session.timeout.ms=1500", "heartbeat.interval.ms=200", "metadata.max.age.ms=300")
# Pauses in the library's lazy set-up, long enough for a worker's two stages to meet there.
PAUSES = {
    "compiling a decoder": """
from kafka.protocol.schemas.fields import codegen, struct
struct.CodegenContext = lambda: time.sleep(0.05) or codegen.CodegenContext()
""",
    "registering a version": """
from kafka.protocol.api_header import ResponseClassRegistry as Registry
register, first = Registry.register_response_class, threading.Lock()
def register_and_be_overtaken(response):
    register(response)
    if first.acquire(blocking=False):
        time.sleep(0.1)
        threading.Timer(0.01, gc.collect).start()
        first.release()
Registry.register_response_class = register_and_be_overtaken
""",
}


class Clients(ExitStack):
    """A group's clients behind the proxy. The topic's name serves as group and transactional id."""

    def __init__(self, broker, proxy, topic):
        super().__init__()
        self.broker, self.topic = broker, topic
        self.connection = Connection.from_options(proxy.servers, QUICK, None)

    def membership(self):
        return self.enter_context(closing(Membership(self.connection, self.topic, self.topic)))

    def writer(self, assignment):
        return self.enter_context(
            closing(
                Writer(self.connection, self.topic, assignment.member, CommitPace(), lambda: None)
            )
        )

    def commit(self, writer, value, offsets):
        offsets = {Partition(self.topic, number): offset for number, offset in offsets.items()}
        writer.commit([Outgoing(self.topic, 0, None, value)], offsets)

    def committed(self):
        consumer = Consumer({"bootstrap.servers": self.broker, "group.id": self.topic})
        with closing(consumer):
            found = consumer.committed([TopicPartition(self.topic, n) for n in range(2)], 30)
        values = [each.value() for each in read_committed(self.broker, self.topic)]
        return values, {each.partition: each.offset for each in found if each.offset >= 0}


@pytest.fixture
def clients(broker, proxy, new_topic):
    with Clients(broker, proxy, new_topic(2)) as opened:
        yield opened


def must_rejoin(membership):
    try:
        membership.check()
    except Rebalance:
        return True
    return False


def test_a_sequence_error_while_flushing_fails_the_commit(clients, proxy):
    # The library takes a new epoch, which aborts the transaction, and calls that a commit.
    writer = clients.writer(clients.membership().join(lambda: None))
    partition = clients.topic.encode() + b"\x02" + bytes(4)
    accepted, out_of_order = (partition + struct.pack(">h", code) for code in (0, 45))

    def refuse_the_write(request):
        if request.api == Api.PRODUCE:
            proxy.edit = lambda frame: frame.replace(accepted, out_of_order)
        return Fate.PASS

    proxy.judge = refuse_the_write
    with pytest.raises(KafkaError):
        clients.commit(writer, b"lost", {0: 1})
    writer.close()
    assert clients.committed() == ([], {})


def test_a_writer_fenced_while_flushing_fails_the_commit(clients, proxy):
    writer = clients.writer(clients.membership().join(lambda: None))

    def fence_before_writing(request):
        if request.api == Api.PRODUCE:
            proxy.judge = lambda _: Fate.PASS
            config = {"bootstrap.servers": clients.broker, "transactional.id": clients.topic}
            Producer(config).init_transactions(30)
        return Fate.PASS

    proxy.judge = fence_before_writing
    with pytest.raises(KafkaError):
        clients.commit(writer, b"fenced", {0: 1})
    assert clients.committed() == ([], {})


def test_a_send_that_has_already_failed_fails_the_commit(clients, proxy):
    writer = clients.writer(clients.membership().join(lambda: None))
    unknown, forbidden = (struct.pack(">h", code) + b"\x07denied" for code in (3, 29))
    proxy.edit = lambda frame: frame.replace(unknown, forbidden)
    with pytest.raises(TopicAuthorizationFailedError):
        writer.commit([Outgoing("denied", 0, None, b"x")], {Partition(clients.topic, 0): 1})
    writer.close()
    assert clients.committed() == ([], {})


def test_a_batch_that_the_broker_refuses_fails_the_commit(clients, new_topic):
    writer = clients.writer(clients.membership().join(lambda: None))
    too_large = Outgoing(new_topic(max_message_bytes=100), 0, None, b"x" * 1000)
    with pytest.raises(KafkaError):
        writer.commit([too_large], {Partition(clients.topic, 0): 1})
    writer.close()
    assert clients.committed() == ([], {})


def test_offsets_of_a_failed_transaction_do_not_ride_along_in_the_next(clients):
    assignment = clients.membership().join(lambda: None)
    stale = assignment._replace(member=assignment.member._replace(generation_id=99))
    failed = clients.writer(stale)
    with pytest.raises(KafkaError):
        clients.commit(failed, b"failed", {1: 7})
    failed.close()
    with pytest.raises(KafkaError, match=r"closed|transition"):
        clients.commit(failed, b"reused", {0: 1})
    clients.commit(clients.writer(assignment), b"next", {0: 1})
    wait_until(lambda: clients.committed() == ([b"next"], {0: 1}))


def test_an_evicted_member_cannot_commit(clients, proxy):
    membership = clients.membership()
    writer = clients.writer(membership.join(lambda: None))

    def stall_a_heartbeat(request):
        if request.api == Api.HEARTBEAT:
            time.sleep(3)
        return Fate.PASS

    proxy.judge = stall_a_heartbeat
    # By now the library's own group_metadata() is (-1, ""), which no broker would refuse.
    wait_until(lambda: must_rejoin(membership))
    with pytest.raises(KafkaError):
        clients.commit(writer, b"zombie", {0: 1})
    writer.close()
    assert clients.committed() == ([], {})


def test_a_join_that_ends_while_the_caller_is_busy_is_kept(clients, proxy):
    def delay_joins(request):
        if request.api == Api.JOIN_GROUP:
            time.sleep(0.2)
        return Fate.PASS

    proxy.judge = delay_joins
    assert clients.membership().join(lambda: time.sleep(1)).member.generation_id == 1


def test_a_slow_rejoin_for_new_partitions_ends_with_heartbeats_on(clients, proxy):
    membership, heartbeat = clients.membership(), threading.Event()
    assert membership.join(lambda: None).partitions == [0, 1]

    def delay_joins(request):
        if request.api == Api.JOIN_GROUP:
            time.sleep(0.5)
        if request.api == Api.HEARTBEAT:
            heartbeat.set()
        return Fate.PASS

    proxy.judge = delay_joins
    admin = AdminClient({"bootstrap.servers": clients.broker})
    admin.create_partitions([NewPartitions(clients.topic, 3)])[clients.topic].result()
    wait_until(lambda: must_rejoin(membership))
    assert membership.join(lambda: None).partitions == [0, 1, 2]
    heartbeat.clear()
    assert heartbeat.wait(30) and not must_rejoin(membership)


@pytest.mark.parametrize("step", PAUSES)
def test_stages_that_get_their_first_answers_together_can_decode_them(scenario, step):
    scenario.feed()
    program = f"import gc, threading, time{PAUSES[step]}import worker.__main__"
    arguments = scenario.arguments("-e", "--log-level=debug")
    with Worker(*arguments, program=(sys.executable, "-c", program)) as worker:
        # Both faults end in an error about a weak reference, and a worker that is never ready.
        wait_until(lambda: "weak" in worker.log or not worker.running, 120)
        assert "weak" not in worker.log and worker.wait() == 0
    scenario.await_exact()


def test_a_client_closes_cleanly_in_the_middle_of_a_read(clients, monkeypatch, caplog):
    admin, reading = clients.connection.admin(), threading.Event()
    receive = KafkaTCPTransport._sock_recv

    def receive_slowly(transport):
        reading.set()
        time.sleep(0.3)
        return receive(transport)

    monkeypatch.setattr(KafkaTCPTransport, "_sock_recv", receive_slowly)
    monkeypatch.setattr(logging.getLogger("kafka"), "propagate", True)
    # Its metadata is soon out of date.
    assert reading.wait(30)
    admin.close()
    assert "Traceback" not in caplog.text
