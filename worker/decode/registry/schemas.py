"""What each schema id means for reading a record."""

import time
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from worker.count.reasons import Reason
from worker.decode.avro.compiler import AvroSchema, Program, UnsupportedSchema
from worker.decode.registry.client import Registry, RegistryDown

# A replica may lag, or an operator import the schema, so "unknown" is asked again.
_UNKNOWN_FOR_S = 60.0
_ASKING_S = 1.0
_MOST_KEPT = 50_000
_MOST_KEPT_WHOLE = 8
_MOST_INSTRUCTIONS_KEPT = 1_000_000


class Plan(NamedTuple):
    """A reason to reject, or a program for Avro, or neither for JSON."""

    reason: Reason = Reason.COUNTED
    program: Program | None = None
    good_until_s: float = inf


class Schemas:
    def __init__(self, registry: Registry, fields: Sequence[str], takes_bare: bool) -> None:
        self._registry, self._fields, self._takes_bare = registry, fields, takes_bare
        self._plans: dict[int, Plan] = {}
        self._instructions = 0
        self._is_retry = False
        # The first few by id, so that all fields of the first records can be looked at.
        self.first_avro: dict[int, AvroSchema] = {}

    def plans(self, schema_ids: Sequence[int]) -> list[Plan]:
        """Blocks for ids that are new, but not for long however many there are.

        After RegistryDown nothing is forgotten, so that each further call gets further.
        """
        start_s = time.monotonic()
        if not self._is_retry:
            if len(self._plans) > _MOST_KEPT or self._instructions > _MOST_INSTRUCTIONS_KEPT:
                self._plans, self._instructions = {}, 0
            for schema_id in schema_ids:
                if self._plans.get(schema_id, Plan()).good_until_s < start_s:
                    del self._plans[schema_id]
        self._is_retry = True
        new = [schema_id for schema_id in schema_ids if schema_id not in self._plans]
        for done, schema_id in enumerate(new):
            if done and time.monotonic() > start_s + _ASKING_S:
                raise RegistryDown(f"the schema registry has yet to tell of {len(new) - done} ids")
            plan = self._plans[schema_id] = self._new_plan(schema_id)
            self._instructions += len(plan.program.instructions) if plan.program else 0
        self._is_retry = False
        return [self._plans[schema_id] for schema_id in schema_ids]

    def field_names(self, schema_id: int) -> list[str]:
        """Of an Avro schema that has a program."""
        schema = self._registry.schema(schema_id)
        return AvroSchema(schema.texts).field_names() if schema else []

    def _new_plan(self, schema_id: int) -> Plan:
        schema = self._registry.schema(schema_id) if schema_id > 0 else None
        if schema is None:
            return Plan(Reason.UNKNOWN_SCHEMA, good_until_s=time.monotonic() + _UNKNOWN_FOR_S)
        if schema.kind != "AVRO":
            return Plan() if schema.kind == "JSON" else Plan(Reason.UNSUPPORTED_SCHEMA)
        try:
            avro = AvroSchema(schema.texts)
            program = avro.program(self._fields, self._takes_bare)
        except UnsupportedSchema:
            return Plan(Reason.UNSUPPORTED_SCHEMA)
        if len(self.first_avro) < _MOST_KEPT_WHOLE:
            self.first_avro[schema_id] = avro
        return Plan(program=program)
