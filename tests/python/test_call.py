import csv
import html
import io
import json
import re
import subprocess
import sys
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner

import worker
from worker.cli.main import theta
from worker.config.input_settings import InputSettings
from worker.config.options import options_of
from worker.config.watch_settings import WatchSettings
from worker.python.arguments import in_python_terms, read_arguments

DAYS = [date(2026, 1, 5) + timedelta(days) for days in (0, 0, 1, 7, 8, 8)]
TESTS = {"date": DAYS, "lab": list("abaabb"), "result": [True, False, False, True, True, False]}
WEEKLY = {"outcome": "result", "by": ["lab"], "time": "date", "every": "1w"}


def counts(table, *keys):
    return {tuple(row[key] for key in keys): (row["n1"], row["n0"]) for row in table.to_pylist()}


def command(*arguments):
    ran = CliRunner().invoke(theta, ["analyze", *map(str, arguments)], catch_exceptions=False)
    return ran.stdout


@pytest.mark.parametrize(
    "table",
    [
        TESTS,
        pa.table(TESTS),
        pa.record_batch(TESTS),
        pl.DataFrame(TESTS),
        pl.LazyFrame(TESTS).with_columns(pl.col("lab").cast(pl.Categorical)),
        pd.DataFrame(TESTS),
        pd.DataFrame(TESTS).astype({"date": "M8[ns]", "lab": "category"}).set_index("date"),
        pd.DataFrame(TESTS | {"date": pd.PeriodIndex(DAYS, freq="D"), "other": [object()] * 6}),
        pd.DataFrame(TESTS | {"result": [1, "negative", 0.0, True, "positive", "0"]}),
    ],
    ids=lambda table: type(table).__module__.partition(".")[0],
)
def test_every_kind_of_table_gives_the_same_periods(table):
    result = worker.analyze(table, **WEEKLY)
    first, second = (datetime(2026, 1, day, tzinfo=ZoneInfo("UTC")) for day in (5, 12))
    assert counts(result.periods, "start", "lab") == {
        (first, None): (1, 2), (first, "a"): (1, 1), (first, "b"): (0, 1),
        (second, None): (2, 1), (second, "a"): (1, 0), (second, "b"): (1, 1),
    }  # fmt: skip
    assert counts(result.estimates, "stream")[("lab=a",)] == (2, 1)


def test_the_tables_have_the_columns_and_values_of_the_csv(tmp_path):
    path = tmp_path / "tests.csv"
    pl.DataFrame(TESTS).write_csv(path)
    options = WEEKLY | {"timezone": "Europe/Berlin", "sensitivity": 0.9, "specificity": 0.99}
    for kind, every in (("periods", "1w"), ("estimates", None)):
        given = {key: value for key, value in (options | {"every": every}).items() if value}
        flags = [f"--{key}={value}" for key, value in (given | {"by": "lab"}).items()]
        rows = list(csv.DictReader(io.StringIO(command(path, "--csv", "-", *flags))))
        table = getattr(worker.analyze(path, **given), kind)
        assert table.column_names == list(rows[0])
        assert table["prevalence_high"].to_pylist() == [float(r["prevalence_high"]) for r in rows]
    periods = worker.analyze([path], **options).periods
    assert periods.schema.field("start").type == pa.timestamp("ms", "Europe/Berlin")
    assert periods["start"][0].as_py().isoformat() == "2026-01-05T00:00:00+01:00"


def test_alerts_and_incidents_are_flat_and_typed_even_when_empty(tmp_path):
    outcomes = np.random.default_rng(1).random(6000) < np.repeat([0.05, 0.6], 3000)
    path = tmp_path / "list.txt"
    path.write_text("\n".join(map(str, outcomes.astype(int))))
    objects = [json.loads(line) for line in command(path, "--json").splitlines()]
    shifted, calm = worker.analyze(pl.Series(outcomes)), worker.analyze(pd.Series(outcomes[:50]))
    shifts = [each for each in objects if each["type"] == "shift"]
    assert shifts and [
        (row["id"], row["row"], row["onset_row"], row["before_n0"], row["theta"])
        for row in shifted.alerts.to_pylist()
    ] == [
        (s["id"], s["row"], s["onset_row"], s["before"]["n0"], s["after"]["theta"]) for s in shifts
    ]
    incidents = {each["id"]: each["state"] for each in objects if each["type"] == "incident"}
    assert {row["id"]: row["state"] for row in shifted.incidents.to_pylist()} == incidents
    for kind in ("alerts", "incidents", "periods"):
        schema = getattr(calm, kind).schema
        assert len(getattr(calm, kind)) == 0 and schema == getattr(shifted, kind).schema
        assert not any(pa.types.is_nested(each) or pa.types.is_null(each) for each in schema.types)


