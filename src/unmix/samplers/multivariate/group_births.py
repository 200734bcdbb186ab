"""The birth and death of clusters of a few neighbouring rows, by reversible jump (Green 1995).

A few outliers that are alike may share a cluster, although none would have one alone. Moves of single rows
seldom cross that valley, and a split seldom finds so few rows among so many.

Either move takes a fixed list of neighbours. A birth draws a covariance from its prior, and a mean around
the first of them. Each of the others joins with odds `_EAGERNESS` f / g, where f is its density there and g
its weighted density where it is now. A death sends the rows in turn to other clusters or to the strays, by
Gibbs steps. With the latent weights summed out, the birth's acceptance ratio is

    (prior odds of one more cluster of m rows) x (mean prior) x (f of each row but the first)
        / (each row's weighted density everywhere else) / (probability that just these rows join).
"""

import math

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, inner
from unmix.numerics.triangular import as_index, assign, squared_distance
from unmix.priors.multinormal import NormalWishartPrior, log_mean_prior
from unmix.priors.partitions import PartitionPrior
from unmix.samplers.multivariate.birth_death import log_density_as_stray, log_density_in
from unmix.samplers.multivariate.conjugate import draw_mean, draw_wishart, log_rounding, posterior_rate
from unmix.samplers.multivariate.moments import MomentBuffer, recount
from unmix.samplers.multivariate.state import (
    SLOTS,
    STRAY,
    Buffers,
    Clusters,
    Indices,
    RowState,
    absorb,
    clear,
    pick,
    remove,
)
from unmix.samplers.multivariate.student import draw_latent
from unmix.samplers.multivariate.variates import accepts

_EAGERNESS = 3.0
_STAYS = -1  # the host of a row that is not in the group


@inner
def _place(label: int) -> int:
    """Of a cluster's weight, or the strays', in an array."""
    return SLOTS if label == STRAY else label


@inner
def _log_share(
    prior: NormalWishartPrior, clusters: Clusters, rows: RowState, row: int, label: int, weight: Array
) -> float:
    if label == STRAY:
        return math.log(weight[SLOTS]) + log_density_as_stray(rows, row)
    return math.log(weight[label]) + log_density_in(prior, clusters, label, rows.values[row])


@inner
def _draw_around(
    rng: Generator, prior: NormalWishartPrior, clusters: Clusters, point: Array, space: Buffers
) -> None:
    """Draw parameters into the first free slot."""
    j, matrix = clusters.occupied[0], space.matrices[0]
    clear(clusters, j)
    absorb(clusters, j, point, 1.0, draw_latent(rng, clusters.df[0], 0.0, 0.0), space.vectors[0])
    if prior.shared:
        assign(clusters.whitener[j], 1.0, clusters.whitener[0])
    else:
        df = posterior_rate(prior, clusters, j, j, matrix)
        draw_wishart(rng, df, matrix, prior.block, clusters.whitener[j], 0.0)
    draw_mean(rng, clusters, j, 0.0)


@apart
def _join(
    rng: Generator,
    prior: NormalWishartPrior,
    clusters: Clusters,
    rows: RowState,
    near: Indices,
    host: Indices,
    j: int,
    weight: Array,
) -> float:
    """The ratio's terms in f and in who joins cluster j. If it is new, rows join now and get a `host`."""
    total = 0.0
    for i in range(1, len(near)):
        row = as_index(near[i])
        label = as_index(rows.label[row] if host[i] == _STAYS else host[i])
        log_density = log_density_in(prior, clusters, j, rows.values[row])
        log_odds = math.log(_EAGERNESS) + log_density - _log_share(prior, clusters, rows, row, label, weight)
        log_total = max(log_odds, 0.0) + math.log1p(math.exp(-abs(log_odds)))
        if j == clusters.occupied[0] and accepts(rng, log_odds - log_total):
            host[i] = label
        total += log_total if host[i] == _STAYS else log_total - log_odds + log_density
    return total


