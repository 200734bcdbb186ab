"""Splitting a cluster in two, and merging two into one, with their parameters summed out.

Two anchor rows seed the sides, and the other rows are placed in batches by the sides' predictive densities.
A plain proposal fits the sides to the rows placed so far (Dahl's sequential allocation). A fitted one first
runs EM, and counts the rows still to be placed by their shares, which is what large clusters need. A merge
retraces the same steps to find the probability of the split that it undoes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from unmix.base.compiling import inner
from unmix.base.triangular import add, as_index, assign, invert, log_determinant
from unmix.base.vectormath import vexp, vlog
from unmix.inference.multivariate.conjugate import carry_shape, evidence, factorise, settle
from unmix.inference.multivariate.state import (
    Clusters,
    Floats,
    Indices,
    Rows,
    Space,
    absorb,
    copy_cluster,
    copy_clusters,
    new_clusters,
    relabel,
)
from unmix.model.multinormal import TILE, gather, score_exact
from unmix.model.multinormal_prior import ComponentPrior
from unmix.model.partitions import PartitionPrior

_CHUNK = 4 * TILE
_FITTED_ROWS = 2048  # EM looks at no more rows than this
_EM_STEPS = 8
_FITTED_BATCHES = 4


class Pair(NamedTuple):
    """The rows in play: their `members`, `columns`, and each row's `shares` in the two `sides`."""

    members: Indices
    columns: Floats
    shares: Floats
    sides: Clusters


def new_pair(n: int, d: int) -> Pair:
    return Pair(np.zeros(n + 1, np.int32), np.zeros((d, n)), np.zeros((2, n)), new_clusters(d))


@inner
def log_partition(partition: PartitionPrior, clusters: Clusters) -> float:
    total = partition.log_v[clusters.occupied[0]]
    for j in range(clusters.occupied[0]):
        total += math.lgamma(clusters.size[j] + partition.offset)
    return total


@inner
def _measure(pair: Pair, used: int, block: int) -> None:
    """Set each side's moments from the first `used` rows, weighted by their shares."""
    columns, sides, d = pair.columns, pair.sides, len(pair.columns)
    for side in range(2):
        share, centre, scatter = pair.shares[side], sides.centre[side], sides.scatter[side]
        size = 0.0
        for i in range(used):
            size += share[i]
        sides.size[side] = size
        for a in range(d):
            total = 0.0
            for i in range(used):
                total += share[i] * columns[a, i]
            centre[a] = total / size
            for b in range(a + 1):
                scatter[a, b] = 0.0
        for start in range(0, used, _CHUNK):
            stop = min(start + _CHUNK, used)
            weight = share[start:stop]
            for a in range(d):
                for b in range(0 if block > 1 else a, a + 1):
                    first, second = columns[a, start:stop], columns[b, start:stop]
                    total, first_centre, second_centre = 0.0, centre[a], centre[b]
                    for i in range(len(weight)):
                        total += weight[i] * (first[i] - first_centre) * (second[i] - second_centre)
                    scatter[a, b] += total


@inner
def _share_out(prior: ComponentPrior, pair: Pair, used: int, first: int, stop: int, space: Space) -> None:
    """Fit the sides to `used` rows, and set the shares of rows first..stop - 1 by their Student densities."""
    sides, matrix, d = pair.sides, space.matrices[0], len(pair.columns)
    _measure(pair, used, prior.block)
    dfs, levels = space.numbers[0], space.numbers[1]
    for side in range(2):
        df = sides.pooling[0] - prior.block + 1
        assign(matrix, 1.0, sides.shape)
        for counted in range(2):
            if counted == side or prior.shared:
                df += sides.size[counted] - 1
                add(matrix, 1.0, sides.scatter[counted])
                for a in range(d):
                    matrix[a, a] += sides.size[counted] * prior.rounding[a]
        assign(matrix, 1 + 1 / sides.size[side], matrix)
        if prior.block == 1:  # many columns with a t each are closer to a t with their total df
            assign(matrix, float(d), matrix)
            df *= d
        factorise(matrix, prior.block)
        invert(matrix, sides.whitener[side])
        dfs[side] = 0.5 * (df + d)
        levels[side] = math.log(sides.size[side]) - log_determinant(matrix)
        levels[side] += math.lgamma(dfs[side]) - math.lgamma(0.5 * df)
    lead, power, other_power = levels[0] - levels[1], dfs[0], dfs[1]
    for start in range(first, stop, TILE):
        end = min(start + TILE, stop)
        for side in range(2):
            out = pair.shares[side, start:end]
            score_exact(
                pair.columns, start, sides.centre[side], sides.whitener[side], -0.5, out, space.lanes[0]
            )
        share, other = pair.shares[0, start:end], pair.shares[1, start:end]
        for i in range(len(share)):
            odds = vexp(
                min(max(lead - power * vlog(-2 * share[i]) + other_power * vlog(-2 * other[i]), -600), 600)
            )
            other[i] = 1 / (1 + odds)
            share[i] = odds * other[i]


@inner
def _place(rng: Generator, pair: Pair, label: Indices, forced: int, first: int, stop: int) -> float:
    """Put rows first..stop - 1 on a side: the first side if their label is `forced`, or at random if that
    is -1. Returns the log probability of doing so."""
    share, other, members = pair.shares[0, first:stop], pair.shares[1, first:stop], pair.members[first:stop]
    for i in range(len(share)):
        chosen = rng.random() < share[i] if forced < 0 else label[np.uint32(members[i])] == forced
        other[i] = share[i] if chosen else other[i]
        share[i] = 1.0 if chosen else 0.0
    total = 0.0
    for i in range(len(share)):
        total += vlog(other[i])
        other[i] = 1 - share[i]
    return total


