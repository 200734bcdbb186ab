"""What the moves cost, and how a sweep's time is shared between them.

Costs are nominal seconds, fitted once to measurements. They are never timed, so a seed fixes the result.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from unmix.numerics.arrays import Array
from unmix.numerics.box import Box
from unmix.priors.multinormal import NormalWishartPrior, whiteners
from unmix.priors.partitions import PartitionPrior
from unmix.samplers.multivariate.state import Clusters, Indices, RowState
from unmix.samplers.multivariate.sweep import SweepPlan

# The time given to each move, in passes over the rows. They grow as the square root of a sweep's passes.
_TRANSFER_SHARE, _GROUP_BIRTH_SHARE, _SPLIT_SHARE, _RECALLED_SHARE = 0.5, 0.5, 1.0, 2.0
_NEIGHBOURS = 10  # the most rows in a group that is born
_DOUBT_PER_PASS, _PASSES_PER_MEAN_DOUBT = 25, 50
_RIDGE = 1e-6
_MOST_PASSES = 8
_POOLINGS = (0.12, 0.5)  # the fewest and the most tries in a sweep
_POOLING_COLUMNS = 30  # for each try
_MUCH_HIDDEN = 0.5  # of a cluster's rows
_MANY_ROWS = 20_000
_QUIET_DOUBT, _QUIET_DOUBT_IF_MANY = 1e-3, 4e-3
_QUIET_SLICE = 1000


def _cluster_cost(d: int) -> float:
    """Of factorising and redrawing one cluster."""
    return 1e-9 * (400 + 50 * d + 7 * d * d + 0.15 * d**3)


def _transfer_cost(d: int, t: float) -> float:
    return 1e-9 * (50 + t * (25 + 0.3 * d * d)) + 0.05 * _cluster_cost(d)


def _group_birth_cost(d: int) -> float:
    return 0.4 * _cluster_cost(d) + 1e-9 * _NEIGHBOURS * (150 + d * d)


def sweep_cost(schedule: SweepPlan, prior: NormalWishartPrior, t: float) -> float:
    """Of everything in a sweep but splits and merges."""
    d = len(prior.rounding)
    exact = len(schedule.busy) + len(schedule.quiet) / schedule.turns
    per_exact = 4 + d + t * (0.8 + 0.022 * d * prior.block)
    eliminations = 1 + t * (2 if prior.most_df < np.inf else 1)
    per_noisy = 30 + 15 * d + 2 * d * d + eliminations * (2 + d + 0.03 * d**3)
    per_latent = (30 + d + 0.1 * d * d + t) * (prior.most_df < np.inf)
    clusters = (
        t * (schedule.passes + 3 * schedule.poolings + 0.3 * (schedule.transfers > 0)) + 0.6 * schedule.births
    ) * _cluster_cost(d)
    return (
        1e-9
        * schedule.passes
        * (exact * (per_exact + per_latent) + len(schedule.noisy) * (per_noisy + per_latent))
        + clusters
        + schedule.transfers * _transfer_cost(d, t)
        + schedule.group_births * _group_birth_cost(d)
    )


def hidden_cost(schedule: SweepPlan, clusters: Clusters) -> float:
    """Of a sweep's drawing of the rows that truncation hid."""
    d, rows = len(clusters.shape), clusters.size[: clusters.occupied[0]].sum()
    return 1e-9 * schedule.passes * rows * (70 + 15 * d + d * d)


def box_cost(box: Box, components: int) -> float:
    """Of finding how much of each of these components lies in the box."""
    return 1.2e-5 * components * int(box.is_limited.sum())


def split_cost(
    tries: float, allocations: float, rows: float, recalled: int, prior: NormalWishartPrior, n: int, t: float
) -> float:
    """Of this many `tries` at a split or merge, whose `allocations` handled this many `rows` in all."""
    d, passes = len(prior.rounding), 6 if recalled else 14
    per_row = 15 + 2 * d + (6 if n > _MANY_ROWS else passes) * (4 + 0.12 * d * prior.block)
    return _cluster_cost(d) * (0.6 * t * tries + 1.2 * passes * allocations) + 1e-9 * (
        0.5 * n * allocations + per_row * rows
    )


