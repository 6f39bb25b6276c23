"""Real Chromium: finding one's way among many streams, alerts, incidents and monitors."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.web.browsing import downloaded
from tests.web.group import Group, incident
from worker.config.input_settings import InputSettings
from worker.engine.estimates import Shift
from worker.engine.tallies import NEVER_MS
from worker.web.server import serve

pytestmark = pytest.mark.xdist_group("page")

CHOSEN_ROW = "#rows .chosen .name"


def many(count=60, **watch_settings):
    return Group(**watch_settings).count({f"k={index:03}": (1, 9) for index in range(count)})


def with_alerts(group, counts):
    """So many shifts for each stream, in shard 0, a second apart."""
    streams = [name for name, count in counts.items() for _ in range(count)]
    times_ms = range(group.clock_ms - 1000 * len(streams), group.clock_ms, 1000)
    group.alerts[0] = tuple(
        Shift(name, time_ms, "up", time_ms, (1, 9), (number, 5))
        for number, (name, time_ms) in enumerate(zip(streams, times_ms, strict=True), 1)
    )
    group.post()
    return group


def test_firing_streams_come_first_and_are_counted_and_filtered(served, page):
    firing = [f"k=z{index}" for index in range(4)]
    group = Group(above=0.6).count(dict.fromkeys(firing, (9, 1)), steps=20)
    page.goto(served(group.shift(*(f"k={index}" for index in range(60)))))
    expect(page.locator("#range")).to_have_text("1–25 of 65")
    assert page.locator("#rows .name").all_inner_texts()[:4] == firing
    page.get_by_role("button", name="4 firing").click()
    expect(page.locator("#rows .name")).to_have_text(firing)


def test_every_alert_can_be_read_and_a_stream_shows_its_own(served, page):
    page.goto(served(with_alerts(Group(1).count({"k=a": (1, 9)}), {"k=a": 7, "all": 35})))
    expect(page.locator("#alert-range")).to_have_text("1–30 of 42")
    assert len(downloaded(page, "#save-alerts")) == 42
    page.get_by_role("button", name="Older alerts").click()
    expect(page.locator("#alerts li")).to_have_count(12)
    page.locator("#alerts li").last.click()
    expect(page.locator("#own-alerts li")).to_contain_text(["of 12", "of 11", "of 10"])
    page.get_by_role("button", name="List all 7").click()
    expect(page.locator("#alerts .name")).to_have_text(["k=a"] * 7)


def test_enter_opens_the_stream_that_had_the_focus_before_the_list_reordered(served, page):
    group = Group().count({"k=a": (1, 9), "k=b": (1, 9), "k=c": (1, 9)})
    page.goto(f"{served(group)}/#sort=n&order=asc")
    page.locator("#rows").get_by_text("k=c").focus()
    group.count({"k=a": (9, 9), "k=b": (9, 90)})
    expect(page.locator("#rows .name")).to_have_text(["k=c", "k=a", "k=b", "all"])
    page.keyboard.press("Enter")
    expect(page.locator("#name")).to_have_text("k=c")


def test_back_undoes_one_choice_and_the_address_holds_the_questions(served, page):
    page.goto(served(Group().count({"k=a": (12, 88), "k=b": (1, 1)})))
    page.locator("#rows").get_by_text("k=a").click()
    page.locator("#cases").fill("")
    page.locator("#cases").press_sequentially("12")
    page.locator("#rows").get_by_text("k=b").click()
    page.reload()
    expect(page.locator("#cases")).to_have_value("12")
    expect(page.locator("#recruits")).to_have_text("24")
    for name, recruits in [("k=a", "100"), ("k=a", "417"), ("all", "393")]:
        page.go_back()
        expect(page.locator("#name")).to_have_text(name)
        expect(page.locator("#recruits")).to_have_text(recruits)


def test_the_next_page_opens_at_its_top(served, page):
    page.goto(served(many()))
    for width, shown in [(1400, "26–50 of 61"), (390, "51–61 of 61")]:
        page.set_viewport_size({"width": width, "height": 700})
        page.locator("#rows tr").last.scroll_into_view_if_needed()
        expect(page.locator("#rows tr").first).not_to_be_in_viewport()
        page.get_by_role("button", name="Next page").click()
        expect(page.locator("#range")).to_have_text(shown)
        expect(page.locator("#rows tr").first).to_be_in_viewport(ratio=0.9)


def test_what_is_unknown_in_an_address_leaves_the_rest_alone(served, page):
    page.goto(f"{served(many())}/#q=05&window=9d&sort=size&grouping=gone&offset=x")
    expect(page.locator("#range")).to_have_text("1–11 of 11")
    expect(page.locator("#search")).to_have_value("05")
    expect(page.locator("#basis")).to_have_text("60 of 600 in the last 1h")


def test_a_restart_keeps_the_place_and_never_shows_two_streams_as_one(page):
    group = many()
    with serve(group.worker_status, "127.0.0.1", 0) as url:
        page.goto(f"{url}/#offset=25&name=k%3D030")
        expect(page.locator("#theta")).to_have_text("0.100")
        page.locator("#streams .scroll").evaluate("list => list.scrollTop = 300")
    expect(page.locator("#state")).to_have_text("Disconnected")
    page.locator("#rows").get_by_text("k=033").click()
    for part in (CHOSEN_ROW, "#name"):
        expect(page.locator(part)).to_have_text("k=033")
    expect(page.locator("#interval")).to_have_text("Not known while disconnected")
    expect(page.locator("#theta")).to_have_text("–")

    group.worker_status.owned, group.worker_status.estimate.phase = {}, "restoring"
    with serve(group.worker_status, "127.0.0.1", urlsplit(url).port):
        expect(page.locator("#notice")).to_contain_text("the estimate stage is restoring")
        group.worker_status.estimate.phase = "running"
        group.post()
        expect(page.locator("#theta")).to_have_text("0.100")
        expect(page.locator("#range")).to_have_text("26–50 of 61")
        assert page.locator("#streams .scroll").evaluate("list => list.scrollTop") == 300


def test_open_incidents_lead_and_a_link_finds_one_that_has_ended(served, page):
    group = Group().count({"k=a": (4, 1), "k=b": (1, 9), "k=c,j=x": (1, 9)})
    group.worker_status.knows_incidents = False
    url = served(group)
    page.goto(url)
    expect(page.locator("#incident-title")).to_have_text("Incidents: not known yet")
    group.worker_status.knows_incidents = True
    expect(page.locator("#incident-title")).to_have_text("No open incidents")
    group.worker_status.incidents = incident("k=a"), incident("j=x"), incident("k=b", "settled")
    expect(page.locator("#incident-title")).to_have_text("2 open incidents")
    expect(page.locator("#incidents li")).to_contain_text(
        ["k=a went from 5% to 80% of 500, and explains 97% of the excess", "j=x"]
    )
    assert page.locator("#incidents").bounding_box()["y"] < page.locator("main").bounding_box()["y"]

    # This cause is no stream of its own.
    page.locator("#incidents").get_by_text("j=x").click()
    expect(page.locator("#interval")).to_have_text("These labels are shared by several streams")
    page.get_by_role("button", name="List streams with these labels").click()
    expect(page.locator("#rows .name")).to_have_text(["k=c,j=x"])

    page.goto(f"{url}/#incident=b&name=k%3Db")
    expect(page.locator("#incidents .chosen")).to_contain_text("k=b has settled at 80%")
    expect(page.locator("#theta")).to_have_text("0.100")
    page.goto(f"{url}/#incident=forgotten")
    expect(page.locator("#incident-note")).to_contain_text("not among those kept")
    page.get_by_role("button", name="Show 1 ended").click()
    expect(page.locator("#incidents li")).to_have_count(3)


def test_groupings_are_listed_apart_and_a_partial_one_is_marked(served, page):
    group = Group(1, read=InputSettings(each=(("psp",), ("city",))))
    group.shards[0].each = {"psp": NEVER_MS, "city": group.clock_ms}
    page.goto(served(group.count({"psp=a": (1, 9), "psp=b": (1, 9), "city=São Paulo": (2, 18)})))
    expect(page.locator("#rows .name")).to_have_text(["psp=a", "psp=b"])
    expect(page.locator("#partial-note")).to_be_hidden()
    page.locator("#search").fill("sao")
    expect(page.locator("#grouping-choice button")).to_have_text(["psp · 0", "city, partial · 1"])
    page.locator("#search").fill("")
    page.get_by_role("button", name="city, partial").click()
    page.locator("#rows").get_by_text("city=São Paulo").click()
    expect(page.locator("#rows tr")).to_have_count(1)
    expect(page.locator("#partial-note")).to_contain_text("lack the earlier records")
    expect(page.locator("#badges")).to_contain_text("partial")
    expect(page.locator("#spans")).not_to_contain_text("All time")


def test_one_page_serves_several_monitors(page):
    first, second = Group().count({"k=a": (1, 9)}), Group().count({"k=b": (1, 1)})
    first.worker_status.monitor, second.worker_status.monitor = "logins", "payments"
    second.worker_status.incidents = (incident("k=b"),)
    with serve([first.worker_status, second.worker_status], "127.0.0.1", 0) as url:
        page.goto(url)
        expect(page.locator("#theta")).to_have_text("0.100")
        expect(page.locator("#monitors a")).to_have_text(["logins", "payments● 1 open"])
        page.get_by_role("link", name="payments").click()
        expect(page.locator("#incident-title")).to_have_text("1 open incident")
        page.locator("#rows").get_by_text("k=b").click()
        expect(page.locator("#theta")).to_have_text("0.500")
        assert page.url == f"{url}/?monitor=payments#name=k%3Db"
        page.goto(f"{url}/?monitor=gone")
        expect(page.locator("#notice")).to_have_text("This worker has no monitor named “gone”.")


def test_a_download_has_every_match_and_keeps_names_as_text(served, page):
    names = ['=1+1="a,""b"""', "@x=São", *(f"k={index}" for index in range(510))]
    page.goto(f"{served(Group().count(dict.fromkeys(names, (1, 3))))}/#q=%3D")
    rows = downloaded(page, "#save-streams")
    assert {row["stream"] for row in rows} == {f"'{names[0]}", "'@x=São", *names[2:]}
    assert {(row["n1"], row["n0"], row["theta"], row["window"]) for row in rows} == {
        ("1", "3", "0.25", "1h")
    }
    assert float(rows[0]["log_likelihood"]) == pytest.approx(-2.24934058)


