"""Kafka Connect's envelope, whose schema says that some numbers are times and some texts decimals.

Each distinct schema is looked at once, and kernels spell the values as Avro's are spelled.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from worker.count.field_names import folded
from worker.decode.decoded import Decoded
from worker.decode.field_reader import FieldReader, ValueReader
from worker.decode.headers import Headers
from worker.decode.json.members import parse_json
from worker.decode.json.tokens import QUOTE
from worker.decode.registry.schema_ids import groups
from worker.decode.sorting import Sorter
from worker.decode.typed.spelling import (
    MOST_SPELLED_BYTES,
    TIME_OF_DAY,
    TIME_TYPES,
    begin_decimal,
    spell_time,
)
from worker.decode.wanted import Want, Wanted
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import byte_at, index, inlined, item
from worker.kernels.jit import kernel
from worker.kernels.texts import NESTED, Texts, TextTable

_SCHEMA, _PAYLOAD = "schema", "payload"
_DECIMAL_TYPE = "org.apache.kafka.connect.data.Decimal"
_VARIABLE_SCALE_TYPE = "io.debezium.data.VariableScaleDecimal"
# Besides the kinds of time. A decimal's argument is its scale.
_DECIMAL, _VARIABLE_SCALE = TIME_OF_DAY + 1, TIME_OF_DAY + 2
_BASE64 = np.full(256, -1)
_BASE64[list(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")] = range(64)
_MINUS, _ZERO, _PADDING = b"-0="
_MOST_DIGITS, _MOST_SCHEMAS_KEPT = 19, 256
_NO_NUMBER = -(2**63)


def value_reader(wanted: Wanted, sorter: Sorter) -> ValueReader:
    """One that reads envelopes too, if a field could be in one."""
    paths = (*wanted.fields, wanted.explode or "")
    is_in_payload = any(folded(path).partition(".")[0] == _PAYLOAD for path in paths)
    return _EnvelopeReader(wanted, sorter) if is_in_payload else FieldReader(wanted, sorter)


class _EnvelopeReader:
    def __init__(self, wanted: Wanted, sorter: Sorter) -> None:
        self._wanted, self._sorter = wanted, sorter
        fields = tuple(dict.fromkeys([*wanted.fields, _SCHEMA]))
        self._reader = FieldReader(
            replace(wanted, fields=fields, as_json=frozenset([_SCHEMA])), sorter
        )
        self._types_in = lru_cache(_MOST_SCHEMAS_KEPT)(self._logical_types)
        self._scaled_readers: dict[str, FieldReader] = {}

    def read(self, values: Texts, headers: Headers | None = None) -> Decoded:
        decoded = self._reader.read(values, headers)
        columns = {field: decoded.columns[field] for field in self._wanted.fields}
        by_type: dict[tuple[str, int, int], list[Ints]] = {}
        for schema, rows in _by_schema(decoded):
            for logical_type in self._types_in(schema):
                by_type.setdefault(logical_type, []).append(rows)
        for (field, kind, argument), parts in by_type.items():
            rows = parts[0] if len(parts) == 1 else np.sort(np.concatenate(parts))
            texts, arguments = columns[field], np.full(len(rows), argument)
            if kind == _VARIABLE_SCALE:
                rows = rows[texts.lengths[rows] == NESTED]
                scales, texts = self._scaled(field, values, headers)
                kind, arguments = _DECIMAL, np.empty(len(rows), np.int64)
                _read_integers(*scales.take(rows).read_only(), arguments)
            columns[field] = _respelled(columns[field], rows, texts.take(rows), kind, arguments)
        return decoded._replace(columns=columns)

    def _scaled(self, field: str, values: Texts, headers: Headers | None) -> list[Texts]:
        """The scales and the bytes of decimals that are objects of the two."""
        if field not in self._scaled_readers:
            wanted = replace(self._wanted, fields=(f"{field}.scale", f"{field}.value"))
            self._scaled_readers[field] = FieldReader(wanted, self._sorter)
        return list(self._scaled_readers[field].read(values, headers).columns.values())

    def _logical_types(self, schema_text: bytes) -> list[tuple[str, int, int]]:
        """Each wanted field that has one, with its kind and its argument."""
        found = []
        for field in self._wanted.fields:
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                schema = parse_json(schema_text)
                in_item = f"{self._wanted.explode}.{self._wanted.name_in_item(field)}"
                described = _described(schema, in_item) or _described(schema, field)
                name = described.get("name")
                if name == _DECIMAL_TYPE:
                    scale = int(described["parameters"]["scale"])
                    found.append((field, _DECIMAL, scale if 0 <= scale <= 0xFF else -1))
                elif name == _VARIABLE_SCALE_TYPE:
                    found.append((field, _VARIABLE_SCALE, 0))
                elif field not in self._wanted.numbers:
                    found.append((field, *TIME_TYPES[name]))
        return found


def _described(schema: Any, path: str) -> Any:
    """The part of a schema that describes the field at `path`; empty if none does."""
    want = Want(0, path).into(_PAYLOAD)
    while want is not None:
        if schema["type"] == "array":
            schema = schema["items"]
        elif want.rest is None:
            return schema
        elif schema["type"] == "map":
            schema, want = schema["values"], want.into(want.rest.partition(".")[0])
        else:
            ways = [(each, want.into(each["field"])) for each in schema.get("fields", ())]
            ways.sort(key=lambda way: (way[1] is None, way[1] and way[1].is_loose))
            schema, want = ways[0] if ways else (None, None)
    return {}


def _by_schema(decoded: Decoded) -> Iterator[tuple[bytes, Ints]]:
    schemas = decoded.columns[_SCHEMA]
    rows = np.flatnonzero((schemas.lengths > 0) & (decoded.verdicts == 0))
    if len(rows):
        # A schema that repeats the one before it has the same span, and need not be hashed.
        is_new, table = np.diff(schemas.starts[rows], prepend=-1) != 0, TextTable()
        ids = table.intern(schemas.take(rows[is_new]))[np.cumsum(is_new) - 1]
        for number, chosen in groups(rows, ids):
            yield table.texts().at(number), chosen


def _respelled(column: Texts, rows: Ints, texts: Texts, kind: int, arguments: Ints) -> Texts:
    """`column`, with `texts` at `rows` as what they mean, where they have their type's form."""
    room = int(np.maximum(texts.lengths, 0).sum()) + len(rows) * MOST_SPELLED_BYTES
    out, (starts, lengths) = np.empty(room, np.uint8), np.zeros((2, len(rows)), np.int32)
    used = _respell(*texts.read_only(), kind, arguments, out, starts, lengths)
    is_spelled = lengths != 0
    return column.replacing(rows[is_spelled], Texts(out[:used], starts, lengths).take(is_spelled))


