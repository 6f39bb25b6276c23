"""Avro records get the same look for rows that repeat others as JSON does."""

import fastavro
import pytest

from tests.support import making
from worker.config.input_settings import InputSettings
from worker.decode.records import RecordReader

NOTES = {f"note{i}": "string" for i in range(70)}
KINDS = NOTES | {"week": "string", "ward": ["null", "string"], "as_of": "string"}
KINDS |= {"sick": "int", "seen": "long", "share": "double"}
SCHEMA = {
    "type": "record",
    "name": "Week",
    "fields": [{"name": name, "type": kind} for name, kind in KINDS.items()],
}


@pytest.mark.parametrize(
    ("ward", "as_of", "expected"),
    [
        ("north", "2025-05-27", []),
        ("Total", "2025-05-20", ["totals in ward"]),
        ("east", "2025-05-27", ["reissues in as_of"]),
    ],
)
def test_totals_and_reissues_are_noticed_in_avro(ward, as_of, expected):
    settings = InputSettings(positives="sick", total="seen", time="week")
    reader = RecordReader(settings, making.KnownSchemas(SCHEMA))
    rows = [("east", "2025-05-20", 2, 40), (None, "2025-05-20", 1, 50), (ward, as_of, 7, 61)]
    for *labels, sick, seen in rows:
        assert not reader.doubts()
        cells = [*NOTES, "2025-W20", *labels, sick, seen, sick / seen]
        datum = dict(zip(KINDS, cells, strict=True))
        making.add(reader, [making.avro(fastavro.parse_schema(SCHEMA), datum)])
    assert [doubt.subject for doubt in reader.doubts()] == expected
