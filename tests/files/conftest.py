import json
import re
import shlex
from dataclasses import dataclass

import pytest
from click.testing import CliRunner

from worker.cli.main import theta
from worker.errors import ThetaError


def _not_json(constant):
    raise AssertionError(f"{constant} is not JSON")


@dataclass
class Ran:
    code: int
    stdout: str
    stderr: str

    @property
    def objects(self):
        assert self.code == 0, self.stderr
        lines = self.stdout.removesuffix("\n").split("\n")
        return [json.loads(line, parse_constant=_not_json) for line in lines]

    def of_type(self, kind):
        return [each for each in self.objects if each["type"] == kind]

    @property
    def estimates(self):
        return {each["stream"]: each for each in self.of_type("estimate")}

    @property
    def counts(self):
        return {name: (each["n1"], each["n0"]) for name, each in self.estimates.items()}

    @property
    def summary(self):
        return self.objects[-1]

    @property
    def refusal(self):
        assert (self.code, self.stdout) == (2, "")
        return self.stderr


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """`run(command, file, *options)`, in this process. `file` is a path, or the file's content."""
    scratch = tmp_path_factory.mktemp("files") / "data"

    def run(command, file, *options, stdin=None):
        if isinstance(file, str | bytes) and file != "-":
            scratch.write_bytes(file.encode() if isinstance(file, str) else file)
            file = scratch
        result = CliRunner().invoke(theta, [command, *map(str, (file, *options))], input=stdin)
        if isinstance(error := result.exception, ThetaError):
            return Ran(error.exit_code, result.stdout, result.stderr + str(error))
        if not isinstance(error, SystemExit | None):
            raise error
        return Ran(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture(scope="session")
def analyze(run):
    """`theta analyze --json`."""
    return lambda file, *options, **rest: run("analyze", file, "--json", *options, **rest)


@pytest.fixture
def small_parts(monkeypatch):
    """Small files then take the paths of large ones: many pieces, batches, runs and slices."""
    for name, size in {
        "read.source.PIECE_SIZE": 1500,
        "read.text.BATCH_CELLS": 4000,
        "counting._TAKE_ROWS": 16,
        "spool.RUN_ROWS": 128,
        "spool.SLICE_ROWS": 64,
        "spool.MARK_ROWS": 8,
    }.items():
        monkeypatch.setattr(f"worker.files.{name}", size)


@pytest.fixture(scope="session")
def advised():
    """The options that a message advises, each with its value, as a shell would pass them."""

    def options_in(message, option):
        values = re.findall(
            rf"(?:try|give|add|or|kinds:|(?<==\w)) {option} ('[^']*'|[^\s,;]+)", message
        )
        assert values, message
        return [(option, *shlex.split(value)) for value in values]

    return options_in
