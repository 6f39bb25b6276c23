"""Columns of text to tallies: the step that topics and files share.

A record's verdict is the first reason found, in this order: --where, the outcome or counts, the
time, the labels. So a record that is skipped need not be readable in its other fields.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from worker.config.durations import MINUTE_MS
from worker.config.input_settings import InputSettings
from worker.config.watch_settings import TICK_MS
from worker.count.grouping import Grouping
from worker.count.reasons import Reason, Verdicts
from worker.count.text_cache import TextCache
from worker.count.time_kernels import END_MS, FIRST_MS
from worker.count.times import Times
from worker.count.values import Condition, Outcomes, count_of
from worker.engine.tallies import N0, N1, NEVER_MS, STREAM, TIME_MS, Rows, Tallies, no_rows
from worker.errors import ThetaError, UsageError
from worker.kernels.arrays import Int32s, Ints
from worker.kernels.byte_access import index, inlined, item, read_only
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts, TextTable, grown

DEFAULT_OUTCOME = "outcome"
MAX_FIELDS = 60
# Clocks differ: a time this little ahead of ours is the present, not the future.
CLOCK_SKEW_MS = MINUTE_MS

_MAX_OBSERVATIONS = 2**62
_RECENT_ROWS = 1 << 18
_NO_TOTALS, _NO_STREAMS = np.empty(0, np.int64), np.empty(0, np.int32)


class Tallied(NamedTuple):
    # A Reason for each record.
    verdicts: Verdicts
    # The latest event time that was counted and is not in the future, or NEVER_MS.
    newest_ms: int
    # Each record's event time, which means something only where it was counted.
    times_ms: Ints


def fields_of(input_settings: InputSettings) -> tuple[str, ...]:
    """The fields that are read, each once. The outcome, or the positives, comes first."""
    first = input_settings.positives or input_settings.outcome or DEFAULT_OUTCOME
    fields = (
        first,
        input_settings.total,
        input_settings.time,
        *input_settings.by,
        *dict(input_settings.where),
    )
    return tuple(dict.fromkeys(field for field in fields if field is not None))


class Tallier:
    """For one thread at a time."""

    def __init__(self, input_settings: InputSettings, tick_ms: int = TICK_MS) -> None:
        self.fields = fields_of(input_settings)
        if len(self.fields) > MAX_FIELDS:
            raise UsageError(f"the options name more than the limit of {MAX_FIELDS} fields")
        if input_settings.total is not None and input_settings.total == input_settings.positives:
            raise UsageError("--positives and --total name the same field")
        self._input_settings, self._tick_ms = input_settings, tick_ms
        self._conditions = {
            field: TextCache(
                Condition(value for name, value in input_settings.where if name == field).meaning,
                Reason.NO_WHERE_FIELD,
            )
            for field in dict(input_settings.where)
        }
        self._outcomes = TextCache(Outcomes(input_settings).meaning, Reason.MISSING_OUTCOME)
        self._counts = TextCache(count_of, Reason.MISSING_COUNT)
        self._times = Times(input_settings.time_format, input_settings.timezone)
        self._grouping = Grouping(input_settings.by)
        self._observations = 0.0
        self._rows, self._row_count = no_rows(), 0
        # By a hash of stream and tick: the row that last had it. A wrong guess costs one more row.
        self._recent = np.zeros(_RECENT_ROWS, np.int32)
        # Tallies whose streams were numbered by an earlier grouping.
        self._earlier: list[Tallies] = []

    @property
    def pending_rows(self) -> int:
        return self._row_count + sum(len(tallies.rows) for tallies in self._earlier)

    def add(
        self,
        columns: Mapping[str, Texts],
        times_ms: Ints,
        now_ms: int,
        verdicts: Verdicts | None = None,
    ) -> Tallied:
        """Counts the records that have no reason in `verdicts` and get none here.

        `times_ms` serves where there is no --time; one that is no real time counts as `now_ms`.
        """
        input_settings, size = self._input_settings, len(times_ms)
        verdicts = np.zeros(size, np.uint8) if verdicts is None else verdicts.astype(np.uint8)
        if len(verdicts) != size or any(columns[field].size != size for field in self.fields):
            raise ValueError("the columns differ in length")
        if self._grouping.is_full:
            self._earlier.append(self._take_rows())
            self._grouping = Grouping(input_settings.by)
        for field, condition in self._conditions.items():
            condition.read(columns[field], verdicts)
        ones, totals = self._read_counts(columns, verdicts)
        if input_settings.time is not None:
            times_ms = self._times.read(columns[input_settings.time], verdicts)
        streams = self._grouping.streams(columns, verdicts) if input_settings.by else _NO_STREAMS
        self._rows = grown(self._rows, self._row_count + 2 * size)
        self._row_count, newest_ms = _tally(
            verdicts, ones, totals, streams, read_only(times_ms, np.int64),
            FIRST_MS if input_settings.time else 0, now_ms, self._tick_ms,
            self._recent, self._rows, self._row_count,
        )  # fmt: skip
        return Tallied(verdicts, newest_ms, times_ms)

    def take(self) -> Tallies:
        """All that was counted since the last take. `all` is name 0, and no name comes twice."""
        parts, self._earlier = [*self._earlier, self._take_rows()], []
        if len(parts) == 1:
            return parts[0]
        names = TextTable()
        for part in parts:
            part.rows[:, STREAM] = names.intern(part.names)[part.rows[:, STREAM]]
        return Tallies(names.texts(), np.concatenate([part.rows for part in parts]))

    def _take_rows(self) -> Tallies:
        rows, self._row_count = self._rows[: self._row_count].copy(), 0
        names = self._grouping.names.texts()
        used = np.zeros(names.size, np.bool_)
        used[0] = used[rows[:, STREAM]] = True
        if not used.all():
            rows[:, STREAM] = (np.cumsum(used) - 1)[rows[:, STREAM]]
            names = names.take(np.flatnonzero(used)).packed()
        return Tallies(names, rows)

    def _read_counts(self, columns: Mapping[str, Texts], verdicts: Verdicts) -> tuple[Ints, Ints]:
        if self._input_settings.total is None:
            return self._outcomes.read(columns[self.fields[0]], verdicts), _NO_TOTALS
        ones = self._counts.read(columns[self.fields[0]], verdicts)
        totals = self._counts.read(columns[self._input_settings.total], verdicts)
        verdicts[(ones > totals) & (verdicts == 0)] = Reason.POSITIVES_ABOVE_TOTAL
        self._observations += totals.sum(where=verdicts == 0, dtype=np.float64)
        if self._observations > _MAX_OBSERVATIONS:
            raise ThetaError(
                f"the counts in {self._input_settings.total!r} add up to more than 2^62, "
                "which cannot be kept exactly: check that --total names a count "
                "and not a running sum"
            )
        return ones, totals


@inlined
def _add_row(
    stream: int, tick_ms: int, n1: int, n0: int, recent: Int32s, rows: Rows, row_count: int
) -> int:
    slot = index((stream + (tick_ms * 0x2545F4914F6CDD1D >> 40)) & (_RECENT_ROWS - 1))
    row = index(recent[slot])
    if row < index(row_count) and rows[row, STREAM] == stream and rows[row, TIME_MS] == tick_ms:
        rows[row, N1] += n1
        rows[row, N0] += n0
        return row_count
    row = index(row_count)
    rows[row, STREAM], rows[row, TIME_MS], rows[row, N1], rows[row, N0] = stream, tick_ms, n1, n0
    recent[slot] = row_count
    return row_count + 1


@kernel()
def _tally(
    verdicts: Verdicts, ones: Ints, totals: Ints, streams: Int32s, times_ms: Ints,
    first_ms: int, now_ms: int, tick_length_ms: int, recent: Int32s, rows: Rows, row_count: int,
) -> tuple[int, int]:  # fmt: skip
    """Empty `totals` are all 1. With empty `streams` there is only `all`."""
    newest_ms = tick_ms = NEVER_MS
    # What `all` has gathered since the tick last changed.
    all_ones = all_total = 0
    for i in range(len(verdicts)):
        if verdicts[i]:
            continue
        time_ms = times_ms[i]
        if index(time_ms - first_ms) >= index(END_MS - first_ms):
            time_ms = now_ms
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
        if len(streams) and total:
            row_count = _add_row(item(streams, i), tick_ms, n1, total - n1, recent, rows, row_count)
    if all_total:
        row_count = _add_row(0, tick_ms, all_ones, all_total - all_ones, recent, rows, row_count)
    return row_count, min(newest_ms, now_ms)
