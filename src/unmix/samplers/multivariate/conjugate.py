"""Draws and evidence given the partition and the rows' latent weights.

Under a flat prior on a cluster's mean, its mean and covariance can be drawn and summed out exactly. Every
move proposes from that flat posterior, so the true prior on the mean is all that is left in its ratio.
What is known of a cluster stays in its slot, and is never drawn.
"""

import math

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, inner
from unmix.numerics.multinormal import LOG_ROOT_2PI
from unmix.numerics.triangular import (
    add,
    add_gram,
    add_square,
    assign,
    cholesky,
    divide,
    log_determinant,
    multiply,
    solve,
    squared_distance,
    trace_of_product,
)
from unmix.priors.multinormal import NormalWishartPrior, log_mean_prior
from unmix.samplers.multivariate.state import Clusters, copy_cluster, copy_clusters
from unmix.samplers.multivariate.variates import accepts, draw_normal, next_gamma, next_normal

_POOLING_STEPS = 5
_CARRIED = 0.85  # of those steps, which take the shape along


@inner
def factorise(matrix: Array, block: int) -> bool:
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


@apart
def draw_wishart(
    rng: Generator, df: float, rate_factor: Array, block: int, root: Array, correlation: float
) -> None:
    """Redraw the W with W'W ~ Wishart(df, rate^-1), by Bartlett's decomposition run from the last column."""
    d = len(root)
    if correlation != 0:
        multiply(root, rate_factor)
    for a in range(d):
        for b in range(a):
            root[a, b] = next_normal(rng, root[a, b], correlation) if block > 1 else 0.0
        shape = 0.5 * (df - (d - 1 - a if block > 1 else 0))
        root[a, a] = math.sqrt(2 * next_gamma(rng, shape, 0.5 * root[a, a] ** 2, correlation))
    divide(root, rate_factor)


@inner
def log_wishart_integral(df: float, rate_factor: Array, block: int) -> float:
    """The log of a Wishart's normalising integral, less powers of 2 and pi that `evidence` restores."""
    total = -df * log_determinant(rate_factor)
    for a in range(len(rate_factor)):
        total += math.lgamma(0.5 * (df - (a if block > 1 else 0)))
    return total


@inner
def log_rounding(whitener: Array, rounding: Array) -> float:
    """What averaging over the rounding adds to a component's log density."""
    total = 0.0
    for a in range(len(whitener)):
        for b in range(a + 1):
            total -= 0.5 * rounding[b] * whitener[a, b] ** 2
    return total


@inner
def log_height(whitener: Array, rounding: Array) -> float:
    """A component's log density at its mean."""
    return log_determinant(whitener) - len(whitener) * LOG_ROOT_2PI + log_rounding(whitener, rounding)


@inner
def log_normal_likelihood(clusters: Clusters, j: int, level: float, matrix: Array) -> float:
    """Of cluster j's rows under its parameters, if the log density at its mean is `level`."""
    whitener = clusters.whitener[j]
    assign(matrix, 0.0, whitener)
    add_gram(whitener, 1.0, matrix)
    squares = clusters.mass[j] * squared_distance(whitener, clusters.centre[j], clusters.mean[j])
    return clusters.size[j] * level - 0.5 * (squares + trace_of_product(matrix, clusters.scatter[j]))


@apart
def posterior_rate(prior: NormalWishartPrior, clusters: Clusters, first: int, stop: int, out: Array) -> float:
    """Factorise the rate of the precision that clusters first..stop - 1 share. Returns its df."""
    df = clusters.pooling[0]
    assign(out, df, clusters.shape)
    for j in range(first, stop):
        df += clusters.size[j] - 1
        add(out, 1.0, clusters.scatter[j])
        for a in range(len(out)):
            out[a, a] += clusters.size[j] * prior.rounding[a]
        if j < prior.known:
            df, centre, mean = df + 1, clusters.centre[j], clusters.mean[j]
            for a in range(len(out)):
                for b in range(a + 1):
                    out[a, b] += clusters.mass[j] * (centre[a] - mean[a]) * (centre[b] - mean[b])
    factorise(out, prior.block)
    return df


