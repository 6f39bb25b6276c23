"""`theta send` and `theta sample` beside kcat, on the same records: `python -m bench.sending`."""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from statistics import median

from confluent_kafka import Consumer, TopicPartition

from bench.files import spread, verdict, write
from bench.harness.broker import running_on
from bench.harness.topic import admin_client, create_topic, delete_topics

THETA = [sys.executable, "-m", "worker"]
MAX_RATIO, PARTITIONS = 1.5, 6
# What `theta send` also asks for.
KCAT = ["kcat", "-P", "-X", "acks=all", "-X", "enable.idempotence=true"]
_TO_LINES = """
import duckdb, sys
table, lines, keyed = sys.argv[1:]
rows = f"read_csv('{table}', all_varchar = true) AS t"
duckdb.sql(f"COPY (FROM {rows}) TO '{lines}' (FORMAT json)")
duckdb.sql(f"COPY (SELECT id, to_json(t) FROM {rows}) TO '{keyed}' "
           "(HEADER false, QUOTE '', DELIMITER '|')")
"""


def cases(folder: str, records: int) -> dict[str, tuple[list[str], list[str]]]:
    """Our command, and kcat's for a file that holds the same records ready made."""
    table = write(Path(folder, "table.csv"), records, 1000)
    lines, keyed, bare = (str(Path(folder, name)) for name in ("lines", "keyed", "bare"))
    converting = [sys.executable, "-c", _TO_LINES, table, lines, keyed]
    subprocess.run(converting, check=True, capture_output=True)
    sample = [*THETA, "sample", "--theta", "0.1", "-n", str(records), "--seed", "1"]
    with Path(bare).open("wb") as output:
        subprocess.run(sample, stdout=output, check=True)
    return {
        "`theta send`, CSV": ([*THETA, "send", table], [*KCAT, "-l", lines]),
        "`theta send --key`, CSV": (
            [*THETA, "send", table, "--key", "id"],
            [*KCAT, "-K", "|", "-X", "partitioner=murmur2", "-l", keyed],
        ),
        "`theta send`, JSON Lines": ([*THETA, "send", lines], [*KCAT, "-l", lines]),
        "`theta sample`": (sample, [*KCAT, "-l", bare]),
    }


def measure(command: list[str], servers: str, records: int) -> tuple[float, float]:
    """Wall and CPU seconds, to a new topic that must then hold every record."""
    admin, topic = admin_client(servers), f"bench-send-{uuid.uuid4().hex}"
    create_topic(admin, topic, PARTITIONS, {})
    # kcat's file comes last.
    at = -2 if command[0] == "kcat" else len(command)
    command = [*command[:at], "-b", servers, "-t", topic, *command[at:]]
    began_s, began_cpu_s = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, capture_output=True)
    wall_s = time.monotonic() - began_s
    cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - began_cpu_s
    consumer = Consumer({"bootstrap.servers": servers, "group.id": topic})
    places = (TopicPartition(topic, partition) for partition in range(PARTITIONS))
    stored = sum(consumer.get_watermark_offsets(place, timeout=30)[1] for place in places)
    consumer.close()
    delete_topics(admin, topic)
    if stored != records:
        sys.exit(f"{command} stored {stored:,} of {records:,} records")
    return wall_s, cpu_s


def sending(servers: str, records: int, runs: int) -> None:
    if not shutil.which("kcat"):
        sys.exit("this needs kcat, as from `apt-get install kcat`")
    print(f"{records:,} records to {PARTITIONS} partitions, start-up included\n")
    print(
        "| command | Theta | kcat | Theta's time ÷ kcat's | the same for CPU |\n" + "|---" * 5 + "|"
    )
    with tempfile.TemporaryDirectory(prefix="theta-bench-") as folder:
        for ours, _ in cases(folder, 10).values():
            measure(ours, servers, 10)  # Compiles the kernels.
        for case, commands in cases(folder, records).items():
            measured = [[measure(each, servers, records) for each in commands] for _ in range(runs)]
            (our_s, our_cpu_s), (their_s, their_cpu_s) = (
                zip(*side, strict=True) for side in zip(*measured, strict=True)
            )
            ratio = median(our_s) / median(their_s)
            print(
                f"| {case} | {spread(our_s)} | {spread(their_s)} "
                f"| {ratio:.2f}×, {verdict(ratio <= MAX_RATIO)} "
                f"| {median(our_cpu_s) / median(their_cpu_s):.2f}× |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--servers", help="a running single broker, for a new one")
    given = parser.parse_args()
    with running_on(given.servers) as servers:
        sending(servers, given.records, given.runs)


if __name__ == "__main__":
    main()
