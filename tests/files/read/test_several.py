import csv
import gzip

import pytest

from tests.files.read.containers.test_workbook import xlsx

OPTIONS = ("--by", "site", "--time", "day")


@pytest.fixture
def save(tmp_path):
    def save(**contents):
        for name, content in contents.items():
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        return [tmp_path / name for name in contents]

    return save


def test_each_file_has_its_own_form_and_order_of_columns(analyze, save):
    paths = save(
        a="day,site,outcome\n01/03/2026,x,1\n02/03/2026,y,0\nTotal,,1\n",
        b=gzip.compress(b"Report\n\nOutcome;note;Site;day\n0;;x;13/03/2026\n"),
        c="day,site,outcome\n",
        d=xlsx([["site", "outcome", "day"], ["y", 1, "04/03/2026"]]),
    )
    ran = analyze(*paths, *OPTIONS)
    assert ran.counts == {"all": (2, 2), "site=x": (1, 1), "site=y": (1, 1)}
    assert ran.estimates["all"]["time"] == "2026-03-13T00:00:00Z"
    assert f"in {paths[1]}, the table starts at line 3" in ran.stderr


def test_a_rejected_row_is_placed_in_its_file(analyze, save, tmp_path):
    paths = save(a='{"outcome": 1}\n', b='[{"outcome": 0}, {"outcome": "?"}]')
    ran = analyze(*paths, "--rejects", tmp_path / "rejects.csv")
    assert f"2 of {paths[1]})" in ran.stderr
    rows = list(csv.reader((tmp_path / "rejects.csv").read_text("utf-8-sig").splitlines()))
    assert [row[:3] for row in rows] == [
        ["file", "line", "reason"],
        [str(paths[1]), "2", "unknown_outcome"],
    ]


@pytest.mark.parametrize(
    ("second", "said"),
    [
        ("day,lab,outcome\n2026-03-01,x,1\n", "/b, there is no field 'site'"),
        ("", "/b is empty"),
        ('{"outcome": 1}\n', "is JSON"),
    ],
)
def test_a_file_that_does_not_fit_the_others_is_named(analyze, save, second, said):
    assert (
        said in analyze(*save(a="day,site,outcome\n2026-03-01,x,1\n", b=second), *OPTIONS).refusal
    )


def test_no_file_counts_twice_or_is_overwritten(analyze, save, tmp_path):
    a, b = save(a="1\n", b="0\n")
    (tmp_path / "link").symlink_to(a)
    assert "given twice" in analyze(a, b, tmp_path / "link").refusal
    assert "would overwrite" in analyze(a, b, "--rejects", b).refusal
    assert "no such file" in analyze(a, tmp_path / "c").refusal
