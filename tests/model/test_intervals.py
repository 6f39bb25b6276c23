import math

import numpy as np
import pytest
from pytest import approx
from scipy.special import betaln, expit
from scipy.stats import binomtest

from bench.detection.coverage import chance_of_missing
from worker.model import anytime_interval, corrected_prevalence, estimate, interval

METHODS = ["wilson", "clopper-pearson"]


# Newcombe (1998), Statistics in Medicine 17, 857-872.
@pytest.mark.parametrize(
    ("n1", "n", "wilson", "exact"),
    [
        (81, 263, (0.2553, 0.3662), (0.2527, 0.3676)),
        (15, 148, (0.0624, 0.1605), (0.0578, 0.1617)),
        (0, 20, (0, 0.1611), (0, 0.1684)),
        (1, 29, (0.0061, 0.1718), (0.0009, 0.1776)),
    ],
)
def test_newcombes_examples(n1, n, wilson, exact):
    assert interval(n1, n - n1) == approx(wilson, abs=5e-5)
    assert interval(n1, n - n1, method="clopper-pearson") == approx(exact, abs=5e-5)


@pytest.mark.parametrize(("ours", "theirs"), [("wilson", "wilson"), ("clopper-pearson", "exact")])
@pytest.mark.parametrize("confidence", [0.5, 0.9, 0.9999])
def test_any_level_and_size_agrees_with_scipys_binomial_test(ours, theirs, confidence):
    for n1, n in [(1, 2), (3, 1000), (999, 1000), (2**32, 2**34)]:
        expected = binomtest(n1, n, n1 / n).proportion_ci(confidence, theirs)
        assert interval(n1, n - n1, confidence, ours) == approx(tuple(expected), rel=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_the_ends_are_exact(method):
    low, high = interval([0, 38, 0], [77, 0, 0], method=method)
    assert (low[0], high[1], low[2], high[2]) == (0, 1, 0, 1)
    assert 0 < high[0] < low[1] < 1


def log_mixture(n1, n0, theta):
    a, b = 100 * theta, 100 * (1 - theta)
    return betaln(a + n1, b + n0) - betaln(a, b) - n1 * np.log(theta) - n0 * np.log1p(-theta)


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.9999])
def test_the_anytime_interval_holds_just_the_thetas_that_the_mixture_has_not_ruled_out(confidence):
    counts = [0, 1, 2, 3, 10, 100, 10_000, 1_000_000]
    n1, n0 = np.meshgrid(counts, counts)
    low, high = anytime_interval(n1, n0, confidence)
    bound = -math.log(1 - confidence)
    for end, found in ((low, n1 > 1), (high, n0 > 1)):
        assert log_mixture(n1[found], n0[found], end[found]) == approx(bound, abs=1e-3)
    thetas = expit(np.linspace(-20, 20, 1000))[:, None, None]
    assert np.array_equal(log_mixture(n1, n0, thetas) < bound, (low < thetas) & (thetas < high))


@pytest.mark.parametrize("n", [2**33, 2**42, 2**52])
def test_at_huge_counts_the_anytime_interval_is_the_normal_mixtures(n):
    low, high = anytime_interval(n // 4, n - n // 4)
    half_width = math.sqrt(3 / 16 / n * (2 * math.log(20) + math.log(n / 100)))
    assert (0.25 - low, high - 0.25) == approx((half_width, half_width), rel=1e-3, abs=0)


def test_an_anytime_interval_does_not_depend_on_the_others_asked_for():
    n1, n0 = np.random.default_rng(1).integers(0, 3000, (2, 10_000))
    together = np.array(anytime_interval(n1, n0))
    for row in (0, 4097, 9999):
        assert together[:, row].tolist() == np.array(anytime_interval(n1[row], n0[row])).tolist()
    assert np.shape(anytime_interval([], [])) == (2, 0)


@pytest.mark.parametrize("theta", [0.01, 0.12, 0.5])
def test_watched_at_every_observation_only_the_anytime_interval_keeps_its_promise(theta):
    assert 0.005 < chance_of_missing(anytime_interval, theta, 5000) < 0.05
    assert chance_of_missing(interval, theta, 5000) > 0.25


def test_the_anytime_interval_is_under_twice_as_wide_as_wilsons():
    n = np.array([[1000], [10_000], [100_000]])
    n1 = n * [0.001, 0.12, 0.5]
    assert (np.ptp(anytime_interval(n1, n - n1), 0) < 2 * np.ptp(interval(n1, n - n1), 0)).all()


def prevalence(n1, n, sensitivity, specificity):
    seen = estimate(n1, n - n1), *interval(n1, n - n1)
    return [each.item() for each in corrected_prevalence(*seen, sensitivity, specificity)]


# From the manual of the R package epiR.
@pytest.mark.parametrize(
    ("study", "expected"), [((45, 150, 0.96, 0.89), 0.223529), ((80, 210, 0.6, 0.9), 0.561905)]
)
def test_published_corrections(study, expected):
    value, low, high, out_of_range = prevalence(*study)
    assert value == approx(expected, abs=5e-7)
    assert low < value < high and not out_of_range


def test_a_perfect_test_needs_no_correction():
    assert prevalence(81, 263, 1, 1) == approx([81 / 263, 0.2553, 0.3662, False], abs=5e-5)


@pytest.mark.parametrize(("n1", "n"), [(6, 151), (0, 20), (100, 1_000_000)])
def test_data_that_the_test_cannot_give_are_flagged_and_keep_some_width(n1, n):
    value, low, high, out_of_range = prevalence(n1, n, 0.964, 0.927)
    assert (value, low, out_of_range) == (0, 0, True) and high > 0
    value, low, high, out_of_range = prevalence(n - n1, n, 0.927, 0.964)
    assert (value, high, out_of_range) == (1, 1, True) and low < 1


def test_just_the_false_positive_rate_is_not_flagged():
    assert prevalence(5, 100, 0.9, 0.95)[::3] == [0, False]


def test_no_data_give_no_prevalence_and_the_whole_range():
    np.testing.assert_equal(prevalence(0, 0, 0.9, 0.95), [np.nan, 0, 1, False])


@pytest.mark.parametrize("function", [interval, anytime_interval])
def test_a_dispersion_gives_the_interval_of_that_many_times_fewer_observations(function):
    low, high = function(240, 1760, dispersion=[1, 8])
    assert (low[0], high[0]) == function(240, 1760)
    assert (low[1], high[1]) == function(30, 220)


@pytest.mark.parametrize("method", ["wilson", "clopper-pearson"])
def test_no_dispersion_makes_observations_tell_less_than_one(method):
    assert interval(0, 5, method=method, dispersion=50) == interval(0, 1, method=method)


def test_the_anytime_interval_holds_the_estimate_at_any_dispersion():
    dispersion = np.geomspace(1, 1000, 500)
    for n1, n0 in [(3, 997), (40, 60), (1000, 0)]:
        low, high = anytime_interval(n1, n0, dispersion=dispersion)
        assert np.all((low <= n1 / (n1 + n0)) & (n1 / (n1 + n0) <= high))


@pytest.mark.parametrize("dispersion", [0.5, np.nan, np.inf])
def test_a_dispersion_under_1_or_not_finite_is_refused(dispersion):
    with pytest.raises(ValueError, match="dispersion"):
        interval(1, 2, dispersion=dispersion)
