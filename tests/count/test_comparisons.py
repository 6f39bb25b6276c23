import random
import struct
from decimal import Decimal

import fastavro
import pytest

from tests.support import making
from tests.support.making import read_each
from worker.config.input_settings import InputSettings
from worker.config.options import read_settings
from worker.count import filters, values
from worker.errors import UsageError

SLOW = {"one": (">300",), "zero": ("*",)}


def where(*conditions):
    return read_settings(InputSettings, {"where": conditions}).where


def kept(cells, *conditions):
    records = [{"outcome": 1, "x": cell} for cell in cells]
    results = read_each(records, where=where(*conditions))
    return [cell for cell, result in zip(cells, results, strict=True) if result == 1]


@pytest.mark.parametrize(
    ("one", "expected"),
    [
        (">300", [0, 0, 0, 0, 0, 1, 1, 1]), (" >= 3e2", [0, 0, 0, 1, 1, 1, 1, 1]),
        ("<300.0", [1, 1, 1, 0, 0, 0, 0, 0]), ("<=.1", [1, 1, 0, 0, 0, 0, 0, 0]),
        ("0.1..300", [0, 1, 1, 1, 1, 0, 0, 0]), ("-500..-1", [1, 0, 0, 0, 0, 0, 0, 0]),
    ],
)  # fmt: skip
def test_numbers_compare_exactly_bare_or_in_a_field(one, expected):
    texts = ["-301", "0.1", "299." + "9" * 30, "300", "3.0E+2", f"300.{1:030}", "450,5", "1e999"]
    for records in (texts, [{"outcome": text} for text in texts]):
        assert read_each(records, one=(one,), zero=("*",)) == expected


def test_javas_integers_compare():
    numbers = [struct.pack(form, n) for form in (">i", ">q") for n in (-2, 7, 300, 301, 9999)]
    assert read_each(numbers, **SLOW) == [0, 0, 0, 1, 1] * 2


@pytest.mark.parametrize(
    "kind",
    ["float", "double", {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 20}],
)
def test_avros_fractions_compare_as_they_were_written(kind):
    schema = {"type": "record", "name": "R", "fields": [{"name": "outcome", "type": kind}]}
    typed = float if isinstance(kind, str) else Decimal
    numbers = [typed(text) for text in ("-7.5", "0.05", "0.1", "0.10000001", "2.5", "3000")]
    records = [making.avro(fastavro.parse_schema(schema), {"outcome": n}) for n in numbers]
    registry = making.KnownSchemas(schema)
    assert read_each(records, registry, one=(">0.1",), zero=("<=0.1",)) == [0, 0, 0, 1, 1, 1]


def test_a_named_value_comes_before_a_range_and_ignore_before_the_others():
    texts = ["500", "501", "502", "550", "200", "404", "399"]
    results = read_each(texts, one=(">=500", "404"), zero=("<300", "501"), ignore=("540..560",))
    assert results == [1, 0, 1, "ignored", 0, 1, "unknown_outcome"]
    assert read_each(["5", "1", "0", "-1"], ignore=("<0",)) == ["unknown_outcome", 1, 0, "ignored"]


def test_the_very_text_matches_and_in_quotes_nothing_else_does():
    assert read_each(["<5", "3", "7"], one=("<5",), zero=("*",)) == [1, 1, 0]
    assert read_each(["<5", "3", "<9"], one=('"<5"',), zero=('"<9"', "*")) == [1, 0, 0]


def test_a_star_takes_what_is_no_number_but_not_a_number_that_cannot_be_read():
    records = [{"outcome": text} for text in ("timeout", "18-64", "450ms", "1,200", "1 200", "")]
    assert read_each(records, **SLOW) == [0, 0, *["unknown_outcome"] * 3, "empty_outcome"]


@pytest.mark.parametrize(
    ("one", "zero", "message"),
    [(">=300", "<=300", "overlap"), ("1..5", ">4", "overlap"), ("5..1", "*", "write 1..5")],
)
def test_ranges_that_overlap_or_are_empty_are_refused(one, zero, message):
    with pytest.raises(UsageError, match=message):
        read_each([], one=(one,), zero=(zero,))


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (["x>2"], [2.5, 3, 9]), (["x >= 2", "x<3"], [2, 2.5]), (["x>1", "x>2.5"], [3, 9]),
        (["x>=1", "x>=3"], [3, 9]), (["x=1", "x=3..9"], [1, 3, 9]), (["x=1", "x=9", "x>2"], [9]),
        (["x!=A", "x!=2..3"], [1, 9, "<2", None]), (["x!=", "x!=2"], [1, 2.5, 3, 9, "a", "<2"]),
        (["x<2"], [1, "<2"]), (["x=<2"], ["<2"]),
    ],
)  # fmt: skip
def test_equalities_are_alternatives_and_all_else_must_hold(conditions, expected):
    assert kept([1, 2, 2.5, 3, 9, "a", "<2", None], *conditions) == expected


def test_a_record_without_the_field_passes_no_condition():
    for condition in ("x!=1", "x>1"):
        assert read_each([{"outcome": 1}], where=where(condition)) == ["no_where_field"]


@pytest.mark.parametrize(
    "stored",
    [("age>65", "yes"), ("age>65", ""), ("x", ">5"), ("x", "a!=b"), ("ok!", "yes"), ("n>", "5")],
)
def test_an_equality_with_an_operator_in_it_is_stored_and_read_as_an_equality(stored):
    field, value = stored
    assert where(f"{field}={value}") == (stored,)
    records = [{"outcome": 1, "ok": "yes", "n": 1, field: cell} for cell in (value, "7")]
    assert read_each([*records, {"outcome": 1}], where=(stored,)) == [
        1,
        "filtered",
        "no_where_field",
    ]


@pytest.mark.parametrize("condition", ["ms", "ms>", "ms>fast", ">3", "=3", "a<>3"])
def test_what_is_no_condition_is_refused(condition):
    with pytest.raises(UsageError, match="is not FIELD=VALUE"):
        where(condition)


def test_numbers_that_all_differ_are_not_read_by_python(monkeypatch):
    read = []
    number_of = values.number_of
    for module in (values, filters):
        monkeypatch.setattr(module, "number_of", lambda text: read.append(text) or number_of(text))
    rng = random.Random(1)
    records = [{"outcome": rng.uniform(0, 600), "x": rng.gauss(0, 1e-5)} for _ in range(2000)]
    expected = [int(each["outcome"] > 300) if each["x"] < 0 else "filtered" for each in records]
    assert read_each(records, where=where("x<0"), **SLOW) == expected
    assert 0 < len(read) < 20
