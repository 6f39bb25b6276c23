"""Calendar periods, and a file's counts in each."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import NamedTuple

import numpy as np

from worker.config.durations import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, WEEK_MS, parse_length_ms
from worker.config.watch_settings import TICK_MS
from worker.engine.tallies import TIME_MS, Rows, no_rows
from worker.errors import UsageError
from worker.files.spool import by_time
from worker.kernels.arrays import Ints

_EPOCH = datetime(1970, 1, 1)
_MONDAY_MS = 4 * DAY_MS
# Python's dates run from year 1 to 9999; zones are looked up just inside that.
_FIRST_MS, _LAST_MS = -719_160 * DAY_MS, 2_932_894 * DAY_MS


@dataclass(frozen=True)
class Calendar:
    """Periods of `length_ms`, or of `months` where that is not 0, by the clocks of `zone`."""

    length_ms: int
    months: int = 0
    zone: tzinfo = UTC

    @classmethod
    def every(cls, text: str, zone: tzinfo) -> "Calendar":
        length_ms = parse_length_ms(text)
        if whole := re.fullmatch(r"([1-9]\d*) ?(mo|y|Y)", text.strip()):
            return cls(length_ms, int(whole[1]) * (1 if whole[2] == "mo" else 12), zone)
        fits_days = length_ms and not (DAY_MS % length_ms and length_ms % DAY_MS)
        if not fits_days or length_ms % TICK_MS or re.search("mo|y|Y", text):
            raise UsageError(
                f"--every {text} does not fit the calendar: give a part of a day such as 15m "
                "or 6h, or a whole number of days, weeks, months (1mo) or years"
            )
        return cls(length_ms, 0, zone)

    def around(self, time_ms: int) -> tuple[int, int]:
        """The start and end of the period that holds this time."""
        wall_ms = self.wall_ms(time_ms)
        if self.length_ms <= HOUR_MS:
            # Short periods are elapsed time: an hour that the clocks repeat is two periods.
            start_ms = time_ms - wall_ms % self.length_ms
            return start_ms, start_ms + self.length_ms
        if self.months:
            number = int(np.datetime64(wall_ms, "ms").astype("M8[M]").astype(int)) // self.months
        else:
            number = (wall_ms - self._origin_ms) // self.length_ms
        # Where clocks change at a period's edge, the wall time can point one period off.
        number += (self._start_ms(number + 1) <= time_ms) - (self._start_ms(number) > time_ms)
        return self._start_ms(number), self._start_ms(number + 1)

    def name_of(self, start_ms: int) -> str:
        """A period's start by the zone's clocks, no more finely than periods differ."""
        wall = np.datetime64(self.wall_ms(start_ms), "ms")
        if self.months:
            return str(wall.astype("M8[M]" if self.months % 12 else "M8[Y]"))
        units = (("D", DAY_MS), ("m", MINUTE_MS), ("s", SECOND_MS), ("ms", 1))
        unit = next(unit for unit, unit_ms in units if self.length_ms % unit_ms == 0)
        start = wall.astype(f"M8[{unit}]")
        if self.length_ms == WEEK_MS and isinstance(monday := start.item(), date):
            return f"{start} ({monday:%G-W%V})"
        return str(start).replace("T", " ")

    def wall_ms(self, time_ms: int) -> int:
        return time_ms + _offset_ms(
            time_ms, lambda at: at.replace(tzinfo=UTC).astimezone(self.zone)
        )

    @property
    def _origin_ms(self) -> int:
        return 0 if self.length_ms % WEEK_MS else _MONDAY_MS

    def _start_ms(self, number: int) -> int:
        if self.months:
            wall_ms = int(np.datetime64(number * self.months, "M").astype("M8[ms]").astype(int))
        else:
            wall_ms = number * self.length_ms + self._origin_ms
        return wall_ms - _offset_ms(wall_ms, lambda at: at.replace(tzinfo=self.zone))


def _offset_ms(time_ms: int, in_zone: Callable[[datetime], datetime]) -> int:
    at = _EPOCH + timedelta(milliseconds=min(max(time_ms, _FIRST_MS), _LAST_MS))
    return (in_zone(at).utcoffset() or timedelta()) // timedelta(milliseconds=1)


class Periods(NamedTuple):
    """A row for each period and stream with data, whose TIME_MS is the period's start."""

    rows: Rows
    ends_ms: Ints


def count_periods(slices: Iterable[Rows], calendar: Calendar) -> Iterator[Periods]:
    """Sums `slices`, which are in time order, a part at a time."""
    unfinished, ends_ms = no_rows(), np.empty(0, np.int64)
    for rows in slices:
        rows = np.concatenate([unfinished, rows])
        times_ms = rows[:, TIME_MS].copy()
        edges_ms, at = [], 0
        while at < len(rows):
            edges_ms.append(calendar.around(int(times_ms[at])))
            at = int(times_ms.searchsorted(edges_ms[-1][1]))
        starts_ms, ends_ms = np.array(edges_ms).T
        rows[:, TIME_MS] = ends_ms.searchsorted(times_ms, "right")
        rows = by_time(rows, 1)
        finished = rows[:, TIME_MS].searchsorted(len(edges_ms) - 1)
        rows[:, TIME_MS], ends_ms = starts_ms[rows[:, TIME_MS]], ends_ms[rows[:, TIME_MS]]
        yield Periods(rows[:finished], ends_ms[:finished])
        unfinished, ends_ms = rows[finished:], ends_ms[finished:]
    yield Periods(unfinished, ends_ms)
