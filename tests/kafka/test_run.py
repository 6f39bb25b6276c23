"""`theta run` and `theta status` as users type them."""

import json
import math
import socket

import pytest

from tests.recovery.scenario import get, totals_by_stream
from tests.support import Worker, free_port, produce, read_committed, theta, wait_until

FLIGHTS = ["--outcome=dep_time", "--one=NA", "--zero=*", "--time=time_hour", "--by=origin"]
# From the data set's own description.
CANCELLED_OF_ALL = {
    "all": (1261, 24951),
    "origin=EWR": (499, 9107),
    "origin=JFK": (393, 8421),
    "origin=LGA": (369, 7423),
}


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.fixture
def run(broker):
    def to_end(topic, *options, exit_code=0, env=None):
        env = {"THETA_BOOTSTRAP_SERVERS": broker, "THETA_LISTEN": ":0"} | (env or {})
        ended = theta("run", "-t", topic, "-e", *options, env=env)
        assert (ended.returncode, ended.stdout) == (exit_code, ""), ended.stderr
        assert "Traceback" not in ended.stderr
        return ended.stderr

    return to_end


@pytest.fixture
def latest(broker):
    def by_stream(topic):
        estimates = read_committed(broker, f"theta.{topic}.estimates")
        return {each.key().decode(): each.value() and strict(each.value()) for each in estimates}

    return by_stream


def test_the_flights_file_gives_its_published_counts(broker, new_topic, shared_data, latest):
    topic, flights = new_topic(6), shared_data("nyc-flights-2013-02.csv")
    assert theta("send", flights, "-b", broker, "-t", topic).returncode == 0
    expected = {stream: (n1, n - n1) for stream, (n1, n) in CANCELLED_OF_ALL.items()}
    lines = {
        'theta_observations_total{outcome="1"}': 1261,
        'theta_observations_total{outcome="0"}': 24951 - 1261,
    }
    for stream, counts in list(expected.items())[1:]:
        for outcome, count in zip("10", counts, strict=True):
            labels = f'origin="{stream[-3:]}",stream="{stream}",outcome="{outcome}"'
            lines[f"theta_stream_observations_total{{{labels}}}"] = count

    def exported():
        samples = (line.rpartition(" ") for line in get(f"{worker.url}/metrics")[1].splitlines())
        return {name: float(value) for name, _, value in samples if name in lines}

    with Worker("-b", broker, "-t", topic, *FLIGHTS) as worker:
        estimates = f"theta.{topic}.estimates"
        worker.wait_for_log("ready")
        wait_until(lambda: totals_by_stream(read_committed(broker, estimates)) == expected)
        wait_until(lambda: exported() == lines)
    everything = latest(topic)["all"]
    assert everything["theta"] == pytest.approx(0.0505390566, abs=1e-10)
    assert everything["log_likelihood"] == pytest.approx(-4992.68048, abs=1e-5)
    *shown, summary = map(
        strict, theta("status", "-b", broker, "-g", f"theta.{topic}", "--json").stdout.splitlines()
    )
    assert {each["stream"]: (each["n1"], each["n0"]) for each in shown} == expected
    assert summary["lag_records"] == 0
    assert summary["false_alerts_per_day"] == pytest.approx(4 / 365)
    assert "1,261" in theta("status", "-b", broker, "-g", f"theta.{topic}").stdout


def test_what_cannot_be_read_is_rejected_with_its_origin(broker, new_topic, run, latest):
    topic = new_topic()
    produce(broker, topic, [b"1", b"0", b"maybe", None, b'{"outcome": true}', b"{"], key=b"k")
    run(topic)
    assert (latest(topic)["all"]["n1"], latest(topic)["all"]["n0"]) == (2, 1)
    rejects = read_committed(broker, f"theta.{topic}.rejects")
    origin = {"topic": topic.encode(), "partition": b"0"}
    assert [(each.key(), each.value(), dict(each.headers())) for each in rejects] == [
        (b"k", b"maybe", origin | {"offset": b"2", "reason": b"unknown_outcome"}),
        (b"k", b"{", origin | {"offset": b"5", "reason": b"malformed_json"}),
    ]
    status = theta("status", "-b", broker, "-g", f"theta.{topic}", "--json")
    assert strict(status.stdout.splitlines()[-1])["skipped"] == {"tombstone": 1}


@pytest.mark.parametrize("mistake", ["--outcome=reslt", "--outcome=result --where=knd=test"])
def test_a_mistyped_field_costs_nothing(broker, new_topic, run, latest, mistake):
    topic = new_topic(2)
    produce(broker, topic, [b'{"result": 1, "kind": "test"}'] * 50)
    log = run(topic, *mistake.split(), exit_code=2)
    [message] = [line for line in log.splitlines() if line.startswith("theta: ")]
    assert "result" in message and "kind" in message
    for suffix in ("estimates", "rejects", "tallies", "state"):
        assert read_committed(broker, f"theta.{topic}.{suffix}") == []
    run(topic, "--outcome=result")
    assert latest(topic)["all"]["n1"] == 50


