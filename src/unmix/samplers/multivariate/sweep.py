"""The compiled loop that strings the moves together and records draws."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, compiled, inner
from unmix.numerics.triangular import as_index, solve
from unmix.priors.multinormal import NormalWishartPrior
from unmix.priors.partitions import PartitionPrior, draw_k
from unmix.samplers.multivariate.birth_death import birth_or_death
from unmix.samplers.multivariate.collapsed_gibbs import transfer_rows
from unmix.samplers.multivariate.conjugate import (
    draw_wishart,
    posterior_rate,
    update_parameters,
    update_pooling,
    update_shape,
)
from unmix.samplers.multivariate.gibbs import (
    draw_weights,
    fill_covariance,
    labelled_log_likelihood,
    sweep_exact,
    sweep_noisy,
)
from unmix.samplers.multivariate.group_births import group_birth_or_death
from unmix.samplers.multivariate.moments import MomentBuffer, flush, recount
from unmix.samplers.multivariate.sequential_allocation import Pair
from unmix.samplers.multivariate.split_merge import split_or_merge
from unmix.samplers.multivariate.state import Buffers, Clusters, Indices, RowState
from unmix.samplers.multivariate.stored_splits import StoredSplits
from unmix.samplers.multivariate.student import update_latent_weights
from unmix.samplers.multivariate.truncation import HiddenRows, first_rows, redraw_hidden, rows_held
from unmix.samplers.multivariate.variates import draw_gamma, draw_normal

_RECOUNT_EVERY = 512  # sweeps
_OVER_RELAXATION = -0.95  # the correlation between one pass's parameters and the next's

COUNTERS = np.dtype(
    [
        ("sweeps", np.int64),
        ("cluster_sweeps", np.int64),
        ("recount_in", np.int64),
        ("gaps", float),
        ("tries", float, 2),
        ("allocations", float, 2),
        ("rows", float, 2),
    ]
)
"""A chain's running totals. The last three count fresh splits and merges, then those of stored splits."""


class SweepPlan(NamedTuple):
    """What one sweep does. It does not look at the state, so every schedule has the same posterior.

    Each of its `passes` visits the `noisy` and `busy` rows, and one of `turns` slices of the `quiet` ones.
    `transfers`, `births`, `group_births`, `splits`, `recalled` splits and `poolings` are mean numbers of
    tries. Single rows are picked by the distribution function `picking`, and groups from `neighbours`.
    """

    noisy: Indices
    busy: Indices
    quiet: Indices
    picking: Array
    neighbours: Indices
    turns: int = 1
    passes: int = 1
    transfers: float = 0.0
    births: float = 0.0
    group_births: float = 0.0
    splits: float = 0.0
    recalled: float = 0.0
    poolings: float = 0.0
    log_bonus: float = 0.0
    eager: bool = False


class Record(NamedTuple):
    """One entry for each draw, then from `size` on one for each component of each draw in turn.

    `strays` is the weight that the components leave. `size` counts the rows that were seen. `label` and
    `values` hold each draw's rows, if they are given room.
    """

    k: NDArray[np.int64]
    occupied: NDArray[np.int64]
    log_likelihood: Array
    pooling: Array
    df: Array
    strays: Array
    size: Array
    weight: Array
    mean: Array
    covariance: Array
    label: NDArray[np.int8]
    values: Array


