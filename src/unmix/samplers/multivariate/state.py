"""What a chain holds, and the bookkeeping of its clusters' moments."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner
from unmix.numerics.multinormal import TILE, aligned_zeros
from unmix.numerics.triangular import add_outer, assign
from unmix.priors.on_k import MAX_COMPONENTS

Indices = NDArray[np.int32]

SLOTS = MAX_COMPONENTS + 1

FAR = 100.0
"""A row that leaves a cluster with greater log odds may cancel all the digits of the cluster's moments."""


class Clusters(NamedTuple):
    """The first `occupied[0]` entries are clusters, none of them empty. Matrices are lower triangles.

    `size`, `centre` and `scatter` are the moments of a cluster's rows. `mean` and `whitener` are its
    parameters. `shape` and `pooling[0]` are the hyperparameters.
    """

    occupied: NDArray[np.int64]
    size: Array
    centre: Array
    scatter: Array
    mean: Array
    whitener: Array
    shape: Array
    pooling: Array


class Rows(NamedTuple):
    """`values` are the true values, which for a row with errors or gaps are a draw.

    Such rows are `noisy`: `observed` and the error variances `noise` are kept for them. `label` is -1 for a
    row not yet placed. When a sweep visits a row, it notes the mixture's `log_density` there, the `doubt`
    that it is in its likeliest cluster, and the `gap` between that density and its own cluster's part.
    """

    values: Array
    observed: Array
    noise: Array
    label: Indices
    log_density: Array
    doubt: Array
    gap: Array


class Space(NamedTuple):
    """Working arrays, so that compiled code allocates nothing."""

    matrices: Array
    vectors: Array
    numbers: Array
    tiles: Array
    lanes: Array
    partial: Array
    movers: NDArray[np.uint32]
    scores: Array
    system: Array
    covariance: Array


def new_clusters(d: int, slots: int = SLOTS) -> Clusters:
    return Clusters(
        occupied=np.zeros(1, np.int64),
        size=np.zeros(slots),
        centre=np.zeros((slots, d)),
        scatter=np.zeros((slots, d, d)),
        mean=np.zeros((slots, d)),
        whitener=np.zeros((slots, d, d)),
        shape=np.eye(d),
        pooling=np.ones(1),
    )


def new_rows(values: Array, noise: Array | None) -> Rows:
    """`values` has no NaN. Without `noise` it is shared between chains, and never written to."""
    n = len(values)
    true, noise = (values, values[:0]) if noise is None else (values.copy(), noise)
    return Rows(true, values, noise, np.full(n, -1, np.int32), np.zeros(n), np.zeros(n), np.zeros(n))


def new_space(d: int) -> Space:
    return Space(
        matrices=np.zeros((4, d, d)),
        vectors=np.zeros((2, d)),
        numbers=np.zeros((4, SLOTS)),
        tiles=aligned_zeros(3, d, TILE),
        lanes=aligned_zeros(6, TILE),
        partial=aligned_zeros(4 * TILE),
        movers=np.zeros(TILE + 1, np.uint32),
        scores=aligned_zeros(SLOTS, TILE),
        system=aligned_zeros(d + 1, d + 1, TILE),
        covariance=np.zeros((SLOTS, d, d)),
    )


@inner
def copy_cluster(source: Clusters, j: int, target: Clusters, slot: int) -> None:
    target.size[slot] = source.size[j]
    for a in range(len(source.shape)):
        target.centre[slot, a] = source.centre[j, a]
        target.mean[slot, a] = source.mean[j, a]
        for b in range(a + 1):
            target.scatter[slot, a, b] = source.scatter[j, a, b]
            target.whitener[slot, a, b] = source.whitener[j, a, b]


@inner
def copy_clusters(source: Clusters, target: Clusters) -> None:
    target.occupied[0] = source.occupied[0]
    target.pooling[0] = source.pooling[0]
    assign(target.shape, 1.0, source.shape)
    for j in range(source.occupied[0]):
        copy_cluster(source, j, target, j)


@inner
def clear(clusters: Clusters, j: int) -> None:
    clusters.size[j] = 0.0
    for a in range(len(clusters.shape)):
        clusters.centre[j, a] = 0.0
        for b in range(a + 1):
            clusters.scatter[j, a, b] = 0.0


@inner
def absorb(clusters: Clusters, j: int, point: Array, copies: float, step: Array) -> None:
    """Add `copies` of `point` to cluster j's moments (Welford's update); -1 takes it out again."""
    before = clusters.size[j]
    share = copies / (before + copies)
    clusters.size[j] = before + copies
    for a in range(len(point)):
        step[a] = point[a] - clusters.centre[j, a]
        clusters.centre[j, a] += share * step[a]
    add_outer(clusters.scatter[j], before * share, step)


@inner
def relabel(label: Indices, old: int, new: int) -> None:
    for i in range(len(label)):
        label[i] = new if label[i] == old else label[i]


@inner
def pick(cumulative: Array, target: float) -> int:
    """The index i with cumulative[i] <= target < cumulative[i + 1]."""
    low, high = 0, len(cumulative) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if cumulative[middle] <= target else (low, middle)
    return low
