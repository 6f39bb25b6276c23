"""Times in RFC 3339, as the clocks of a zone show them."""

from datetime import UTC, tzinfo

import numpy as np
from numpy.typing import NDArray

from worker.config.time.durations import MINUTE_MS
from worker.engine.calendar import offset_ms
from worker.kernels.arrays import Ints


def written_times(times_ms: Ints, zone: tzinfo = UTC) -> NDArray[np.object_]:
    """`2026-01-05T00:00:00Z` in UTC, and else `2026-01-05T00:00:00+01:00`."""
    if not len(times_ms):
        return np.empty(0, object)
    distinct_ms, places = np.unique(times_ms, return_inverse=True)
    endings: list[str] | str = "Z"
    if zone != UTC:
        minutes = [offset_ms(time_ms, zone) // MINUTE_MS for time_ms in distinct_ms.tolist()]
        distinct_ms = distinct_ms + np.array(minutes) * MINUTE_MS
        endings = [f"{'+-'[n < 0]}{abs(n) // 60:02}:{abs(n) % 60:02}" for n in minutes]
    walls = np.strings.replace(np.datetime_as_string(distinct_ms.astype("M8[ms]")), ".000", "")
    return np.strings.add(walls, endings).astype(object)[places]


def written_time(time_ms: int, zone: tzinfo) -> str:
    return str(written_times(np.array([time_ms]), zone)[0])
