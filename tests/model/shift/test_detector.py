import numpy as np
import pytest
from pytest import approx

from bench.detection.false_alerts import overdispersed
from tests.model.shift.stepping import Stream, levels
from worker.config.time.durations import DAY_MS, HOUR_MS, MINUTE_MS, WEEK_MS
from worker.model.shift import detector, slots


def firsts(thetas, size, runs=100, gap_ms=100, **settings):
    """The first alert of each run that has one."""
    alerts = (Stream(seed=seed, **settings).simulate(thetas, size, gap_ms) for seed in range(runs))
    return [each[0] for each in alerts if each]


def test_a_new_stream_that_triples_after_5_s_alerts_within_about_a_second():
    alerts = firsts(levels((0.1, 50), (0.3, 50)), 100)
    assert [alert.direction for alert in alerts] == [1] * 100
    assert all(5000 <= alert.time_ms < 6200 for alert in alerts)
    assert np.median([alert.time_ms for alert in alerts]) <= 5400
    assert sum(alert.onset_ms == 5000 for alert in alerts) >= 90


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_before_and_after_are_exactly_the_counts_since_the_last_alert(size):
    stream = Stream()
    thetas = levels((0.1, 2000), (0.5, 2000), (0.05, 2000), (0.9, 2000))
    ones, start = stream.rng.binomial(size, thetas), 0
    alerts = stream.feed(np.arange(8000), ones, size)
    assert [alert.direction for alert in alerts] == [1, -1, 1]
    for alert, truth in zip(alerts, (2000, 4000, 6000), strict=True):
        before, after = ones[start : alert.onset_ms], ones[alert.onset_ms : alert.time_ms + 1]
        assert alert[3:7] == (
            before.sum(),
            (size - before).sum(),
            after.sum(),
            (size - after).sum(),
        )
        assert abs(alert.onset_ms - truth) <= 30
        start = alert.time_ms + 1


@pytest.mark.parametrize(("before", "after", "size"), [(0.12, 0.15, 10), (0.01, 0.005, 100)])
def test_the_onset_of_a_slight_shift_is_much_nearer_the_truth_than_the_alert_is(
    before, after, size
):
    alerts = firsts(levels((before, 5000), (after, 5000)), size, dispersion=1)
    late_ms, onset_error_ms = np.array([(a.time_ms, a.onset_ms) for a in alerts]).T - 500_000
    assert len(alerts) == 100
    assert np.median(abs(onset_error_ms)) < np.median(late_ms) / 8


def test_swapping_ones_and_zeros_swaps_the_directions():
    ones = np.random.default_rng(2).binomial(20, levels((0.1, 500), (0.2, 500), (0.05, 500)))
    alerts, mirrored = (Stream().feed(np.arange(1500), each, 20) for each in (ones, 20 - ones))
    assert len(alerts) == 2
    assert [alert[:7] for alert in mirrored] == [
        (t, -d, onset, b0, b1, a0, a1) for t, d, onset, b1, b0, a1, a0, _ in alerts
    ]
    assert [1 - alert.expected for alert in mirrored] == approx([a.expected for a in alerts])


@pytest.mark.parametrize("size", [1, 100, 10**6])
@pytest.mark.parametrize("theta", [0, 1])
def test_all_zeros_and_all_ones_never_alert_even_on_the_loosest_budget(theta, size):
    assert not Stream(budget_steps=1, min_shift=0).simulate(np.full(50_000, theta), size)


def test_steady_files_of_200_000_untimed_rows_keep_to_one_alert_in_ten_files():
    assert len(firsts(np.full(2000, 0.12), 100, runs=200, budget_steps=20_000)) <= 20


def test_a_lone_failure_is_no_shift():
    assert not Stream().feed(np.arange(300) * DAY_MS, np.arange(300) == 15, 1)


@pytest.mark.parametrize("size", [10**6, 10**12])
def test_huge_steps_overflow_nothing(size):
    stream = Stream()
    alerts = stream.simulate(levels((0, 100), (1, 100), (0.3, 100), (0.36, 100)), size)
    assert [alert[:3] for alert in alerts] == [
        (t, d, t) for t, d in ((10_000, 1), (20_000, -1), (30_000, 1))
    ]
    assert np.isfinite(stream.state).all()


@pytest.mark.parametrize("size", [100, 10_000])
def test_a_gradual_rise_of_a_quarter_is_found(size):
    thetas = np.append(np.full(2000, 0.1), np.linspace(0.1, 0.125, 10_000))
    alerts = firsts(thetas, size, runs=20, gap_ms=5 * MINUTE_MS)
    assert [alert.direction for alert in alerts] == [1] * 20


@pytest.mark.parametrize("theta", [0.1, 0.9])
def test_min_shift_is_relative_to_the_rarer_outcome(theta):
    thetas = levels((theta, 1000), (theta + 0.03, 1000))
    assert len(firsts(thetas, 10_000, runs=10, min_shift=0.25)) == 10
    assert not firsts(thetas, 10_000, runs=10, min_shift=0.5)


def test_min_shift_0_finds_a_change_of_2_percent():
    thetas = levels((0.1, 1000), (0.102, 1000))
    assert len(firsts(thetas, 10**6, runs=5, gap_ms=DAY_MS, min_shift=0)) == 5
    assert not firsts(thetas, 10**6, runs=5, gap_ms=DAY_MS)


@pytest.mark.parametrize(("then", "direction"), [(0.62, 1), (0.4, -1)])
def test_a_shift_too_small_to_report_does_not_hide_the_next(then, direction):
    [alert] = Stream().simulate(levels((0.5, 5000), (0.53, 2000), (then, 50)), 100_000)
    assert alert[:3] == (700_000, direction, 700_000)


