"""A topic whose partitions mostly have no news."""

import json
import random
import time

from confluent_kafka.admin import NewTopic

from tests.kafka.stages.ungrouped import Ungrouped
from tests.support import wait_until
from worker.storage.blocks import decode_statement

PARTITIONS = 200


def test_ticks_close_and_commits_tell_only_of_what_changed(broker):
    with Ungrouped(broker, PARTITIONS) as scenario:
        worker, producer, chance = scenario.start_ready(), scenario.producer(), random.Random(1)
        counts = [0, 0]

        def write(theta, for_s):
            """Without a pause, so that only the word that the others are empty can close a tick."""
            for _ in range(round(for_s * 10)):
                partition = chance.randrange(PARTITIONS)
                for _ in range(50):
                    outcome = int(chance.random() < theta)
                    counts[outcome] += 1
                    producer.produce(scenario.topic, b"%d" % outcome, partition=partition)
                time.sleep(0.1)

        write(0.05, 6)
        wait_until(lambda: write(0.6, 1) or scenario.read("alerts"), every_s=0)
        producer.flush()
        assert json.loads(scenario.read("alerts")[0].value())["direction"] == "up"
        wait_until(lambda: scenario.published() == {"all": (counts[1], counts[0])})
        last = [decode_statement(each.value()) for each in scenario.read("tallies")][-1]
        assert sum(report.partition_count for report in last.reports) == PARTITIONS
        assert max(len(last.spans), len(last.reports)) < PARTITIONS / 2

        worker.pause()
        scenario.admin.delete_topics([scenario.topic])[scenario.topic].result()
        again = NewTopic(scenario.topic, PARTITIONS)
        wait_until(lambda: not scenario.admin.create_topics([again])[scenario.topic].exception())
        worker.resume()
        assert worker.wait() == 1 and scenario.topic in worker.log
