import math
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from tests.notify.incidents import incident
from tests.web.clients import get, scrape
from tests.web.group import Group
from worker.config.input_settings import InputSettings
from worker.config.time.durations import DAY_MS
from worker.engine import revisions
from worker.engine.stream_names import stream_name
from worker.engine.tallies import NEVER_MS
from worker.web.metrics import selection
from worker.web.metrics.labels import label_names

AWKWARD_FIELDS = ["a.b", "a_b", "outcome", "job", "9", "__name__", "größe"]
AWKWARD_LABELS = [None, "null", '"null"', "", '""', 'a"\\\n{}', "é"]


def exported(samples, name="theta_stream_estimate"):
    return {labels["stream"] for labels, _ in samples.get(name, [])}


def awkward_group():
    names = [stream_name(AWKWARD_FIELDS, [label] * 7) for label in AWKWARD_LABELS]
    group = Group(above=0.3, sensitivity=0.9, specificity=0.99)
    return group.count(dict.fromkeys(names, (1, 2)))


def test_the_figures_of_all_and_of_a_stream(served):
    group = Group().count({"region=north": (23, 27)})
    samples = scrape(served(group))
    wilson = binomtest(23, 50).proportion_ci(method="wilson")
    north = {"region": "north", "stream": "region=north"}
    for prefix, own in (("theta", {}), ("theta_stream", north)):
        expected = {
            "observations_total": [({"outcome": "1"}, 23), ({"outcome": "0"}, 27)],
            "estimate": [({}, 0.46)],
            "log_likelihood": [({}, 23 * math.log(0.46) + 27 * math.log(0.54))],
            "estimate_lower": [({}, wilson.low)],
            "window_estimate": [({"window": "1h"}, 0.46)],
            "window_estimate_upper": [({"window": "1h"}, wilson.high)],
            "last_shift_timestamp_seconds": [({"direction": "up"}, 0), ({"direction": "down"}, 0)],
            "last_observation_timestamp_seconds": [({}, group.clock_ms / 1000)],
        }
        for family, series in expected.items():
            assert samples[f"{prefix}_{family}"] == [
                (own | labels, pytest.approx(value, rel=1e-12)) for labels, value in series
            ]


def test_with_no_data_there_are_counts_but_no_estimate(served):
    samples = scrape(served(Group()))
    assert [value for _, value in samples["theta_observations_total"]] == [0, 0]
    assert not {"theta_estimate", "theta_estimate_upper", "theta_event_time_seconds"} & {*samples}


def test_a_shard_that_is_only_followed_exports_nothing(served):
    group = Group().count({"k=a": (1, 1), "k=b": (1, 1)})
    url = served(group)
    assert exported(scrape(url)) == {"k=a", "k=b"}
    group.worker_status.mirrored, group.worker_status.owned = (
        {0: group.worker_status.owned[0]},
        {1: group.worker_status.owned[1]},
    )
    assert exported(scrape(url)) == {"k=a"}
    assert "theta_estimate" not in scrape(url)


def test_fields_become_valid_labels_that_clash_with_nothing():
    expected = ["a_b_", "a_b", "by_outcome", "by_job", "by_9", "by___name__", "gr__e"]
    assert list(label_names(AWKWARD_FIELDS).values()) == expected


def test_null_empty_and_quoted_labels_stay_apart(served):
    values = [own["a_b"] for own, _ in scrape(served(awkward_group()))["theta_stream_estimate"]]
    assert len(set(values) - {""}) == len(AWKWARD_LABELS)
    assert {"null", 'a"\\\n{}', "é"} < set(values)


