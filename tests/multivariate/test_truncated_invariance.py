"""The joint-distribution test, with a box, a background, known components and correlated errors."""

import numpy as np
import pytest
from montecarlo import Z_LIMIT, z_difference
from scipy.stats import wishart

from unmix.data.table import StandardTable
from unmix.data.table_errors import packed_noise
from unmix.numerics.box import Box
from unmix.priors.multinormal import (
    KnownComponents,
    component_prior,
    log_stray_density,
    mean_prior,
    whiteners,
)
from unmix.priors.on_k import parse_k_prior
from unmix.samplers.multivariate.chain import ColumnsChain
from unmix.samplers.multivariate.state import STRAY
from unmix.samplers.multivariate.stored_splits import review

N, D, RATE, MOST = 6, 2, 2.0, 4
SPREAD = np.array([[1.0, 0.4], [0.4, 1.0]])
ERROR = np.array([[0.5, -0.45], [-0.45, 0.6]])
BOX = Box(np.array([-0.5, -2.0]), np.array([3.0, 1.0]), is_flat=True)
KNOWN = KnownComponents(np.array([[0.0, 0.5], [1.0, -1.0]]), np.array([[[0.6, -0.2], [-0.2, 0.4]]]))
MOVES = {"passes": 2, "transfers": 4.0, "births": 3.0, "splits": 3.0, "poolings": 1.0}


def draw_parameters(rng, prior):
    """Labels, means, whiteners, shape, pooling and df. Some cluster holds a row, unless some are known."""
    k, label = 0, np.full(N, STRAY)
    while k < prior.known or (label.max() == STRAY and not prior.known):
        k = 1 + rng.poisson(RATE)
        weights = rng.gamma([prior.stray_concentration, *np.ones(k)])
        label = rng.choice([STRAY, *range(k)], N, p=weights / weights.sum())
    is_free = label >= prior.known
    label[is_free] = prior.known + np.unique(label[is_free], return_inverse=True)[1]
    t = max(label.max() + 1, prior.known)
    pooling = 1 + np.exp(rng.uniform(np.log(prior.least_pooling - 1), np.log(prior.most_pooling - 1)))
    shape = wishart.rvs(prior.shape_df, np.linalg.inv(prior.shape_rate), random_state=rng)
    precisions = wishart.rvs(pooling, np.linalg.inv(pooling * shape), t, random_state=rng).reshape(t, D, D)
    covariances, means = np.linalg.inv(precisions), rng.multivariate_normal([0, 0], SPREAD, t)
    means[: prior.known], covariances[: prior.fixed] = (
        KNOWN.mean[: prior.known],
        KNOWN.covariance[: prior.fixed],
    )
    df = np.exp(rng.uniform(*np.log([prior.least_df, prior.most_df]))) if prior.most_df < np.inf else np.inf
    return label, means, whiteners(covariances), shape, pooling, df


def draw_rows(rng, error, label, means, whitener, df):
    """True values, observed ones and latent weights by rejection, and how many rows each one's turn hid."""
    member, tries = np.maximum(label, 0), (8 * MOST, N)
    latent = rng.chisquare(df, tries) / df if df < np.inf else np.ones(tries)
    steps = np.einsum("iab,sib->sia", np.linalg.inv(whitener[member]), rng.normal(size=(*tries, D)))
    true = means[member] + steps / np.sqrt(latent)[..., np.newaxis]
    errors = error * rng.normal(size=(*tries, D)) @ np.linalg.cholesky(ERROR).T
    true[:, label < 0] = rng.uniform(BOX.low, BOX.high, (np.sum(label < 0), D)) - errors[:, label < 0]
    is_seen = ~BOX.excludes(true + errors)
    hidden = np.where(is_seen.any(axis=0), is_seen.argmax(axis=0), -1)
    first = hidden, np.arange(N)
    return true[first], (true + errors)[first], latent[first], np.where(hidden < 0, np.inf, hidden)


