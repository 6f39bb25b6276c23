"""Flat tables as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from worker.config.time.zones import zone_named
from worker.output.tables.spreadsheet import inert
from worker.output.times import written_times

_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_ROWS_ALONE = pyarrow.csv.WriteOptions(include_header=False)


def csv_text(tables: Iterable[Any]) -> Iterator[bytes]:
    """The header, then the rows of each table, in UTF-8. The tables have the same columns."""
    for number, table in enumerate(tables):
        if number == 0:
            header = io.StringIO()
            csv.writer(header, lineterminator="\n").writerow(map(inert, table.column_names))
            yield header.getvalue().encode()
        rows = io.BytesIO()
        columns = [_for_spreadsheet(column.combine_chunks()) for column in table.columns]
        pyarrow.csv.write_csv(pa.table(columns, table.column_names), rows, _ROWS_ALONE)
        yield rows.getvalue()


def _for_spreadsheet(column: Any) -> Any:
    if pa.types.is_timestamp(column.type):
        times_ms = column.cast(pa.int64()).fill_null(0).to_numpy()
        times = written_times(times_ms, zone_named(column.type.tz))
        return pa.array(times, pa.string(), mask=np.array(column.is_null(), np.bool_))
    if pa.types.is_string(column.type):
        encoded = column.dictionary_encode()
        texts = [
            text if _NEGATIVE_NUMBER.fullmatch(text) else inert(text)
            for text in encoded.dictionary.to_pylist()
        ]
        return pa.array(texts, pa.string()).take(encoded.indices)
    return column