@pytest.mark.parametrize("theta", [0.001, 0.12, 0.5])
@pytest.mark.parametrize(
    ("size", "phi"), [(1, 1), (10, 1), (10_000, 1), (None, 1), (100, 5), (1000, 50), (None, 50)]
)
def test_false_alerts_keep_to_the_budget(theta, size, phi):
    stream, steps = Stream(every_ms=1000), 300_000
    sizes = np.full(steps, size or (10 ** stream.rng.uniform(0, 4, steps)).astype(int))
    ones = overdispersed(stream.rng, theta, sizes, phi)
    assert len(stream.feed(np.arange(steps), ones, sizes)) <= 1.25 * steps / 1000


@pytest.mark.parametrize("burst", [1, 100, 2000])
def test_the_budget_is_in_event_time_however_steps_bunch(burst):
    stream, steps = Stream(every_ms=HOUR_MS), np.arange(720_000)
    times_ms = steps // burst * burst * 1000 + steps % burst * 100
    assert 10 < len(stream.feed(times_ms, stream.rng.random(len(steps)) < 0.3, 1)) <= 1.25 * 200


def test_the_default_budget_allows_one_false_alert_in_1000_weekly_steps():
    assert 20 < len(Stream().simulate(np.full(200_000, 0.3), 5, gap_ms=WEEK_MS)) <= 1.25 * 200


def test_a_year_of_monthly_totals_is_enough_to_alert_in_the_first_bad_month():
    alerts = firsts(levels((0.03, 12), (0.25, 6)), 150, gap_ms=30 * DAY_MS)
    assert sum(alert[:2] == (360 * DAY_MS, 1) for alert in alerts) >= 95


def test_one_season_with_no_history_alerts_up_early_in_its_rise():
    thetas = 0.015 + 0.25 * np.exp(-(((np.arange(32) - 17) / 6) ** 2))
    alerts = firsts(thetas, 4000, gap_ms=WEEK_MS)
    assert sum(alert.direction > 0 and alert.time_ms <= 9 * WEEK_MS for alert in alerts) >= 95


@pytest.mark.parametrize("theta", [0.002, 0.05, 0.3])
def test_an_outages_alert_covers_the_outage_alone(theta):
    alerts = firsts(levels((theta, 20_000), (1, 500)), 1, runs=40)
    assert (
        sum(abs(a.onset_ms - 2_000_000) <= 5000 and a.after_n1 >= a.after_n0 for a in alerts) >= 38
    )


def test_a_new_stream_seldom_takes_its_first_clumps_for_a_shift():
    streams, sizes = [Stream(seed=seed) for seed in range(100)], np.full(5000, 100)
    ones = [overdispersed(stream.rng, 0.001, sizes, 50) for stream in streams]
    times_ms = np.arange(5000) * 100
    assert sum(len(s.feed(times_ms, o, 100)) for s, o in zip(streams, ones, strict=True)) <= 10


def test_wild_sizes_gaps_and_outcomes_leave_the_state_finite():
    for seed in range(30):
        stream = Stream(seed=seed)
        rng, steps = stream.rng, 3000
        times_ms = np.cumsum(10 ** rng.uniform(0, rng.uniform(3, 10), steps)) - 10**9
        sizes = (10 ** rng.uniform(0, rng.uniform(0, 12), steps)).astype(np.int64)
        thetas = rng.choice([0, 1e-6, 0.1, 0.9, 1], steps // 100).repeat(100)
        alerts = stream.feed(times_ms, rng.binomial(sizes, thetas), sizes)
        assert np.isfinite(stream.state[: slots.TAIL]).all()
        assert np.isfinite(stream.state[slots.TAIL :].view(np.float32)).all()
        assert all(0 <= alert.expected <= 1 for alert in alerts)


def test_a_jump_at_a_streams_second_step_does_not_weaken_its_own_evidence():
    stream = Stream()
    stream.feed([0, 100], [0, 50], 100)
    assert stream.dispersion == 1


def test_a_real_shift_is_not_taken_for_dispersion():
    stream = Stream()
    stream.simulate(levels((0.01, 500), (0.9, 500)), 10**6)
    assert stream.dispersion < 1.2


def test_what_comes_late_for_an_alerting_step_counts_as_part_of_it():
    whole, split = Stream(), Stream()
    ones = whole.rng.binomial(1000, np.full(100, 0.1))
    assert whole.feed(np.arange(101), [*ones, 900], 1000)
    assert split.feed(np.arange(101), [*ones, 540], [1000] * 100 + [600])
    detector.absorb(split.state, 360, 40)
    later = np.arange(101, 400), whole.rng.binomial(1000, levels((0.9, 200), (0.8, 99))), 1000
    [alert] = whole.feed(*later)
    assert split.feed(*later) == [alert]


def test_a_stored_row_is_all_that_a_restart_needs():
    whole, first, second = (Stream() for _ in range(3))
    sizes = whole.rng.integers(1, 40, 9000)
    ones = whole.rng.binomial(sizes, levels((0.1, 4480), (0.2, 2500), (0.1, 2020)))
    steps = np.array([np.arange(9000) * 60_000, ones, sizes])
    alerts = first.feed(*steps[:, :4490])
    second.state = np.frombuffer(first.state.tobytes()).copy()
    assert alerts + second.feed(*steps[:, 4490:]) == whole.feed(*steps) != []
    assert second.state.tobytes() == whole.state.tobytes()