@inner
def _allocate(
    rng: Generator, prior: ComponentPrior, pair: Pair, m: int, label: Indices, forced: int, space: Space
) -> float:
    """Divide the `m` rows between the sides. Returns the log probability of the division."""
    pair.shares[0, 0] = pair.shares[1, 1] = 1.0
    pair.shares[0, 1] = pair.shares[1, 0] = 0.0
    fitted = rng.random() * (m + 10 * len(pair.columns)) < 0.8 * m
    anchors = as_index(2)
    used, placed, log_q = anchors, anchors, 0.0
    if fitted:
        most, steps = min(m, _FITTED_ROWS), 0
        while steps < _EM_STEPS:
            stop = min(2 * used, most)
            _share_out(prior, pair, used, anchors, stop, space)
            steps += used == most
            used = stop
    while placed < m:
        stop = min(placed + (m // _FITTED_BATCHES + 1 if fitted else placed // 3 + 1), m)
        _share_out(prior, pair, used, placed, m if fitted else stop, space)
        log_q += _place(rng, pair, label, forced, placed, stop)
        placed, used = stop, m if fitted else stop
    return log_q


@inner
def _line_up(rng: Generator, pair: Pair, rows: Rows, first: int, second: int) -> int:
    """List the rows of two clusters in random order, after an anchor from each. Returns how many."""
    members, label = pair.members, rows.label
    m = 0
    for i in range(len(label)):
        members[m] = i
        m += (label[i] == first) | (label[i] == second)
    for i in range(m - 1):
        pick = i + int(rng.random() * (m - i))
        while i < 2 and label[members[pick]] != (second if i else first):
            pick = i + int(rng.random() * (m - i))
        members[i], members[pick] = members[pick], members[i]
    gather(rows.values, members[:m], pair.columns)
    return m


@inner
def _set_background(prior: ComponentPrior, merged: Clusters, j: int, sides: Clusters) -> None:
    """Give the sides what is known of their covariance without cluster j's rows, as a rate and its df."""
    sides.pooling[0] = merged.pooling[0]
    assign(sides.shape, merged.pooling[0], merged.shape)
    for other in range(merged.occupied[0]):
        if prior.shared and other != j:
            sides.pooling[0] += merged.size[other] - 1
            add(sides.shape, 1.0, merged.scatter[other])


@inner
def merge_moments(clusters: Clusters, kept: int, gone: int, step: Floats) -> None:
    """Pool two clusters in slot `kept`, which is the lower, and move the last cluster to slot `gone`."""
    absorb(clusters, kept, clusters.centre[gone], clusters.size[gone], step)
    add(clusters.scatter[kept], 1.0, clusters.scatter[gone])
    clusters.occupied[0] -= 1
    copy_cluster(clusters, clusters.occupied[0], clusters, gone)


@inner
def split_or_merge(
    rng: Generator,
    prior: ComponentPrior,
    partition: PartitionPrior,
    clusters: Clusters,
    trial: Clusters,
    rows: Rows,
    pair: Pair,
    space: Space,
) -> tuple[bool, int]:
    """Try one of the t splits and t (t - 1) / 2 merges. Returns the outcome and how many rows it handled."""
    t, matrix = clusters.occupied[0], space.matrices[0]
    first, second = int(rng.random() * t), int(rng.random() * (t + 1))
    second = first if second == t else second
    splitting = first == second
    kept, gone = min(first, second), max(first, second)
    if splitting and (clusters.size[first] < 2 or partition.log_v[t + 1] == -np.inf):
        return False, 0
    carry = not prior.shared and clusters.pooling[0] > 3 * prior.block and rng.random() < 0.5
    copy_clusters(clusters, trial)
    m, log_q = 0, 0.0
    if splitting:
        m = _line_up(rng, pair, rows, first, second)
        _set_background(prior, clusters, kept, pair.sides)
        log_q = _allocate(rng, prior, pair, m, rows.label, as_index(-1), space)
        _measure(pair, m, prior.block)
        for side in range(2):
            copy_cluster(pair.sides, side, trial, t if side else kept)
        trial.occupied[0] += 1
        one, other = trial.size[kept], trial.size[t]
    else:
        merge_moments(trial, kept, gone, space.vectors[0])
        one, other = clusters.size[kept], clusters.size[gone]

    log_jacobian = carry_shape(prior, clusters, trial, space.matrices) if carry else 0.0
    log_likelihood = evidence(prior, trial, matrix) - evidence(prior, clusters, matrix)
    log_prior = log_partition(partition, trial) - log_partition(partition, clusters)
    log_choice = math.log(t * (t + 1) / (trial.occupied[0] * (trial.occupied[0] + 1)))
    log_anchors = math.log((one + other) * (one + other - 1) / (2 * one * other))
    log_ratio = log_likelihood + log_prior + log_jacobian + log_choice
    log_ratio += log_anchors - log_q if splitting else -log_anchors
    needed = math.log(rng.random())
    if not splitting and needed < log_ratio:  # the retraced split can only lower the ratio
        m = _line_up(rng, pair, rows, first, second)
        _set_background(prior, trial, kept, pair.sides)
        log_ratio += _allocate(rng, prior, pair, m, rows.label, first, space)
    if not (needed < log_ratio and settle(rng, prior, clusters, trial, matrix)):
        return False, m
    if splitting:
        for i in range(m):
            rows.label[pair.members[i]] = t if pair.shares[1, i] else kept
    else:
        relabel(rows.label, gone, kept)
        relabel(rows.label, t - 1, gone)
    return True, m