def test_a_phone_leads_with_the_alerts_and_hides_no_figure(served, page):
    group = with_alerts(many(shard_count=1), {"k=001": 2})
    page = page.context.browser.new_page(
        viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True
    )
    with page:
        page.goto(served(group))
        expect(page.locator("#alerts li").first).to_be_in_viewport(ratio=1)
        page.get_by_role("button", name="Chart", exact=True).tap()
        # 60 log 0.1 + 540 log 0.9.
        expect(page.get_by_text("−195.05").first).to_be_visible()
        # A finger that slides makes no mouse events, as a tap does.
        box, touches = page.locator("#over-time").bounding_box(), page.context.new_cdp_session(page)
        for kind, xs in [("touchStart", [100]), ("touchMove", [200]), ("touchEnd", [])]:
            points = [{"x": x, "y": box["y"] + 80} for x in xs]
            touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        readout = page.locator("#over-time-readout")
        expect(readout).to_contain_text("60 of 600")
        assert readout.evaluate("text => text.scrollWidth <= text.clientWidth")
        page.get_by_role("button", name="Streams", exact=True).tap()
        page.locator("#rows tr").last.scroll_into_view_if_needed()
        page.get_by_role("button", name="Alerts · 2").tap()
        expect(page.locator("#alerts li").first).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
