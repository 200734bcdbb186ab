"""Splitting a cluster in two, and merging two into one, with their parameters summed out.

A merge retraces the steps of the split that it undoes, to find that split's probability (Jain & Neal 2004).
The split's acceptance ratio is

    (evidence ratio) x (partition prior ratio) x (Jacobian of `carry_shape`)
        x (odds of picking the merge, against the split) / (probability of the allocation),

and `settle` then corrects for the prior on the means. The rows' latent weights stay as they are. A known
cluster is always the first side, so it can give rows to a new cluster and take in a free one.
"""

import math

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, inner
from unmix.numerics.triangular import add, as_index, assign
from unmix.priors.multinormal import NormalWishartPrior
from unmix.priors.partitions import PartitionPrior
from unmix.samplers.multivariate.conjugate import carry_shape, evidence, settle
from unmix.samplers.multivariate.sequential_allocation import Pair, allocate, line_up
from unmix.samplers.multivariate.state import (
    Buffers,
    Clusters,
    RowState,
    absorb,
    copy_cluster,
    copy_clusters,
    pick,
    relabel,
)
from unmix.samplers.multivariate.stored_splits import ANCHORS, StoredSplits, note
from unmix.samplers.multivariate.truncation import log_hidden_factor

_PROMISING = 1e-3  # the chance of acceptance from which a split is stored
_STRONG_POOLING = 3  # for each column, from which half the moves carry the shape along


@inner
def log_partition(partition: PartitionPrior, most: int, clusters: Clusters) -> float:
    total = partition.log_v[clusters.occupied[0]]
    for j in range(clusters.occupied[0]):
        total += math.lgamma(clusters.size[j] + partition.offset)
        total += log_hidden_factor(clusters.size[j], clusters.hidden[j], partition.offset, most)
    return total


@inner
def _divide(pair: Pair, m: int, seen: int, parent: int, trial: Clusters) -> None:
    """Put the sides' moments in `trial`. The first keeps the parameters of its parent, which may be known."""
    sides = pair.sides
    for side in range(2):
        slot, hidden = trial.occupied[0] if side else parent, 0.0
        for i in range(m):
            hidden += pair.shares[side, i] if pair.members[i] >= seen else 0.0
        trial.size[slot], trial.mass[slot], trial.hidden[slot] = sides.size[side], sides.mass[side], hidden
        for a in range(len(trial.shape)):
            trial.centre[slot, a] = sides.centre[side, a]
        assign(trial.scatter[slot], 1.0, sides.scatter[side])
    trial.occupied[0] += 1


@inner
def _set_background(
    prior: NormalWishartPrior, merged: Clusters, j: int, carry: bool, tied: bool, sides: Clusters
) -> None:
    """Give the sides what is known of their covariance without cluster j's rows, as a rate and its df.

    A shape that the move will `carry` along counts for little, since it still spans the gap between them.
    """
    sides.pooling[0] = (1.0 if tied else 3.0) * prior.block if carry else merged.pooling[0]
    assign(sides.shape, sides.pooling[0], merged.shape)
    for other in range(merged.occupied[0]):
        if tied and other != j:
            sides.pooling[0] += max(merged.size[other] - 1, 0.0)
            add(sides.shape, 1.0, merged.scatter[other])


@inner
def merge_moments(clusters: Clusters, kept: int, gone: int, step: Array) -> None:
    """Pool two clusters in slot `kept`, which is the lower, and move the last cluster to slot `gone`."""
    absorb(clusters, kept, clusters.centre[gone], clusters.size[gone], clusters.mass[gone], step)
    add(clusters.scatter[kept], 1.0, clusters.scatter[gone])
    clusters.hidden[kept] += clusters.hidden[gone]
    clusters.occupied[0] -= 1
    copy_cluster(clusters, clusters.occupied[0], clusters, gone)


@apart
def _log_target_ratio(
    prior: NormalWishartPrior,
    partition: PartitionPrior,
    clusters: Clusters,
    trial: Clusters,
    carry: bool,
    space: Buffers,
) -> float:
    log_jacobian = carry_shape(prior, clusters, clusters.pooling[0], trial, space.matrices) if carry else 0.0
    log_likelihood = evidence(prior, trial, space.matrices[0]) - evidence(prior, clusters, space.matrices[0])
    most = prior.most_per_seen
    log_prior = log_partition(partition, most, trial) - log_partition(partition, most, clusters)
    return log_likelihood + log_prior + log_jacobian