@apart
def _record_components(
    rng: Generator,
    prior: NormalWishartPrior,
    offset: float,
    clusters: Clusters,
    k: int,
    mass: float,
    space: Buffers,
    record: Record,
    start: int,
) -> float:
    """Write out the clusters, then the components that hold no row, which follow the prior.

    Returns the weight of the strays.
    """
    t, root, whitener = clusters.occupied[0], space.matrices[0], space.matrices[1]
    weight, mean, covariance = record.weight[start:], record.mean[start:], record.covariance[start:]
    total = mass
    for j in range(k):
        record.size[start + j] = clusters.size[j] - clusters.hidden[j] if j < t else 0.0
        if j < t:
            weight[j] = mass * space.weight[j]
            for a in range(len(root)):
                mean[j, a] = clusters.mean[j, a]
        else:
            weight[j] = draw_gamma(rng, offset)
            total += weight[j]
            stretch, kind = 1.0, rng.random()
            if kind < prior.mean.wild_share:
                stretch = math.sqrt(len(root)) / abs(draw_normal(rng))
            elif kind < prior.mean.wild_share + prior.mean.narrow_share:
                stretch = 1 / math.sqrt(prior.mean.narrowing)
            for a in range(len(root)):
                mean[j, a] = stretch * draw_normal(rng)
            solve(prior.mean.whitener, mean[j])
        if j < t or prior.shared:
            fill_covariance(clusters.whitener[min(j, t - 1)], root, covariance[j])
        else:
            df = posterior_rate(prior, clusters, j, j, root)
            draw_wishart(rng, df, root, prior.block, whitener, 0.0)
            fill_covariance(whitener, root, covariance[j])
    for j in range(k):
        weight[j] /= total
    return mass * space.weight[t] / total


