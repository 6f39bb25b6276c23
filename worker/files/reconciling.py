"""A file's versions to tallies, in bounded memory.

The first ids are reconciled as they come. The versions of those that find no room are set aside in
temporary files by their hash, and each file is then taken in the same way.
"""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import IO

import numpy as np

from worker.config.input_settings import InputSettings
from worker.count.checks.doubt import Doubt, Weight
from worker.count.tallier import CLOCK_SKEW_MS
from worker.count.versions.reconciler import NO_LIMIT, Reconciler, counter_doubts
from worker.count.versions.rows import STREAMS, Versions, parts_of, with_used_names
from worker.count.versions.table import NO_ROOM
from worker.engine import revisions
from worker.engine.tallies import NEVER_MS
from worker.files.spool import Spool, needing_room
from worker.kernels.arrays import Ints
from worker.kernels.texts import TextTable

# About 250 MB.
MOST_IDS = 4_000_000
_PARTS, _LAST_LEVEL = 16, 3
# A running total needs all its values in one table. So they are split at once, and only once.
_PARTS_OF_COUNTERS = 64
_ROWS_AT_ONCE = 1 << 15


class FileVersions:
    """Adds the tallies to `spool`. Call `finish` after the last version."""

    def __init__(self, input_settings: InputSettings, spool: Spool, now_ms: int) -> None:
        self._settings, self._spool, self._now_ms = input_settings, spool, now_ms
        # Of what counts in the end: the latest time that is not in the future.
        self.newest_ms = NEVER_MS
        self._names, self._exits = TextTable(), ExitStack()
        self._counter_figures: Counter[str] = Counter()
        self._first: _Pass | None = self._new_pass(0, NO_LIMIT)

    def close(self) -> None:
        self._exits.close()

    def add(self, versions: Versions) -> None:
        assert self._first is not None
        self._first.add(self._first.reconciler.table.numbered(with_used_names(versions)))

    def finish(self) -> None:
        waiting = self._end(self._first, level=0)
        self._first = None
        width = STREAMS + len(self._settings.groupings)
        while waiting:
            file, level = waiting.pop()
            this = self._new_pass(level, file.tell() // (8 * width))
            with file:
                file.seek(0)
                while len(numbers := np.fromfile(file, np.int64, _ROWS_AT_ONCE * width)):
                    this.add(numbers.reshape(-1, width))
            waiting += self._end(this, level)

    def doubts(self) -> Iterator[Doubt]:
        if self._settings.cumulative:
            yield from counter_doubts(self._settings, self._counter_figures)
        records = zip(revisions.KINDS, self._spool.records_of_all(), strict=True)
        if told := [f"{count:,} {_spelled(kind, count)}" for kind, count in records if count]:
            yield Doubt("revisions", Weight.REMARK, f"the rows include {', '.join(told)}")

    def _new_pass(self, level: int, row_count: int) -> "_Pass":
        most_ids, parts = (NO_LIMIT if level > _LAST_LEVEL else MOST_IDS), _PARTS
        if self._settings.cumulative:
            most_ids, parts = (NO_LIMIT if level else 0), _PARTS_OF_COUNTERS
        # A table makes room for each whole batch, as if all its ids were new.
        expected_ids = min(row_count, most_ids + 2 * _ROWS_AT_ONCE) + 1
        reconciler = Reconciler(self._settings, expected_ids, self._names)
        this = _Pass(reconciler, self._spool, most_ids, parts, level)
        return self._exits.enter_context(closing(this))

    def _end(self, this: "_Pass | None", level: int) -> list[tuple[IO[bytes], int]]:
        """Gives what it has set aside, and frees its table."""
        assert this is not None
        self._spool.add(this.reconciler.take())
        table = this.reconciler.table
        times_ms, counts = table.times_ms(), table.columns.counts[: len(table)]
        is_seen = (times_ms <= self._now_ms + CLOCK_SKEW_MS) & ((counts[:, 0] | counts[:, 1]) > 0)
        newest_ms = int(times_ms.max(where=is_seen, initial=self.newest_ms))
        self.newest_ms = min(newest_ms, self._now_ms)
        self._counter_figures.update(this.reconciler.figures)
        del this.reconciler
        return [(file, level + 1) for file in this.files.values()]


class _Pass:
    def __init__(
        self, reconciler: Reconciler, spool: Spool, most_ids: int, part_count: int, level: int
    ) -> None:
        self.reconciler, self._spool, self._most_ids = reconciler, spool, most_ids
        self._part_count, self._level = part_count, level
        self.files: dict[int, IO[bytes]] = {}

    def close(self) -> None:
        for file in self.files.values():
            file.close()

    def add(self, rows: Ints) -> None:
        if self._most_ids:
            places = self.reconciler.add(rows, self._spool.tick_ms, self._most_ids)
            rows = rows.compress(places == NO_ROOM, axis=0)
        if len(self.reconciler.changes) >= _ROWS_AT_ONCE:
            self._spool.add(self.reconciler.take())
        for number, part in enumerate(
            parts_of(rows, self._part_count, self._level) if len(rows) else ()
        ):
            if len(part):
                with needing_room():
                    if number not in self.files:
                        self.files[number] = tempfile.TemporaryFile()  # noqa: SIM115
                    self.files[number].write(rows.take(part, axis=0).data)
                    self.files[number].flush()


def _spelled(kind: str, count: int) -> str:
    plural = "outdated versions" if kind == "outdated" else kind
    return plural.removesuffix("s") if count == 1 else plural
