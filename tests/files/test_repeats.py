"""Rows that are no new observations: totals, running totals, reissues and corrections."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from worker.files.read import text

COUNTS = ("--positives", "sick", "--total", "seen")


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def as_json(header, rows):
    return "".join(
        json.dumps(dict(zip(header.split(","), row, strict=True))) + "\n" for row in rows
    )


def as_wide_parquet(header, rows):
    columns = dict(zip(header.split(","), map(list, zip(*rows, strict=True)), strict=True))
    notes = {f"note{i}": ["none"] * len(rows) for i in range(60)}
    measures = {f"x{i}": [row * 1e-9 for row in range(len(rows))] for i in range(60)}
    pq.write_table(pa.table(notes | measures | columns), out := pa.BufferOutputStream())
    return out.getvalue().to_pybytes()


@pytest.mark.parametrize("ending", ["", "\n\n", "Source: the wards\n", "Source: the wards,,\n"])
def test_a_last_row_of_totals_is_set_aside_at_every_batch_size(analyze, monkeypatch, ending):
    content = table("ward,sick,seen", [(f"w{i}", 1, 10) for i in range(8)] + [("Total", 8, 80)])
    for rows in range(1, 13):
        monkeypatch.setattr(text, "BATCH_CELLS", 2 * rows)
        # The layout is judged from a sample that is split in the same way.
        monkeypatch.setattr(text.TextFile, "_sample", whole_sample)
        ran = analyze(content + ending, *COUNTS)
        assert ran.counts == {"all": (8, 72)}, rows
        assert "totals_row (line 10)" in ran.stderr


def whole_sample(file, *arguments, sample=text.TextFile._sample):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BATCH_CELLS", 1 << 20)
        return sample(file, *arguments)


@pytest.mark.parametrize("rows", range(65_533, 65_538))
def test_a_last_row_of_totals_is_set_aside_at_the_edge_of_a_real_batch(analyze, rows):
    content = "ward,sick,seen\n" + "w,1,2\n" * rows + f"Total,{rows},{2 * rows}\n\n"
    assert analyze(content, *COUNTS).counts == {"all": (rows, rows)}


def test_a_name_like_total_is_a_name_at_every_batch_size(analyze, monkeypatch):
    monkeypatch.setattr(text.TextFile, "_sample", whole_sample)
    for rows in range(1, 7):
        monkeypatch.setattr(text, "BATCH_CELLS", rows)
        ran = analyze("firm,outcome\nTotal,1\nShell,0\nEsso,0\nTotal,1\n")
        assert ran.counts == {"all": (2, 2)}, rows


def wards(whole):
    return [
        (day, *row)
        for day, more in (("2025-05-01", 0), ("2025-05-02", 2))
        for row in (("east", 3 + more, 40), (whole, 10 + more, 90), ("west", 7, 50))
    ]


@pytest.mark.parametrize("saved", [table, as_json, as_wide_parquet])
def test_totals_among_the_rows_are_set_aside(analyze, advised, saved):
    content, options = saved("day,ward,sick,seen", wards("TOTAL")), (*COUNTS, "--time", "day")
    [by_ward] = advised(analyze(content, *options).refusal, "--by")
    ran = analyze(content, *options, *by_ward)
    assert ran.counts == {"all": (22, 158), "ward=east": (8, 72), "ward=west": (14, 86)}
    assert ran.summary["rejected_by_reason"] == {"totals_row": 2}
    assert analyze(content, *options, *by_ward, "--where", "ward=total").counts["all"] == (22, 158)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--time", "day", "--by", "ward"), "ward=hospital is the sum of other streams"),
        (("--by", "ward"), "ward=hospital is the sum of other streams"),
        (("--time", "day"), "one with 10 of 90, are the sum of other rows"),
    ],
)
def test_a_whole_among_its_parts_is_remarked_on(analyze, options, said):
    content = table("day,ward,sick,seen", wards("hospital"))
    assert said in analyze(content, *COUNTS, *options).stderr
    ran = analyze(content, *COUNTS, *options, "--where", "ward=hospital")
    assert (ran.counts["all"], ran.stderr) == ((22, 158), "")


def daily(seed, days, wards=("east",)):
    draw = random.Random(seed)
    return [
        (f"2025-05-{day + 1:02}", ward, draw.randrange(30), draw.randrange(50, 200))
        for day in range(days)
        for ward in wards
    ]


@pytest.mark.parametrize(
    "options", [("--time", "day"), ("--time", "day", "--by", "ward"), ("--by", "ward")]
)
@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_counts_that_only_rise_are_remarked_on_with_their_whole(analyze, options, order):
    sums, rows = {"east": (0, 0), "west": (0, 0)}, []
    for day, ward, sick, seen in daily(1, 8, sums):
        sums[ward] = sums[ward][0] + sick, sums[ward][1] + seen
        rows.append((day, ward, *sums[ward]))
    sick, seen = map(sum, zip(*sums.values(), strict=True))
    ran = analyze(table("day,ward,sick,seen", rows[::order]), *COUNTS, *options)
    assert f"running totals, the whole is {sick:,} of {seen:,}" in ran.stderr


@pytest.mark.parametrize("seed", range(20))
def test_ordinary_counts_get_no_remark(analyze, seed):
    content = table("day,ward,sick,seen", daily(seed, 3 + seed, ["east", "west", "north"]))
    assert analyze(content, *COUNTS, "--time", "day", "--by", "ward").stderr == ""
    assert analyze(content, *COUNTS, "--time", "day").stderr == ""


@pytest.mark.parametrize("saved", [table, as_json, as_wide_parquet])
def test_a_period_that_is_issued_again_is_refused(analyze, saved):
    header, options = "week,region,as_of,sick,seen,share", (*COUNTS, "--time", "week")
    rows = [("2025-W20", 1, "2025-05-20", 2, 40, 0.05), ("2025-W20", 2, "2025-05-21", 1, 50, 0.02)]
    assert analyze(saved(header, rows), *options).counts == {"all": (3, 87)}
    content = saved(header, [*rows, ("2025-W20", 1, "2025-05-27", 3, 50, 0.06)])
    assert "'2025-W20' comes again with another 'as_of'" in analyze(content, *options).refusal
    assert analyze(content, *options, "--where", "as_of=2025-05-27").counts == {"all": (3, 47)}


@pytest.mark.parametrize("saved", [table, as_json, as_wide_parquet])
def test_a_result_that_is_corrected_is_refused_and_one_that_is_repeated_remarked_on(analyze, saved):
    header, rows = "sample_id,stage,outcome", [(f"x{i}", "final", i % 2) for i in range(5)]
    assert analyze(saved(header, rows)).stderr == ""
    assert "'x1' is repeated" in analyze(saved(header, [*rows, rows[1]])).stderr
    assert (
        "'x1' has several versions" in analyze(saved(header, [*rows, ("x1", "Amended", 0)])).refusal
    )


def test_empty_labels_are_counted_aloud(analyze):
    content = table("ward,sick,seen", [("east", 1, 9), ("", 2, 7), (" ", 1, 8), ("west", 0, 9)])
    assert "'ward' is empty in 2 rows" in analyze(content, *COUNTS, "--by", "ward").stderr
