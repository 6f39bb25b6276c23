"""What --id costs, with a tenth of records repeated or corrected: `python -m bench.ids`.

On a topic, beside Kafka Streams with a table; on a file, beside DuckDB. DuckDB writes the records,
and gives the counts that every contender must reach.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

import click
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from bench import files
from bench.harness.broker import running_on
from bench.harness.contenders import Contender, Process
from bench.harness.report import figure, heading, line, progress, verdict
from bench.harness.rows import Row
from bench.harness.topic import BenchError, Topic, create_topic, delete_topics

OPTIONS = "--id", "id", "--version-by", "rev"
LEAST_RATIO, MOST_FILE_RATIO, MOST_MB, MOST_RESTORE_S = 3, 2, 1000, 30
ROW = Row("versions", format="json", timed=True)
# This share of the records comes first, and is not measured.
WARM_UP_SHARE = 0.1
_STALL_S = 180

Counts = dict[str, tuple[int, int]]

# Every tenth record is of an earlier id: half of those repeat it, and half correct it.
_WRITE = """
import duckdb, sys
path, rows = sys.argv[1], int(sys.argv[2])
duckdb.sql('SET enable_progress_bar = false')
duckdb.sql(f'''COPY (
    SELECT 'S' || lpad(number::TEXT, 11, '0') AS id, rev,
           strftime(TIMESTAMP '2024-01-01' + to_microseconds(number * 10),
                    '%Y-%m-%dT%H:%M:%S.%gZ') AS ts,
           's' || hash(number, rev, 1) % 100 AS region,
           (hash(number, rev, 2) % 100 < 12)::INT AS outcome
    FROM (SELECT (CASE WHEN i % 10 < 9 THEN i - i // 10 ELSE hash(i) % (i - i // 10) END)::BIGINT
                 AS number, CASE WHEN i % 20 = 19 THEN i ELSE 0 END AS rev
          FROM range({rows}) AS t(i))) TO '{path}' ''')
"""
# The same tallies as Theta makes, by stream and tick. Only the first `limit` rows, if any is given.
_QUERY = """
import duckdb, json, sys
path, limit = sys.argv[1], ''.join(f'LIMIT {rows}' for rows in sys.argv[2:])
duckdb.sql('SET enable_progress_bar = false')
duckdb.sql(f'''CREATE TABLE tallies AS
    SELECT region, epoch_ms(ts::TIMESTAMP) // 100 AS tick,
           sum(outcome) AS n1, count(*) - sum(outcome) AS n0
    FROM (SELECT id, arg_max(region, rev) AS region, arg_max(ts, rev) AS ts,
                 arg_max(outcome, rev) AS outcome
          FROM (FROM '{path}' {limit}) GROUP BY id) GROUP BY ALL''')
totals = duckdb.sql('SELECT region, sum(n1), sum(n0) FROM tallies GROUP BY 1').fetchall()
for region, n1, n0 in totals:
    print(json.dumps({'type': 'estimate', 'stream': f'region={region}', 'n1': n1, 'n0': n0}))
