"""The notifier on a real broker, with incident records that the test writes."""

import json
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, Producer
from confluent_kafka.admin import AdminClient

from tests.notify.incidents import incident
from tests.support import create_topic, produce, wait_until
from tests.support.kafka import commit_offset
from tests.support.receiver import SECRET, receiver
from worker.config.monitor import Monitor
from worker.config.notify_settings import NotifySettings, parse_receiver
from worker.errors import UsageError
from worker.kafka import notifier as module
from worker.kafka.client import topics
from worker.kafka.client.connection import Connection
from worker.kafka.notifier import Notifier
from worker.output.incidents import incident_object
from worker.shards.worker_status import WorkerStatus


class Group:
    def __init__(self, broker):
        self.broker, self.name = broker, f"g-{uuid.uuid4().hex[:12]}"
        self.topic = create_topic(broker, name=f"{self.name}.incidents")

    def encoded(self, record):
        return json.dumps(incident_object(incident(*record.split()), self.name))

    def write(self, *records):
        produce(self.broker, self.topic, map(self.encoded, records))

    def notifier(self, *servers):
        settings = NotifySettings(receivers=tuple(parse_receiver(each.url) for each in servers))
        monitor = Monitor(topic="t", group=self.name, notify_settings=settings)
        status = WorkerStatus(self.name, "t", monitor.input_settings)
        return Notifier(Connection(self.broker, {}), monitor, status, "http://page.invalid"), status

    @contextmanager
    def sending_to(self, *servers):
        (notifier, status), stop = self.notifier(*servers), threading.Event()
        thread = threading.Thread(target=notifier.run, args=(stop,))
        thread.start()
        try:
            wait_until(lambda: status.notifier_is_ready)
            yield status
        finally:
            stop.set()
            thread.join()

    def stored(self):
        admin, name = AdminClient({"bootstrap.servers": self.broker}), f"{self.name}.notifier"
        listed = admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(name)])[name]
        return listed.result(60).topic_partitions[0]


@pytest.fixture
def group(broker):
    return Group(broker)


@pytest.fixture
def servers():
    with receiver() as first, receiver() as second:
        yield first, second


def heard(server, count):
    wait_until(lambda: len(server.taken) >= count)
    return [f"{each['id']} {each['state']}" for each in server.taken]


def test_a_receiver_that_is_down_holds_up_no_other_and_misses_nothing(group, servers, caplog):
    healthy, down = servers
    down.status, records = 503, ["a open", "b open", "a resolved"]
    with group.sending_to(healthy, down) as status:
        group.write(*records)
        assert heard(healthy, 3) == records
        wait_until(lambda: status.receivers["webhook-2"].failed)
        assert status.receivers["webhook-2"].pending == 3
    assert SECRET not in group.stored().metadata + caplog.text
    down.status = 200
    # Progress follows the URL, whatever its place in the list.
    with group.sending_to(down, healthy):
        group.write("b settled")
        assert heard(down, 4) == heard(healthy, 4) == [*records, "b settled"]


def test_a_receiver_that_is_added_is_not_paged_for_the_past(group, servers):
    old, new = servers
    with group.sending_to(old):
        group.write("a open", "b open", "a resolved", "b updated")
        heard(old, 4)
    with group.sending_to(old, new):
        group.write("b resolved")
        assert heard(new, 2) == ["b updated", "b resolved"]
        assert heard(old, 5)[4:] == ["b resolved"]


def test_only_committed_incidents_are_sent(group, servers):
    producer = Producer({"bootstrap.servers": group.broker, "transactional.id": group.name})
    producer.init_transactions(60)
    with group.sending_to(servers[0]):
        produce(group.broker, group.topic, [b"a stray record", None])
        for record, end in ("a open", "abort_transaction"), ("b open", "commit_transaction"):
            producer.begin_transaction()
            producer.produce(group.topic, group.encoded(record))
            producer.flush(60)
            getattr(producer, end)(60)
        assert heard(servers[0], 1) == ["b open"]


def test_of_several_workers_one_sends_and_a_handover_waits_for_its_last_try(group, servers):
    server = servers[0]
    with ExitStack() as first:
        first.enter_context(group.sending_to(server))
        with group.sending_to(server) as second_status:
            group.write("a open", "b open")
            heard(server, 2)
            first.close()
            wait_until(lambda: second_status.notifier_is_ready)
            server.answering.clear()
            group.write("a resolved", "b resolved")
            heard(server, 3)
            threading.Timer(2, server.answering.set).start()
            with group.sending_to(server):
                assert heard(server, 4) == ["a open", "b open", "a resolved", "b resolved"]


def test_a_drain_ends_when_all_is_sent_and_fails_if_that_takes_too_long(
    group, servers, monkeypatch
):
    server, stop = servers[0], threading.Event()
    server.status = 503
    notifier, _ = group.notifier(server)
    time.sleep(0.01)
    group.write("a open")
    with monkeypatch.context() as patch, pytest.raises(module.Undrained, match="next start"):
        patch.setattr(module, "DRAIN_S", 1)
        assert not notifier.is_drained()
        notifier.run(stop)
    server.status, (notifier, _) = 200, group.notifier(server)
    thread = threading.Thread(target=notifier.run, args=(stop,))
    thread.start()
    try:
        wait_until(notifier.is_drained)
        assert [each["id"] for each in server.taken] == ["a"]
    finally:
        stop.set()
        thread.join()


def test_another_applications_group_is_refused(group, servers, new_topic):
    commit_offset(group.broker, f"{group.name}.notifier", new_topic(), 0)
    refusal = pytest.raises(UsageError, match="belongs to another application")
    with refusal, topics.administering(Connection(group.broker, {})) as admin:
        group.notifier(servers[0])[0].require_own_group(admin)
