"""Versions in, signed tallies out: all that files and topics share of --id and --cumulative."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from worker.config.input_settings import InputSettings
from worker.count.checks.doubt import Doubt, Weight
from worker.count.versions.changes import Changes
from worker.count.versions.counters import Counters
from worker.count.versions.table import VersionTable
from worker.engine.tallies import Tallies
from worker.kernels.arrays import Bools, Ints
from worker.kernels.texts import TextTable

NO_LIMIT = 2**31 - 1
# So that the tallies of one turn stay in the cache.
_ROWS_AT_ONCE = 1 << 15
# At the limit, this share is forgotten at once, since forgetting is a pass over all.
_SHARE_FORGOTTEN = 0.1
# Where two counters are taken for one, half of the values replace another, or fall.
_MOST_ODD_VALUES, _FEWEST_ODD_VALUES = 0.4, 3


class Reconciler:
    def __init__(
        self, input_settings: InputSettings, expected_ids: int = 0, names: TextTable | None = None
    ) -> None:
        self.table, self.changes = VersionTable(input_settings, expected_ids, names), Changes()
        self._is_cumulative = input_settings.cumulative
        # Linked when next needed.
        self._counters: Counters | None = None
        # For `counter_doubts`.
        self.figures: Counter[str] = Counter()

    def add(self, rows: Ints, tick_ms: int, most_ids: int = NO_LIMIT) -> Ints:
        """As `VersionTable.add`."""
        if self._is_cumulative:
            return self._linked().add(rows, self.changes, tick_ms, most_ids)
        places = [
            self.table.add(rows[first : first + _ROWS_AT_ONCE], self.changes, tick_ms, most_ids)
            for first in range(0, len(rows), _ROWS_AT_ONCE)
        ]
        return np.concatenate([np.empty(0, np.int64), *places])

    def take(self) -> Tallies:
        """What has changed since the last take."""
        return self.changes.take(self.table.names.texts())

    def relink(self) -> None:
        """Call it after loading rows into the table."""
        self._counters = None

    def forget(self, heard_before_ms: int, most_ids: int) -> tuple[Bools | None, bool]:
        """Those not heard of since that time, then the earliest until there is room to spare.

        Gives the rows that were kept, unless all were, and whether there were too many.
        Take the tallies first.
        """
        kept = self.table.last_heard_ms() >= heard_before_ms
        if was_full := bool(kept.sum() > most_ids):
            times_ms = self.table.times_ms()
            excess = int(kept.sum()) - most_ids + int(most_ids * _SHARE_FORGOTTEN)
            # All of one time go together, since no new id of that time will be counted anyway.
            kept &= times_ms > np.partition(times_ms[kept], excess - 1)[excess - 1]
        if self._is_cumulative:
            kept |= self._linked().latest_values()
        if kept.all():
            return None, was_full
        self.table.keep(kept)
        self.relink()
        return kept, was_full

    def _linked(self) -> Counters:
        self._counters = self._counters or Counters(self.table, self.figures)
        return self._counters


def counter_doubts(input_settings: InputSettings, figures: Counter[str]) -> Iterator[Doubt]:
    """Whether running totals look like several in one, by the figures of a Reconciler."""
    values, replaced, falls = figures["values"], figures["replaced"], figures["falls"]
    most = max(_MOST_ODD_VALUES * values, _FEWEST_ODD_VALUES - 1)
    advice = "if there are several running totals, tell them apart with --by"
    if replaced > most and input_settings.version_by is None:
        yield Doubt(
            "several counters",
            Weight.MISTAKE,
            f"{replaced:,} of {values:,} running totals differ from another of the same stream and "
            f"time: {advice}, and if they are reissues, give --version-by",
        )
    elif falls > most:
        order = "" if input_settings.time else ", and if the latest is not last, give --time"
        yield Doubt(
            "several counters",
            Weight.MISTAKE,
            f"{falls:,} of {values:,} running totals are below the one before: leave out "
            f"--cumulative if they are plain counts; {advice}{order}",
        )
