"""Options that match nothing, and advice that is tested by following it."""

import json

import pytest

STAR = ("--zero", "*")


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


CALLS = lines(
    *(
        {"région": region, "path": path, "code": code, "state": state}
        for region, path, code, state in [
            ("est", "/buy", 200, "done"),
            ("est", "/buy", 502, "dropped"),
            ("ouest", "/ping", 200, "waiting"),
            ("ouest", "/buy", 504, "dropped"),
            ("ouest", "/buy", 301, "done"),
        ]
    )
)
DROPPED = ("--outcome", "state", "--one", "dropped", *STAR)


def test_a_by_field_that_no_record_has_is_refused(analyze, advised):
    [option] = advised(analyze(CALLS, *DROPPED, "--by", "ptah").refusal, "--by")
    assert analyze(CALLS, *DROPPED, *option).counts["path=/buy"] == (2, 2)
    assert "the fields are région, path" in analyze(CALLS, *DROPPED, "--by", "tenant").refusal


@pytest.mark.parametrize("last", [{"site": "a"}, {"site": None}])
def test_a_by_field_that_one_late_record_has_is_not(analyze, small_parts, last):
    content = lines(*[{"outcome": 1}] * 500, {"outcome": 0} | last)
    assert analyze(content, "--by", "site").counts["all"] == (500, 1)


@pytest.mark.parametrize(
    ("name", "asked"), [("région", "RÉGION"), ("ГОРОД", "Город"), ("Größe", "GRÖßE")]
)
def test_a_name_matches_in_any_case_in_json_as_in_csv(analyze, name, asked):
    expected = {"all": (1, 0), f"{asked}=x": (1, 0)}
    assert analyze(f"{name},outcome\nx,1\n", "--by", asked).counts == expected
    assert analyze(lines({name: "x", "outcome": 1}), "--by", asked).counts == expected
    assert analyze(json.dumps({name: "x", "outcome": 1}), "--by", asked).counts == expected


def test_letters_that_only_share_bytes_do_not_match(analyze):
    # In UTF-8, Ѐ is the first byte of Р and the second of р.
    assert analyze(lines({"Ѐ": "x", "outcome": 1}), "--by", "р").refusal


def test_a_where_that_passes_nothing_is_refused(analyze, advised):
    [option] = advised(analyze(CALLS, *DROPPED, "--where", "région=oeust").refusal, "--where")
    assert analyze(CALLS, *DROPPED, *option).counts == {"all": (1, 2)}
    [option] = advised(analyze(CALLS, *DROPPED, "--where", "pth=/buy").refusal, "--where")
    assert analyze(CALLS, *DROPPED, *option).counts == {"all": (2, 2)}
    assert "'est', 'ouest'" in analyze(CALLS, *DROPPED, "--where", "région=nord").refusal


@pytest.mark.parametrize("content", [CALLS, "path,state\n/buy,done\n"], ids=["json", "csv"])
def test_a_comparison_of_texts_is_never_advised_into_an_equality(analyze, content):
    refusal = analyze(content, *DROPPED, "--where", "path>=/ping").refusal
    assert ("cannot test 'path>=/ping'" in refusal, "try" in refusal) == (True, False)


@pytest.mark.parametrize("value", ["502,504", "502|504"])
def test_a_list_is_refused_and_not_taken_as_text(analyze, value):
    assert "its own --one" in analyze(CALLS, "--outcome", "code", "--one", value, *STAR).refusal


@pytest.mark.parametrize("value", ["5xx", "5*", "500-599", "≥500", "=>500", '">=500"'])
def test_another_way_to_write_a_range_is_advised_into_ours(analyze, advised, value):
    refusal = analyze(CALLS, "--outcome", "code", "--one", value, *STAR).refusal
    [option] = advised(refusal, "--one")
    assert analyze(CALLS, "--outcome", "code", *option, *STAR).counts == {"all": (2, 3)}


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("pth!=/ping", (2, 2)), ("path!=/pinng", (2, 2)), ("cod>300", (2, 1)),
        ("cod<=502", (1, 3)), ("code=>502", (2, 0)), ("code!=5xx", (0, 3)),
        ("code=300-503", (1, 1)),
    ],
)  # fmt: skip
def test_a_mistyped_condition_is_advised_into_the_one_meant(analyze, advised, condition, expected):
    [option] = advised(analyze(CALLS, *DROPPED, "--where", condition).refusal, "--where")
    assert analyze(CALLS, *DROPPED, *option).counts == {"all": expected}


