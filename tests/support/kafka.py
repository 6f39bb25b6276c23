import time
import uuid

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    OffsetSpec,
)

from tests.support.waiting import wait_until

TEST_SETTINGS = {
    "group.min.session.timeout.ms": 500,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
    "log.cleaner.backoff.ms": 500,
    "auto.create.topics.enable": False,
    # Many tests date their records long ago, and a sweep would delete them before they are read.
    "log.retention.check.interval.ms": 86_400_000,
}


def create_topic(servers, partitions=1, name=None, **configs):
    """Its name, once every partition has a leader that serves. `cleanup_policy` has a dot."""
    name = name or f"t-{uuid.uuid4().hex[:12]}"
    admin = AdminClient({"bootstrap.servers": servers})
    config = {key.replace("_", "."): str(value) for key, value in configs.items()}

    def created():
        error = admin.create_topics([NewTopic(name, partitions, config=config)])[name].exception(60)
        # With ZooKeeper, a deleted topic's name stays taken for a moment.
        if error and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise error
        return not error

    def served():
        ends = {TopicPartition(name, index): OffsetSpec.latest() for index in range(partitions)}
        return not any(end.exception(60) for end in admin.list_offsets(ends).values())

    wait_until(created)
    wait_until(served)
    return name


def settings_of(servers, topic):
    admin, resource = AdminClient({"bootstrap.servers": servers}), ConfigResource("topic", topic)
    entries = admin.describe_configs([resource])[resource].result(60)
    return {name: entry.value for name, entry in entries.items()}


def set_settings(servers, topic, **configs):
    """Returns once the broker reports them."""
    wanted = {key.replace("_", "."): str(value) for key, value in configs.items()}
    entries = [
        ConfigEntry(*each, incremental_operation=AlterConfigOpType.SET) for each in wanted.items()
    ]
    admin = AdminClient({"bootstrap.servers": servers})
    resource = ConfigResource("topic", topic, incremental_configs=entries)
    admin.incremental_alter_configs([resource])[resource].result(60)
    wait_until(lambda: wanted.items() <= settings_of(servers, topic).items())


def commit_offset(servers, group, topic, offset, partitions=1):
    """As an operator, or another application, would."""
    consumer = Consumer({"bootstrap.servers": servers, "group.id": group})
    offsets = [TopicPartition(topic, partition, offset) for partition in range(partitions)]
    consumer.commit(offsets=offsets, asynchronous=False)
    consumer.close()


def committed_offsets(servers, group):
    admin = AdminClient({"bootstrap.servers": servers})
    listed = admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group]
    return {(p.topic, p.partition): p.offset for p in listed.result(60).topic_partitions}


def produce(servers, topic, values, **message):
    """Sends each value, and checks its delivery. `message`: key, partition, timestamp, headers."""
    errors = []
    producer = Producer(
        {
            "bootstrap.servers": servers,
            "enable.idempotence": True,
            "queue.buffering.max.messages": 0,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: errors.append(error),
        }
    )
    for value in values:
        producer.produce(topic, value, **message)
    assert producer.flush(60) == 0
    assert not errors


def read_committed(servers, topic, timeout_s=60):
    """Every committed message, up to the first transaction that is still open.

    Messages are in order within each partition. A topic that does not exist has none.
    """
    consumer = Consumer(
        {
            "bootstrap.servers": servers,
            "group.id": "never-joined",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
            "check.crcs": True,
            "log_level": 2,
        }
    )
    try:
        unread = set(consumer.list_topics(topic, timeout_s).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, index, OFFSET_BEGINNING) for index in unread])
        messages = []
        deadline_s = time.monotonic() + timeout_s
        while unread:
            assert time.monotonic() < deadline_s, f"{topic}: no end in partitions {unread}"
            for message in consumer.consume(10_000, 0.02):
                if message.error() is None:
                    messages.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
                else:
                    raise KafkaException(message.error())
        return messages
    finally:
        consumer.close()
