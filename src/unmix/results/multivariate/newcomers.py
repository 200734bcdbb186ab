"""The cluster that a new row may open under a Dirichlet process."""

import numpy as np

from unmix.numerics.arrays import Array
from unmix.priors.multinormal import NormalWishartPrior
from unmix.samplers.multivariate.mixtures import MultivariateMixtures


def with_newcomers(
    clusters: MultivariateMixtures,
    pooling: Array,
    prior: NormalWishartPrior,
    chance: float,
    rng: np.random.Generator,
) -> MultivariateMixtures:
    """Each draw with three more components in front, which share this `chance` of a new cluster.

    The new cluster's covariance is drawn, and its mean is summed out: each of the three laws in the
    prior on means is normal, given the Cauchy's scale.
    """
    means, (draws, _, d) = prior.mean, clusters.mean.shape
    root = np.linalg.inv(means.whitener)
    widths = np.ones((draws, 3, 1, 1))
    widths[:, 1], widths[:, 2, 0, 0] = 1 / means.narrowing, d / np.maximum(rng.chisquare(1, draws), 1e-100)
    shares = [1 - means.narrow_share - means.wild_share, means.narrow_share, means.wild_share]
    new = MultivariateMixtures(
        np.tile(chance * np.array(shares), (draws, 1)),
        np.zeros((draws, 3, d)),
        widths * (root @ root.T) + _covariances(clusters, pooling, prior, rng)[:, np.newaxis],
    )
    old = clusters._replace(weight=clusters.weight * (1 - chance))
    return MultivariateMixtures(*(np.concatenate(pair, axis=1) for pair in zip(new, old, strict=True)))


def _covariances(
    clusters: MultivariateMixtures, pooling: Array, prior: NormalWishartPrior, rng: np.random.Generator
) -> Array:
    """One for each draw: the common shape given the clusters' precisions, and a covariance given that."""
    if prior.shared:
        return clusters.covariance[:, 0]
    present = ~np.isnan(clusters.weight)
    precisions = np.zeros_like(clusters.covariance)
    precisions[present] = np.linalg.inv(clusters.covariance[present])
    times = pooling[:, np.newaxis, np.newaxis]
    rate, df = (
        prior.shape_rate + times * precisions.sum(axis=1),
        prior.shape_df + pooling * present.sum(axis=1),
    )
    covariances = np.zeros_like(rate)
    for start in range(0, rate.shape[1], prior.block):
        block = (slice(None), *[slice(start, start + prior.block)] * 2)
        shape = _wishart(df, rate[block], rng)
        covariances[block] = np.linalg.inv(_wishart(pooling, times * shape, rng))
    return covariances


def _wishart(df: Array, rate: Array, rng: np.random.Generator) -> Array:
    """A stack of draws whose means are df / rate, by Bartlett's decomposition."""
    each = np.arange(rate.shape[1])
    triangle = np.tril(rng.standard_normal(rate.shape), -1)
    triangle[:, each, each] = np.sqrt(rng.chisquare(df[:, np.newaxis] - each))
    root = np.linalg.solve(np.linalg.cholesky(rate).transpose(0, 2, 1), triangle)
    return root @ root.transpose(0, 2, 1)
