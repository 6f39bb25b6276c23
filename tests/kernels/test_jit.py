"""A kernel runs wherever its compiled code can or cannot be kept."""

import os
import subprocess
import sys
from pathlib import Path

import worker

PROGRAM = """
from worker.kernels.jit import kernel

@kernel()
def times(x):
    return {factor} * x

@kernel()
def plus(x):
    return 1 + x

{before}
print(plus(times(20)), sum(times.stats.cache_hits.values()))
"""
# Room for the index, and not for the code: the worst moment for a disk to fill up.
FILL_THE_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"


def run(folder, factor=2, before="", **variables):
    (folder / "program.py").write_text(PROGRAM.format(factor=factor, before=before))
    inherited = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    variables["PYTHONPATH"] = str(Path(worker.__file__).parents[1])
    ended = subprocess.run(
        [sys.executable, "-B", folder / "program.py"],
        env=inherited | variables,
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr
    return ended.stdout.strip(), ended.stderr.splitlines()


def test_with_a_read_only_install_and_home_it_compiles_and_says_so_once(tmp_path):
    # A file where each folder would be stops root too, as permissions would not.
    (blocked := tmp_path / "__pycache__").touch()
    answer, [warning] = run(tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert answer == "41 0" and "NUMBA_CACHE_DIR" in warning


def test_a_full_disk_neither_stops_it_nor_brings_back_older_code(tmp_path):
    assert run(tmp_path) == ("41 0", [])
    answer, [warning] = run(tmp_path, 3, FILL_THE_DISK)
    assert answer == "61 0" and "NUMBA_CACHE_DIR" in warning
    assert run(tmp_path, 3, FILL_THE_DISK)[0] == "61 0"
