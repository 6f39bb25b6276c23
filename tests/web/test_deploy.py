"""The shipped files before their validators. None of this needs a Docker engine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from worker.cli.commands import run, sample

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


def started(config, monkeypatch):
    requests = []
    monkeypatch.setattr(run.command, "_together", requests.extend)
    arguments = ["--config", str(ROOT / config), "--properties-file", os.devnull]
    run.command.main(arguments, standalone_mode=False)
    return [request.monitor for request in requests]


def test_compose_mounts_a_config_file_that_watches_its_feed(monkeypatch):
    services = load("docker-compose.yml")["services"]
    source, target, _ = services["worker"]["volumes"][0].split(":")
    config = services["worker"]["command"].split()[-1].replace(target, source, 1)
    [monitor] = started(config, monkeypatch)
    feed = sample.command.make_context("sample", services["feed"]["command"].split()[1:])
    assert monitor.topic == feed.params["topic"]


def test_the_manifests_mount_a_config_file_that_keeps_the_released_group(monkeypatch):
    [generator] = load("deploy/kubernetes/kustomization.yaml")["configMapGenerator"]
    pod = load("deploy/kubernetes/deployment.yaml")["spec"]["template"]["spec"]
    [worker], [name] = pod["containers"], generator["files"]
    [volume] = [each for each in pod["volumes"] if "configMap" in each]
    [mount] = [each for each in worker["volumeMounts"] if each["name"] == volume["name"]]
    assert volume["configMap"]["name"] == generator["name"]
    assert worker["args"] == ["run", "--config", f"{mount['mountPath']}/{name}"]
    [monitor] = started(f"deploy/kubernetes/{name}", monkeypatch)
    assert monitor.group == "theta.observations"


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
