"""The broker that a benchmark runs on."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import click

from bench.harness.report import hardware
from bench.harness.topic import BenchError
from worker.errors import ThetaError
from worker.local.broker import local_broker

# Deleted topics give their disk space back at once.
_SETTINGS = {"log.segment.delete.delay.ms": "0", "log.initial.task.delay.ms": "0"}


@contextmanager
def running_on(servers: str | None) -> Iterator[str]:
    """`servers`, or else a new broker's. A benchmark's failure becomes a message."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The live feed and the reader of results share this interpreter.
    sys.setswitchinterval(0.001)
    try:
        with ExitStack() as stack:
            # The local broker gives up its optimising compiler for a quick start; this needs it.
            with patch.dict(os.environ, _JAVA_OPTIONS="-XX:TieredStopAtLevel=4 -Xms768m"):
                servers = servers or stack.enter_context(local_broker(settings=_SETTINGS)).servers
            hardware()
            yield servers
    except (BenchError, ThetaError) as error:
        raise click.ClickException(str(error)) from None
