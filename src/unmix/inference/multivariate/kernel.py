"""The compiled loop that strings the moves together and records draws."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmix.base.compiling import compiled, inner
from unmix.base.triangular import as_index, solve
from unmix.inference.multivariate.conjugate import (
    draw_gamma,
    draw_normal,
    draw_wishart,
    posterior_rate,
    update_parameters,
    update_pooling,
    update_shape,
)
from unmix.inference.multivariate.singletons import birth_or_death
from unmix.inference.multivariate.splits import Pair, split_or_merge
from unmix.inference.multivariate.state import Clusters, Floats, Indices, Rows, Space, recount
from unmix.inference.multivariate.sweep import (
    draw_weights,
    fill_covariance,
    labelled_log_likelihood,
    sweep_exact,
    sweep_noisy,
)
from unmix.inference.multivariate.transfers import transfer_rows
from unmix.model.multinormal_prior import ComponentPrior
from unmix.model.partitions import PartitionPrior, draw_k

SWEEPS, GAPS, SPLIT_ROWS, SPLIT_TRIES, JUMPS, CLUSTER_SWEEPS = range(6)
"""Places in a chain's running `tally`."""

_RECOUNT_EVERY = 512


class Plan(NamedTuple):
    """What one sweep does. It is fixed before any draw is kept, so it cannot bias them.

    Every sweep visits the `noisy` and `busy` rows, and the next of `turns` slices of the `quiet` ones.
    `transfers`, `births`, `splits` and `poolings` are the mean numbers of tries of those moves.
    """

    noisy: Indices
    busy: Indices
    quiet: Indices
    turns: int
    picking: Floats
    transfers: float
    births: float
    splits: float
    poolings: float
    learn_shape: bool


class Record(NamedTuple):
    """One entry for each draw, then one for each component of each draw in turn."""

    k: NDArray[np.int64]
    occupied: NDArray[np.int64]
    log_likelihood: Floats
    pooling: Floats
    size: Floats
    weight: Floats
    mean: Floats
    covariance: Floats


@inner
def _record_components(
    rng: Generator,
    prior: ComponentPrior,
    offset: float,
    clusters: Clusters,
    k: int,
    mass: float,
    space: Space,
    record: Record,
    start: int,
) -> None:
    """Write out the clusters, then the components that hold no row, which follow the prior."""
    t, root, whitener = clusters.occupied[0], space.matrices[0], space.matrices[1]
    weight, mean, covariance = record.weight[start:], record.mean[start:], record.covariance[start:]
    total = mass
    for j in range(k):
        record.size[start + j] = clusters.size[j] if j < t else 0.0
        if j < t:
            weight[j] = mass * space.numbers[0, j]
            for a in range(len(root)):
                mean[j, a] = clusters.mean[j, a]
        else:
            weight[j] = draw_gamma(rng, offset)
            total += weight[j]
            stretch = 1 / abs(draw_normal(rng)) if rng.random() < prior.wild_share else 1.0
            for a in range(len(root)):
                mean[j, a] = stretch * draw_normal(rng)
            solve(prior.mean_whitener, mean[j])
        if j < t or prior.shared:
            fill_covariance(clusters.whitener[min(j, t - 1)], root, covariance[j])
        else:
            df = posterior_rate(prior, clusters, j, j, root)
            draw_wishart(rng, df, root, prior.block, whitener)
            fill_covariance(whitener, root, covariance[j])
    for j in range(k):
        weight[j] /= total


@compiled
def run_sweeps(
    rng: Generator,
    prior: ComponentPrior,
    partition: PartitionPrior,
    plan: Plan,
    clusters: Clusters,
    trial: Clusters,
    rows: Rows,
    pair: Pair,
    space: Space,
    tally: Floats,
    record: Record,
    thin: int,
) -> None:
    """Fill `record` with every `thin`-th state. Mutates `clusters`, `rows` and `tally`."""
    weight, level, matrix = space.numbers[0], space.numbers[1], space.matrices[0]
    written = as_index(0)
    for step in range(len(record.k) * thin):
        t, sweeps = clusters.occupied[0], int(tally[SWEEPS])
        if sweeps % _RECOUNT_EVERY == 0:
            recount(clusters, rows.values, rows.label, space.vectors[0])
        update_parameters(rng, prior, clusters, trial, matrix)
        if plan.learn_shape:
            update_shape(rng, prior, clusters, space.matrices)
        mass = draw_weights(rng, partition.offset, prior.rounding, clusters, weight, level)

        keep = (step + 1) % thin == 0
        log_likelihood = labelled_log_likelihood(clusters, level, matrix) if keep else 0.0
        turn, quiet = sweeps % plan.turns, len(plan.quiet)
        for visit in (plan.busy, plan.quiet[turn * quiet // plan.turns : (turn + 1) * quiet // plan.turns]):
            tally[GAPS] += sweep_exact(rng, clusters, rows, visit, space)
        if len(plan.noisy):
            for j in range(t):
                fill_covariance(clusters.whitener[j], matrix, space.covariance[j])
            tally[GAPS] += sweep_noisy(rng, clusters, rows, plan.noisy, space)

        if keep:
            draw, k = step // thin, draw_k(partition.k_given_t, t, rng.random())
            record.k[draw], record.occupied[draw] = k, t
            record.log_likelihood[draw] = log_likelihood + tally[GAPS]
            record.pooling[draw] = clusters.pooling[0]
            _record_components(rng, prior, partition.offset, clusters, k, mass, space, record, written)
            written += k

        visits = math.floor(plan.transfers + rng.random())
        transfer_rows(rng, prior, partition.offset, clusters, trial, rows, plan.picking, visits, space)
        for _ in range(math.floor(plan.births + rng.random())):
            birth_or_death(rng, prior, partition, clusters, rows, plan.picking, space)
        for _ in range(math.floor(plan.poolings + rng.random())):
            update_pooling(rng, prior, clusters, trial, space.matrices)
        for _ in range(math.floor(plan.splits + rng.random())):
            jumped, handled = split_or_merge(rng, prior, partition, clusters, trial, rows, pair, space)
            tally[JUMPS] += jumped
            tally[SPLIT_ROWS] += handled
            tally[SPLIT_TRIES] += handled > 0
        tally[SWEEPS] += 1
        tally[CLUSTER_SWEEPS] += t
