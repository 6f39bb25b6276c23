"""A close look at a few records: the first ones, for checks, and any one, for advice."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice

import numpy as np

from worker.config.input_settings import KEY_FIELD
from worker.count.advice import Sample
from worker.count.checks.first_rows import FIRST_ROWS, may_be_a_version
from worker.count.field_names import HEADER_PREFIX, KEY_PREFIX
from worker.count.reasons import MAX_INPUT_BYTES, Reason, Verdicts
from worker.decode.decoded import Decoded
from worker.decode.extracts import WriterSchema
from worker.decode.headers import Headers
from worker.decode.inspection.all_fields import Row, binary_rows, content_of, json_rows
from worker.decode.record_copy import RecordCopy
from worker.decode.record_fields import RecordFields
from worker.decode.registry.client import RegistryDown
from worker.decode.sorting import Sorter
from worker.decode.wanted import WHOLE_RECORD
from worker.kernels.arrays import Ints
from worker.kernels.texts import MISSING, Texts

_MOST_BYTES_KEPT = 1 << 20


class Samples:
    def __init__(self, fields: RecordFields, explode: str | None) -> None:
        self._fields, self._explode = fields, explode
        self.first_records: list[RecordCopy] = []
        self.is_full = False
        self._room_bytes = _MOST_BYTES_KEPT
        # Of so many of the first records.
        self._rows: tuple[int, list[Row]] = 0, []

    def keep(
        self,
        piece: tuple[Texts, Texts, Headers | None],
        sources: Ints | None,
        verdicts: Verdicts,
    ) -> None:
        """`piece` is the keys, values and headers that gave rows with these verdicts."""
        rows = np.flatnonzero(may_be_a_version(verdicts))[:FIRST_ROWS]
        for record in (rows if sources is None else np.unique(sources[rows])).tolist():
            self.first_records.append(RecordCopy.of(*piece, record))
            self._room_bytes -= len(self.first_records[-1].values.data)
            self.is_full = len(self.first_records) == FIRST_ROWS or self._room_bytes <= 0
            if self.is_full:
                return

    def first_rows(self) -> list[Row]:
        """With all the fields of their values, by dotted path."""
        done, rows = self._rows
        binary: dict[WriterSchema, list[bytes]] = {}
        for _, values, headers in self.first_records[done:]:
            with suppress(RegistryDown):
                schema, content = content_of(self._fields.value_sorter, values, headers)
                if schema is None:
                    rows += (own for own, _ in json_rows(content, self._explode) if own)
                else:
                    binary.setdefault(schema, []).append(content)
        for schema, contents in binary.items():
            rows += binary_rows(schema, contents)
        self._rows = len(self.first_records), rows[:FIRST_ROWS]
        return self._rows[1]

    def sample(self, record: RecordCopy, row_of: Callable[[Decoded], int] = lambda _: 0) -> Sample:
        """`row_of` chooses among the rows of a record that has several."""
        keys, values, headers = record
        if values.lengths[0] > MAX_INPUT_BYTES:
            return Sample({})
        try:
            decoded = self._fields.read(*record)
            row = row_of(decoded) if len(decoded.verdicts) > 1 else 0
            fields = _all_fields(self._fields.value_sorter, values, headers, self._explode, row)
            in_key = _all_fields(self._fields.key_sorter, keys, headers, None, 0)
        except RegistryDown:
            return Sample({})
        fields |= {KEY_PREFIX + name: value for name, value in in_key.items()}
        for name, value in headers.pairs(0) if headers else ():
            fields[HEADER_PREFIX + name.decode(errors="replace")] = value
        for field, texts in decoded.columns.items():
            if texts.lengths[row] != MISSING and (
                field != KEY_FIELD or field in self._fields.names
            ):
                fields[field] = texts.at(row)
        has_no_fields = np.all(decoded.is_bare) or decoded.verdicts[row] == Reason.NOT_AN_OBJECT
        return Sample(fields, values.at(0) if has_no_fields else None)

    def without_items(self, record: RecordCopy) -> Sample | None:
        """The fields of a value that gave no items, though it should. None if it did."""
        with suppress(RegistryDown):
            if (
                self._explode not in (None, WHOLE_RECORD)
                and self._fields.read(*record).sources is None
            ):
                return Sample(_all_fields(self._fields.value_sorter, *record[1:], None, 0))
        return None


def _all_fields(
    sorter: Sorter, texts: Texts, headers: Headers | None, explode: str | None, row: int
) -> dict[str, bytes | None]:
    schema, content = content_of(sorter, texts, headers)
    if schema is not None:
        return dict.fromkeys(schema.field_names(into_lists=explode is not None))
    own, around = next(islice(json_rows(content, explode), row, None), ({}, {}))
    return {name: text.encode(errors="replace") for name, text in (own | around | own).items()}
