"""Kafka records, or the lines of a JSON Lines file, to tallies."""

from contextlib import suppress
from typing import Any

import numpy as np

from worker.config.input_settings import KEY_FIELD, InputSettings
from worker.config.watch_settings import TICK_MS
from worker.count.advice import Sample, absent_field_advice, advice
from worker.count.checks.doubt import Doubt, Weight
from worker.count.checks.first_rows import FIRST_ROWS, first_row_doubts, may_be_a_version
from worker.count.field_names import DEFAULT_OUTCOME, literal_fields, nearest_field
from worker.count.reasons import MAX_INPUT_BYTES, Reason, Verdicts
from worker.count.tallier import Tallied, Tallier
from worker.decode.avro.compiler import UnsupportedSchema
from worker.decode.avro.members import avro_members
from worker.decode.change_feed import Changes, zone_doubts
from worker.decode.decoded import Decoded
from worker.decode.field_reader import FieldReader
from worker.decode.forms import WIRE_HEADER_BYTES
from worker.decode.headers import Headers
from worker.decode.json.members import members, parse_json
from worker.decode.json.scan import OPEN_OBJECT
from worker.decode.record_copy import RecordCopy
from worker.decode.registry.client import Registry, RegistryDown
from worker.errors import UsageError
from worker.kernels.arrays import Ints
from worker.kernels.texts import MISSING, Texts

_MOST_BYTES_KEPT = 1 << 20


