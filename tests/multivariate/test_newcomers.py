"""Under a Dirichlet process, a new row may open a cluster."""

import numpy as np
import pytest
from scipy import stats

import unmix
from unmix.priors.multinormal import component_prior
from unmix.results.multivariate.newcomers import with_newcomers
from unmix.samplers.multivariate.mixtures import MultivariateMixtures, read_rows

SPREAD, DRAWS = np.array([[1.0, 0.6], [0.6, 1.0]]), 20_000


def test_a_cluster_with_no_spread_follows_the_prior_on_means():
    prior, rng = component_prior(SPREAD, np.zeros(2), 50, "shared"), np.random.default_rng(0)
    clusters = MultivariateMixtures(
        np.ones((DRAWS, 1)), np.full((DRAWS, 1, 2), 1e3), np.tile(1e-9 * SPREAD, (DRAWS, 1, 1, 1))
    )
    points = np.array([[0.0, 0.0], [4.0, -3.0], [60.0, 20.0]])
    found = read_rows(with_newcomers(clusters, np.ones(DRAWS), prior, 0.1, rng), points, None).log_density
    wide = np.linalg.inv(prior.mean.whitener.T @ prior.mean.whitener)
    normal, cauchy = stats.multivariate_normal(cov=wide), stats.multivariate_t(shape=2 * wide, df=1)
    expected = np.log(0.1 * (0.99 * normal.pdf(points) + 0.01 * cauchy.pdf(points)))
    np.testing.assert_allclose(found, expected, atol=0.05)  # four standard errors at the furthest point


@pytest.mark.parametrize("covariance", ["full", "diagonal"])
def test_a_new_covariance_is_exchangeable_with_the_old_ones(covariance):
    prior, rng, pooling = component_prior(SPREAD, np.zeros(2), 50, covariance), np.random.default_rng(1), 6.0
    old = np.zeros((1000, 3, 2, 2))
    for draw in old:
        for block in np.arange(2).reshape(-1, prior.block):
            part = np.ix_(block, block)
            shape = stats.wishart.rvs(prior.shape_df, np.linalg.inv(prior.shape_rate[part]), random_state=rng)
            for cluster in draw:
                cluster[part] = stats.invwishart.rvs(pooling, pooling * shape, random_state=rng)
    clusters = MultivariateMixtures(np.full((1000, 2), 0.5), np.zeros((1000, 2, 2)), old[:, :2])
    new = with_newcomers(clusters, np.full(1000, pooling), prior, 0.1, rng).covariance[:, 0]
    new -= np.linalg.inv(prior.mean.whitener.T @ prior.mean.whitener)
    for figure in (
        lambda c: c[:, 0, 0],
        lambda c: c[:, 1, 1] / old[:, 0, 1, 1],
        lambda c: c[:, 0, 1].round(9),
    ):
        assert stats.ks_2samp(figure(new), figure(old[:, 2])).pvalue > 0.001


def test_predictions_give_a_new_cluster_its_chance():
    x = np.random.default_rng(2).normal(np.repeat([[0, 0], [30, 0]], 40, axis=0), [1, 1])
    fit = unmix.fit(x, prior_k="dp:2", ess=50, seed=1)
    rows = fit.sample(40_000, seed=1)
    is_far = np.minimum(np.abs(rows[:, 0]), np.abs(rows[:, 0] - 30)) > 8
    assert 0.5 * 2 / 82 < is_far.mean() < 2 * 2 / 82
    grid = np.linspace(-400, 400, 8001)
    assert np.trapezoid(fit.pdf(grid, columns=0), grid) == pytest.approx(1, abs=1e-3)
    assert fit.impute([[30, np.nan]])[0, 1] == pytest.approx(0, abs=0.7)
