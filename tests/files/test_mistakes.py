"""Bad rows, wrong options and wrong files."""

import csv
import gzip
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

GOOD = "north,1,ok\n"
DAMAGED = (
    "Results\n\nsite,outcome,note\n"  # 1-3
    'north,1,"two\nlines"\n'  # 4-5
    "north,1\n"  # 6
    "\n"
    "north,1,ok,more\n"  # 8
    'north,1,"never closed\n'  # 9
    "south,0,ok\n"
    'south,maybe,"ok"\n'  # 11
    "site,outcome,note\n"  # 12
    "south,0,ok\n"
    "Total,1,\n"  # 14
)


def test_bad_rows_are_summarised_by_reason_with_their_true_lines(analyze):
    ran = analyze(DAMAGED)
    assert ran.counts == {"all": (1, 2)}
    assert (ran.summary["rows"], ran.summary["rejected"]) == (9, 6)
    for line in (
        "rejected 6 of 9 rows",
        "2 cell_count (lines 6, 8)",
        "1 open_quote (line 9)",
        "1 unknown_outcome (line 11): 'maybe' in 'outcome' is neither",
        "1 repeated_header (line 12)",
        "1 totals_row (line 14)",
    ):
        assert line in ran.stderr


def test_rejected_rows_are_written_out_as_they_stood(analyze, tmp_path):
    analyze(DAMAGED, "--rejects", tmp_path / "rejects.csv")
    with (tmp_path / "rejects.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    lines = DAMAGED.split("\n")
    assert [(row["line"], row["text"]) for row in rows] == [
        (str(line), lines[line - 1]) for line in (6, 8, 9, 11, 12, 14)
    ]
    assert rows[3]["reason"] == "unknown_outcome"


def test_no_rejected_text_is_a_formula_to_a_spreadsheet(analyze, tmp_path):
    content = 'outcome\n1\n=1+1\n@SUM(A1)\n"+2"\nx;=3\n'
    analyze(content, "--rejects", tmp_path / "rejects.csv")
    with (tmp_path / "rejects.csv").open(encoding="utf-8-sig", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    assert texts == ["'=1+1", "'@SUM(A1)", '\'"+2"', "x;'=3"]


def test_a_quote_left_open_costs_only_its_own_row(analyze, small_parts):
    ran = analyze("site,outcome,note\n" + GOOD * 500 + '"north,0,ok\n' + GOOD * 500)
    assert ran.counts == {"all": (1000, 0)}
    assert "open_quote (line 502)" in ran.stderr


def test_two_stray_quotes_that_make_one_valid_cell_of_many_rows_are_named(analyze):
    ran = analyze('site,outcome,note\nnorth,0,"big\n' + GOOD * 3 + 'north,0,12"\n' + GOOD)
    assert "lines 2 to 6 look like separate rows" in ran.stderr


def test_a_site_named_total_is_a_site(analyze):
    assert analyze("site,outcome\nTotal,1\nShell,0\nTotal,1\n").counts == {"all": (2, 1)}


def test_a_broken_json_line_is_rejected_alone(analyze):
    ran = analyze('{"outcome": 1}\n\n{"outcome":\n1}\n{"outcome": 0}\n')
    assert (ran.counts, ran.summary["rejected"]) == ({"all": (1, 1)}, 2)
    assert "line 3" in ran.stderr or "lines 3" in ran.stderr


@pytest.mark.parametrize(
    ("content", "options", "said"),
    [
        ("Site,Result\na,1\n", (), "no field 'outcome'; the fields are Site, Result"),
        ("Title\n\nsite,outcome\na,1\n", ("--by", "stie"), "are site, outcome: try --by site"),
        ("site,result\na,pos\nb,neg\nc,pos\n", ("--outcome", "pos"), "fields are site, result"),
        ('{"site": "a", "result": 1}\n', (), "the fields are site, result"),
        ("a,1\nb,0\n", (), "give --outcome a column's number, 1 to 2"),
        ("x,x\n1,0\n", ("--outcome", "x"), "give --outcome 1 or 2"),
        ("outcome\npass\nfail\n", (), "--one and --zero"),
        ("1\n0\n", ("--by", "@key"), "a file has none"),
        ("1\n0\n", ("--every", "1d"), "--every needs --time"),
        ("1\n0\n", ("--window", "1h"), "--window needs --time"),
        ("1\n0\n", ("--season", "1d"), "--season needs --time"),
        ("1\n0\n", ("--time", "1", "--every", "7h"), "does not fit the calendar"),
        ("1\n0\n", ("--encoding", "klingon"), "not a known text encoding"),
        ('[\n  {"outcome": 1},\n', (), "is cut short"),
        ('[{"outcome": 1}]\nand more\n', (), "not valid JSON at line 2"),
        (b"PK\x03\x04rest", (), "damaged or cut short"),
        ("", (), "is empty"),
        ("\ufeff\r\n\r\n", (), "is empty"),
        ("at,outcome\n", ("--time", "at"), "has no rows"),
        ("[]", (), "has no rows"),
        (gzip.compress(b"1\n0\n" * 9999, mtime=0)[:-12], (), "cut short"),
        (b"PAR1\x15\x00 and no more", (), "as Parquet"),
    ],
)
def test_a_mistake_exits_2_with_its_cause_and_fix(analyze, content, options, said):
    assert said in analyze(content, *options).refusal


def test_a_missing_file_or_a_folder_is_named(analyze, tmp_path):
    assert "absent: No such file" in analyze(tmp_path / "absent").refusal
    assert "Is a directory" in analyze(tmp_path).refusal


@pytest.mark.parametrize("option", ["--rejects", "--html"])
def test_an_output_never_overwrites_the_input(analyze, tmp_path, option):
    (path := tmp_path / "data.csv").write_text("1\n0\n")
    (link := tmp_path / "link.csv").hardlink_to(path)
    assert "would overwrite" in analyze(path, option, link).refusal
    assert "a folder that exists" in analyze(path, option, tmp_path / "no" / "out").refusal
    assert path.read_text() == "1\n0\n"


def test_a_reader_that_leaves_early_causes_no_traceback(tmp_path):
    (path := tmp_path / "data.csv").write_text("".join(f"{i},1\n" for i in range(2000)))
    command = [sys.executable, "-m", "worker", "analyze", path, "--outcome=2", "--by=1", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"{")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_labels_that_differ_only_in_case_are_kept_apart_and_pointed_out(analyze):
    ran = analyze("site,outcome\nsouth,1\nSOUTH,0\n", "--by", "site")
    assert len(ran.counts) == 3
    assert "site=south and site=SOUTH are separate streams" in ran.stderr


def test_a_header_is_found_above_rows_that_are_mostly_short(analyze):
    content = "site,result,note\na,1\nb,0\nc,1\nd,0,late\n"
    assert "the fields are site, result, note" in analyze(content).refusal


def test_a_broken_first_row_is_not_taken_for_a_title(analyze):
    ran = analyze('"a,1\nb,0\nc,1\n', "--outcome", 2)
    assert (ran.counts, ran.summary["rejected"]) == ({"all": (1, 1)}, 1)


SCRAPS = [*',,;\t|""\n\n\n\r 01a{}[]\0é\ufeff', "outcome", "site", "Total", "2024-03-01", "yes"]
OPTIONS = [
    (),
    ("--by", "site"),
    ("--outcome", 2, "--one", 1, "--zero", "*"),
    ("--outcome", 1, "--time", 2, "--header"),
    ("--outcome", 1, "--no-header"),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(SCRAPS), max_size=60).map("".join), st.sampled_from(OPTIONS))
def test_any_text_gives_an_account_that_adds_up_or_a_refusal(analyze, content, options):
    ran = analyze(content, *options)
    if ran.code:
        assert ran.refusal
    else:
        assert sum(ran.counts["all"]) == ran.summary["rows"] - ran.summary["rejected"]
        assert ran.summary["rows"] <= len(content.splitlines())
