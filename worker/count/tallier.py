"""Columns of text to tallies: the step that topics and files share.

A record's verdict is the first reason found, in this order: --where, the outcome or counts, the
time, the labels. So a record that is skipped need not be readable in its other fields.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from worker.config.input_settings import InputSettings
from worker.config.time.durations import MINUTE_MS
from worker.config.watch_settings import TICK_MS
from worker.count.checks.doubt import Doubt
from worker.count.checks.series import Series
from worker.count.counts import Counts
from worker.count.field_names import fields_of, literal_fields
from worker.count.filters import Filter
from worker.count.grouping import Grouping
from worker.count.reasons import Reason, Verdicts
from worker.count.stand_ins import StandIns
from worker.count.text_cache import TextCache
from worker.count.times.iso_and_epoch import END_MS, FIRST_MS
from worker.count.times.time_fields import TimeFields
from worker.count.values import TOTAL_LABELS, Outcomes, plain
from worker.count.versions.reader import VersionReader
from worker.count.versions.rows import Versions
from worker.engine.tallies import N0, N1, NEVER_MS, STREAM, TIME_MS, Rows, Tallies, joined, no_rows
from worker.errors import UsageError
from worker.kernels.arrays import Bools, Int32s, Ints
from worker.kernels.byte_access import index, inlined, read_only
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts, grown

MAX_FIELDS = 60
# Clocks differ: a time this little ahead of ours is the present, not the future.
CLOCK_SKEW_MS = MINUTE_MS

_SLOT_BITS, _ROW_BITS, _TAG_MASK = 18, 23, 0xFF
_RECENT_ROWS = 1 << _SLOT_BITS
# Kafka's timestamps are milliseconds, but a producer can put anything there. From 2001 to 2100,
# each other unit gives numbers that no real time in milliseconds has.
_FIRST_S, _END_S = 10**9, 4_102_444_800
_NO_TOTALS = np.empty(0, np.int64)


class Tallied(NamedTuple):
    # A Reason for each record.
    verdicts: Verdicts
    # The latest event time that was counted and is not in the future, or NEVER_MS.
    newest_ms: int
    # Each record's event time, which means something only where it was counted.
    times_ms: Ints
    # Each record's outcome, likewise. Empty where records are counts.
    ones: Ints = _NO_TOTALS


class Tallier:
    """For one thread at a time. With --id or --cumulative it gives versions, and no tallies."""

    def __init__(
        self,
        input_settings: InputSettings,
        tick_ms: int = TICK_MS,
        table_separator: str | None = None,
    ) -> None:
        """Any `tick_ms` but the default is for times that are row numbers.

        With the separator of a text table, counts such as `1,200` are read as thousands, and
        `doubts` says if the columns did not bear that out.
        """
        self.fields = fields_of(input_settings)
        if len(self.fields) + len(literal_fields(input_settings)) > MAX_FIELDS:
            raise UsageError(f"the options name more than the limit of {MAX_FIELDS} fields")
        self._input_settings, self._tick_ms = input_settings, tick_ms
        self._filters = [Filter(condition) for condition in input_settings.conditions]
        self._outcomes = Outcomes(input_settings)
        self._stand_ins = StandIns(self._outcomes.cuts, reads_java=True)
        self._ones = TextCache(self._outcomes.meaning, Reason.MISSING_OUTCOME)
        self._bare_rows = TextCache(self._outcomes.bare_meaning, 0)
        has_counts = bool(input_settings.count_fields)
        self._counts = Counts(input_settings, table_separator) if has_counts else None
        self._times = TimeFields(input_settings)
        self.versions = VersionReader(input_settings) if input_settings.has_versions else None
        self._new_grouping()
        self._rows, self._row_count = no_rows(), 0
        # By a hash of stream and tick: the row that last had it. A wrong guess costs one more row.
        self._recent = np.zeros(_RECENT_ROWS, np.int32)
        # Tallies whose streams were numbered by an earlier grouping.
        self._earlier: list[Tallies] = []

    @property
    def pending_rows(self) -> int:
        if self.versions:
            return self.versions.pending_rows
        return self._row_count + sum(len(tallies.rows) for tallies in self._earlier)

    def add(
        self,
        columns: Mapping[str, Texts],
        times_ms: Ints,
        now_ms: int,
        verdicts: Verdicts | None = None,
        is_bare: Bools | bool = False,
        repeats: Ints | None = None,
    ) -> Tallied:
        """Counts the records that have no reason in `verdicts` and get none here.

        `times_ms` serves where there is no --time; one that is no real time counts as `now_ms`.
        `is_bare` tells where the outcome is a record's whole value, and not a field of it.
        With `repeats`, each record of one outcome stands for so many.
        """
        input_settings, size = self._input_settings, len(times_ms)
        verdicts = np.zeros(size, np.uint8) if verdicts is None else verdicts.astype(np.uint8)
        if len(verdicts) != size or any(columns[field].size != size for field in self.fields):
            raise ValueError("the columns differ in length")
        if self._grouping.is_full:
            if self.versions:
                self.versions.set_aside(self._grouping.names.texts())
            else:
                self._earlier.append(self._take_rows())
            self._new_grouping()
        if self.versions:
            self.versions.note_withdrawals(columns, verdicts)
        for each in self._filters:
            each.apply(columns, verdicts)
        if self._counts:
            ones, totals = self._counts.read(columns, verdicts)
        else:
            ones = self._read_outcomes(columns[self.fields[0]], verdicts, is_bare)
            ones, totals = (ones, _NO_TOTALS) if repeats is None else (ones * repeats, repeats)
        written_ms = times_ms
        if input_settings.time is not None:
            times_ms = self._times.read(columns, verdicts)
        streams = self._grouping.streams(columns, verdicts)
        if self.versions:
            written_ms = np.array(written_ms, np.int64)
            if self._tick_ms == TICK_MS:
                _mend_timestamps(written_ms, now_ms)
            times_ms = written_ms if input_settings.time is None else times_ms
            self.versions.add(
                columns, verdicts, written_ms=written_ms, times_ms=times_ms, ones=ones,
                totals=totals, streams=streams, names=self._grouping.names.texts(),
            )  # fmt: skip
            has_come = (verdicts == 0) & (times_ms <= now_ms + CLOCK_SKEW_MS)
            newest_ms = int(np.where(has_come, times_ms, NEVER_MS).max(initial=NEVER_MS))
            return Tallied(verdicts, min(newest_ms, now_ms), times_ms)
        self._rows = grown(self._rows, self._row_count + (1 + len(streams)) * size)
        times_ms = read_only(times_ms, np.int64)
        are_timestamps = input_settings.time is None and self._tick_ms == TICK_MS
        first_ms = _END_S if are_timestamps else FIRST_MS
        self._row_count, newest_ms, has_odd_times = _tally(
            verdicts, ones, totals, streams, times_ms, first_ms, now_ms, self._tick_ms,
            self._recent, self._rows, self._row_count,
        )  # fmt: skip
        if has_odd_times:
            times_ms = times_ms.copy()
            _mend_timestamps(times_ms, now_ms)
        if self._counts and not self._series.is_full:
            counted = verdicts == 0
            first = streams[0] if len(streams) else np.zeros(size, np.int32)
            self._series.add(
                first[counted].astype(np.int64), times_ms[counted], ones[counted], totals[counted]
            )
        return Tallied(verdicts, newest_ms, times_ms, _NO_TOTALS if self._counts else ones)

    def doubts(self) -> Iterator[Doubt]:
        """What the values so far say against the options."""
        for each in self._filters:
            yield from each.doubts()
        yield from self._outcomes.seen.outcome_doubts(self.fields[0], self._outcomes.has_star)
        if self._counts:
            yield from self._counts.doubts()
        yield from self._times.doubts()
        if self.versions:
            yield from self.versions.doubts()
        if self._counts:
            yield from self._series.doubts(self._grouping.names.texts())

    def absent_fields(self) -> list[str]:
        """The fields of --by and --each that no record has had."""
        return self._grouping.absent_fields()

    def take(self) -> Tallies:
        """All that was counted since the last take. `all` is name 0, and no name comes twice."""
        parts, self._earlier = [*self._earlier, self._take_rows()], []
        return parts[0] if len(parts) == 1 else joined(parts)

    def take_versions(self) -> Versions:
        """All since the last take, in their order. They last until the next `add`."""
        assert self.versions is not None
        return self.versions.take(self._grouping.names.texts())

    def _new_grouping(self) -> None:
        """Only counts can be sums of other records. Totals that --where asks for are meant."""
        input_settings = self._input_settings
        asked_for = {field for field, value in input_settings.where if plain(value) in TOTAL_LABELS}
        with_totals = set(input_settings.label_fields) - asked_for if self._counts else set()
        self._grouping = Grouping(input_settings.groupings, with_totals)
        self._series = Series(is_timed=input_settings.time is not None)

    def _take_rows(self) -> Tallies:
        rows, self._row_count = self._rows[: self._row_count].copy(), 0
        names = self._grouping.names.texts()
        used = np.zeros(names.size, np.bool_)
        used[0] = used[rows[:, STREAM]] = True
        if not used.all():
            rows[:, STREAM] = (np.cumsum(used) - 1)[rows[:, STREAM]]
            names = names.take(np.flatnonzero(used)).packed()
        return Tallies(names, rows)

    def _read_outcomes(self, texts: Texts, verdicts: Verdicts, is_bare: Bools | bool) -> Ints:
        texts = self._stand_ins.put_in(texts)
        ones = self._ones.read(texts, verdicts)
        if self._outcomes.has_taken_rows and is_bare is not False:
            reasons = np.zeros_like(verdicts)
            self._bare_rows.read(texts, reasons)
            is_taken = (verdicts == 0) | (verdicts == Reason.IGNORED)
            verdicts[is_taken & is_bare & (reasons != 0)] = Reason.UNKNOWN_OUTCOME
        return ones


@inlined
def _add_row(
    stream: int, tick_ms: int, n1: int, n0: int, recent: Int32s, rows: Rows, row_count: int
) -> int:
    place = stream + (tick_ms * 0x2545F4914F6CDD1D >> 32)
    slot, tag = index(place & (_RECENT_ROWS - 1)), (place >> _SLOT_BITS & _TAG_MASK) << _ROW_BITS
    # With another tag this is past every row, which spares a look at a row that is out of cache.
    row = index(recent[slot] ^ tag)
    if row < index(row_count) and rows[row, STREAM] == stream and rows[row, TIME_MS] == tick_ms:
        rows[row, N1] += n1
        rows[row, N0] += n0
        return row_count
    row = index(row_count)
    rows[row, STREAM], rows[row, TIME_MS], rows[row, N1], rows[row, N0] = stream, tick_ms, n1, n0
    recent[slot] = row_count ^ tag
    return row_count + 1


@inlined
def _timestamp_ms(timestamp: int, now_ms: int) -> int:
    for per_second in (1, 10**6, 10**9):
        if _FIRST_S * per_second <= timestamp < _END_S * per_second:
            return timestamp * 1000 if per_second == 1 else timestamp // (per_second // 1000)
    return timestamp if 0 <= timestamp < END_MS else now_ms


@kernel()
def _mend_timestamps(timestamps: Ints, now_ms: int) -> None:
    for i in range(len(timestamps)):
        timestamps[i] = _timestamp_ms(timestamps[i], now_ms)


@kernel()
def _tally(
    verdicts: Verdicts, ones: Ints, totals: Ints, streams: Int32s, times_ms: Ints,
    first_ms: int, now_ms: int, tick_length_ms: int, recent: Int32s, rows: Rows, row_count: int,
) -> tuple[int, int, bool]:  # fmt: skip
    """Empty `totals` are all 1. `streams` has a row for each grouping.

    Returns the new `row_count`, the newest time, and whether any time had to be mended.
    """
    newest_ms = tick_ms = NEVER_MS
    has_odd_times = False
    # What `all` has gathered since the tick last changed.
    all_ones = all_total = 0
    for i in range(len(verdicts)):
        if verdicts[i]:
            continue
        time_ms = times_ms[i]
        if index(time_ms - first_ms) >= index(END_MS - first_ms):
            time_ms = _timestamp_ms(time_ms, now_ms)
            has_odd_times |= time_ms != times_ms[i]
        if time_ms - CLOCK_SKEW_MS <= now_ms:
            newest_ms = max(newest_ms, time_ms)
        if index(time_ms - tick_ms) >= index(tick_length_ms):
            if all_total:
                n0 = all_total - all_ones
                row_count = _add_row(0, tick_ms, all_ones, n0, recent, rows, row_count)
            tick_ms, all_ones, all_total = time_ms - time_ms % tick_length_ms, 0, 0
        n1, total = ones[i], totals[i] if len(totals) else 1
        all_ones += n1
        all_total += total
        for grouping in range(len(streams) if total else 0):
            stream = streams[index(grouping), index(i)]
            row_count = _add_row(stream, tick_ms, n1, total - n1, recent, rows, row_count)
    if all_total:
        row_count = _add_row(0, tick_ms, all_ones, all_total - all_ones, recent, rows, row_count)
    return row_count, min(newest_ms, now_ms), has_odd_times