@apart
def evidence(prior: NormalWishartPrior, clusters: Clusters, matrix: Array) -> float:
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
    for j in range(prior.fixed):
        level = log_height(clusters.whitener[j], prior.rounding) + 0.5 * d * math.log(math.pi)
        total += log_normal_likelihood(clusters, j, level, matrix)
    for j in range(prior.fixed, t):
        if j % together == 0:
            df = posterior_rate(prior, clusters, j, j + together, matrix)
            total += log_wishart_integral(df, matrix, prior.block) - empty
        if j >= prior.known:
            total += 0.5 * d * math.log(math.pi / clusters.mass[j])
            total += log_mean_prior(prior.mean, clusters.centre[j])
    return total


@inner
def draw_mean(rng: Generator, clusters: Clusters, j: int, correlation: float) -> None:
    """Unless `correlation` is 0, the mean must now hold its whitened distance from the centre."""
    mean, root = clusters.mean[j], math.sqrt(clusters.mass[j])
    for a in range(len(mean)):
        mean[a] = next_normal(rng, mean[a] * root, correlation) / root
    solve(clusters.whitener[j], mean)
    for a in range(len(mean)):
        mean[a] += clusters.centre[j, a]


@apart
def draw_flat(
    rng: Generator,
    prior: NormalWishartPrior,
    clusters: Clusters,
    first: int,
    stop: int,
    matrix: Array,
    correlation: float,
) -> None:
    """Redraw the parameters of clusters first..stop - 1, reversibly under their flat posterior."""
    for j in range(max(first, prior.fixed), stop):
        if correlation != 0 and j >= prior.known:
            for a in range(len(matrix) - 1, -1, -1):
                total = 0.0
                for b in range(a + 1):
                    total += clusters.whitener[j, a, b] * (clusters.mean[j, b] - clusters.centre[j, b])
                clusters.mean[j, a] = total
        if prior.shared and j > 0:
            assign(clusters.whitener[j], 1.0, clusters.whitener[0])
        else:
            df = posterior_rate(prior, clusters, j, stop if prior.shared else j + 1, matrix)
            draw_wishart(rng, df, matrix, prior.block, clusters.whitener[j], correlation)
        if j >= prior.known:
            draw_mean(rng, clusters, j, correlation)


@inner
def _log_priors(prior: NormalWishartPrior, means: Array, first: int, stop: int) -> float:
    total = 0.0
    for j in range(max(first, prior.known), stop):
        total += log_mean_prior(prior.mean, means[j])
    return total


@apart
def settle(
    rng: Generator, prior: NormalWishartPrior, clusters: Clusters, trial: Clusters, matrix: Array
) -> bool:
    """Finish a move to `trial` that `evidence` has accepted, by drawing parameters for it.

    This is the second stage of delayed acceptance (Christen & Fox 2005). It overwrites `clusters` on success.
    """
    t, trial_t, first = clusters.occupied[0], trial.occupied[0], prior.fixed
    draw_flat(rng, prior, trial, first, trial_t, matrix, 0.0)
    exact = _log_priors(prior, trial.mean, first, trial_t) - _log_priors(prior, clusters.mean, first, t)
    assumed = _log_priors(prior, trial.centre, first, trial_t) - _log_priors(prior, clusters.centre, first, t)
    if not accepts(rng, exact - assumed):
        return False
    copy_clusters(trial, clusters)
    return True


@apart
def update_parameters(
    rng: Generator,
    prior: NormalWishartPrior,
    clusters: Clusters,
    trial: Clusters,
    matrix: Array,
    correlation: float,
) -> None:
    """Redraw each cluster's mean and covariance."""
    copy_clusters(clusters, trial)
    together = clusters.occupied[0] if prior.shared else 1
    for first in range(0, clusters.occupied[0], together):
        stop = first + together
        draw_flat(rng, prior, trial, first, stop, matrix, correlation)
        if accepts(
            rng, _log_priors(prior, trial.mean, first, stop) - _log_priors(prior, clusters.mean, first, stop)
        ):
            for j in range(first, stop):
                copy_cluster(trial, j, clusters, j)


