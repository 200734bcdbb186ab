"""The joint distribution of parameters and data survives every move (Geweke 2004)."""

import numpy as np
import pytest
from montecarlo import Z_LIMIT, z_difference
from scipy.stats import wishart

from unmix.data.table import StandardTable
from unmix.numerics.multinormal import MISSING
from unmix.priors.multinormal import component_prior, draw_strays, log_stray_density, mean_prior
from unmix.priors.on_k import parse_k_prior
from unmix.samplers.multivariate.chain import ColumnsChain
from unmix.samplers.multivariate.state import STRAY
from unmix.samplers.multivariate.stored_splits import review

D = 3
SPREAD = np.array([[1.0, 0.4, 0.0], [0.4, 1.0, -0.3], [0.0, -0.3, 1.0]])
EVERY_MOVE = {"passes": 3, "transfers": 6.0, "births": 2.0, "splits": 2.0, "recalled": 1.0, "poolings": 1.0}
WITH_STRAYS = EVERY_MOVE | {"group_births": 4.0}


def make_chain(covariance, prior_k, noise, moves, n, student):
    table = StandardTable(
        np.zeros((n, D)), noise, np.zeros(D), np.ones(D), SPREAD, np.zeros(D), np.zeros(D), ()
    )
    prior = component_prior(SPREAD, table.rounding, n, covariance)
    # Means close together keep the labels uncertain, and make the prior on them matter.
    prior = prior._replace(mean=mean_prior(SPREAD, 1e-300, 1e-300, 1.0))
    if student:  # heavy tails and many strays, so that an error in either would show
        prior = prior._replace(least_df=2.0, most_df=20.0)
    if student or "group_births" in moves:
        prior = prior._replace(stray_concentration=0.7)
    chain = ColumnsChain(table, prior, parse_k_prior(prior_k, n), 1.0, 1, np.random.default_rng(1))
    near = np.int32([[0, 5, 2, 3], [4, 1, 5, 0], [5, 3, 2, 1]])
    chain.schedule = chain.schedule._replace(
        picking=np.linspace(0, 1, n + 1) ** 1.5, neighbours=near, **moves
    )
    if "recalled" in moves:  # ordinary splits supply the stored ones
        chain.schedule = chain.schedule._replace(splits=2.0, recalled=0.0)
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
        label = [STRAY]
        while max(label) == STRAY:
            k = 1 + rng.poisson(prior_k.parameters[0])
            weights = rng.gamma([prior.stray_concentration, *np.ones(k)])
            label = rng.choice([STRAY, *range(k)], n, p=weights / weights.sum())
    label = np.array(label)
    label[label >= 0] = np.unique(label[label >= 0], return_inverse=True)[1]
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
    df, latent = np.inf, np.ones(n)
    if prior.most_df < np.inf:
        df = np.exp(rng.uniform(np.log(prior.least_df), np.log(prior.most_df)))
        latent = rng.chisquare(df, n) / df
    return label, means, np.tril(whiteners), latent, shape, pooling, df


def draw_rows(rng, noise, label, means, whiteners, latent):
    """The true values, and the observed ones."""
    shape, member = (len(label), D), np.maximum(label, 0)
    steps = np.linalg.solve(whiteners[member], rng.normal(size=(*shape, 1)))[..., 0]
    true = means[member] + steps / np.sqrt(latent)[:, np.newaxis]
    noise = np.zeros(shape) if noise is None else noise
    errors = np.sqrt(np.where(noise < MISSING, noise, 1)) * rng.normal(size=shape)
    is_stray = (label == STRAY)[:, np.newaxis]
    observed = np.where(is_stray, draw_strays(rng, shape), true + errors) * (noise < MISSING)
    return np.where(is_stray, observed + errors, true), observed


