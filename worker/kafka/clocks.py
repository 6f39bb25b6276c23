"""The worker's two clocks, both in milliseconds since 1970."""

import time

_START_MS = time.time_ns() // 1_000_000 - time.monotonic_ns() // 1_000_000


def wall_ms() -> int:
    """For telling the present from the future. It may step either way."""
    return time.time_ns() // 1_000_000


def steady_ms() -> int:
    """For how long something has taken: the wall clock at the start, run on without steps."""
    return _START_MS + time.monotonic_ns() // 1_000_000
