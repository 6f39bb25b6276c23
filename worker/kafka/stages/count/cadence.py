"""When the count stage commits, and how long it lets records gather between fetches.

A commit or a fetch costs about the same for one record as for thousands, and every shard merges a
block from every worker. So both are as rare as estimates and alerts allow.
"""

import time

# A word that partitions are idle, or a commit that lets held ones go on.
_PROMPT_S = 0.25
# Where a partition holds the clock back, ticks wait for two commits and not for one.
_UNEVEN_S, _ABREAST_S = 0.5, 1.0
_SHORTEST_GATHER_S = 0.05
# Half of what a fetch brings of one partition, so that gathering builds no backlog.
_GATHER_BYTES = 512 << 10


class Cadence:
    def __init__(self, emit_every_s: float, is_hurried: bool) -> None:
        self._longest_s = min(emit_every_s, _ABREAST_S)
        self._is_hurried = is_hurried
        self._committed_at_s = 0.0
        self._live_s, self._gather_s = _PROMPT_S, _SHORTEST_GATHER_S
        self.fetched_bytes = 0

    def note_commit(self, are_abreast: bool) -> None:
        now_s = time.monotonic()
        bytes_per_s = max(self.fetched_bytes, 1) / max(now_s - self._committed_at_s, 1e-3)
        self._committed_at_s, self.fetched_bytes = now_s, 0
        if not self._is_hurried:
            self._live_s = _ABREAST_S if are_abreast else _UNEVEN_S
            # Only a fetch shows that a partition is still empty.
            longest_s = _ABREAST_S if are_abreast else _PROMPT_S
            self._gather_s = min(max(_GATHER_BYTES / bytes_per_s, _SHORTEST_GATHER_S), longest_s)

    def wait_s(self, has_records: bool, is_caught_up: bool) -> float:
        """Until there is a commit due, if there is news."""
        every_s = _PROMPT_S
        if has_records:
            every_s = min(self._longest_s, self._live_s) if is_caught_up else self._longest_s
        return max(self._committed_at_s + every_s - time.monotonic(), 0.0)

    def gather_s(self) -> float:
        return min(self._gather_s, self.wait_s(has_records=True, is_caught_up=True))
