"""Which periods a shard counts at each time, as --every changes in a group's life.

One length gives way to the next at the first edge of either, and the period across that edge is
cut there. So periods neither overlap nor leave a gap, and each is exact from its start to its end.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from worker.config.input_settings import InputSettings
from worker.config.time.every import parse_every
from worker.config.watch_settings import TICK_MS
from worker.engine.calendar import Calendar
from worker.engine.tallies import NEVER_MS
from worker.kernels.arrays import Bools, Ints


class Era(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """It lasts until the next begins."""

    from_ms: int
    every: str


def first_era(every: str, clock_ms: int) -> Era:
    """What was counted up to `clock_ms` cannot be put into periods any more."""
    return Era(NEVER_MS if clock_ms == NEVER_MS else (clock_ms // TICK_MS + 1) * TICK_MS, every)


def changed_eras(
    eras: Sequence[Era], every: str, clock_ms: int, input_settings: InputSettings
) -> list[Era]:
    begun = [era for era in eras if era.from_ms <= clock_ms]
    if not begun:
        return [Era(eras[0].from_ms, every)]
    if parse_every(begun[-1].every) == parse_every(every):
        return begun
    calendars = (Calendar.of(each, input_settings) for each in (begun[-1].every, every))
    return [*begun, Era(min(calendar.around(clock_ms)[1] for calendar in calendars), every)]


class Schedule:
    def __init__(self, eras: Sequence[Era], input_settings: InputSettings) -> None:
        self._bounds_ms = np.array([*(era.from_ms for era in eras), -NEVER_MS])
        self._calendars = [Calendar.of(era.every, input_settings) for era in eras]

    def edges_ms(self, times_ms: Ints) -> tuple[Ints, Ints, Bools]:
        """Each time's period: its start, its end, and whether it was cut.

        No time may be earlier than the first era.
        """
        starts_ms, ends_ms = np.empty_like(times_ms), np.empty_like(times_ms)
        eras = self._bounds_ms.searchsorted(times_ms, "right") - 1
        for era in np.flatnonzero(np.bincount(eras)).tolist():
            within = eras == era
            starts_ms[within], ends_ms[within] = self._calendars[era].edges_ms(times_ms[within])
        from_ms, until_ms = self._bounds_ms[eras], self._bounds_ms[eras + 1]
        are_cut = (starts_ms < from_ms) | (ends_ms > until_ms)
        return np.maximum(starts_ms, from_ms), np.minimum(ends_ms, until_ms), are_cut

    def around(self, time_ms: int) -> tuple[int, int]:
        """The period that holds this time or, before the first era, the first period."""
        starts_ms, ends_ms, _ = self.edges_ms(np.array([max(time_ms, self._bounds_ms[0])]))
        return int(starts_ms[0]), int(ends_ms[0])
