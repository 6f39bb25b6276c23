"""Lets several clients share kafka-python's protocol classes.

The library completes those classes on first use, from whichever I/O thread gets there. Two threads
that do so at once can leave one kind of response unreadable for the life of the process.
"""

import threading
from collections.abc import Callable
from typing import Any

from kafka.protocol.api_message import VersionSubscriptable
from kafka.protocol.schemas import StructField

from worker.kafka.patches.targets import Targets

TARGETS: Targets = {StructField: "compiled_decode_from", VersionSubscriptable: "__getitem__"}

# Reentrant, since looking up a version calls itself.
_lock = threading.RLock()


def _one_at_a_time(method: Callable[..., Any]) -> Callable[..., Any]:
    def locked(*args: Any, **options: Any) -> Any:
        with _lock:
            return method(*args, **options)

    return locked


def install() -> None:
    # It alters the schema while it compiles a decoder, and caches what another thread made of that.
    StructField.compiled_decode_from = _one_at_a_time(StructField.compiled_decode_from)
    # Of a version's class made twice, it may keep one and register a weak reference to the other.
    VersionSubscriptable.__getitem__ = _one_at_a_time(VersionSubscriptable.__getitem__)