def test_a_running_worker_that_starts_to_reject_everything_says_so_once(broker, new_topic):
    topic = new_topic()
    produce(broker, topic, [b'{"outcome": 1}'] * 200)
    with Worker("-b", broker, "-t", topic) as worker:
        wait_until(lambda: read_committed(broker, f"theta.{topic}.estimates"))
        for sent in (200, 400, 600):
            produce(broker, topic, [b'{"renamed": 1}'] * 200)
            wait_until(lambda n=sent: len(read_committed(broker, f"theta.{topic}.rejects")) == n)
        [complaint] = [line for line in worker.log.splitlines() if " error " in line]
        assert "renamed" in complaint and worker.running


def test_a_flood_of_rejects_goes_out_in_several_transactions(broker, new_topic, run, latest):
    topic = new_topic()
    produce(broker, topic, [b"1", b"?"] * 70_000)
    run(topic)
    rejects = read_committed(broker, f"theta.{topic}.rejects")
    assert [int(dict(each.headers())["offset"]) for each in rejects] == list(range(1, 140_000, 2))
    # Each commit leaves a marker, which takes an offset.
    assert rejects[-1].offset() >= len(rejects)
    assert latest(topic)["all"]["n1"] == 70_000


def test_no_data_and_counts_past_32_bits_give_valid_json(broker, new_topic, run, latest):
    topic = new_topic()
    run(topic)
    empty = latest(topic)["all"]
    assert (empty["n1"], empty["n0"], empty["theta"], empty["log_likelihood"]) == (0, 0, None, 0)
    records = [{"lab": "ones", "p": 2**33}, {"lab": "zeros", "p": 0}]
    produce(broker, topic, [json.dumps(each | {"n": 2**33}) for each in records])
    # Settings are not frozen while nothing has been read.
    run(topic, env={"THETA_POSITIVES": "p", "THETA_TOTAL": "n", "THETA_BY": "lab"})
    figures = {
        name: (each["theta"], each["log_likelihood"]) for name, each in latest(topic).items()
    }
    assert figures == {
        "all": (0.5, pytest.approx(2**34 * math.log(0.5))),
        "lab=ones": (1, 0),
        "lab=zeros": (0, 0),
    }


def test_windows_and_intervals_may_change_between_starts(broker, new_topic, run, latest):
    topic = new_topic()
    produce(broker, topic, [b"1"] * 81 + [b"0"] * 182)
    run(topic)
    run(topic, "--window=1h", "--window=7d", "--interval=clopper-pearson", "--season=1d")
    estimate = latest(topic)["all"]
    # Newcombe (1998).
    assert estimate["interval"] == pytest.approx([0.2527, 0.3676], abs=5e-5)
    windows = {name: (each["n1"], each["partial"]) for name, each in estimate["windows"].items()}
    assert windows == {"1h": (81, False), "7d": (0, True)}


def test_streams_past_the_limit_meet_in_one_overflow_stream(broker, new_topic, run, latest):
    topic = new_topic()
    produce(broker, topic, [json.dumps({"id": n, "outcome": 1}) for n in range(200)])
    assert "more streams than --max-streams 20" in run(topic, "--by=id", "--max-streams=20")
    counts = {name: each["n1"] for name, each in latest(topic).items()}
    assert (counts.pop("all"), counts.pop("overflow"), list(counts.values())) == (
        200,
        180,
        [1] * 20,
    )


def test_a_forgotten_stream_gets_a_tombstone(broker, new_topic, run, latest):
    topic, options = new_topic(), ("--by=id", "--time=day", "--forget-after=30d")
    for name, day in (("old", "2020-01-01"), ("new", "2020-06-01")):
        produce(broker, topic, [json.dumps({"id": name, "day": day, "outcome": 1})])
        run(topic, *options)
    counts = {name: each and each["n1"] for name, each in latest(topic).items()}
    assert counts == {"all": 2, "id=old": None, "id=new": 1}


def test_alerts_and_tombstones_that_fill_many_batches(broker, new_topic, run, latest):
    def send(day, positives_by_id):
        records = [{"id": i, "day": day, "p": p, "n": 100} for i, p in positives_by_id.items()]
        produce(broker, topic, [json.dumps(each) for each in records])
        run(topic, "--by=id", "--time=day", "--positives=p", "--total=n", *watch_settings)

    topic, watch_settings = new_topic(), ("--above=0.5", "--forget-after=30d")
    high, low = ([f"{kind}{number:0200}" for number in range(12_000)] for kind in "hl")
    send("2020-01-01", dict.fromkeys(high, 90) | dict.fromkeys(low, 0))
    alerts = read_committed(broker, f"theta.{topic}.alerts")
    assert all(each.key().decode() == strict(each.value())["stream"] for each in alerts)
    assert sorted(each.key().decode() for each in alerts) == [f"id={each}" for each in high]
    # Those that are firing are kept.
    send("2020-06-01", {"new": 0})
    forgotten = [name for name, estimate in latest(topic).items() if estimate is None]
    assert sorted(forgotten) == [f"id={each}" for each in low]


def test_a_missing_topic_a_busy_port_or_no_broker_is_one_line(broker, new_topic, run):
    [line] = run("no-such-topic", exit_code=2).splitlines()
    assert "topic no-such-topic does not exist" in line
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        [line] = run(new_topic(), f"--listen=127.0.0.1:{port}", exit_code=2).splitlines()
    assert str(port) in line
    nobody = f"127.0.0.1:{free_port()}"
    [line] = run("any", "-b", nobody, exit_code=1).splitlines()
    assert nobody in line
