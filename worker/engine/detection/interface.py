"""What the engine asks of a detector."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from worker.engine.estimates import Alert
from worker.engine.stream_table import Column
from worker.engine.tallies import Rows
from worker.kernels.arrays import Floats, Ints


class Steps(NamedTuple):
    """Closed ticks, one for each stream and time, ordered by stream and then by time."""

    rows: Rows
    # Each step's dispersion over the first window, which the shift detector fills in for the
    # detectors after it. Empty where there are none.
    dispersions: Floats


class Detector(Protocol):
    """Holds no state of its own, so that it can be tried on a copy of some streams' rows."""

    # The columns of the stream table that it keeps, each with the row of a new stream.
    fresh_rows: Mapping[str, Column]

    def find(self, columns: Mapping[str, Column], steps: Steps) -> Ints:
        """Take the steps. Gives a row for each alert: STREAM, TIME_MS, then its own numbers."""

    def alert(self, stream: str, time_ms: int, *numbers: int) -> Alert:
        """What a row from `find` says."""
