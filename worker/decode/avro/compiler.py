"""Compiling a writer's Avro schema into a program that picks out the wanted fields.

Each record is read with the schema that it was written with, so schemas may evolve freely: a field
that one lacks is missing. Unions are transparent in paths, and a map's keys are steps of them.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from worker.count.field_names import folded
from worker.count.reasons import Verdicts
from worker.decode.avro import interpreter as op
from worker.decode.extracts import Extracts
from worker.kernels.arrays import Bytes, Ints
from worker.kernels.texts import MISSING, Texts, grown

MAX_INSTRUCTIONS = 100_000
_MOST_NAMES_LISTED = 1000
_PRIMITIVES = {
    "null": (op.NOTHING, 0), "boolean": (op.BOOLEAN, 1), "int": (op.LONG, 0), "long": (op.LONG, 0),
    "float": (op.FLOAT, 4), "double": (op.FLOAT, 8),
    "bytes": (op.TEXT, -1), "string": (op.TEXT, -1),
}  # fmt: skip
# By logical type, or by the name that Kafka Connect keeps of Debezium's own.
_TIMES = {
    "date": (op.DATE, 1), "io.debezium.time.Date": (op.DATE, 1),
    "timestamp-millis": (op.INSTANT, 1), "local-timestamp-millis": (op.LOCAL_TIME, 1),
    "timestamp-micros": (op.INSTANT, 10**3), "local-timestamp-micros": (op.LOCAL_TIME, 10**3),
    "timestamp-nanos": (op.INSTANT, 10**6), "local-timestamp-nanos": (op.LOCAL_TIME, 10**6),
    "io.debezium.time.Timestamp": (op.LOCAL_TIME, 1),
    "io.debezium.time.MicroTimestamp": (op.LOCAL_TIME, 10**3),
    "io.debezium.time.NanoTimestamp": (op.LOCAL_TIME, 10**6),
}  # fmt: skip


class UnsupportedSchema(Exception):
    """The schema is invalid or too large."""


class _Want(NamedTuple):
    field: int
    # What is left of its path; None once all of it has matched.
    rest: str | None
    is_loose: bool = False

    def into(self, key: str) -> "_Want | None":
        if self.rest is None:
            return None
        step, rest = self.rest[: len(key)], self.rest[len(key) :]
        if folded(step) != folded(key) or rest[:1] not in ("", "."):
            return None
        return _Want(self.field, rest[1:] if rest else None, self.is_loose or step != key)


@dataclass(frozen=True)
class Program:
    """The decoder for one schema."""

    instructions: Ints
    constants: Bytes

    def decode(self, values: Texts, records: Ints, found: Extracts, verdicts: Verdicts) -> None:
        stack, done = np.empty(op.STACK_SIZE, np.int64), 0
        constants_at = found.used_bytes
        found.used_bytes += len(self.constants)
        found.data = grown(found.data, found.used_bytes)
        found.data[constants_at : found.used_bytes] = self.constants
        while True:
            done, found.used_bytes = op.run(
                *values, records, done, self.instructions, constants_at, stack,
                found.starts, found.lengths, found.data, found.used_bytes, verdicts,
            )  # fmt: skip
            if done == len(records):
                return
            found.lengths[:, records[done]] = MISSING
            found.data = grown(found.data, len(found.data) + 4096)


class AvroSchema:
    """`texts` is the schemas that one refers to, and then itself. Raises UnsupportedSchema."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._named: dict[str, Any] = {}
        try:
            self._root = [self._resolved(json.loads(text), "") for text in texts][-1]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise UnsupportedSchema from None

    def _resolved(self, schema: Any, namespace: str) -> Any:
        """As nested dicts, with each name replaced by its definition."""
        if isinstance(schema, list):
            return {"type": "union", "branches": [self._resolved(s, namespace) for s in schema]}
        if isinstance(schema, str):
            if schema in _PRIMITIVES:
                return {"type": schema}
            return self._named.get(f"{namespace}.{schema}") or self._named[schema]
        kind = schema["type"]
        if kind in ("array", "map"):
            items = schema["items" if kind == "array" else "values"]
            return {"type": kind, "items": self._resolved(items, namespace)}
        if kind not in ("record", "error", "enum", "fixed"):
            is_primitive = isinstance(kind, str) and kind in _PRIMITIVES
            return schema if is_primitive else self._resolved(kind, namespace)
        prefix, _, name = schema["name"].rpartition(".")
        namespace = prefix or schema.get("namespace", namespace) or ""
        self._named[f"{namespace}.{name}".lstrip(".")] = schema
        if kind in ("record", "error"):
            schema["type"] = "record"
            schema["fields"] = [
                (str(field["name"]), self._resolved(field["type"], namespace))
                for field in schema["fields"]
            ]
        return schema

    def field_names(self) -> list[str]:
        """Dotted paths, the shallowest first."""
        names: dict[str, None] = {}
        queue = [("", self._root)]
        for path, schema in queue:
            if len(queue) > _MOST_NAMES_LISTED:
                break
            if schema["type"] == "union":
                queue += [(path, branch) for branch in schema["branches"]]
            elif schema["type"] == "record":
                queue += [(f"{path}.{name}", inner) for name, inner in schema["fields"]]
            elif path and schema["type"] != "null":
                names[path[1:]] = None
        return list(names)

    def program(self, fields: Sequence[str], takes_bare: bool) -> Program:
        """With `takes_bare`, a schema that is one plain value gives it to the first field."""
        wants = [_Want(i, field) for i, field in enumerate(fields)]
        branches = self._root.get("branches", [self._root])
        if takes_bare and all(branch["type"] not in ("record", "map") for branch in branches):
            wants = [_Want(0, None)]
        try:
            return _Compiler().compile(self._root, wants)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            raise UnsupportedSchema from None


