"""Real Chromium, looking at the reports of real analyses."""

import html
import math
import re
from datetime import date, timedelta

import numpy as np
import pytest
from playwright.sync_api import expect
from pypdfium2 import PdfDocument
from scipy.stats import binomtest

from tests.support import theta
from tests.web.browsing import downloaded
from tests.web.group import incident
from worker.config.input_settings import InputSettings
from worker.config.watch_settings import WatchSettings
from worker.engine.estimates import Shift
from worker.files.analysis import analyze_table
from worker.files.read.opening import open_rows
from worker.web.report import report_html

pytestmark = pytest.mark.xdist_group("report")

HOSTILE = "</script><!--<script>alert(1)</script></body>"
MONDAY = date(2024, 1, 1)
DAY_MS, MONDAY_MS = 86_400_000, 1_704_067_200_000


def day(number):
    return MONDAY + timedelta(number)


@pytest.fixture
def report(tmp_path):
    """`report(rows)` gives the address of one. A row is k, j, its time, its ones and its total."""

    def write(rows, watch=None, every=None, title="rows.csv", change=None, **read):
        source, path = tmp_path / "rows.csv", tmp_path / "report.html"
        lines = ["k,j,at,ones,n", *(",".join(map(str, row)) for row in rows)]
        source.write_text("\n".join(lines), encoding="utf-8")
        read = {"positives": ("ones",), "total": ("n",), "time": "at", "by": ("k",)} | read
        settings = InputSettings(**read), WatchSettings(every=every, **watch or {})
        opening = open_rows([source], settings[0], "utf-8", header=True)
        with analyze_table(opening, *settings) as analysis:
            if change:
                change(analysis)
            path.write_text(report_html(title, analysis), encoding="utf-8")
        return path.as_uri()

    return write


def text_of(pdf):
    """With no spaces, since PDFium guesses where they are."""
    return re.sub(r"\s", "", "".join(each.get_textpage().get_text_range() for each in pdf))


def shifting(name, before=50, after=10):
    """From 0.1 to 0.5, a row a day."""
    return [(name, "x", day(at), 100 if at < before else 500, 1000) for at in range(before + after)]


def test_a_report_draws_from_one_file_and_keeps_names_as_text(page, report):
    address = report(shifting(HOSTILE), title=f"</title>{HOSTILE}")
    page.goto(address)
    page.locator("#alerts").get_by_text(f"k={HOSTILE}").click()
    expect(page.locator("#name")).to_have_text(f"k={HOSTILE}")
    expect(page.locator("#basis")).to_have_text("10,000 of 60,000")
    expect(page.locator("canvas")).to_have_count(2)
    assert page.title() == f"</title>{HOSTILE}"
    assert page.requested == [address]


def test_it_works_in_a_notebooks_frame(page, report, tmp_path):
    report(shifting("a"))
    document = html.escape((tmp_path / "report.html").read_text(encoding="utf-8"))
    page.set_content(f'<iframe sandbox="allow-scripts" width=900 height=800 srcdoc="{document}">')
    frame = page.frame_locator("iframe")
    frame.locator("#rows").get_by_text("k=a").click()
    expect(frame.locator("#name")).to_have_text("k=a")


def test_a_file_without_times_is_told_in_rows(page, report):
    page.goto(report(shifting("a"), time=None))
    expect(page.locator("#badges")).to_contain_text("shifted up · row 51")
    expect(page.locator("#alerts li").first).to_contain_text("since row 51")
    expect(page.locator("#subtitle")).to_have_text("Theta report, row 1 to row 60")
    expect(page.locator("#over-time-readout")).to_contain_text("every 6 rows,")


def test_every_stream_has_its_figures_and_its_rank(page, report):
    rows = [(number, "x", MONDAY, number, 2000 - number) for number in range(1, 1000)]
    page.goto(report(rows + [("small", "x", day(at), 1, 1) for at in range(3)]))
    expect(page.locator("#range")).to_have_text("1–25 of 1,001")
    assert len(downloaded(page, "#save-streams")) == 1001
    page.get_by_role("button", name="θ", exact=True).click()
    expect(page.locator("#rows .name").nth(1)).to_have_text("k=999")
    assert page.locator("#rows .name").all_inner_texts()[:3] == ["k=small", "k=999", "k=998"]
    page.locator("#search").fill("k=800")
    page.locator("#rows").get_by_text("k=800").click()
    low, high = binomtest(800, 1200).proportion_ci(method="wilson")
    expect(page.locator("#interval")).to_contain_text(f"{low:.3f} – {high:.3f}")
    expect(page.locator("#recruits")).to_have_text("75")
    expect(page.locator("#spans")).to_contain_text(
        f"−{-800 * math.log(2 / 3) - 400 * math.log(1 / 3):.2f}"
    )
    assert [period["n1"] for period in downloaded(page, "#save-periods")] == ["800"]
    # The curve peaks near the middle of its chart.
    page.locator("#likelihood .u-over").hover()
    expect(page.locator("#likelihood-readout")).to_have_text(
        re.compile(r"θ 0\.66\d is (1\.00|0\.9)")
    )


