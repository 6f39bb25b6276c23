"""The ids whose hashes fall in one partition of the versions topic. It has no I/O.

Each commit appends the rows that it changed to the ids topic, where a later row replaces an
earlier. Once that log is twice the table, commits also copy the table to its end, a part each and
in proportion to what they change. What lies before a whole copy is no longer needed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import structs

from worker.config.monitor import Monitor
from worker.config.watch_settings import TICK_MS
from worker.count.versions.reconciler import Reconciler
from worker.count.versions.rows import Versions
from worker.engine.tallies import NEVER_MS
from worker.kernels.arrays import Ints
from worker.shards.ledger import Ledger, Span, Statement, added_up
from worker.shards.relays import Progress
from worker.storage import blocks, version_blocks
from worker.storage.structures import IdsHead

# To a restore, a record costs as much as this many rows.
_ROWS_A_RECORD_COSTS = 200
_FEWEST_LOG_ROWS = 200_000
_LOG_TIMES_TABLE = _COPIED_PER_CHANGED = 2
# Roughly, as sent.
_ROW_BYTES, _TALLY_BYTES = 28, 6
# A table passes its limit between commits, and while it is restored: the log has forgotten ids.
_SLACK = 1.05


class Commit(NamedTuple):
    # (shard, block) for the tallies topic.
    tallies: list[tuple[int, bytes]]
    # For this shard's partition of the ids topic.
    rows: list[bytes]


@dataclass
class _Copy:
    """Of the table to the end of its log, under way."""

    ids_offset: int
    next_row: int
    end_row: int
    log_rows: int = 0


class IdShard:
    def __init__(
        self, monitor: Monitor, number: int, shard_count: int, head: IdsHead | None, ids_end: int
    ) -> None:
        """Where there is a head, `load` its rows next."""
        self.number, self._watch_settings = number, monitor.watch_settings
        self._most_ids = self._forget_at_ids = -(-monitor.watch_settings.max_ids // shard_count)
        self.reconciler = Reconciler(monitor.input_settings, int(_SLACK * self._most_ids))
        self.head = head or IdsHead(0, 0, Ledger(), Progress(), NEVER_MS)
        self.reconciler.table.forgotten_until_ms = self.head.forgotten_until_ms
        self.ledger, self._progress = self.head.ledger, self.head.progress
        # In the versions topic: after the last block that was taken.
        self.offset = self.head.versions_offset
        self._ids_end, self._log_rows = ids_end, 0
        self._copy: _Copy | None = None
        self._forgot_before_ms = NEVER_MS
        # Since the last commit.
        self._changed: list[Ints] = []
        self._rejected: dict[str, int] = {}
        self._skipped: dict[str, int] = {}
        self._sent_at_ms = 0

    def __len__(self) -> int:
        return len(self.reconciler.table)

    @property
    def has_uncommitted(self) -> bool:
        return self.offset != self.head.versions_offset

    @property
    def uncommitted_bytes(self) -> int:
        rows = sum(map(len, self._changed)) * (1 + _COPIED_PER_CHANGED * bool(self._copy))
        return rows * _ROW_BYTES + len(self.reconciler.changes) * _TALLY_BYTES

    @property
    def is_over_limit(self) -> bool:
        return len(self) > self._forget_at_ids

    @property
    def may_have_expired_ids(self) -> bool:
        remember_ms = self._watch_settings.remember_ms
        return bool(remember_ms and self._horizon_ms() > self._forgot_before_ms + remember_ms // 10)

    def load(self, rows: Versions) -> None:
        self.reconciler.table.load(rows)
        self.reconciler.relink()
        self._log_rows += len(rows.rows) + _ROWS_A_RECORD_COSTS
        if len(self) > _SLACK * self._forget_at_ids:
            self.forget()

    def take_block(self, block: bytes, offset: int) -> None:
        """Raises ThetaError, and changes no id, if it does not follow from those before it."""
        statement, versions = version_blocks.decode(block)
        self.ledger.enter(statement)
        self.offset, self._sent_at_ms = offset + 1, statement.sent_at_ms
        if len(versions.rows):
            places = self.reconciler.add(self.reconciler.table.numbered(versions), TICK_MS)
            self._changed.append(places[places >= 0])
        if self.number == 0:
            self._rejected = added_up(self._rejected, statement.rejected)
            self._skipped = added_up(self._skipped, statement.skipped)
        # A transaction's reports come with its last block.
        is_whole = bool(statement.reports)
        self._progress = self._now() if is_whole else structs.replace(self._progress, paused=False)

    def commit(self) -> Commit:
        """What to send, in one transaction. From here on it is taken as committed."""
        ledger, table = self.ledger, self.reconciler.table
        assert ledger.identity is not None
        statement = Statement(
            identity=ledger.identity,
            partition_count=len(ledger.clock.partitions),
            sent_at_ms=self._sent_at_ms,
            newest_ms=ledger.clock.newest_ms,
            spans=(Span(self.number, self.head.versions_offset, self.offset),),
            rejected=self._rejected,
            skipped=self._skipped,
            id_shard=self.number,
            progress=self._progress,
        )
        tallies = list(blocks.encode_for_shards(statement, self.reconciler.take()))
        rows, ids_offset = self._rows_to_log()
        self.head = IdsHead(
            ids_offset, self.offset, ledger, self._progress, table.forgotten_until_ms
        )
        self._changed, self._rejected, self._skipped = [], {}, {}
        most, records = version_blocks.MOST_ROWS, list[bytes]()
        for first in range(0, max(len(rows), 1), most):
            head = self.head if first + most >= len(rows) else None
            records += version_blocks.encode_rows(head, table.export(rows[first : first + most]))
        return Commit(tallies, records)

    def note_commit(self, last_ids_offset: int) -> None:
        self._ids_end = last_ids_offset + 1

    def forget(self) -> bool:
        """What --remember and --max-ids ask for, once all is committed. Says if the latter did."""
        self._forgot_before_ms = self._horizon_ms()
        kept, was_full = self.reconciler.forget(self._forgot_before_ms, self._most_ids)
        # The latest values of running totals are kept, whatever the limit.
        is_stuck = len(self) > self._most_ids
        self._forget_at_ids = len(self) + len(self) // 10 if is_stuck else self._most_ids
        if kept is not None and (copy := self._copy):
            copy.next_row, copy.end_row = (
                int(kept[: copy.next_row].sum()),
                int(kept[: copy.end_row].sum()),
            )
        return was_full and kept is not None

    def _horizon_ms(self) -> int:
        """By the slowest partition's event time, so that no id is forgotten for being unread."""
        remember_ms, watermark_ms = self._watch_settings.remember_ms, self.ledger.clock.watermark_ms
        return NEVER_MS if remember_ms is None else watermark_ms - remember_ms

    def _now(self) -> Progress:
        ledger, clock = self.ledger, self.ledger.clock
        return Progress(
            started=ledger.started,
            next_offsets=dict(ledger.next_offsets),
            each=dict(ledger.each),
            watermark_ms=clock.watermark_ms,
            now_ms=clock.now_ms,
            heard_at_ms=clock.heard_at_ms,
            paused=clock.paused,
            periods=dict(clock.periods),
        )

    def _rows_to_log(self) -> tuple[Ints, int]:
        """The table's rows for this commit, and the offset that a restore will then start from."""
        rows = np.sort(np.concatenate([np.empty(0, np.int64), *self._changed]))
        rows = rows[np.diff(rows, prepend=-1) > 0]
        cost = len(rows) + _ROWS_A_RECORD_COSTS
        if not self._copy and self._log_rows > _LOG_TIMES_TABLE * len(self) + _FEWEST_LOG_ROWS:
            self._copy = _Copy(self._ids_end, 0, len(self))
        self._log_rows += cost
        if not (copy := self._copy):
            return rows, self.head.ids_offset
        copied = np.arange(
            copy.next_row, min(copy.next_row + _COPIED_PER_CHANGED * cost, copy.end_row)
        )
        rows = np.concatenate([copied, rows])
        copy.next_row += len(copied)
        copy.log_rows += cost + len(copied)
        self._log_rows += len(copied)
        if copy.next_row < copy.end_row:
            return rows, self.head.ids_offset
        self._log_rows, self._copy = copy.log_rows, None
        return rows, copy.ids_offset
