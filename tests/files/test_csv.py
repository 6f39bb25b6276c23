"""`theta analyze --csv`."""

import codecs
import csv
import io
import json
import math

import pytest

LABELS = ["=1+1", "+49", "-5", "-2+3", "@SUM(A1)", "a;=cmd()", 'say "x", twice', "line\n=2", None]


def rows_of(ran):
    assert ran.code == 0, ran.stderr
    return list(csv.DictReader(io.StringIO(ran.stdout, newline="")))


def test_periods_have_their_zones_offset_and_the_figures_of_the_json(run, analyze):
    table = "day,lab,outcome\n2026-03-28,a,1\n2026-03-29,a,0\n2026-03-29,b,0\n2026-03-30,a,1\n"
    options = "--by=lab", "--time=day", "--every=1w", "--timezone=Europe/Berlin"
    rows = rows_of(run("analyze", table, "--csv", "-", *options))
    assert list(rows[0])[:6] == ["start", "end", "stream", "grouping", "lab", "n1"]
    first = rows[0]
    assert (first["start"], first["end"]) == (
        "2026-03-23T00:00:00+01:00",
        "2026-03-30T00:00:00+02:00",
    )
    assert float(first["log_likelihood"]) == pytest.approx(math.log(1 / 3) + 2 * math.log(2 / 3))
    assert [
        [row["stream"], *(float(row[name]) for name in ("n1", "n0", "theta", "low", "high"))]
        for row in rows
    ] == [
        [each["stream"], each["n1"], each["n0"], each["theta"], *each["interval"]]
        for each in analyze(table, *options).of_type("period")
    ]


def test_no_label_or_field_becomes_a_formula(run):
    lines = "\n".join(json.dumps({"=lab": label, "outcome": 1}) for label in LABELS)
    rows = rows_of(run("analyze", lines, "--by", "=lab", "--csv", "-"))
    assert {row["'=lab"] for row in rows} == {
        "'=1+1", "'+49", "-5", "'-2+3", "'@SUM(A1)", "a;'=cmd()", 'say "x", twice', "line\n'=2", "",
    }  # fmt: skip
    assert len(rows) == len(LABELS) + 1


@pytest.mark.parametrize(("city", "mark"), [("Lima", b""), ("São Paulo", codecs.BOM_UTF8)])
def test_a_file_is_marked_as_utf8_where_excel_would_garble_it(run, tmp_path, city, mark):
    ran = run("analyze", f"city,outcome\n{city},1\n", "--by=city", "--csv", tmp_path / "out.csv")
    assert "1 row: 1 counted" in ran.stdout
    written = (tmp_path / "out.csv").read_bytes()
    assert written.startswith(mark + b"stream,grouping,city,n1,") and city.encode() in written


def test_outputs_that_would_clash_are_refused(run, tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("1\n0\n")
    assert "would overwrite" in run("analyze", path, "--csv", path).refusal
    assert "both go to standard output" in run("analyze", path, "--csv", "-", "--json").refusal