@apart
def _disperse(
    rng: Generator,
    prior: NormalWishartPrior,
    clusters: Clusters,
    rows: RowState,
    near: Indices,
    host: Indices,
    j: int,
    space: Buffers,
) -> float:
    """The log weighted density of cluster j's rows elsewhere. Unless it is new, they now draw a `host`."""
    t, total = clusters.occupied[0], 0.0
    weight, share, cumulative = space.numbers[0], space.numbers[1], space.numbers[2]
    for i in range(len(near)):
        if host[i] == _STAYS:
            continue
        peak, cumulative[0] = -np.inf, 0.0
        for other in range(t + 1):
            label = as_index(other if other < t else STRAY)
            share[other] = (
                -np.inf if label == j else _log_share(prior, clusters, rows, as_index(near[i]), label, weight)
            )
            peak = max(peak, share[other])
        for other in range(t + 1):
            cumulative[other + 1] = cumulative[other] + math.exp(share[other] - peak)
        total += peak + math.log(cumulative[t + 1])
        if j < t:
            other = pick(cumulative[: t + 2], rng.random() * cumulative[t + 1])
            host[i] = other if other < t else STRAY
        weight[_place(host[i])] += 1
    return total


@apart
def group_birth_or_death(
    rng: Generator,
    prior: NormalWishartPrior,
    partition: PartitionPrior,
    clusters: Clusters,
    rows: RowState,
    near: Indices,
    host: Indices,
    buffer: MomentBuffer,
    space: Buffers,
) -> None:
    """`host` is room for the labels of `near`. The model has strays, and no known clusters or hidden rows."""
    t, label, weight, is_birth = clusters.occupied[0], rows.label, space.numbers[0], rng.random() < 0.5
    j, m = t if is_birth else as_index(label[near[0]]), 0
    for i in range(len(near)):
        host[i] = j if label[near[i]] == j else _STAYS
        m += label[near[i]] == j
    if partition.log_v[t + 1] == -np.inf if is_birth else (j < 0 or t == 1 or m < max(clusters.size[j], 2)):
        return
    for other in range(t):
        weight[other] = clusters.size[other] + partition.offset
    weight[SLOTS] = clusters.strays[0] + prior.stray_concentration
    if is_birth:
        _draw_around(rng, prior, clusters, rows.values[near[0]], space)
        host[0] = label[near[0]]
        log_ratio = _join(rng, prior, clusters, rows, near, host, j, weight)
        for i in range(len(near)):
            if host[i] != _STAYS:
                m, weight[_place(host[i])] = m + 1, weight[_place(host[i])] - 1
                if host[i] >= 0 and weight[host[i]] < partition.offset + 0.5:
                    return
        if m == 1:
            return
        log_ratio -= _disperse(rng, prior, clusters, rows, near, host, j, space)
    else:
        log_ratio = -_disperse(rng, prior, clusters, rows, near, host, j, space)
        log_ratio += _join(rng, prior, clusters, rows, near, host, j, weight)
    others = t if is_birth else t - 1
    log_ratio += partition.log_v[others + 1] - partition.log_v[others] + math.lgamma(m + partition.offset)
    log_ratio += log_mean_prior(prior.mean, clusters.mean[j]) + log_rounding(
        clusters.whitener[j], prior.rounding
    )
    if not accepts(rng, log_ratio if is_birth else -log_ratio):
        return

    for i in range(len(near)):
        if host[i] != _STAYS:
            row, new, d, distance = near[i], j if is_birth else host[i], 0.0, 0.0
            if new != STRAY:
                d = len(prior.rounding)
                distance = squared_distance(clusters.whitener[new], rows.values[row], clusters.mean[new])
            label[row], rows.latent[row] = new, draw_latent(rng, clusters.df[0], d, distance)
    if is_birth:
        clusters.occupied[0] += 1
    else:
        remove(clusters, label, j)
    recount(buffer, clusters, rows)
