"""The splitter against Python's csv module, and on input that is no table at all."""

import csv
import io

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.files.read.splitting.splitter import END, LINE, START, WIDTH, Dialect, split, undouble

CELL = st.text('ab,"\n é', max_size=6).map(lambda text: text.strip(" "))
TABLE = st.lists(st.lists(CELL, min_size=3, max_size=3).filter(any), max_size=8)


def read(text, lines_at_once=99, rows_at_once=99):
    """(line, cells or None, bytes) for each row of a table of three columns."""
    lines = [line + b"\n" for line in text.encode().split(b"\n")]
    found, unfinished, line = [], b"", 1
    for first in range(0, len(lines), lines_at_once):
        piece = unfinished + b"".join(lines[first:][:lines_at_once])
        source, at, count = np.frombuffer(piece, np.uint8), 0, rows_at_once
        while count == rows_at_once:
            starts, lengths = np.empty((2, 3, rows_at_once), np.int32)
            rows = np.empty((5, rows_at_once), np.int64)
            last, slots = first + lines_at_once >= len(lines), np.arange(3, dtype=np.int32)
            dialect = Dialect(ord(","), ord('"'), 3, 1000)
            spans, data = (slots, starts, lengths), source.copy()
            count, at, line, doubled = split(source, at, line, last, dialect, *spans, rows)
            if doubled:
                undouble(data, dialect.quote, *spans, rows[WIDTH, :count])
            for row in range(count):
                cells = None
                if rows[WIDTH, row] == 3:
                    found_at = zip(starts[:, row], lengths[:, row], strict=True)
                    cells = [data[start:][:size].tobytes().decode() for start, size in found_at]
                found.append((rows[LINE, row], cells, piece[rows[START, row] : rows[END, row]]))
        unfinished = piece[at:]
    assert not unfinished
    return found


def written(table, quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, quoting=quoting, lineterminator="\n").writerows(table)
    return text.getvalue()


@settings(max_examples=200)
@given(TABLE, st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), st.integers(1, 5))
def test_what_the_csv_module_writes_is_read_back_with_its_lines(table, quoting, lines_at_once):
    lines = [written(table[:row]).count("\n") + 1 for row in range(len(table))]
    found = read(written(table, quoting), lines_at_once)
    assert [(line, cells) for line, cells, _ in found] == list(zip(lines, table, strict=True))


@settings(max_examples=500)
@given(st.text('a,,""\n ', max_size=200), st.integers(1, 4), st.integers(1, 3))
def test_any_text_is_all_accounted_for_however_it_is_cut(text, lines_at_once, rows_at_once):
    found = read(text)
    assert read(text, lines_at_once, rows_at_once) == found
    assert sum(raw.count(b"a") for _, _, raw in found) == text.count("a")
    lines = text.encode().split(b"\n")
    for line, _, raw in found:
        assert raw == b"\n".join(lines[line - 1 :][: raw.count(b"\n") + 1])


@settings(max_examples=200)
@given(st.text('a," ', max_size=12), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_one_bad_line_never_changes_its_neighbours(bad, quoting):
    table = [["x", "y z", "1"], ["q", "y", "0"]]
    around = written(table, quoting)
    found = read(f"{around}{bad}\n{around}")
    assert [cells for line, cells, _ in found if line != 3] == table + table
