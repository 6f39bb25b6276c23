import pytest
from playwright.sync_api import expect

from tests.support import theta
from tests.web.clients import ask
from tests.web.group import Group
from worker.config.input_settings import InputSettings
from worker.web.report import MAX_STREAMS, render_report

pytestmark = pytest.mark.xdist_group("report")

HOSTILE = "</script><!--<script>alert(1)</script></body>"


def write_report(path, group, title="data.csv", by_row=False):
    view, [alerts] = group.worker_status.owned[0], group.alerts
    rejected = {"unknown_outcome": 3}
    text = render_report(
        title,
        view.estimates,
        alerts,
        lambda rows: view.history(0, rows),
        rejected,
        by_row,
        InputSettings(),
        {},
    )
    path.write_text(text, encoding="utf-8")
    return path.as_uri()


def test_a_report_draws_from_one_file_and_keeps_names_as_text(page, tmp_path):
    name = f"k={HOSTILE}"
    address = write_report(tmp_path / "r.html", Group(1).shift(name), f"</title>{HOSTILE}")
    page.goto(address)
    page.locator("#alerts").get_by_text(name).click()
    expect(page.locator("#name")).to_have_text(name)
    expect(page.locator("#basis")).to_have_text("1,000 of 6,000")
    expect(page.locator("#notice")).to_contain_text("unknown_outcome: 3")
    expect(page.locator("canvas")).to_have_count(2)
    assert page.title() == f"</title>{HOSTILE}"
    assert page.requested == [address]


def test_a_file_without_times_is_told_in_rows(page, tmp_path):
    group = Group(1, start_ms=100).shift("k=a")
    page.goto(write_report(tmp_path / "r.html", group, by_row=True))
    expect(page.locator("#badges")).to_contain_text("shifted up · row 5,200")
    expect(page.locator("#alerts li").first).to_contain_text("since row 5,")


def test_with_many_streams_it_keeps_those_that_matter(page, tmp_path):
    group = Group(1).count({f"k={index}": (index, 100_000) for index in range(5000)})
    page.goto(write_report(tmp_path / "r.html", group.shift("k=small")))
    expect(page.locator("#range")).to_contain_text(f"of {MAX_STREAMS}; 4,802 other streams")
    expect(page.locator("#rows")).to_contain_text("k=small")
    page.locator("#search").fill("k=4999")
    expect(page.locator("#rows tr")).to_have_count(1)
    assert (tmp_path / "r.html").stat().st_size < 2_000_000


def analyzed(page, tmp_path, rows, *options):
    (tmp_path / "rows.csv").write_text("\n".join(rows), encoding="utf-8")
    ran = theta("analyze", tmp_path / "rows.csv", "--html", tmp_path / "r.html", *options)
    assert ran.returncode == 0, ran.stderr
    page.goto((tmp_path / "r.html").as_uri())


def test_it_says_which_rows_were_counted_and_what_a_one_is(page, tmp_path):
    rows = ["port,status", *["<b>,late", "<b>,ok", "<b>,void", "SFO,late", "JFK,ok"] * 3]
    options = ("--outcome", "status", "--one", "late", "--zero", "*", "--ignore", "void")
    analyzed(page, tmp_path, rows, *options, "--where", "port=<b>", "--where", "port=JFK")
    expect(page.locator("#basis")).to_have_text("3 of 9")
    expect(page.locator("#method div")).to_contain_text(
        ["port is “<b>” or “JFK”", "status is “late”", "any other value", "“void”", "filtered: 3"]
    )
    expect(page.locator("#vitals")).to_contain_text("Skipped6")
    expect(page.locator("#over-time-readout")).to_contain_text("every row,")


@pytest.mark.parametrize("sort", ["shift", "name", "theta", "n"])
def test_streams_come_in_the_order_of_the_live_page(served, page, tmp_path, sort):
    group = Group(1, above=0.6).count({"k=b": (1, 9), "k=C": (5, 9), "k=firing": (90, 1)}, steps=9)
    address = write_report(tmp_path / "r.html", group.shift("k=d"))
    for order in ("asc", "desc"):
        live = ask(served(group), "streams", sort=sort, order=order)["streams"]
        page.goto(f"{address}#sort={sort}&order={order}")
        expect(page.locator("#rows .name")).to_have_text([each["stream"] for each in live])


def test_a_short_file_is_learning_rather_than_free_of_alerts(page, tmp_path):
    group = Group(1).count({"k=a": (1, 9)}).with_noise(learning={"all", "k=a"})
    page.goto(write_report(tmp_path / "r.html", group))
    expect(page.locator("#vitals")).to_contain_text("AlertsLearning")
    expect(page.locator("#alert-count")).to_have_text("2 streams are still learning")