def test_it_says_what_was_counted_and_what_the_terminal_warned_of(page, tmp_path):
    rows = ["port,status", *["<b>,late", "<b>,ok", "<b>,void", "SFO,late", "JFK,ok"] * 3, "JFK"]
    (tmp_path / "rows.csv").write_text("\n".join(rows), encoding="utf-8")
    ran = theta(
        "analyze", tmp_path / "rows.csv", "--html", tmp_path / "r.html", "--outcome", "status",
        "--one", "late", "--zero", "*", "--ignore", "void", "--where", "port=<b>",
        "--where", "port=JFK", "--sensitivity", "0.9", "--specificity", "0.99",
    )  # fmt: skip
    assert ran.returncode == 0, ran.stderr
    page.goto((tmp_path / "r.html").as_uri())
    expect(page.locator("#basis")).to_have_text("3 of 9")
    expect(page.locator("#scope")).to_have_text("Only where port is “<b>” or “JFK”")
    expect(page.locator("#method div")).to_contain_text(
        ["“JFK”", "status is “late”", "any other value", "“void”", "sensitivity 0.9", "filtered: 3"]
    )
    expect(page.locator("#vitals")).to_contain_text("Rejected1Skipped6")
    expect(page.locator("#over-time-readout")).to_contain_text("every row,")
    warnings = page.locator("#notice").inner_text().splitlines()
    assert len(warnings) == 2
    assert all(warning.strip() in ran.stderr for warning in warnings)


def test_every_stream_has_the_periods_of_every_by_the_zones_clocks(page, report):
    rows = [
        (k, "x", day(at), ones, 1000) for at in range(140) for k, ones in [("a", 300), ("b", 0)]
    ]
    address = report(rows, every="1w", timezone="Europe/Berlin")
    mondays = [f"{day(7 * week)}T00:00:00+0{1 + (week > 12)}:00" for week in range(20)]
    for name in ("a", "b"):
        page.goto(f"{address}#name=k%3D{name}")
        expect(page.locator("#name")).to_have_text(f"k={name}")
        assert [period["start"] for period in downloaded(page, "#save-periods")] == mondays
    expect(page.locator("#subtitle")).to_have_text(
        "Theta report, 2024-01-01 to 2024-05-19, times in Europe/Berlin"
    )
    page.locator("#over-time .u-over").hover(position={"x": 3, "y": 20})
    expect(page.locator("#over-time-readout")).to_contain_text("2024-01-01 · θ 0")

    page.goto(report(rows, every="1mo", timezone="-03:30"))
    expect(page.locator("#over-time-readout")).to_contain_text("every month,")
    assert downloaded(page, "#save-periods")[1]["start"] == "2024-02-01T00:00:00-03:30"


def test_a_stray_date_does_not_squeeze_the_chart(page, report):
    page.goto(report([("a", "x", "1970-01-01", 1, 1), *shifting("a")]))
    expect(page.locator("#basis")).to_have_text("10,001 of 60,001")
    page.locator("#over-time .u-over").hover()
    expect(page.locator("#over-time-readout")).to_contain_text("2024-01-3")
    assert len(downloaded(page, "#save-periods")) == 60
    page.get_by_role("button", name="Show 1 observation dated far from the rest").click()
    assert downloaded(page, "#save-periods")[0]["start"] == "1970-01-01T00:00:00Z"


def test_names_are_shown_whole_and_found_without_their_accents(page, report):
    long_names = [f"{'gateway/' * 20}{end}" for end in "ab"]
    names = ["São Paulo", "Łódź", "Gießen", *long_names]
    page.goto(report([row for name in names for row in shifting(name)]))
    for typed, found in [("sao", "São Paulo"), ("LODZ", "Łódź"), ("gieß", "Gießen")]:
        page.locator("#search").fill(typed)
        expect(page.locator("#rows .name")).to_have_text([f"k={found}"])
    page.locator("#search").fill("gateway")
    page.locator("#rows .name").last.click()
    expect(page.locator("#name")).to_have_text(f"k={long_names[1]}")
    for width in (1400, 390):
        page.set_viewport_size({"width": width, "height": 900})
        cut = page.locator(".name:visible").evaluate_all(
            """names => names.filter(name =>
                name.scrollWidth > name.clientWidth + 1 || name.scrollHeight > name.clientHeight + 1
            ).length"""
        )
        assert (cut, page.evaluate("document.documentElement.scrollWidth")) == (0, width)


def test_corrected_prevalence_is_in_the_headline_the_list_and_the_chart(page, report):
    rows = [("a", "x", day(at), 45, 150) for at in range(3)]
    page.goto(report(rows, {"sensitivity": 0.96, "specificity": 0.89}))
    # (0.3 + 0.89 - 1) / (0.96 + 0.89 - 1).
    expect(page.locator("#prevalence")).to_have_text("0.224")
    expect(page.locator("#rows tr")).to_contain_text(["prevalence 0.224"] * 2)
    page.get_by_role("button", name="Prevalence", exact=True).click()
    page.locator("#over-time .u-over").hover()
    expect(page.locator("#over-time-readout")).to_contain_text("prevalence 0.224")
    assert float(downloaded(page, "#save-periods")[0]["prevalence"]) == pytest.approx(
        0.19 / 0.85, abs=1e-5
    )


