"""What a chain holds, and the bookkeeping of its clusters' moments."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, inner
from unmix.numerics.multinormal import TILE, aligned_zeros
from unmix.numerics.triangular import add_outer, assign
from unmix.priors.on_k import MAX_COMPONENTS

Indices = NDArray[np.int32]

SLOTS = MAX_COMPONENTS + 1
UNPLACED, STRAY = -1, -2
"""The labels of rows that are in no cluster."""

FAR = 100.0
"""A row that leaves a cluster with greater log odds may cancel all the digits of the cluster's moments."""


class Clusters(NamedTuple):
    """The first `occupied[0]` entries are clusters, none empty unless known. Matrices are lower triangles.

    A cluster has `size` rows, whose latent weights add up to `mass`. `centre` and `scatter` are their moments
    under those weights. Truncation has `hidden` some of those rows. `mean` and `whitener` are its parameters.
    `shape`, `pooling[0]` and the Student `df[0]` are the hyperparameters, and `strays[0]` counts the rows
    labelled STRAY.
    """

    occupied: NDArray[np.int64]
    size: Array
    mass: Array
    hidden: Array
    centre: Array
    scatter: Array
    mean: Array
    whitener: Array
    shape: Array
    pooling: Array
    df: Array
    strays: Array


class RowState(NamedTuple):
    """`values` are the true values, which for a row with errors or gaps are a draw.

    Such rows are noisy: `observed` and the errors' `noise` are kept for them. A row's `latent` weight
    multiplies its cluster's precision, and is 1 if components are normal. `log_stray` is its density as a
    stray.

    When a Gibbs pass visits a row, it notes the mixture's `log_density` there, the `doubt` that it is in its
    likeliest cluster, the `gap` between that density and its own cluster's part, and for Student components
    its squared `distance` from its own cluster.

    Under truncation, `values`, `label`, `latent` and `distance` go on past the rows that were seen, with room
    for those that were hidden.
    """

    values: Array
    observed: Array
    noise: Array
    label: Indices
    latent: Array
    log_stray: Array
    log_density: Array
    doubt: Array
    gap: Array
    distance: Array


class Buffers(NamedTuple):
    """Working arrays, so that compiled code allocates nothing.

    `weight`, `level` (the log of weight times height) and `sizes` have a place for each cluster, then one for
    the strays. They hold from one step of a Gibbs pass to the next; the rest is scratch.
    """

    weight: Array
    level: Array
    sizes: Array
    matrices: Array
    vectors: Array
    numbers: Array
    tiles: Array
    noise: Array
    lanes: Array
    partial: Array
    movers: NDArray[np.uint32]
    scores: Array
    distances: Array
    system: Array
    covariance: Array


def new_clusters(d: int, slots: int = SLOTS) -> Clusters:
    return Clusters(
        occupied=np.zeros(1, np.int64),
        size=np.zeros(slots),
        mass=np.zeros(slots),
        hidden=np.zeros(slots),
        centre=np.zeros((slots, d)),
        scatter=np.zeros((slots, d, d)),
        mean=np.zeros((slots, d)),
        whitener=np.zeros((slots, d, d)),
        shape=np.eye(d),
        pooling=np.ones(1),
        df=np.full(1, np.inf),
        strays=np.zeros(1),
    )


def new_rows(values: Array, noise: Array | None, log_stray: Array, room: int) -> RowState:
    """`values` has no NaN. Unless some are drawn, it is shared between chains and never written to."""
    (n, d), true = values.shape, values
    if noise is not None or room > n:
        true = np.zeros((room, d))
        true[:n] = values
    label, noise = np.full(room, UNPLACED, np.int32), values[:0] if noise is None else noise
    return RowState._make(
        [true, values, noise, label, np.ones(room), log_stray, *np.zeros((3, n)), np.zeros(room)]
    )


def new_buffers(d: int, noise_columns: int) -> Buffers:
    return Buffers(
        weight=np.zeros(SLOTS),
        level=np.zeros(SLOTS),
        sizes=np.zeros(SLOTS),
        matrices=np.zeros((4, d, d)),
        vectors=np.zeros((2, d)),
        numbers=np.zeros((4, SLOTS + 1)),
        tiles=aligned_zeros(2, d, TILE),
        noise=aligned_zeros(noise_columns, TILE),
        lanes=aligned_zeros(8, TILE),
        partial=aligned_zeros(4 * TILE),
        movers=np.zeros(TILE + 1, np.uint32),
        scores=aligned_zeros(SLOTS, TILE),
        distances=aligned_zeros(SLOTS, TILE),
        system=aligned_zeros(d + 1, d + 1, TILE),
        covariance=np.zeros((SLOTS, d, d)),
    )


@inner
def copy_cluster(source: Clusters, j: int, target: Clusters, slot: int) -> None:
    target.size[slot], target.mass[slot] = source.size[j], source.mass[j]
    target.hidden[slot] = source.hidden[j]
    for a in range(len(source.shape)):
        target.centre[slot, a] = source.centre[j, a]
        target.mean[slot, a] = source.mean[j, a]
        for b in range(a + 1):
            target.scatter[slot, a, b] = source.scatter[j, a, b]
            target.whitener[slot, a, b] = source.whitener[j, a, b]


@apart
def copy_clusters(source: Clusters, target: Clusters) -> None:
    target.occupied[0] = source.occupied[0]
    target.pooling[0] = source.pooling[0]
    assign(target.shape, 1.0, source.shape)
    for j in range(source.occupied[0]):
        copy_cluster(source, j, target, j)


@inner
def clear(clusters: Clusters, j: int) -> None:
    clusters.size[j] = clusters.mass[j] = clusters.hidden[j] = 0.0
    for a in range(len(clusters.shape)):
        clusters.centre[j, a] = 0.0
        for b in range(a + 1):
            clusters.scatter[j, a, b] = 0.0


@inner
def absorb(clusters: Clusters, j: int, point: Array, size: float, mass: float, step: Array) -> None:
    """Add `size` rows of this total `mass` at `point` to cluster j (West 1979). Negatives take them out."""
    if clusters.size[j] + size == 0:
        clear(clusters, j)
        return
    before = clusters.mass[j]
    share = mass / (before + mass)
    clusters.size[j] += size
    clusters.mass[j] += mass
    for a in range(len(point)):
        step[a] = point[a] - clusters.centre[j, a]
        clusters.centre[j, a] += share * step[a]
    add_outer(clusters.scatter[j], before * share, step)


@inner
def relabel(label: Indices, old: int, new: int) -> None:
    for i in range(len(label)):
        label[i] = new if label[i] == old else label[i]


@inner
def remove(clusters: Clusters, label: Indices, j: int) -> None:
    """Put the last cluster in the place of cluster j, which has no rows left."""
    clusters.occupied[0] -= 1
    copy_cluster(clusters, clusters.occupied[0], clusters, j)
    relabel(label, clusters.occupied[0], j)


@inner
def pick(cumulative: Array, target: float) -> int:
    """The index i with cumulative[i] <= target < cumulative[i + 1]."""
    low, high = 0, len(cumulative) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if cumulative[middle] <= target else (low, middle)
    return low
