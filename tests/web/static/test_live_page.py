"""Real Chromium, looking at a real worker."""

import pytest
from playwright.sync_api import expect

from tests.recovery.proxy import Proxy
from tests.web.live import Topic, ready

pytestmark = pytest.mark.xdist_group("live-page")

HOSTILE = "<script>alert(1)</script><img src onerror=alert(2)>"


@pytest.fixture(scope="module")
def proxy(broker):
    with Proxy(broker) as started:
        yield started


@pytest.fixture(scope="module")
def live(browser, broker, proxy, new_topic):
    topic = Topic(broker, new_topic(2))
    topic.send([f"site-{index:05}" for index in range(10_000)], from_s=90)
    topic.send_steady("north")
    topic.send_steady(HOSTILE)
    with Topic(proxy.servers, topic.name).worker() as worker:
        yield topic, ready(worker).url


def test_a_shift_appears_without_a_reload(live, page):
    topic, url = live
    page.goto(f"{url}/#name=region%3Dnorth")
    expect(page.locator("#basis")).to_have_text("240 of 2,400 in the last 5m")
    expect(page.locator("#badges")).not_to_contain_text("shifted")
    topic.send_shifted("north")
    expect(page.locator("#alerts li", has_text="region=north")).to_contain_text("up: θ from 0.1")
    expect(page.locator("#badges")).to_contain_text("shifted up")
    expect(page.locator("#rows tr", has_text="region=north")).to_contain_text("▲")
    expect(page.locator("#basis")).to_have_text("960 of 3,600 in the last 5m")
    # The 10,000 sites sent only ones.
    expect(page.locator("#incidents")).to_contain_text("all went from 100% to")
    expect(page.locator("#state")).to_contain_text("Live")
    assert page.requested.count(f"{url}/") == 1
    assert all(address.startswith(url) for address in page.requested)


def test_ten_thousand_streams_are_searched_a_page_at_a_time(live, page):
    page.goto(live[1])
    expect(page.locator("#range")).to_have_text("1–25 of 10,003")
    page.locator("#search").press_sequentially("SITE-042", delay=30)
    expect(page.locator("#range")).to_have_text("1–25 of 100")
    page.get_by_role("button", name="Next page").click()
    expect(page.locator("#rows .name").first).to_have_text("region=site-04225")
    page.get_by_role("button", name="Stream", exact=True).click()
    page.get_by_role("button", name="Stream").first.click()
    expect(page.locator("#rows .name").first).to_have_text("region=site-04299")
    page.locator("#rows tr").first.click()
    expect(page.locator("#name")).to_have_text("region=site-04299")
    # What keeps it smooth: the browser holds one page, and typing opens no stream for each key.
    expect(page.locator("#rows tr")).to_have_count(25)
    assert sum("api/events" in address for address in page.requested) < len("SITE-042")


def test_a_name_that_looks_like_markup_is_text(live, page):
    topic, url = live
    page.goto(f"{url}/#q=script")
    topic.send_shifted(HOSTILE)
    name = f'region="{HOSTILE}"'
    expect(page.locator("#rows .name")).to_have_text([name])
    page.locator("#alerts li").get_by_text(name).click()
    expect(page.locator("#name")).to_have_text(name)
    expect(page.locator("main script, main img")).to_have_count(0)


def test_while_kafka_is_away_the_figures_stay_and_the_cause_is_named(live, proxy, page):
    def hang_up(request):
        raise ConnectionResetError

    page.goto(f"{live[1]}/#q=site-&offset=50&name=region%3Dsite-00007")
    expect(page.locator("#range")).to_have_text("51–75 of 10,000")
    passing, proxy.judge = proxy.judge, hang_up
    try:
        expect(page.locator("#notice")).to_contain_text("not getting figures from Kafka")
        expect(page.locator("#vitals")).to_contain_text("Streams–")
        expect(page.locator("main")).to_have_css("opacity", "0.5")
        expect(page.locator("#range")).to_have_text("51–75 of 10,000")
        expect(page.locator("#spans")).to_contain_text("All time1")
    finally:
        proxy.judge = passing
    expect(page.locator("main")).to_have_css("opacity", "1")
    expect(page.locator("#range")).to_have_text("51–75 of 10,000")