def test_open_incidents_lead_and_groupings_are_apart(page, report):
    def with_incidents(analysis):
        ended = incident("k=b", "resolved", MONDAY_MS + DAY_MS, recovery=(5, 95))
        analysis.incident_records = [ended, incident("k=a", onset_ms=MONDAY_MS)]

    rows = shifting("a") + shifting("b")
    page.goto(report(rows, {"above": 0.3}, by=(), each=(("k",), ("j",)), change=with_incidents))
    expect(page.locator("#incident-title")).to_have_text("1 open incident")
    expect(page.locator("#incidents li")).to_contain_text(["k=a went from 5%", "k=b is back at 5%"])
    expect(page.locator("#rows .name")).to_have_text(["k=a", "k=b"])
    text = text_of(PdfDocument(page.pdf()))
    assert text.index("Byk:2of2") < text.index("Byj:1of1")
    page.get_by_role("button", name="j · 1").click()
    expect(page.locator("#rows .name")).to_have_text(["j=x"])
    page.get_by_role("button", name="4 firing").click()
    expect(page.locator("#rows tr")).to_have_count(4)


def test_duplicates_corrections_and_withdrawals_are_counted_where_there_are_any(page, report):
    versions = [("a", 1, 1), ("a", 1, 1), ("a", 1, 1), ("a", 2, 0), ("a", 2, 1), ("a", 3, 1)]
    rows = [(k, j, MONDAY, ones, 1) for k, j, ones in [*versions, ("b", 4, 0)]]
    rows.append(("a", 3, MONDAY, 0, 9))
    page.goto(report(rows, id=("j",), withdrawn=(("n", "9"),)))
    expect(page.locator("#basis")).to_have_text("2 of 3")
    expect(page.locator("#revisions")).to_have_text(
        "In all: 2 duplicates, 1 correction, 1 withdrawal"
    )
    expect(page.locator("#method")).to_contain_text("the last one written counts for each j")
    page.locator("#rows").get_by_text("k=b").click()
    expect(page.locator("#basis")).to_have_text("0 of 1")
    expect(page.locator("#revisions")).to_be_hidden()


def test_a_short_file_is_learning_rather_than_free_of_alerts(page, report):
    page.goto(report([("a", "x", MONDAY, 1, 10)]))
    expect(page.locator("#vitals")).to_contain_text("AlertsLearning")
    expect(page.locator("#alert-count")).to_have_text("2 streams are still learning")
    expect(page.locator("#usual-key")).to_have_text("usual range so far")


def test_a_file_with_no_observations_has_a_report(page, report):
    page.goto(report([("a", "x", MONDAY, 0, 0)]))
    expect(page.locator("#interval")).to_have_text("No observations")


def top_of(words, pdf_page):
    """In points from the top of the page."""
    text = pdf_page.get_textpage()
    index, _ = text.search(words).get_next()
    return round(pdf_page.get_height() - text.get_charbox(index)[3])


def test_a_saved_pdf_is_whole_and_light_and_its_charts_cover_nothing(page, report):
    def with_42_alerts(analysis):
        times_ms = [MONDAY_MS + DAY_MS * number for number in range(42)]
        analysis.alerts = [
            Shift("k=0", at, "up", at, (1, 9), (700 + number, 1))
            for number, at in enumerate(times_ms)
        ]

    rows = [row for number in range(40) for row in shifting(number)]
    page.goto(report(rows, change=with_42_alerts))
    pixels = {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("#rows tr")).to_have_count(25)
        expect(page.locator("canvas")).to_have_count(2)
        pdf = PdfDocument(page.pdf(format="A4"))
        pixels[scheme] = pdf[0].render(rev_byteorder=True).to_numpy()[:, :, :3].astype(int)
    assert np.array_equal(pixels["dark"], pixels["light"])
    assert np.median(pixels["dark"]) == 255

    text = text_of(pdf)
    assert sorted(map(int, re.findall(r"of(7\d\d),", text))) == list(range(701, 743))
    assert all(f"k={number}0.167" in text for number in range(40))

    # θ's line is the only strong blue from the headline down to the likelihood.
    start, end = top_of("confidence", pdf[0]), top_of("At this", pdf[0])
    ys, xs = np.nonzero(np.abs(pixels["dark"][start:end] - (0x4F, 0x56, 0xD9)).max(axis=2) < 40)
    assert top_of("over time", pdf[0]) < start + ys.min()
    assert start + ys.max() < top_of("every 1 d", pdf[0]) < top_of("Log-likelihood", pdf[0])
    # The rise takes the last ten days of sixty, which a chart cut at the right would lack.
    risen = xs[ys < ys.mean()]
    assert np.ptp(xs) > 0.7 * pdf[0].get_width()
    assert np.ptp(risen) / np.ptp(xs) == pytest.approx(1 / 6, abs=0.01)