def figures(label, means, whitener, shape, pooling, df, true, hidden):
    own, is_placed = max(label[0], 0), label[0] >= 0
    return [
        len(means),
        np.sum(label == STRAY),
        label[0] == label[-1],
        is_placed * (label[0] == 0) * (means[0, 1] == KNOWN.mean[0, 1]),
        is_placed * (means[own, 0] == KNOWN.mean[1, 0]),
        *(
            is_placed
            * np.array([*means[own], *np.log(np.diag(whitener[own])), np.arctan(whitener[own, 1, 0])])
        ),
        is_placed * np.arctan(np.prod(true[0] - means[own])),
        np.log(shape[0, 0] * shape[1, 1] - shape[1, 0] ** 2),
        np.log(pooling),
        1 / df,
        np.log1p(hidden),
    ]


def worst_z(error, student, known, rounds=2400):
    rng, noise = np.random.default_rng(0), packed_noise(np.tile(ERROR, (N, 1, 1))) if error else None
    table = StandardTable(
        np.zeros((N, D)), noise, np.zeros(D), np.ones(D), SPREAD, *np.zeros((2, D)), (), BOX
    )
    prior = component_prior(SPREAD, table.rounding, N, "adaptive")._replace(
        mean=mean_prior(SPREAD, 1e-300, 1e-300, 1.0),
        stray_concentration=0.7,
        most_per_seen=MOST,
        known=2 * known,
        fixed=1 * known,
    )
    prior = prior._replace(least_df=2.0, most_df=20.0) if student else prior
    direct = []
    while len(direct) < rounds // 2:
        label, means, whitener, *hyper = draw_parameters(rng, prior)
        true, _, _, hidden = draw_rows(rng, error, label, means, whitener, hyper[-1])
        sizes, losses = (np.bincount(label[label >= 0], each[label >= 0]) for each in (np.ones(N), hidden))
        if (sizes + losses <= MOST * sizes).all():
            direct.append(figures(label, means, whitener, *hyper, true, hidden.sum()))
    prior_k = parse_k_prior(f"poisson:{RATE}", N)
    chain = ColumnsChain(table, prior, prior_k, 1.0, 1, np.random.default_rng(1), KNOWN if known else None)
    chain.schedule = chain.schedule._replace(**MOVES)
    clusters, rows, chained = chain.clusters, chain.rows, []
    clusters.occupied[0], rows.label[:] = len(means), label
    clusters.mean[: len(means)], clusters.whitener[: len(means)] = means, whitener
    clusters.shape[:], clusters.pooling[0], clusters.df[0] = hyper
    rows.log_stray[:] = log_stray_density(rows.observed, noise, BOX)
    for done in range(rounds):
        if done == 200:
            assert review(chain.stored) > 0
            chain.schedule = chain.schedule._replace(recalled=1.0)
        *drawn, hidden = draw_rows(rng, error, rows.label, clusters.mean, clusters.whitener, clusters.df[0])
        is_new = np.isfinite(hidden)  # a row that no try would replace may stay as it is
        is_stray = (rows.label < 0)[:, np.newaxis]
        drawn[0] = np.where(is_stray, 2 * drawn[1] - drawn[0], drawn[0])
        for array, new in zip((rows.values, rows.observed, rows.latent), drawn, strict=True):
            array[is_new] = new[is_new]
        chain.counters["recount_in"] = 0
        chain.run(1, 3)
        t, hyper = clusters.occupied[0], (clusters.shape, clusters.pooling[0], clusters.df[0])
        state = rows.label, clusters.mean[:t], clusters.whitener[:t], *hyper
        chained.append(figures(*state, rows.values, clusters.hidden[:t].sum()))
    pairs = zip(np.transpose(chained), np.transpose(direct), strict=True)
    return max(abs(z_difference(ours, theirs)) for ours, theirs in pairs if np.std(theirs) > 1e-9)


@pytest.mark.parametrize(("error", "student", "known"), [(True, True, False), (False, False, True)])
def test_every_move_together(error, student, known):
    assert worst_z(error, student, known) < Z_LIMIT
