"""Counting alike rows must change nothing: the same table is also read row by row."""

import warnings

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import worker
from worker.files import counting
from worker.files.read.typed import alike_rows, in_memory

ROWS = 6000


def table_of(seed):
    random = np.random.default_rng(seed)

    def some_null(values, kind=None):
        return pa.array(values, kind, mask=random.random(ROWS) < 0.02)

    # The labs and the days keep growing in number, and θ shifts halfway.
    labs = random.integers(0, 2 + np.arange(ROWS) // 500)
    days = np.arange(ROWS) // 40 + random.integers(0, 3, ROWS)
    ones = random.random(ROWS) < np.repeat([0.1, 0.5], ROWS // 2)
    names = np.array([f"laboratory number {lab}" if lab > 8 else f"l{lab}" for lab in range(14)])
    table = pa.table(
        {
            "flag": some_null(ones),
            "number": pa.array(np.where(random.random(ROWS) < 0.02, np.nan, ones)),
            "word": some_null(np.where(ones, "pos", random.choice(["neg", "neg", "?"], ROWS))),
            "lab": some_null(names[labs]),
            "view": some_null(names[labs]).cast(pa.string_view()),
            "large": some_null(names[labs]).cast(pa.large_string()),
            "small": some_null(labs - 3, pa.int8()),
            "day": some_null((20_000 + days).astype(np.int32), pa.date32()),
            "moment": pa.array((20_000 + days) * 86_400 * 10**9, pa.timestamp("ns")),
            "ms": pa.array(random.random(ROWS) * 600),
            "tenths": some_null(random.integers(0, 11, ROWS) / 10).cast(pa.float32()),
            "inner": pa.StructArray.from_arrays([some_null(labs)], ["site"]),
        }
    )
    # Chunks that start inside a byte of bits, each with a dictionary of its own.
    parts = [table.slice(start, 1501) for start in range(0, ROWS, 1501)]
    return pa.concat_tables(
        part.append_column("category", part["lab"].dictionary_encode()) for part in parts
    )


def results(table, options):
    with warnings.catch_warnings(action="ignore", category=worker.AnalysisWarning):
        result = worker.analyze(table, **options)
    tables = result.estimates, result.periods, result.alerts
    tables = [table.sort_by("stream").to_pylist() for table in tables]
    empty_labels = [note for note in result.notes if "is empty in" in note]
    return tables, result.rows, result.skipped, result.rejected, empty_labels


@pytest.mark.parametrize("limits", [{}, {"_MOST_DIRECT_KEYS": 8, "MOST_KINDS": 150}], ids=str)
@pytest.mark.parametrize(
    "options",
    [
        {"outcome": "flag", "by": "category", "time": "day", "every": "1w"},
        {"outcome": "number", "each": ["view", "small"], "time": "moment", "timezone": "+02:00"},
        {"outcome": "word", "by": ["large", "inner.site"], "where": "small!=0"},
        {"outcome": "flag"},
        {"outcome": "ms", "one": ">300", "zero": "*", "by": "lab", "time": "day"},
        {"outcome": "tenths", "one": "0.3..0.7", "zero": "*", "where": ["tenths!=0.1", "ms<=500"]},
        {"outcome": "small", "one": ">=2", "zero": "<2", "by": "small", "where": "inner.site>1"},
    ],
    ids=lambda options: options["outcome"],
)
def test_alike_rows_give_what_single_rows_do(monkeypatch, options, limits):
    table = table_of(seed=1)
    monkeypatch.setattr(counting, "MAX_STEPS", 100)
    expected = results(table, options)
    monkeypatch.setattr(in_memory, "FEWEST_ROWS_TO_COUNT", 1000)
    monkeypatch.setattr(in_memory, "_MOST_SPAN_ROWS", 1900)
    for name, limit in (limits | {"PART_ROWS": 300}).items():
        monkeypatch.setattr(alike_rows, name, limit)
    assert results(table, options) == expected


def test_a_large_table_equals_a_group_by_and_few_values_are_spelled(monkeypatch):
    random, rows = np.random.default_rng(2), 400_000
    frame = pl.DataFrame(
        {"lab": random.integers(0, 9, rows), "outcome": random.random(rows) < 0.2}
    ).with_columns(pl.col("lab").cast(pl.String).cast(pl.Categorical))
    spelled, texts_of = [], in_memory.texts_of
    monkeypatch.setattr(in_memory, "texts_of", lambda c: spelled.append(len(c)) or texts_of(c))
    estimates = worker.analyze(frame, by="lab").estimates.to_pylist()
    assert {(row["lab"], row["n1"], row["n1"] + row["n0"]) for row in estimates[1:]} == set(
        frame.group_by("lab").agg(pl.col("outcome").sum(), pl.len()).rows()
    )
    assert sum(spelled) < 1000
