import numba
import numpy as np
import pytest
from pytest import approx
from scipy.stats import binom, nbinom

from worker.kernels.simd import load, store
from worker.model.shift.ratios import likelihood_ratio, ratio_for_more_clumps

ODDS_RATIOS = np.array([1.01, 1.15, 3.0, 16.4])


@numba.njit
def ratios(counts, size, p, phi):
    odds_ratios, found = load(ODDS_RATIOS.copy(), 0, 4), np.empty((len(counts), 4))
    for row, count in enumerate(counts):
        store(found[row], 0, likelihood_ratio(odds_ratios, count, size, p, phi))
    return found


@pytest.mark.parametrize(("size", "p"), [(2, 0.5), (30, 0.2), (30, 0.99), (10**6, 1e-6)])
def test_with_no_overdispersion_it_is_the_binomial_ratio(size, p):
    counts = np.arange(min(size, 30) + 1)[:, None]
    shifted = p * ODDS_RATIOS / (1 - p + p * ODDS_RATIOS)
    exact = (binom.logpmf(counts, size, shifted) - binom.logpmf(counts, size, p)).clip(-40, 40)
    assert np.log(ratios(counts.ravel(), size, p, 1.0)) == approx(exact, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("phi", [2.0, 5.0, 50.0])
def test_over_negative_binomial_bursts_its_mean_is_1(phi):
    size, p, counts = 100, 0.002, np.arange(20_000)
    mean_over_variance = 1 / (phi * (1 - p))
    shape = size * p * mean_over_variance / (1 - mean_over_variance)
    means = nbinom.pmf(counts, shape, mean_over_variance) @ ratios(counts, size, p, phi)
    assert means == approx(1, abs=2e-3)


@numba.njit
def ratios_for_more_clumps(counts, mean, shape):
    rises, found = load(ODDS_RATIOS - 1, 0, 4), np.empty((len(counts), 4))
    for row, count in enumerate(counts):
        store(found[row], 0, ratio_for_more_clumps(rises, count, mean, shape))
    return found


@pytest.mark.parametrize(("mean", "shape"), [(20.0, 0.6), (5.0, 2.0), (100.0, 25.0)])
def test_more_clumps_are_a_negative_binomial_of_a_larger_shape(mean, shape):
    counts, chance = np.arange(300.0), shape / (shape + mean)
    exact = nbinom.logpmf(counts, 3 * shape, chance) - nbinom.logpmf(counts, shape, chance)
    found = np.log(ratios_for_more_clumps(counts, mean, shape)[:, 2])
    assert found == approx(exact.clip(-40, 40), abs=5e-3, rel=0.02 * (shape > 20))


@pytest.mark.parametrize("shape", [0.01, 0.3, 1.0, 5.0])
def test_counts_that_vary_less_than_phi_says_are_no_evidence_of_more_clumps(shape):
    counts = np.arange(101.0)
    assert max(binom.pmf(counts, 100, 0.2) @ ratios_for_more_clumps(counts, 20.0, shape)) < 1.001
