"""The joint distribution of parameters and data survives every move (Geweke 2004)."""

import numpy as np
import pytest
from montecarlo import Z_LIMIT, z_difference
from scipy.stats import wishart

from unmix.data.table import Table
from unmix.numerics.multinormal import MISSING
from unmix.priors.multinormal import component_prior, mean_prior
from unmix.priors.on_k import parse_k_prior
from unmix.samplers.multivariate.bridge.path import Path
from unmix.samplers.multivariate.bridge.survey import listed, site_like
from unmix.samplers.multivariate.chain import ColumnsChain
from unmix.samplers.multivariate.guides import review
from unmix.samplers.multivariate.kernel import RECOUNT_IN

D = 3
SPREAD = np.array([[1.0, 0.4, 0.0], [0.4, 1.0, -0.3], [0.0, -0.3, 1.0]])
EVERY_MOVE = {"passes": 3, "transfers": 3.0, "births": 2.0, "splits": 2.0, "guided": 1.0, "poolings": 1.0}


def make_chain(covariance, prior_k, noise, moves, n):
    table = Table(np.zeros((n, D)), noise, np.zeros(D), np.ones(D), SPREAD, np.zeros(D), np.zeros(D), ())
    prior = component_prior(SPREAD, table.rounding, n, covariance)
    # Means close together keep the labels uncertain, and make the prior on them matter.
    prior = prior._replace(mean=mean_prior(SPREAD, 1e-300, 1e-300, 1.0))
    chain = ColumnsChain(table, prior, parse_k_prior(prior_k, n), 1.0, True, np.random.default_rng(1))
    chain.plan = chain.plan._replace(picking=np.linspace(0, 1, n + 1) ** 1.5, **moves)
    if "guided" in moves:  # ordinary splits supply the guides
        chain.plan = chain.plan._replace(splits=2.0, guided=0.0)
    return chain


def draw_wishart(rng, df, scale, block):
    if block == 1:
        return np.diag(np.diag(scale) * rng.chisquare(df, D))
    return wishart.rvs(df, scale, random_state=rng)


def draw_prior(rng, prior, prior_k, n):
    """Labels, means, precisions, shape and pooling, straight from the model's definition."""
    if prior_k.is_dirichlet_process:
        label = [0]
        for i in range(1, n):
            opens = rng.random() * (i + prior_k.parameters[0]) > i
            label.append(max(label) + 1 if opens else label[rng.integers(i)])
    else:
        k = 1 + rng.poisson(prior_k.parameters[0])
        label = rng.choice(k, n, p=rng.dirichlet(np.ones(k)))
    label = np.unique(label, return_inverse=True)[1]
    t, base = label.max() + 1, prior.block - 1
    pooling = base + np.exp(
        rng.uniform(np.log(prior.least_pooling - base), np.log(prior.most_pooling - base))
    )
    shape = draw_wishart(rng, prior.shape_df, np.linalg.inv(prior.shape_rate), prior.block)
    scale = np.linalg.inv(pooling * shape)
    precisions = np.array([draw_wishart(rng, pooling, scale, prior.block) for _ in range(t)])
    if prior.shared:
        precisions[:] = precisions[0]
    means = np.linalg.solve(prior.mean.whitener, rng.normal(size=(D, t))).T
    whiteners = np.linalg.inv(np.linalg.cholesky(np.linalg.inv(precisions)))
    return label, means, np.tril(whiteners), shape, pooling


def draw_values(rng, label, means, whiteners):
    return means[label] + np.linalg.solve(whiteners[label], rng.normal(size=(len(label), D, 1)))[..., 0]


def figures(label, means, whiteners, shape, pooling, values):
    own = whiteners[label[0]]
    residual = own @ (values[0] - means[label[0]])
    return [
        label.max(),
        label[0] == label[-1],
        np.bincount(label).max(),
        np.square(means[label[0]]).sum(),
        means[label[0], 0] * means[label[0], 1],
        np.log(own[0, 0]),
        np.log(own[-1, -1]),
        np.arctan(own[1, 0]),
        np.log(shape[0, 0]),
        np.log(shape[-1, -1]),
        np.arctan(shape[1, 0]) * (own[1, 0] != 0),
        np.log(pooling),
        residual @ residual,
        np.arctan(values[0, 0] * values[1, 1]),
    ]


def bridges(chain, rates):
    """A function that tries bridges at two sites, and returns how many were accepted.

    The sites follow the shape alone, which a bridge leaves as it is.
    """
    clusters, rows, cumulative = chain.clusters, chain.rows, np.append(0.0, np.cumsum(rates))
    rows.log_density[:] = np.linspace(-5, -1, len(rows.label))  # some rows of resting clusters are left out
    builder = chain.start_bridges()
    path = Path(length=3.0, step=0.5, reach=100.0, heat=0.3)

    def cross():
        shape = np.tril(clusters.shape) + np.tril(clusters.shape, -1).T
        sites = listed(
            [
                site_like(5, np.array([1.0, 0, -0.8]), shape),
                site_like(3, np.array([-1.0, -1.0, 0.5]), 0.9 * shape),
            ]
        )
        sites.worth[:] = 5.0, 4.0
        return sum(builder.attempt(sites, cumulative, 1, path).moved for _ in range(24))

    return cross


