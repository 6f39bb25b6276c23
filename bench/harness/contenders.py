"""How each contender is started, and what its processes cost."""

import ctypes
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil
from confluent_kafka.admin import AdminClient

from bench.harness.registry import registry_url
from bench.harness.rows import Row
from bench.harness.topic import TIMEOUT_S, BenchError
from worker.local.broker.jars import KAFKA_VERSION, java

_PROJECT = Path(__file__).parents[2]
_JAVA_PEERS = _PROJECT / "bench" / "peers" / "java"
# The serial collector spends the least CPU, and a large young generation keeps it idle.
_JVM = ["-XX:+UseSerialGC", "-Xmn256m", "-Xmx3g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
# Compiler threads that came and went would take their CPU time with them.
_JVM += ["-XX:-UseDynamicNumberOfCompilerThreads"]
RELEASE = "8bc06ca"
THETA = [sys.executable, "-m", "worker"]


@dataclass(frozen=True)
class Contender:
    title: str
    # A module or a Java class.
    entry: str
    # Work done before anything is measured. The JVMs need the most.
    warm_up_cpu_s: float

    @property
    def is_theta(self) -> bool:
        return self.entry in ("worker", RELEASE)

    def command(
        self, servers: str, topic: str, group: str, row: Row, options: Sequence[str]
    ) -> list[str]:
        registry = registry_url() if row.has_registry else ""
        if self.is_theta:
            program = THETA if self.entry == "worker" else _released_theta()
            command = [*program, "run", "-b", servers, "-t", topic, "-g", group]
            command += [] if "--listen" in options else ["--listen", "127.0.0.1:0"]
            command += [f"--{name}={value}" for name, value in row.options.items()]
            return command + (["--schema-registry", registry] if registry else []) + [*options]
        job = {"servers": servers, "topic": topic, "group": group, "registry": registry}
        job |= {"format": row.format, "keyed": row.keyed, "timed": row.timed, "emit_ms": 1000}
        job["layout"] = row.layout
        if self.entry.startswith("bench."):
            return [sys.executable, "-m", self.entry, json.dumps(job)]
        properties = [f"-D{name}={value}" for name, value in job.items()]
        return [java(), *_JVM, *properties, *options, "-cp", _java_classpath(), self.entry]


CONTENDERS = {
    "theta": Contender("Theta", "worker", 0.5),
    "confluent": Contender("confluent-kafka loop", "bench.peers.confluent_loop", 0.5),
    "streams": Contender("Kafka Streams", "peers.Streams", 8),
    "java": Contender("Java loop", "peers.Loop", 3),
    "quix": Contender("Quix Streams", "bench.peers.quix", 0.5),
    "release": Contender("Theta's last release", RELEASE, 0.5),
}


@cache
def _released_theta() -> list[str]:
    """From its commit, into a folder that keeps its compiled kernels."""
    folder = Path(sys.prefix, "releases", RELEASE)
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", RELEASE, "worker"], cwd=_PROJECT)
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    start = f"import sys; sys.path.insert(0, {str(folder)!r}); import worker.__main__"
    return [sys.executable, "-c", start]


@cache
def _java_classpath() -> str:
    goals = ["compile", "dependency:copy-dependencies"]
    command = ["mvn", "-q", "-B", f"-Dkafka.version={KAFKA_VERSION}", *goals]
    built = subprocess.run(command, cwd=_JAVA_PEERS, capture_output=True, text=True)
    if built.returncode:
        raise BenchError(f"the Java peers did not build:\n{built.stdout}")
    return f"{_JAVA_PEERS}/target/classes:{_JAVA_PEERS}/target/dependency/*"


class Process:
    """A running contender, in a scratch directory of its own."""

    def __init__(self, command: Sequence[str]) -> None:
        self._directory = tempfile.TemporaryDirectory(prefix="theta-bench-")
        self._said: deque[str] = deque(maxlen=30)
        self._ready = threading.Event()
        self._ready_at_s = 0.0
        self.started_at_s = time.monotonic()
        self.child = psutil.Popen(
            ["env", f"PYTHONPATH={_PROJECT}", *command],
            cwd=self._directory.name,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for line in self.child.stdout:
            self._said.append(line)
            if "ready" in line.lower().replace("already", "") and not self._ready.is_set():
                self._ready_at_s = time.monotonic()
                self._ready.set()

    def seconds_to_ready(self) -> float:
        """Waits for Theta to say that it is ready, which may take a first compile."""
        while not self._ready.wait(0.1):
            self.check()
            if time.monotonic() > self.started_at_s + 300:
                raise BenchError(f"never ready\n{self.last_words()}")
        return self._ready_at_s - self.started_at_s

    def check(self) -> None:
        if self.child.poll() is not None:
            raise BenchError(f"ended with code {self.child.returncode}\n{self.last_words()}")

    def last_words(self) -> str:
        return "".join(self._said.copy())

    def cpu_s(self) -> float:
        """User and system time of all threads and processes, to the nanosecond."""
        total_s, clock = 0.0, ctypes.c_int()
        for process in self._family():
            ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(clock))
            ended = process.cpu_times()
            total_s += time.clock_gettime(clock.value) + ended.children_user + ended.children_system
        return total_s

    def compiling_s(self) -> float:
        """The part of that spent by a JVM's compiler threads, which is always warm-up."""
        total_ns = 0
        for thread in Path(f"/proc/{self.child.pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                if (thread / "comm").read_text().startswith(("C1 Compiler", "C2 Compiler")):
                    total_ns += int((thread / "schedstat").read_text().split()[0])
        return total_ns / 1e9

    def memory_mb(self) -> float:
        return sum(process.memory_info().rss for process in self._family()) / 1e6

    def peak_memory_mb(self) -> float:
        statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in self._family())
        return sum(int(text.partition("VmHWM:")[2].split()[0]) for text in statuses) * 1024 / 1e6

    def _family(self) -> list[psutil.Process]:
        self.check()
        return [self.child, *self.child.children(recursive=True)]

    def close(self) -> None:
        if self.child.poll() is None:
            for process in self._family():
                process.kill()
        self.child.wait()
        self._directory.cleanup()


def wait_until_shared(admin: AdminClient, group: str, processes: Sequence[Process]) -> None:
    """Waits until every one of Theta's workers has joined both groups and has input to count."""
    for process in processes:
        process.seconds_to_ready()
    groups = [group, f"{group}.estimator"]
    deadline_s = time.monotonic() + TIMEOUT_S
    while time.monotonic() < deadline_s:
        answers = admin.describe_consumer_groups(groups)
        counting, estimating = (answers[name].result(TIMEOUT_S) for name in groups)
        if all(
            each.state.name == "STABLE" and len(each.members) == len(processes)
            for each in (counting, estimating)
        ) and all(member.assignment.topic_partitions for member in counting.members):
            return
        time.sleep(0.2)
    raise BenchError("the workers never shared the work")
