"""The analysis of a table: its rows are tallied, sorted by time and run through the engine."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from worker.config.input_settings import InputSettings
from worker.config.watch_settings import WatchSettings
from worker.count.account import Account
from worker.count.checks.doubt import Weight
from worker.engine.calendar import Calendar
from worker.engine.estimates import Alert, Estimates
from worker.engine.incidents.inquiry import Inquiry
from worker.engine.incidents.records import Incident, latest
from worker.engine.lateness import LAGS_TO_COMPLETE
from worker.engine.periods import count_periods
from worker.engine.stream_names import each_of, is_overflow
from worker.engine.streams import Streams
from worker.engine.tallies import (
    N0,
    N1,
    NEVER_MS,
    STREAM,
    TIME_MS,
    Rows,
    Tallies,
    pick,
    without_unused_names,
)
from worker.errors import UsageError
from worker.files.chart_periods import periods_of_rows, periods_of_time
from worker.files.counting import RowCounter, new_spool
from worker.files.default_window import fitting_window
from worker.files.progress import progress
from worker.files.read.batch import RowFile
from worker.files.row_account import open_account
from worker.files.spool import Spool
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts
from worker.output.chart_data import ChartPeriods
from worker.output.period_objects import PeriodCounts

FILES_PER_FALSE_ALERT = 10
_NAMES_COMPARED = 2000
_PERIOD_ROWS_AT_ONCE = 1 << 14


@dataclass
class Analysis:
    input_settings: InputSettings
    estimates: Estimates
    alerts: list[Alert]
    # Every record of every incident, in order.
    incident_records: list[Incident]
    account: Account
    # There is no --time, and times are row numbers.
    by_row: bool
    # What the user should know of how the table was read.
    notes: list[str]
    _spool: Spool
    _calendar: Calendar | None

    @property
    def incidents(self) -> tuple[Incident, ...]:
        return latest(self.incident_records)

    @property
    def has_periods(self) -> bool:
        return self._calendar is not None

    @property
    def has_ascii_names(self) -> bool:
        """Of all streams, forgotten ones too."""
        return bool(self._spool.names.texts().data.max() < 128)

    def periods(self, streams: Ints | None = None) -> Iterator[PeriodCounts]:
        """Of some rows of `estimates` and in their order, or of all; a part at a time."""
        if self._calendar is None:
            return
        chosen = np.arange(len(self.estimates.names)) if streams is None else streams
        places, names = self._places(chosen), self._spool.names.texts()
        for rows in count_periods(self._slices(), self._calendar):
            if streams is not None:
                rows = pick(rows, places[rows[:, STREAM]] >= 0)
                rows = rows[np.lexsort((places[rows[:, STREAM]], rows[:, TIME_MS]))]
            for first in range(0, len(rows), _PERIOD_ROWS_AT_ONCE):
                part = rows[first : first + _PERIOD_ROWS_AT_ONCE]
                starts_ms, ends_ms = self._calendar.edges_ms(part[:, TIME_MS])
                # What was learnt of `all` stands in for a stream that has been forgotten.
                learnt_from = chosen[np.maximum(places[part[:, STREAM]], 0)]
                counts = np.ascontiguousarray(part[:, N1 : N0 + 1])
                dispersions = self.estimates.dispersion_of(learnt_from, counts, ends_ms - starts_ms)
                used_names, part = without_unused_names(Tallies(names, part))
                yield PeriodCounts(
                    [name.decode() for name in used_names.to_list()],
                    part,
                    ends_ms,
                    dispersions,
                    partial=np.zeros(len(part), np.bool_),
                )

    def period_name(self, start_ms: int) -> str:
        assert self._calendar is not None
        return self._calendar.name_of(start_ms)

    def chart_periods(self) -> ChartPeriods:
        estimates = self.estimates
        places = self._places(np.arange(len(estimates.names)))
        if self.by_row:
            return periods_of_rows(self._slices, places, estimates, self._spool.tick_ms)
        return periods_of_time(self._slices, places, estimates, self.input_settings, self._calendar)

    def _slices(self) -> Iterator[Rows]:
        return (rows for rows, _ in _slices(self._spool, self.by_row))

    def _places(self, streams: Ints) -> Ints:
        """For each of the spool's streams: its place among these rows of `estimates`, or -1."""
        names = Texts.of(self.estimates.names[stream].encode() for stream in streams.tolist())
        ids = self._spool.names.intern(names)
        places = np.full(len(self._spool.names), -1)
        places[ids] = range(len(streams))
        return places


