"""--id and --cumulative in files."""

import json
import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.count.versions import histories

COUNTS = "--positives=pos", "--total=n", "--time=day"


def as_csv(records):
    fields = ["id", "rev", "status", "kind", "region", "at", "pos", "n"]
    rows = [fields, *([str(record[field]) for field in fields] for record in records)]
    return "".join(",".join(row) + "\n" for row in rows)


def results_of(ran):
    objects = [each for each in ran.objects if each["type"] != "summary"]
    for each in objects:
        each.pop("revisions", None)
    return sorted(json.dumps(each, sort_keys=True) for each in objects)


@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(seed=st.integers(0, 2**32), most_ids=st.sampled_from([2, 10, 1000]), is_json=st.booleans())
def test_any_order_split_and_repetition_gives_all_that_the_final_table_does(
    analyze, small_parts, monkeypatch, seed, most_ids, is_json
):
    monkeypatch.setattr("worker.files.reconciling.MOST_IDS", most_ids)
    monkeypatch.setattr("worker.files.counting._TAKE_VERSIONS", 8)
    chance = random.Random(seed)
    records = histories.history(chance, 40)
    sent, table = histories.scrambled(chance, records), histories.final_table(records)
    options = *histories.COUNTS, "--every=1d", "--window=3d"
    file = "\n".join(map(json.dumps, sent)) if is_json else as_csv(sent)
    ran = analyze(file, *histories.OPTIONS, *options)
    assert ran.counts == histories.sums(table)
    assert sum(ran.estimates["all"]["revisions"].values()) == len(sent) - 40
    assert results_of(ran) == results_of(analyze(as_csv([e for e in table if e["n"]]), *options))


LINE_LIST = """\
sample,lab,status,result
A7,x,preliminary,positive
B2,x,final,positive
A7,y,final,negative
B2,x,final,positive
C9,z,final,negative
C9,z,Withdrawn,
,x,final,positive
D4,x,final,negative
"""


def test_a_line_list_is_refused_with_the_options_that_read_it(analyze, advised):
    [option] = advised(analyze(LINE_LIST, "--outcome=result").refusal, "--id")
    ran = analyze(
        LINE_LIST, "--outcome=result", "--by=lab", *option, "--withdrawn=status=withdrawn"
    )
    assert ran.counts == {"all": (1, 2), "lab=x": (1, 1), "lab=y": (0, 1)}
    told = {kind: count for kind, count in ran.estimates["all"]["revisions"].items() if count}
    assert told == {"duplicates": 1, "corrections": 1, "withdrawals": 1}
    assert ran.summary["rejected_by_reason"] == {"missing_id": 1}


def test_reissued_weeks_count_as_last_issued(analyze, advised):
    weeks = "day,issued,pos,n\n2025-W02,2025-01-23,7,120\n2025-W03,2025-01-23,2,80\n"
    weeks += "2025-W02,2025-01-16,4,70\n"
    [option] = advised(analyze(weeks, *COUNTS).refusal, "--version-by")
    assert analyze(weeks, *COUNTS, *option, "--id=day").counts == {"all": (9, 191)}


@pytest.mark.parametrize("inside", ["", "payload."])
def test_a_change_feed_gives_its_table(analyze, inside):
    def change(operation, before, after):
        rows = [each and {"pk": each[0], "state": each[1]} for each in (before, after)]
        event = {"op": operation, "before": rows[0], "after": rows[1]}
        return json.dumps({"schema": {}, "payload": event} if inside else event)

    feed = [
        change("r", None, (1, "bad")),
        change("r", None, (2, "bad")),
        change("c", None, (3, "open")),
        change("u", None, (3, "good")),
        change("u", (1, "bad"), (1, "open")),
        change("d", (2, None), None),
        "null",
        change("c", None, (4, "bad")),
        change("r", None, (4, "bad")),
    ]
    options = f"--outcome={inside}after.state", "--one=bad", "--zero=good", "--ignore=open"
    assert f"--id {inside}after." in analyze("\n".join(feed), *options).refusal
    options += (f"--id={inside}after.pk",)
    assert analyze("\n".join(feed), *options).counts == {"all": (1, 1)}
    assert "truncate" in analyze("\n".join([*feed, change("t", None, None)]), *options).refusal