def test_a_comparison_with_a_unit_or_that_passes_nothing_is_refused(analyze):
    assert "no unit" in analyze(CALLS, "--outcome", "code", "--one", ">300ms", *STAR).refusal
    assert "'200'" in analyze(CALLS, *DROPPED, "--where", "code>600").refusal


def test_a_value_that_is_written_like_a_comparison_still_matches(analyze):
    assert analyze("outcome\n<10\n25\n40\n", "--one", "*", "--zero", "<10").counts["all"] == (2, 1)


@pytest.mark.parametrize(
    ("meanings", "option", "expected"),
    [
        ({"--one": "droped", "--zero": "*"}, "--one", (2, 3)),
        ({"--one": "*", "--zero": "donne"}, "--zero", (3, 2)),
        ({"--one": "droped", "--zero": "done"}, "--one", (2, 2)),
        ({"--one": "dropped", "--zero": "*", "--ignore": "wating"}, "--ignore", (2, 2)),
    ],
)
def test_a_mistyped_outcome_is_refused_with_the_one_meant(
    analyze, advised, meanings, option, expected
):
    def given(meanings):
        return analyze(CALLS, "--outcome", "state", *(f"{k}={v}" for k, v in meanings.items()))

    fix = dict(advised(given(meanings).refusal, option))
    assert given(meanings | fix).counts == {"all": expected}


@pytest.mark.parametrize(
    ("one", "values"),
    [
        ("500", ["200", "501"]),
        (">=500", ["200"]),
        ("invalid", ["valid"]),
        ("detected", ["not detected"]),
        ("1", ["AQ=="]),
    ],
)
def test_a_feed_that_is_all_zeros_counts_and_shows_its_values(analyze, one, values):
    ran = analyze("\n".join(["outcome", *values]), "--one", one, *STAR)
    assert ran.counts == {"all": (0, len(values))}
    assert "nothing matches --one" in ran.stderr
    assert all(repr(value) in ran.stderr for value in values)


def test_a_value_that_only_looks_mistyped_can_be_named(analyze):
    options = ("--one", "refused", *STAR)
    assert analyze("outcome\nreused\nnew\n", *options).refusal
    assert analyze("outcome\nreused\nnew\n", *options, "--zero", "reused").counts["all"] == (0, 2)


def test_a_star_takes_no_whole_row_but_takes_a_field_with_commas(analyze):
    content = 'text\n"7,est,dropped"\n"8,est,done"\n'
    assert "a whole row" in analyze(content, "--header", "--one", "dropped", *STAR).refusal
    ran = analyze(content, "--outcome", "text", "--one", "7,est,dropped", *STAR)
    assert ran.counts == {"all": (1, 1)}


def change(op, before, after):
    return {"op": op, "before": before and {"ok": before}, "after": after and {"ok": after}}


def test_a_change_feed_with_updates_is_refused_until_its_operations_are_picked(
    analyze, advised, small_parts
):
    inserts = [change("r", None, "yes")] * 300 + [change("c", None, "no")]
    assert analyze(lines(*inserts), "--outcome", "after.ok").counts == {"all": (300, 1)}
    for later in (change("u", "no", "yes"), change("d", "no", None)):
        content = lines(*inserts, later)
        refusal = analyze(content, "--outcome", "after.ok").refusal
        options = [part for option in advised(refusal, "--where") for part in option]
        assert analyze(content, "--outcome", "after.ok", *options).counts == {"all": (300, 1)}


def test_a_delete_never_leads_to_the_row_before_the_change(analyze, advised):
    content = lines(change("d", "no", None), change("c", None, "yes"))
    assert advised(analyze(content, "--outcome", "ok").refusal, "--outcome") == [
        ("--outcome", "after.ok")
    ]
    said = analyze(content, "--outcome", "after.ok", "--where", "op=c", "--where", "op=d").stderr
    assert ("change feed's delete" in said, "before" in said) == (True, False)
