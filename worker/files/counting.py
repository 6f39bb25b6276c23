"""A file's rows to tallies. One thread reads and splits while another tallies."""

import time
from collections import Counter, deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

import numpy as np

from worker.config.input_settings import InputSettings
from worker.config.watch_settings import TICK_MS, WatchSettings
from worker.count.advice import Sample, advice
from worker.count.checks.doubt import Doubt, Weight
from worker.count.checks.first_rows import first_row_doubts, may_be_a_version
from worker.count.field_names import fields_of, is_outside_value
from worker.count.reasons import Reason, Verdicts
from worker.count.tallier import Tallied, Tallier
from worker.engine.lateness import OutcomeLag
from worker.engine.stream_names import each_of
from worker.engine.tallies import NEVER_MS
from worker.errors import UsageError
from worker.files.progress import progress
from worker.files.read.batch import Batch, RowFile
from worker.files.read.columns import columns_of, header_note, is_plain_list
from worker.files.read.time_preview import with_time_format_shown
from worker.files.reconciling import FileVersions
from worker.files.row_account import RowAccount
from worker.files.spool import Spool
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts

# Without --time a step is 1, 10, 100… rows: the fewest that make no more steps than this.
MAX_STEPS = 10_000
# With --forget-after, this many times --max-streams may come and go over a file.
TURNOVER = 10
_BATCHES_AHEAD = 3
_HEAP_PRIMER_BYTES = 30 << 20
_TAKE_ROWS, _TAKE_VERSIONS = 1 << 18, 1 << 14


class _Columns:
    """Tallies a table's cells."""

    def __init__(self, file: RowFile, input_settings: InputSettings, tick_ms: int) -> None:
        self.tallier = Tallier(input_settings, tick_ms, file.separator)
        self._input_settings, self._is_bare = input_settings, is_plain_list(file, input_settings)
        self._found = columns_of(file, input_settings)
        self.columns = sorted(set(self._found.values()))
        file.notes += header_note(file, self._found)
        # A column that is read goes by the name that its option gave it.
        self._names = [name or str(number) for number, name in enumerate(file.fields, 1)]
        for field, at in self._found.items():
            self._names[at : at + 1] = [field]
        self._unjudged_rows = file.first_rows(self.columns)
        self._first_rows: list[dict[str, str]] = []
        self._empty_labels: Counter[str] = Counter()

    def read(self, batch: Batch) -> Batch:
        return batch

    def add(self, batch: Batch, times_ms: Ints, now_ms: int) -> Tallied:
        columns = self._by_field(batch.sound_cells())
        tallied = self.tallier.add(
            columns, times_ms, now_ms, is_bare=self._is_bare, repeats=batch.repeats
        )
        if self._unjudged_rows and len(batch.lines):
            self._keep_first_rows(batch, tallied.verdicts)
        for field in self._input_settings.label_fields:
            lengths = columns[field].lengths
            if lengths.min(initial=1) <= 0:
                is_empty = (lengths <= 0) & (tallied.verdicts == 0)
                empty_rows = is_empty if batch.repeats is None else batch.repeats[is_empty]
                self._empty_labels[field] += int(empty_rows.sum())
        return tallied

    def advise(self, reason: Reason, batch: Batch, row: int) -> str:
        cells = {field: texts.at(row) for field, texts in self._by_field(batch.cells).items()}
        bare = batch.cells[0].at(row) if self._is_bare else None
        return advice(self._input_settings, reason, Sample(cells, bare))

    def doubts(self) -> list[Doubt]:
        doubts = [*self.tallier.doubts(), *first_row_doubts(self._first_rows, self._input_settings)]
        for field, count in (+self._empty_labels).items():
            text = (
                f"{field!r} is empty in {count:,} row{'s' * (count != 1)}, and labelled null "
                "there; if its cells were merged in a spreadsheet, fill them down"
            )
            doubts.append(Doubt(f"empty {field}", Weight.REMARK, text))
        return doubts

    def _keep_first_rows(self, batch: Batch, verdicts: Verdicts) -> None:
        lines = batch.lines[batch.flaws == 0][may_be_a_version(verdicts)]
        rows, last_line = self._unjudged_rows, int(batch.lines[-1])
        for line in lines[: len(rows)].tolist():
            if line in rows:
                self._first_rows.append(dict(zip(self._names, rows[line], strict=True)))
        self._unjudged_rows = {line: cells for line, cells in rows.items() if line > last_line}

    def _by_field(self, cells: list[Texts]) -> dict[str, Texts]:
        return {field: cells[self.columns.index(at)] for field, at in self._found.items()}


