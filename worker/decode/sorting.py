"""Sorting values by what reads them: their form and, for binary ones, their writer's schema."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from worker.count.reasons import MAX_INPUT_BYTES, Reason, Verdicts
from worker.decode.extracts import WriterSchema
from worker.decode.forms import BINARY, JSON, JUDGED, WIRE, classify
from worker.decode.headers import Headers
from worker.decode.json.tokens import OPEN_OBJECT
from worker.decode.registry.client import Registry
from worker.decode.registry.schema_ids import (
    Named,
    SchemaHeaders,
    groups,
    message_indexes,
    take_off_indexes,
)
from worker.decode.registry.schemas import Plan, Schemas
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.texts import Texts

if TYPE_CHECKING:
    from worker.decode.protobuf.messages import Message

_Planned = list[tuple[Plan, Ints]]


class Sorted(NamedTuple):
    # Without any prefix that told their form.
    contents: Texts
    forms: Bytes
    # A bit for each form that may have occurred.
    seen: int
    # At least the bytes of the contents that are text.
    text_bytes: int
    verdicts: Verdicts
    binary: list[tuple[WriterSchema, Ints]]
    # Records whose schema is not at hand. They have this reason unless they are JSON objects.
    guessed: list[tuple[Reason, Ints]]

    def of_form(self, form: int) -> Ints:
        return np.flatnonzero(self.forms == form) if self.seen & 1 << form else np.empty(0, "i8")


def sort_texts(values: Texts, are_parts: bool) -> Sorted:
    """By their first and last bytes. Parts of values are never in the wire format."""
    return _sort_texts(values, are_parts)[0]


def _sort_texts(values: Texts, are_parts: bool) -> tuple[Sorted, Int32s]:
    size, (data, starts, lengths) = values.size, values.read_only()
    contents, verdicts = Texts(data, starts.copy(), lengths.copy()), np.zeros(size, np.uint8)
    forms, ids = np.full(size, JSON, np.uint8), np.empty(size, np.int32)
    seen, text_bytes = classify(*contents, are_parts, forms, ids, verdicts)
    return Sorted(contents, forms, seen, text_bytes, verdicts, [], []), ids


class Sorter:
    """For the values of records, or with `part` "key" for their keys.

    With `message`, those that name no schema and are no JSON objects are that Protobuf message.
    """

    def __init__(
        self, registry: Registry | None, message: "Message | None" = None, part: str = "value"
    ) -> None:
        self.message, self._part = message, part
        self._schemas = None if registry is None else Schemas(registry)
        self._headers = SchemaHeaders(part)

    def sort(self, values: Texts, headers: Headers | None = None) -> Sorted:
        """Blocks for a schema that is new. Raises RegistryDown."""
        result, ids = _sort_texts(values, are_parts=False)
        named = self.named_in_headers(values, headers)
        if not (named or self.message or result.seen & 1 << WIRE):
            return result
        contents, forms = result.contents, result.forms
        planned: _Planned = []
        whole = [each.records for each in named]
        if self.message:
            planned.append((self.message, _unmarked(values, forms, whole)))
            whole.append(planned[0][1])
        for records in whole:
            contents.starts[records] = values.starts[records]
            contents.lengths[records] = values.lengths[records]
            forms[records] = BINARY
        wrapped = result.of_form(WIRE)
        by_id = list(groups(wrapped, ids[wrapped]))
        if self._schemas:
            in_headers = [each.schema_id for each in named if each.schema_id is not None]
            self._schemas.fetch([*(schema_id for schema_id, _ in by_id), *in_headers])
        for schema_id, records in by_id:
            planned += self._planned_by_prefix(schema_id, records, contents)
        for each in named:
            planned.append(self._planned_by_header(each))
        return self._following(planned, result, ids, whole)

    def named_in_headers(self, values: Texts, headers: Headers | None) -> list[Named]:
        if headers is None:
            return []
        if self._part == "value":
            records = headers.with_schema
        else:
            records = np.arange(values.size if headers.may_name_key_schemas else 0)
        if not len(records):
            return []
        lengths = values.lengths[records]
        records = records[(lengths >= 0) & (lengths <= MAX_INPUT_BYTES)]
        if self._part == "value" and not self._schemas:
            return [Named(records, None)]
        named, others = self._headers.read(headers, records)
        for at, each in enumerate(named):
            if not (self._schemas and self._schemas.can_look_up(each.schema_id)):
                named[at] = Named(each.records, None)
        return [*named, Named(others, None)] if self._part == "value" and len(others) else named

    def _planned_by_header(self, named: Named) -> tuple[Plan, Ints]:
        if self._schemas and named.schema_id is not None:
            return self._schemas.plan(named.schema_id, named.index_bytes), named.records
        return self.message or Reason.SCHEMA_IN_HEADER, named.records

    def _planned_by_prefix(
        self, schema_id: int, records: Ints, contents: Texts
    ) -> Iterator[tuple[Plan, Ints]]:
        if self._schemas and self._schemas.is_protobuf(schema_id):
            for index_bytes, chosen in take_off_indexes(contents, records):
                yield self._schemas.plan(schema_id, index_bytes), chosen
        elif self._schemas:
            yield self._schemas.plan(schema_id), records
        elif self.message:
            for index_bytes, chosen in take_off_indexes(contents, records):
                is_it = message_indexes(index_bytes) == self.message.root.indexes
                yield self.message if is_it else Reason.MALFORMED_PROTOBUF, chosen
        else:
            yield Reason.NEEDS_REGISTRY, records

    def _following(
        self, planned: _Planned, result: Sorted, ids: Int32s, whole: list[Ints]
    ) -> Sorted:
        forms, verdicts, has_texts = result.forms, result.verdicts, False
        for plan, records in planned:
            if not isinstance(plan, Reason | None):
                forms[records], verdicts[records] = BINARY, 0
                result.binary.append((plan, records))
            elif plan is None or plan is Reason.NEEDS_REGISTRY or any(records is e for e in whole):
                forms[records], has_texts = JSON, True
                result.guessed.extend([(plan, records)] if plan else [])
            else:
                forms[records], verdicts[records] = JUDGED, plan
        seen, text_bytes = result.seen | 1 << BINARY, result.text_bytes
        if has_texts:
            more_seen, more_bytes = classify(*result.contents, True, forms, ids, verdicts)
            seen, text_bytes = seen | more_seen, text_bytes + more_bytes
        for reason, records in result.guessed:
            others = records[forms[records] != JSON]
            forms[others], verdicts[others] = JUDGED, reason
        return result._replace(seen=seen, text_bytes=text_bytes)


def _unmarked(values: Texts, forms: Bytes, named: list[Ints]) -> Ints:
    """The records that show no sign of being anything but a bare Protobuf message.

    No message begins with a zero byte. One that begins with a brace has a group as field 15.
    """
    is_chosen = (values.lengths >= 0) & (values.lengths <= MAX_INPUT_BYTES) & (forms != WIRE)
    objects = np.flatnonzero(forms == JSON)
    is_chosen[objects] = values.data[values.starts[objects]] != OPEN_OBJECT
    for records in named:
        is_chosen[records] = False
    return np.flatnonzero(is_chosen)
