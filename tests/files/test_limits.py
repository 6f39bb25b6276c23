"""Input far past every limit ends clearly, in 1 GB of address space."""

import io
import json
import os
import pty
import resource
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from tests.files.read.containers.test_workbook import ods, saved, xlsx
from worker.files.read import source
from worker.files.read.batch import MAX_COLUMNS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS holds on Linux only")


@pytest.fixture(scope="module")
def capped(analyze, tmp_path_factory):
    # Compiling has needs of its own, so it is done first.
    analyze("id,at,outcome\na,2024-03-01,1\n", "--by", "id", "--time", "at")
    analyze('{"outcome": 1}\n')
    path = tmp_path_factory.mktemp("limits") / "data"

    def run(parts, *options, code=0):
        path.write_bytes(parts if isinstance(parts, bytes) else "".join(parts).encode())
        ran = subprocess.run(
            [sys.executable, "-m", "worker", "analyze", path, *options],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30)),
            capture_output=True,
            encoding="utf-8",
        )
        path.unlink()
        assert ran.returncode == code, ran.stderr
        return ran

    return run


def test_a_million_labels_all_count_and_the_excess_is_in_overflow(capped):
    rows = (f"user-{i},{1_700_000_000 + i},{i % 2}\n" for i in range(1_000_000))
    ran = capped(["id,at,outcome\n", *rows], "--by", "id", "--time", "at")
    table = {line.split()[0]: line.split()[1:3] for line in ran.stdout.splitlines() if line}
    assert (table["all"], table["overflow"]) == (["500,000"] * 2, ["400,000"] * 2)
    assert "raise --max-streams" in ran.stderr


def test_a_100_mb_line_and_deep_nesting_are_rejected_between_good_rows(capped):
    long_line = ['{"outcome": 1, "note": "', *["é" * 500_000] * 100, '"}\n']
    deep = '{"a":' * 100_000 + "1" + "}" * 100_000 + "\n"
    ran = capped(['{"outcome": 1}\n', *long_line, deep, '{"outcome": 0}\n'], "--json")
    estimate, summary = map(json.loads, ran.stdout.splitlines())
    assert (estimate["n1"], estimate["n0"], summary["rejected"]) == (1, 1, 2)
    assert "too_large (line 2)" in ran.stderr
    assert "too_deep (line 3)" in ran.stderr


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_long_lines_keep_their_neighbours_wherever_a_piece_ends(analyze, monkeypatch, line_end):
    monkeypatch.setattr(source, "PIECE_SIZE", 64)
    monkeypatch.setattr("worker.files.read.text.MAX_INPUT_BYTES", 100)
    long_rows = ["x" * (size % 2) + "é" * (size // 2) + ",1" for size in range(120, 400)]
    content = line_end.join(["id,outcome", *["a,0"] * 5, *(f"{r}{line_end}b,0" for r in long_rows)])
    ran = analyze(content)
    assert (ran.counts, ran.summary["rejected_by_reason"]) == (
        {"all": (0, 285)},
        {"too_large": 280},
    )
    assert "(lines 7, 9, 11, 13, 15, …)" in ran.stderr


def test_too_many_columns_are_refused(analyze):
    assert "more than 20,000 columns" in analyze("1," * MAX_COLUMNS + "1\n").refusal


def test_streams_past_a_lowered_limit_count_in_overflow(analyze):
    ran = analyze("id,outcome\na,1\nb,1\nc,0\nd,1\na,0\n", "--by", "id", "--max-streams", 2)
    assert ran.counts == {"all": (3, 2), "id=a": (1, 1), "id=b": (1, 0), "overflow": (1, 1)}


def test_forgotten_streams_make_room_for_new_ones(analyze, small_parts):
    rows = "".join(f"{i // 100},{1_700_000_000 + 60 * i},1\n" for i in range(2000))
    options = ("--by", "id", "--time", "at", "--max-streams", 5, "--forget-after", "1h")
    ran = analyze("id,at,outcome\n" + rows, *options)
    assert (ran.counts["all"], ran.counts["id=19"]) == ((2000, 0), (100, 0))
    assert not {"id=0", "overflow"} & set(ran.counts)


def test_long_work_shows_a_bar_on_a_terminal_and_nowhere_else(analyze, monkeypatch):
    monkeypatch.setattr("worker.files.progress.QUIET_S", 0)
    assert analyze("1\n0\n").stderr == ""
    program = "import worker.files.progress as p; p.QUIET_S = 0; import worker.__main__"
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        ran = subprocess.run(
            [sys.executable, "-c", program, "analyze", "-"],
            input=b"1\n0\n",
            stdout=subprocess.PIPE,
            stderr=theirs,
            env=os.environ | {"TERM": "xterm"},
        )
        os.close(theirs)
        assert b"Reading lines" in terminal.read(1 << 16)
    assert b"2 counted" in ran.stdout


def rewritten(workbook, part, pieces):
    """A zip archive in which `pieces(old bytes)` replace one part."""
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook)) as old,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            with new.open(name, "w") as member:
                member.writelines(pieces(old.read(name)) if name == part else [old.read(name)])
    return file.getvalue()


def zip_of_zeros():
    file = io.BytesIO()
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("outcomes.csv", "w") as member,
    ):
        member.writelines([b"0\n" * (1 << 19)] * 260)
    return file.getvalue()


def padded_workbook():
    return rewritten(xlsx([[1]]), "xl/worksheets/sheet1.xml", lambda x: [x, *[b" " * 2**20] * 513])


def far_corners():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    return saved(book)


def one_long_text_in_every_cell():
    cell = b'<table:table-cell table:number-columns-repeated="900" '
    row = b'<table:table-row table:number-rows-repeated="900"'

    def repeated(content):
        return [content.replace(b"<table:table-cell ", cell).replace(b"<table:table-row", row)]

    return rewritten(ods([["x" * 30_000]], ()), "content.xml", repeated)


@pytest.mark.parametrize(
    "make", [zip_of_zeros, padded_workbook, far_corners, one_long_text_in_every_cell]
)
def test_what_expands_past_a_limit_is_refused(capped, make):
    assert "expands past the limit" in capped(make(), code=2).stderr
