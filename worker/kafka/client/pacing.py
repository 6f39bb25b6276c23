"""Sizes fetches and commits to what the link, or a quota, carries in about a second.

Sizes start small and multiply with each quick transfer, so a fast link is at full size in a moment.
"""

from math import inf

_TARGET_S = 1.0
# A transfer that is only a little over its target says more about a busy machine than the link.
_SLOW_S = 2 * _TARGET_S

# A broker sends a whole batch whatever the limit, and those can be 1 MB.
_LEAST_FETCH_BYTES, _FIRST_FETCH_BYTES = 1 << 20, 4 << 20
_FETCH_STEP = 4
LARGE_PARTITION_FETCH_BYTES = 4 << 20
_LARGE_RECORD_BYTES, _LARGE_BATCH_BYTES = 32, 1024

_LEAST_COMMIT_BYTES, _FIRST_COMMIT_BYTES, _MOST_COMMIT_BYTES = 64 << 10, 1 << 20, 16 << 20
# A quota lets ten seconds' worth through at full speed, so a quick commit proves little.
_MOST_COMMIT_RISE = 2
# One stumble of a broker must not pass for a link that carries nothing.
_MOST_COMMIT_FALL = 16
# A smaller commit's time is all round trips.
_MEASURABLE_BYTES = 32 << 10
_REQUEST_BYTES = 1 << 20
_QUOTA_MEMORY_S = 300.0
# How many times as long as expected a transaction may take.
_TIMEOUT_MARGIN = 3


def partition_fetch_bytes(size_bytes: int, records: int, batches: int) -> int | None:
    """How much to ask of each partition after such an answer. None if it is too small to tell.

    Each fetch costs some Python, which a larger one spreads over more records. Where records or
    batches are tiny, the usual size holds plenty, and a larger one only leaves the cache.
    """
    if size_bytes < _LEAST_FETCH_BYTES // 2:
        return None
    is_bulky = size_bytes >= max(records * _LARGE_RECORD_BYTES, batches * _LARGE_BATCH_BYTES)
    return LARGE_PARTITION_FETCH_BYTES if is_bulky else _LEAST_FETCH_BYTES


class FetchPace:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self.limit_bytes = min(_FIRST_FETCH_BYTES, most_bytes)

    def note_answer(self, size_bytes: int, took_s: float, wait_s: float, throttled: bool) -> None:
        """`wait_s` is how long the broker may have held the fetch for lack of records."""
        carried_bytes = size_bytes / took_s * _TARGET_S
        limit_bytes: float = self.limit_bytes
        if throttled:
            # The broker sends nothing unless the whole answer fits in what is left of the quota.
            limit_bytes /= _FETCH_STEP
        elif took_s > wait_s + _SLOW_S:
            limit_bytes = carried_bytes
        else:
            limit_bytes = max(limit_bytes, min(carried_bytes, size_bytes * _FETCH_STEP))
        self.limit_bytes = int(min(max(limit_bytes, _LEAST_FETCH_BYTES), self._most_bytes))


class CommitPace:
    """One stage's. It outlives a failure, so that the next try is smaller or has more time."""

    def __init__(self) -> None:
        self._bytes_per_s = _FIRST_COMMIT_BYTES / _TARGET_S
        self._throttle_s, self._throttled_at_s = 0.0, -inf

    @property
    def budget_bytes(self) -> int:
        """How much a commit should hold of what can be split."""
        return max(int(self._bytes_per_s * _TARGET_S), _LEAST_COMMIT_BYTES)

    def needed_timeout_s(self, size_bytes: int, now_s: float) -> float:
        # Clients that share a quota can use it up, and have the smallest commit throttled.
        throttle_s = self._throttle_s if self._is_under_quota(now_s) else 0.0
        return _TIMEOUT_MARGIN * (size_bytes / self._bytes_per_s + throttle_s)

    def note_throttle(self, throttle_s: float, now_s: float) -> None:
        longest_s = self._throttle_s if self._is_under_quota(now_s) else 0.0
        self._throttle_s, self._throttled_at_s = max(longest_s, throttle_s), now_s

    def note_delivery(self, size_bytes: int, took_s: float, throttled: bool, now_s: float) -> None:
        """`took_s` runs to the end of any throttle."""
        measured = size_bytes / took_s
        if throttled or took_s > _SLOW_S:
            if size_bytes >= _MEASURABLE_BYTES:
                self._move_towards(measured)
        elif size_bytes >= self.budget_bytes / 8 and not self._is_under_quota(now_s):
            self._move_towards(max(self._bytes_per_s, measured))

    def note_failure(self, size_bytes: int, arrived_bytes: int, took_s: float) -> None:
        """Not all arrived, so the link carried less than one more request's worth, or nothing."""
        if size_bytes >= _MEASURABLE_BYTES and took_s > _TARGET_S:
            at_most_bytes = min(size_bytes, arrived_bytes + _REQUEST_BYTES)
            self._move_towards(min(self._bytes_per_s, at_most_bytes / took_s) / 2)

    def _move_towards(self, bytes_per_s: float) -> None:
        least = self._bytes_per_s / _MOST_COMMIT_FALL
        most = min(self._bytes_per_s * _MOST_COMMIT_RISE, _MOST_COMMIT_BYTES / _TARGET_S)
        self._bytes_per_s = min(max(bytes_per_s, least), most)

    def _is_under_quota(self, now_s: float) -> bool:
        return now_s < self._throttled_at_s + _QUOTA_MEMORY_S
