import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# The commit of each released format.
RELEASES = {1: "8bc06ca"}


@pytest.fixture(scope="session", params=RELEASES.values(), ids=[f"format {n}" for n in RELEASES])
def released(request, tmp_path_factory):
    """The program of a release, installed from its commit beside today's libraries."""
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installed")
    archive = subprocess.check_output(["git", "archive", request.param], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
    uv = shutil.which("uv", path=Path(sys.executable).parent)
    install = [uv, "pip", "install", "-q", "--no-deps", "-p", sys.executable, "--target", target]
    subprocess.run([*install, source], check=True)
    start = f"import sys; sys.path.insert(0, {str(target)!r}); import worker.__main__"
    return sys.executable, "-c", start