def worst_z(covariance, prior_k, noise=None, moves=EVERY_MOVE, rounds=4000, log_error=0.0, bridge_rates=None):
    """Alternate sweeps with fresh data, and compare with independent draws from the prior."""
    rng = np.random.default_rng(0)
    n = 16 if bridge_rates else 6  # clusters of a row or two take no part in a bridge
    chain = make_chain(covariance, prior_k, noise, moves, n)
    prior, prior_k, clusters, rows = chain.prior, parse_k_prior(prior_k, n), chain.clusters, chain.rows
    direct = []
    for _ in range(rounds // 3):
        state = draw_prior(rng, prior, prior_k, n)
        direct.append(figures(*state, draw_values(rng, *state[:3])))
    t = clusters.occupied[0] = len(state[1])
    rows.label[:], clusters.mean[:t], clusters.whitener[:t], clusters.shape[:], clusters.pooling[0] = state
    chain.partition.log_v[:] += log_error * np.arange(len(chain.partition.log_v))
    clusters.size[:t] = np.bincount(rows.label)
    chained, crossed, cross = [], 0, bridges(chain, bridge_rates) if bridge_rates else lambda: 0
    for done in range(rounds):
        if done == 200 and "guided" in moves:
            assert review(chain.guides) > 0
            chain.plan = chain.plan._replace(**moves)
        rows.values[:] = draw_values(rng, rows.label, clusters.mean, clusters.whitener)
        if noise is not None:
            errors = np.sqrt(noise) * rng.normal(size=(n, D))
            rows.observed[:] = np.where(noise < MISSING, rows.values + errors, 0)
        chain.tally[RECOUNT_IN] = 0
        chain.advance(1, 2)
        crossed += cross()
        state = rows.label, clusters.mean, clusters.whitener, clusters.shape, clusters.pooling[0]
        chained.append(figures(*state, rows.values))
    pairs = zip(np.transpose(chained), np.transpose(direct), strict=True)
    assert not bridge_rates or crossed > rounds / 10
    assert np.ptp(np.array(chained)[:, 0]) >= 3
    return max(abs(z_difference(ours, theirs)) for ours, theirs in pairs if np.std(theirs) > 1e-9)


@pytest.mark.parametrize("covariance", ["adaptive", "full", "shared", "diagonal"])
def test_every_move_together(covariance):
    assert worst_z(covariance, "poisson:2") < Z_LIMIT


@pytest.mark.parametrize(
    "moves",
    [
        {"births": 4.0},
        {"splits": 4.0},
        {"splits": 0.0, "guided": 6.0, "births": 0.2},
        {"births": 1.0, "transfers": 12.0},
        {"births": 1.0, "passes": 6},
        {"births": 1.0, "busy": np.int32([1, 4]), "quiet": np.int32([0, 2, 3, 5]), "turns": 3},
    ],
    ids=["births", "splits", "guided splits", "transfers", "over-relaxation", "quiet rows"],
)
def test_each_move_under_a_dirichlet_process(moves):
    assert worst_z("adaptive", "dp:1.5", moves={"poolings": 1.0} | moves) < Z_LIMIT


@pytest.mark.parametrize(
    ("covariance", "prior_k"),
    [("adaptive", "poisson:2"), ("adaptive", "dp:0.7"), ("shared", "poisson:2"), ("diagonal", "poisson:2")],
)
def test_births_and_deaths_by_bridges_alone(covariance, prior_k):
    rates = [2, 1, 0, 1, 3, 0]
    assert worst_z(covariance, prior_k, moves={"poolings": 1.0}, bridge_rates=rates) < Z_LIMIT


def test_bridges_that_stay():
    rates = [0, 0, 1, 0, 0, 1]
    assert (
        worst_z("adaptive", "poisson:2", moves={"births": 2.0, "poolings": 1.0}, bridge_rates=rates) < Z_LIMIT
    )


@pytest.mark.parametrize("kind", ["missing", "errors"])
def test_with_missing_values_and_with_errors(kind):
    noise = np.zeros((6, D))
    if kind == "errors":
        noise[:5] = np.random.default_rng(2).uniform(0.05, 1.5, (5, D))
        noise[0, 2] = 0
    noise[0, 0] = noise[1, 1] = noise[1, 2] = noise[3, 1] = MISSING
    assert worst_z("adaptive", "poisson:2", noise) < Z_LIMIT


def test_a_wrong_ratio_is_caught():
    assert worst_z("adaptive", "poisson:2", log_error=0.3) > Z_LIMIT
