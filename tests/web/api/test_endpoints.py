import threading
import time
from dataclasses import replace

import pytest
from scipy.stats import binomtest

from tests.support import wait_until
from tests.web.clients import ask, get
from tests.web.group import Group, incident, with_different_windows
from worker.config.input_settings import InputSettings
from worker.config.watch_settings import Window
from worker.web.api import answer_cache, endpoints


def names(page):
    return [stream["stream"] for stream in page["streams"]]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, ["all", "r=east", "r=North", "r=south"]),
        ({"sort": "name", "order": "desc"}, ["r=south", "r=North", "r=east", "all"]),
        ({"sort": "theta"}, ["r=south", "all", "r=east", "r=North"]),
        ({"sort": "n", "order": "asc", "limit": 2}, ["r=east", "r=North"]),
        ({"q": "TH no"}, ["r=North"]),
        ({"q": "nowhere"}, []),
        ({"offset": 99}, []),
    ],
)
def test_streams_are_sorted_and_searched(served, regions, query, expected):
    assert names(ask(served(regions), "streams", **query)) == expected


def test_the_stream_that_shifted_last_comes_first(served, regions):
    page = ask(served(regions.shift("r=y").shift("r=z")), "streams", q="r=")
    assert names(page)[:3] == ["r=z", "r=y", "r=east"]
    assert page["streams"][0]["last_shift"]["direction"] == "up"


def test_an_empty_window_sorts_last_either_way(served):
    group = Group().count({"k=old": (1, 1)}).count({"k=new": (1, 1)}, step_ms=10**8)
    url = served(group)
    for order in ("asc", "desc"):
        assert names(ask(url, "streams", sort="theta", order=order))[-1] == "k=old"


@pytest.mark.parametrize("sort", ["shift", "name", "theta", "n"])
def test_following_next_offset_gives_each_stream_once(served, sort):
    counts = {f"k={index}": (index % 3, 2) for index in range(40)}
    url, seen, offset = served(Group(3).count(counts)), [], 0
    while offset is not None:
        page = ask(url, "streams", sort=sort, limit=7, offset=offset)
        seen, offset = seen + names(page), page["next_offset"]
    assert sorted(seen) == sorted(["all", *counts])


def test_new_and_forgotten_streams_show_in_a_repeated_search(served):
    group = Group(1, forget_after_ms=60_000).count({"k=b": (1, 1)})
    url = served(group)
    assert names(ask(url, "streams", q="k=")) == ["k=b"]
    group.count({"k=a": (2, 1)})
    wait_until(lambda: names(ask(url, "streams", q="k=")) == ["k=a", "k=b"])
    group.count({"k=c": (3, 1)}, step_ms=600_000)
    wait_until(lambda: names(ask(url, "streams", q="k=")) == ["k=c"])
    assert ask(url, "stream", name="k=c")["n1"] == 3


def test_names_that_differ_only_in_case_are_different_streams(served):
    url = served(Group().count({"k=a": (1, 0), "k=A": (2, 0)}))
    assert [ask(url, "stream", name=name)["n1"] for name in ("k=a", "k=A")] == [1, 2]
    assert get(f"{url}/api/stream?name=K=a")[0] == 404


def test_a_stream_has_its_history_likelihood_and_answers(served):
    group = Group(windows=(Window("1m", 60_000), Window("1h", 3_600_000)))
    url = served(group.count({"k=a": (12, 88)}, steps=100, step_ms=1000))
    stream = ask(url, "stream", name="k=a", among=10, cases=50, data="1,0")
    assert (sum(stream["history"]["n1"]), set(stream["history"]["theta"])) == (720, {0.12})
    assert sum(ask(url, "stream", name="k=a", window="1h")["history"]["n1"]) == 1200
    assert stream["answers"]["at_least_one"] == pytest.approx(0.72149902)
    assert stream["answers"]["expected_recruits"] == 417
    curve = stream["likelihood"]
    expected = [(t / 0.12) ** 720 * ((1 - t) / 0.88) ** 5280 for t in curve["theta"]]
    assert curve["relative"] == pytest.approx(expected, abs=1e-4)


