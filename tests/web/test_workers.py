"""What real workers serve, across a rebalance and a restart."""

import socket
import sys
from urllib.parse import urlsplit

from tests.support import read_committed, wait_until
from tests.web.clients import ask, scrape
from tests.web.live import Topic, ready

REGIONS = [f"r{index}" for index in range(40)]


def served_counts(worker):
    streams = ask(worker.url, "streams")["streams"]
    return {stream["stream"]: (stream["n1"], stream["n0"]) for stream in streams}


def exported_ones(worker):
    samples = scrape(worker.url).get("theta_stream_observations_total", [])
    return {labels["region"]: value for labels, value in samples if labels["outcome"] == "1"}


def test_two_workers_each_show_all_streams_and_export_their_own(broker, new_topic):
    topic = Topic(broker, new_topic(2))
    with topic.worker() as first, topic.worker() as second:
        workers = ready(first), ready(second)
        wait_until(lambda: all(ask(w.url, "status")["shards"]["owned"] == 2 for w in workers))
        for sent in (1, 2):
            topic.send(REGIONS, ones=1, zeros=2)
            expected = {f"region={region}": (sent, 2 * sent) for region in REGIONS}
            expected["all"] = (40 * sent, 80 * sent)
            wait_until(lambda expected=expected: all(served_counts(w) == expected for w in workers))
        one, other = map(exported_ones, workers)
        assert one and other and not one.keys() & other.keys()
        assert one | other == dict.fromkeys(REGIONS, 2)


def test_a_worker_with_a_backlog_lets_other_shards_trail_then_catches_up(
    broker, new_topic, tmp_path
):
    topic, backlog = Topic(broker, new_topic(2)), tmp_path / "backlog"
    changes = (
        "import os, worker.shards.worker_status as b",
        "from worker.kafka.stages.estimate import mirror as m, owned_shard as o",
        f"b.WorkerStatus.has_backlog = property(lambda _: os.path.exists({str(backlog)!r}))",
        "m._BACKLOG_CORE_SHARE, o._FEWEST_REPLAY_ROWS = 1e-9, 3000",
        "import worker.__main__",
    )
    program, sent = [sys.executable, "-c", "; ".join(changes)], []

    def first_tallies():
        tallies = read_committed(broker, f"theta.{topic.name}.tallies")
        return {each.partition(): each.offset() for each in reversed(tallies)}

    def send_until_trimmed_past(offset):
        sent.append(topic.send(REGIONS))
        return min(first_tallies().values(), default=0) > offset

    backlog.touch()
    with topic.worker(program=program) as first, topic.worker(program=program) as second:
        workers = ready(first), ready(second)
        wait_until(lambda: all(ask(w.url, "status")["shards"]["owned"] == 2 for w in workers))
        wait_until(lambda: ask(first.url, "status")["complete"])
        assert ask(first.url, "status")["trailing"]
        unread = max(first_tallies().values(), default=0)
        wait_until(lambda: send_until_trimmed_past(unread + 10))
        expected = {f"region={region}": (len(sent), 0) for region in REGIONS}
        expected["all"] = (40 * len(sent), 0)
        assert served_counts(first).keys() != expected.keys()
        backlog.unlink()
        wait_until(lambda: served_counts(first) == expected)
        wait_until(lambda: not ask(first.url, "status")["trailing"])
        assert "cannot follow" not in first.log


def test_history_and_alerts_survive_a_restart_and_a_stuck_client_stops_nothing(broker, new_topic):
    topic = Topic(broker, new_topic())
    topic.send_steady("north")
    topic.send([f"{'x' * 900}{index}" for index in range(500)], from_s=50)
    with topic.worker() as worker:
        address = urlsplit(ready(worker).url)
        wait_until(lambda: ask(worker.url, "status")["streams"] == 502)
        with socket.create_connection((address.hostname, address.port)) as stuck:
            stuck.sendall(
                b"GET /api/events?streams=limit%3D500 HTTP/1.1\r\nHost: localhost\r\n\r\n"
            )
            assert stuck.recv(12) == b"HTTP/1.1 200"
            topic.send_shifted("north")
            wait_until(lambda: ask(worker.url, "stream", name="region=north")["n1"] == 960)
            alerts = wait_until(lambda: ask(worker.url, "alerts", stream="region=north")["alerts"])
            assert worker.stop() == 0
    with topic.worker() as worker:
        assert wait_until(lambda: exported_ones(ready(worker)))["north"] == 960
        history = ask(worker.url, "stream", name="region=north")["history"]
        assert (history["theta"][0], sum(history["n1"]), sum(history["n0"])) == (0.1, 960, 2640)
        assert 0.6 in history["theta"]
        assert [shift["direction"] for shift in history["shifts"]] == ["up"]
        assert ask(worker.url, "alerts", stream="region=north")["alerts"] == alerts
