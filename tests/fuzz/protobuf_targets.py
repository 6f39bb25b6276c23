"""Protobuf, against protoc and the library's own decoder."""

import random
import struct
from functools import cache

from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message import DecodeError

from tests.decode.protobuf.compiling import classes, descriptor_set
from tests.fuzz.targets import damaged, fenced_texts
from tests.support import oracles
from worker.count.reasons import Reason
from worker.decode.extracts import UnsupportedSchema
from worker.decode.field_reader import FieldReader
from worker.decode.protobuf.messages import Message, message_at
from worker.decode.protobuf.named_types import Types
from worker.decode.sorting import Sorter
from worker.decode.wanted import Wanted
from worker.kernels.texts import MISSING, NESTED, NULL

_SCHEMAS = 60
_SCALARS = "double float int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64"
_TYPES = [*_SCALARS.split(), *["bool", "string", "bytes", "Kind", "M0", "M1", "M2"] * 3]
_TYPES += [f"google.protobuf.{name}" for name in ("BoolValue", "StringValue", "Int64Value")]
_HEADS = ['syntax = "proto3";', 'syntax = "proto3";', "syntax = 'proto2';", 'edition = "2023";']
_NOISE = ["", "", " ", "\n", " /* } ; */ ", " // message X {\n"]
_SOURCE_BITS = [bytes([char]) for char in b'{}[]<>=;,."/*0 a']


def _source(rng):
    head = rng.choice(_HEADS)
    words = [head, 'package a.b; import "google/protobuf/wrappers.proto";']
    words.append('option java_package = "x;{"; enum Kind { ZERO = 0; ONE = 0x1; LOW = -5; }')
    for message in range(3):
        numbers = iter(rng.sample([1, 2, 3, 4, 14, 16, 300, 2**29 - 1], 6))
        words += [f"message M{message} {{", "reserved 5 to 9;"]
        for name in "abcd":
            kind, options = rng.choice(_TYPES), rng.choice(["", "[deprecated = true]"])
            label = rng.choice(["", "", "", "optional", "repeated", "map"])
            if label == "map":
                label, kind = "", f"map<string, {kind}>"
            elif "edition" in head and label != "repeated":
                label = ""
                if kind in _SCALARS.split() and rng.random() < 0.5:
                    options = "[features.field_presence = IMPLICIT]"
            elif "proto2" in head and not label:
                label, options = "optional", "[default = 7]" if kind == "int32" else ""
            words += [label, kind, name, "=", str(next(numbers)), options, ";"]
        members = (f"{rng.choice(_TYPES)} {name} = {next(numbers)};" for name in "ef")
        words += ["oneof g {", *members, "} }"]
    return "".join(f"{word} {rng.choice(_NOISE)}" for word in words)


@cache
def _schema(seed):
    """The library's class, and ours from the text and from protoc's descriptors."""
    text = _source(random.Random(seed))
    content = descriptor_set({"m.proto": text})
    types = Types(FileDescriptorSet.FromString(content).file)
    ours = message_at([text], (0,)), Message(types, types.by_name["a.b.M0"])
    return classes(content)("a.b.M0"), ours


def _scalar(rng, field):
    bits = 32 if field.cpp_type in (Field.CPPTYPE_INT32, Field.CPPTYPE_UINT32) else 64
    number = rng.getrandbits(bits) >> rng.choice([0, bits - 3, bits])
    match field.cpp_type:
        case Field.CPPTYPE_STRING:
            text = "é1" * rng.choice([0, 1, 90])
            return text if field.type == Field.TYPE_STRING else text.encode()
        case Field.CPPTYPE_BOOL:
            return rng.random() < 0.5
        case Field.CPPTYPE_ENUM:
            return rng.choice([0, 1, -5] + [7] * (not field.enum_type.is_closed))
        case Field.CPPTYPE_FLOAT | Field.CPPTYPE_DOUBLE:
            return rng.choice([0.0, 1.0, rng.random()])
        case Field.CPPTYPE_INT32 | Field.CPPTYPE_INT64:
            return (number >> 1) * rng.choice([1, -1])
    return number


def _is_map(field):
    return field.message_type and field.message_type.GetOptions().map_entry


def _filled(rng, message, depth=0):
    message.SetInParent()
    for field in message.DESCRIPTOR.fields:
        if rng.random() < 0.3 + 0.25 * depth:
            continue
        holder = getattr(message, field.name)
        if _is_map(field):
            value = field.message_type.fields_by_name["value"]
            for key in rng.sample("abc", 2):
                if value.message_type:
                    _filled(rng, holder[key], depth + 1)
                else:
                    holder[key] = _scalar(rng, value)
        elif field.is_repeated:
            for _ in range(rng.randrange(3)):
                if field.message_type:
                    _filled(rng, holder.add(), depth + 1)
                else:
                    holder.append(_scalar(rng, field))
        elif field.message_type:
            _filled(rng, holder, depth + 1)
        else:
            setattr(message, field.name, _scalar(rng, field))
    return message


