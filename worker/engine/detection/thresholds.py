"""Threshold alerts, which move only on evidence.

The evidence that counts lie on one side of a threshold T is their log-likelihood ratio,
ln L(θ̂) − ln L(T), divided by the dispersion. An alert fires when the window gives 1,000 to 1
for the wrong side, and resolves at 1,000 to 1 for the right side. In between nothing changes, so
it does not flap, and an empty window changes nothing.

A quiet stream's window may never hold that much. So the run of observations through which the
window has stood on that side may give the evidence too.

A window remembers an outage for its whole length. So an alert also resolves on the recovery alone:
the latest observations, for as long as their θ has been on the right side.
"""

import math
from collections.abc import Mapping

import numpy as np

from worker.config.watch_settings import WatchSettings
from worker.engine.detection.interface import Steps
from worker.engine.estimates import Threshold
from worker.engine.stream_table import Column
from worker.engine.tallies import N0, N1, NEVER_MS, STREAM, TIME_MS, Rows
from worker.engine.windows import ENDLESS, Ring, add_to_bucket, sums_from
from worker.kernels.arrays import Floats, Ints
from worker.kernels.jit import kernel

COLUMN = "thresholds"
VERSION = 2

# A stream has these slots for each side. For --below the zeros are the bad observations.
ABOVE, BELOW = range(2)
FIRING, RUN_BAD, RUN_GOOD = range(3)
RECOVERY_BAD, RECOVERY_GOOD, RECOVERY_FROM_MS = range(3, 6)
# When a recovery last resolved the alert, and how often running that has proved premature.
RECOVERED_AT_MS, RELAPSES = range(6, 8)
SIDE_SIZE = 8

_EVIDENCE = math.log(1000)
# A recovery is picked for looking good, from among many stretches, so it must show more.
_RECOVERY_EVIDENCE = math.log(1e8)
# A recovery lasts this many of the window's buckets, and twice as many after each relapse.
_RECOVERY_BUCKETS, _MOST_RELAPSES = 2, 6
# However small T is, one or two bad observations page nobody.
_FEWEST_BAD = 3
# A finding: STREAM, TIME_MS, the side, whether it now fires, the n1 and n0 that decided it, and
# when those began if they are a recovery's.
_FINDING_SIZE = 7


class ThresholdDetector:
    def __init__(self, settings: WatchSettings) -> None:
        self._window = settings.windows[0] if settings.windows else None
        self._limits = np.array([settings.above or 0.0, settings.below or 0.0])
        self.is_on = bool(self._limits.any())
        self.ring = Ring.covering(self._window) if self._window else ENDLESS
        # The first window again, fed by steps alone so that a replay judges the same counts.
        self.judged_column = f"judged/{self.ring.length_ms}"
        self.fresh_rows: Mapping[str, Column] = {
            COLUMN: np.zeros((2, SIDE_SIZE), np.int64),
            **({self.judged_column: self.ring.fresh_row()} if self.is_on else {}),
        }

    def find(self, columns: Mapping[str, Column], steps: Steps) -> Ints:
        findings, done = [np.empty((0, _FINDING_SIZE), np.int64)], 0
        if not self.is_on:
            return findings[0]
        first_buckets = self.ring.first_buckets(steps.rows[:, TIME_MS])
        while done < len(steps.rows):
            found = np.empty((256, _FINDING_SIZE), np.int64)
            done, count = _take_steps(
                columns[COLUMN], columns[self.judged_column], self._limits, *self.ring[:2],
                first_buckets, *steps, done, found,
            )  # fmt: skip
            findings.append(found[:count])
        return np.concatenate(findings)

    def add_backfill(self, columns: Mapping[str, Column], rows: Rows) -> None:
        """In its own place in the window, unless that is before a recovery."""
        if self.is_on:
            recovered_at_ms = columns[COLUMN][rows[:, STREAM], :, RECOVERED_AT_MS].max(axis=1)
            is_current = (recovered_at_ms == 0) | (rows[:, TIME_MS] >= recovered_at_ms)
            self.ring.add(columns[self.judged_column], rows[is_current])

    def alert(self, stream: str, time_ms: int, *numbers: int) -> Threshold:
        side, is_firing, n1, n0, since_ms = numbers
        return Threshold(
            stream,
            time_ms,
            "above" if side == ABOVE else "below",
            "firing" if is_firing else "resolved",
            float(self._limits[side]),
            self._window.name if self._window else None,
            (n1, n0),
            None if since_ms == NEVER_MS else since_ms,
        )


