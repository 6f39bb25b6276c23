"""Slow links and quotas, on default settings: the worker goes as fast as they allow, or says so."""

import json
import random
import re
import sys
import time
from contextlib import contextmanager

import pytest

from tests.recovery.network.quotas import set_quotas
from tests.recovery.proxy import Api, Fate
from tests.recovery.scenario import Scenario, get
from tests.support import Worker, wait_until

MB = 1_000_000
TWENTY_MBIT = 20 * MB // 8


class Untuned(Scenario):
    timeouts = ()

    def write(self, values):
        producer = self.producer(**{"queue.buffering.max.messages": 0, "batch.size": 200_000})
        for number, value in enumerate(values):
            producer.produce(self.topic, value, partition=number % self.partitions)
        assert producer.flush(60) == 0

    def write_bulk(self, megabytes, unreadable_in_ten=0):
        """Records of 2 KB that do not compress."""
        noise, values = random.Random(1).randbytes, []
        for number in range(megabytes * 500):
            if number % 10 < unreadable_in_ten:
                self.unreadable.append(value := b"?" + noise(2000))
            else:
                value = self.observation()[:-1] + b', "note": "%s"}' % noise(1000).hex().encode()
            values.append(value)
        self.write(values)

    def write_streams(self, count, name_bytes=8):
        noise = random.Random(1).randbytes
        regions = [noise(name_bytes // 2).hex() for _ in range(count)]
        for region in regions:
            self.expect(region, 1)
        self.write(json.dumps({"region": each, "outcome": 1}).encode() for each in regions)

    @contextmanager
    def quotas(self, **rates):
        """Gives the option that puts a worker under them."""
        set_quotas(self.servers, self.topic, **rates)
        try:
            yield f"-Xclient.id={self.topic}"
        finally:
            set_quotas(self.servers, self.topic)

    def finish(self, worker, most_setbacks=0):
        """For a worker with --exit-at-end."""

        def has_ended():
            assert worker.log.count("restoring in") <= most_setbacks
            return not worker.running

        wait_until(has_ended, 240)
        assert worker.wait() == 0
        self.await_exact()


@pytest.fixture
def scenario(broker):
    with Untuned(broker) as started:
        yield started


def lag(worker):
    found = re.findall(
        r"^theta_consumer_lag_records\S* (\S+)", get(f"{worker.url}/metrics")[1], re.M
    )
    return sum(map(float, found))


def test_a_backlog_in_24_partitions_is_read_over_20_mbit(broker, proxy):
    with Untuned(broker, 24) as scenario:
        scenario.write_bulk(24)
        proxy.limit(TWENTY_MBIT)
        scenario.finish(scenario.start("-e", servers=proxy.servers))


def test_one_batch_that_takes_longer_than_any_timeout_is_read(broker, proxy):
    with Untuned(broker, 1) as scenario:
        scenario.write([scenario.observation() + b" " * 900_000])
        proxy.limit(75_000)
        scenario.finish(scenario.start("-e", servers=proxy.servers))


def test_lag_is_known_before_any_record_has_come_and_through_failures(scenario, proxy):
    def lose_input(request):
        is_input = request.api == Api.FETCH and scenario.topic.encode() + b"\x04" in request.frame
        return Fate.LOSE_REQUEST if is_input else Fate.PASS

    scenario.feed(300)
    proxy.judge = lose_input
    worker = scenario.start_ready(servers=proxy.servers)
    while worker.log.count("count stage: partitions") < 2:
        assert worker.running and lag(worker) == 300
        time.sleep(0.1)


def test_a_fetch_quota_is_no_outage(scenario):
    scenario.write_bulk(16)
    with scenario.quotas(fetch_bytes_per_s=MB) as limited:
        scenario.finish(scenario.start("-e", limited))


def test_many_rejects_commit_under_a_produce_quota(scenario):
    scenario.write_bulk(100, unreadable_in_ten=3)
    with scenario.quotas(produce_bytes_per_s=MB) as limited:
        # The quota shows only once it is used up, which may cost a transaction.
        scenario.finish(scenario.start("-e", limited), most_setbacks=1)


def test_20000_streams_are_published_under_a_produce_quota(scenario):
    scenario.write_streams(20_000)
    with scenario.quotas(produce_bytes_per_s=512 << 10) as limited:
        scenario.finish(scenario.start("-e", limited), most_setbacks=1)


def test_a_snapshot_gets_the_time_that_it_takes(scenario, proxy):
    def snapshots():
        return sum(each.key() == b"snapshot/0" for each in scenario.read("state"))

    # Names that do not compress make a snapshot of 1 MB from few streams.
    scenario.write_streams(9000, name_bytes=200)
    scenario.run_to_end("--shards=1")
    before = snapshots()
    scenario.write([scenario.observation()])
    proxy.down.bytes_per_s, proxy.up.bytes_per_s = 600_000, 120_000
    # Other options call for a new snapshot.
    worker = scenario.start("--window=1h", "--window=2h", servers=proxy.servers)
    wait_until(lambda: snapshots() > before, 120, 2)
    proxy.limit(None)
    scenario.await_exact()
    assert worker.log.count("restoring in") <= 1


@pytest.mark.parametrize("topic", ["rejects", "estimates"])
def test_a_worker_that_fails_at_every_try_stays_unready(broker, proxy, topic):
    def lose_writes(request):
        is_lost = request.api == Api.PRODUCE and f".{topic}".encode() in request.frame
        return Fate.LOSE_REQUEST if is_lost else Fate.PASS

    with Scenario(broker) as scenario:
        scenario.feed()
        proxy.judge = lose_writes
        worker = scenario.start(servers=proxy.servers)
        worker.wait_for_log("restoring in")
        while worker.log.count("restoring in") < 3:
            assert get(f"{worker.url}/readyz")[0] == 503
            time.sleep(0.1)
        proxy.judge = lambda _: Fate.PASS
        wait_until(lambda: get(f"{worker.url}/readyz")[0] == 200)
        scenario.await_exact()


def test_a_worker_that_a_quota_starves_is_unready_until_it_is_lifted(scenario):
    scenario.feed()
    scenario.run_to_end()
    # A broker never sends a batch that is over ten seconds' worth of the quota.
    scenario.write([scenario.observation() + b" " * 500_000])
    program = (
        "import worker.kafka.stages.stage as s; s._STALLED_AFTER_S = 2; import worker.__main__"
    )
    with scenario.quotas(fetch_bytes_per_s=30_000) as limited:
        worker = Worker(*scenario.arguments(limited), program=(sys.executable, "-c", program))
        scenario.enter_context(worker).wait_for_log("count stage: no progress")
        status, text = get(f"{worker.url}/readyz")
        assert status == 503 and "the count stage is stalled" in text and lag(worker) == 1
    scenario.await_exact()
    wait_until(lambda: get(f"{worker.url}/readyz")[0] == 200)