def test_age_bands_and_fields_named_as_columns_are_keep_their_labels():
    table = pd.DataFrame({"theta": pd.cut([5, 40, 41], [0, 18, 65]), "outcome": [1, 0, 1]})
    assert counts(worker.analyze(table, by="theta").estimates, "label_theta") == {
        (None,): (2, 1), ("(0, 18]",): (1, 0), ("(18, 65]",): (1, 1),
    }  # fmt: skip


def test_python_values_stand_for_an_options_text():
    input_settings, watch_settings = read_arguments(
        {
            "one": [1.0, None], "zero": False, "where": {"site": ["a", "b"], "age": 3},
            "each": ["lab", ("lab", "site")], "time": ["day", "hour"], "ignore": None,
            "timezone": ZoneInfo("Asia/Tokyo"), "window": [timedelta(days=2), "1h"], "above": 0.25,
        }
    )  # fmt: skip
    assert input_settings == InputSettings(
        one=("", "1"), zero=("false",), where=(("age", "3"), ("site", "a"), ("site", "b")),
        each=(("lab",), ("lab", "site")), time="day,hour", timezone="Asia/Tokyo",
    )  # fmt: skip
    assert [window.name for window in watch_settings.windows] == ["2d", "1h"]
    assert watch_settings.above == 0.25


def test_every_option_is_an_argument():
    names = [each.name for kind in (InputSettings, WatchSettings) for each in options_of(kind)]
    assert read_arguments({name.replace("-", "_"): None for name in names}) == read_arguments({})
    with pytest.raises(TypeError, match="did you mean 'time_format'"):
        worker.analyze(TESTS, timeformat="%d")
    with pytest.raises(TypeError, match="not ndarray"):
        worker.analyze(np.zeros(3))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"outcome": "reslt"}, "outcome='result'"),
        ({"outcome": "result", "every": "1w"}, "`every` needs time="),
        (WEEKLY | {"every": "7m"}, "every='7m' does not fit"),
        (WEEKLY | {"sensitivity": 0.9}, "give `sensitivity` and `specificity` together"),
        (WEEKLY | {"above": 7}, "`above`: '7' is not a share"),
        (WEEKLY | {"outcome": "lab"}, "with `one` and `zero`"),
        (WEEKLY | {"sheet": "x"}, "are for files"),
        ({"positives": "result"}, "`negatives`"),
    ],
)
def test_errors_name_arguments(arguments, named):
    with pytest.raises(ValueError, match=re.escape(named)) as raised:
        worker.analyze(TESTS, **arguments)
    assert "--" not in str(raised.value)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("add --ignore void --ignore 'not run'.", "add ignore=['void', 'not run']."),
        ("try --one fail --zero '*', or --no-header", "try one='fail', zero='*', or header=False"),
        ("--by needs each field once", "`by` needs each field once"),
        ("try --time-format '%d/%m/%Y'", "try time_format='%d/%m/%Y'"),
        ("the value '--by' is unknown", "the value '--by' is unknown"),
    ],
)
def test_advice_can_be_pasted_into_the_call(message, expected):
    assert in_python_terms(message) == expected


def test_rejected_rows_are_never_silent(tmp_path):
    table = pl.DataFrame({"outcome": ["1", "0", "void", "1"], "note": list("wxyz")})
    with pytest.warns(worker.AnalysisWarning, match="rejected 1 of 4 rows"):
        result = worker.analyze(table, rejects=tmp_path / "rejects.csv")
    assert (result.rows, result.counted, result.rejected) == (4, 3, {"unknown_outcome": 1})
    assert '""note"":""y""' in (tmp_path / "rejects.csv").read_text()


def test_a_notebook_shows_the_report_in_a_frame():
    result = worker.analyze(TESTS | {"lab": ['"></iframe><b>'] * 6}, **WEEKLY)
    frame = re.fullmatch(r'<iframe [^<>]* srcdoc="([^"<>]*)"></iframe>', result._repr_html_())
    assert html.unescape(frame[1]) == result.to_html()
    assert "6 rows: 6 counted" in repr(result) and "--" not in repr(result)


def test_it_changes_no_global_state_and_loads_nothing_until_called(tmp_path):
    pl.DataFrame(TESTS).write_parquet(tmp_path / "tests.parquet")
    program = f"""
import gc, logging, os, signal, sys, warnings
def state():
    root = logging.getLogger()
    return (root.level, root.handlers[:], dict(os.environ), gc.get_threshold(), sys.excepthook,
            signal.getsignal(signal.SIGINT), logging.getLogger("worker").level)
before, filters = state(), warnings.filters[:]
from worker import analyze
assert not {{"numpy", "numba", "pyarrow", "msgspec"}} & set(sys.modules)
assert (state(), warnings.filters) == (before, filters)
analyze({str(tmp_path / "tests.parquet")!r}, **{WEEKLY!r}).periods
assert state() == before
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_example_in_the_docs_runs():
    page = (Path(__file__).resolve().parents[2] / "docs/python.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    assert names["weeks"].select("lab", "n1", "n0").rows() == [("north", 1, 1), ("south", 0, 1)]
