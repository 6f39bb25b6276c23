"""Log lines on standard error."""

import logging
import time

from worker.kafka.supervisor import THREAD_PREFIX
from worker.terminal import printable


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        thread = record.threadName or ""
        monitor = f"{thread}: " if thread.startswith(THREAD_PREFIX) else ""
        return f"{moment} {record.levelname.lower()} {monitor}{printable(record.message)}"


def start_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    logging.getLogger().addHandler(handler)
    logging.getLogger("worker").setLevel(level.upper())
    # Its own level stays at INFO, above the lines that hold passwords.
    logging.getLogger("kafka").propagate = level == "debug"
