"""The von Mises, beta-binomial and categorical kernels against SciPy."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from unmix.families import kernel_named
from unmix.models.latent_class.indicators import Category
from unmix.numerics.vectormath import vlgamma
from unmix.results.univariate.mixtures import Mixtures, log_mixtures


def one(*parameters):
    return Mixtures.of(*np.reshape([1.0, *parameters], (-1, 1, 1)))


def test_log_gamma():
    x = np.geomspace(1e-200, 1e30, 2000)
    found = numba.vectorize(lambda value: vlgamma(value))(x)
    np.testing.assert_allclose(found, special.gammaln(x), rtol=1e-14, atol=2e-11)


@given(location=st.floats(-4, 4), log_spread=st.floats(-6, 4))
def test_von_mises_density_and_its_mean_over_a_cell(location, log_spread):
    kernel, spread = kernel_named("von-mises"), np.exp(log_spread)
    law, x = stats.vonmises(spread**-2, location), location + min(spread, 1) * np.array([-3, -0.4, 0, 1, 9])
    found = log_mixtures(kernel, one(location, spread), x, 0.0, 0.0)[0]
    np.testing.assert_allclose(found, law.logpdf(x), rtol=1e-9, atol=1e-9)
    step = min(spread, 0.5)
    cells = law.pdf(x[:4, np.newaxis] + step * np.linspace(-0.4995, 0.4995, 1000)).mean(axis=1)
    found = log_mixtures(kernel, one(location, spread), x[:4], 0.0, step)[0]
    np.testing.assert_allclose(np.exp(found), cells, rtol=1e-5)


def test_von_mises_samples_have_the_reported_mean_and_sd():
    kernel = kernel_named("von-mises", period=24, origin=23)
    location, spread = np.full(40_000, 0.5), np.full(40_000, 0.8)
    hours = kernel.from_working(kernel.sample(np.random.default_rng(0), location, spread, 0 * spread))
    described = kernel.describe(location[0], spread[0])
    assert stats.circmean(hours, 24) == pytest.approx(described["mean"], abs=0.08)
    assert stats.circstd(hours, 24) == pytest.approx(described["sd"], abs=0.08)


@pytest.mark.parametrize("trials", [1, 9, 400])
@given(location=st.floats(-5, 5), log_dispersion=st.floats(-9, 3))
def test_beta_binomial_density_and_both_tails(trials, location, log_dispersion):
    kernel, mixture = kernel_named("beta-binomial"), one(location, 1.0, log_dispersion)
    p, size, x = special.expit(location), np.exp(-log_dispersion), np.arange(trials + 1.0)
    law, side = stats.betabinom(trials, size * p, size * (1 - p)), np.array(float(trials))
    logs = law.logpmf(x)
    found = log_mixtures(kernel, mixture, x, 0.0, side)[0] + kernel.log_constant(x, side)
    np.testing.assert_allclose(found, logs, atol=1e-8)
    below, above = np.logaddexp.accumulate(logs)[:-1], np.logaddexp.accumulate(logs[::-1])[::-1][1:]
    for width, tail in ((-np.inf, below), (np.inf, above)):
        found = log_mixtures(kernel, mixture, x[:-1], width, side)[0]
        np.testing.assert_allclose(found[tail > -600], tail[tail > -600], atol=5e-6)
    assert law.var() == pytest.approx(trials * p * (1 - p) * kernel.overdispersion(0, trials, log_dispersion))


@given(st.lists(st.floats(1e-6, 1), min_size=1, max_size=12))
def test_any_probabilities_of_categories_can_be_had(sizes):
    chances, category = (
        np.divide(sizes, sum(sizes)),
        Category("x", labels=tuple("abcdefghijkl"[: len(sizes)])),
    )
    theta = category.theta_for(chances)
    logs = log_mixtures(category.kernel, one(*category.parameters(theta)), np.arange(len(sizes)), 0.0, 0.0)
    np.testing.assert_allclose(np.exp(logs[0]), chances, rtol=1e-9)
    np.testing.assert_allclose(category.probabilities(theta), chances, rtol=1e-9)