def test_promtool_passes_the_metrics(served, program):
    text = get(f"{served(awkward_group())}/metrics")[2]
    assert "theta_stream_window_prevalence{" in text
    check = [program("promtool"), "check", "metrics"]
    result = subprocess.run(check, input=text, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr


def test_streams_and_overflow_add_up_to_all_even_when_capped_at_none(served):
    group = Group(1, max_streams=2).count({f"k={index}": (1, 2) for index in range(5)})
    samples = scrape(served(group))
    assert sum(value for _, value in samples["theta_stream_observations_total"]) == 15
    assert exported(scrape(served(group, max_metric_streams=0))) == {"overflow"}


def test_new_streams_never_displace_those_that_are_exported(served):
    group = Group(3).count({f"k={index}": (1, 1) for index in range(4)})
    url = served(group, max_metric_streams=5)
    first = exported(scrape(url))
    group.count({f"k=busy{index}": (500, 500) for index in range(20)})
    samples = scrape(url)
    assert first < exported(samples)
    assert len(exported(samples)) == 5
    assert samples["theta_streams"] == [({}, 24)]
    assert samples["theta_streams_omitted"] == [({}, 19)]


def test_the_cap_hides_no_stream_that_has_shifted_or_is_firing(served):
    group = Group(above=0.8).count({f"k={index}": (1, 9) for index in range(10)})
    shifted = {f"k=shifted{index}" for index in range(5)}
    group.shift(*sorted(shifted)).count({"k=high": (99, 1)}, steps=50)
    samples = scrape(served(group, max_metric_streams=2))
    times = samples["theta_stream_last_shift_timestamp_seconds"]
    assert {labels["stream"] for labels, time_s in times if time_s} == shifted
    firing = samples["theta_stream_threshold_firing"]
    assert [labels["stream"] for labels, value in firing if value] == ["k=high"]
    assert len(exported(samples)) == 4


def test_a_shift_stays_exported_for_a_while_when_event_time_leaps(served, monkeypatch):
    group = Group(start_ms=DAY_MS).count({"k=0": (1, 9)})
    url = served(group, max_metric_streams=0)
    assert not exported(scrape(url), "theta_stream_last_shift_timestamp_seconds")
    group.shift("k=late").count({"k=0": (1, 9)}, step_ms=DAY_MS)
    assert exported(scrape(url), "theta_stream_last_shift_timestamp_seconds") == {"k=late"}
    monkeypatch.setattr(selection, "CLOCK_NOTED_EVERY_S", -1)
    monkeypatch.setattr(selection, "SHOWN_FOR_S", -1)
    assert not exported(scrape(url), "theta_stream_last_shift_timestamp_seconds")


def test_intervals_allow_for_dependence_and_learning_streams_are_marked(served):
    group = Group().count({"k=a": (200, 800)}).with_noise(dispersion=10, learning={"k=a"})
    samples = scrape(served(group))
    wilson = binomtest(20, 100).proportion_ci(method="wilson")
    for name in ("theta_estimate", "theta_stream_estimate", "theta_stream_window_estimate"):
        ends = [samples[f"{name}_{end}"][0][1] for end in ("lower", "upper")]
        assert ends == pytest.approx(tuple(wilson))
    assert (samples["theta_learning"][0][1], samples["theta_stream_learning"][0][1]) == (0, 1)


def with_each(group, *groupings):
    for shard in group.shards:
        shard.each = dict.fromkeys(groupings, NEVER_MS)
    return group


def test_no_name_holds_an_observation_twice(served, program):
    group = with_each(Group(), "psp", "country", "psp+country")
    group.worker_status.input_settings = InputSettings(by=("card",))
    names = ["card=visa", "psp=b", "country=US", "psp=b,country=US"]
    url = served(group.count(dict.fromkeys(names, (3, 7))))
    sums = {
        name: sum(value for _, value in series)
        for name, series in scrape(url).items()
        if re.fullmatch("theta_(stream|by_.*)(?<!late)_observations_total", name)
    }
    prefixes = "stream", "by_psp", "by_country", "by_psp_and_country"
    assert sums == {f"theta_{prefix}_observations_total": 10 for prefix in prefixes}
    pair = {"grouping": "psp+country", "psp": "b", "country": "US", "stream": "psp=b,country=US"}
    assert scrape(url)["theta_by_psp_and_country_estimate"] == [(pair, 0.3)]
    check = [program("promtool"), "check", "metrics"]
    subprocess.run(check, input=get(f"{url}/metrics")[2], encoding="utf-8", check=True)


def test_a_runaway_field_takes_only_its_share_of_the_cap(served):
    group = with_each(Group(1, max_streams=20), "user", "psp")
    url = served(
        group.count({f"user={index}": (1, 1) for index in range(30)}), max_metric_streams=6
    )
    scrape(url)
    group.count({"psp=a": (1, 1), "psp=b": (1, 1)})
    samples = scrape(url)
    assert exported(samples, "theta_by_psp_estimate") == {"psp=a", "psp=b"}
    users = exported(samples, "theta_by_user_estimate")
    assert len(users) == 3 + 1 and "overflow:user" in users
    assert samples["theta_streams_omitted"] == [
        ({"grouping": "psp"}, 0),
        ({"grouping": "user"}, 17),
    ]


def test_counters_do_not_fall_when_observations_are_taken_back(served):
    """Of 5 ones and 5 zeros, two ones were corrected to zeros."""
    group = Group(1).count({"k=a": (3, 7)})
    view = group.worker_status.owned[0]
    revised = np.tile(revisions.fresh_row(), (2, 1))
    revised[:, revisions.TAKEN_BACK] = revised[:, revisions.KINDS.index("corrections")] = 2
    estimates = replace(view.estimates, revisions=revised)
    group.worker_status.owned = {0: replace(view, estimates=estimates)}
    samples = scrape(served(group))
    names = "observations_total", "taken_back_observations_total", "net_observations"
    found = [[value for _, value in samples[f"theta_stream_{name}"]] for name in names]
    assert found == [[5, 7], [2, 0], [3, 7]]
    assert ({"kind": "corrections"}, 2) in samples["theta_revisions_total"]


def test_incidents_are_exported_once_known_and_historic_ones_never(served):
    group = Group()
    status, url = group.worker_status, served(group)
    status.knows_incidents = False
    assert "theta_open_incidents" not in scrape(url)
    status.incidents = incident("a"), incident("b", "settled"), incident("c", historic=True)
    status.knows_incidents = True
    samples = scrape(url)
    states = {labels["incident"]: value for labels, value in samples["theta_incident_open"]}
    assert (states, samples["theta_open_incidents"]) == ({"a": 1, "b": 0}, [({}, 1)])
    assert [value for _, value in samples["theta_incident_estimate"]] == [0.05, 0.8]
    [(labels, _)] = samples["theta_incident_revision"]
    assert labels["summary"].startswith("issuer=US-0 went from 5% to 80% of 400 at 2026-03-01")
