"""Real Chromium, looking at states that a real worker is slow to reach."""

import math
import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.web.browsing import downloaded
from tests.web.group import Group, with_different_windows
from worker.config.input_settings import InputSettings
from worker.config.time.durations import DAY_MS
from worker.config.watch_settings import Window
from worker.engine.estimates import Shift
from worker.web.server import serve

pytestmark = pytest.mark.xdist_group("page")


def test_rare_and_even_outcomes_read_well_on_a_phone(served, page):
    counts = {"k=rare": (1, 9999), "k=even": (500, 500), f"k={'long' * 50}": (9999, 1)}
    url = served(Group(sensitivity=0.9, specificity=0.99).count(counts, steps=100))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{url}/#name=k%3Drare")
    expect(page.locator("#theta")).to_have_text("0.000100")
    expect(page.locator("#basis")).to_contain_text("1 in 10,000")
    expect(page.locator("#spans")).to_contain_text("outside the test's range")
    page.locator("#rows").get_by_text("k=even").click()
    expect(page.locator("#interval")).to_have_text("0.497 – 0.503 at 95% confidence")
    expect(page.locator("#most-likely")).to_have_text("0 or 1")
    expect(page.locator("#theta")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_rounding_never_puts_theta_outside_its_interval(served, page):
    page.goto(served(Group().count({"k=a": (33_037_234, 119_410_305)})))
    expect(page.locator("#theta")).to_have_text("0.2167")
    expect(page.locator("#interval")).to_contain_text("0.2166 – 0.2168")


def test_the_window_and_the_questions_can_be_chosen(served, page):
    group = Group(windows=(Window("10s", 10_000), Window("1h", 3_600_000)))
    page.goto(served(group.count({"k=a": (0, 50)}).count({"k=a": (12, 38)}, step_ms=30_000)))
    expect(page.locator("#theta")).to_have_text("0.240")
    page.get_by_role("button", name="1h").click()
    expect(page.locator("#theta")).to_have_text("0.120")
    expect(page.locator("#recruits")).to_have_text("417")
    page.locator("#among").fill("2")
    expect(page.locator("#at-least-one")).to_have_text("0.226")
    page.reload()
    expect(page.locator("#basis")).to_have_text("12 of 100 in the last 1h")


def test_it_says_when_the_figures_cannot_be_trusted(page):
    group = Group(start_ms=DAY_MS)
    with serve(group.worker_status, "127.0.0.1", 0) as url:
        page.goto(url)
        expect(page.locator("#notice")).to_have_text("No observations have been counted yet.")
        group.worker_status.count.phase = "connecting"
        expect(page.locator("#notice")).to_contain_text("the count stage is connecting")
    expect(page.locator("#state")).to_have_text("Disconnected")
    group.worker_status.count.phase = "running"
    with serve(group.count({"k=a": (1, 1)}).worker_status, "127.0.0.1", urlsplit(url).port):
        expect(page.locator("#state")).to_have_text("Stale")
        expect(page.locator("#theta")).to_have_text("0.500")
        other, group.worker_status.owned = (
            group.worker_status.owned[1],
            {0: group.worker_status.owned[0]},
        )
        expect(page.locator("#notice")).to_contain_text("1 of 2 shards")
        group.worker_status.mirrored = {1: other}
        expect(page.locator("#state")).to_have_text("Trailing")


def test_an_old_bookmark_still_opens(served, page):
    page.goto(served(Group().count({"k=a": (1, 1)})) + "/#name=k%3Dgone&window=9d&offset=500")
    expect(page.locator("#range")).to_have_text("1–2 of 2")
    expect(page.locator("#interval")).to_have_text("This worker knows no such stream")
    page.get_by_role("button", name="Back to all").click()
    expect(page.locator("#theta")).to_have_text("0.500")


def test_it_works_behind_a_path_prefix(served, page):
    url = served(Group().count({"k=a": (1, 3)}))
    page.route("**/team/**", lambda r: r.continue_(url=re.sub("/team/", "/", r.request.url)))
    page.goto(f"{url}/team/")
    expect(page.locator("#theta")).to_have_text("0.250")
    assert all(address.startswith(f"{url}/team/") for address in page.requested)


def shown(number):
    return f"{number:.2f}".replace("-", "−")


def test_a_question_is_answered_as_it_was_typed_or_not_at_all(served, page):
    page.goto(served(Group().count({"k=a": (12, 88)})))
    expect(page.locator("#theta")).to_have_text("0.120")
    for question, typed, answer, expected in [
        ("data", "0, 0, 0", "log-probability", shown(3 * math.log(0.88))),
        ("data", "1111", "log-probability", shown(4 * math.log(0.12))),
        ("data", "1,2", "log-probability", "needs 0s and 1s"),
        ("among", "0", "at-least-one", "needs a whole number"),
        ("among", "2.0", "at-least-one", f"{1 - 0.88**2:.3f}"),
        ("among", "", "at-least-one", "needs a whole number"),
        ("cases", "7.5", "recruits", "needs a whole number"),
        ("cases", "1e3", "recruits", "8,334"),
        ("cases", "50.0", "recruits", "417"),
        ("cases", "1,200", "recruits", "10,000"),
    ]:
        page.locator(f"#{question}").fill(typed)
        expect(page.locator(f"#{answer}")).to_contain_text(expected)
        expect(page.locator(f"#{answer}")).to_be_visible()


def test_an_old_answer_does_not_stand_beside_a_new_question(page):
    with serve(Group().count({"k=a": (12, 88)}).worker_status, "127.0.0.1", 0) as url:
        page.goto(url)
        expect(page.locator("#recruits")).to_have_text("417")
    page.locator("#cases").fill("5")
    expect(page.locator("#recruits")).to_have_text("…")


def test_while_kafka_is_away_the_last_figures_stay_dimmed(served, page):
    group = Group().count({f"k={index}": (1, 9) for index in range(40)}).shift("k=a")
    page.goto(f"{served(group)}/#offset=25")
    expect(page.locator("#range")).to_have_text("26–42 of 42")
    before = [page.locator(part).inner_text() for part in ("#range", "#theta", "#alert-count")]
    group.worker_status.owned = {0: group.worker_status.owned[0]}
    expect(page.locator("#state")).to_have_text("Partial")
    group.worker_status.estimate.phase, group.worker_status.owned = "connecting", {}
    expect(page.locator("#notice")).to_contain_text("not getting figures from Kafka")
    expect(page.locator("#notice")).to_contain_text("These figures are from")
    expect(page.locator("main")).to_have_css("opacity", "0.5")
    after = [page.locator(part).inner_text() for part in ("#range", "#theta", "#alert-count")]
    assert after == before

    page.reload()
    expect(page.locator("#range")).to_have_text("Not known yet")
    expect(page.locator("#alert-count")).to_have_text("not known yet")
    expect(page.locator("#interval")).to_contain_text("Not known yet")
    group.worker_status.estimate.phase = "running"
    group.post()
    expect(page.locator("#range")).to_have_text("26–42 of 42")
    expect(page.locator("main")).to_have_css("opacity", "1")


def test_theta_stands_under_its_own_heading_at_any_width(served, page):
    page.goto(served(Group().shift("k=a")))
    expect(page.locator("#rows tr")).to_have_count(2)
    for width in (1920, 1280, 1100, 800, 390):
        page.set_viewport_size({"width": width, "height": 800})
        value = page.locator("#rows b").first.bounding_box()
        right = value["x"] + value["width"]
        above = [
            (box["y"], button.get_attribute("data-sort"))
            for button in page.locator("[data-sort]").all()
            if (box := button.bounding_box())["x"] < right and box["x"] + box["width"] > value["x"]
        ]
        assert max(above)[1] == "theta", width


@pytest.mark.parametrize(("window_ms", "length"), [(6000, "100 ms"), (7_200_000, "2 min")])
def test_the_caption_gives_the_length_of_a_period(served, page, window_ms, length):
    group = Group(windows=(Window("w", window_ms),))
    page.goto(served(group.count({"k=a": (50, 50)}, steps=20, step_ms=window_ms // 60)))
    expect(page.locator("#over-time-readout")).to_contain_text(f"every {length},")


def test_a_stream_that_is_learning_says_so_rather_than_no_alerts(served, page):
    group = Group().count({"k=old": (1, 9), "k=new": (1, 9)}).with_noise(learning={"k=new"})
    page.goto(f"{served(group)}/#name=k%3Dnew")
    expect(page.locator("#badges")).to_contain_text("learning")
    expect(page.locator("#rows tr", has_text="learning")).to_contain_text("k=new")
    expect(page.locator("#alert-count")).to_have_text("1 stream is still learning")
    group.with_noise()
    expect(page.locator("#alert-count")).to_have_text("none")
    expect(page.locator("#badges")).to_be_empty()


def test_intervals_say_when_they_allow_for_dependence(served, page):
    group = Group().count({"k=a": (200, 800)}).with_noise(dispersion=10)
    page.goto(served(group))
    # Wilson's interval for 20 of 100.
    expect(page.locator("#interval")).to_contain_text("0.133 – 0.289")
    for part in ("#interval", "#over-time-readout", "#likelihood-readout"):
        expect(page.locator(part)).to_contain_text("dependence")
    group.with_noise(dispersion=1)
    expect(page.locator("#detail")).not_to_contain_text("dependence")


def test_an_alert_shows_what_was_expected(served, page):
    group = Group(1)
    group.alerts[0] = (Shift("all", group.clock_ms, "up", group.clock_ms, (1, 9), (5, 5), 0.125),)
    group.post()
    page.goto(served(group))
    expect(page.locator("#alerts li")).to_contain_text(["expected"])
    expect(page.locator("#alerts li")).to_contain_text(["0.125"])


def test_a_stream_whose_shard_lacks_the_window_shows_no_other_figure(served, page):
    page.goto(f"{served(with_different_windows())}/#window=1d")
    expect(page.locator("#rows tr", has_text="all")).to_contain_text("0.250")
    expect(page.locator("#rows tr", has_text="k=a")).to_contain_text("no data")


def test_the_chart_has_the_usual_range_and_is_zoomed_and_downloaded(served, page):
    group = Group(1, start_ms=1_700_000_040_000 - 1000, windows=(Window("1m", 60_000),))
    group.count({"k=a": (100, 900)}, 50, 1000).count({"k=a": (500, 500)}, 10, 1000)
    page.goto(served(group.with_noise()))
    expect(page.locator("#usual-key")).to_be_visible()
    periods = downloaded(page, "#save-periods")
    assert periods[0]["start"] == "2023-11-14T22:14:00Z"
    is_usual = [
        float(each["usual_low"]) < float(each["theta"]) < float(each["usual_high"])
        for each in periods
    ]
    assert is_usual == [True] * 50 + [False] * 10

    box = page.locator("#over-time .u-over").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 45.5 / 60, box["y"] + 20)
    expect(page.locator("#over-time-readout")).to_contain_text("100 of 1,000 · usually 0.0")
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 54.5 / 60, box["y"] + 20, steps=3)
    page.mouse.up()
    page.reload()
    assert downloaded(page, "#save-periods") == periods[45:55]
    page.get_by_role("button", name="Reset zoom").click()
    page.get_by_role("button", name="Zoom in").click()
    assert downloaded(page, "#save-periods") == periods[15:45]
    page.get_by_role("button", name="Zoom out").click()
    assert downloaded(page, "#save-periods") == periods


def test_it_says_what_is_counted(served, page):
    read = InputSettings(outcome="status", one=("late",), zero=("*",), where=(("port", "JFK"),))
    page.goto(served(Group(read=read).count({"k=a": (1, 9)})))
    expect(page.locator("#scope")).to_have_text("Only where port is “JFK”")
    page.get_by_role("button", name="What is counted").click()
    expect(page.get_by_text("status is “late”")).to_be_visible()
