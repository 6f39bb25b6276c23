"""Kafka records, or the lines of a JSON Lines file, to tallies."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from worker.config.input_settings import KEY_FIELD, InputSettings
from worker.config.watch_settings import TICK_MS
from worker.count.advice import Sample, advice
from worker.count.reasons import MAX_RECORD_BYTES, Reason
from worker.count.tallier import DEFAULT_OUTCOME, Tallied, Tallier
from worker.decode.field_reader import FieldReader
from worker.decode.forms import WIRE_HEADER_BYTES
from worker.decode.registry.client import Registry, RegistryDown
from worker.errors import UsageError
from worker.kernels.arrays import Ints
from worker.kernels.texts import MISSING, Texts


class RecordReader:
    """For one thread at a time. Take the tallies from `tallier`."""

    def __init__(
        self,
        input_settings: InputSettings,
        registry: Registry | None = None,
        tick_ms: int = TICK_MS,
    ) -> None:
        self.tallier = Tallier(input_settings, tick_ms)
        self._input_settings = input_settings
        fields = [field for field in self.tallier.fields if field != KEY_FIELD]
        if KEY_FIELD in (input_settings.outcome, input_settings.positives, input_settings.total):
            raise UsageError("@key can be given to --by, --where and --time only")
        needed = {
            input_settings.outcome,
            input_settings.total,
            input_settings.time,
            *dict(input_settings.where),
        }
        takes_bare = needed <= {None, KEY_FIELD, DEFAULT_OUTCOME} and not input_settings.total
        self._fields = FieldReader(fields, takes_bare, registry)

    def add(self, keys: Texts, values: Texts, times_ms: Ints, now_ms: int) -> Tallied:
        """Blocks for a schema that is new. If it raises RegistryDown, nothing was tallied."""
        columns, verdicts = self._fields.read(values)
        return self.tallier.add(columns | {KEY_FIELD: keys}, times_ms, now_ms, verdicts)

    def advice(self, value: bytes, reason: Reason) -> str:
        """One line on why a record with this value got `reason`, and what would fix it."""
        sample: Sample = {}
        if len(value) <= MAX_RECORD_BYTES:
            with suppress(RegistryDown, ValueError, RecursionError):
                sample = self._sample(value)
        return advice(self._input_settings, Reason(reason), sample)

    def _sample(self, value: bytes) -> Sample:
        """The wanted fields that the record has, with their values, and the names of the rest."""
        columns, _ = self._fields.read(Texts.of([value]))
        found = {
            field: texts.at(0) for field, texts in columns.items() if texts.lengths[0] != MISSING
        }
        schemas, names = self._fields.schemas, list[str]()
        is_wrapped = len(value) >= WIRE_HEADER_BYTES and value[0] == 0
        schema_id = int.from_bytes(value[1:WIRE_HEADER_BYTES], signed=True)
        if is_wrapped and schemas and schemas.plans([schema_id])[0].program:
            names = schemas.field_names(schema_id)
        else:
            with suppress(ValueError):
                text = value[WIRE_HEADER_BYTES * is_wrapped :].decode("utf-8-sig", "replace")
                names = list(_paths(json.loads(text), ""))
        return dict.fromkeys(names) | found


def _paths(value: Any, prefix: str) -> Iterator[str]:
    if isinstance(value, dict) and value:
        # Kafka Connect's envelope describes its payload at length, and that would bury the fields.
        for key in ["payload"] if value.keys() == {"schema", "payload"} else value:
            yield from _paths(value[key], f"{prefix}.{key}")
    elif prefix:
        yield prefix[1:]