def figures(label, means, whiteners, latent, shape, pooling, df, values):
    strays = np.sum(label == STRAY), label[0] == STRAY, label[-1] == STRAY
    latent, values, label = latent[label >= 0], values[label >= 0], label[label >= 0]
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
        latent[0] * residual @ residual,
        np.log(latent[0]),
        np.log(latent[-1]) * (label[-1] not in label[:-1]),
        1 / df,
        *strays,
        np.arctan(values[0, 0] * values[-1, 1]),
    ]


def worst_z(covariance, prior_k, noise=None, moves=EVERY_MOVE, rounds=4000, log_error=0.0, student=False):
    """Alternate sweeps with fresh data, and compare with independent draws from the prior."""
    rng, n = np.random.default_rng(0), 6
    chain = make_chain(covariance, prior_k, noise, moves, n, student)
    prior, prior_k, clusters, rows = chain.prior, parse_k_prior(prior_k, n), chain.clusters, chain.rows
    direct = []
    for _ in range(rounds // 3):
        state = draw_prior(rng, prior, prior_k, n)
        direct.append(figures(*state, draw_rows(rng, noise, *state[:4])[0]))
    t = clusters.occupied[0] = len(state[1])
    rows.label[:], clusters.mean[:t], clusters.whitener[:t], rows.latent[:] = state[:4]
    clusters.shape[:], clusters.pooling[0], clusters.df[0] = state[4:]
    chain.partition.log_v[:] += log_error * np.arange(len(chain.partition.log_v))
    chained = []
    for done in range(rounds):
        if done == 200 and "recalled" in moves:
            assert review(chain.stored) > 0
            chain.schedule = chain.schedule._replace(**moves)
        state = rows.label, clusters.mean, clusters.whitener, rows.latent
        rows.values[:], rows.observed[:] = draw_rows(rng, noise, *state)
        if prior.stray_concentration:
            rows.log_stray[:] = log_stray_density(rows.observed, noise)
        chain.counters["recount_in"] = 0
        chain.run(1, 2)
        chained.append(figures(*state, clusters.shape, clusters.pooling[0], clusters.df[0], rows.values))
    pairs = zip(np.transpose(chained), np.transpose(direct), strict=True)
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
        {"splits": 0.0, "recalled": 6.0, "births": 0.2},
        {"births": 1.0, "transfers": 12.0},
        {"births": 1.0, "passes": 6},
        {"births": 1.0, "busy": np.int32([1, 4]), "quiet": np.int32([0, 2, 3, 5]), "turns": 3},
    ],
    ids=["births", "splits", "recalled splits", "transfers", "over-relaxation", "quiet rows"],
)
def test_each_move_under_a_dirichlet_process(moves):
    assert worst_z("adaptive", "dp:1.5", moves={"poolings": 1.0} | moves) < Z_LIMIT


@pytest.mark.parametrize(
    "moves",
    [WITH_STRAYS, {"births": 6.0}, {"splits": 6.0}, {"births": 0.5, "group_births": 20.0}],
    ids=["all", "births", "splits", "births of groups"],
)
def test_student_components_with_strays(moves):
    assert worst_z("adaptive", "poisson:2", moves={"poolings": 1.0} | moves, student=True) < Z_LIMIT


def test_student_components_that_share_a_covariance():
    assert worst_z("shared", "poisson:2", moves=WITH_STRAYS, student=True) < Z_LIMIT


@pytest.mark.parametrize(("kind", "student"), [("missing", False), ("errors", False), ("errors", True)])
def test_with_missing_values_and_with_errors(kind, student):
    noise = np.zeros((6, D))
    if kind == "errors":
        noise[:5] = np.random.default_rng(2).uniform(0.05, 1.5, (5, D))
        noise[0, 2] = 0
    noise[0, 0] = noise[1, 1] = noise[1, 2] = noise[3, 1] = MISSING
    assert (
        worst_z(
            "adaptive",
            "poisson:2",
            noise,
            WITH_STRAYS if student or kind == "missing" else EVERY_MOVE,
            student=student,
        )
        < Z_LIMIT
    )


def test_a_wrong_ratio_is_caught():
    assert worst_z("adaptive", "poisson:2", log_error=0.3) > Z_LIMIT