@kernel()
def _take_steps(
    sides: Ints, rings: Ints, limits: Floats, bucket_ms: int, buckets: int, first_buckets: Ints,
    rows: Rows, dispersions: Floats, first_row: int, found: Ints,
) -> tuple[int, int]:  # fmt: skip
    """Stops when `found` is full. Gives the row to go on from, and the number of findings."""
    count = 0
    for row in range(first_row, len(rows)):
        if count + 2 > len(found):
            return row, count
        stream, time_ms = rows[row, STREAM], rows[row, TIME_MS]
        ring, dispersion = rings[stream], dispersions[row]
        add_to_bucket(ring, time_ms // bucket_ms, rows[row, N1], rows[row, N0])
        for which in (ABOVE, BELOW):
            if limits[which] == 0:
                continue
            side, limit = sides[stream, which], limits[which]
            ones, zeros = sums_from(ring, first_buckets[row])
            bad, good, new_bad, new_good = ones, zeros, rows[row, N1], rows[row, N0]
            if which == BELOW:
                limit, bad, good, new_bad, new_good = 1 - limit, good, bad, new_good, new_bad

            since_ms = NEVER_MS
            if _window_decides(side, limit, dispersion, bad, good, new_bad, new_good):
                if side[FIRING]:
                    is_relapse = 0 < time_ms - side[RECOVERED_AT_MS] < bucket_ms * buckets
                    side[RELAPSES] = min(side[RELAPSES] + 1, _MOST_RELAPSES) if is_relapse else 0
                    _restart_recovery(side, time_ms)
            elif (
                side[FIRING]
                and _recovery_is_clear(side, limit, dispersion, time_ms, new_bad, new_good)
                and (time_ms - side[RECOVERY_FROM_MS]) // bucket_ms
                >= _RECOVERY_BUCKETS << side[RELAPSES]
            ):
                ones, zeros = side[RECOVERY_BAD + which], side[RECOVERY_GOOD - which]
                side[FIRING] = side[RUN_BAD] = side[RUN_GOOD] = 0
                side[RECOVERED_AT_MS], since_ms = time_ms, side[RECOVERY_FROM_MS]
                # What came before the recovery must not fire it again.
                for slot in range(len(ring)):
                    ring[slot] = 0
                add_to_bucket(ring, time_ms // bucket_ms, ones, zeros)
            else:
                continue
            finding = stream, time_ms, which, side[FIRING], ones, zeros, since_ms
            for slot, number in enumerate(finding):
                found[count, slot] = number
            count += 1
    return len(rows), count


@kernel()
def _window_decides(
    side: Ints, limit: float, dispersion: float, bad: int, good: int, new_bad: int, new_good: int
) -> bool:
    """Say whether `side[FIRING]` changed. `bad` and `good` are the window's, with the step's."""
    is_firing = side[FIRING] > 0
    if (bad >= limit * (bad + good)) != is_firing:
        side[RUN_BAD] += new_bad
        side[RUN_GOOD] += new_good
        needed = _EVIDENCE * dispersion
        if not (
            _evidence_to_change(is_firing, limit, bad, good) >= needed
            or _evidence_to_change(is_firing, limit, side[RUN_BAD], side[RUN_GOOD]) >= needed
        ):
            return False
        side[FIRING] = not is_firing
    side[RUN_BAD] = side[RUN_GOOD] = 0
    return bool(side[FIRING] != is_firing)


@kernel()
def _recovery_is_clear(
    side: Ints, limit: float, dispersion: float, time_ms: int, new_bad: int, new_good: int
) -> bool:
    side[RECOVERY_BAD] += new_bad
    side[RECOVERY_GOOD] += new_good
    bad, good = side[RECOVERY_BAD], side[RECOVERY_GOOD]
    if bad >= limit * (bad + good):
        _restart_recovery(side, time_ms)
        return False
    return _evidence_to_change(True, limit, bad, good) >= _RECOVERY_EVIDENCE * dispersion


@kernel()
def _restart_recovery(side: Ints, time_ms: int) -> None:
    side[RECOVERY_BAD] = side[RECOVERY_GOOD] = 0
    side[RECOVERY_FROM_MS] = time_ms


@kernel()
def _evidence_to_change(is_firing: bool, limit: float, bad: int, good: int) -> float:
    total, ratio = bad + good, 0.0
    if (bad >= limit * total) == is_firing or (bad < _FEWEST_BAD and not is_firing):
        return 0.0
    if bad:
        ratio += bad * math.log(bad / (total * limit))
    if good:
        ratio += good * math.log(good / (total * (1 - limit)))
    return ratio
