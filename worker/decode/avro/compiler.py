"""Compiling a writer's Avro schema into a program that picks out the wanted fields.

Each record is read with the schema that it was written with, so schemas may evolve freely: a field
that one lacks is missing. Unions are transparent in paths, and a map's keys are steps of them.
"""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from worker.decode.avro import interpreter as op
from worker.decode.extracts import UnsupportedSchema
from worker.decode.typed.programs import Constants, Program
from worker.decode.typed.spelling import INSTANT, PACKED_INSTANT, TIME_OF_DAY, TIME_TYPES
from worker.decode.wanted import WHOLE_RECORD, Role, Want, Wanted, arrived, into, map_keys, masks

MAX_INSTRUCTIONS = 100_000
_MOST_NAMES_LISTED = 1000
_PRIMITIVES = {
    "null": (op.NOTHING, 0), "boolean": (op.BOOLEAN, 1), "int": (op.LONG, 0), "long": (op.LONG, 0),
    "float": (op.FLOAT, 4), "double": (op.FLOAT, 8),
    "bytes": (op.TEXT, -1), "string": (op.TEXT, -1),
}  # fmt: skip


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

    def field_names(self, into_lists: bool = False) -> list[str]:
        names: dict[str, None] = {}
        queue = [("", self._root)]
        for path, schema in queue:
            if len(queue) > _MOST_NAMES_LISTED:
                break
            if schema["type"] == "union":
                queue += [(path, branch) for branch in schema["branches"]]
            elif schema["type"] == "record":
                queue += [(f"{path}.{name}", inner) for name, inner in schema["fields"]]
            elif schema["type"] == "array" and into_lists:
                queue.append((path, schema["items"]))
            elif path and schema["type"] != "null":
                names[path[1:]] = None
        return list(names)

    def decoder(self, wanted: Wanted) -> Program:
        try:
            return _Compiler(wanted).compile(self._root)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            raise UnsupportedSchema from None


class _Compiler:
    def __init__(self, wanted: Wanted) -> None:
        self._wanted, self._times = wanted, wanted.places_of(wanted.times)
        self._code: list[list[int]] = []
        self._constants = Constants()
        self._item_programs: list[Program] = []
        # Records with nothing wanted in them are called, since they may contain themselves.
        self._calls: list[tuple[list[int], Any]] = []

    def compile(self, root: Any) -> Program:
        kinds = {branch["type"] for branch in root.get("branches", [root])}
        wants = self._wanted.wants(is_plain=not kinds & {"record", "map"})
        if self._wanted.explode == WHOLE_RECORD and "array" in kinds:
            wants = [Want(0, None, role=Role.LIST)]
        self._value(root, wants)
        self._emit(op.RETURN)
        entries: dict[int, int] = {}
        for call, record in self._calls:
            if id(record) not in entries:
                entries[id(record)] = len(self._code)
                self._fields(record, [])
                self._emit(op.RETURN)
            call[1] = entries[id(record)]
        code = np.array(self._code, np.int64)
        return Program(op.run, (code,), (op.STACK_SIZE,), self._constants, self._item_programs)

    def _emit(self, operation: int, argument: int = 0, wants: Sequence[Want] = ()) -> list[int]:
        if len(self._code) >= MAX_INSTRUCTIONS:
            raise UnsupportedSchema
        self._code.append([operation, argument, *masks(wants)])
        return self._code[-1]

    def _value(self, schema: Any, wants: list[Want]) -> None:
        kind = schema["type"]
        wants = [want for want in wants if want.rest is not None or _suits(want.role, kind)]
        is_wanted = bool(arrived(wants))
        if is_wanted and kind in ("record", "array", "map"):
            self._emit(op.STRUCTURE, 0, wants)
        if kind == "union":
            self._choice([partial(self._value, branch, wants) for branch in schema["branches"]])
        elif kind == "enum" and is_wanted:
            symbols = map(self._constants.add, schema["symbols"])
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
            elif arrived(wants, Role.LIST):
                self._emit(op.ITEM, len(self._item_programs))
                self._item_programs.append(
                    _Compiler(self._wanted.of_items).compile(schema["items"])
                )
                self._value(schema["items"], [])
                self._emit(op.ITEM_END)
            else:
                self._value(schema["items"], [])
            self._emit(op.JUMP, top)
            loop[1] = len(self._code)
        elif kind != "null" or is_wanted:
            self._plain(schema, wants)

    def _plain(self, schema: Any, wants: list[Want]) -> None:
        operation, size = _PRIMITIVES.get(schema["type"]) or (op.TEXT, max(int(schema["size"]), 0))
        # The logical type of a field that nobody wants need not be valid.
        here = arrived(wants)
        logical = str(schema.get("logicalType") or schema.get("connect.name")) if here else ""
        time_type = TIME_TYPES.get(logical) if operation == op.LONG else None
        is_time = any(want.field in self._times for want in here)
        if operation == op.TEXT and logical == "decimal":
            self._emit(op.DECIMAL, size, wants)
            self._emit(op.JUMP, bytes([int(schema.get("scale", 0))])[0])
        elif time_type and time_type[0] == INSTANT and self._wanted.are_packed(here):
            self._emit(PACKED_INSTANT, time_type[1], wants)
        elif time_type and (time_type[0] != TIME_OF_DAY or is_time):
            self._emit(*time_type, wants)
        else:
            self._emit(operation, size, wants)

    def _fields(self, record: Any, wants: list[Want]) -> None:
        for name, schema in record["fields"]:
            self._value(schema, into(wants, name))

    def _entry(self, schema: Any, wants: list[Want]) -> None:
        """A map's key, and then its value as the fields that go through that key want it."""
        keys = map_keys(wants)
        self._emit(op.KEY, -1)
        jumps = []
        for key in keys:
            self._emit(op.IF_KEY, self._constants.add(key))
            jumps.append(self._emit(op.JUMP))
        jumps.append(self._emit(op.JUMP))
        wanted = [*(into(wants, key) for key in keys), []]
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


def _suits(role: Role, kind: str) -> bool:
    if role is Role.FIELD or kind in ("union", "string", "bytes"):
        return True
    return role is Role.LIST and kind in ("array", "null")
