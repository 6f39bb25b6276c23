"""What each schema id means for reading a record."""

import time
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from worker.count.reasons import Reason
from worker.decode.avro.compiler import AvroSchema
from worker.decode.extracts import UnsupportedSchema, WriterSchema
from worker.decode.registry.client import Registry, RegistryDown, Schema
from worker.decode.registry.schema_ids import ApicurioId, SchemaId, message_indexes

# A replica may lag, or an operator import the schema, so "unknown" is asked again.
_UNKNOWN_FOR_S = 60.0
_ASKING_S = 1.0
_MOST_KEPT = 50_000
_MOST_CHARS_KEPT = 16 << 20


class _Answer(NamedTuple):
    schema: Schema | None
    good_until_s: float = inf


# What a value is read by: a reason to reject it, a binary schema, or None for JSON.
Plan = Reason | WriterSchema | None


class Schemas:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._answers: dict[SchemaId, _Answer] = {}
        self._plans: dict[tuple[SchemaId, tuple[int, ...]], Plan] = {}
        self._chars = 0
        self._is_retry = False

    def can_look_up(self, schema_id: SchemaId | None) -> bool:
        return not isinstance(schema_id, ApicurioId) or self._registry.is_apicurio

    def fetch(self, schema_ids: Sequence[SchemaId]) -> None:
        """Blocks for ids that are new, but not for long however many there are.

        After RegistryDown nothing is forgotten, so that each further call gets further.
        """
        start_s = time.monotonic()
        if not self._is_retry:
            if len(self._answers) + len(self._plans) > _MOST_KEPT or self._chars > _MOST_CHARS_KEPT:
                self._answers, self._plans, self._chars = {}, {}, 0
            for schema_id in schema_ids:
                if self._answers.get(schema_id, _Answer(None)).good_until_s < start_s:
                    del self._answers[schema_id]
        self._is_retry = True
        new = [each for each in dict.fromkeys(schema_ids) if each not in self._answers]
        for done, schema_id in enumerate(new):
            if done and time.monotonic() > start_s + _ASKING_S:
                raise RegistryDown(f"the schema registry has yet to tell of {len(new) - done} ids")
            is_possible = not isinstance(schema_id, int) or schema_id > 0
            schema = self._registry.schema(schema_id) if is_possible else None
            until_s = inf if schema else time.monotonic() + _UNKNOWN_FOR_S
            self._answers[schema_id] = _Answer(schema, until_s)
        self._is_retry = False

    def is_protobuf(self, schema_id: SchemaId) -> bool:
        """Of an id that was just fetched."""
        schema = self._answers[schema_id].schema
        return schema is not None and schema.kind == "PROTOBUF"

    def plan(self, schema_id: SchemaId, index_bytes: bytes = b"") -> Plan:
        """Of an id that was just fetched."""
        schema = self._answers[schema_id].schema
        if schema is None:
            return Reason.UNKNOWN_SCHEMA
        indexes = message_indexes(index_bytes) if schema.kind == "PROTOBUF" else ()
        if indexes is None:
            return Reason.MALFORMED_PROTOBUF
        if (schema_id, indexes) not in self._plans:
            self._plans[schema_id, indexes] = _plan(schema, indexes)
            self._chars += sum(map(len, schema.texts))
        return self._plans[schema_id, indexes]


def _plan(schema: Schema, indexes: tuple[int, ...]) -> Plan:
    try:
        if schema.kind == "AVRO":
            return AvroSchema(schema.texts)
        if schema.kind == "PROTOBUF":
            from worker.decode.protobuf.messages import message_at

            return message_at(schema.texts, indexes)
    except UnsupportedSchema:
        return Reason.UNSUPPORTED_SCHEMA
    return None if schema.kind == "JSON" else Reason.UNSUPPORTED_SCHEMA
