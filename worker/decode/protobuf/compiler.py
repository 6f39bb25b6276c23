"""Compiling a Protobuf message into a program that picks out the wanted fields.

A plain proto3 field that is absent has its zero value, since that is how a zero is written. One
that could have been written as zero is null, as is an absent message, whose fields are missing.
A map's keys are steps of a path, and the name of a oneof gives that of the member that is set.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field

from worker.decode.extracts import UnsupportedSchema
from worker.decode.protobuf import interpreter as op
from worker.decode.protobuf.named_types import WRAPPED_TYPES, Type, Types
from worker.decode.typed.programs import Constants, Program
from worker.decode.wanted import Role, Want, Wanted, arrived, into, map_keys, masks
from worker.kernels.texts import MISSING, NESTED, NULL

_MOST_SLOTS = 10_000
_SCALARS = {
    Field.TYPE_STRING: (op.SIZED, op.TEXT), Field.TYPE_BYTES: (op.SIZED, op.TEXT),
    Field.TYPE_BOOL: (op.VARINT, op.BOOL),
    Field.TYPE_INT32: (op.VARINT, op.INT32), Field.TYPE_INT64: (op.VARINT, op.INT64),
    Field.TYPE_UINT32: (op.VARINT, op.UINT32), Field.TYPE_UINT64: (op.VARINT, op.UINT64),
    Field.TYPE_SINT32: (op.VARINT, op.SINT32), Field.TYPE_SINT64: (op.VARINT, op.SINT64),
    Field.TYPE_FIXED32: (op.FIXED32, op.UINT32), Field.TYPE_FIXED64: (op.FIXED64, op.UINT64),
    Field.TYPE_SFIXED32: (op.FIXED32, op.INT32), Field.TYPE_SFIXED64: (op.FIXED64, op.INT64),
    Field.TYPE_FLOAT: (op.FIXED32, op.FLOAT), Field.TYPE_DOUBLE: (op.FIXED64, op.DOUBLE),
}  # fmt: skip
# Messages that are spelled as one value.
_SPELLED = {
    "google.protobuf.Timestamp": op.TIMESTAMP,
    "google.protobuf.Duration": op.DURATION,
    "google.type.Date": op.DATE,
    "confluent.type.Decimal": op.DECIMAL,
}
_VALUE, _NULL_VALUE = "google.protobuf.Value", "google.protobuf.NullValue"
# Messages that stand for what they hold, and are no step of a path.
_TRANSPARENT = {
    *(f"google.protobuf.{name}" for name in (*WRAPPED_TYPES, "Struct", "ListValue", "Value")),
    "google.type.Decimal",
}
SINGLE_VALUES = {*_SPELLED, *_TRANSPARENT}

_Entry = list[int]


class _Place(NamedTuple):
    """In a message that is being compiled."""

    message: Type
    # The slot that is set where the message is there.
    guard: int


def compile_message(types: Types, message: Type, wanted: Wanted) -> Program:
    """Raises UnsupportedSchema."""
    compiler = _Compiler(types, wanted)
    try:
        root = compiler.new_entry(0, op.VARINT)
        is_plain = message.name in SINGLE_VALUES and message.name != "google.protobuf.Struct"
        compiler.enter(root, message, wanted.wants(is_plain), 0)
        return compiler.program(root)
    except (ValueError, LookupError, OverflowError, RecursionError):
        raise UnsupportedSchema from None


class _Compiler:
    def __init__(self, types: Types, wanted: Wanted) -> None:
        self._types, self._wanted = types, wanted
        self._entries: list[_Entry] = []
        self._outputs: list[list[int]] = []
        self._symbols: list[tuple[int, int]] = []
        self._slot_count = 0
        self._constants = Constants()
        self._item_programs: list[Program] = []

    def program(self, root: _Entry) -> Program:
        tables = (
            np.array([root, *self._entries], np.int64),
            np.array(self._outputs, np.int64).reshape(-1, op.OUTPUT_WIDTH),
            np.array(self._symbols, np.int64).reshape(-1, 2),
        )
        # Each message that is entered has a slot, so as many again are enough for the stack.
        scratch_shape = 2 * self._slot_count, op.SLOT_WIDTH
        return Program(op.run, tables, scratch_shape, self._constants, self._item_programs)

    def new_entry(self, number: int, wire: int) -> _Entry:
        return [number, wire, self._new_slot(), 0, 0, op.NONE, op.NONE, 0, 0, op.NONE]

    def enter(self, entry: _Entry, message: Type, wants: list[Want], guard: int) -> None:
        """Reads the fields of the message that `entry` holds."""
        place, entries = _Place(message, entry[op.SLOT]), []
        if message.name in _SPELLED and (here := arrived(wants, Role.FIELD)):
            operation = _SPELLED[message.name]
            if operation == op.TIMESTAMP and self._wanted.are_packed(here):
                operation = op.PACKED_TIMESTAMP
            self._output(operation, entry[op.SLOT], guard, NULL, self._slot_count, here)
        fields = sorted(message.descriptor.field, key=_oneof_of)
        for oneof, members in groupby(fields, _oneof_of):
            if oneof == op.NONE:
                entries += [e for each in members for e in self._field(place, each, wants)]
            else:
                name = message.descriptor.oneof_decl[oneof].name
                entries += self._oneof(place, name, list(members), wants)
        self._give_entries(entry, entries)

    def untagged(self, message: Type, field: Field, wants: list[Want]) -> _Entry:
        """The root for an item of a list, which is read as a message that has this field once."""
        root = self.new_entry(field.number, op.VARINT)
        item = self._single(_Place(message, root[op.SLOT]), field, wants)
        if item[op.WIRE] == op.ANY_WIRE:
            raise UnsupportedSchema
        self._give_entries(root, [item])
        root[op.WIRE] = item[op.WIRE]
        return root

    def _give_entries(self, entry: _Entry, entries: list[_Entry]) -> None:
        entry[op.FIRST] = len(self._entries) + 1
        self._entries += entries
        entry[op.STOP] = len(self._entries) + 1

    def _new_slot(self) -> int:
        if self._slot_count == _MOST_SLOTS:
            raise UnsupportedSchema
        self._slot_count += 1
        return self._slot_count - 1

    def _output(
        self, operation: int, slot: int, guard: int, absent: int, argument: int, wants: list[Want]
    ) -> None:
        if arrived(wants):
            self._outputs.append([operation, slot, guard, absent, argument, *masks(wants)])

    def _oneof(
        self, place: _Place, name: str, members: list[Field], wants: list[Want]
    ) -> list[_Entry]:
        """Every member has an entry if one is wanted, since any of them replaces that one."""
        named = arrived(into(wants, name), Role.FIELD)
        if not named and not any(_into_field(place, each, wants) for each in members):
            return []
        case, entries = self._new_slot(), []
        self._output(op.CONSTANT, case, place.guard, NULL, 0, named)
        for member in members:
            entry = self._single(place, member, _into_field(place, member, wants))
            entry[op.CASE_SLOT], entry[op.NAME] = case, self._constants.add(member.name)
            entries.append(entry)
        for entry in entries:
            entry[op.CLEAR_FIRST], entry[op.CLEAR_STOP] = case, self._slot_count
        return entries

    def _field(self, place: _Place, field: Field, outer_wants: list[Want]) -> list[_Entry]:
        wants = _into_field(place, field, outer_wants)
        if field.label != Field.LABEL_REPEATED:
            is_needed = wants or (place.message.name in _SPELLED and arrived(outer_wants))
            return [self._single(place, field, wants)] if is_needed else []
        kind = self._types.of_field(place.message, field)
        is_map = kind is not None and kind.is_map_entry
        here = arrived(wants, Role.FIELD) if is_map else arrived(wants, Role.FIELD, Role.LIST)
        self._output(op.NO_TEXT, place.guard, place.guard, op.ZERO, NESTED, here)
        if kind is not None and is_map:
            return [self._map_entry(field, kind, key, into(wants, key)) for key in map_keys(wants)]
        return [self._list(place, field)] if arrived(wants, Role.LIST) else []

    def _map_entry(self, field: Field, kind: Type, key: str, wants: list[Want]) -> _Entry:
        entry = self.new_entry(field.number, op.SIZED)
        [value] = [each for each in kind.descriptor.field if each.number == 2]
        self._give_entries(entry, [self._single(_Place(kind, entry[op.SLOT]), value, wants)])
        entry[op.NAME] = self._constants.add(key)
        entry[op.CLEAR_FIRST], entry[op.CLEAR_STOP] = entry[op.SLOT], self._slot_count
        return entry

    def _list(self, place: _Place, field: Field) -> _Entry:
        of_items, kind = self._wanted.of_items, self._types.of_field(place.message, field)
        is_plain = kind is None or not kind.is_message or kind.name in SINGLE_VALUES
        itself, *wants = of_items.wants(is_plain=False)
        wants += [itself._replace(rest=None)] if is_plain else []
        items = _Compiler(self._types, of_items)
        root = items.untagged(place.message, field, wants)
        entry = self.new_entry(field.number, root[op.WIRE])
        entry[op.ITEM_PROGRAM] = len(self._item_programs)
        self._item_programs.append(items.program(root))
        return entry

    def _single(self, place: _Place, field: Field, wants: list[Want]) -> _Entry:
        kind = self._types.of_field(place.message, field)
        absent = MISSING if place.message.name == _VALUE else NULL
        if field.type == Field.TYPE_GROUP or (field.type_name and kind is None):
            if wants:
                raise UnsupportedSchema
            return self.new_entry(field.number, op.ANY_WIRE)
        if kind is not None and kind.is_message:
            entry = self.new_entry(field.number, op.SIZED)
            if kind.name in _TRANSPARENT:
                self._output(op.NO_TEXT, entry[op.SLOT], place.guard, absent, MISSING, wants)
            elif kind.name not in _SPELLED:
                here = arrived(wants, Role.FIELD)
                self._output(op.NO_TEXT, entry[op.SLOT], place.guard, absent, NESTED, here)
            if wants:
                self.enter(entry, kind, wants, place.guard)
            return entry
        wire, operation = (op.VARINT, op.ENUM) if kind else _SCALARS[field.type]
        entry, argument = self.new_entry(field.number, wire), 0
        wants = arrived(wants) if operation == op.TEXT else arrived(wants, Role.FIELD)
        if kind and kind.name == _NULL_VALUE:
            operation, argument = op.NO_TEXT, NULL
        elif wants and kind:
            argument = self._add_symbols([(v.number, v.name) for v in kind.descriptor.value])
        elif wants and operation == op.BOOL:
            argument = self._add_symbols([(0, "false"), (1, "true")])
        if field.HasField("default_value"):
            absent = self._constants.add(field.default_value)
        elif not place.message.tells_absence(field):
            absent = op.ZERO
        self._output(operation, entry[op.SLOT], place.guard, absent, argument, wants)
        return entry

    def _add_symbols(self, symbols: Sequence[tuple[int, str]]) -> int:
        """Of several names for one number, the first."""
        first = len(self._symbols)
        by_number = sorted(dict(reversed(symbols)).items())
        self._symbols += [(number, self._constants.add(name)) for number, name in by_number]
        return first << 32 | len(self._symbols)


def _oneof_of(field: Field) -> int:
    """The compiler gives each `optional` field a oneof that nobody wrote."""
    is_member = field.HasField("oneof_index") and not field.proto3_optional
    return field.oneof_index if is_member else op.NONE


def _into_field(place: _Place, field: Field, wants: list[Want]) -> list[Want]:
    """A field also goes by the name that it has in JSON."""
    own = into(wants, field.name)
    json_name = field.json_name or field.name.replace("_", "")
    others = [want._replace(is_loose=True) for want in into(wants, json_name)]
    others += wants if place.message.name in _TRANSPARENT else []
    return own + [want for want in others if all(want.field != each.field for each in own)]
