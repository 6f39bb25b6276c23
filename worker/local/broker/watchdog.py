"""A process that clears a broker away when its owner dies, even by SIGKILL.

It waits on a pipe that only the owner holds, which the system closes however the owner ends.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal


@contextmanager
def watchdog(kind: Literal["storage", "container"], name: str) -> Iterator[int]:
    """Gives the watchdog's process group. With "storage", it also kills all who join that group.

    The group is not the terminal's, so Ctrl-C reaches the owner alone, which stops in order.
    """
    command = [sys.executable, "-P", __file__, kind, name]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0
    ) as process:
        try:
            yield process.pid
        finally:
            process.kill()


def _clear_storage(directory: str) -> None:
    group = os.getpgrp()
    if os.fork():
        return
    os.setsid()
    try:
        os.killpg(group, signal.SIGKILL)
        time.sleep(0.5)  # A dying broker may still finish a write.
    finally:
        shutil.rmtree(directory)


def _clear_container(name: str) -> None:
    from testcontainers.core.docker_client import DockerClient

    DockerClient().client.api.remove_container(name, v=True, force=True)


if __name__ == "__main__":
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    sys.stdin.read()
    {"storage": _clear_storage, "container": _clear_container}[sys.argv[1]](sys.argv[2])
