"""Draws and evidence given the partition.

Under a flat prior on a cluster's mean, its mean and covariance can be drawn and summed out exactly. Every
move proposes from that flat posterior, so the true prior on the mean is all that is left in its ratio.
"""

import math

import numpy as np
from numpy.random import Generator

from unmix.base.compiling import inner
from unmix.base.triangular import (
    add,
    add_gram,
    as_index,
    assign,
    cholesky,
    divide,
    log_determinant,
    solve,
    trace_of_product,
)
from unmix.inference.multivariate.state import Clusters, Floats, copy_cluster, copy_clusters
from unmix.model.multinormal_prior import ComponentPrior, log_mean_prior


@inner
def draw_gamma(rng: Generator, shape: float) -> float:
    """Kept apart so that NumPy's long routine is compiled once."""
    return rng.standard_gamma(shape)


@inner
def draw_normal(rng: Generator) -> float:
    return rng.standard_normal()


@inner
def accepts(rng: Generator, log_ratio: float) -> bool:
    return math.log(rng.random()) < log_ratio


@inner
def factorise(matrix: Floats, block: int) -> bool:
    """`cholesky`, after dropping the entries that a diagonal model does not have."""
    if block > 1:
        return cholesky(matrix)
    definite = True
    for a in range(len(matrix)):
        for b in range(a):
            matrix[a, b] = 0.0
        definite &= matrix[a, a] > 0
        matrix[a, a] = math.sqrt(max(matrix[a, a], 1e-100))
    return definite


@inner
def draw_wishart(rng: Generator, df: float, rate_factor: Floats, block: int, out: Floats) -> None:
    """Draw the W with W'W ~ Wishart(df, rate^-1), by Bartlett's decomposition run from the last column."""
    d = len(out)
    for a in range(d):
        for b in range(a):
            out[a, b] = draw_normal(rng) if block > 1 else 0.0
        out[a, a] = math.sqrt(2 * draw_gamma(rng, 0.5 * (df - (d - 1 - a if block > 1 else 0))))
    divide(out, rate_factor)


@inner
def log_wishart_integral(df: float, rate_factor: Floats, block: int) -> float:
    """The log of a Wishart's normalising integral, less powers of 2 and pi that `evidence` restores."""
    total = -df * log_determinant(rate_factor)
    for a in range(len(rate_factor)):
        total += math.lgamma(0.5 * (df - (a if block > 1 else 0)))
    return total


@inner
def posterior_rate(prior: ComponentPrior, clusters: Clusters, first: int, stop: int, out: Floats) -> float:
    """Factorise the rate of the precision that clusters first..stop - 1 share. Returns its df."""
    df = clusters.pooling[0]
    assign(out, df, clusters.shape)
    for j in range(first, stop):
        df += clusters.size[j] - 1
        add(out, 1.0, clusters.scatter[j])
        for a in range(len(out)):
            out[a, a] += clusters.size[j] * prior.rounding[a]
    factorise(out, prior.block)
    return df


@inner
def evidence(prior: ComponentPrior, clusters: Clusters, matrix: Floats) -> float:
    """log p(rows, shape | partition, pooling) up to a constant, with each mean's prior read at its centre."""
    t, d = clusters.occupied[0], len(matrix)
    assign(matrix, clusters.pooling[0], clusters.shape)
    if not factorise(matrix, prior.block):
        return -np.inf
    empty = log_wishart_integral(clusters.pooling[0], matrix, prior.block)
    log_shape = 2 * log_determinant(matrix) - d * math.log(clusters.pooling[0])
    total = 0.5 * (prior.shape_df - prior.block - 1) * log_shape
    total -= 0.5 * trace_of_product(prior.shape_rate, clusters.shape)
    together = t if prior.shared else 1
    for j in range(t):
        if j % together == 0:
            df = posterior_rate(prior, clusters, j, j + together, matrix)
            total += log_wishart_integral(df, matrix, prior.block) - empty
        total += 0.5 * d * math.log(math.pi / clusters.size[j])
        total += log_mean_prior(prior.mean_whitener, prior.wild_share, clusters.centre[j])
    return total


@inner
def draw_mean(rng: Generator, clusters: Clusters, j: int) -> None:
    mean = clusters.mean[j]
    for a in range(len(mean)):
        mean[a] = draw_normal(rng) / math.sqrt(clusters.size[j])
    solve(clusters.whitener[j], mean)
    for a in range(len(mean)):
        mean[a] += clusters.centre[j, a]


@inner
def draw_flat(
    rng: Generator, prior: ComponentPrior, clusters: Clusters, first: int, stop: int, matrix: Floats
) -> None:
    """Draw the parameters of clusters first..stop - 1 from their flat posterior."""
    for j in range(first, stop):
        if prior.shared and j > 0:
            assign(clusters.whitener[j], 1.0, clusters.whitener[0])
        else:
            df = posterior_rate(prior, clusters, j, stop if prior.shared else j + 1, matrix)
            draw_wishart(rng, df, matrix, prior.block, clusters.whitener[j])
        draw_mean(rng, clusters, j)


