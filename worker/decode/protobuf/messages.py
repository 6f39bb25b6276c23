"""Protobuf messages as writers' schemas: from a registry's texts, or from a file."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from worker.config.small_files import read_small_file
from worker.count.field_names import listed
from worker.decode.extracts import UnsupportedSchema
from worker.decode.protobuf.compiler import SINGLE_VALUES, compile_message
from worker.decode.protobuf.named_types import Type, Types
from worker.decode.protobuf.source import parse_source
from worker.decode.typed.programs import Program
from worker.decode.wanted import Wanted
from worker.errors import UsageError

MAX_FILE_BYTES = 32 << 20
_MOST_NAMES_LISTED = 1000
_MOST_STEPS_LISTED = 8
_MAKE_ONE = "make a descriptor set with `protoc --include_imports -o FILE` or `buf build -o FILE`"


@dataclass(frozen=True, eq=False)
class Message:
    types: Types
    root: Type

    def field_names(self, into_lists: bool = False) -> list[str]:
        names: list[str] = []
        queue = [] if self.root.name in SINGLE_VALUES else [("", self.root)]
        for path, message in queue:
            for field in message.descriptor.field if len(names) < _MOST_NAMES_LISTED else ():
                kind = self.types.of_field(message, field)
                is_one = kind is None or not kind.is_message or kind.name in SINGLE_VALUES
                is_closed = field.label == field.LABEL_REPEATED and not into_lists
                is_far = path.count(".") >= _MOST_STEPS_LISTED or len(queue) > _MOST_NAMES_LISTED
                if kind is None or is_one or is_closed or is_far or kind.is_map_entry:
                    names.append(path + field.name)
                else:
                    queue.append((f"{path}{field.name}.", kind))
        return names

    def decoder(self, wanted: Wanted) -> Program:
        return compile_message(self.types, self.root, wanted)


def message_at(texts: Sequence[str], indexes: tuple[int, ...]) -> Message:
    """In the last of a registry's texts, which refers to the others. Raises UnsupportedSchema."""
    try:
        files = list(map(_from_registry, texts))
        types = Types(files)
    except (ValueError, DecodeError, RecursionError):
        raise UnsupportedSchema from None
    message, name = None, files[-1].package
    with suppress(IndexError):
        messages = files[-1].message_type
        for place in indexes:
            message = messages[place]
            name, messages = f"{name}.{message.name}".lstrip("."), message.nested_type
        if message is not None and not message.options.map_entry:
            return Message(types, types.by_name[name])
    raise UnsupportedSchema


def _from_registry(text: str) -> FileDescriptorProto:
    """Some registries give back a descriptor in base64, as Confluent's Python client sent it."""
    if "{" in text or ";" in text:
        return parse_source(text)
    return FileDescriptorProto.FromString(base64.b64decode(text))


def messages_in(path: Path, names: Sequence[str | None]) -> list[Message | None]:
    """From a descriptor set or a .proto file. A name may leave out its package."""
    files = _sources(path) if path.suffix == ".proto" else _descriptor_set(path)
    types = Types(files)
    own = [
        name
        for name, each in types.by_name.items()
        if each.is_message and not each.is_map_entry and each.file.name
    ]
    messages: list[Message | None] = []
    for name in names:
        full = (name or "").lstrip(".")
        found = [full] if full in own else [each for each in own if each.endswith(f".{full}")]
        if name is not None and len(found) != 1:
            fault = "several messages" if found else "no message"
            raise UsageError(f"{path} has {fault} named {name!r}: {listed(found or own) or 'none'}")
        messages.append(None if name is None else Message(types, types.by_name[found[0]]))
    return messages


def _descriptor_set(path: Path) -> list[FileDescriptorProto]:
    with suppress(DecodeError):
        if files := list(FileDescriptorSet.FromString(read_small_file(path, MAX_FILE_BYTES)).file):
            return files
    raise UsageError(f"{path} is no descriptor set, and is not named *.proto: {_MAKE_ONE}")


def _sources(path: Path) -> list[FileDescriptorProto]:
    """The file, and those that it imports from its own folder or one above."""
    files, paths = [], [path.resolve()]
    for each in paths:
        try:
            files.append(
                parse_source(read_small_file(each, MAX_FILE_BYTES).decode(errors="replace"))
            )
        except ValueError as error:
            raise UsageError(f"cannot read {each} ({error}): {_MAKE_ONE}") from None
        files[-1].name = each.name
        for name in files[-1].dependency:
            places = [
                (folder / name).resolve()
                for folder in paths[0].parents
                if (folder / name).is_file()
            ]
            paths += [place for place in places[:1] if place not in paths]
    return files