@inlined
def _integer(data: Bytes, start: int, length: int) -> int:
    sign = int(length > 0 and byte_at(data, start) == _MINUS)
    if not 0 < length - sign <= _MOST_DIGITS:
        return _NO_NUMBER
    number = 0
    for at in range(start + sign, start + length):
        digit = byte_at(data, at) - _ZERO
        if not 0 <= digit <= 9:
            return _NO_NUMBER
        number = number * 10 + digit
    if number < 0:
        return _NO_NUMBER
    return -number if sign else number


@inlined
def _from_base64(data: Bytes, start: int, length: int, out: Bytes, at: int) -> int:
    """Gives the length of the bytes, or 0 if it is no base64."""
    end, count, bits, bit_count = start + length, 0, 0, 0
    while end > start and byte_at(data, end - 1) == _PADDING:
        end -= 1
    for place in range(start, end):
        digit = _BASE64[index(byte_at(data, place))]
        if digit < 0:
            return 0
        bits, bit_count = (bits << 6 | digit) & 0xFFFF, bit_count + 6
        if bit_count >= 8:
            bit_count -= 8
            out[at + count] = bits >> bit_count & 0xFF
            count += 1
    return count


@kernel()
def _read_integers(data: Bytes, starts: Int32s, lengths: Int32s, numbers: Ints) -> None:
    for i in range(len(starts)):
        numbers[i] = _integer(data, item(starts, i), item(lengths, i))


@kernel()
def _respell(
    data: Bytes, text_starts: Int32s, text_lengths: Int32s, kind: int, arguments: Ints,
    out: Bytes, starts: Int32s, lengths: Int32s,
) -> int:  # fmt: skip
    """Leaves the length 0 for a text that is to stay. Returns the bytes used."""
    used = 0
    for i in range(len(text_starts)):
        at, size, length = item(text_starts, i), item(text_lengths, i), 0
        if size <= 0:
            continue
        if kind != _DECIMAL:
            number = _integer(data, at, size)
            if number != _NO_NUMBER:
                length = spell_time(kind, number, arguments[i], out, used)
        # With decimal.format=NUMERIC it is a number, and 1234 would pass for base64 too.
        elif at > 0 and byte_at(data, at - 1) == QUOTE:
            first = begin_decimal(arguments[i] & 0xFF, out, used)
            count = _from_base64(data, at, size, out, used + first)
            length = first + count if count and 0 <= arguments[i] <= 0xFF else NESTED
        starts[i], lengths[i] = used, length
        used += max(length, 0)
    return used
