import json
import random

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

SLOW = ("--one", ">300", "--zero", "*")


def requests():
    rng = random.Random(2)
    return [
        {
            "service": rng.choice(["cart", "search"]),
            "route": rng.choice(["/health", "/items", "/order"]),
            "status": rng.choice([200, 200, 404, 499, 500, 503]),
            "latency_ms": rng.choice([300.0, rng.expovariate(1 / 300)]),
        }
        for _ in range(500)
    ]


def split(outcomes):
    return outcomes.count(True), outcomes.count(False)


@pytest.mark.parametrize("kind", ["json", "csv", "parquet"])
def test_errors_and_latency(analyze, small_parts, tmp_path, kind):
    rows, file = requests(), tmp_path / "requests"
    if kind == "json":
        file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        write = pyarrow.csv.write_csv if kind == "csv" else pyarrow.parquet.write_table
        write(pa.Table.from_pylist(rows), file)
    errors = "--outcome", "status", "--one", ">=500", "--zero", "*", "--by", "service"
    latency = "--outcome", "latency_ms", *SLOW, "--where", "route!=/health", "--where", "status<500"
    in_cart = [row["status"] >= 500 for row in rows if row["service"] == "cart"]
    assert analyze(file, *errors).counts["service=cart"] == split(in_cart)
    served = [row for row in rows if row["route"] != "/health" and row["status"] < 500]
    ran = analyze(file, *latency)
    assert ran.counts == {"all": split([row["latency_ms"] > 300 for row in served])}
    assert ran.stderr == ""


@pytest.mark.parametrize(
    "content", ["12.5\n450\n301\n", "ms\n12.5\n450\n301\n", "450\n12.5\n301\n"]
)
def test_a_plain_list_of_numbers(analyze, content):
    assert analyze(content, *SLOW).counts == {"all": (2, 1)}


def test_decimal_commas_compare(analyze):
    assert analyze("n;outcome\n1;299,9\n2;300,01\n3;0,125\n", *SLOW).counts == {"all": (1, 2)}


@pytest.mark.parametrize("value", ['"1,200"', "1 200", "450 ms", "$1200.50"])
@pytest.mark.parametrize("options", [("--outcome", "ms", *SLOW), ("--where", "ms>5")])
def test_a_number_that_cannot_be_compared_refuses_the_file(analyze, value, options):
    refusal = analyze(f"ms,outcome\n20,1\n{value},0\n", *options).refusal
    assert "write plain numbers" in refusal


def test_what_a_star_takes_that_is_no_number_is_shown_until_it_is_named(analyze):
    content = "outcome\n20\ntimeout\n400\n"
    ran = analyze(content, *SLOW)
    assert (ran.counts, "no numbers: 'timeout'" in ran.stderr) == ({"all": (1, 2)}, True)
    ran = analyze(content, *SLOW, "--one", "timeout")
    assert (ran.counts, ran.stderr) == ({"all": (2, 1)}, "")


@pytest.mark.parametrize("other", ["ok", "site"])
def test_a_column_whose_name_ends_like_an_operator_is_tested_for_equality(analyze, other):
    content = f"ok!,{other},outcome\nyes,yes,1\nno,no,0\n"
    assert analyze(content, "--where", "ok!=yes").counts == {"all": (1, 0)}
