"""Records to versions: whose each one is, how new, and whether it takes its id back."""

from collections.abc import Iterator, Mapping

import numpy as np

from worker.config.input_settings import KEY_FIELD, InputSettings
from worker.count.checks.doubt import Doubt, Weight
from worker.count.field_names import before_change, operation_field
from worker.count.filters import Filter
from worker.count.reasons import Reason, Verdicts, rejected
from worker.count.text_cache import TextCache, as_texts
from worker.count.versions import rows as version_rows
from worker.count.versions.hashing import hash_into, hashes_of
from worker.count.versions.ranks import Ranks
from worker.count.versions.rows import (
    ID_HIGH,
    ID_LOW,
    IS_REVISION,
    N0,
    N1,
    NO_RANK,
    ORDER,
    RANK,
    STREAMS,
    TIME_MS,
    Versions,
)
from worker.kernels.arrays import Bools, Int32s, Ints
from worker.kernels.jit import kernel
from worker.kernels.texts import MISSING, Texts, grown

# Debezium's operations. Inserts and snapshots are plain versions.
_UPDATE, _DELETE, _TRUNCATE = 1, 2, 3
_OPERATIONS = {b"u": _UPDATE, b"d": _DELETE, b"t": _TRUNCATE}
_KEYS_COMPARED = 16


class VersionReader:
    """For each batch of records, call `note_withdrawals` before any other verdict, then `add`."""

    def __init__(self, input_settings: InputSettings) -> None:
        self._settings = input_settings
        # The Kafka partition that records now come from.
        self.partition = 0
        self._withdrawals = [Filter(condition) for condition in input_settings.withdrawals]
        self._ranks = Ranks(input_settings) if input_settings.version_by else None
        self._id_fields = input_settings.id
        if input_settings.cumulative:
            self._id_fields = tuple(
                f for f in self._id_fields if f not in input_settings.time_fields
            )
        self._operation_field = operation_field(input_settings) if input_settings.id else None
        self._operations = TextCache(lambda text: _OPERATIONS.get(text, 0), 0)
        self._is_update: Bools | None = None
        self._has_truncate = self._has_keyed_tombstones = self._has_other_keys = False
        self._absent_fields = {each.field for each in self._withdrawals}
        self._rows = np.empty((0, STREAMS + len(input_settings.groupings)), np.int64)
        self._row_count = 0
        # Versions whose streams were numbered by an earlier grouping.
        self._earlier: list[Versions] = []
        self._name_hashes = np.empty((0, 2), np.int64)

    @property
    def pending_rows(self) -> int:
        return self._row_count + sum(len(versions.rows) for versions in self._earlier)

    def note_withdrawals(self, columns: Mapping[str, Texts], verdicts: Verdicts) -> None:
        """So that these need no outcome, time or label."""
        for each in self._withdrawals:
            mismatches = verdicts.copy()
            each.apply(columns, mismatches)
            verdicts[mismatches == 0] = Reason.WITHDRAWN
            if each.field in self._absent_fields and (columns[each.field].lengths != MISSING).any():
                self._absent_fields.remove(each.field)
        if self._operation_field is not None and self._operation_field in columns:
            texts = columns[self._operation_field]
            operations = self._operations.read(texts, np.zeros_like(verdicts))
            verdicts[(operations == _DELETE) & (verdicts == 0)] = Reason.WITHDRAWN
            self._is_update = operations == _UPDATE
            self._has_truncate |= bool((operations == _TRUNCATE).any())

    def add(
        self,
        columns: Mapping[str, Texts],
        verdicts: Verdicts,
        *,
        written_ms: Ints,
        times_ms: Ints,
        ones: Ints,
        totals: Ints,
        streams: Int32s,
        names: Texts,
    ) -> None:
        """Keeps a version for each record that is not rejected, here or before.

        Empty `totals` are all 1. `streams` has a row for each grouping, of indices into `names`.
        """
        size = len(verdicts)
        withdraws = (verdicts == Reason.WITHDRAWN) | (verdicts == Reason.TOMBSTONE)
        hashes, faults = self._hashes(columns, verdicts, withdraws)
        ranks = np.zeros(size, np.int64)
        if self._ranks and self._settings.version_by:
            unranked = np.zeros_like(verdicts)
            ranks = self._ranks.read(columns[self._settings.version_by], unranked)
            as_tombstone = withdraws & (unranked == Reason.MISSING_VERSION)
            ranks[as_tombstone], unranked[as_tombstone] = NO_RANK, 0
            faults = np.where(faults, faults, unranked)
        if self._settings.cumulative:
            self._add_counters(hashes, np.where(verdicts, 0, streams), names)
            hashes[:, ID_LOW] ^= times_ms
            # Another counter's rows may be skipped at the very same time.
            must_have_id = is_kept = verdicts == 0
        else:
            # A change feed's tombstone only follows its delete.
            is_spare = (verdicts == Reason.TOMBSTONE) & (self._operation_field is not None)
            must_have_id, is_kept = (verdicts == 0) | (withdraws & ~is_spare), ~rejected(verdicts)
        if faults.any():
            np.copyto(verdicts, faults, where=must_have_id & (faults != 0))
            is_kept = is_kept & (faults == 0)
        self._rows = grown(self._rows, self._row_count + size)
        self._row_count = _append(
            is_kept, verdicts, hashes, ranks, version_rows.order_of(written_ms, self.partition),
            np.where(verdicts, written_ms, times_ms), ones, totals, streams,
            withdraws if self._is_update is None else withdraws | self._is_update,
            self._rows, self._row_count,
        )  # fmt: skip

    def set_aside(self, names: Texts) -> None:
        """Streams are about to be numbered afresh."""
        names, rows = self.take(names)
        self._earlier = [Versions(names, rows.copy())]
        self._name_hashes = self._name_hashes[:0]

    def take(self, names: Texts) -> Versions:
        """All since the last take, in their order. They last until the next `add`."""
        versions = Versions(names, self._rows[: self._row_count])
        self._row_count = 0
        parts, self._earlier = [*self._earlier, versions], []
        return parts[0] if len(parts) == 1 else version_rows.joined(parts)

    def doubts(self) -> Iterator[Doubt]:
        for field in sorted(self._absent_fields):
            text = f"no record so far has the field {field!r} of --withdrawn"
            yield Doubt(f"--withdrawn {field}", Weight.REMARK, text)
        if self._has_truncate:
            yield Doubt(
                "truncate",
                Weight.MISTAKE,
                "this change feed truncates its table, and names no rows in doing so: those that "
                "were counted stay counted. Count only from after the truncate",
            )
        if self._has_keyed_tombstones and self._has_other_keys:
            yield Doubt(
                "tombstones",
                Weight.LIKELY,
                f"a tombstone takes back the id that is its key, but the keys are not the "
                f"{self._id_fields[0]!r} of --id: give --id @key, or --id @key.FIELD",
            )

    def _hashes(
        self, columns: Mapping[str, Texts], verdicts: Verdicts, withdraws: Bools
    ) -> tuple[Ints, Verdicts]:
        hashes, faults = _hashed([columns[field] for field in self._id_fields], len(verdicts))
        takes_keys = KEY_FIELD in columns and len(self._id_fields) == 1
        takes_keys &= self._operation_field is None and not self._settings.cumulative
        if takes_keys and not self._id_fields[0].startswith("@") and not self._has_other_keys:
            counted = np.flatnonzero(verdicts[:_KEYS_COMPARED] == 0)
            of_keys, unkeyed = _hashed([columns[KEY_FIELD].take(counted)], len(counted))
            differs = (of_keys != hashes[counted]).any(axis=1)
            self._has_other_keys = bool((differs & (unkeyed == 0) & (faults[counted] == 0)).any())
        if not withdraws.any():
            return hashes, faults
        if self._operation_field is not None:
            rows = np.flatnonzero(withdraws & (faults != 0))
            earlier = [columns.get(before_change(f) or f, columns[f]) for f in self._id_fields]
            hashes[rows], faults[rows] = _hashed([each.take(rows) for each in earlier], len(rows))
        elif takes_keys and not self._id_fields[0].startswith("@"):
            rows = np.flatnonzero(verdicts == Reason.TOMBSTONE)
            hashes[rows], faults[rows] = _hashed([columns[KEY_FIELD].take(rows)], len(rows))
            self._has_keyed_tombstones |= bool((faults[rows] == 0).any())
        return hashes, faults

    def _add_counters(self, hashes: Ints, streams: Int32s, names: Texts) -> None:
        """Mixes in the names of each record's streams."""
        if (known := len(self._name_hashes)) < names.size:
            added = hashes_of(names.take(slice(known, None)))
            self._name_hashes = np.concatenate([self._name_hashes, added])
        unused = np.zeros(len(hashes), np.uint8)
        for of_grouping in streams:
            hash_into(hashes, as_texts(self._name_hashes[of_grouping]), unused, is_whole_id=False)


