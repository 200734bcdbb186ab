"""The birth and death of clusters that hold one row, after Neal's (2000) Algorithm 7.

A birth picks a row by a fixed law and draws its cluster's parameters from their flat posterior. A death picks
one of the singletons, and sends its row to another cluster, or to the strays, by a Gibbs step. The birth's
acceptance ratio is

    (prior odds of one more cluster) x (mean prior) / (the row's weighted density everywhere else)
        / (chance of picking the row x number of singletons after the birth).

A Student row's latent weight is summed out of that ratio, and drawn afresh wherever the row goes.
"""

import math

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, inner
from unmix.numerics.multinormal import LOG_ROOT_2PI, MISSING, log_student_ratio
from unmix.numerics.triangular import as_index, log_determinant, squared_distance
from unmix.priors.multinormal import NormalWishartPrior, log_mean_prior
from unmix.priors.partitions import PartitionPrior
from unmix.samplers.multivariate.conjugate import draw_flat, log_height, log_rounding, posterior_rate
from unmix.samplers.multivariate.moments import MomentBuffer, recount
from unmix.samplers.multivariate.state import (
    FAR,
    STRAY,
    Buffers,
    Clusters,
    RowState,
    absorb,
    clear,
    pick,
    remove,
)
from unmix.samplers.multivariate.student import draw_latent
from unmix.samplers.multivariate.truncation import log_hidden_change
from unmix.samplers.multivariate.variates import accepts


@inner
def log_density_as_stray(rows: RowState, row: int) -> float:
    """The row's density as a stray, with the pseudo-prior of what fills its gaps."""
    total = rows.log_stray[row]
    for a in range(rows.values.shape[1] if len(rows.noise) else 0):
        if rows.noise[row, a] >= MISSING:
            total -= LOG_ROOT_2PI + 0.5 * rows.values[row, a] ** 2
    return total


@inner
def log_density_in(prior: NormalWishartPrior, clusters: Clusters, j: int, point: Array) -> float:
    """Under cluster j's parameters, with any latent weight summed out."""
    df, d, height = clusters.df[0], len(point), log_height(clusters.whitener[j], prior.rounding)
    distance = squared_distance(clusters.whitener[j], point, clusters.mean[j])
    if df == np.inf:
        return height - 0.5 * distance
    return height + log_student_ratio(df, d) - 0.5 * (df + d) * math.log1p(distance / df)


@inner
def _log_odds_alone(
    prior: NormalWishartPrior,
    partition: PartitionPrior,
    clusters: Clusters,
    rows: RowState,
    row: int,
    alone: int,
    space: Buffers,
) -> float:
    """The log odds that `row` is by itself in cluster `alone`, rather than anywhere else.

    Leaves the shares of the other clusters, and then of the strays, in `space.numbers[2]`.
    """
    t, host = clusters.occupied[0], rows.label[row]
    point, share, matrix = rows.values[row], space.numbers[2], space.matrices[0]
    others = t - (host == alone)
    share[t] = -np.inf
    if prior.stray_concentration > 0:
        share[t] = math.log(clusters.strays[0] - (host == STRAY) + prior.stray_concentration)
        share[t] += log_density_as_stray(rows, row)
    peak = share[t]
    for j in range(t):
        share[j] = -np.inf
        if j != alone:
            size = clusters.size[j] - (j == host)
            share[j] = math.log(size + partition.offset)
            share[j] += log_hidden_change(
                size, clusters.hidden[j], partition.offset, prior.most_per_seen, 1.0
            )
            share[j] += log_density_in(prior, clusters, j, point)
            peak = max(peak, share[j])
    total = 0.0
    for j in range(t + 1):
        share[j] = math.exp(share[j] - peak)
        total += share[j]
    for j in range(t + 1):
        share[j] /= total

    # What rounding takes from the row's density in a cluster of its own.
    if prior.shared:
        blur = log_rounding(clusters.whitener[0], prior.rounding)
    else:
        posterior_rate(prior, clusters, alone, alone, matrix)
        blur = log_determinant(matrix)
        posterior_rate(prior, clusters, alone, alone + 1, matrix)
        blur = clusters.pooling[0] * (blur - log_determinant(matrix))
    opening = partition.log_v[others + 1] - partition.log_v[others] + math.lgamma(1 + partition.offset)
    return opening + blur - peak - math.log(total)


