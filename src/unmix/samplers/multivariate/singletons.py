"""The birth and death of clusters that hold one row."""

import math

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner
from unmix.numerics.multinormal import LOG_ROOT_2PI
from unmix.numerics.triangular import log_determinant, squared_distance
from unmix.priors.multinormal import ComponentPrior, log_mean_prior
from unmix.priors.partitions import PartitionPrior
from unmix.samplers.multivariate.conjugate import draw_flat, posterior_rate
from unmix.samplers.multivariate.ledger import Ledger, recount
from unmix.samplers.multivariate.state import (
    FAR,
    Clusters,
    Rows,
    Space,
    absorb,
    clear,
    copy_cluster,
    pick,
    relabel,
)
from unmix.samplers.multivariate.sweep import log_height
from unmix.samplers.multivariate.variates import accepts


@inner
def _log_odds_alone(
    prior: ComponentPrior, partition: PartitionPrior, clusters: Clusters, alone: int, host: int, space: Space
) -> float:
    """The log odds that the row in cluster `alone` stays there rather than joins any other.

    `host` is a cluster whose size still counts the row, or -1. Leaves the others' shares in `space.numbers`.
    """
    point, share, matrix = clusters.centre[alone], space.numbers[2], space.matrices[0]
    others = clusters.occupied[0] - (host < 0)
    peak = -np.inf
    for j in range(clusters.occupied[0]):
        share[j] = -np.inf
        if j != alone:
            share[j] = math.log(clusters.size[j] - (j == host) + partition.offset)
            share[j] += log_height(clusters.whitener[j], prior.rounding)
            share[j] -= 0.5 * squared_distance(clusters.whitener[j], point, clusters.mean[j])
            peak = max(peak, share[j])
    total = 0.0
    for j in range(clusters.occupied[0]):
        share[j] = math.exp(share[j] - peak)
        total += share[j]
    for j in range(clusters.occupied[0]):
        share[j] /= total

    # What rounding takes from the row's density in a cluster of its own.
    if prior.shared:
        blur = log_height(clusters.whitener[0], prior.rounding) - log_determinant(clusters.whitener[0])
        blur += len(point) * LOG_ROOT_2PI
    else:
        posterior_rate(prior, clusters, alone, alone, matrix)
        blur = log_determinant(matrix)
        posterior_rate(prior, clusters, alone, alone + 1, matrix)
        blur = clusters.pooling[0] * (blur - log_determinant(matrix))
    opening = partition.log_v[others + 1] - partition.log_v[others] + math.lgamma(1 + partition.offset)
    return opening + blur - peak - math.log(total)


@inner
def birth_or_death(
    rng: Generator,
    prior: ComponentPrior,
    partition: PartitionPrior,
    clusters: Clusters,
    rows: Rows,
    picking: Array,
    ledger: Ledger,
    space: Space,
) -> bool:
    """Move a row to a cluster of its own, or such a row to another cluster.

    `picking` is the fixed distribution function by which a birth picks its row, starting with 0. The prior
    of the newborn's mean is read at the row first, and corrected once the mean is drawn.
    """
    t, step = clusters.occupied[0], space.vectors[0]
    singletons, alone = 0, t
    for j in range(t):
        if clusters.size[j] == 1:
            singletons += 1
            if rng.random() * singletons < 1:
                alone = j
    birth, host, row = rng.random() < 0.5, -1, 0
    if birth:
        row = pick(picking, rng.random())
        host, alone = rows.label[row], t
        if clusters.size[host] == 1 or partition.log_v[t + 1] == -np.inf:
            return False
        singletons += 2 if clusters.size[host] == 2 else 1
        clear(clusters, alone)
        absorb(clusters, alone, rows.values[row], 1.0, step)
    elif singletons == 0 or t == 1:
        return False
    else:
        while rows.label[row] != alone:
            row += 1

    at_row = log_mean_prior(prior.mean, rows.values[row])
    log_odds = _log_odds_alone(prior, partition, clusters, alone, host, space) + at_row
    log_odds -= math.log((picking[row + 1] - picking[row]) * singletons)
    if not accepts(rng, log_odds if birth else -log_odds):
        return False
    if birth:
        draw_flat(rng, prior, clusters, alone, alone + 1, space.matrices[0], 0.0)
    correction = log_mean_prior(prior.mean, clusters.mean[alone]) - at_row
    if not accepts(rng, correction if birth else -correction):
        return False

    if birth:
        absorb(clusters, host, rows.values[row], -1.0, step)
        rows.label[row] = alone
        clusters.occupied[0] += 1
        if log_odds > FAR:
            recount(ledger, clusters, rows.values, rows.label)
        return True
    uniform = rng.random()
    for j in range(t):
        if j != alone and (host < 0 or uniform >= 0):
            host = j
            uniform -= space.numbers[2, j]
    absorb(clusters, host, rows.values[row], 1.0, step)
    rows.label[row] = host
    copy_cluster(clusters, t - 1, clusters, alone)
    relabel(rows.label, t - 1, alone)
    clusters.occupied[0] -= 1
    return True
