"""Record values of any form to a column for each wanted field."""

from collections.abc import Sequence

import numpy as np

from worker.count.reasons import Reason, Verdicts
from worker.decode.avro.compiler import Program
from worker.decode.extracts import Extracts, Paths
from worker.decode.forms import AVRO, BARE, JSON, JUDGED, WIRE, all_plain, classify, copy_bare
from worker.decode.json import scan
from worker.decode.registry.client import Registry
from worker.decode.registry.schemas import Schemas
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import BLOCK_BYTES, read_only
from worker.kernels.texts import MISSING, Texts


class FieldReader:
    """With `takes_bare`, a bare value is the first field, and its record lacks the others."""

    def __init__(self, fields: Sequence[str], takes_bare: bool, registry: Registry | None) -> None:
        self._fields, self._takes_bare = fields, takes_bare
        self._paths = Paths.of(fields)
        self._stack = np.empty(scan.STACK_SHAPE, np.int64)
        self.schemas = registry and Schemas(registry, fields, takes_bare)

    def read(self, values: Texts) -> tuple[dict[str, Texts], Verdicts]:
        """The columns, and a reason for each record that has no fields. Raises RegistryDown."""
        size, (data, starts, lengths) = values.size, values.read_only()
        verdicts = np.zeros(size, np.uint8)
        if self._takes_bare and all_plain(data, starts, lengths):
            return self._bare_columns(values), verdicts
        starts, lengths = starts.copy(), lengths.copy()
        forms, ids = np.empty(size, np.uint8), np.empty(size, np.int32)
        seen, total_bytes = classify(data, starts, lengths, False, forms, ids, verdicts)
        if self._takes_bare and not seen & (1 << JSON | 1 << WIRE):
            return self._bare_columns(values), verdicts
        found = Extracts(len(self._fields), size, total_bytes + BLOCK_BYTES)
        programs: list[tuple[Program, Ints]] = []
        wrapped = np.flatnonzero(forms == WIRE) if seen & 1 << WIRE else None
        if wrapped is not None:
            programs = self._unwrap(wrapped, ids, forms, verdicts)
            seen |= classify(data, starts, lengths, True, forms, ids, verdicts)[0]
        if seen & 1 << JSON:
            found.used_bytes = scan.scan(
                data, starts, lengths, forms, JSON, *self._paths, self._stack,
                found.starts, found.lengths, found.data, read_only(found.data, np.uint8),
                0, verdicts,
            )  # fmt: skip
        if seen & 1 << BARE and self._takes_bare:
            found.used_bytes = copy_bare(
                data, starts, lengths, forms,
                found.starts[0], found.lengths[0], found.data, found.used_bytes,
            )  # fmt: skip
        elif seen & 1 << BARE:
            verdicts[forms == BARE] = Reason.NOT_AN_OBJECT
        if wrapped is not None and not self.schemas:
            # Only a whole JSON object can be told from Avro without the schema.
            unread = (forms[wrapped] != JSON) | (verdicts[wrapped] != 0)
            verdicts[wrapped[unread]] = Reason.NEEDS_REGISTRY
        for program, records in programs:
            program.run(data, starts, lengths, records, found, verdicts)
        return {field: found.column(i) for i, field in enumerate(self._fields)}, verdicts

    def _bare_columns(self, values: Texts) -> dict[str, Texts]:
        columns = {self._fields[0]: values}
        for field in self._fields[1:]:
            columns[field] = values._replace(lengths=np.full(values.size, MISSING, np.int32))
        return columns

    def _unwrap(
        self, wrapped: Ints, ids: Int32s, forms: Bytes, verdicts: Verdicts
    ) -> list[tuple[Program, Ints]]:
        """Gives each wire-format record its schema's form. Returns the Avro ones by program."""
        if not self.schemas:
            forms[wrapped] = JSON
            return []
        programs = []
        wrapped = wrapped[np.argsort(ids[wrapped], kind="stable")]
        groups = np.split(wrapped, np.flatnonzero(np.diff(ids[wrapped])) + 1)
        plans = self.schemas.plans([int(ids[records[0]]) for records in groups])
        for records, plan in zip(groups, plans, strict=True):
            if plan.program:
                forms[records] = AVRO
                programs.append((plan.program, records))
            else:
                forms[records], verdicts[records] = JUDGED if plan.reason else JSON, plan.reason
        return programs
