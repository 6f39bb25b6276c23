"""The event time that one partition has reached, judged from its latest records.

The greatest time would not do: one stray record dated today would make a month of backlog late.
So a leap in time is believed once most of the latest records have made it, or as far as time has
really passed since the partition last moved.
"""

from collections import Counter

import numpy as np

from worker.config.time.durations import MINUTE_MS, SECOND_MS
from worker.engine.tallies import NEVER_MS
from worker.kernels.arrays import Bytes, Ints
from worker.kernels.byte_access import read_only
from worker.kernels.jit import kernel
from worker.shards.watermarks import MAX_LEAD_MS, PERIODS_KEPT

_LATEST_RECORDS = 255
# Fewer may all be strays, so none of their ticks is closed. They are tried when the input pauses.
_FEWEST_RECORDS = 8
# A gap is a leap if it is longer than this, and than this many times the longest usual one.
_LEAST_LEAP_MS, _LEAP_GAPS = MINUTE_MS, 4
_PACE_SHOWN_IN_MS = 3 * SECOND_MS


class PartitionTime:
    def __init__(self, steady_ms: int) -> None:
        self.reached_ms = NEVER_MS
        self.keeps_pace = False
        # Of the records since the last `settle`.
        self._greatest_ms = NEVER_MS
        self._periods: Counter[int] = Counter()
        self._latest_ms = np.empty(0, np.int64)
        self._moved_at_ms = steady_ms
        self._pace_from = NEVER_MS, steady_ms

    def observe(self, times_ms: Ints, verdicts: Bytes, now_ms: int) -> bool:
        """Take records in order. Says whether any was counted, with a time that tells something."""
        times_ms, limit_ms = read_only(times_ms, np.int64), now_ms + MAX_LEAD_MS
        latest_ms, periods = np.empty(_LATEST_RECORDS, np.int64), np.zeros((PERIODS_KEPT, 2), int)
        count, greatest_ms = _survey(times_ms, verdicts, limit_ms, latest_ms, periods)
        if not count:
            return False
        self._greatest_ms = max(self._greatest_ms, greatest_ms)
        self._latest_ms = np.concatenate([self._latest_ms, latest_ms[-count:]])[-_LATEST_RECORDS:]
        if periods[0, 1]:
            self._periods.update({start_ms: n for start_ms, n in periods.tolist() if n})
        return True

    def settle(self, steady_ms: int, now_ms: int) -> tuple[int | None, tuple[tuple[int, int], ...]]:
        """Bring `reached_ms` up to date. Gives a Report's `due_ms` and `periods`."""
        if self._greatest_ms == NEVER_MS:
            return None, ()
        reached_ms = self._believed_ms(steady_ms - self._moved_at_ms)
        if reached_ms != self.reached_ms:
            self.reached_ms, self._moved_at_ms = reached_ms, steady_ms
            self._note_pace(steady_ms)
        due_ms = self._greatest_ms if self._greatest_ms > now_ms else None
        periods = tuple(sorted(self._periods.items())[-PERIODS_KEPT:])
        self._greatest_ms, self._periods = NEVER_MS, Counter()
        return due_ms, periods

    def _believed_ms(self, passed_ms: int) -> int:
        times_ms = np.sort(self._latest_ms)
        if len(times_ms) < _FEWEST_RECORDS:
            return int(times_ms[0])
        if times_ms[-1] - times_ms[0] <= _LEAST_LEAP_MS:
            return int(times_ms[-1])
        gaps_ms, middle = np.diff(times_ms), (len(times_ms) - 1) // 2
        # The oldest tenth may be strays of the other kind.
        usual_gap_ms = gaps_ms[len(times_ms) // 10 : middle].max()
        leap_ms = max(_LEAST_LEAP_MS + passed_ms, _LEAP_GAPS * usual_gap_ms)
        believed = max(middle, int(times_ms.searchsorted(self.reached_ms, "right")) - 1)
        leaps = np.flatnonzero(gaps_ms[believed:] > leap_ms)
        return int(times_ms[believed + leaps[0] if len(leaps) else -1])

    def _note_pace(self, steady_ms: int) -> None:
        from_ms, from_steady_ms = self._pace_from
        moved_ms, passed_ms = self.reached_ms - from_ms, steady_ms - from_steady_ms
        if abs(moved_ms - passed_ms) > max(passed_ms // 2, SECOND_MS):
            self._pace_from, passed_ms = (self.reached_ms, steady_ms), 0
        self.keeps_pace = passed_ms >= _PACE_SHOWN_IN_MS


@kernel()
def _survey(
    times_ms: Ints, verdicts: Bytes, limit_ms: int, latest_ms: Ints, periods: Ints
) -> tuple[int, int]:
    """Of the counted records up to `limit_ms`: fills `latest_ms` from its end, and gives how many
    are in it and the greatest time. Where those are whole minutes, fills `periods`, newest first.
    """
    count, is_periodic = 0, True
    for i in range(len(times_ms) - 1, -1, -1):
        if not verdicts[i] and times_ms[i] <= limit_ms:
            count += 1
            latest_ms[len(latest_ms) - count] = times_ms[i]
            is_periodic = is_periodic and times_ms[i] % MINUTE_MS == 0
            if count == len(latest_ms):
                break
    greatest_ms = NEVER_MS
    for i in range(len(times_ms)):
        tells = (verdicts[i] == 0) & (times_ms[i] <= limit_ms)
        greatest_ms = max(greatest_ms, times_ms[i] if tells else NEVER_MS)
    # Backwards, so that in ordered input nearly every record is at once too old.
    for i in range(len(times_ms) - 1 if is_periodic else -1, -1, -1):
        time_ms = times_ms[i]
        if verdicts[i] or time_ms > limit_ms:
            continue
        place = len(periods)
        while place and (not periods[place - 1, 1] or periods[place - 1, 0] <= time_ms):
            place -= 1
        if place == len(periods):
            continue
        if periods[place, 1] and periods[place, 0] != time_ms:
            for older in range(len(periods) - 1, place, -1):
                periods[older, 0], periods[older, 1] = periods[older - 1, 0], periods[older - 1, 1]
            periods[place, 1] = 0
        periods[place, 0] = time_ms
        periods[place, 1] += 1
    return count, greatest_ms
