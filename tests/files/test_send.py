"""`theta send`, on a real broker."""

import csv
import io
import json
import random
import uuid
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.files.read.containers.test_workbook import xlsx
from tests.support import read_committed, theta


@pytest.fixture
def send(run, broker):
    """Sends to a new topic, and gives the run, with the topic and its messages."""

    def send(file, *options):
        topic = f"sent-{uuid.uuid4().hex}"
        ran = run("send", file, "-b", broker, "-t", topic, *options)
        ran.topic = topic
        ran.messages = read_committed(broker, topic) if ran.code == 0 else []
        ran.values = [json.loads(message.value()) for message in ran.messages]
        return ran

    return send


def test_cells_go_unkeyed_as_strings_under_the_headers_names(send):
    ran = send('\ufeffResults;;\r\n\r\nSite ;code;outcome\r\n"Zü ""A""";007;1\r\nNA;;0\r\n')
    assert ran.values == [
        {"Site": 'Zü "A"', "code": "007", "outcome": "1"},
        {"Site": "NA", "code": "", "outcome": "0"},
    ]
    assert [message.key() for message in ran.messages] == [None, None]
    assert (ran.stdout, "sent 2 records" in ran.stderr) == ("", True)


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("yes\nno\n", {"outcome": "yes"}),
        ("a,1\nb,0\n", {"1": "a", "2": "1"}),
        (",x,x\n7,1,0\n", {"1": "7", "x": "1", "3": "0"}),
        (
            "Report,weekly\nBy,lab\n\nday,result\n2024-03-01,1\n",
            {"day": "2024-03-01", "result": "1"},
        ),
    ],
)
def test_every_column_gets_a_name(send, content, first):
    assert send(content).values[0] == first


def test_a_key_keeps_its_rows_in_one_of_the_partitions_asked_for(send):
    ran = send(
        "Site,n\n" + "".join(f"s{i % 20},{i}\n" for i in range(200)),
        "--key",
        "site",
        "--partitions",
        3,
    )
    assert [message.key().decode() for message in ran.messages] == [v["Site"] for v in ran.values]
    assert len({(message.key(), message.partition()) for message in ran.messages}) == 20
    assert {message.partition() for message in ran.messages} == {0, 1, 2}


def test_json_lines_go_as_they_are_and_a_broken_one_is_reported(send):
    lines = ['{"user": {"id": 7}, "outcome": 1.0}', '{"outcome":', '{"outcome":0}']
    ran = send("\r\n".join(lines), "--key", "user.id")
    sent = [(message.key(), message.value().decode()) for message in ran.messages]
    assert sent == [(b"7", lines[0]), (None, lines[2])]
    assert "1 malformed_json (line 2)" in ran.stderr


def test_a_line_that_holds_several_records_goes_whole(send):
    lines = ['{"a": [{"b": 1}, {"b": 0}]}', '[{"b": 1}, {"b": 0}]', '"{\\"b\\": 1}"']
    assert [each.value().decode() for each in send("\n".join(lines)).messages] == lines


def test_parquet_keeps_its_nesting_integers_and_nulls(send, tmp_path):
    at = datetime(2024, 3, 1, 12, tzinfo=UTC)
    columns = {"n": [3, None], "test": [{"ok": True, "at": at}, None], "tags": [["a"], []]}
    pq.write_table(pa.table(columns), tmp_path / "data.parquet")
    ran = send(tmp_path / "data.parquet", "--key", "n")
    assert datetime.fromisoformat(ran.values[0]["test"].pop("at")) == at
    assert ran.values == [
        {"n": 3, "test": {"ok": True}, "tags": ["a"]},
        {"n": None, "test": None, "tags": []},
    ]
    assert [message.key() for message in ran.messages] == [b"3", None]


def test_malformed_rows_are_reported_and_written_out(send, tmp_path):
    ran = send('site,n\na,1\nb\n"c,1\nd,1\ne,1\n', "--rejects", tmp_path / "rejects.csv")
    assert [value["site"] for value in ran.values] == ["a", "d", "e"]
    assert ("cell_count (line 3)" in ran.stderr, "open_quote (line 4)" in ran.stderr) == (
        True,
        True,
    )
    assert len((tmp_path / "rejects.csv").read_bytes().splitlines()) == 3


@pytest.mark.parametrize("content", ["site,n\na,1\n", '{"site": "a", "n": 1}\n'])
def test_a_wrong_key_lists_the_fields(send, content):
    assert "the fields are site, n" in send(content, "--key", "zone").refusal