def _hashed(fields: list[Texts], size: int) -> tuple[Ints, Verdicts]:
    hashes, faults = np.zeros((size, 2), np.int64), np.zeros(size, np.uint8)
    for texts in fields:
        hash_into(hashes, texts, faults, is_whole_id=len(fields) == 1)
    return hashes, faults


@kernel()
def _append(
    is_kept: Bools, verdicts: Verdicts, hashes: Ints, ranks: Ints, orders: Ints, times_ms: Ints,
    ones: Ints, totals: Ints, streams: Int32s, is_revision: Bools, rows: Ints, row: int,
) -> int:  # fmt: skip
    for i in range(len(verdicts)):
        if not is_kept[i]:
            continue
        counts = verdicts[i] == 0
        rows[row, ID_HIGH], rows[row, ID_LOW] = hashes[i, ID_HIGH], hashes[i, ID_LOW]
        rows[row, RANK], rows[row, ORDER], rows[row, TIME_MS] = ranks[i], orders[i], times_ms[i]
        rows[row, N1] = ones[i] * counts
        rows[row, N0] = ((totals[i] if len(totals) else 1) - ones[i]) * counts
        rows[row, IS_REVISION] = is_revision[i]
        for grouping in range(len(streams)):
            rows[row, STREAMS + grouping] = streams[grouping, i] * counts
        row += 1
    return row
