"""One table, saved in every way that people save it, gives one result."""

import gzip
import json
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

HEADER = "day,site,outcome\n"
BODY = (
    "2024-03-01,007,1\n2024-03-01,NA,0\n2024-03-02,Zürich,1\n2024-03-02,007,0\n2024-03-03,007,0\n"
)
CSV = HEADER + BODY
ROWS = [line.split(",") for line in BODY.splitlines()]
JSON_LINES = "".join(
    json.dumps({"day": day, "site": site, "outcome": int(x)}) + "\n" for day, site, x in ROWS
)
OBJECTS = [json.loads(line) for line in JSON_LINES.splitlines()]
COUNTS = {"all": (2, 3), "site=007": (1, 2), "site=NA": (0, 1), "site=Zürich": (1, 0)}
OPTIONS = ("--by", "site", "--time", "day")

SAVINGS = {
    "plain": CSV,
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "padded cells": CSV.replace(",", " , "),
    "quoted cells": '"' + CSV.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "byte-order mark": "\ufeff" + CSV,
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "doubled line ends": CSV.replace("\n", "\r\r\n"),
    "no last line end": CSV.rstrip(),
    "empty rows": "\n" + CSV.replace(",1\n", ",1\n\n  \n,,\n") + ",,\n\n",
    "title": "Weekly results, by site\n\n" + CSV,
    "title padded by a spreadsheet": "Results,,\nExported,2024-03-04,\n,,\n" + CSV,
    "title that names a field": "Site,all of them\n" + CSV,
    "title with a lone quote": '"Results\n' + CSV,
    "separator line": "sep=;\n" + CSV.replace(",", ";"),
    "group names above the header": "when,what,\n" + CSV,
    "header case and padding": " DAY ,Site  ,\u00a0Outcome\n" + BODY,
    "separator after every row": CSV.replace("\n", ",\n"),
    "separator after all but the header": HEADER + BODY.replace("\n", ",\n"),
    "separator after the header alone": "day,site,outcome,\n" + BODY,
    "unnamed first column": "," + HEADER + "".join(f"9,{row}\n" for row in BODY.split()),
    "decimal commas": "day;site;outcome;dose\n" + BODY.replace(",", ";").replace("\n", ";1,5\n"),
    "cells of several lines": '"a\nnote",' + HEADER + '"x, ""y""\nz",'.join(
        ["", *BODY.splitlines(keepends=True)]
    ),
    "newest first": HEADER + "".join(reversed(BODY.splitlines(keepends=True))),
    "gzip": gzip.compress(CSV.encode()),
    "gzip in two members": gzip.compress(HEADER.encode()) + gzip.compress(BODY.encode()),
    "zstd": zstandard.compress(CSV.encode()),
    "zstd in two frames": zstandard.compress(HEADER.encode()) + zstandard.compress(BODY.encode()),
    "spaces": CSV.replace(",", " "),
    "aligned columns": "Run 12\n\n" + "".join(
        f"  {a:<12}{b:>8}{c:>9} \r\n" for a, b, c in [HEADER.strip().split(","), *ROWS]
    ),
    "header in a comment": "# " + CSV.replace(",", " "),
    "r's write.table": '"day" "site" "outcome"\n' + "".join(
        f'"{n}" {day} "{site}" {x}\n' for n, (day, site, x) in enumerate(ROWS, 1)
    ),
    "r's write.table with tabs": '"day"\t"site"\t"outcome"\n' + "".join(
        f'"r{n}"\t{day}\t"{site}"\t{x}\n' for n, (day, site, x) in enumerate(ROWS, 1)
    ),
    "r's times and decimal commas": '"day" "dose" "site" "outcome"\n' + "".join(
        f'{day} 00:00:00 1,5 "{site}" {x}\n' for day, site, x in ROWS
    ),
    "a printed data frame": "  day site outcome\n" + "".join(
        f"{n} {day} {site} {x}\n" for n, (day, site, x) in enumerate(ROWS, 1)
    ),
    "json array": "[" + ",".join(JSON_LINES.splitlines()) + "]",
    "indented json array": "\ufeff" + json.dumps(OBJECTS, indent=2).replace("\n", "\r\n"),
    "json in a code fence": f"```json\n// Results\n{json.dumps(OBJECTS, indent=2)}\n```\n",
    "an array's items": JSON_LINES.replace("\n", ",\n"),
    "indented json objects": "\n".join(json.dumps(each, indent=2) for each in OBJECTS),
    "a json array a line": f"{json.dumps(OBJECTS[:2])}\n{json.dumps(OBJECTS[2:])}\n",
    "json lines": JSON_LINES,
    "json lines from windows": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "json lines in gzip": gzip.compress(JSON_LINES.encode()),
}  # fmt: skip


