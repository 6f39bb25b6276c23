"""One contender on one input: its topic, its processes and its committed results."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from bench.harness.blocks import Block, build_block
from bench.harness.contenders import CONTENDERS, Process
from bench.harness.rows import Row
from bench.harness.topic import TIMEOUT_S, BenchError, Topic, create_topic, delete_topics

# Long enough for Theta's first compile.
_STALL_S = 180


@dataclass(frozen=True)
class Cost:
    records: int
    cpu_s: float
    wall_s: float
    # A JVM's compiler threads, on top of cpu_s.
    compiling_s: float = 0.0

    @property
    def per_cpu_s(self) -> float:
        return self.records / self.cpu_s

    @property
    def per_wall_s(self) -> float:
        return self.records / self.wall_s


class Trial:
    def __init__(self, servers: str, row: Row, name: str, options: Sequence[str] = ()) -> None:
        self.name, self.contender = name, CONTENDERS[name]
        self.topic = Topic(servers, f"bench-{secrets.token_hex(4)}", row)
        self.group = f"{self.topic.name}-{name}"
        self.processes: list[Process] = []
        self._command = self.contender.command(servers, self.topic.name, self.group, row, options)
        self._is_theta = CONTENDERS[name].is_theta
        self._streams = {name.encode(): index for index, name in enumerate(row.stream_names)}
        # The newest committed counts by stream, and of Theta's stream `all`.
        self.counts = np.zeros_like(self.topic.counts)
        self._overall = [0, 0]
        self._results: Consumer | None = None
        if not self._is_theta:
            create_topic(self.topic.admin, f"{self.group}.estimates", 1, {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for process in self.processes:
            process.close()
        if self._results is not None:
            self._results.close()
        delete_topics(self.topic.admin, self.topic.name)

    def launch(self) -> Process:
        self.processes.append(Process(self._command))
        return self.processes[-1]

    def retire(self, process: Process) -> None:
        self.processes.remove(process)
        process.close()

    def start(self) -> Cost:
        """From launch to the committed results of a thousand waiting records."""
        block = build_block(self.topic.row, 0, 1000)
        self.topic.append([block])
        process = self.launch()
        wall_s = self.wait_for_results() - process.started_at_s
        return Cost(block.records, process.cpu_s(), wall_s)

    def run(self, blocks: Sequence[Block]) -> Cost:
        """From the release of a backlog to an idle contender, to its last committed result."""
        with self.topic.held_back():
            self.topic.append(blocks)
            before_s, compiled_s = self.cpu_s(), self._compiling_s()
        wall_s = self.wait_for_results() - self.topic.released_at_s
        cpu_s, compiling_s = self.cpu_s() - before_s, self._compiling_s() - compiled_s
        records = sum(block.records for block in blocks)
        return Cost(records, cpu_s - compiling_s, wall_s, compiling_s)

    def cpu_s(self) -> float:
        return sum(process.cpu_s() for process in self.processes)

    def wait_for_results(self, meanwhile: Callable[[], object] = lambda: None) -> float:
        """The time at which every stream's committed counts equal the generator's."""
        expected = self.topic.counts
        overall = (expected.sum(axis=0) // self.topic.row.streams_per_record).tolist()
        moved_at_s = time.monotonic()
        while True:
            streams = self.poll()
            meanwhile()
            now_s = time.monotonic()
            moved_at_s = now_s if len(streams) else moved_at_s
            if (self.counts[streams] > expected[streams]).any():
                raise self._failure("counted too many")
            if now_s - moved_at_s > _STALL_S:
                raise self._failure("stalled or counted too few")
            agreed = not self._is_theta or self._overall == overall
            if agreed and np.array_equal(self.counts, expected):
                return now_s

    def poll(self) -> np.ndarray:
        """Takes in newly committed results, and gives the stream of each."""
        first = self._reader().poll(0.05)
        if first is None:
            for process in self.processes:
                process.check()
        found = []
        for message in [first, *self._reader().consume(2000, 0)] if first is not None else []:
            if message.error():
                raise self._failure(f"has unreadable results: {message.error()}")
            result, name = orjson.loads(message.value()), message.key().rpartition(b"=")[2]
            counts = [result["n0"], result["n1"]]
            if name == b"all":
                self._overall = counts
            if name in self._streams:
                found.append([self._streams[name], *counts])
            elif name != b"all":
                raise self._failure(f"made up the stream {name!r}")
        rows = np.array(found, np.int64).reshape(-1, 3)
        self.counts[rows[:, 0]] = rows[:, 1:]
        return rows[:, 0]

    def check_rejects(self) -> None:
        """Theta must also have written each bad record once. The peers just drop them."""
        if not self._is_theta:
            return
        reader, open_ends = self.follow("rejects", {"enable.partition.eof": True})
        rejects, deadline_s = 0, time.monotonic() + _STALL_S
        while open_ends and time.monotonic() < deadline_s:
            for message in reader.consume(10_000, 0.05):
                rejects += message.error() is None
                open_ends -= message.error() == KafkaError._PARTITION_EOF
        reader.close()
        if rejects != self.topic.bad:
            raise self._failure(f"rejected {rejects:,} records of {self.topic.bad:,} bad ones")

    def follow(self, suffix: str, settings: dict[str, object]) -> tuple[Consumer, int]:
        """A reader of one of the contender's topics from its start, and its partition count."""
        name, deadline_s = f"{self.group}.{suffix}", time.monotonic() + _STALL_S
        while name not in (topics := self.topic.admin.list_topics(timeout=TIMEOUT_S).topics):
            for process in self.processes:
                process.check()
            if time.monotonic() > deadline_s:
                raise self._failure(f"never made {name}")
            time.sleep(0.05)
        reader = Consumer(
            {"bootstrap.servers": self.topic.servers, "group.id": "bench", "log_level": 3}
            | {"enable.auto.commit": False, "fetch.queue.backoff.ms": 5}
            | {"isolation.level": "read_committed"}
            | settings
        )
        partitions = topics[name].partitions
        reader.assign([TopicPartition(name, index, OFFSET_BEGINNING) for index in partitions])
        return reader, len(partitions)

    def _compiling_s(self) -> float:
        return sum(process.compiling_s() for process in self.processes)

    def _reader(self) -> Consumer:
        if self._results is None:
            self._results, _ = self.follow("estimates", {})
        return self._results

    def _failure(self, what: str) -> BenchError:
        return BenchError(
            f"{self.contender.title} {what} (n0 and n1 are {self.counts.sum(axis=0)}, "
            f"of {self.topic.counts.sum(axis=0)})\n{' '.join(self._command)}\n"
            + "".join(process.last_words() for process in self.processes)
        )
