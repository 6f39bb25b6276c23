"""Apache Kafka's jars, fetched once with Maven into the user's cache."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from worker.errors import ThetaError

KAFKA_VERSION = "4.1.1"
MIN_JAVA_VERSION = 17
FETCH_TIMEOUT_S = 900
_COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>theta</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{version}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""


class NoBroker(ThetaError):
    """This machine lacks what a local broker needs."""


def java() -> str:
    """The path of a Java that can run the broker."""
    home = os.environ.get("JAVA_HOME")
    path = shutil.which("java", path=Path(home, "bin") if home else None)
    if path is None:
        raise NoBroker(f"JAVA_HOME ({home}) has no bin/java" if home else "Java is not installed")
    answer = subprocess.run([path, "-version"], capture_output=True, text=True, timeout=60)
    version = re.search(r'version "(\d+)', answer.stderr)
    if version is None or int(version[1]) < MIN_JAVA_VERSION:
        raise NoBroker(f"{path} is not Java {MIN_JAVA_VERSION} or later")
    return path


def classpath(version: str = KAFKA_VERSION) -> str:
    """The broker's and the Java client's classes. The first call downloads them."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "theta").absolute()
    jars = cache / f"kafka-{version}"
    if not jars.is_dir():
        try:
            _fetch(version, jars)
        except OSError as error:
            raise NoBroker(f"Kafka could not be fetched into {cache}: {error}") from None
    return str(jars / "*")


def _fetch(version: str, jars: Path) -> None:
    import fcntl  # Not on Windows, where Docker runs the broker.

    maven = shutil.which("mvn")
    if maven is None:
        raise NoBroker("Maven (mvn) is not installed")
    jars.parent.mkdir(parents=True, exist_ok=True)
    with (jars.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if jars.is_dir():
            return
        # Renamed when whole, so that an interrupted fetch is never taken for a finished one.
        with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
            _run_maven(maven, version, Path(scratch))
            Path(scratch, "jars").rename(jars)


def _run_maven(maven: str, version: str, scratch: Path) -> None:
    from rich.console import Console

    (scratch / "pom.xml").write_text(_POM.format(version=version))
    command = [maven, "-B", "-C", _COPY_GOAL, "-DoutputDirectory=jars", "-DincludeScope=runtime"]
    print(f"Fetching Apache Kafka {version} into {scratch.parent}, once", file=sys.stderr)
    errors, files = [], 0
    with (
        Console(stderr=True).status("Asking Maven") as progress,
        subprocess.Popen(
            command,
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process,
    ):
        deadline = threading.Timer(FETCH_TIMEOUT_S, process.kill)
        deadline.start()
        try:
            for line in process.stdout or ():
                if download := re.search(r"Downloaded from .*/([\w.-]+)", line):
                    files += 1
                    progress.update(f"{files} files so far: {download[1]}")
                elif "[ERROR]" in line:
                    errors.append(line.partition("[ERROR]")[2].strip())
        except BaseException:
            process.kill()
            raise
        finally:
            deadline.cancel()
    if process.returncode:
        cause = errors[0] if errors else f"it ended with code {process.returncode}"
        raise NoBroker(f"Maven could not fetch Kafka: {cause}")
