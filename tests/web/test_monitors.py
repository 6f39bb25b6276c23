"""Several monitors behind one server."""

import json
import subprocess

import pytest

from tests.web.clients import ask, get, listening, scrape
from tests.web.group import Group
from worker.web.server import serve


@pytest.fixture
def two():
    first = Group().count({"k=a": (1, 9)}).worker_status
    second = Group().count({"monitor=b": (5, 5)}).worker_status
    first.monitor, second.monitor, second.group = "first", "second", "h"
    with serve([first, second], "127.0.0.1", 0) as url:
        yield url, first, second


def test_every_path_of_the_api_takes_a_monitor_and_the_first_is_the_default(two):
    url = two[0]
    assert [each["name"] for each in ask(url, "monitors")["monitors"]] == ["first", "second"]
    assert (ask(url, "stream")["n1"], ask(url, "stream", monitor="second")["n1"]) == (1, 5)
    assert ask(url, "status", monitor="second")["group"] == "h"
    with listening(url, "monitor=second") as events:
        assert next(each for each in events if each["event"] == "status")["data"]["group"] == "h"
    for path in ("api/streams", "api/events", "readyz"):
        status, _, text = get(f"{url}/{path}?monitor=third")
        assert (status, json.loads(text)["error"]) == (404, "monitor must be one of first, second")


def test_every_series_of_a_monitor_has_its_name(two, program):
    samples = scrape(two[0])
    for name, series in samples.items():
        if name.startswith("theta_") and series:
            assert {labels["monitor"] for labels, _ in series} == {"first", "second"}, name
    own = {"monitor": "second", "by_monitor": "b", "stream": "monitor=b"}
    assert (own, 0.5) in samples["theta_stream_estimate"]
    check = [program("promtool"), "check", "metrics"]
    subprocess.run(check, input=get(f"{two[0]}/metrics")[2], encoding="utf-8", check=True)


def test_readiness_waits_for_a_monitor_that_starts_but_not_for_one_that_has_failed(two):
    url, first, second = two
    second.count.phase = "joining"
    assert get(f"{url}/readyz")[::2] == (503, "second: the count stage is joining\n")
    second.has_failed, second.count.alive_at_s = True, -1000
    assert (get(f"{url}/readyz")[0], get(f"{url}/healthz")[0]) == (200, 200)
    assert get(f"{url}/readyz?monitor=second")[0] == 503
    samples = scrape(url)
    assert samples["theta_ready"] == [({"monitor": "first"}, 1), ({"monitor": "second"}, 0)]
    assert samples["theta_estimate"] == [({"monitor": "first"}, 0.1)]
    first.has_failed = True
    assert get(f"{url}/readyz")[0] == 503
