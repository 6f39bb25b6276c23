"""A .proto file's text as a descriptor, as far as reading records needs it.

Every registry gives the text, and only some give descriptors. Services, extensions and most options
are passed over, and the names of types are left as they are written. The grammar is at
https://protobuf.dev/reference/protobuf/edition-2023-spec/.
"""

import re
from typing import Any

from google.protobuf.descriptor_pb2 import FeatureSet, FieldDescriptorProto, FileDescriptorProto

_TOKEN = re.compile(
    r"""\s+|//[^\n]*|/\*.*?\*/|("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[\w.+-]+|.)""", re.DOTALL
)
_SCALARS = {
    name.removeprefix("TYPE_").lower(): number
    for name, number in FieldDescriptorProto.Type.items()
    if name not in ("TYPE_GROUP", "TYPE_MESSAGE", "TYPE_ENUM")
}
_PRESENCE = "features.field_presence"


def parse_source(text: str) -> FileDescriptorProto:
    """Raises ValueError."""
    try:
        return _Parser(text).file()
    except (IndexError, RecursionError):
        raise ValueError("it is cut short, or nested too deeply") from None


def _number(text: str) -> int:
    return int(text, 8) if re.fullmatch(r"-?0\d+", text) else int(text, 0)


class _Parser:
    def __init__(self, text: str) -> None:
        # The next one is last.
        self._tokens = [token for token in _TOKEN.findall(text.lstrip("\ufeff")) if token][::-1]
        # What last ended a run of them.
        self._ending = ""

    def file(self) -> FileDescriptorProto:
        file = FileDescriptorProto()
        while self._tokens:
            match self._tokens.pop():
                case "syntax":
                    file.syntax = self._text_until(";").strip("=\"'")
                case "edition":
                    file.syntax = "editions"
                    self._text_until(";")
                case "package":
                    file.package = self._text_until(";")
                case "import":
                    file.dependency.append(re.split("[\"']", self._text_until(";"))[1])
                case "option":
                    name, _, value = self._text_until(";").partition("=")
                    if name == _PRESENCE:
                        file.options.features.field_presence = FeatureSet.FieldPresence.Value(value)
                case "message":
                    self._message(file.message_type.add(name=self._text_until("{")))
                case "enum":
                    self._enum(file.enum_type.add(name=self._text_until("{")))
                case "service" | "extend":
                    self._pass_over_block()
                case ";" | "export" | "local":
                    pass
                case other:
                    raise ValueError(f"{other[:40]!r} is out of place")
        return file

    def _text_until(self, *ends: str) -> str:
        """The tokens before the next of `ends` that is in no brackets, which is taken too."""
        tokens, depth = [], 0
        while (token := self._tokens.pop()) not in ends or depth:
            depth += (token in "{[(") - (token in "}])")
            tokens.append(token)
        self._ending = token
        return "".join(tokens)

    def _takes(self, token: str) -> bool:
        if is_next := bool(self._tokens[-1] == token):
            self._tokens.pop()
        return is_next

    def _pass_over_block(self) -> None:
        self._text_until("{")
        self._text_until("}")

    def _enum(self, enum: Any) -> None:
        while not self._takes("}"):
            if self._tokens[-1] in (";", "option", "reserved"):
                self._text_until(";")
            else:
                name = self._text_until("=")
                enum.value.add(name=name, number=_number(self._text_until(";").partition("[")[0]))

    def _message(self, message: Any) -> None:
        entries: list[Any] = []
        while not self._takes("}"):
            if self._tokens[-1] in ("export", "local") and self._tokens[-2] in ("message", "enum"):
                self._tokens.pop()
            if self._takes("message"):
                self._message(message.nested_type.add(name=self._text_until("{")))
            elif self._takes("enum"):
                self._enum(message.enum_type.add(name=self._text_until("{")))
            elif self._takes("extend"):
                self._pass_over_block()
            elif self._takes("oneof"):
                self._oneof(message)
            elif self._tokens[-1] in (";", "option", "reserved", "extensions"):
                if self._text_until(";") == "optionmap_entry=true":
                    message.options.map_entry = True
            elif self._tokens[-2:] == ["<", "map"]:
                entries.append(self._map(message))
            else:
                self._field(message)
        # Last, since message indexes count only the messages that the text declares.
        message.nested_type.extend(entries)

    def _oneof(self, message: Any) -> None:
        message.oneof_decl.add(name=self._text_until("{"))
        while not self._takes("}"):
            if self._tokens[-1] in (";", "option"):
                self._text_until(";")
            else:
                self._field(message).oneof_index = len(message.oneof_decl) - 1

    def _map(self, message: Any) -> Any:
        entry = type(message)(options={"map_entry": True})
        self._text_until("<")
        for number, name, ending in (1, "key", ","), (2, "value", ">"):
            _set_type(entry.field.add(name=name, number=number), self._text_until(ending))
        field = message.field.add(name=self._text_until("="), label="LABEL_REPEATED")
        field.type_name = entry.name = f"{field.name} entry"
        self._number_and_options(field)
        return entry

    def _field(self, message: Any) -> Any:
        field = message.field.add()
        if self._tokens[-1] in ("optional", "required", "repeated"):
            label = self._tokens.pop()
            field.label = FieldDescriptorProto.Label.Value(f"LABEL_{label.upper()}")
            field.proto3_optional = label == "optional"
        type_name = self._tokens.pop()
        # A long name may be broken over lines.
        while self._tokens[-2] != "=":
            type_name += self._tokens.pop()
        _set_type(field, type_name)
        field.name = self._text_until("=")
        self._number_and_options(field)
        if self._ending == "{":
            field.type = FieldDescriptorProto.TYPE_GROUP
            self._message(message.nested_type.add(name=field.name))
            field.name = field.name.lower()
        return field

    def _number_and_options(self, field: Any) -> None:
        field.number = _number(self._text_until("[", ";", "{"))
        if self._ending != "[":
            return
        while self._ending != "]":
            name, _, value = self._text_until(",", "]").partition("=")
            if name == "default":
                is_quoted = value[0] in "\"'"
                field.default_value = value[1:-1] if is_quoted else value
            elif name == "json_name":
                field.json_name = value[1:-1]
            elif name == _PRESENCE:
                field.options.features.field_presence = FeatureSet.FieldPresence.Value(value)
        self._text_until(";", "{")


def _set_type(field: Any, name: str) -> None:
    if name in _SCALARS:
        field.type = _SCALARS[name]
    else:
        field.type_name = name
