"""Kafka records, or the lines of a JSON Lines file, to tallies."""

import numpy as np

from worker.config.input_settings import KEY_FIELD, InputSettings
from worker.config.watch_settings import TICK_MS
from worker.count.advice import Sample, absent_field_advice, advice
from worker.count.checks.doubt import Doubt, Weight
from worker.count.checks.first_rows import first_row_doubts
from worker.count.field_names import (
    is_outside_value,
    literal_fields,
    nearest_field,
    no_such_field,
)
from worker.count.reasons import Reason
from worker.count.tallier import Tallied, Tallier
from worker.decode.change_feed import Changes, zone_doubts
from worker.decode.decoded import Decoded
from worker.decode.headers import Headers
from worker.decode.inspection.samples import Samples
from worker.decode.record_copy import RecordCopy
from worker.decode.record_fields import NO_MESSAGES, Messages, RecordFields
from worker.decode.registry.client import Registry
from worker.errors import UsageError
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts
from worker.terminal import printable

# What a record gets if it has no list where --explode names one.
_LISTLESS = Reason.MISSING_OUTCOME, Reason.MISSING_COUNT, Reason.NO_WHERE_FIELD


class RecordReader:
    """For one thread at a time. Take the tallies from `tallier`."""

    def __init__(
        self,
        input_settings: InputSettings,
        registry: Registry | None = None,
        tick_ms: int = TICK_MS,
        table_separator: str | None = None,
        messages: Messages = NO_MESSAGES,
    ) -> None:
        self.tallier = Tallier(input_settings, tick_ms, table_separator)
        self._input_settings = input_settings
        counts = (*input_settings.positives, *input_settings.negatives, *input_settings.total)
        if KEY_FIELD in (input_settings.outcome, *counts):
            raise UsageError("@key can be given to --by, --each, --where and --time only")
        fields = list(self.tallier.fields)
        self._changes = Changes.of(input_settings)
        if self._changes:
            fields.append(self._changes.field)
        fields += literal_fields(input_settings)
        self._fields = RecordFields(input_settings, fields, registry, messages)
        self._samples = Samples(self._fields, input_settings.explode)
        # What `read` was last given, for as long as samples are taken.
        self._piece: tuple[Texts, Texts, Headers | None] | None = None

    def read(self, keys: Texts, values: Texts, headers: Headers | None = None) -> Decoded:
        """Blocks for a schema that is new. Raises RegistryDown."""
        self._piece = None if self._samples.is_full else (keys, values, headers)
        return self._fields.read(keys, values, headers)

    def tally(self, decoded: Decoded, times_ms: Ints, now_ms: int) -> Tallied:
        """Counts what `read` last gave. `times_ms` has a time for each row."""
        columns, verdicts, is_bare, sources = decoded
        tallied = self.tallier.add(columns, times_ms, now_ms, verdicts, is_bare)
        if self._changes:
            self._changes.note(columns[self._changes.field], tallied.verdicts)
        if self._piece:
            self._samples.keep(self._piece, sources, tallied.verdicts)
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

        def first_with_reason(decoded: Decoded) -> int:
            columns, verdicts, is_bare, _ = decoded
            times_ms = np.zeros(len(verdicts), np.int64)
            tallied = Tallier(self._input_settings).add(columns, times_ms, 0, verdicts, is_bare)
            return int(np.argmax(tallied.verdicts == reason))

        record = RecordCopy.of_value(record) if isinstance(record, bytes) else record
        sample = self._samples.sample(record, first_with_reason)
        if reason in _LISTLESS and (whole := self._samples.without_items(record)):
            return printable(_no_list_advice(self._input_settings.explode or "", whole))
        return advice(self._input_settings, Reason(reason), sample)

    def doubts(self) -> list[Doubt]:
        """What the records so far say against the options."""
        doubts = [*self._absent_field_doubts(), *self.tallier.doubts()]
        if self._changes:
            doubts += self._changes.doubts()
        rows = self._samples.first_rows()
        if rows:
            doubts += zone_doubts(rows[0], self._input_settings)
        return [*doubts, *first_row_doubts(rows, self._input_settings)]

    def _absent_field_doubts(self) -> list[Doubt]:
        first_records = self._samples.first_records
        absent = self.tallier.absent_fields() if first_records else []
        if not absent:
            return []
        sample = self._samples.sample(first_records[0])
        doubts = []
        for field in absent:
            is_misspelled = nearest_field(field, list(sample.fields)) not in (None, field)
            option = "--by" if field in self._input_settings.by else "--each"
            cause = absent_field_advice(option, field, sample)
            if sample.bare is not None and not is_outside_value(field):
                cause = "the records are bare values, which have no fields"
            weight = Weight.MISTAKE if is_misspelled else Weight.LIKELY
            named = f"{option} {field}"
            doubts.append(Doubt(named, weight, f"no record has {named}: {cause}"))
        return doubts


def _no_list_advice(path: str, sample: Sample) -> str:
    if sample.has(path):
        return f"--explode needs a list, but a record has {sample.shown(path)}"
    return no_such_field("--explode", path, list(sample.fields))