def test_periods_are_joined_for_a_rare_outcome_and_lose_no_count(served):
    counts = [(step % 10 == 0, 1000) for step in range(60)]
    group = Group(windows=(Window("1m", 60_000),)).count({"k=a": counts}, 60, step_ms=1000)
    history = ask(served(group), "stream")["history"]
    assert 10 <= len(history["n1"]) <= 11
    assert (sum(history["n1"]), sum(history["n0"])) == (6, 60_000)


@pytest.mark.parametrize("counts", [None, (0, 5), (5, 0), (2**40, 2**41)])
def test_no_data_and_extreme_counts_give_answers(served, counts):
    group = Group().count({"k=a": counts}) if counts else Group()
    stream = ask(served(group), "stream")
    assert (stream["n1"], stream["n0"]) == (counts or (0, 0))
    assert (stream["answers"] is None) == (counts is None)


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ("streams?limit=501", "limit must be a whole number from 1 to 500"),
        ("streams?offset=-1", "offset must be"),
        ("streams?sort=size", "sort must be one of shift, name, theta, n"),
        ("streams?window=2h", "window must be one of 1h"),
        ("streams?search=x", "'search' is not a parameter here"),
        ("streams?grouping=r", "there is no grouping to choose"),
        ("incidents?only=ended", "only must be one of open"),
        ("stream?among=1e3", "among must be"),
        ("stream?data=1,2", "data must be 0s and 1s"),
        ("events?stream_=x", "'stream_' is not a parameter here"),
    ],
)
def test_a_wrong_parameter_is_named(served, regions, query, complaint):
    status, _, text = get(f"{served(regions)}/api/{query}")
    assert (status, complaint in text) == (400, True)


def test_alerts_come_newest_first_and_by_stream(served):
    url = served(Group().shift("k=a").shift("k=b"))
    times = [alert["time"] for alert in ask(url, "alerts")["alerts"]]
    assert len(times) > 2
    assert times == sorted(times, key=lambda time: time.removesuffix("Z"), reverse=True)
    [alert] = ask(url, "alerts", stream="k=a")["alerts"]
    assert (alert["direction"], alert["before"]["theta"]) == ("up", 0.1)


def test_a_first_request_waits_for_the_other_shards(served, regions):
    worker_status = regions.worker_status
    other, worker_status.owned = worker_status.owned[1], {0: worker_status.owned[0]}

    def follow_when_wanted():
        wait_until(lambda: worker_status.wanted_at_s > 0)
        worker_status.mirrored = {1: other}

    threading.Thread(target=follow_when_wanted).start()
    page = ask(served(regions), "streams")
    assert (page["total"], page["complete"]) == (4, True)


def test_followed_shards_come_to_trail_while_their_follower_rests(served, regions, monkeypatch):
    monkeypatch.setattr(endpoints, "TRAILING_AFTER_MS", 2000)
    worker_status, url = regions.worker_status, served(regions)
    worker_status.mirrored, worker_status.owned = (
        {1: worker_status.owned[1]},
        {0: worker_status.owned[0]},
    )
    worker_status.mirrored_as_of_ms = time.time_ns() // 1_000_000 + 60_000
    assert not ask(url, "status")["trailing"]
    worker_status.mirrored_as_of_ms = time.time_ns() // 1_000_000
    wait_until(lambda: ask(url, "status")["trailing"], 30)


def test_missing_shards_are_owned_up_to(served, regions, monkeypatch):
    monkeypatch.setattr(answer_cache, "FIRST_WAIT_S", 0)
    regions.worker_status.owned = {}
    page = ask(served(regions), "streams")
    assert (page["complete"], page["shards"]) == (False, {"owned": 0, "present": 0, "total": 2})


