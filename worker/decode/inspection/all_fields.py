"""All the fields of a few records, whatever the options name. For checks and advice."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from worker.count.tallier import MAX_FIELDS
from worker.count.values import text_of
from worker.decode.extracts import Extracts, UnsupportedSchema, WriterSchema
from worker.decode.headers import Headers
from worker.decode.json.members import documents_in, members
from worker.decode.sorting import Sorter
from worker.decode.wanted import Wanted
from worker.kernels.texts import Texts

Row = dict[str, str]


def content_of(
    sorter: Sorter, values: Texts, headers: Headers | None
) -> tuple[WriterSchema | None, bytes]:
    """Of one value: its schema, unless it is text, and its bytes. Raises RegistryDown."""
    by_form = sorter.sort(values, headers)
    schemas = [schema for schema, records in by_form.binary if len(records)]
    return schemas[0] if schemas else None, by_form.contents.at(0)


def json_rows(content: bytes, explode: str | None) -> Iterator[tuple[Row, Row]]:
    """For each row that it gives: its own fields, and those of the record around it."""
    with suppress(ValueError):
        for document in documents_in(content):
            around = members(document)
            items = _items(around.pop(explode)) if explode in around else None
            if items:
                yield from ((members(each), around) for each in items)
            else:
                yield members(document), {}


def _items(text: str) -> list[Any]:
    with suppress(ValueError):
        return documents_in(text.encode(errors="replace")) if text.startswith("[") else []
    return []


def binary_rows(schema: WriterSchema, contents: Sequence[bytes]) -> list[Row]:
    """Each record's values by their dotted paths."""
    data, starts, lengths = Texts.of(contents).read_only()
    values, size = Texts(data, starts.copy(), lengths.copy()), len(contents)
    names = schema.field_names()
    rows: list[Row] = [{} for _ in contents]
    for first in range(0, len(names), MAX_FIELDS):
        fields = tuple(names[first : first + MAX_FIELDS])
        found = Extracts(len(fields), size, len(data))
        with suppress(UnsupportedSchema):
            decoder = schema.decoder(Wanted(fields, looks_in_strings=False))
            decoder.decode(values, np.arange(size), found, np.zeros(size, np.uint8))
        for at, field in enumerate(fields):
            for row, value in zip(rows, found.column(at).to_list(), strict=True):
                row[field] = text_of(value)
    return rows