def compile_kernel() -> None:
    """Takes seconds the first time, which is better spent before the first Avro record comes."""
    data, starts, lengths = Texts.of([]).read_only()
    values = Texts(data, starts.copy(), lengths.copy())
    program = AvroSchema(['"null"']).program([], takes_bare=False)
    program.decode(values, np.empty(0, np.int64), Extracts(1, 1, 0), np.empty(0, np.uint8))


class _Compiler:
    def __init__(self) -> None:
        self._code: list[list[int]] = []
        self._constants = bytearray()
        # Records with nothing wanted in them are called, since they may contain themselves.
        self._calls: list[tuple[list[int], Any]] = []

    def compile(self, root: Any, wants: list[_Want]) -> Program:
        self._value(root, wants)
        self._emit(op.RETURN)
        entries: dict[int, int] = {}
        for call, record in self._calls:
            if id(record) not in entries:
                entries[id(record)] = len(self._code)
                self._fields(record, [])
                self._emit(op.RETURN)
            call[1] = entries[id(record)]
        return Program(np.array(self._code, np.int64), np.frombuffer(self._constants, np.uint8))

    def _emit(self, operation: int, argument: int = 0, wants: Sequence[_Want] = ()) -> list[int]:
        if len(self._code) >= MAX_INSTRUCTIONS:
            raise UnsupportedSchema
        here = [want for want in wants if want.rest is None]
        loose = sum(want.is_loose << want.field for want in here)
        self._code.append([operation, argument, sum(1 << want.field for want in here), loose])
        return self._code[-1]

    def _constant(self, text: str) -> int:
        start = len(self._constants)
        self._constants += text.encode(errors="surrogateescape")
        return start << 32 | len(self._constants) - start

    def _value(self, schema: Any, wants: list[_Want]) -> None:
        kind, is_wanted = schema["type"], any(want.rest is None for want in wants)
        if is_wanted and kind in ("record", "array", "map"):
            self._emit(op.STRUCTURE, 0, wants)
        if kind == "union":
            self._choice([partial(self._value, branch, wants) for branch in schema["branches"]])
        elif kind == "enum" and is_wanted:
            symbols = map(self._constant, schema["symbols"])
            self._choice([partial(self._emit, op.CONSTANT, symbol, wants) for symbol in symbols])
        elif kind == "enum":
            self._emit(op.LONG)
        elif kind == "record" and any(want.rest is not None for want in wants):
            self._fields(schema, wants)
        elif kind == "record":
            self._calls.append((self._emit(op.CALL), schema))
        elif kind in ("array", "map"):
            self._emit(op.BEGIN)
            top, loop = len(self._code), self._emit(op.NEXT)
            if kind == "map":
                self._entry(schema["items"], wants)
            else:
                self._value(schema["items"], [])
            self._emit(op.JUMP, top)
            loop[1] = len(self._code)
        elif kind != "null" or is_wanted:
            self._plain(schema, wants)

    def _plain(self, schema: Any, wants: list[_Want]) -> None:
        operation, size = _PRIMITIVES.get(schema["type"]) or (op.TEXT, max(int(schema["size"]), 0))
        logical = str(schema.get("logicalType") or schema.get("connect.name"))
        if operation == op.TEXT and logical == "decimal":
            self._emit(op.DECIMAL, size, wants)
            self._emit(op.JUMP, bytes([int(schema.get("scale", 0))])[0])
        elif operation == op.LONG and logical in _TIMES:
            self._emit(*_TIMES[logical], wants)
        else:
            self._emit(operation, size, wants)

    def _fields(self, record: Any, wants: list[_Want]) -> None:
        for name, schema in record["fields"]:
            self._value(schema, _into(wants, name))

    def _entry(self, schema: Any, wants: list[_Want]) -> None:
        """A map's key, and then its value as the fields that go through that key want it."""
        paths = [want.rest.split(".") for want in wants if want.rest is not None]
        keys = sorted({".".join(path[: n + 1]) for path in paths for n in range(len(path))})
        self._emit(op.KEY, -1)
        jumps = []
        for key in keys:
            self._emit(op.IF_KEY, self._constant(key))
            jumps.append(self._emit(op.JUMP))
        jumps.append(self._emit(op.JUMP))
        wanted = [*(_into(wants, key) for key in keys), []]
        self._branches(jumps, [partial(self._value, schema, inner) for inner in wanted])

    def _choice(self, branches: Sequence[Callable[[], object]]) -> None:
        self._emit(op.CHOICE, len(branches))
        self._branches([self._emit(op.JUMP) for _ in branches], branches)

    def _branches(self, jumps: list[list[int]], branches: Sequence[Callable[[], object]]) -> None:
        exits = []
        for jump, emit_branch in zip(jumps, branches, strict=True):
            jump[1] = len(self._code)
            emit_branch()
            if jump is not jumps[-1]:
                exits.append(self._emit(op.JUMP))
        for jump in exits:
            jump[1] = len(self._code)


def _into(wants: Sequence[_Want], key: str) -> list[_Want]:
    return [inner for want in wants if (inner := want.into(key))]
