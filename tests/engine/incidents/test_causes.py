"""Which alerts are one incident, what its cause is, and which are none."""

import json

import numpy as np
import pytest

from bench.incidents import causes, payments, quiet
from tests.engine.incidents.feeds import HOUR_MS, ends, records_of, sites, steady
from tests.support import theta
from worker.config.time.durations import DAY_MS, YEAR_MS
from worker.config.watch_settings import WatchSettings
from worker.engine.incidents.records import latest


@pytest.mark.parametrize(
    ("choose", "least"), [(causes.one_value, 5), (causes.a_pair, 5), (causes.two_values, 4)]
)
def test_faults_in_payments_are_named(choose, least):
    runs = [causes.trial(seed, payments.BY_MINUTE, choose) for seed in range(6)]
    assert sum(each.resolves_after(payments.BY_MINUTE) for each in runs) >= least


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(8, id="the second fault first shows in siblings of the first"),
        pytest.param(22, id="an issuer first shows in its country"),
        pytest.param(40, id="two of three providers are not all"),
        pytest.param(43, id="a small issuer stands out beside a provider"),
    ],
)
def test_two_faults_at_once_are_told_apart(seed):
    assert causes.trial(seed, payments.BY_MINUTE, causes.two_values).is_right


def test_a_fault_in_half_of_the_traffic_is_not_one_of_all():
    thetas = steady(660, 2, 0.02)
    thetas[600:, 0] = 0.5
    for seed in range(20):
        [incident] = latest(records_of(sites(thetas, 5, seed=seed)))
        assert incident.cause.stream == "site=0"


def test_with_only_by_the_cause_is_the_common_label():
    names = [f"issuer={issuer},psp={psp}" for issuer in "ABCDEF" for psp in "xyz"]
    thetas = steady(600, 18)
    thetas[300:400, 3:6] = 0.6
    records = records_of(sites(thetas, names=names))
    assert ends(records) == [("resolved", "issuer=B")]
    assert set(records[-1].streams) == {"all", *names[3:6]}


def test_unrelated_faults_are_separate_and_share_the_excess():
    thetas = steady(900)
    thetas[300:500, 1], thetas[300:700, 6] = 0.65, 0.25
    records = records_of(sites(thetas, 400))
    assert ends(records) == [("resolved", "site=1"), ("resolved", "site=6")]
    shares = {each.cause.stream: each.cause.share_of_excess for each in latest(records)}
    assert shares == pytest.approx({"site=1": 0.75, "site=6": 0.25}, abs=0.08)


def test_a_changing_mix_opens_none_but_a_bad_newcomer_does():
    thetas, sizes = steady(120, 3), np.tile([800, 200, 0], (120, 1))
    thetas[:, 1] = 0.2
    sizes[60:, 1] = 700
    alerts, records = causes.run([sites(thetas, sizes, DAY_MS)])
    assert [each.stream for each in alerts] == ["all"] and not records

    thetas[:, 2], sizes[:, 1], sizes[60:, 2] = 0.5, 200, 200
    assert records_of(sites(thetas, sizes, DAY_MS))[0].direction == "up"


def test_thousands_of_streams_at_once_are_one_incident():
    thetas = steady(60, 5000)
    thetas[40:] = 0.7
    [incident] = latest(records_of(sites(thetas, 30), above=0.15))
    assert incident.cause.stream == "all" and 4900 < incident.stream_count <= 5001
    assert len(incident.streams) == 50


def test_an_open_incident_is_updated_as_its_streams_multiply():
    thetas = steady(100, 1000)
    thetas[60:] = 0.4
    records = records_of(sites(thetas, 5))
    assert ends(records) == [("updated", "all")]
    assert records[0].stream_count < 150 and records[-1].stream_count > 1000 / 3


def test_many_separate_faults_give_few_incidents_and_hide_no_great_one():
    thetas, sizes = steady(300, 400), np.full((300, 400), 100)
    thetas[:, :40], thetas[200:, -1], sizes[:, -1] = 0.6, 0.9, 2000
    found = [each.cause.stream for each in latest(records_of(sites(thetas, sizes), above=0.3))]
    assert "site=399" in found and len(found) <= 12


def test_the_budget_holds_where_streams_alert_often_and_can_be_changed():
    feed = sites(steady(600, 300), 200, HOUR_MS)
    loose = {"false_alarm_every_ms": DAY_MS, "min_shift": 0.0, "dispersion": 1.0}
    alerts, records = causes.run([feed], WatchSettings(**loose))
    assert len(alerts) > 100 and len(latest(records)) <= 2
    assert len(latest(records_of(feed, **loose, false_incident_every_ms=10_000))) > 20
    assert not records_of(feed, **loose, false_incident_every_ms=100 * YEAR_MS)


def test_a_quiet_week_of_payments_has_no_incident():
    assert quiet.trial(500, 2000, 1, 50_000)[1] == 0


def incidents_of(*arguments):
    printed = map(json.loads, theta("analyze", *arguments, "--json").stdout.splitlines())
    return list({each["id"]: each for each in printed if each["type"] == "incident"}.values())


def test_the_blizzard_is_one_incident_of_all(shared_data):
    options = "--outcome=dep_time", "--one=NA", "--zero=*", "--time=time_hour"
    found = incidents_of(shared_data("nyc-flights-2013-02.csv"), *options, "--each=origin,carrier")
    [blizzard] = [each for each in found if "2013-02-07" < each["onset"] < "2013-02-11"]
    assert (blizzard["cause"]["stream"], blizzard["state"]) == ("all", "resolved")
    assert {"origin=EWR", "origin=JFK", "origin=LGA"} < set(blizzard["streams"])


def test_a_file_without_times_has_incidents_by_row(tmp_path):
    random, labs = np.random.default_rng(1), np.arange(9000) % 3
    is_bad = (labs == 1) & (np.arange(9000) // 3000 == 1)
    results = random.random(9000) < np.where(is_bad, 0.6, 0.05)
    lines = (f"{'xyz'[lab]},{int(result)}\n" for lab, result in zip(labs, results, strict=True))
    (tmp_path / "tests.csv").write_text("lab,result\n" + "".join(lines))
    [incident] = incidents_of(tmp_path / "tests.csv", "--outcome=result", "--by=lab")
    assert (incident["cause"]["stream"], incident["state"]) == ("lab=y", "resolved")
    assert abs(incident["onset_row"] - 3000) < 60 and 6000 < incident["row"] < 8000
