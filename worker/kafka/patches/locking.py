"""Lets several clients share kafka-python's protocol classes. Private API, like private.py's.

The library completes those classes on first use, from whichever I/O thread gets there. Two threads
that do so at once can leave one kind of response unreadable for the life of the process.
"""

import threading
from collections.abc import Callable
from typing import Any

from kafka.protocol.api_message import VersionSubscriptable
from kafka.protocol.schemas import StructField

# Reentrant, since looking up a version calls itself.
_lock = threading.RLock()


def _one_at_a_time(method: Callable[..., Any]) -> Callable[..., Any]:
    def locked(*args: Any, **options: Any) -> Any:
        with _lock:
            return method(*args, **options)

    return locked


# It alters the schema while it compiles a decoder, and caches what another thread made of that.
_compile_decoder = _one_at_a_time(StructField.compiled_decode_from)
# Of a version's class made twice, it may keep one and register a weak reference to the other.
_class_for_version = _one_at_a_time(VersionSubscriptable.__getitem__)


def install() -> None:
    StructField.compiled_decode_from = _compile_decoder
    VersionSubscriptable.__getitem__ = _class_for_version
