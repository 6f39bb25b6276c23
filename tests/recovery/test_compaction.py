"""Topics that the broker really has compacted, and groups that have run for long."""

import struct
import sys

from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from tests.recovery.scenario import Scenario
from tests.support import Worker, produce, wait_until
from tests.support.raw import fetch_raw
from worker.storage import snapshots

EAGER_CLEANING = {"segment.ms": 200, "min.cleanable.dirty.ratio": 0.01, "delete.retention.ms": 100}


def clean_eagerly(scenario, topic):
    changes = [
        ConfigEntry(key, str(value), incremental_operation=AlterConfigOpType.SET)
        for key, value in EAGER_CLEANING.items()
    ]
    resource = ConfigResource("topic", topic, incremental_configs=changes)
    scenario.admin.incremental_alter_configs([resource])[resource].result()


def test_restore_from_a_compacted_state_topic(scenario):
    def first_offset():
        return min(each.offset() for each in scenario.read("state") if each.partition() == 0)

    scenario.feed()
    scenario.run_to_end()
    clean_eagerly(scenario, f"{scenario.group}.state")
    worker = scenario.start("--emit-every=0")
    with scenario.under_load():
        # Its first snapshot has been cleaned away, and its second survives among cleaned heads.
        wait_until(lambda: first_offset() > 0, 90, 0.5)
        scenario.await_progress()
        worker.kill()
    scenario.run_to_end()
    scenario.await_exact()


def test_an_old_group_reads_no_more_to_restore_than_a_young_one(scenario, proxy):
    def bytes_to_restore():
        before = proxy.answer_bytes
        scenario.run_to_end(servers=proxy.servers)
        return proxy.answer_bytes - before

    scenario.feed()
    scenario.run_to_end()
    young_bytes = bytes_to_restore()
    # What 20,000 commits leave where the cleaner has not been.
    head = [each for each in scenario.read("state") if each.partition() == 0][-1]
    produce(scenario.servers, head.topic(), [head.value()] * 20_000, key=head.key(), partition=0)
    scenario.feed()
    scenario.run_to_end()
    assert 20_000 * len(head.value()) > 10 * young_bytes
    assert bytes_to_restore() < 2 * young_bytes
    scenario.await_exact()


def test_tallies_are_trimmed_once_snapshots_hold_them(scenario):
    limited = "import worker.kafka.stages.estimate.owned_shard as o; o._FEWEST_REPLAY_ROWS = 5000"
    program = [sys.executable, "-c", f"{limited}; import worker.__main__"]

    def first_offset():
        offsets = [each.offset() for each in scenario.read("tallies") if each.partition() == 0]
        return min(offsets, default=0)

    with scenario.under_load(), Worker(*scenario.arguments(), program=program):
        scenario.await_progress()
        wait_until(lambda: first_offset() > 10, 90, 0.5)
    heads = [
        each for each in scenario.read("state") if (each.partition(), each.key()) == (0, b"head")
    ]
    assert first_offset() <= snapshots.decode_head(heads[-1].value()).snapshot.tallies_offset
    scenario.run_to_end()
    scenario.await_exact()


def test_compacted_input_with_an_emptied_control_batch(broker):
    configs = {key.replace(".", "_"): value for key, value in EAGER_CLEANING.items()}
    with Scenario(broker, partitions=1, cleanup_policy="compact", **configs) as scenario:
        upstream = {"transactional.id": f"{scenario.topic}.upstream"}
        crashed = scenario.producer(**upstream)
        crashed.init_transactions(60)
        crashed.begin_transaction()
        crashed.produce(scenario.topic, b'{"region": "aborted", "outcome": 1}', b"key")
        crashed.flush()
        # The abort marker is all there is of the next epoch, so the cleaner keeps its shell.
        scenario.producer(**upstream).init_transactions(60)

        def has_empty_control_batch():
            # The cleaner needs new segments to come round again.
            key = b"%d" % scenario.counts.total()
            produce(broker, scenario.topic, [scenario.observation()], key=key)
            raw, at = fetch_raw(broker, scenario.topic), 0
            while at < len(raw):
                size, attributes, records = struct.unpack_from(">8xi9xh34xi", raw, at)
                if attributes & 0x20 and records == 0:
                    return True
                at += 12 + size
            return False

        wait_until(has_empty_control_batch, 90, 0.3)
        scenario.run_to_end()
        scenario.await_exact()
