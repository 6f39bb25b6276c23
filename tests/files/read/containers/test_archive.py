import gzip
import io
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.files.read.containers.test_workbook import xlsx

MARCH, APRIL = "site,outcome\na,1\nb,0\n", "outcome;site\n0;a\n"


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def parquet():
    pq.write_table(pa.table({"site": ["a", "b"], "outcome": [1, 0]}), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        MARCH,
        gzip.compress(MARCH.encode()),
        '[{"site": "a", "outcome": 1}, {"site": "b", "outcome": 0}]',
        parquet(),
        xlsx([line.split(",") for line in MARCH.split()]),
    ],
    ids=["csv", "gzip", "json", "parquet", "xlsx"],
)
def test_the_one_file_with_the_fields_is_read(analyze, content):
    others = {"x/": "", "__MACOSX/x/._data": b"\0\5", "README": "Notes\n", "logo": b"\x89PNG\0\0"}
    ran = analyze("-", "--by", "site", stdin=zipped({"x/data": content} | others))
    assert ran.counts == {"all": (1, 1), "site=a": (1, 0), "site=b": (0, 1)}
    assert "only the file x/data is read, and not README, logo" in ran.stderr


def test_several_files_with_the_fields_are_read_only_when_named(analyze, tmp_path):
    (path := tmp_path / "year.zip").write_bytes(zipped({"03.csv": MARCH, "04.csv": APRIL}))
    assert f"name one, as with {path}/03.csv as FILE" in analyze(path).refusal
    assert analyze(path / "04.csv").counts == {"all": (0, 1)}
    assert analyze(path / "*.csv", "--by", "site").counts["site=a"] == (1, 1)
    assert "it holds 03.csv, 04.csv" in analyze(path / "05.csv").refusal
    assert "would overwrite" in analyze(path / "03.csv", "--rejects", path).refusal


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (zipped({}), "is empty"),
        (zipped({"a": zipped({"b": MARCH})}), "an archive in an archive"),
        (zipped({"a": MARCH}, zipfile.ZIP_BZIP2), "unpack it first"),
        (zipped({"a": MARCH}, zipfile.ZIP_STORED).replace(b"a,1", b"a,0"), "damaged"),
    ],
    ids=["empty", "nested", "bzip2", "changed"],
)
def test_what_cannot_be_read_is_refused(analyze, content, said):
    assert said in analyze(content).refusal
