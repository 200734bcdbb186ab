"""The compiled loop that strings the moves together and records draws."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled, inner
from unmix.numerics.triangular import as_index, solve
from unmix.priors.multinormal import ComponentPrior
from unmix.priors.partitions import PartitionPrior, draw_k
from unmix.samplers.multivariate.conjugate import (
    draw_wishart,
    posterior_rate,
    update_parameters,
    update_pooling,
    update_shape,
)
from unmix.samplers.multivariate.guides import Guides
from unmix.samplers.multivariate.ledger import Ledger, post, recount
from unmix.samplers.multivariate.singletons import birth_or_death
from unmix.samplers.multivariate.splits import Pair, split_or_merge
from unmix.samplers.multivariate.state import Clusters, Indices, Rows, Space
from unmix.samplers.multivariate.sweep import (
    draw_weights,
    fill_covariance,
    labelled_log_likelihood,
    sweep_exact,
    sweep_noisy,
)
from unmix.samplers.multivariate.transfers import transfer_rows
from unmix.samplers.multivariate.variates import draw_gamma, draw_normal

SWEEPS, GAPS, JUMPS, CLUSTER_SWEEPS, TRIES, ALLOCATIONS, ROWS, RECOUNT_IN, TALLIES = (
    0,
    1,
    2,
    3,
    4,
    6,
    8,
    10,
    11,
)
"""Places in a chain's running `tally`. Those about splits have a second place, for guided ones.

JUMPS counts the splits and merges that were accepted, less those of a sliver.
"""

_RECOUNT_EVERY = 512
_ECHO = -0.95
_SLIVER = 0.15  # of the mean size


class Plan(NamedTuple):
    """What one sweep does. It does not look at the state, so every plan has the same posterior.

    Each of its `passes` visits the `noisy` and `busy` rows, and one of `turns` slices of the `quiet` ones.
    `transfers`, `births`, `splits`, `guided` splits and `poolings` are mean numbers of tries.
    """

    noisy: Indices
    busy: Indices
    quiet: Indices
    picking: Array
    turns: int = 1
    passes: int = 1
    transfers: float = 0.0
    births: float = 0.0
    splits: float = 0.0
    guided: float = 0.0
    poolings: float = 0.0
    leniency: float = 0.0
    eager: bool = False


class Record(NamedTuple):
    """One entry for each draw, then one for each component of each draw in turn."""

    k: NDArray[np.int64]
    occupied: NDArray[np.int64]
    log_likelihood: Array
    pooling: Array
    size: Array
    weight: Array
    mean: Array
    covariance: Array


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
    guides: Guides,
    ledger: Ledger,
    space: Space,
    tally: Array,
    record: Record,
    thin: int,
) -> None:
    """Fill `record` with every `thin`-th state. Mutates `clusters`, `rows` and `tally`."""
    weight, level, matrix = space.numbers[0], space.numbers[1], space.matrices[0]
    written = as_index(0)
    for step in range(len(record.k) * thin):
        t, sweeps = clusters.occupied[0], int(tally[SWEEPS])
        tally[RECOUNT_IN] -= 1
        if tally[RECOUNT_IN] < 0:
            tally[RECOUNT_IN], tally[GAPS] = _RECOUNT_EVERY, 0.0
            for gap in rows.gap:
                tally[GAPS] += gap
            recount(ledger, clusters, rows.values, rows.label)
        keep, mass = (step + 1) % thin == 0, 0.0
        for done in range(plan.passes):
            echo = _ECHO if done else 0.0  # the other moves sum the weights out
            update_parameters(rng, prior, clusters, trial, matrix, echo)
            update_shape(rng, prior, clusters, space.matrices)
            mass = draw_weights(rng, partition.offset, prior.rounding, clusters, weight, level, echo)
            noting = keep and done == plan.passes - 1
            for j in range(t):
                space.numbers[2, j] = clusters.size[j]
            turn, quiet = (sweeps * plan.passes + done) % plan.turns, len(plan.quiet)
            due = plan.quiet[turn * quiet // plan.turns : (turn + 1) * quiet // plan.turns]
            for part in range(2):
                tally[GAPS] += sweep_exact(
                    rng, clusters, rows, due if part else plan.busy, noting or part > 0, ledger, space
                )
            if len(plan.noisy):
                for j in range(t):
                    fill_covariance(clusters.whitener[j], matrix, space.covariance[j])
                tally[GAPS] += sweep_noisy(rng, clusters, rows, plan.noisy, ledger, space)
            for j in range(t):
                post(ledger, clusters, j)

        if keep:
            draw, k = step // thin, draw_k(partition.k_given_t, t, rng.random())
            record.k[draw], record.occupied[draw] = k, t
            record.log_likelihood[draw] = labelled_log_likelihood(clusters, level, matrix) + tally[GAPS]
            record.pooling[draw] = clusters.pooling[0]
            _record_components(rng, prior, partition.offset, clusters, k, mass, space, record, written)
            written += k

        visits = math.floor(plan.transfers + rng.random())
        transfer_rows(
            rng, prior, partition.offset, clusters, trial, rows, plan.picking, visits, ledger, space
        )
        for _ in range(math.floor(plan.births + rng.random())):
            birth_or_death(rng, prior, partition, clusters, rows, plan.picking, ledger, space)
        for _ in range(math.floor(plan.poolings + rng.random())):
            update_pooling(rng, prior, clusters, trial, space.matrices)
        tries = math.floor(plan.splits + plan.guided + rng.random())
        for _ in range(tries):
            guided = rng.random() * (plan.splits + plan.guided) < plan.guided
            jumped, handled = split_or_merge(
                rng,
                prior,
                partition,
                clusters,
                trial,
                rows,
                pair,
                guides,
                guided,
                plan.leniency,
                plan.eager,
                space,
            )
            tally[JUMPS] += jumped and min(pair.sides.size[0], pair.sides.size[1]) * t > _SLIVER * len(
                rows.label
            )
            tally[TRIES + guided] += 1
            tally[ALLOCATIONS + guided] += handled > 0
            tally[ROWS + guided] += handled
        tally[SWEEPS] += 1
        tally[CLUSTER_SWEEPS] += t
