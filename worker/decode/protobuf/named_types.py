"""The messages and enums of some .proto files, by name."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    FeatureSet,
    FieldDescriptorProto,
    FileDescriptorProto,
)

from worker.decode.protobuf.source import parse_source

WRAPPED_TYPES = {
    "DoubleValue": "double", "FloatValue": "float", "Int64Value": "int64", "UInt64Value": "uint64",
    "Int32Value": "int32", "UInt32Value": "uint32", "BoolValue": "bool", "StringValue": "string",
    "BytesValue": "bytes",
}  # fmt: skip
# By package. Schemas use these without a reference to them.
_WELL_KNOWN = {
    "google.protobuf": """
        message Timestamp { int64 seconds = 1; int32 nanos = 2; }
        message Duration { int64 seconds = 1; int32 nanos = 2; }
        message Empty {}
        message Any { string type_url = 1; bytes value = 2; }
        message Struct { map<string, Value> fields = 1; }
        message ListValue { repeated Value values = 1; }
        enum NullValue { NULL_VALUE = 0; }
        message Value { oneof kind {
            NullValue null_value = 1; double number_value = 2; string string_value = 3;
            bool bool_value = 4; Struct struct_value = 5; ListValue list_value = 6;
        } }
    """
    + "".join(f"message {name} {{ {kind} value = 1; }}" for name, kind in WRAPPED_TYPES.items()),
    "google.type": """
        message Date { int32 year = 1; int32 month = 2; int32 day = 3; }
        message Decimal { string value = 1; }
    """,
    "confluent.type": "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
}


class Type(NamedTuple):
    """A message or an enum."""

    # With its package, and no dot before it.
    name: str
    descriptor: Any
    file: FileDescriptorProto
    # Its place among the file's messages, and then among those nested in each.
    indexes: tuple[int, ...]

    @property
    def is_message(self) -> bool:
        return isinstance(self.descriptor, DescriptorProto)

    @property
    def is_map_entry(self) -> bool:
        return self.is_message and self.descriptor.options.map_entry

    def tells_absence(self, field: FieldDescriptorProto) -> bool:
        """Whether a plain field of this message is written even when it has its default."""
        if self.is_map_entry:
            return False
        if field.HasField("oneof_index") or field.proto3_optional:
            return True
        presence = field.options.features.field_presence
        presence = presence or self.file.options.features.field_presence
        return bool(self.file.syntax != "proto3" and presence != FeatureSet.IMPLICIT)


class Types:
    def __init__(self, files: Iterable[FileDescriptorProto]) -> None:
        self.by_name: dict[str, Type] = {}
        for file in (*files, *_well_known_files()):
            self._add(file, file.package, file.message_type, file.enum_type, ())

    def _add(
        self, file: Any, scope: str, messages: Any, enums: Any, indexes: tuple[int, ...]
    ) -> None:
        for place, each in enumerate((*messages, *enums)):
            name = f"{scope}.{each.name}".lstrip(".")
            added = self.by_name[name] = Type(name, each, file, (*indexes, place))
            if added.is_message:
                self._add(file, name, each.nested_type, each.enum_type, added.indexes)

    def of_field(self, message: Type, field: FieldDescriptorProto) -> Type | None:
        """Looked for from the innermost scope outwards. None for a scalar, or an unknown type."""
        steps = [] if field.type_name.startswith(".") else message.name.split(".")
        for count in range(len(steps), -1, -1) if field.type_name else ():
            if found := self.by_name.get(".".join([*steps[:count], field.type_name.lstrip(".")])):
                return found
        return None


@cache
def _well_known_files() -> list[FileDescriptorProto]:
    return [
        parse_source(f'syntax = "proto3"; package {package}; {text}')
        for package, text in _WELL_KNOWN.items()
    ]
