"""A file's rows to tallies. One thread reads and splits while another tallies."""

import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from worker.config.input_settings import KEY_FIELD, InputSettings
from worker.config.watch_settings import TICK_MS, WatchSettings
from worker.count.advice import advice
from worker.count.reasons import Reason
from worker.count.tallier import Tallied, Tallier, fields_of
from worker.engine.tallies import NEVER_MS
from worker.errors import UsageError
from worker.files.progress import progress
from worker.files.read.batch import Batch, RowFile
from worker.files.read.columns import column_of, header_note
from worker.files.rejects import Account
from worker.files.spool import Spool
from worker.kernels.arrays import Ints
from worker.kernels.texts import MISSING, Texts

# Without --time a step is 1, 10, 100… rows: the fewest that make no more steps than this.
MAX_STEPS = 10_000
# With --forget-after, this many times --max-streams may come and go over a file.
TURNOVER = 10
_BATCHES_AHEAD = 3
_HEAP_PRIMER_BYTES = 30 << 20
_TAKE_ROWS = 1 << 18


class _Columns:
    """Tallies a table's cells."""

    def __init__(self, file: RowFile, input_settings: InputSettings, tick_ms: int) -> None:
        self.tallier, self._input_settings = Tallier(input_settings, tick_ms), input_settings
        self._found = {
            field: column_of(file, input_settings, field) for field in self.tallier.fields
        }
        self.columns = sorted(set(self._found.values()))
        file.notes += header_note(file, self._found)

    def add(self, cells: list[Texts], times_ms: Ints, now_ms: int) -> Tallied:
        return self.tallier.add(self._by_field(cells), times_ms, now_ms)

    def advise(self, reason: Reason, batch: Batch, row: int) -> str:
        sample = {field: texts.at(row) for field, texts in self._by_field(batch.cells).items()}
        return advice(self._input_settings, reason, sample)

    def _by_field(self, cells: list[Texts]) -> dict[str, Texts]:
        return {field: cells[self.columns.index(at)] for field, at in self._found.items()}


class _Documents:
    """Tallies JSON Lines, as a topic's values are."""

    def __init__(self, input_settings: InputSettings, tick_ms: int) -> None:
        from worker.decode.records import RecordReader

        self._records = RecordReader(input_settings, tick_ms=tick_ms)
        self.tallier = self._records.tallier
        self.columns = [0]

    def add(self, cells: list[Texts], times_ms: Ints, now_ms: int) -> Tallied:
        values = cells[0]
        keys = values._replace(lengths=np.full(values.size, MISSING, np.int32))
        return self._records.add(keys, values, times_ms, now_ms)

    def advise(self, reason: Reason, batch: Batch, row: int) -> str:
        return self._records.advice(batch.cells[0].at(row), reason)


class Counter:
    """Finds the fields at once, so that a wrong one is refused before anything is written."""

    def __init__(
        self, file: RowFile, input_settings: InputSettings, watch_settings: WatchSettings
    ) -> None:
        if KEY_FIELD in fields_of(input_settings):
            raise UsageError("@key is the key of a Kafka record, and a file has none")
        self.by_row = input_settings.time is None
        tick_ms = 1 if self.by_row else TICK_MS
        turnover = TURNOVER if watch_settings.forget_after_ms else 1
        self.spool = Spool(tick_ms, watch_settings.max_streams * turnover)
        # The latest time that is not in the future or, `by_row`, the number of rows.
        self.newest_ms = NEVER_MS
        self._file = file
        self._reader = (
            _Documents(input_settings, tick_ms)
            if file.is_json
            else _Columns(file, input_settings, tick_ms)
        )

    def count(self, account: Account) -> None:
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
        self.spool.add(self._reader.tallier.take())
        # With many streams its tables are large, and the engine needs the room.
        del self._reader

    def _add(self, batch: Batch, account: Account) -> None:
        times_ms = np.arange(account.rows, account.rows + len(batch.lines))
        if self.by_row and len(times_ms):
            self.newest_ms = int(times_ms[-1]) + 1
            while self.newest_ms > MAX_STEPS * self.spool.tick_ms:
                self.spool.tick_ms *= 10
            times_ms //= self.spool.tick_ms
            times_ms *= self.spool.tick_ms
        if batch.flaws.any():
            times_ms = times_ms[batch.flaws == 0]
        tallied = self._reader.add(batch.sound_cells(), times_ms, time.time_ns() // 1_000_000)
        self.newest_ms = max(self.newest_ms, tallied.newest_ms)
        account.add(batch, tallied.verdicts, lambda why, row: self._reader.advise(why, batch, row))
        if self._reader.tallier.pending_rows >= _TAKE_ROWS:
            self.spool.add(self._reader.tallier.take())
