"""--id and --cumulative on a real broker."""

import json
import random
from datetime import datetime

from tests.count.versions import histories
from tests.recovery.scenario import Scenario, get
from tests.recovery.test_mistakes import delete_topic
from tests.support import theta, wait_until
from tests.support.kafka import committed_offsets


def send(scenario, records, chance=None, **message):
    producer = scenario.producer()
    for record in records:
        placed = {"partition": chance.randrange(scenario.partitions)} if chance else {}
        value = record and json.dumps(record)
        producer.produce(scenario.topic, value, **placed | message)
    assert producer.flush(60) == 0


def last_estimates(scenario):
    estimates = (json.loads(each.value()) for each in scenario.read("estimates"))
    return {estimate["stream"]: estimate for estimate in estimates}


def counts_of(figures):
    return {name: (each["n1"], each["n0"]) for name, each in figures if each["n1"] + each["n0"]}


def topics_of(scenario):
    names = scenario.admin.list_topics(timeout=30).topics
    return {name.removeprefix(scenario.group) for name in names if name.startswith(scenario.group)}


def test_any_order_split_and_repetition_gives_the_final_table(broker):
    """300 histories at once, each in streams of its own, over a kill and a restart."""
    chance, options = random.Random(5), [*histories.OPTIONS, *histories.COUNTS[:3], "--window=3d"]
    records = [each for case in range(300) for each in histories.history(chance, 8, f"{case}-")]
    sent = histories.scrambled(chance, records)
    with Scenario(broker, partitions=5) as scenario:
        send(scenario, sent[:3000], chance)
        worker = scenario.start_ready(*options)
        so_far = histories.sums(histories.final_table(sent[:3000]))
        wait_until(lambda: counts_of(last_estimates(scenario).items()) == so_far, 90, 0.3)
        remembered = len({record["id"] for record in sent[:3000]})
        assert f"theta_remembered_ids {remembered}" in get(f"{worker.url}/metrics")[1]
        send(scenario, sent[3000:5000], chance)
        worker.kill()
        send(scenario, [*sent[5000:], sent[0] | {"id": None, "kind": "pcr"}], chance)
        scenario.run_to_end(*options, "--each=kind")

        table, estimates = histories.final_table(records), last_estimates(scenario)
        del estimates["kind=pcr"]
        assert counts_of(estimates.items()) == histories.sums(table)
        windows = {stream: estimate["windows"]["3d"] for stream, estimate in estimates.items()}
        start_ms = datetime.fromisoformat(windows["all"]["start"]).timestamp() * 1000
        assert counts_of(windows.items()) == histories.sums(table, start_ms)
        assert sum(estimates["all"]["revisions"].values()) == len(sent) - 300 * 8
        [reject] = scenario.read("rejects")
        assert dict(reject.headers())["reason"] == b"missing_id"

        delete_topic(scenario, f"{scenario.group}.ids")
        assert ".ids was deleted" in scenario.run_to_end(*options, exit_code=1)
        assert theta("reset", "-b", broker, "-g", scenario.group, "--yes").returncode == 0
        wait_until(lambda: not topics_of(scenario))
        assert not committed_offsets(broker, f"{scenario.group}.ids")


def test_a_change_feed_keeps_the_theta_of_its_table(broker):
    chance, table = random.Random(2), {}
    with Scenario(broker, retention_ms=-1) as scenario:
        producer = scenario.producer()
        for step in range(1500):
            key = chance.randrange(200)
            before, after = table.pop(key, None), None
            if before is None or chance.random() < 0.8:
                status = chance.choice(["failed", "ok", "ok", "pending"])
                after = table[key] = {"id": key, "status": status, "region": chance.choice("ab")}
            operation = "d" if after is None else "u" if before else "r" if step < 100 else "c"
            change = json.dumps({"op": operation, "before": before, "after": after})
            # The connector's clock is no guide: only the partition's order is.
            message = {"key": json.dumps({"id": key}), "timestamp": 2**40 + chance.randrange(9999)}
            for value in [change] if after else [change, None][chance.randrange(2) :]:
                producer.produce(scenario.topic, value, **message)
        assert producer.flush(60) == 0
        scenario.by = "after.region"
        outcome = "--outcome=after.status", "--one=failed", "--zero=ok", "--ignore=pending"
        assert "--id @key" in scenario.run_to_end(*outcome, exit_code=2)
        assert not topics_of(scenario) & {".ids", ".versions"}
        scenario.run_to_end(*outcome, "--id=@key")
        for stream, estimate in last_estimates(scenario).items():
            statuses = [
                row["status"] for row in table.values() if stream[-1] in ("l", row["region"])
            ]
            assert (estimate["n1"], estimate["n0"]) == (
                statuses.count("failed"),
                statuses.count("ok"),
            )


def test_running_totals_on_any_partition_give_what_their_file_does(broker):
    chance, records = random.Random(1), []
    for region in histories.REGIONS:
        ones, total = 50_000, 100_000
        for day in range(60):
            ones, total = ones + chance.randint(-20, 120), total + 1000
            if (region, day) == ("east", 30):
                ones, total = 30, 600
            at_ms = histories.START_MS + day * histories.DAY_MS
            records.append({"region": region, "at": at_ms, "pos": max(ones, 0), "n": total})
    options = "--cumulative", *histories.COUNTS[:3], "--window=40d"
    lines = "\n".join(map(json.dumps, records))
    analysed = theta("analyze", "-", "--json", "--by=region", *options, input=lines)
    objects = map(json.loads, analysed.stdout.splitlines())
    expected = {each["stream"]: each for each in objects if each["type"] == "estimate"}
    with Scenario(broker) as scenario:
        send(scenario, histories.scrambled(chance, records), chance)
        scenario.run_to_end(*options)
        estimates = last_estimates(scenario)
    assert counts_of(estimates.items()) == counts_of(expected.items())
    assert sum(counts_of(estimates.items())["region=east"]) == 130_000 + 29_600
    for stream, estimate in estimates.items():
        window, of_file = estimate["windows"]["40d"], expected[stream]["windows"]["40d"]
        assert (window["n1"], window["n0"]) == (of_file["n1"], of_file["n0"])
