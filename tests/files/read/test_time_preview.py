import json
from datetime import date

import pytest

from tests.files.read.containers.test_workbook import xlsx


def table(times):
    return "at,outcome\n" + "".join(f"{time},1\n" for time in times)


def documents(times):
    return json.dumps([{"at": time, "outcome": 1} for time in times])


def days(ran):
    return [period["start"][:10] for period in ran.of_type("period")]


OPTIONS = ("--time", "at", "--every", "1d")


@pytest.mark.parametrize("save", [table, documents])
@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y %H:%M", "%d.%m.%Y", "%m-%d-%y"])
def test_one_day_above_12_at_the_end_of_a_pipe_tells_the_order(analyze, small_parts, save, form):
    dates = [date(2025, 3, 4)] * 600 + [date(2025, 3, 13)]
    ran = analyze("-", *OPTIONS, stdin=save(f"{each:{form}}" for each in dates))
    assert (days(ran), ran.counts) == (["2025-03-04", "2025-03-13"], {"all": (601, 0)})
    assert "dates are read with the" in ran.stderr


def test_dates_that_fit_both_orders_are_refused_with_both_formats(analyze):
    refusal = analyze(table(["03/04/2025", "05/04/2025"]), *OPTIONS).refusal
    assert "%d/%m/%Y for 2025-04-03, or --time-format %m/%d/%Y for 2025-03-04" in refusal


def test_dates_in_both_orders_are_refused_unless_one_is_a_slip(analyze):
    assert "day first and dates" in analyze(table(["13/04/2025", "04/14/2025"]), *OPTIONS).refusal
    ran = analyze(table(["04/14/2025", *(f"{day}/04/2025" for day in range(1, 31))]), *OPTIONS)
    assert (len(days(ran)), ran.summary["rejected"]) == (30, 1)


def test_the_other_order_far_down_the_file_is_refused(analyze, small_parts):
    times = [f"{day}/04/2025" for day in range(1, 31)] * 30 + ["05/13/2025", "05/14/2025"]
    assert "probably misread" in analyze(table(times), *OPTIONS).refusal


def test_dates_that_a_spreadsheet_swapped_where_it_could_are_refused(analyze):
    times = [f"2025-{day:02}-04" if day <= 12 else f"{day}/04/2025" for day in range(1, 31)]
    assert "swapped day and month" in analyze(table(times), *OPTIONS).refusal


def test_a_workbooks_dates_need_not_fit_the_format_that_they_are_shown_in(analyze):
    content = xlsx([["at", "outcome"], [date(2025, 4, 3), 1]])
    assert days(analyze(content, *OPTIONS, "--time-format", "%d/%m/%Y")) == ["2025-04-03"]


def test_a_column_may_have_a_comma_in_its_name(analyze):
    ran = analyze('"at, local",outcome\n2025-04-03,1\n', "--time", "at, local", "--every", "1d")
    assert days(ran) == ["2025-04-03"]