def parquet(columns):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink, row_group_size=2)
    return sink.getvalue().to_pybytes()


PARQUET = parquet(
    {
        "Day": [date.fromisoformat(day) for day, _, _ in ROWS],
        "site": pa.array([site for _, site, _ in ROWS]).dictionary_encode(),
        "outcome": [x == "1" for _, _, x in ROWS],
    }
)
SAVINGS |= {"parquet": PARQUET, "parquet in gzip": gzip.compress(PARQUET)}


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_saving_gives_the_same_result(analyze, saving):
    ran = analyze(SAVINGS[saving], *OPTIONS)
    assert ran.counts == COUNTS
    assert ran.estimates["all"]["time"] == "2024-03-03T00:00:00Z"
    assert (ran.summary["rows"], ran.summary["rejected"]) == (5, 0)


@pytest.mark.parametrize("saving", ["plain", "gzip", "zstd", "json array", "parquet"])
def test_standard_input_is_read_as_a_file_is(analyze, saving):
    assert analyze("-", *OPTIONS, stdin=SAVINGS[saving]).counts == COUNTS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_until_it_is_named(analyze, encoding):
    content = CSV.encode(encoding)
    assert "--encoding" in analyze(content, *OPTIONS).refusal
    assert analyze(content, *OPTIONS, "--encoding", encoding).counts == COUNTS


def test_a_byte_outside_the_encoding_is_placed_on_its_line(analyze, small_parts):
    content = b"site,outcome\n" + b"a,1\n" * 2000 + b"Z\xfcrich,1\n"
    assert "not utf-8 text at line 2002" in analyze(content).refusal


@pytest.mark.parametrize("content", [BODY, CSV, "Results\n\n" + BODY, BODY.replace(",", "\t")])
def test_fields_go_by_number_with_or_without_a_header(analyze, content):
    ran = analyze(content, "--outcome", 3, "--one", 1, "--zero", "*", "--by", 2, "--time", 1)
    assert ran.counts == {name.replace("site", "2"): n for name, n in COUNTS.items()}


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("north,yes\nsouth,no\neast,no\n", ()),
        ("north,pass\nsouth,fail\neast,fail\n", ("--one", "pass", "--zero", "fail")),
        ("north,1,\nsouth,0,late\neast,0,late\n", ()),
    ],
)
def test_a_first_row_that_holds_an_outcome_is_no_header(analyze, content, options):
    assert analyze(content, "--outcome", 2, *options).counts == {"all": (1, 2)}


def test_a_first_row_that_could_be_either_is_not_counted_by_a_guess(analyze):
    content, options = "north,late\nsouth,ok\n", ("--outcome", 2, "--one", "ok", "--zero", "*")
    assert "--header or --no-header" in analyze(content, *options).refusal
    assert analyze(content, *options, "--header").counts == {"all": (1, 0)}
    assert analyze(content, *options, "--no-header").counts == {"all": (1, 1)}


@pytest.mark.parametrize(
    "content",
    [
        "1\n0\n0\n",
        "yes\r\n\r\nnot detected\r\n 'No' ",
        "outcome\n1\n0\n0\n",
        "Result\npositive\nnegative\nnegative\n",
        "Results, March\n\noutcome\n1\n0\n0\n",
        '"true"\n"false"\n"false"\n',
        "Test outcome\ndetected\nnot detected\nnot detected\n",
        "[1, 0, 0]",
        "pos.\nＮＥＧ\nNot detected.\n",
    ],
)
def test_a_plain_list_needs_no_options(analyze, content):
    ran = analyze(content)
    assert (ran.counts, ran.summary["rows"]) == ({"all": (1, 2)}, 3)


def test_a_header_that_no_field_name_confirms_is_pointed_out(analyze):
    assert "line 1 is read as the header (Result)" in analyze("Result\n1\n0\n").stderr


def test_columns_may_be_named_like_outcomes_or_numbers(analyze):
    assert analyze("x,y\n3,1\n4,0\n", "--outcome", "y").counts == {"all": (1, 1)}
    years = "site,2023,2024\na,1,0\nb,1,0\n"
    assert analyze(years, "--outcome", 2023, "--by", "site").counts["all"] == (2, 0)
    assert analyze(years, "--outcome", 2024).counts == {"all": (0, 2)}