def random_table(draw):
    """Forty cases, each a stream with its own mix of spellings, times and faults, in any order."""
    outcomes = [
        "1",
        "0",
        " YES ",
        "n",
        "1.0",
        "'neg'",
        "Not Detected",
        "",
        "null",
        "2",
        "wait",
        'a"b',
    ]
    labels = [
        "007",
        "7",
        "NA",
        "",
        "null",
        "a,b=c",
        "Zürich",
        " padded ",
        'q"\\',
        "two\nlines",
        "🦠",
    ]
    times = [
        lambda at: at.isoformat(),
        lambda at: f"{at:%Y-%m-%d %H:%M:%S}",
        lambda at: f"{at:%Y-%m-%d}",
        lambda at: f"{at:%G-W%V}",
        lambda at: f"{at.timestamp():.0f}000",
        lambda at: f"{at:%d/%m/%Y}",
        lambda at: "",
    ]
    rows = []
    for case in range(40):
        mix = [draw.sample(choices, 3) for choices in (outcomes, labels, times)]
        for _ in range(draw.randrange(1, 80)):
            outcome, label, time = map(draw.choice, mix)
            at = datetime.fromtimestamp(1_711_800_000 + draw.randrange(10 * 86_400), UTC)
            rows.append([case, label, time(at), draw.choice(["real", "Real", "control"]), outcome])
    draw.shuffle(rows)
    text = io.StringIO()
    csv.writer(text).writerows([["case", "lab.name", "at", "kind", "outcome"], *rows])
    return text.getvalue()


@pytest.mark.parametrize(("seed", "meanings"), [(1, ()), (2, ("--one", "yes", "--zero", "*"))])
def test_a_file_and_a_topic_agree_on_totals_and_windows(send, analyze, broker, seed, meanings):
    content = random_table(random.Random(seed))
    options = ("--by", "case,lab.name", "--time", "at", "--timezone", "Europe/Berlin", *meanings)
    options += ("--where", "kind=real", "--ignore", "wait", "--window", "1d", "--window", "7d")
    options += ("--time-format", "day-first")
    topic = send(content, "--partitions", 3).topic
    ran = theta("run", "-b", broker, "-t", topic, "-e", "--listen", "127.0.0.1:0", *options)
    assert ran.returncode == 0, ran.stderr
    messages = read_committed(broker, f"theta.{topic}.estimates")
    of_topic = {message.key().decode(): json.loads(message.value()) for message in messages}
    of_file = analyze(content, *options)

    def compared(estimates):
        return {name: (e["n1"], e["n0"], e["windows"]) for name, e in estimates.items()}

    assert len(of_topic) > 40
    assert compared(of_topic) == compared(of_file.estimates)
    assert len(read_committed(broker, f"theta.{topic}.rejects")) == of_file.summary["rejected"] > 0


def test_several_files_keep_their_own_columns(send, tmp_path):
    (first := tmp_path / "a.csv").write_text("site,n\na,1\n")
    (second := tmp_path / "b.jsonl").write_text('{"n": 2, "site": {"x": 1}}\n{"n":\n7\n')
    ran = send(first, second, "--key", "site")
    assert ran.values == [{"site": "a", "n": "1"}, {"n": 2, "site": {"x": 1}}, 7]
    assert [message.key() for message in ran.messages] == [b"a", b'{"x": "1"}', None]
    assert f"malformed_json (line 2 of {second})" in ran.stderr


def test_a_merged_number_that_may_be_a_count_is_sent_once(send):
    content = xlsx(
        [["year", "seen", "x"], [2024, 50, 1], [None, None, 2]], [(1, 2, 0, 0), (1, 2, 1, 1)]
    )
    assert send(content).values[1] == {"year": "2024", "seen": "", "x": "2"}


def test_fluview_as_saved_gives_its_figures_as_a_file_and_a_topic(
    run, analyze, broker, shared_data
):
    path, topic = shared_data("cdc-fluview-regions.csv"), f"flu-{uuid.uuid4().hex}"
    options = ("--positives", "TOTAL A", "--positives", "TOTAL B", "--total", "TOTAL SPECIMENS")
    options += ("--time", "YEAR,WEEK", "--weeks", "mmwr", "--by", "REGION", "--every", "1w")
    assert run("send", path, "-b", broker, "-t", topic, "--partitions", 3).code == 0
    ran = theta("run", "-b", broker, "-t", topic, "-e", "--listen", "127.0.0.1:0", *options)
    assert ran.returncode == 0, ran.stderr
    of_file = analyze(path, *options)

    def published(name):
        messages = read_committed(broker, f"theta.{topic}.{name}")
        return {each.key(): json.loads(each.value()) for each in messages}.values()

    def counts(objects):
        return {(e["stream"], e.get("start")): (e["n1"], e["n1"] + e["n0"]) for e in objects}

    totals, weeks = counts(of_file.of_type("estimate")), counts(of_file.of_type("period"))
    assert (totals["all", None], len(totals)) == ((876_529, 6_068_333), 11)
    assert weeks["all", "2017-12-31T00:00:00Z"] == (15_553, 61_316)
    assert (counts(published("estimates")), counts(published("periods"))) == (totals, weeks)