class _Documents:
    """Tallies JSON Lines, as a topic's values are."""

    def __init__(self, input_settings: InputSettings, tick_ms: int) -> None:
        from worker.decode.records import RecordReader

        self._records = RecordReader(input_settings, tick_ms=tick_ms, table_separator="")
        self.tallier = self._records.tallier
        self.columns = [0]

    def read(self, batch: Batch) -> Batch:
        """The batch for `add`, with each line once for each record that it holds."""
        [values] = batch.sound_cells()
        self._decoded = self._records.read(Texts.missing(values.size), values)
        if self._decoded.sources is None:
            return batch
        repeats = np.ones(len(batch.lines), np.int64)
        repeats[batch.flaws == 0] = np.bincount(self._decoded.sources, minlength=values.size)
        rows = np.repeat(np.arange(len(repeats)), repeats)
        return batch._replace(
            lines=batch.lines[rows],
            flaws=batch.flaws[rows],
            cells=[batch.cells[0].take(rows)],
            text_of=lambda row: batch.text_of(int(rows[row])),
        )

    def add(self, batch: Batch, times_ms: Ints, now_ms: int) -> Tallied:
        return self._records.tally(self._decoded, times_ms, now_ms)

    def advise(self, reason: Reason, batch: Batch, row: int) -> str:
        return self._records.advice(batch.cells[0].at(row), reason)

    def doubts(self) -> list[Doubt]:
        return self._records.doubts()


def step_rows_for(row_count: int) -> int:
    step_rows = 1
    while row_count > MAX_STEPS * step_rows:
        step_rows *= 10
    return step_rows


def new_spool(input_settings: InputSettings, watch_settings: WatchSettings) -> Spool:
    tick_ms = 1 if input_settings.time is None else TICK_MS
    turnover = TURNOVER if watch_settings.forget_after_ms else 1
    max_streams = watch_settings.max_streams * turnover
    return Spool(tick_ms, max_streams, each_of(input_settings), input_settings.cumulative)


class RowCounter:
    """Finds the fields at once, so that a wrong one is refused before anything is written."""

    def __init__(self, file: RowFile, input_settings: InputSettings, spool: Spool) -> None:
        for field in filter(is_outside_value, fields_of(input_settings)):
            part = "a header" if field.startswith("@header") else "the key"
            raise UsageError(f"{field} is {part} of a Kafka record, and a file has none")
        if not file.is_json and (input_settings.explode or input_settings.row_separator):
            raise UsageError(
                f"{file.name} is a table, so --explode and --row-separator do not apply"
            )
        self._by_row, self._spool, tick_ms = input_settings.time is None, spool, spool.tick_ms
        # The latest time that is not in the future or, without --time, the number of rows.
        self.newest_ms = NEVER_MS
        input_settings = with_time_format_shown(file, input_settings)
        self._file, self._versions = file, None
        if input_settings.has_versions:
            self._versions = FileVersions(input_settings, spool, _now_ms())
        self.lag = OutcomeLag()
        self._reader = (
            _Documents(input_settings, tick_ms)
            if file.is_json
            else _Columns(file, input_settings, tick_ms)
        )

    def count(self, account: RowAccount) -> list[Doubt]:
        """Tallies the whole file into the spool."""
        if self._versions is None:
            return self._read(account)
        with closing(self._versions):
            doubts = self._read(account)
            self._versions.finish()
        if not self._by_row:
            self.newest_ms = self._versions.newest_ms
        return [*doubts, *self._versions.doubts()]

    def _read(self, account: RowAccount) -> list[Doubt]:
        # Once it has freed a block this large, glibc reuses each batch's memory for the next.
        # Otherwise it returns it to the system, and page faults cost more than the splitting.
        np.empty(_HEAP_PRIMER_BYTES, np.uint8)
        with ThreadPoolExecutor(1) as pool, progress(f"Reading {self._file.unit}s") as advance:
            waiting: deque[Future[None]] = deque()
            for batch in self._file.batches(self._reader.columns):
                waiting.append(pool.submit(self._add, batch, account))
                if len(waiting) > _BATCHES_AHEAD:
                    waiting.popleft().result()
                advance(batch.share_read)
            for tallying in waiting:
                tallying.result()
        self._take()
        doubts = self._reader.doubts()
        # With many streams its tables are large, and the engine needs the room.
        del self._reader
        return doubts

    def _add(self, batch: Batch, account: RowAccount) -> None:
        batch = self._reader.read(batch)
        done = account.totals.records
        if batch.repeats is None:
            times_ms, row_count = np.arange(done, done + len(batch.lines)), len(batch.lines)
        else:
            times_ms, row_count = batch.lines - 1, int(batch.repeats.sum())
        if self._by_row and row_count:
            self.newest_ms = done + row_count
            self._spool.tick_ms = step_rows_for(self.newest_ms)
            # Versions are ordered by their rows, so they are given their steps later.
            if self._versions is None:
                times_ms //= self._spool.tick_ms
                times_ms *= self._spool.tick_ms
        if batch.flaws.any():
            times_ms = times_ms[batch.flaws == 0]
        tallied = self._reader.add(batch, times_ms, _now_ms())
        self.newest_ms = max(self.newest_ms, tallied.newest_ms)
        self.lag.observe(tallied.times_ms, tallied.ones, tallied.verdicts)
        account.add(batch, tallied.verdicts, lambda why, row: self._reader.advise(why, batch, row))
        if self._reader.tallier.pending_rows >= (_TAKE_VERSIONS if self._versions else _TAKE_ROWS):
            self._take()

    def _take(self) -> None:
        if self._versions is None:
            self._spool.add(self._reader.tallier.take())
        else:
            self._versions.add(self._reader.tallier.take_versions())


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
