"""The shipped files before their validators. None of this needs a Docker engine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from worker.cli import run, sample
from worker.config.options import read_settings
from worker.config.watch_settings import WatchSettings

ROOT = Path(__file__).parents[2]
TOOLS = Path(sys.executable).parent


def load(name):
    return yaml.safe_load((ROOT / name).read_text(encoding="utf-8"))


def passes(*command, **options):
    result = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "command",
    [
        "promtool check config deploy/prometheus/prometheus.yml",
        "promtool test rules deploy/prometheus/rules.test.yml",
        "amtool check-config deploy/alertmanager/alertmanager.yml",
    ],
)
def test_the_monitoring_files_pass(program, command):
    name, *arguments = command.split()
    passes(program(name), *arguments)


def test_the_dockerfile_passes_hadolint():
    passes(TOOLS / "hadolint", "deploy/Dockerfile")


def test_the_compose_file_fits_its_schema():
    schema = "--builtin-schema=vendor.compose-spec"
    passes(TOOLS / "check-jsonschema", schema, "docker-compose.yml")


def test_the_manifests_fit_their_schemas():
    names = load("deploy/kubernetes/kustomization.yaml")["resources"]
    files = [f"deploy/kubernetes/{name}" for name in names]
    assert passes(TOOLS / "kubernetes-validate", "--strict", *files).count("passed") == len(names)


def test_compose_pins_its_images_keeps_to_loopback_and_mounts_files_that_exist():
    for service in load("docker-compose.yml")["services"].values():
        assert "build" in service or service["image"].partition(":")[2].count(".") == 2
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        assert all((ROOT / mount.split(":")[0]).exists() for mount in service.get("volumes", []))


def test_the_shipped_settings_are_ones_that_theta_takes(monkeypatch):
    services = load("docker-compose.yml")["services"]
    [generator] = load("deploy/kubernetes/kustomization.yaml")["configMapGenerator"]
    literals = dict(literal.split("=") for literal in generator["literals"])
    for settings in (services["worker"]["environment"], literals):
        assert set(settings) <= {parameter.envvar for parameter in run.command.params}
        with monkeypatch.context() as patch:
            for name, value in settings.items():
                patch.setenv(name, value)
            given = run.command.make_context("run", []).params["window"]
        windows = read_settings(WatchSettings, {"window": given}).windows
        assert [window.name for window in windows] == settings["THETA_WINDOW"].split()
    feed = sample.command.make_context("sample", services["feed"]["command"].split()[1:])
    assert feed.params["topic"] == services["worker"]["environment"]["THETA_TOPIC"]


def test_the_entrypoint_loads_built_kernels_on_another_cpu(tmp_path):
    """With a small kernel in place of theta's, whose compiling would double this suite's time."""
    image = tmp_path / "image"
    (image / "bin").mkdir(parents=True)
    shutil.copy(ROOT / "deploy/entrypoint.sh", image)
    (image / "probe.py").write_text(
        "import os, llvmlite.binding as llvm\n"
        "llvm.get_host_cpu_name = lambda: os.environ['HOST_CPU']\n"
        "from worker.kernels.jit import kernel\n"
        "@kernel()\n"
        "def double(x): return 2 * x\n"
        "print(double(21), sum(double.stats.cache_hits.values()), double.stats.cache_path)\n"
    )
    (image / "bin/python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "{image}/probe.py"\n')
    (image / "bin/python").chmod(0o755)
    start = ("sh", image / "entrypoint.sh")
    built = passes(*start, "--compile-kernels", env=os.environ | {"HOST_CPU": "skylake"})
    elsewhere = {"HOST_CPU": "znver2", "NUMBA_CACHE_DIR": str(tmp_path / "writable")}
    assert built.startswith(f"42 0 {image / 'kernels'}")
    assert passes(*start, env=os.environ | elsewhere).startswith(f"42 1 {tmp_path / 'writable'}")
