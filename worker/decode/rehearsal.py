"""Compiles, or loads, the kernels of the rarer forms by reading a record of each.

That takes seconds the first time, which are better spent before the first record comes. A form
that no option foretells, such as JSON in a string, compiles its small kernels when it first comes.
"""

import numpy as np

from worker.config.input_settings import InputSettings
from worker.count.field_names import HEADER_PREFIX, fields_of
from worker.decode.avro.compiler import AvroSchema
from worker.decode.extracts import Extracts
from worker.decode.headers import HeaderReader, Headers
from worker.decode.inspection.all_fields import binary_rows
from worker.decode.json.envelopes import value_reader
from worker.decode.keys import as_one_text
from worker.decode.registry.schema_ids import take_off_indexes
from worker.decode.rows import names_cells
from worker.decode.sorting import Sorter
from worker.decode.wanted import Wanted
from worker.kernels.texts import Texts

_AVRO_SCHEMA = '{"type": "record", "name": "A", "fields": [{"name": "a", "type": "int"}]}'
_ENVELOPE = b"""{"payload": {"n": {"scale": 0, "value": "AQ=="}, "at": [2020, 1, 1]}, "schema": {
    "type": "struct",
    "fields": [{"field": "n", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal"}]
}}"""


def rehearse(input_settings: InputSettings, with_avro: bool, with_protobuf: bool) -> None:
    """What these options are sure to need."""
    fields = fields_of(input_settings)
    if with_avro:
        binary_rows(AvroSchema([_AVRO_SCHEMA]), [])
    if with_protobuf:
        _protobuf()
    if any(field.startswith(HEADER_PREFIX) for field in fields):
        _headers()
    if input_settings.explode is not None:
        _read(Wanted(("a",), explode="b"), b'{"b": ["c"]}')
    if names_cells(Wanted(fields)):
        _read(Wanted(("1",)), b"a,b")


def rehearse_every_form() -> None:
    rehearse(InputSettings(outcome="1", by=("@header.a",), explode="b"), True, True)
    _read(Wanted(("a",)), b"{}\n{}")
    _read(Wanted(("payload.n", "payload.at"), times=frozenset(["payload.at"])), _ENVELOPE)
    as_one_text(["a", "b"], Extracts(2, 1, 1), np.arange(1))


def _read(wanted: Wanted, value: bytes) -> None:
    value_reader(wanted, Sorter(None)).read(Texts.of([value]))


def _headers() -> None:
    HeaderReader(["a"]).read(Headers(Texts.of([]), np.arange(0)))


def _protobuf() -> None:
    from worker.decode.protobuf.messages import message_at

    binary_rows(message_at(["message A { bool a = 1; }"], (0,)), [])
    data, starts, lengths = Texts.of([]).read_only()
    take_off_indexes(Texts(data, starts.copy(), lengths.copy()), np.arange(0))
