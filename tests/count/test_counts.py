"""Counts as a topic's records give them, where no column can tell anything."""

import json

import numpy as np
import pytest

from worker.config.input_settings import InputSettings
from worker.config.options import read_settings
from worker.count.reasons import Reason
from worker.decode.records import RecordReader
from worker.engine.tallies import N0, N1
from worker.errors import UsageError
from worker.kernels.texts import Texts


def count(records, **settings):
    """n1 and n0, the reasons of the records that did not count, and the doubts."""
    reader = RecordReader(InputSettings(**settings))
    values = Texts.of(json.dumps(record).encode() for record in records)
    tallied = reader.add(Texts.missing(values.size), values, np.zeros(values.size, int), 0)
    counts = tuple(reader.tallier.take().rows[:, [N1, N0]].sum(axis=0).tolist())
    reasons = [Reason(verdict).label for verdict in tallied.verdicts if verdict]
    return counts, reasons, " ".join(doubt.text for doubt in reader.doubts())


@pytest.mark.parametrize(
    "settings",
    [
        {"positives": ("a", "b"), "total": ("n",)},
        {"positives": ("a", "b"), "negatives": ("rest",)},
        {"negatives": ("rest",), "total": ("n",)},
        {"positives": ("a", "b"), "total": ("a", "b", "rest")},
    ],
)
def test_any_two_of_the_three_give_the_same(settings):
    records = [{"a": 3, "b": 4, "rest": 13, "n": 20}, {"a": 0, "b": 1, "rest": 0, "n": 1}]
    assert count(records, **settings)[:2] == ((8, 13), [])


def test_parts_above_their_total_are_rejected():
    for settings in ({"positives": ("a", "b")}, {"negatives": ("a", "b")}):
        counted = count([{"a": 6, "b": 5, "n": 10}], total=("n",), **settings)
        assert counted[:2] == ((0, 0), ["positives_above_total"])


@pytest.mark.parametrize(
    ("thousands", "texts"),
    [
        (",", ["1,200", "1,200.00", "1200.000", "1 200", "１２００"]),
        (".", ["1.200", "1.200,0", "1200,000", "1200.0", "1’200"]),
        (" ", ["1\u202f200", "1 200,00", "1200"]),
    ],
)
def test_the_thousands_option_tells_what_a_record_cannot(thousands, texts):
    records = [{"p": 0, "n": text} for text in texts]
    counted = count(records, positives="p", total="n", thousands=thousands)
    assert counted[:2] == ((0, 1200 * len(texts)), [])


def test_the_wrong_separator_is_a_mistake_and_not_a_reason_to_drop_large_counts():
    *_, doubts = count([{"p": 1, "n": "1.250"}], positives="p", total="n", thousands=",")
    assert "check the separator" in doubts


def test_what_suppressed_counts_took_with_them_is_said():
    marks = ["<5", "< 10", "≤5", "X", "*", "**", "NA", "n/a", "..", "-", "[c]", "1-4", "Suppressed"]
    records = [{"p": mark, "n": 10} for mark in marks] + [{"p": None, "n": 20}, {"p": 5, "n": 350}]
    counts, reasons, doubts = count(records, positives="p", total="n")
    assert (counts, reasons) == ((5, 345), ["suppressed_count"] * 13 + ["missing_count"])
    assert "14 records with a suppressed or missing count" in doubts
    assert "took 150 of 500 observations (30.0%)" in doubts
    *_, doubts = count([*records, {"p": 1, "n": "X"}], positives="p", total="n")
    assert "at least 150 of 500" in doubts


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"negatives": ["b"]}, "give two of"),
        ({"positives": ["a"], "negatives": ["b"], "total": ["n"]}, "give two of"),
        ({"positives": ["a", "a"], "total": ["n"]}, "each field once"),
        ({"positives": ["a", "b"], "negatives": ["b"]}, "the same field"),
        ({"thousands": [","]}, "is for the counts"),
        ({"positives": ["a"], "total": ["n"], "thousands": ["x"]}, "a comma, a point"),
        ({"weeks": ["epi"]}, "iso or mmwr"),
    ],
)
def test_options_that_cannot_be_meant_are_refused(given, said):
    with pytest.raises(UsageError, match=said):
        read_settings(InputSettings, given)