class RecordReader:
    """For one thread at a time. Take the tallies from `tallier`."""

    def __init__(
        self,
        input_settings: InputSettings,
        registry: Registry | None = None,
        tick_ms: int = TICK_MS,
        table_separator: str | None = None,
    ) -> None:
        self.tallier = Tallier(input_settings, tick_ms, table_separator)
        self._input_settings = input_settings
        counts = (*input_settings.positives, *input_settings.negatives, *input_settings.total)
        if KEY_FIELD in (input_settings.outcome, *counts):
            raise UsageError("@key can be given to --by, --each, --where and --time only")
        fields = [field for field in self.tallier.fields if field != KEY_FIELD]
        self._changes = Changes.of(input_settings)
        if self._changes:
            fields.append(self._changes.field)
        fields += literal_fields(input_settings)
        tested = (condition.field for condition in input_settings.conditions)
        needed = {input_settings.outcome, input_settings.time, *tested}
        takes_bare = needed <= {None, KEY_FIELD, DEFAULT_OUTCOME} and not counts
        self._fields = FieldReader(fields, takes_bare, registry)
        # For `doubts`, which looks at all their fields.
        self._first_values: list[bytes] = []
        self._wants_values = True
        self._last_values = Texts.of([])
        # Those of the first so many values that are Avro.
        self._avro_rows: tuple[int, list[dict[str, str]]] = 0, []

    def read(self, keys: Texts, values: Texts, headers: Headers | None = None) -> Decoded:
        """Blocks for a schema that is new. Raises RegistryDown."""
        if headers is not None and headers.with_schema.size:
            decoded = self._read_with_headers(values, headers.with_schema)
        else:
            decoded = self._fields.read(values)
        self._last_values = values
        return decoded._replace(columns=decoded.columns | {KEY_FIELD: keys})

    def tally(self, decoded: Decoded, times_ms: Ints, now_ms: int) -> Tallied:
        """Counts what `read` last gave. `times_ms` has a time for each row."""
        columns, verdicts, is_bare, _ = decoded
        tallied = self.tallier.add(columns, times_ms, now_ms, verdicts, is_bare)
        if self._changes:
            self._changes.note(columns[self._changes.field], tallied.verdicts)
        if self._wants_values:
            self._keep_first_values(self._last_values, tallied.verdicts)
        return tallied

    def add(
        self,
        keys: Texts,
        values: Texts,
        times_ms: Ints,
        now_ms: int,
        headers: Headers | None = None,
    ) -> Tallied:
        """`read` and `tally`, with a time for each record."""
        decoded = self.read(keys, values, headers)
        times_ms = times_ms if decoded.sources is None else times_ms[decoded.sources]
        return self.tally(decoded, times_ms, now_ms)

    def advice(self, record: RecordCopy | bytes, reason: Reason) -> str:
        """One line on why a record, or one with this value, got `reason`, and what would fix it."""
        value = record if isinstance(record, bytes) else record.values.at(0)
        sample = Sample({}) if reason is Reason.SCHEMA_IN_HEADER else self._sample(value)
        return advice(self._input_settings, Reason(reason), sample)

    def doubts(self) -> list[Doubt]:
        """What the records so far say against the options."""
        doubts = [*self._absent_field_doubts(), *self.tallier.doubts()]
        if self._changes:
            doubts += self._changes.doubts()
        rows = []
        for value in self._first_values:
            with suppress(ValueError):
                document = _document(value)
                rows.append(members(document))
                if len(rows) == 1:
                    doubts += zone_doubts(document, self._input_settings)
        return [*doubts, *first_row_doubts(rows + self._first_avro_rows(), self._input_settings)]

    def _first_avro_rows(self) -> list[dict[str, str]]:
        done, rows = self._avro_rows
        new = [value for value in self._first_values[done:] if _is_wrapped(value)]
        schemas = self._fields.schemas.first_avro if self._fields.schemas else {}
        for schema_id, schema in schemas.items():
            bodies = [each[WIRE_HEADER_BYTES:] for each in new if _schema_id(each) == schema_id]
            with suppress(UnsupportedSchema):
                rows += avro_members(schema, bodies) if bodies else []
        self._avro_rows = len(self._first_values), rows
        return rows

    def _read_with_headers(self, values: Texts, records: Ints) -> Decoded:
        """Only a JSON object can be read without its schema. Avro's bytes can pass for others."""
        records = records[values.lengths[records] >= 0]
        filled = records[values.lengths[records] > 0]
        objects = filled[values.data[values.starts[filled]] == OPEN_OBJECT]
        lengths = values.lengths.copy()
        lengths[records] = MISSING
        lengths[objects] = values.lengths[objects]
        decoded = self._fields.read(values._replace(lengths=lengths))
        decoded.verdicts[records[decoded.verdicts[records] != 0]] = Reason.SCHEMA_IN_HEADER
        return decoded

    def _keep_first_values(self, values: Texts, verdicts: Verdicts) -> None:
        kept = self._first_values
        room_bytes = _MOST_BYTES_KEPT - sum(map(len, kept))
        for record in np.flatnonzero(may_be_a_version(verdicts))[:FIRST_ROWS].tolist():
            kept.append(values.at(record))
            room_bytes -= len(kept[-1])
            if len(kept) == FIRST_ROWS or room_bytes <= 0:
                self._wants_values = False
                return

    def _absent_field_doubts(self) -> list[Doubt]:
        absent = self.tallier.absent_fields() if self._first_values else []
        if not absent:
            return []
        sample = self._sample(self._first_values[0])
        doubts = []
        for field in absent:
            is_misspelled = nearest_field(field, list(sample.fields)) not in (None, field)
            option = "--by" if field in self._input_settings.by else "--each"
            cause = absent_field_advice(option, field, sample)
            if sample.bare is not None and field != KEY_FIELD:
                cause = "the records are bare values, which have no fields"
            weight = Weight.MISTAKE if is_misspelled else Weight.LIKELY
            named = f"{option} {field}"
            doubts.append(Doubt(named, weight, f"no record has {named}: {cause}"))
        return doubts

    def _sample(self, value: bytes) -> Sample:
        if len(value) > MAX_INPUT_BYTES:
            return Sample({})
        try:
            columns, verdicts, is_bare, _ = self._fields.read(Texts.of([value]))
            others = self._all_fields(value)
        except RegistryDown:
            return Sample({})
        wanted = {
            field: texts.at(0) for field, texts in columns.items() if texts.lengths[0] != MISSING
        }
        has_no_fields = np.any(is_bare) or verdicts[0] == Reason.NOT_AN_OBJECT
        return Sample(others | wanted, value if has_no_fields else None)

    def _all_fields(self, value: bytes) -> dict[str, bytes | None]:
        schemas = self._fields.schemas
        schema_id = _schema_id(value)
        if _is_wrapped(value) and schemas and schemas.plans([schema_id])[0].program:
            return dict.fromkeys(schemas.field_names(schema_id))
        try:
            texts = members(_document(value))
        except ValueError:
            return {}
        return {name: text.encode(errors="replace") for name, text in texts.items()}


def _is_wrapped(value: bytes) -> bool:
    return len(value) >= WIRE_HEADER_BYTES and value[0] == 0


def _schema_id(value: bytes) -> int:
    return int.from_bytes(value[1:WIRE_HEADER_BYTES], signed=True)


def _document(value: bytes) -> Any:
    return parse_json(value[WIRE_HEADER_BYTES:] if _is_wrapped(value) else value)
