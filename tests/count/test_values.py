import json

import pytest

from tests.support.making import read_each
from worker.errors import UsageError

ONES = ["1", "1.0", "1.000000e+00", "true", "yes", "y", "positive", "pos", "detected"]
ZEROS = ["0", "0.0", "0e+00", "false", "no", "n", "negative", "neg", "not detected"]
ANY_OTHER = {"one": ("NA",), "zero": ("*",)}


@pytest.mark.parametrize(
    "dress", [str, str.upper, str.title, " {}\r\n".format, '"{}"'.format, "' {} '".format]
)
def test_the_usual_spellings_count_bare_or_in_a_field(dress):
    texts = [dress(text) for text in ONES + ZEROS]
    expected = [1] * len(ONES) + [0] * len(ZEROS)
    assert read_each(texts) == read_each([{"outcome": text} for text in texts]) == expected


def test_json_numbers_and_booleans_count():
    assert read_each([{"outcome": value} for value in (1, 0.0, True, False)]) == [1, 0, 1, 0]


def test_anything_else_is_rejected_and_never_counts_as_zero():
    assert set(read_each(["2", "-1", "0.5", "pass", "inconclusive", "10", "1 0"])) == {
        "unknown_outcome"
    }
    assert set(read_each(["", " ", '""', "null", {"outcome": None}])) == {"empty_outcome"}


def test_one_and_zero_replace_the_usual_spellings():
    results = read_each(
        ["PASS", "2.0", "fail", "1", "pending"],
        one=("pass", "2"),
        zero=("fail",),
        ignore=("pending",),
    )
    assert results == [1, 1, 0, "unknown_outcome", "ignored"]


def test_javas_booleans_answer_to_true_and_false():
    assert read_each([b"\1", b"\0"], one=("false",), zero=("true",)) == [0, 1]


def test_a_star_takes_every_other_value_but_nothing_missing_or_unreadable():
    cases = [
        ("NA", 1), ("517", 0), ({"outcome": "é"}, 0), ({}, "missing_outcome"), (None, "tombstone"),
        ({"outcome": None}, "empty_outcome"), ({"outcome": ""}, "empty_outcome"),
        ({"outcome": float("nan")}, "empty_outcome"), ({"outcome": [1]}, "nested_value"),
        ('{"outcome": 5', "malformed_json"), ('"outcome": 5}\n', "malformed_json"),
        ([5], "not_an_object"), (b"\x89PNG", "unreadable_outcome"),
        (b"\0\0\0\0\1\2\2\2", "needs_registry"),
    ]  # fmt: skip
    values, expected = zip(*cases, strict=True)
    assert read_each(values, **ANY_OTHER) == list(expected)
    assert [read_each([value], **ANY_OTHER)[0] for value in values] == list(expected)


@pytest.mark.parametrize("spelling", ["", "null"])
def test_an_empty_value_can_be_named_and_takes_nulls_but_not_missing_fields(spelling):
    values = [{"outcome": ""}, {"outcome": None}, {}]
    assert read_each(values, one=(spelling,), zero=("*",)) == [1, 1, "missing_outcome"]


def test_ignore_can_take_every_other_value():
    assert read_each(["1", "maybe", ""], ignore=("*",)) == [1, "ignored", "empty_outcome"]


def test_where_needs_every_field_to_match_one_of_its_values():
    where = (("op", "c"), ("op", "r"), ("control", "false"))
    values = [
        {"op": "c", "control": False, "outcome": 1},
        {"op": "R", "control": "FALSE", "outcome": 0},
        {"op": "u", "control": False, "outcome": "unreadable"},
        {"op": "c", "control": True, "outcome": 1},
        {"op": "c", "outcome": 1},
        "1",
    ]
    expected = [1, 0, "filtered", "filtered", "no_where_field", "not_an_object"]
    assert read_each(values, where=where) == expected


@pytest.mark.parametrize(
    ("positives", "total", "expected"),
    [
        (3, 10, (3, 7)), (" 3 ", "10.0", (3, 7)), (0, 1e3, (0, 1000)), (0, 0, (0, 0)),
        (2**33, 10**11, (2**33, 10**11 - 2**33)), (-1, 5, "negative_count"),
        (0.5, 5, "fractional_count"), (1, 10**11 + 1, "count_too_large"),
        (1, 1e300, "count_too_large"), (6, 5, "positives_above_total"), (None, 5, "missing_count"),
        (1, "", "missing_count"), (1, "1,000", "unreadable_count"),
        (1, "1.000", "unreadable_count"), (1, "NA", "suppressed_count"),
        (True, 5, "unreadable_count"),
    ],
)  # fmt: skip
def test_counts(positives, total, expected):
    assert read_each([{"p": positives, "t": total}], positives="p", total="t") == [expected]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"one": ("A",), "zero": (" a",)}, "both --one and --zero"),
        ({"one": ("*",), "zero": ("*",)}, "both --one and --zero"),
        ({"one": ("a",), "zero": ("b",), "ignore": ("b",)}, "both --zero and --ignore"),
        ({"positives": "n", "total": "n"}, "the same field"),
        ({"by": ("key", "@key")}, "both @key and key"),
        ({"by": tuple(f"f{i}" for i in range(60))}, "limit of 60"),
        ({"outcome": "@key"}, "@key can be given"),
        ({"positives": "n", "total": "@key"}, "@key can be given"),
    ],
)
def test_conflicting_settings_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        read_each([], **settings)


def test_a_star_never_takes_a_whole_document_or_row():
    rows = ["7,east,ok", "7\teast", "id=7 state=ok", "<a>ok</a>", json.dumps('{"state": "ok"}')]
    values = [*rows, {"outcome": '{"state": "ok"}'}, {"outcome": "late, retried"}, "1,5", "no luck"]
    expected = ["unknown_outcome"] * 4 + ["missing_outcome", "unknown_outcome"] + [0] * 3
    assert read_each(values, **ANY_OTHER) == expected
    assert [read_each([value], **ANY_OTHER)[0] for value in values] == expected
