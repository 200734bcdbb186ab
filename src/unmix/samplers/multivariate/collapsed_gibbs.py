"""Moving single rows between clusters, with the clusters' parameters summed out.

A cluster's drawn parameters lean towards its own rows. When it has few rows for its columns that holds
them in place through any number of sweeps, and only this move frees them.

The proposal is Neal's (2000) Algorithm 3 under a flat prior on the means, followed by fresh parameters for
the two clusters. Its acceptance ratio is

    (flat evidence ratio) x (mean prior ratio) x (predictive density of the old cluster / that of the new).
"""

import math

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, inner
from unmix.numerics.triangular import add, as_index, assign, invert, log_determinant, squared_distance
from unmix.numerics.vectormath import vexp, vlog
from unmix.priors.multinormal import NormalWishartPrior, log_mean_prior
from unmix.samplers.multivariate.conjugate import (
    draw_flat,
    draw_mean,
    factorise,
    log_wishart_integral,
    posterior_rate,
)
from unmix.samplers.multivariate.moments import MomentBuffer, recount
from unmix.samplers.multivariate.state import (
    FAR,
    Buffers,
    Clusters,
    RowState,
    absorb,
    copy_cluster,
    copy_clusters,
    pick,
)
from unmix.samplers.multivariate.truncation import log_hidden_change
from unmix.samplers.multivariate.variates import accepts


@apart
def _prepare(prior: NormalWishartPrior, offset: float, clusters: Clusters, j: int, space: Buffers) -> None:
    """Work out the parts of cluster j's predictive density that are the same for every row.

    Shared covariances are held fixed, not summed out, and then the density is normal rather than Student.
    """
    matrix, whitener, pooling, d = (
        space.matrices[0],
        space.covariance[j],
        clusters.pooling[0],
        len(clusters.shape),
    )
    if prior.shared:
        assign(whitener, 1.0, clusters.whitener[j])
    else:
        assign(matrix, pooling, clusters.shape)
        add(matrix, 1.0, clusters.scatter[j])
        for a in range(d):
            matrix[a, a] += pooling * prior.rounding[a]
        factorise(matrix, prior.block)
        invert(matrix, whitener)
    determinant = log_determinant(whitener)
    for inside in range(2):
        size = clusters.size[j] - inside
        level = math.log(size + offset) + determinant
        if not prior.shared:
            half = 0.5 * (pooling + size)
            level += d / prior.block * (math.lgamma(half) - math.lgamma(half - 0.5 * prior.block))
        space.numbers[inside, j] = level


@inner
def _log_predictive(
    prior: NormalWishartPrior,
    clusters: Clusters,
    j: int,
    inside: int,
    point: Array,
    latent: float,
    space: Buffers,
) -> float:
    """The log odds that `point` joins cluster j's other rows. `inside` is 1 if it is now among them."""
    size, whitener = clusters.size[j], space.covariance[j]
    others = clusters.mass[j] - inside * latent
    shrink = others / (others + latent)
    stretch = -latent / shrink if inside else latent * shrink
    power = 0.5 * (clusters.pooling[0] + size - 2) if inside else -0.5 * (clusters.pooling[0] + size)
    level = space.numbers[inside, j] + 0.5 * len(point) * vlog(shrink)
    if prior.block == 1:
        for a in range(len(point)):
            distance = (whitener[a, a] * (point[a] - clusters.centre[j, a])) ** 2
            level += power * vlog(max(1 + stretch * distance, 1e-15))
        return level
    distance = squared_distance(whitener, point, clusters.centre[j])
    if prior.shared:
        return level - 0.5 * abs(stretch) * distance
    return level + power * vlog(max(1 + stretch * distance, 1e-15))


@inner
def _log_evidence(
    prior: NormalWishartPrior, offset: float, clusters: Clusters, j: int, matrix: Array
) -> float:
    """The terms of the flat posterior that change with cluster j's rows."""
    total = math.lgamma(clusters.size[j] + offset) - 0.5 * len(matrix) * math.log(clusters.mass[j])
    df = posterior_rate(prior, clusters, j, j + 1, matrix)
    return total + log_wishart_integral(df, matrix, prior.block)


@apart
def transfer_rows(
    rng: Generator,
    prior: NormalWishartPrior,
    offset: float,
    clusters: Clusters,
    trial: Clusters,
    rows: RowState,
    picking: Array,
    visits: int,
    buffer: MomentBuffer,
    space: Buffers,
) -> None:
    """Offer each of `visits` rows, drawn from the distribution function `picking`, another free cluster."""
    t, step, matrix, odds = clusters.occupied[0], space.vectors[0], space.matrices[0], space.numbers[2]
    if t - prior.known <= 1 or visits == 0:
        return
    cumulative = space.numbers[3, : t - prior.known + 1]
    copy_clusters(clusters, trial)
    for j in range(prior.known, t):
        _prepare(prior, offset, clusters, j, space)
    for _ in range(visits):
        row = pick(picking, rng.random())
        old, point, latent = as_index(rows.label[row]), rows.values[row], rows.latent[row]
        if old < prior.known or clusters.size[old] == 1:
            continue
        peak, total = -np.inf, 0.0
        for j in range(prior.known, t):
            odds[j] = _log_predictive(prior, clusters, j, as_index(j == old), point, latent, space)
            peak = max(peak, odds[j])
        for j in range(prior.known, t):
            total += vexp(odds[j] - peak)
            cumulative[j - prior.known + 1] = total
        new = prior.known + pick(cumulative, rng.random() * total)
        if new == old:
            continue

        absorb(trial, old, point, -1.0, -latent, step)
        absorb(trial, new, point, 1.0, latent, step)
        log_ratio = 0.0 if prior.shared else odds[old] - odds[new]
        for j in (old, new):
            if prior.shared:
                draw_mean(rng, trial, j, 0.0)
            else:
                draw_flat(rng, prior, trial, j, j + 1, matrix, 0.0)
                log_ratio += _log_evidence(prior, offset, trial, j, matrix)
                log_ratio -= _log_evidence(prior, offset, clusters, j, matrix)
            log_ratio += log_hidden_change(
                clusters.size[j], clusters.hidden[j], offset, prior.most_per_seen, 1.0 - 2 * (j == old)
            )
            log_ratio += log_mean_prior(prior.mean, trial.mean[j])
            log_ratio -= log_mean_prior(prior.mean, clusters.mean[j])
        if accepts(rng, log_ratio):
            rows.label[row] = new
            if odds[new] - odds[old] > FAR:
                recount(buffer, trial, rows)
            for j in (old, new):
                copy_cluster(trial, j, clusters, j)
                _prepare(prior, offset, clusters, j, space)
        else:
            for j in (old, new):
                copy_cluster(clusters, j, trial, j)
