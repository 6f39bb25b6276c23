"""A PostgreSQL server of the tests' own, on a socket in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.support.waiting import wait_until


def _programs():
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not any(found):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    return Path(next(filter(None, found))).resolve().parent


@contextmanager
def postgres():
    """Gives its connection string."""
    programs = _programs()
    with tempfile.TemporaryDirectory(prefix="theta-pg-") as folder:
        how = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            # The server refuses to run as root.
            shutil.chown(folder, "nobody")
            how["user"] = "nobody"
        initdb = [programs / "initdb", "--no-sync", "-A", "trust", "-U", "theta", "-E", "UTF8"]
        subprocess.run([*initdb, "--no-locale", "data"], check=True, **how)
        database = f"host={folder} user=theta dbname=postgres"

        def is_up():
            assert server.poll() is None, "PostgreSQL has stopped"
            return psycopg.pq.PGconn.ping(database.encode()) == psycopg.pq.Ping.OK

        serving = [programs / "postgres", "-D", "data", "-k", folder, "-h", "", "-F"]
        with subprocess.Popen(serving, **how) as server:
            try:
                wait_until(is_up)
                yield database
            finally:
                server.terminate()