def test_quotes_in_a_label_stay_as_they_were_meant(analyze):
    ran = analyze('part,outcome\n"5"" nail, zinc",1\n6" nail,0\n"big" nail,0\n', "--by", "part")
    labels = [each["labels"].get("part") for each in ran.estimates.values()]
    assert labels == [None, '5" nail, zinc', '6" nail', '"big" nail']


def test_json_lines_reach_into_nested_objects(analyze):
    content = '{"test": {"result": "pos"}}\n{"id": 2, "test": {"result": false}}\n'
    assert analyze(content, "--outcome", "test.result").counts == {"all": (1, 1)}


@pytest.mark.parametrize(
    "outcomes",
    [
        pa.array([1, 0, None], pa.int8()),
        pa.array([1.0, 0.0, float("nan")]),
        pa.array([Decimal("1.00"), Decimal("0.00"), None]),
        pa.array(["yes", "no", None], pa.large_string()),
    ],
)
def test_typed_parquet_outcomes_are_read_and_a_null_is_never_any_other_value(analyze, outcomes):
    ran = analyze(parquet({"outcome": outcomes}), "--one", 1, "--one", "yes", "--zero", "*")
    assert (ran.counts, ran.summary["rejected"]) == ({"all": (1, 1)}, 1)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [(pa.timestamp("ns", "Asia/Tokyo"), "12:00"), (pa.timestamp("ms"), "11:00")],
)
def test_a_parquet_time_takes_the_zone_option_only_where_it_has_none(analyze, kind, expected):
    times = pa.array([datetime(2024, 3, 1, 12, tzinfo=UTC)], kind)
    ran = analyze(parquet({"at": times, "outcome": [1]}), "--time", "at", "--timezone", "+01:00")
    assert ran.estimates["all"]["time"] == f"2024-03-01T{expected}:00Z"


def test_parquet_structs_are_reached_with_dots(analyze):
    ids = pa.array([UUID(int=7).bytes] * 3, pa.uuid())
    content = parquet({"test": [{"ok": True}, {"ok": False}, None], "id": ids, "tags": [[1]] * 3})
    ran = analyze(content, "--outcome", "test.ok", "--by", "id")
    assert (ran.counts[f"id={UUID(int=7)}"], ran.summary["rejected"]) == ((1, 1), 1)
    assert "object or a list" in analyze(content, "--outcome", "tags").refusal


def test_whole_floats_in_parquet_are_read_as_the_integers_they_were(analyze):
    columns = {
        "at": [1.7e12, 1.7e12],
        "site": pa.array([7.0, 0.1], pa.float32()),
        "outcome": [1, 0],
    }
    estimates = analyze(parquet(columns), "--time", "at", "--by", "site").estimates
    assert list(estimates) == ["all", "site=7", "site=0.1"]
    assert estimates["all"]["time"] == "2023-11-14T22:13:20Z"


def test_parquet_decimals_are_not_taken_for_thousands(analyze):
    content = parquet({"sick": [Decimal("12.000")], "seen": [Decimal("100.000")]})
    assert analyze(content, "--positives", "sick", "--total", "seen").counts == {"all": (12, 88)}


def test_spaces_in_quotes_and_escaped_quotes_stay_in_their_cell(analyze):
    content = '"part" "outcome"\n"5\\" nail, zinc" 1\n"big  nail" 0\n'
    labels = [each["labels"] for each in analyze(content, "--by", "part").estimates.values()]
    assert labels == [{}, {"part": '5" nail, zinc'}, {"part": "big  nail"}]


def test_a_date_and_a_time_with_names_of_their_own_are_two_cells(analyze):
    content = "date time outcome\n2024-03-01 09:00 1\n2024-03-01 10:00 0\n"
    assert analyze(content, "--by", "time").counts["time=09:00"] == (1, 0)


def test_a_table_with_spaces_needs_no_header(analyze):
    assert analyze("a 1 0.5\nb 0 0.7\nc 0 0.1\n", "--outcome", 2).counts == {"all": (1, 2)}


def test_zstd_that_is_cut_short_is_refused(analyze):
    content = zstandard.compress("".join(f"{i},1\n" for i in range(99_999)).encode())
    assert "cut short" in analyze(content[:-20], "--outcome", 2).refusal


def test_a_bad_item_of_an_array_is_named_by_its_number(analyze, small_parts):
    items = [{"note": '],\\"{' * 9, "outcome": 1}] * 300 + [{"outcome": "?"}]
    ran = analyze(json.dumps(items, indent=1))
    assert (ran.counts, "(item 301)" in ran.stderr) == ({"all": (300, 0)}, True)