@inner
def _join(clusters: Clusters, rows: RowState, row: int, host: int, sign: float, step: Array) -> None:
    """Add a row to a cluster or to the strays. A `sign` of -1 takes it out."""
    if host == STRAY:
        clusters.strays[0] += sign
    else:
        absorb(clusters, host, rows.values[row], sign, sign * rows.latent[row], step)


@apart
def birth_or_death(
    rng: Generator,
    prior: NormalWishartPrior,
    partition: PartitionPrior,
    clusters: Clusters,
    rows: RowState,
    picking: Array,
    buffer: MomentBuffer,
    space: Buffers,
) -> bool:
    """Move a row to a cluster of its own, or such a row to another cluster.

    `picking` is the fixed distribution function by which a birth picks its row, starting with 0. The prior
    of the newborn's mean is read at the row first, and corrected once the mean is drawn.
    """
    t, step = clusters.occupied[0], space.vectors[0]
    singletons, alone = 0, t
    for j in range(prior.known, t):
        if clusters.size[j] == 1:
            singletons += 1
            if rng.random() * singletons < 1:
                alone = j
    birth, host, row = rng.random() < 0.5, -1, as_index(0)
    if birth:
        row = pick(picking, rng.random())
        host, alone = rows.label[row], t
        company = clusters.size[host] if host >= prior.known else np.inf
        if company == 1 or partition.log_v[t + 1] == -np.inf:
            return False
        if host >= 0 and clusters.size[host] - 1 > prior.most_per_seen * (
            clusters.size[host] - clusters.hidden[host] - 1
        ):
            return False
        singletons += 2 if company == 2 else 1
        clear(clusters, alone)
        absorb(clusters, alone, rows.values[row], 1.0, draw_latent(rng, clusters.df[0], 0.0, 0.0), step)
    elif singletons == 0 or t == 1:
        return False
    else:
        while rows.label[row] != alone:
            row += 1

    at_row = log_mean_prior(prior.mean, rows.values[row])
    log_odds = _log_odds_alone(prior, partition, clusters, rows, row, alone, space) + at_row
    log_odds -= math.log((picking[row + 1] - picking[row]) * singletons)
    if not accepts(rng, log_odds if birth else -log_odds):
        return False
    if birth:
        draw_flat(rng, prior, clusters, alone, alone + 1, space.matrices[0], 0.0)
    correction = log_mean_prior(prior.mean, clusters.mean[alone]) - at_row
    if not accepts(rng, correction if birth else -correction):
        return False

    if birth:
        _join(clusters, rows, row, as_index(host), -1.0, step)
        rows.label[row], rows.latent[row] = alone, clusters.mass[alone]
        clusters.occupied[0] += 1
        if log_odds > FAR:
            recount(buffer, clusters, rows)
        return True
    uniform = rng.random()
    for j in range(t + 1):
        if space.numbers[2, j] > 0 and uniform >= 0:
            host = j if j < t else STRAY
            uniform -= space.numbers[2, j]
    if host >= 0:
        distance = squared_distance(clusters.whitener[host], rows.values[row], clusters.mean[host])
        rows.latent[row] = draw_latent(rng, clusters.df[0], float(len(step)), distance)
    else:
        rows.latent[row] = draw_latent(rng, clusters.df[0], 0.0, 0.0)
    _join(clusters, rows, row, as_index(host), 1.0, step)
    rows.label[row] = host
    remove(clusters, rows.label, alone)
    return True
