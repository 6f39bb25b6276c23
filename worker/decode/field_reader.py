"""Record values of any form to a column for each wanted field."""

from collections.abc import Sequence

import numpy as np

from worker.count.reasons import Reason, Verdicts
from worker.decode.decoded import Decoded
from worker.decode.extracts import Decoder, Extracts
from worker.decode.forms import AVRO, BARE, JSON, JUDGED, WIRE, BareDecoder, all_plain, classify
from worker.decode.json.scan import JsonDecoder
from worker.decode.registry.client import Registry
from worker.decode.registry.schemas import Schemas
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import BLOCK_BYTES
from worker.kernels.texts import MISSING, Texts


class FieldReader:
    """With `takes_bare`, a bare value is the first field, and its record lacks the others."""

    def __init__(self, fields: Sequence[str], takes_bare: bool, registry: Registry | None) -> None:
        self._fields, self._takes_bare = fields, takes_bare
        self._json, self._bare = JsonDecoder(fields), BareDecoder()
        self._every_record = np.empty(0, np.int64)
        self.schemas = None if registry is None else Schemas(registry, fields, takes_bare)

    def read(self, values: Texts) -> Decoded:
        """Raises RegistryDown."""
        size, (data, starts, lengths) = values.size, values.read_only()
        verdicts = np.zeros(size, np.uint8)
        if self._takes_bare and all_plain(data, starts, lengths):
            return Decoded(self._bare_columns(values), verdicts, True)
        starts, lengths = starts.copy(), lengths.copy()
        forms, ids = np.empty(size, np.uint8), np.empty(size, np.int32)
        seen, total_bytes = classify(data, starts, lengths, False, forms, ids, verdicts)
        if self._takes_bare and not seen & (1 << JSON | 1 << WIRE):
            return Decoded(self._bare_columns(values), verdicts, True)
        work: list[tuple[Decoder, Ints]] = []
        programs: list[tuple[Decoder, Ints]] = []
        wrapped = np.flatnonzero(forms == WIRE) if seen & 1 << WIRE else None
        if wrapped is not None:
            programs = self._unwrap(wrapped, ids, forms, verdicts)
            seen |= classify(data, starts, lengths, True, forms, ids, verdicts)[0]
        if seen & 1 << JSON:
            is_all_json = seen == 1 << JSON
            work.append((self._json, self._all(size) if is_all_json else _of_form(forms, JSON)))
        is_bare = bool(seen & 1 << BARE) and forms == BARE
        if seen & 1 << BARE and self._takes_bare:
            work.append((self._bare, _of_form(forms, BARE)))
        elif seen & 1 << BARE:
            verdicts[is_bare] = Reason.NOT_AN_OBJECT
        found = Extracts(len(self._fields), size, total_bytes + BLOCK_BYTES)
        # Programs come last, since they may use more than their share of the room.
        for decoder, records in work + programs:
            decoder.decode(Texts(data, starts, lengths), records, found, verdicts)
        if wrapped is not None and not self.schemas:
            # Only a whole JSON object can be told from Avro without the schema.
            unread = (forms[wrapped] != JSON) | (verdicts[wrapped] != 0)
            verdicts[wrapped[unread]] = Reason.NEEDS_REGISTRY
        columns = {field: found.column(i) for i, field in enumerate(self._fields)}
        return Decoded(columns, verdicts, is_bare)

    def _all(self, size: int) -> Ints:
        if size > len(self._every_record):
            self._every_record = np.arange(size)
        return self._every_record[:size]

    def _bare_columns(self, values: Texts) -> dict[str, Texts]:
        columns = {self._fields[0]: values}
        for field in self._fields[1:]:
            columns[field] = values._replace(lengths=np.full(values.size, MISSING, np.int32))
        return columns

    def _unwrap(
        self, wrapped: Ints, ids: Int32s, forms: Bytes, verdicts: Verdicts
    ) -> list[tuple[Decoder, Ints]]:
        """Gives each wire-format record its schema's form. Returns the Avro ones by program."""
        if not self.schemas:
            forms[wrapped] = JSON
            return []
        programs: list[tuple[Decoder, Ints]] = []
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


def _of_form(forms: Bytes, form: int) -> Ints:
    return np.flatnonzero(forms == form)