@contextmanager
def analyze_table(
    opening: AbstractContextManager[RowFile],
    input_settings: InputSettings,
    watch_settings: WatchSettings,
    rejects: Path | None = None,
) -> Iterator[Analysis]:
    """Periods, also those of charts, come from a temporary file, so ask for them before leaving.

    Raises UsageError where the options are wrong, or do not fit the table.
    """
    by_row, every = input_settings.time is None, watch_settings.every
    if by_row:
        _refuse_options_that_need_time(watch_settings)
    calendar = None if every is None else Calendar.of(every, input_settings)
    with closing(new_spool(input_settings, watch_settings)) as spool:
        with opening as file:
            counter = RowCounter(file, input_settings, spool)
            with open_account(file, rejects) as account:
                doubts = counter.count(account)
        account.refuse_if_all_rejected()
        gravest = max(doubts, key=lambda doubt: doubt.weight, default=None)
        if gravest is not None and gravest.weight > Weight.REMARK:
            raise UsageError("; ".join([gravest.text, *file.notes]))
        account.refuse_if_all_filtered()
        account.refuse_if_times_are_mixed()
        notes = [*file.notes, *account.summary(), *(doubt.text for doubt in doubts)]
        budget_rows = FILES_PER_FALSE_ALERT * max(counter.newest_ms, 1) if by_row else None
        incidents = Inquiry(watch_settings, spool.tick_ms, budget_rows)
        streams = _new_streams(spool, counter.newest_ms, watch_settings, by_row, incidents)
        streams.each = dict.fromkeys(each_of(input_settings), NEVER_MS)
        if lag_ms := counter.lag.ms:
            incomplete_from_ms = counter.newest_ms - LAGS_TO_COMPLETE * abs(lag_ms)
            streams.detectors.shifts.allow_for_lag(lag_ms, incomplete_from_ms)
        alerts, future = _run(streams, spool, counter.newest_ms, by_row, incidents)
        estimates = streams.estimates()
        # With many streams its tables are large, and the results need the room.
        incident_records = incidents.finish(streams)
        del streams, incidents
        notes += _notes_on(estimates, future)
        yield Analysis(
            input_settings,
            estimates,
            alerts,
            incident_records,
            account.totals,
            by_row,
            notes,
            spool,
            calendar,
        )


def title_of(paths: Sequence[Path]) -> str:
    first = "standard input" if str(paths[0]) == "-" else paths[0].name
    return f"{first} and {len(paths) - 1:,} more" if paths[1:] else first


def _refuse_options_that_need_time(watch_settings: WatchSettings) -> None:
    defaults = WatchSettings()
    given = {
        "--every": watch_settings.every is not None,
        "--window": watch_settings.windows != defaults.windows,
        "--season": watch_settings.season != defaults.season,
        "--false-alarm-every": watch_settings.false_alarm_every_ms is not None,
        "--false-incident-every": (
            watch_settings.false_incident_every_ms != defaults.false_incident_every_ms
        ),
        "--settle-after": watch_settings.settle_after_ms != defaults.settle_after_ms,
        "--forget-after": watch_settings.forget_after_ms is not None,
    }
    for option, is_given in given.items():
        if is_given:
            raise UsageError(f"{option} needs --time FIELD: rows alone have no length of time")


def _new_streams(
    spool: Spool, newest_ms: int, watch_settings: WatchSettings, by_row: bool, incidents: Inquiry
) -> Streams:
    if by_row:
        steps = max(-(-newest_ms // spool.tick_ms), 1)
        return Streams(
            replace(watch_settings, windows=()),
            budget_steps=FILES_PER_FALSE_ALERT * steps,
            tick_ms=spool.tick_ms,
            witness=incidents.witness,
        )
    if all(window.is_default for window in watch_settings.windows):
        window = fitting_window((rows for rows, _ in spool.slices()), newest_ms)
        watch_settings = replace(watch_settings, windows=(window,))
    return Streams(watch_settings, last_clock_ms=newest_ms, witness=incidents.witness)


def _run(
    streams: Streams, spool: Spool, newest_ms: int, by_row: bool, incidents: Inquiry
) -> tuple[list[Alert], int]:
    """The alerts, and how many observations are dated later than `newest_ms`."""
    alerts: list[Alert] = []
    names, future = spool.names.texts(), 0
    if streams.watch_settings.forget_after_ms is None:
        # All at once, since a table that grows is held twice while it does.
        streams.table.admit(spool.used_names())
    with progress("Looking for shifts") as advance:
        for rows, share in _slices(spool, by_row, for_engine=True):
            clock_ms = newest_ms if share == 1 else min(int(rows[-1, TIME_MS]), newest_ms)
            alerts += streams.advance(Tallies(names, rows), clock_ms)
            incidents.follow(streams)
            ahead = rows[rows[:, TIME_MS].searchsorted(newest_ms, "right") :]
            future += int(ahead[ahead[:, STREAM] == 0, N1 : N0 + 1].sum())
            advance(share)
    if (revised := spool.revised_records()) is not None:
        alerts += streams.advance(revised, newest_ms)
    return alerts, future


def _slices(spool: Spool, by_row: bool, for_engine: bool = False) -> Iterator[tuple[Rows, float]]:
    for rows, share in spool.slices(for_engine):
        # Rows are numbered from 0 while their steps may still be merged, and from 1 for users.
        rows[:, TIME_MS] += by_row
        yield rows, share


def _notes_on(estimates: Estimates, future: int) -> Iterator[str]:
    if future:
        yield (
            f"observations dated in the future: {future:,}; they count in the totals, "
            "but not in windows or alerts"
        )
    for overflow in filter(is_overflow, estimates.names):
        yield (
            f"there are more than {estimates.watch_settings.max_streams:,} streams, "
            f"and the rest count in {overflow!r}: group by fewer values, or raise --max-streams"
        )
    spellings: dict[str, str] = {}
    for name in estimates.names[:_NAMES_COMPARED]:
        loose = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if (twin := spellings.setdefault(loose, name)) != name:
            yield f"labels stay as typed, so {twin} and {name} are separate streams"
            break
