"""The broker that a benchmark starts when it is given none."""

import os
from contextlib import ExitStack
from unittest.mock import patch

from worker.local.broker import local_broker

# Deleted topics give their disk space back at once.
_SETTINGS = {"log.segment.delete.delay.ms": "0", "log.initial.task.delay.ms": "0"}


def start_broker(stack: ExitStack) -> str:
    # The local broker gives up its optimising compiler for a quick start; here it needs the speed.
    with patch.dict(os.environ, _JAVA_OPTIONS="-XX:TieredStopAtLevel=4 -Xms768m"):
        return stack.enter_context(local_broker(settings=_SETTINGS)).servers