@inner
def _log_choice_ratio(t: int, one: float, other: float) -> float:
    """The log odds of picking a merge and its anchors, against the split from t clusters that it undoes."""
    return math.log(t / (t + 2) * (one + other) * (one + other - 1) / (2 * one * other))


@apart
def split_or_merge(
    rng: Generator,
    prior: NormalWishartPrior,
    partition: PartitionPrior,
    clusters: Clusters,
    trial: Clusters,
    rows: RowState,
    pair: Pair,
    stored: StoredSplits,
    recalled: bool,
    log_bonus: float,
    eager: bool,
    space: Buffers,
) -> int:
    """Try a split or a merge. Returns how many rows were handled.

    A stored split's anchors decide which: a split if they are in one cluster. Otherwise it is any of the t
    splits and t (t - 1) / 2 merges.

    Two options are for the warm-up alone, because they change the target. `log_bonus` is added to the log
    ratio. An `eager` merge supposes that a split would find the very sides that it pools, so that clusters
    which no split would find again cannot outstay their support.
    """
    t, matrix, entry, anchors = clusters.occupied[0], space.matrices[0], -1, (-1, -1)
    if recalled:
        entry = pick(stored.picking, rng.random() * stored.picking[-1])
        known = stored.anchors[entry]
        anchors = (
            as_index(known[0, int(rng.random() * ANCHORS)]),
            as_index(known[1, int(rng.random() * ANCHORS)]),
        )
        first, second = as_index(rows.label[anchors[0]]), as_index(rows.label[anchors[1]])
        stored.tries[entry] += 1
        if min(first, second) < 0:
            return 0
    else:
        first, second = int(rng.random() * t), int(rng.random() * (t + 1))
        second = first if second == t else second
    splitting = first == second
    kept, gone = min(first, second), max(first, second)
    if splitting and (clusters.size[first] < 2 or partition.log_v[t + 1] == -np.inf):
        return 0
    if not splitting and (second < prior.known or clusters.size[first] == 0):
        return 0
    carry = not prior.shared and clusters.pooling[0] > _STRONG_POOLING * prior.block and rng.random() < 0.5
    needed = math.log(rng.random()) - log_bonus
    copy_clusters(clusters, trial)
    log_ratio, seen = 0.0, len(rows.observed)
    if not splitting:
        merge_moments(trial, kept, gone, space.vectors[0])
        log_ratio = _log_target_ratio(prior, partition, clusters, trial, carry, space)
        log_ratio -= 0.0 if recalled else _log_choice_ratio(t - 1, clusters.size[kept], clusters.size[gone])
        if log_ratio < needed:  # the probability of the split that it undoes can only lower the ratio
            return 0

    m = line_up(rng, pair, rows, first, second, anchors)
    # Under strong pooling the sides' covariances are all but one, and fitting two would misplace rows.
    tied = prior.shared or (carry and rng.random() * (m / 2 + clusters.pooling[0]) > m / 2)
    _set_background(prior, clusters if splitting else trial, kept, carry, tied, pair.sides)
    eager &= not splitting
    for side in range(2):
        if eager:
            copy_cluster(clusters, second if side else first, pair.sides, side)
        elif recalled:
            copy_cluster(stored.sides, 2 * entry + side, pair.sides, side)
    log_q = allocate(
        rng, prior, pair, m, rows.label, -1 if splitting else first, recalled or eager, tied, space
    )
    if splitting:
        _divide(pair, m, seen, kept, trial)
        log_ratio = _log_target_ratio(prior, partition, clusters, trial, carry, space) - log_q
        log_ratio += 0.0 if recalled else _log_choice_ratio(t, trial.size[kept], trial.size[t])
    else:
        log_ratio += log_q

    chance = math.exp(min(log_ratio + log_bonus, 0.0))
    if recalled and chance > 0:  # a NaN must not spoil the sum
        stored.gain[entry] += chance
    if chance > _PROMISING:
        note(stored, pair.sides, pair.members[:m], pair.shares[1], seen, chance)
    if not (needed < log_ratio and settle(rng, prior, clusters, trial, matrix)):
        return m
    if splitting:
        for i in range(m):
            rows.label[pair.members[i]] = t if pair.shares[1, i] else kept
    else:
        relabel(rows.label, gone, kept)
        relabel(rows.label, t - 1, gone)
    return m