"""


class Input(NamedTuple):
    path: Path
    records: int
    warm_up_records: int
    # After the warm-up, and at the end.
    expected: tuple[Counts, Counts]


class Cost(NamedTuple):
    per_cpu_s: float
    peak_mb: float
    restore_s: float | None


def _write(path: Path, records: int) -> Path:
    subprocess.run([sys.executable, "-c", _WRITE, path, str(records)], check=True)
    return path


def _query(path: Path, *limit: int) -> list[str]:
    return [sys.executable, "-c", _QUERY, str(path), *map(str, limit)]


def on_a_file(folder: Path, records: int, runs: int) -> None:
    path = _write(folder / "versions.csv", records)
    options = *OPTIONS, "--by", "region", "--time", "ts"
    files.measure([*files.THETA, str(_write(folder / "small.csv", 100)), *options])
    commands = [*files.THETA, str(path), *options], _query(path)
    ours, theirs = zip(*([*map(files.measure, commands)] for _ in range(runs)), strict=True)
    if not theirs[0][2] or not theirs[0][2].items() <= ours[0][2].items():
        raise click.ClickException("the counts differ")
    heading(f"A file of {records:,} versions", "Theta", "peak", "DuckDB", "peak", "Theta ÷ DuckDB")
    cells, medians_s = [], []
    for measured in (ours, theirs):
        seconds, peaks_mb, _ = zip(*measured, strict=True)
        cells += [files.spread(list(seconds)), f"{max(peaks_mb):.0f} MB"]
        medians_s.append(median(seconds))
    ratio = medians_s[0] / medians_s[1]
    line(*cells, f"{ratio:.2f}×, {verdict(ratio <= MOST_FILE_RATIO)}")
    path.unlink()


def on_a_topic(servers: str, folder: Path, records: int, peers: list[str]) -> None:
    path, first = _write(folder / "versions.json", records), int(records * WARM_UP_SHARE)
    expected = files.measure(_query(path, first))[2], files.measure(_query(path))[2]
    given = Input(path, records, first, expected)
    heading(
        f"A topic of {records:,} versions, of {records - records // 10:,} ids",
        "partitions", "contender", "records a CPU-second", "peak memory", "Theta ÷ it", "restore",
    )  # fmt: skip
    for is_keyed in (False, True):
        partitions = "by id" if is_keyed else "random"
        ours = _measure(servers, given, "theta", is_keyed)
        fits = f"{ours.peak_mb:.0f} MB, {verdict(ours.peak_mb <= MOST_MB)}"
        restore = f"{ours.restore_s:.1f} s, {verdict(ours.restore_s <= MOST_RESTORE_S)}"
        line(partitions, "Theta", figure(ours.per_cpu_s), fits, "", restore)
        for peer in peers:
            theirs = _measure(servers, given, peer, is_keyed)
            ratio = ours.per_cpu_s / theirs.per_cpu_s
            line(
                partitions, f"Kafka Streams, {peer}", figure(theirs.per_cpu_s),
                f"{theirs.peak_mb:.0f} MB", f"{ratio:.1f}×, {verdict(ratio >= LEAST_RATIO)}", "",
            )  # fmt: skip


def _measure(servers: str, given: Input, name: str, is_keyed: bool) -> Cost:
    """From the release of a backlog to an idle contender, to its last committed result."""
    progress(f"{name}, {'keyed' if is_keyed else 'not keyed'}")
    topic = Topic(servers, f"bench-ids-{time.time_ns()}", ROW)
    group = f"{topic.name}-{name}"
    if name == "theta":
        command = Contender(name, "worker", 0).command(servers, topic.name, group, ROW, OPTIONS)
    else:
        flags = f"-Dkeyed={is_keyed}", f"-Drocksdb={name == 'rocksdb'}"
        command = Contender(name, "peers.IdTable", 0).command(
            servers, topic.name, group, ROW, flags
        )
        create_topic(topic.admin, f"{group}.estimates", 1, {})
    try:
        with closing(Process(command)) as process, given.path.open("rb") as lines:
            _send(topic, lines, given.warm_up_records, is_keyed)
            _await(topic, group, given.expected[0], process)
            with topic.held_back():
                _send(topic, lines, given.records - given.warm_up_records, is_keyed)
                before_s = process.cpu_s() - process.compiling_s()
            _await(topic, group, given.expected[1], process)
            cpu_s = process.cpu_s() - process.compiling_s() - before_s
            peak_mb, restore_s = process.peak_memory_mb(), None
        if name == "theta":
            # It was killed, so this includes the wait for its sessions to end.
            with closing(Process(command)) as process:
                restore_s = process.seconds_to_ready()
                peak_mb = max(peak_mb, process.peak_memory_mb())
        return Cost((given.records - given.warm_up_records) / cpu_s, peak_mb, restore_s)
    finally:
        delete_topics(topic.admin, topic.name)


def _send(topic: Topic, lines, count: int, is_keyed: bool) -> None:
    # Kafka Streams looks for a key in the partition that Java's own partitioner gives it.
    settings = {"partitioner": "murmur2_random", "batch.size": ROW.batch_bytes, "linger.ms": 20}
    settings |= {"enable.idempotence": True, "queue.buffering.max.messages": 0}
    producer = Producer(settings | {"bootstrap.servers": topic.servers, "log_level": 3})
    start = len(b'{"id":"')
    for number, text in zip(range(count), lines, strict=False):
        if is_keyed:
            producer.produce(topic.name, text[:-1], text[start : start + 12])
        else:
            producer.produce(topic.name, text[:-1], partition=number // 150 % ROW.partitions)
        if number % 100_000 == 0:
            while len(producer) > 300_000:
                producer.poll(0.05)
            producer.poll(0)
    producer.flush()


def _await(topic: Topic, group: str, expected: Counts, process: Process) -> None:
    name, counts, moved_at_s = f"{group}.estimates", {}, time.monotonic()
    while name not in (topics := topic.admin.list_topics(timeout=_STALL_S).topics):
        process.check()
        time.sleep(0.1)
    settings = {"bootstrap.servers": topic.servers, "group.id": "bench", "log_level": 3}
    with closing(Consumer(settings | {"enable.auto.commit": False})) as reader:
        reader.assign([TopicPartition(name, n, OFFSET_BEGINNING) for n in topics[name].partitions])
        while not expected.items() <= counts.items():
            process.check()
            for message in reader.consume(2000, 0.05):
                result, region = json.loads(message.value()), message.key().rpartition(b"=")[2]
                counts[f"region={region.decode()}"] = result["n1"], result["n0"]
                moved_at_s = time.monotonic()
            if time.monotonic() > moved_at_s + _STALL_S:
                raise BenchError(f"{group} stalled or miscounted\n{process.last_words()}")


@click.command()
@click.argument("what", default="all", type=click.Choice(["all", "file", "topic"]))
@click.option("--records", default=11_111_120, show_default=True, help="Nine in ten are new ids.")
@click.option("--runs", default=3, show_default=True, help="Of the file.")
@click.option("--peers", default="memory,rocksdb", show_default=True, help="Kafka Streams' stores.")
@click.option("--servers", metavar="HOST:PORT", help="A running single broker, for a new one.")
def main(what: str, records: int, runs: int, peers: str, servers: str | None) -> None:
    """Measures --id beside Kafka Streams and DuckDB."""
    with tempfile.TemporaryDirectory(prefix="theta-bench-") as folder:
        if what != "topic":
            on_a_file(Path(folder), records, runs)
        if what != "file":
            with running_on(servers) as servers:
                on_a_topic(servers, Path(folder), records, [*filter(None, peers.split(","))])


if __name__ == "__main__":
    main()
