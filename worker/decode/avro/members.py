"""All the fields of a few Avro records. For checks, not for counting."""

from collections.abc import Sequence

import numpy as np

from worker.count.tallier import MAX_FIELDS
from worker.count.values import text_of
from worker.decode.avro.compiler import AvroSchema
from worker.decode.extracts import Extracts
from worker.kernels.byte_access import BLOCK_BYTES
from worker.kernels.texts import Texts


def avro_members(schema: AvroSchema, bodies: Sequence[bytes]) -> list[dict[str, str]]:
    """Each record's values by their dotted paths. Raises UnsupportedSchema."""
    data, starts, lengths = Texts.of(bodies).read_only()
    values, size = Texts(data, starts.copy(), lengths.copy()), len(bodies)
    names = schema.field_names()
    rows: list[dict[str, str]] = [{} for _ in bodies]
    for first in range(0, len(names), MAX_FIELDS):
        fields = names[first : first + MAX_FIELDS]
        found = Extracts(len(fields), size, len(data) + BLOCK_BYTES)
        program = schema.program(fields, takes_bare=False)
        program.decode(values, np.arange(size), found, np.zeros(size, np.uint8))
        for at, field in enumerate(fields):
            for row, value in zip(rows, found.column(at).to_list(), strict=True):
                row[field] = text_of(value)
    return rows
