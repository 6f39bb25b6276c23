"""Apache Kafka on the local Java, with temporary storage, on loopback only."""

import base64
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from worker.errors import ThetaError
from worker.local.broker.jars import KAFKA_VERSION, NoBroker, classpath, java
from worker.local.broker.watchdog import watchdog
from worker.local.ports import LOOPBACK, free_ports, require_free

Settings = Mapping[str, object]
START_TIMEOUT_S = 180
STOP_TIMEOUT_S = 60
STARTED = "Kafka Server started"
# Before this, KRaft was a preview with no transactions.
_FIRST_MAJOR_ON_KRAFT = 3
_KRAFT_ONLY = (
    "process.roles",
    "node.id",
    "controller.listener.names",
    "controller.quorum.voters",
)
# A quick start and a small footprint. No JMX port is opened, and no file outside the storage.
_JAVA_OPTIONS = (
    *("-Xms64m", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"),
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
)


def base_settings(nodes: int) -> dict[str, object]:
    """Where a local broker differs from Kafka's defaults, in a container or not."""
    return {
        "process.roles": "broker,controller",
        "controller.listener.names": "CONTROLLER",
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT",
        "group.initial.rebalance.delay.ms": 0,
        "offsets.topic.num.partitions": nodes,
        "transaction.state.log.num.partitions": nodes,
        "default.replication.factor": nodes,
        "offsets.topic.replication.factor": nodes,
        "transaction.state.log.replication.factor": nodes,
        "transaction.state.log.min.isr": min(nodes, 2),
        "min.insync.replicas": min(nodes, 2),
        "log.cleaner.dedupe.buffer.size": 16 << 20,
    }


def spelled(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


class Cluster:
    """Runs while entered. Nodes are numbered from 0, and each is a broker and a controller.

    `settings` override any of the broker's, for all nodes or as a function of the node, and are
    read again at each start of a node. The controller's listener is added to `listeners`. `ports`
    are known before the start. A `version` before 3 gets one ZooKeeper in place of controllers.
    `plugins` are jars or folders of classes for the settings to name.
    """

    def __init__(
        self,
        nodes: int = 1,
        settings: Settings | Callable[[int], Settings] | None = None,
        ports: Sequence[int] = (),
        version: str = KAFKA_VERSION,
        plugins: Sequence[Path] = (),
    ) -> None:
        self.nodes = range(nodes)
        spare = [port for port in free_ports(2 * nodes + len(ports)) if port not in ports]
        self.ports = list(ports) or spare[nodes : 2 * nodes]
        self.servers = ",".join(f"{LOOPBACK}:{port}" for port in self.ports)
        self._controller_ports = spare[:nodes]
        self._settings = settings if callable(settings) else lambda node: settings or {}
        self._version, self._plugins = version, plugins
        self._uses_zookeeper = int(version.partition(".")[0]) < _FIRST_MAJOR_ON_KRAFT
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        if os.name != "posix":
            raise NoBroker("Theta runs Kafka on the local Java only under Linux and macOS")
        for port in self.ports:
            require_free(port)
        self._java = [java(), *_JAVA_OPTIONS, "-cp"]
        self._java.append(os.pathsep.join([classpath(self._version), *map(str, self._plugins)]))
        with ExitStack() as stack:
            self._home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="theta-")))
            self._process_group = stack.enter_context(watchdog("storage", str(self._home)))
            stack.callback(self.kill, *self.nodes)
            if self._uses_zookeeper:
                zookeeper = stack.enter_context(self._start_zookeeper())
                stack.callback(zookeeper.kill)
            else:
                self._format()
            self.start(*self.nodes)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def start(self, *nodes: int) -> None:
        """Returns once they serve, which needs a majority of the cluster to be up."""
        earlier_starts = [self._start_count(node) for node in nodes]
        for node in nodes:
            if self.running(node):
                raise ValueError(f"node {node} is already running")
            self._launch(node, "kafka.Kafka", self._write_settings(node))
        deadline_s = time.monotonic() + START_TIMEOUT_S
        for node, earlier in zip(nodes, earlier_starts, strict=True):
            while self._start_count(node) == earlier:
                if not self.running(node) or time.monotonic() > deadline_s:
                    raise self._failure(node)
                time.sleep(0.1)

    def stop(self, node: int) -> None:
        """A controlled shutdown, which a broker that has lost its quorum may never finish."""
        self._processes[node].terminate()
        try:
            self._processes[node].wait(STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self.kill(node)

    def kill(self, *nodes: int) -> None:
        for node in filter(self.running, nodes):
            self._processes[node].kill()
            self._processes[node].wait()

    def running(self, node: int) -> bool:
        return node in self._processes and self._processes[node].poll() is None

    def pid(self, node: int) -> int:
        return self._processes[node].pid

    def log_directory(self, node: int) -> Path:
        """Kafka's `log.dirs`: a folder of segments for each partition."""
        return self._home / f"{node}-data"

    def output_file(self, node: int) -> Path:
        """What the node has printed, over all its starts."""
        return self._home / f"{node}.out"

    def _format(self) -> None:
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        for node in self.nodes:
            tool, file = "kafka.tools.StorageTool", self._write_settings(node)
            self._launch(node, tool, "format", f"--cluster-id={cluster_id}", "--config", file)
        for node in self.nodes:
            if self._processes[node].wait(START_TIMEOUT_S):
                raise self._failure(node)

    def _start_zookeeper(self) -> subprocess.Popen[bytes]:
        """It takes the first controller's port. Brokers wait for it by themselves."""
        file = self._home / "zookeeper.properties"
        settings = {
            "dataDir": self._home / "zookeeper-data",
            "clientPortAddress": LOOPBACK,
            "clientPort": self._controller_ports[0],
            "admin.enableServer": False,
        }
        _write_properties(file, settings)
        server = "org.apache.zookeeper.server.ZooKeeperServerMain"
        return self._run_java(self._home / "zookeeper.out", server, file)

    def _write_settings(self, node: int) -> Path:
        controllers = [f"{LOOPBACK}:{port}" for port in self._controller_ports]
        settings = base_settings(len(self.nodes)) | {
            "node.id": node,
            "log.dirs": self.log_directory(node),
            "listeners": f"PLAINTEXT://{LOOPBACK}:{self.ports[node]}",
            "controller.quorum.voters": ",".join(f"{n}@{controllers[n]}" for n in self.nodes),
            **self._settings(node),
        }
        settings.setdefault("advertised.listeners", settings["listeners"])
        if self._uses_zookeeper:
            settings = {key: value for key, value in settings.items() if key not in _KRAFT_ONLY}
            settings["broker.id"], settings["zookeeper.connect"] = node, controllers[0]
            settings.setdefault("zookeeper.connection.timeout.ms", START_TIMEOUT_S * 1000)
        else:
            settings["listeners"] = f"{settings['listeners']},CONTROLLER://{controllers[node]}"
        file = self._home / f"{node}.properties"
        _write_properties(file, settings)
        return file

    def _launch(self, node: int, *arguments: str | Path) -> None:
        self._processes[node] = self._run_java(self.output_file(node), *arguments)

    def _run_java(self, output_file: Path, *arguments: str | Path) -> subprocess.Popen[bytes]:
        with output_file.open("ab") as output:
            return subprocess.Popen(
                [*self._java, f"-Djava.io.tmpdir={self._home}", *arguments],
                cwd=self._home,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=self._process_group,
            )

    def _start_count(self, node: int) -> int:
        line = f"[KafkaServer id={node}] started" if self._uses_zookeeper else STARTED
        return self._output(node).count(line)

    def _output(self, node: int) -> str:
        file = self.output_file(node)
        return file.read_text(errors="replace") if file.exists() else ""

    def _failure(self, node: int) -> ThetaError:
        lines = self._output(node).strip().splitlines() or ["it printed nothing"]
        causes = [line for line in lines if "Exception" in line and not line.startswith("\t")]
        return ThetaError(f"the local broker did not start: {(causes or lines)[-1]}")


def _write_properties(file: Path, settings: Settings) -> None:
    lines = (f"{key}={_escaped(spelled(value))}\n" for key, value in settings.items())
    file.write_text("".join(lines), encoding="ascii")


def _escaped(text: str) -> str:
    """As Java reads a properties file: ASCII, with UTF-16 escapes."""
    return "".join(
        char
        if " " <= char <= "~" and char != "\\"
        else "\\u" + char.encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")
        for char in text
    )
