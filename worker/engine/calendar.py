"""Where periods start and end, by a zone's clocks."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

import numpy as np

from worker.config.input_settings import InputSettings
from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, WEEK_MS
from worker.config.time.every import parse_every
from worker.config.time.weeks import Weeks, first_weekday, week_of
from worker.config.time.zones import zone_named
from worker.kernels.arrays import Ints

_EPOCH = datetime(1970, 1, 1)
_MONDAY_MS = 4 * DAY_MS
# Python's dates run from year 1 to 9999; zones are looked up just inside that.
_FIRST_MS, _LAST_MS = -719_160 * DAY_MS, 2_932_894 * DAY_MS
# Since 1980, every zone has been a whole number of quarter hours from UTC.
_QUARTER_HOUR_MS, _QUARTERS_SINCE_MS = 15 * MINUTE_MS, 3652 * DAY_MS


@dataclass(frozen=True)
class Calendar:
    """Periods of `length_ms`, or of `months` where that is not 0, by the clocks of `zone`."""

    length_ms: int
    months: int = 0
    zone: tzinfo = UTC
    weeks: Weeks | None = None

    @classmethod
    def every(cls, text: str, zone: tzinfo, weeks: Weeks | None = None) -> "Calendar":
        return cls(*parse_every(text), zone, weeks)

    @classmethod
    def of(cls, every: str, input_settings: InputSettings) -> "Calendar":
        return cls.every(every, zone_named(input_settings.timezone), input_settings.weeks)

    def edges_ms(self, times_ms: Ints) -> tuple[Ints, Ints]:
        """`around` for many times, in any order."""
        if not len(times_ms):
            return times_ms, times_ms
        first_ms = int(times_ms.min())
        if self._is_regular_from(first_ms):
            starts_ms = times_ms - (times_ms - self.around(first_ms)[0]) % self.length_ms
            return starts_ms, starts_ms + self.length_ms
        in_order_ms, edges_ms, at = np.sort(times_ms), [], 0
        while at < len(in_order_ms):
            edges_ms.append(self.around(int(in_order_ms[at])))
            at = int(in_order_ms.searchsorted(edges_ms[-1][1]))
        starts_ms, ends_ms = np.array(edges_ms).T
        periods = ends_ms.searchsorted(times_ms, "right")
        return starts_ms[periods], ends_ms[periods]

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
        if self.length_ms == WEEK_MS and isinstance(day := start.item(), date):
            year, week = week_of(day, self.weeks)
            return f"{start} ({year}-W{week:02})"
        return str(start).replace("T", " ")

    def wall_ms(self, time_ms: int) -> int:
        return time_ms + offset_ms(time_ms, self.zone)

    def _is_regular_from(self, time_ms: int) -> bool:
        """Whether all periods from then on are equally long."""
        if isinstance(self.zone, timezone):
            return not self.months
        return _QUARTER_HOUR_MS % self.length_ms == 0 and time_ms >= _QUARTERS_SINCE_MS

    @property
    def _origin_ms(self) -> int:
        return 0 if self.length_ms % WEEK_MS else _MONDAY_MS + first_weekday(self.weeks) * DAY_MS

    def _start_ms(self, number: int) -> int:
        if self.months:
            wall_ms = int(np.datetime64(number * self.months, "M").astype("M8[ms]").astype(int))
        else:
            wall_ms = number * self.length_ms + self._origin_ms
        return wall_ms - _offset_ms(wall_ms, lambda at: at.replace(tzinfo=self.zone))


def offset_ms(time_ms: int, zone: tzinfo) -> int:
    """How far the zone's clocks are ahead of UTC at that time."""
    return _offset_ms(time_ms, lambda at: at.replace(tzinfo=UTC).astimezone(zone))


def _offset_ms(time_ms: int, in_zone: Callable[[datetime], datetime]) -> int:
    at = _EPOCH + timedelta(milliseconds=min(max(time_ms, _FIRST_MS), _LAST_MS))
    return (in_zone(at).utcoffset() or timedelta()) // timedelta(milliseconds=1)