@inner
def mean_correction(prior: ComponentPrior, clusters: Clusters, first: int, stop: int) -> float:
    """The log prior of the drawn means, less what `evidence` took it to be."""
    total = 0.0
    for j in range(first, stop):
        total += log_mean_prior(prior.mean_whitener, prior.wild_share, clusters.mean[j])
        total -= log_mean_prior(prior.mean_whitener, prior.wild_share, clusters.centre[j])
    return total


@inner
def settle(
    rng: Generator, prior: ComponentPrior, clusters: Clusters, trial: Clusters, matrix: Floats
) -> bool:
    """Finish a move to `trial` that `evidence` has accepted, by drawing parameters for it.

    This is the second stage of delayed acceptance (Christen & Fox 2005). It overwrites `clusters` on success.
    """
    first = as_index(0)
    draw_flat(rng, prior, trial, first, trial.occupied[0], matrix)
    log_ratio = mean_correction(prior, trial, first, trial.occupied[0])
    if not accepts(rng, log_ratio - mean_correction(prior, clusters, first, clusters.occupied[0])):
        return False
    copy_clusters(trial, clusters)
    return True


@inner
def update_parameters(
    rng: Generator, prior: ComponentPrior, clusters: Clusters, trial: Clusters, matrix: Floats
) -> None:
    """Redraw each cluster's mean and covariance."""
    copy_clusters(clusters, trial)
    together = clusters.occupied[0] if prior.shared else 1
    for first in range(0, clusters.occupied[0], together):
        stop = first + together
        draw_flat(rng, prior, trial, first, stop, matrix)
        if accepts(
            rng, mean_correction(prior, trial, first, stop) - mean_correction(prior, clusters, first, stop)
        ):
            for j in range(first, stop):
                copy_cluster(trial, j, clusters, j)


@inner
def update_shape(rng: Generator, prior: ComponentPrior, clusters: Clusters, matrices: Floats) -> None:
    """A Gibbs step for the shape that the covariances gather round."""
    rate, root = matrices[0], matrices[1]
    distinct = 1 if prior.shared else clusters.occupied[0]
    assign(rate, 1.0, prior.shape_rate)
    for j in range(distinct):
        add_gram(clusters.whitener[j], clusters.pooling[0], rate)
    factorise(rate, prior.block)
    draw_wishart(rng, prior.shape_df + distinct * clusters.pooling[0], rate, prior.block, root)
    assign(clusters.shape, 0.0, root)
    add_gram(root, 1.0, clusters.shape)


@inner
def pool(prior: ComponentPrior, clusters: Clusters, out: Floats) -> float:
    """Roughly where the rows put the shape if pooling is strong. Returns the degrees of freedom behind it."""
    pooling, df = clusters.pooling[0], 1e-9
    assign(out, 0.0, clusters.shape)
    for j in range(clusters.occupied[0]):
        share = pooling / (pooling + clusters.size[j])
        add(out, share, clusters.scatter[j])
        for a in range(len(out)):
            out[a, a] += share * clusters.size[j] * prior.rounding[a]
        df += share * (clusters.size[j] - 1)
    assign(out, 1 / df, out)
    return df + prior.shape_df


@inner
def carry_shape(prior: ComponentPrior, clusters: Clusters, trial: Clusters, matrices: Floats) -> float:
    """Give `trial` a shape that stands to its rows as the current one does. Returns the log Jacobian.

    Under strong pooling the shape is pinned to the rows, so no move that left it behind would be accepted.
    """
    old, new = matrices[0], matrices[1]
    stretch = math.sqrt(pool(prior, clusters, old) / pool(prior, trial, new))
    assign(trial.shape, stretch, clusters.shape)
    add(trial.shape, -stretch, old)
    add(trial.shape, 1.0, new)
    return 0.5 * len(old) * (prior.block + 1) * math.log(stretch)


@inner
def update_pooling(
    rng: Generator, prior: ComponentPrior, clusters: Clusters, trial: Clusters, matrices: Floats
) -> bool:
    """A random walk on the log of the pooling, with the covariances summed out."""
    base = prior.block - 1
    step = draw_normal(rng) * math.exp(-2.5 * rng.random())
    pooling = base + (clusters.pooling[0] - base) * math.exp(step)
    if not prior.least_pooling < pooling < prior.most_pooling:
        return False
    copy_clusters(clusters, trial)
    trial.pooling[0] = pooling
    log_jacobian = carry_shape(prior, clusters, trial, matrices) if rng.random() < 0.5 else 0.0
    gain = evidence(prior, trial, matrices[0]) - evidence(prior, clusters, matrices[0])
    return accepts(rng, gain + log_jacobian) and settle(rng, prior, clusters, trial, matrices[0])