def _cell(value, field, steps):
    """What the library says is at `steps` in this value of `field`."""
    if field.message_type and field.message_type.name.endswith("Value"):
        return _cell(value.value, field.message_type.fields[0], steps)
    if field.message_type:
        return _at(value, steps) if steps else NESTED
    if steps:
        return MISSING
    if field.enum_type and value in field.enum_type.values_by_number:
        value = field.enum_type.values_by_number[value].name
    if isinstance(value, float):
        return b"\xff" + (b"f" if field.type == Field.TYPE_FLOAT else b"d") + _packed(value, field)
    if isinstance(value, bytes):
        return value
    return (str(value).lower() if isinstance(value, bool) else str(value)).encode()


def _packed(number, field):
    return struct.pack("<f" if field.type == Field.TYPE_FLOAT else "<d", number)


def _at(message, steps):
    name, *steps = steps
    if name == "g":
        member = message.WhichOneof(name)
        return MISSING if steps else NULL if member is None else member.encode()
    field, value = message.DESCRIPTOR.fields_by_name[name], getattr(message, name)
    if _is_map(field) and steps and steps[0] in value:
        inner = field.message_type.fields_by_name["value"]
        return _cell(value[steps[0]], inner, steps[1:])
    if field.is_repeated:
        return MISSING if steps else NESTED
    if field.has_presence and not message.HasField(name) and not field.has_default_value:
        return MISSING if steps else NULL
    return _cell(value, field, steps)


def _is_beyond_doubt(message):
    """The library keeps as unknown a closed enum's new number, or a map entry with more in it."""
    known = type(message)()
    known.CopyFrom(message)
    known.DiscardUnknownFields()
    return known.ByteSize() == message.ByteSize()


def fuzz_protobuf(rng):
    kind, ours = _schema(rng.randrange(_SCHEMAS))
    paths = {".".join(rng.choices("abcdefg", k=rng.choice([1, 1, 2, 2, 3]))) for _ in range(6)}
    lists = [each for each in kind.DESCRIPTOR.fields if each.is_repeated and not _is_map(each)]
    # Two messages end to end are one, in which later fields replace or add to earlier ones.
    intact = [
        b"".join(_filled(rng, kind()).SerializeToString() for _ in range(rng.choice([1, 1, 2])))
        for _ in range(10)
    ]
    values = [damaged(rng, value) if rng.random() < 0.5 else value for value in intact]
    sorter = Sorter(None, rng.choice(ours))
    wanted = Wanted(tuple(sorted(paths)), looks_in_strings=False)
    columns, verdicts, *_ = FieldReader(wanted, sorter).read(fenced_texts(values))
    endings = []
    for i, value in enumerate(values):
        assert not (verdicts[i] and value == intact[i]), value
        try:
            message = None if verdicts[i] or value[:1] in (b"\0", b"{") else kind.FromString(value)
        except (DecodeError, UnicodeDecodeError):
            # We do not look into fields that nobody wants.
            message = None
        if message is None or not _is_beyond_doubt(message):
            endings.append(Reason(verdicts[i]).label if verdicts[i] else "not compared")
            continue
        for path in paths:
            found, expected = oracles.cell(columns[path], i), _at(message, path.split("."))
            is_nan = isinstance(found, bytes) and found[:1] == b"\xff" and b"\x7f" in found[-1:]
            assert found == expected or is_nan, (path, value, found, expected)
        endings.append("intact" if value == intact[i] else "damaged, read alike")
    if lists:
        _compare_items(rng.choice(lists), kind, intact, sorter)
        FieldReader(Wanted(("a",), explode=lists[0].name), sorter).read(fenced_texts(values))
    return endings


def _compare_items(field, kind, values, sorter):
    has_fields = field.message_type and not field.message_type.name.endswith("Value")
    steps = ["a"] if has_fields else []
    path = ".".join([field.name, *steps])
    decoded = FieldReader(Wanted((path,), explode=field.name), sorter).read(fenced_texts(values))
    expected = [
        (record, _cell(each, field, steps))
        for record, value in enumerate(values)
        for each in getattr(kind.FromString(value), field.name)
    ]
    assert expected == [
        (decoded.sources[row], oracles.cell(decoded.columns[path], row))
        for row, verdict in enumerate(decoded.verdicts)
        if verdict != Reason.EMPTY_LIST
    ]


def fuzz_proto_text(rng):
    """`fuzz_protobuf` compares intact texts. A damaged one must be read or refused, and no more."""
    text = damaged(rng, _source(rng).encode(), _SOURCE_BITS).decode(errors="replace")
    try:
        message = message_at([text], (0,))
        sorter = Sorter(None, message)
        wanted = Wanted(tuple(message.field_names()[:20]), explode="a")
    except UnsupportedSchema:
        return ["refused"]
    FieldReader(wanted, sorter).read(fenced_texts([rng.randbytes(6) for _ in range(20)]))
    return ["read"]