def daily(values):
    days = (f"{histories.START_MS + i * histories.DAY_MS}" for i in range(len(values)))
    rows = [f"{day},{pos},{n}\n" for day, (pos, n) in zip(days, values, strict=True)]
    return "day,pos,n\n" + "".join(random.Random(1).sample(rows, len(rows)))


@pytest.mark.parametrize(
    ("totals", "steps", "told"),
    [
        ([100, 200, 350, 400], [100, 100, 150, 50], {}),
        ([100, 200, 350, 180, 300], [100, 80, 120], {"corrections": 1}),
        ([100, 200, 350, 40, 90], [100, 100, 150, 40, 50], {"restarts": 1}),
        ([100, 200, 300, 0, 0, 500], [100, 100, 100, 200], {"corrections": 2}),
        ([100, 200, 3000, 400, 500], [100, 100, 200, 100], {"corrections": 1}),
    ],
    ids=["rises", "a fall", "a restart", "a gap filled with zeros", "a slip of the hand"],
)
def test_the_steps_of_a_running_total(analyze, totals, steps, told):
    ran = analyze(daily([(n // 10, n) for n in totals]), *COUNTS, "--cumulative", "--every=1d")
    periods = [(each["n1"], each["n0"]) for each in ran.of_type("period")]
    assert periods == [(n // 10, n - n // 10) for n in steps]
    assert ran.counts == {"all": (sum(steps) // 10, sum(steps) * 9 // 10)}
    assert {kind: n for kind, n in ran.estimates["all"]["revisions"].items() if n} == told


def test_only_the_steps_of_a_running_total_can_alert(analyze):
    chance, values = random.Random(3), [(3 * 10**9, 5 * 10**9)]
    for day in range(1, 120):
        ones = sum(chance.random() < (0.05 if day < 100 else 0.2) for _ in range(1000))
        fall = 1500 * (day == 60)
        values.append((values[-1][0] + ones - fall, values[-1][1] + 1000))
    ran = analyze(daily(values), *COUNTS, "--cumulative")
    assert ran.counts == {"all": (values[-1][0], values[-1][1] - values[-1][0])}
    [shift] = ran.of_type("shift")
    assert shift["direction"] == "up" and "2026-04-15" <= shift["time"] < "2026-04-18"
    assert shift["before"]["theta"] == pytest.approx(0.05, abs=0.005)


def test_running_totals_must_be_told_apart(analyze):
    rows = [
        f"2025-05-0{d},{name},{d * size},{d * size * 9}\n"
        for d in range(1, 7)
        for name, size in (("a", 1), ("b", 7))
    ]
    file = "day,area,pos,n\n" + "".join(rows)
    assert "give --cumulative" in analyze(file, *COUNTS, "--by=area").stderr
    assert "tell them apart with --by" in analyze(file, *COUNTS, "--cumulative").refusal
    assert analyze(file, *COUNTS, "--cumulative", "--id=area,day").counts == {"all": (48, 384)}
    assert analyze(file, *COUNTS[:2], "--cumulative", "--each=area").counts["area=b"] == (42, 336)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--version-by=n"], "needs --id"),
        (["--withdrawn=n=1"], "needs --id"),
        (["--id=dya"], "try --id day"),
        (["--id=day", "--withdrawn=state=x"], "no field 'state'"),
        (["--id=day", "--version-by=note"], "neither a number nor a time"),
        (["--cumulative", "--id=note"], "must include day"),
    ],
)
def test_options_that_cannot_work_are_refused(analyze, options, message):
    assert message in analyze("day,note,pos,n\n2025-05-01,final,1,2\n", *COUNTS, *options).refusal
