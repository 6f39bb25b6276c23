import json
import math

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from worker.engine.stream_names import stream_name
from worker.output.columnar import encode_rows
from worker.output.results import name_columns

ROW = st.tuples(st.text(), st.integers(-(2**63), 2**63 - 1), st.floats(allow_infinity=False))


@given(st.lists(ROW, max_size=20), st.text())
@example([("\0\n", 0, math.nan)], "\0\n")
def test_each_row_reads_back_as_the_shape_with_its_own_values(rows, fixed):
    texts, integers, floats = (
        np.array([row[index] for row in rows], dtype)
        for index, dtype in enumerate([object, np.int64, float])
    )
    shape = {"text": texts, "nested": {fixed: [integers, fixed, floats]}}
    expected = [
        {"text": text, "nested": {fixed: [integer, fixed, None if math.isnan(real) else real]}}
        for text, integer, real in rows
    ]
    assert [json.loads(each) for each in encode_rows(shape, len(rows)).to_list()] == expected


@given(st.lists(st.dictionaries(st.text(), st.none() | st.text() | st.just("null"), max_size=2)))
@example([{"a": "b\\", "c": "null?"}, {}, {"a": None}, {"é": "x y"}])
def test_a_name_reads_back_as_its_labels(label_sets):
    names = [stream_name(list(labels), list(labels.values())) for labels in label_sets]
    found = map(json.loads, encode_rows(name_columns(names), len(names)).to_list())
    assert [(each["stream"], each["labels"]) for each in found] == [
        *zip(names, label_sets, strict=True)
    ]