def test_many_clients_share_one_answer(served):
    group, asked = Group(1), []
    view = group.worker_status.owned[0]
    counted = replace(view, history=lambda *rows: asked.append(rows) or view.history(*rows))
    group.worker_status.owned = {0: counted}
    url = served(group)
    for _ in range(20):
        assert names(ask(url, "streams")) == ["all"]
    assert len(asked) == 1


def test_answers_that_are_costly_are_refreshed_less_often(served, regions, monkeypatch):
    url = served(regions)
    assert ask(url, "status")["refresh_s"] == 1
    monkeypatch.setattr(answer_cache, "CORE_SHARE", 1e-9)
    assert ask(url, "stream")["n1"] == 32
    regions.count({"r=east": (1, 0)})
    wait_until(lambda: ask(url, "stream")["n1"] == 33)
    regions.count({"r=east": (1, 0)})
    assert ask(url, "status")["refresh_s"] == answer_cache.LONGEST_KEEP_S
    assert ask(url, "stream")["n1"] == 33


def test_every_interval_and_the_likelihood_allow_for_dependence(served):
    stream = ask(served(Group().count({"k=a": (200, 800)}).with_noise(dispersion=10)), "stream")
    wilson = binomtest(20, 100).proportion_ci(method="wilson")
    curve, [period] = stream["likelihood"], stream["history"]["interval"]
    for interval in (stream["interval"], period, curve["interval"]):
        assert interval == pytest.approx(tuple(wilson))
    expected = [(t / 0.2) ** 20 * ((1 - t) / 0.8) ** 80 for t in curve["theta"]]
    assert curve["relative"] == pytest.approx(expected, abs=1e-4)
    chance = binomtest(20, 100).proportion_ci(0.999, method="wilson")
    assert stream["trend"]["chance"] == pytest.approx(tuple(chance))


def test_a_list_of_alerts_says_how_many_of_its_streams_are_learning(served, regions):
    url = served(regions.with_noise(learning={"r=east", "r=south"}))
    queries = [{}, {"stream": "r=east"}, {"stream": "all"}, {"stream": "r=unknown"}]
    assert [ask(url, "alerts", **query)["learning"] for query in queries] == [2, 1, 0, 0]


def test_shards_may_have_different_windows(served):
    url = served(with_different_windows())
    for sort in ("theta", "n"):
        assert names(ask(url, "streams", sort=sort, order="asc", window="1d")) == ["all", "k=a"]
    assert ask(url, "stream", name="k=a", window="1d")["window"] == "1h"
    for name in ("all", "k=a"):
        stream = ask(url, "stream", name=name, window="1h")
        assert (stream["window"], sum(stream["history"]["n0"])) == ("1h", 3)


def test_incidents_need_no_shards(served, regions):
    status, url = regions.worker_status, served(regions)
    status.owned, status.incidents = {}, (incident("r=a"), incident("r=b", "resolved"))
    for query, ids in [({}, "ab"), ({"only": "open"}, "a"), ({"only": "open", "first": "b"}, "ba")]:
        page = ask(url, "incidents", **query)
        assert [each["id"] for each in page["incidents"]] == list(ids)
        assert (page["total"], page["open"], page["complete"]) == (2, 1, True)
    assert page["incidents"][1]["cause"]["after"] == {"n1": 400, "n0": 100, "theta": 0.8}
    assert status.wanted_at_s < 0


def test_each_stream_is_in_one_grouping_and_so_is_its_overflow(served):
    group = Group(read=InputSettings(by=("a", "b"), each=(("a",),)))
    group.count(dict.fromkeys(["a=1,b=2", "a=1", "overflow", "overflow:a"], (1, 1)))
    url = served(group)
    assert names(ask(url, "streams", grouping="a+b")) == ["a=1,b=2", "overflow"]
    assert names(ask(url, "streams", grouping="a")) == ["a=1", "overflow:a"]
