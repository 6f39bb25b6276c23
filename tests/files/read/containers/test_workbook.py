"""Workbooks, as three other libraries write them."""

import io
from datetime import date, datetime, time

import openpyxl
import pytest
import xlwt
from odf import opendocument, table, text

COUNTS = ("--positives", "sick", "--total", "seen")
ROWS = [
    ["Tests by ward"],
    [],
    [None, "ward", "at", "sick", "seen"],
    [None, "East\nwing", date(2024, 2, 29), 1, 1200],
    [None, None, datetime(2024, 3, 1, 9, 30), 2, 100],
    [None, "West", date(2024, 3, 1), 3, 100],
    [None, None, datetime(2024, 3, 2, 23, 59, 59), 4, 100],
]
# The top, bottom, left and right of each, from 0.
MERGES = [(0, 0, 0, 4), (3, 4, 1, 1), (5, 6, 1, 1)]


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def xlsx(rows, merges=(), epoch=openpyxl.utils.datetime.WINDOWS_EPOCH, **other_sheets):
    book = openpyxl.Workbook()
    book.epoch, book.active.title = epoch, "Data"
    for row in rows:
        book.active.append(row)
    for top, bottom, left, right in merges:
        book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    for name, others in other_sheets.items():
        sheet = book.create_sheet(name, 0)
        for row in others:
            sheet.append(row)
    return saved(book)


def xlsx_from_1904(rows, merges):
    return xlsx(rows, merges, openpyxl.utils.datetime.MAC_EPOCH)


def xls(rows, merges):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data", cell_overwrite_ok=True)
    for merge in merges:
        sheet.merge(*merge)
    for r, row in enumerate(rows):
        for c, value in enumerate(row):
            shown = "yyyy-mm-dd hh:mm" if isinstance(value, date) else "General"
            sheet.write(r, c, value, xlwt.easyxf(num_format_str=shown))
    return saved(book)


def ods(rows, merges):
    spans = {
        (top, left): (bottom - top + 1, right - left + 1) for top, bottom, left, right in merges
    }
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="Data")
    for r, row in enumerate(rows):
        sheet.addElement(cells := table.TableRow())
        for c, value in enumerate(row or [None]):
            down, across = spans.get((r, c), (1, 1))
            cell = table.TableCell(numberrowsspanned=down, numbercolumnsspanned=across)
            if isinstance(value, str):
                cell.setAttribute("valuetype", "string")
                for line in value.splitlines():
                    cell.addElement(text.P(text=line))
            elif isinstance(value, date):
                cell.setAttribute("valuetype", "date")
                cell.setAttribute("datevalue", value.isoformat())
            elif value is not None:
                cell.setAttribute("valuetype", "float")
                cell.setAttribute("value", value)
            cells.addElement(cell if value is not None or c != 1 else table.CoveredTableCell())
    book.spreadsheet.addElement(sheet)
    return saved(book)


@pytest.mark.parametrize("write", [xlsx, xlsx_from_1904, xls, ods])
def test_dates_and_merged_labels_are_read(analyze, write):
    ran = analyze(write(ROWS, MERGES), *COUNTS, "--by", "ward", "--time", "at", "--every", "1d")
    assert ran.counts == {"all": (10, 1490), "ward=East wing": (3, 1297), "ward=West": (7, 193)}
    assert ran.estimates["all"]["time"] == "2024-03-02T23:59:59Z"
    assert ran.of_type("period")[0]["start"] == "2024-02-29T00:00:00Z"
    assert "the table starts at row 3" in ran.stderr


def test_a_merged_count_is_not_multiplied_and_a_merged_total_is_set_aside(analyze):
    rows = [
        ["year", "ward", "sick", "seen"],
        [2024, "a", 1, 50],
        [None, "b", 2, None],
        [None, "c", "=1/0", 9],
        ["Total", None, 3, 50],
        [2025, "a", 5, 10],
    ]
    content = xlsx(rows, [(1, 3, 0, 0), (1, 2, 3, 3), (4, 4, 0, 1)])
    ran = analyze("-", *COUNTS, "--by", "ward", stdin=content)
    assert ran.counts["all"] == (6, 54)
    assert ran.summary["rejected_by_reason"] == {"missing_count": 2, "totals_row": 1}
    assert "(rows 3, 4)" in ran.stderr


def test_typed_cells_mean_what_they_show(analyze):
    rows = [["ok", "dose", "clock"], [True, 0.1 + 0.2, time(9, 5)], [False, 7.0, time(9, 5)]]
    ran = analyze(xlsx(rows), "--outcome", "ok", "--by", "dose,clock")
    assert list(ran.counts) == ["all", "dose=0.3,clock=09:05:00", "dose=7,clock=09:05:00"]


def test_a_fraction_is_never_taken_for_thousands(analyze):
    assert "'1.234'" in analyze(xlsx([["sick", "seen"], [1.234, 9000], [5, 90]]), *COUNTS).refusal


def test_the_one_sheet_with_the_fields_is_read(analyze):
    ran = analyze(xlsx(ROWS, Notes=[["Read me"], ["first"]], Empty=[]), *COUNTS)
    assert ran.counts == {"all": (10, 1490)}
    assert "only the sheet Data is read, and not Notes" in ran.stderr


def test_sheets_that_both_have_the_fields_are_not_added_up_or_guessed(analyze):
    content = xlsx(ROWS, Old=[["sick", "seen"], [1, 2]])
    assert "(Old, Data): name one, as with --sheet Old" in analyze(content, *COUNTS).refusal


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (xlsx(ROWS)[:-900], "damaged or cut short"),
        (xls(ROWS, ())[:700], "damaged"),
        (xlsx([]), "is empty"),
    ],
    ids=["xlsx", "xls", "empty"],
)
def test_a_broken_workbook_is_refused(analyze, content, said):
    assert said in analyze(content, *COUNTS).refusal


def test_counts_that_were_typed_as_text_may_have_thousands(analyze):
    ran = analyze(xlsx([["sick", "seen"], ["1.234", "9.100"], [5, 90]]), *COUNTS)
    assert ran.counts == {"all": (1239, 7951)}


def test_a_sheet_goes_by_name_or_number(analyze):
    content = xlsx(ROWS, Old=[["sick", "seen"], [1, 2]])
    assert analyze(content, *COUNTS, "--sheet", "old").counts == {"all": (1, 1)}
    assert analyze(content, *COUNTS, "--sheet", 2).counts == {"all": (10, 1490)}
    assert "its sheets are Old, Data" in analyze(content, *COUNTS, "--sheet", "New").refusal
    assert "is not one" in analyze("1\n", "--sheet", "Data").refusal
