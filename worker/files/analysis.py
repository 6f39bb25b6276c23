"""A file's tallies through the engine, in time order."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
from msgspec.structs import replace

from worker.config.watch_settings import TICK_MS, WatchSettings
from worker.engine.estimates import Alert, Estimates, History
from worker.engine.streams import Streams
from worker.engine.tallies import N0, N1, NEVER_MS, STREAM, TIME_MS, Rows, Tallies, pick
from worker.files.periods import Calendar
from worker.files.progress import progress
from worker.files.spool import Spool
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts

FILES_PER_FALSE_ALERT = 10
MAX_CHART_PERIODS = 700
_NAMES_COMPARED = 2000
_CHART_LENGTHS = "100ms 500ms 1s 5s 15s 1m 5m 15m 1h 3h 6h 1d 1w 1mo 3mo 1y 5y 20y"


@dataclass(frozen=True)
class Analysis:
    spool: Spool
    estimates: Estimates
    alerts: list[Alert]
    by_row: bool
    first_ms: int
    # Observations dated later than now.
    future: int

    def notes(self) -> list[str]:
        notes = []
        if self.future:
            notes.append(
                f"observations dated in the future: {self.future:,}; they count in the totals, "
                "but not in windows or alerts"
            )
        if "overflow" in self.estimates.names:
            notes.append(
                f"there are more than {self.estimates.watch_settings.max_streams:,} streams, "
                "and the rest count in 'overflow': group by fewer values, or raise --max-streams"
            )
        spellings: dict[str, str] = {}
        for name in self.estimates.names[:_NAMES_COMPARED]:
            loose = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
            if (twin := spellings.setdefault(loose, name)) != name:
                notes.append(f"labels stay as typed, so {twin} and {name} are separate streams")
                break
        return notes

    def slices(self) -> Iterator[Rows]:
        return (rows for rows, _ in _slices(self.spool, self.by_row))

    def spool_ids(self, streams: Ints) -> Ints:
        """The spool's numbers for some rows of `estimates`."""
        names = Texts.of(self.estimates.names[stream].encode() for stream in streams.tolist())
        return self.spool.names.intern(names).astype(np.int64)

    def history(self, streams: Ints, zone: tzinfo) -> History:
        """Some hundreds of periods over the whole file."""
        edges_ms = self._edges_ms(zone)
        counts = np.zeros((len(streams), max(len(edges_ms) - 1, 0), 2), np.int64)
        ids = self.spool_ids(streams)
        places = np.full(len(self.spool.names), -1)
        places[ids] = range(len(streams))
        for rows in self.slices():
            rows = pick(rows, (places[rows[:, STREAM]] >= 0) & (rows[:, TIME_MS] < edges_ms[-1]))
            periods = edges_ms.searchsorted(rows[:, TIME_MS], "right") - 1
            np.add.at(counts, (places[rows[:, STREAM]], periods), rows[:, N1 : N0 + 1])
        return History(edges_ms, counts)

    def _edges_ms(self, zone: tzinfo) -> Ints:
        first_ms, last_ms = self.first_ms, self.estimates.time_ms
        if NEVER_MS in (first_ms, last_ms):
            return np.array([NEVER_MS])
        if self.by_row:
            # Enough rows in a period for its θ to say something.
            steps = max(
                last_ms // self.spool.tick_ms // 200,
                min(last_ms // 10, 25) // self.spool.tick_ms,
                1,
            )
            return np.append(np.arange(1, last_ms + 1, steps * self.spool.tick_ms), last_ms + 1)
        # Periods shorter than the data's own spacing would be mostly empty.
        ticks = sum(np.count_nonzero(rows[:, STREAM] == 0) for rows in self.slices())
        most = min(MAX_CHART_PERIODS, 2 * ticks)
        calendars = [Calendar.every(length, zone) for length in _CHART_LENGTHS.split()]
        fitting = (each for each in calendars if last_ms - first_ms <= most * each.length_ms)
        calendar = next(fitting, calendars[-1])
        edges_ms = list(calendar.around(first_ms))
        while edges_ms[-1] <= last_ms:
            edges_ms.append(calendar.around(edges_ms[-1])[1])
        return np.array(edges_ms)


def analyze(spool: Spool, newest_ms: int, watch_settings: WatchSettings, by_row: bool) -> Analysis:
    """`newest_ms` is the latest time that is not in the future or, `by_row`, the number of rows."""
    if by_row:
        steps = max(-(-newest_ms // spool.tick_ms), 1)
        streams = Streams(
            replace(watch_settings, windows=()),
            budget_steps=FILES_PER_FALSE_ALERT * steps,
            tick_ms=spool.tick_ms,
        )
    else:
        streams = Streams(watch_settings, tick_ms=TICK_MS)
    alerts: list[Alert] = []
    names, first_ms, future = spool.names.texts(), NEVER_MS, 0
    if watch_settings.forget_after_ms is None:
        # All at once, since a table that grows is held twice while it does.
        streams.table.admit(spool.used_names())
    with progress("Looking for shifts") as advance:
        for rows, share in _slices(spool, by_row):
            first_ms = int(rows[0, TIME_MS]) if first_ms == NEVER_MS else first_ms
            clock_ms = newest_ms if share == 1 else min(int(rows[-1, TIME_MS]), newest_ms)
            streams.add(Tallies(names, rows), clock_ms)
            alerts += streams.close(clock_ms + 1)
            ahead = rows[rows[:, TIME_MS].searchsorted(newest_ms, "right") :]
            future += int(ahead[ahead[:, STREAM] == 0, N1 : N0 + 1].sum())
            advance(share)
    return Analysis(spool, streams.estimates(), alerts, by_row, first_ms, future)


def _slices(spool: Spool, by_row: bool) -> Iterator[tuple[Rows, float]]:
    for rows, share in spool.slices():
        # Rows are numbered from 0 while their steps may still be merged, and from 1 for users.
        rows[:, TIME_MS] += by_row
        yield rows, share
