"""The cache's own logic. A script stands in for Maven, which fetched the jars of every test."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from worker.local.broker.jars import NoBroker, classpath, java


@pytest.fixture
def install(tmp_path, monkeypatch):
    """`install(name, script)` puts a program on a PATH that holds nothing else."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)

    def write(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return write


def test_callers_at_the_same_time_share_one_whole_download(install, tmp_path):
    install("mvn", f"echo run >> {tmp_path}/runs; mkdir jars; sleep 0.3; touch jars/last.jar")
    with ThreadPoolExecutor() as pool:
        found = pool.map(lambda _: (Path(classpath()).parent / "last.jar").exists(), range(4))
        assert list(found) == [True] * 4
    assert (tmp_path / "runs").read_text() == "run\n"


def test_a_failed_download_gives_mavens_reason_and_keeps_nothing(install, tmp_path):
    install("mvn", "mkdir jars; echo '[ERROR] the mirror is down'; exit 1")
    with pytest.raises(NoBroker, match=r"could not fetch Kafka: the mirror is down$"):
        classpath()
    assert [path.name for path in (tmp_path / "cache" / "theta").iterdir()] == ["lock"]


def test_a_missing_maven_and_an_old_java_are_named(install):
    with pytest.raises(NoBroker, match=r"Maven \(mvn\) is not installed"):
        classpath()
    install("java", "echo 'openjdk version \"1.8.0_402\"' >&2")
    with pytest.raises(NoBroker, match="is not Java 17 or later"):
        java()
