"""How late the late observations are, so that users can be told what grace would cover them."""

import numpy as np

from worker.config.durations import parse_length_ms
from worker.engine.tallies import N0, N1, TIME_MS, Rows

_GRACES = "1s 2s 5s 10s 30s 1m 2m 5m 10m 30m 1h 2h 6h 12h 1d 2d 4d 1w 2w 30d 90d 1y 10y 1000y"
_GRACES_MS = np.array([parse_length_ms(grace) for grace in _GRACES.split()])
_COVERED_SHARE = 0.99


class Lateness:
    """Of the observations since this process took the stream `all`."""

    def __init__(self) -> None:
        self.observations = 0
        self._late_by_grace = np.zeros(len(_GRACES_MS))

    @property
    def late_observations(self) -> int:
        return int(self._late_by_grace.sum())

    def note(self, rows: Rows, open_from_ms: int, grace_ms: int) -> None:
        """Count `rows`, which came when the detector had passed all before `open_from_ms`."""
        sizes, behind_ms = rows[:, N1] + rows[:, N0], open_from_ms - rows[:, TIME_MS]
        self.observations += int(sizes.sum())
        if (late := behind_ms > 0).any():
            graces = np.searchsorted(_GRACES_MS[:-1], grace_ms + behind_ms[late])
            self._late_by_grace += np.bincount(graces, sizes[late], len(_GRACES_MS))

    def covering_grace_ms(self) -> int:
        covered = np.cumsum(self._late_by_grace)
        return int(_GRACES_MS[np.searchsorted(covered, _COVERED_SHARE * covered[-1])])
