from contextlib import ExitStack
from itertools import takewhile

from tests.support import wait_until
from tests.web.clients import get, listening
from tests.web.group import Group
from worker.web.api.events import MAX_CLIENTS


def next_round(events):
    return list(takewhile(lambda event: event["event"] != "status", events))


def test_events_bring_each_new_alert_once_and_resume_after_the_last(served):
    group = Group().shift("k=before")
    url = served(group)
    with listening(url, "alert") as events:
        assert next_round(events) == []
        group.shift("k=a")
        live = wait_until(lambda: next_round(events)) + next_round(events)
    streams = [event["data"]["stream"] for event in live]
    assert (streams.count("k=a"), streams.count("k=before")) == (1, 0)
    group.shift("k=missed")
    with listening(url, "alert", {"Last-Event-ID": live[-1]["id"]}) as events:
        resumed = next_round(events)
    assert [event["data"]["stream"] for event in resumed].count("k=missed") == 1
    assert live[-1]["id"] not in [event["id"] for event in resumed]
    assert "k=before" not in [event["data"]["stream"] for event in resumed]


def test_a_plain_event_stream_starts_with_the_streams_and_the_status(served, regions):
    with listening(served(regions)) as events:
        streams, status = next(events), next(events)
    assert (streams["event"], streams["data"]["total"]) == ("streams", 4)
    assert (status["event"], status["data"]["observations"]) == ("status", 52)


def test_a_watched_answer_is_sent_again_only_when_it_changes(served, regions):
    with listening(served(regions), "stream=name%3Dr%253Deast") as events:
        assert [event["data"]["n1"] for event in next_round(events)] == [1]
        assert next_round(events) == []
        regions.count({"r=east": (4, 0)})
        [event] = wait_until(lambda: next_round(events))
        assert event["data"]["n1"] == 5


def test_every_stream_up_to_the_limit_is_served_and_one_that_closes_makes_room(served, regions):
    url = served(regions)
    with ExitStack() as stack:
        clients = [stack.enter_context(listening(url, "stream=")) for _ in range(MAX_CLIENTS)]
        assert {next_round(events)[0]["data"]["n1"] for events in clients} == {32}
        assert get(f"{url}/api/events")[0] == 503
        regions.count({"r=east": (1, 0)})
        for events in clients:
            changed = next(event for event in events if event["event"] == "stream")
            assert changed["data"]["n1"] == 33
    wait_until(lambda: get(f"{url}/api/events", method="HEAD")[0] == 200)