@apart
def update_shape(rng: Generator, prior: NormalWishartPrior, clusters: Clusters, matrices: Array) -> None:
    """A Gibbs step for the shape that the covariances gather round."""
    rate, root = matrices[0], matrices[1]
    distinct = 1 if prior.shared else clusters.occupied[0] - prior.fixed
    assign(rate, 1.0, prior.shape_rate)
    for j in range(prior.fixed, prior.fixed + distinct):
        add_gram(clusters.whitener[j], clusters.pooling[0], rate)
    factorise(rate, prior.block)
    draw_wishart(rng, prior.shape_df + distinct * clusters.pooling[0], rate, prior.block, root, 0.0)
    assign(clusters.shape, 0.0, root)
    add_gram(root, 1.0, clusters.shape)


@inner
def _pool(prior: NormalWishartPrior, clusters: Clusters, pooling: float, out: Array) -> float:
    """Factorise roughly where the rows put the shape if pooling is strong. Returns the df behind that."""
    df, d = 1e-3, len(out)
    assign(out, 0.0, clusters.shape)
    for j in range(clusters.occupied[0]):
        share = pooling / (pooling + clusters.size[j])
        add(out, share, clusters.scatter[j])
        for a in range(d):
            out[a, a] += share * clusters.size[j] * (prior.rounding[a] + 1e-12)
        df += share * max(clusters.size[j] - 1, 0.0)
    extra = d * min(3.0, d / df)  # few rows say little of the correlations
    assign(out, 1 / (df + extra), out)
    for a in range(d):
        out[a, a] *= 1 + extra / df
    factorise(out, prior.block)
    return df + prior.shape_df


@apart
def carry_shape(
    prior: NormalWishartPrior, clusters: Clusters, pooling: float, trial: Clusters, matrices: Array
) -> float:
    """Give `trial` a shape that stands to its rows as that of `clusters` does, under this `pooling`.

    Returns the log Jacobian. Under strong pooling the shape is pinned to the rows, so no move that left it
    behind would be accepted.
    """
    old, new, root = matrices[0], matrices[1], matrices[2]
    stretch = math.sqrt(_pool(prior, clusters, pooling, old) / _pool(prior, trial, trial.pooling[0], new))
    log_jacobian = (prior.block + 1) * (
        0.5 * len(old) * math.log(stretch) + log_determinant(new) - log_determinant(old)
    )
    assign(root, 1.0, clusters.shape)
    factorise(root, prior.block)
    assign(trial.shape, 0.0, root)
    add_square(new, 1 - stretch, trial.shape)
    divide(new, old)
    multiply(new, root)
    add_square(new, stretch, trial.shape)
    return log_jacobian


@apart
def update_pooling(
    rng: Generator, prior: NormalWishartPrior, clusters: Clusters, trial: Clusters, matrices: Array
) -> bool:
    """Some steps of a Metropolis random walk on the log of the pooling, with the covariances summed out.

    The prior is flat on that scale, so the ratio is that of the evidence, times the Jacobian of
    `carry_shape`. The steps are alike, so together they are reversible, and `settle` is needed only once.
    """
    base, held, start = prior.block - 1, matrices[3], clusters.pooling[0]
    copy_clusters(clusters, trial)
    before = evidence(prior, trial, matrices[0])
    for _ in range(_POOLING_STEPS):
        old = trial.pooling[0]
        pooling = base + (old - base) * math.exp(draw_normal(rng) * (1.0 + prior.block) ** -rng.random())
        if not prior.least_pooling < pooling < prior.most_pooling:
            continue
        assign(held, 1.0, trial.shape)
        trial.pooling[0] = pooling
        log_jacobian = carry_shape(prior, trial, old, trial, matrices) if rng.random() < _CARRIED else 0.0
        after = evidence(prior, trial, matrices[0])
        if accepts(rng, after - before + log_jacobian):
            before = after
        else:
            trial.pooling[0] = old
            assign(trial.shape, 1.0, held)
    return trial.pooling[0] != start and settle(rng, prior, clusters, trial, matrices[0])