@inner
def _gibbs_pass(
    rng: Generator,
    prior: NormalWishartPrior,
    offset: float,
    schedule: SweepPlan,
    turn: int,
    noting: bool,
    clusters: Clusters,
    rows: RowState,
    buffer: MomentBuffer,
    space: Buffers,
) -> float:
    """Redraw the labels and true values of the rows due at this `turn`. Returns the change in their gaps."""
    t, quiet, change = clusters.occupied[0], len(schedule.quiet), 0.0
    due = schedule.quiet[turn * quiet // schedule.turns : (turn + 1) * quiet // schedule.turns]
    for part in range(2):
        visit = due if part else schedule.busy
        change += sweep_exact(rng, prior, offset, clusters, rows, visit, noting or part > 0, buffer, space)
    if len(schedule.noisy):
        for j in range(t):
            fill_covariance(clusters.whitener[j], space.matrices[0], space.covariance[j])
        change += sweep_noisy(rng, prior, offset, clusters, rows, schedule.noisy, buffer, space)
    for j in range(t):
        flush(buffer, clusters, j)
    return change


@inner
def _record_rows(rows: RowState, record: Record, draw: int) -> None:
    for i in range(record.label.shape[1]):
        record.label[draw, i] = rows.label[i]
    for i in range(record.values.shape[1]):
        for a in range(rows.values.shape[1]):
            record.values[draw, i, a] = rows.values[i, a]


@inner
def _total(terms: Array) -> float:
    total = 0.0
    for i in range(len(terms)):
        total += terms[i]
    return total


@inner
def _tries(rng: Generator, mean: float) -> int:
    return math.floor(mean + rng.random())


@apart
def _run_sweeps(
    rng: Generator,
    prior: NormalWishartPrior,
    partition: PartitionPrior,
    schedule: SweepPlan,
    clusters: Clusters,
    trial: Clusters,
    room: RowState,
    hidden: HiddenRows,
    pair: Pair,
    stored: StoredSplits,
    buffer: MomentBuffer,
    space: Buffers,
    counters: NDArray[np.void],
    record: Record,
    thin: int,
) -> None:
    """Fill `record` with every `thin`-th state. Mutates `clusters`, the rows in `room` and `counters`.

    With Student components, the log-likelihood of a noisy row is an estimate from its latent weight.
    Under truncation it is not yet divided by the chance of being seen.
    """
    totals, matrix, written, picking = counters[0], space.matrices[0], as_index(0), schedule.picking
    rows = first_rows(room, rows_held(room))
    for step in range(len(record.k) * thin):
        t = clusters.occupied[0]
        totals["recount_in"] -= 1
        if totals["recount_in"] < 0:
            totals["recount_in"], totals["gaps"] = _RECOUNT_EVERY, _total(rows.gap)
            recount(buffer, clusters, rows)
        keep, mass = (step + 1) % thin == 0, 0.0
        for done in range(schedule.passes):
            correlation = _OVER_RELAXATION if done else 0.0  # the other moves sum the weights out
            update_parameters(rng, prior, clusters, trial, matrix, correlation)
            update_shape(rng, prior, clusters, space.matrices)
            mass = draw_weights(rng, prior, partition.offset, clusters, space, correlation)
            turn = (totals["sweeps"] * schedule.passes + done) % schedule.turns
            noting = keep and done == schedule.passes - 1
            totals["gaps"] += _gibbs_pass(
                rng, prior, partition.offset, schedule, turn, noting, clusters, rows, buffer, space
            )
            if len(hidden.label):
                held = redraw_hidden(
                    rng, partition.offset, prior.most_per_seen, mass, clusters, room, hidden, space
                )
                rows = first_rows(room, held)
            if clusters.df[0] < np.inf:
                update_latent_weights(rng, prior, clusters, rows, buffer)
            elif len(hidden.label):
                recount(buffer, clusters, rows)

        if keep:
            draw, k = step // thin, draw_k(partition.k_given_t, t, rng.random())
            record.k[draw], record.occupied[draw] = k, t
            record.pooling[draw], record.df[draw] = clusters.pooling[0], clusters.df[0]
            if clusters.df[0] < np.inf or len(hidden.label):
                record.log_likelihood[draw] = _total(rows.log_density)
            else:
                record.log_likelihood[draw] = (
                    labelled_log_likelihood(clusters, space.level, matrix) + totals["gaps"]
                )
            record.strays[draw] = _record_components(
                rng, prior, partition.offset, clusters, k, mass, space, record, written
            )
            _record_rows(rows, record, draw)
            written += k

        visits = _tries(rng, schedule.transfers)
        transfer_rows(rng, prior, partition.offset, clusters, trial, rows, picking, visits, buffer, space)
        for _ in range(_tries(rng, schedule.births)):
            birth_or_death(rng, prior, partition, clusters, rows, picking, buffer, space)
        for _ in range(_tries(rng, schedule.group_births)):
            near = schedule.neighbours[int(rng.random() * len(schedule.neighbours))]
            group_birth_or_death(rng, prior, partition, clusters, rows, near, pair.members, buffer, space)
        for _ in range(_tries(rng, schedule.poolings)):
            update_pooling(rng, prior, clusters, trial, space.matrices)
        for _ in range(_tries(rng, schedule.splits + schedule.recalled)):
            recalled = rng.random() * (schedule.splits + schedule.recalled) < schedule.recalled
            handled = split_or_merge(
                rng, prior, partition, clusters, trial, rows, pair, stored,
                recalled, schedule.log_bonus, schedule.eager, space,
            )  # fmt: skip
            totals["tries"][int(recalled)] += 1
            totals["allocations"][int(recalled)] += handled > 0
            totals["rows"][int(recalled)] += handled
        totals["sweeps"] += 1
        totals["cluster_sweeps"] += t


@compiled
def run_sweeps(
    rng: Generator,
    prior: NormalWishartPrior,
    partition: PartitionPrior,
    schedule: SweepPlan,
    clusters: Clusters,
    trial: Clusters,
    room: RowState,
    hidden: HiddenRows,
    pair: Pair,
    stored: StoredSplits,
    buffer: MomentBuffer,
    space: Buffers,
    counters: NDArray[np.void],
    record: Record,
    thin: int,
) -> None:
    """Python's way in. The loop is kept apart, where its many arrays need no reference counts."""
    _run_sweeps(
        rng, prior, partition, schedule, clusters, trial, room, hidden, pair, stored, buffer, space, counters,
        record, thin,
    )  # fmt: skip