def loneliness(
    prior: NormalWishartPrior, partition: PartitionPrior, clusters: Clusters, rows: RowState
) -> Array:
    """Roughly the chance that each row would take a cluster of its own, and 1 if its cluster is small."""
    (n, d), t = rows.values.shape, clusters.occupied[0]
    opening = partition.log_v[t + 1] - partition.log_v[t] if np.isfinite(partition.log_v[t + 1]) else 0.0
    density = prior.mean.log_normal_height - 0.1 * d
    odds = np.exp(np.minimum(opening + density - math.log(n) - rows.log_density, 0))
    return np.where((rows.label >= 0) & (clusters.size[rows.label] <= d), 1.0, odds)


def picking(loneliness: Array, doubt: Array) -> Array:
    """A distribution function over rows that favours the lonely and the doubtful, and neglects none."""
    weights = loneliness / (loneliness.sum() + 0.1) + doubt / (doubt.sum() + 1) + 1 / len(doubt)
    cumulative = np.cumsum(np.append(0.0, weights))
    return cumulative / cumulative[-1]


def neighbours(seeds: NDArray[np.intp], values: Array, shape: Array) -> Indices:
    """For each of the rows `seeds`, itself and those nearest to it within a cluster of this `shape`."""
    points = values @ whiteners(shape * (1 + _RIDGE * np.eye(len(shape)))).T
    distances = cdist(points[seeds], points)
    distances[range(len(seeds)), seeds] = -1
    return np.argsort(distances, kind="stable")[:, :_NEIGHBOURS].astype(np.int32, order="C")


def with_quiet_rows(schedule: SweepPlan, doubt: Array) -> SweepPlan:
    """Visit rows whose cluster is all but certain only now and then. The posterior stays the same."""
    exact = np.sort(np.concatenate([schedule.busy, schedule.quiet]))
    quiet = doubt[exact] < (_QUIET_DOUBT if len(doubt) < _MANY_ROWS else _QUIET_DOUBT_IF_MANY)
    turns = np.clip(quiet.sum() // max(_QUIET_SLICE, np.sum(~quiet) // 2), 1, 100)
    return schedule._replace(busy=exact[~quiet], quiet=exact[quiet], turns=int(turns))


def with_shares(
    schedule: SweepPlan,
    prior: NormalWishartPrior,
    clusters: Clusters,
    doubt: Array,
    totals: Any,
    promise: float,
    most_cost: float,
) -> SweepPlan:
    """Set how often each move is tried. `promise` is the total weight of the stored splits.

    A sweep has more than one pass only if they cost under `most_cost` together.
    """
    n, d, t = len(doubt), len(prior.rounding), int(clusters.occupied[0])
    learned = prior.most_pooling > prior.least_pooling
    # Labels drift slowly where clusters overlap, and a run of over-relaxed passes hurries them along.
    overlap = min(doubt.sum() / _DOUBT_PER_PASS, _PASSES_PER_MEAN_DOUBT * doubt.mean())
    # So do the rows that truncation hid.
    hiding = _MOST_PASSES * (clusters.hidden[:t] / (clusters.size[:t] + d)).max() / _MUCH_HIDDEN
    affordable = most_cost / sweep_cost(schedule._replace(passes=1), prior, t)
    passes = int(np.clip(min(max(overlap, hiding), affordable), 1, _MOST_PASSES))
    root = math.sqrt(passes)
    poolings = root * learned * float(np.clip(prior.block / _POOLING_COLUMNS, *_POOLINGS))
    schedule = schedule._replace(
        passes=passes, transfers=0.0, births=2 * root, group_births=0.0, poolings=poolings
    )
    base = sweep_cost(schedule, prior, t) / root
    # Transfers help clusters with few rows for their parameters.
    size = clusters.size[:t]
    needy = np.sum(size / (1 + (size / (d * prior.block + 10)) ** 2)) + 2 * d
    transfers = min(needy, _TRANSFER_SHARE * base / _transfer_cost(d, t))

    group_births = _GROUP_BIRTH_SHARE * base / _group_birth_cost(d) if len(schedule.neighbours) else 0.0

    # With many rows the posterior seldom wavers over a split, and each try is costly.
    base *= max(0.15, 1 / (1 + (n / _MANY_ROWS) ** 2))

    def per_try(recalled: int) -> float:
        tries, allocations, rows = (totals[name][recalled] for name in ("tries", "allocations", "rows"))
        return split_cost(tries + 1, allocations + 1, rows + n / t, recalled, prior, n, t) / (tries + 1)

    return schedule._replace(
        transfers=float(transfers),
        group_births=group_births,
        splits=float(min(_SPLIT_SHARE * base / per_try(0), t * (t + 1) / 2)),
        recalled=float(min(_RECALLED_SHARE * base / per_try(1), 5 * promise)),
    )
