"""Changes to the clusters' moments, saved up so that they can be added with vector instructions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, exact
from unmix.numerics.multinormal import aligned_zeros
from unmix.numerics.triangular import add_outer, as_index
from unmix.samplers.multivariate.state import SLOTS, STRAY, Clusters, RowState, clear

_PAGE = 128


class MomentBuffer(NamedTuple):
    """Cluster j has `filled[j]` entries waiting: columns of `entries[j]`, with the row's latent weight in
    the last place, which is negative if the row has left."""

    entries: Array
    filled: NDArray[np.uint64]
    sums: Array


def new_buffer(d: int) -> MomentBuffer:
    return MomentBuffer(aligned_zeros(SLOTS, d + 1, _PAGE), np.zeros(SLOTS, np.uint64), np.zeros(d))


@apart
def flush(buffer: MomentBuffer, clusters: Clusters, j: int) -> None:
    """Bring cluster j's moments up to date."""
    entries, sums, count = buffer.entries[j], buffer.sums, as_index(buffer.filled[j])
    if count == 0:
        return
    centre, scatter, weight = clusters.centre[j], clusters.scatter[j], entries[len(sums)]
    if clusters.size[j] == 0:
        for a in range(len(sums)):
            centre[a] = entries[a, 0]
    size, mass = clusters.size[j], clusters.mass[j]
    for i in range(count):
        size += 1.0 if weight[i] > 0 else -1.0
        mass += weight[i]
    buffer.filled[j] = 0
    if size == 0:
        clear(clusters, j)
        return
    for a in range(len(sums)):
        first, middle, total = entries[a], centre[a], 0.0
        for i in range(count):
            first[i] -= middle
            total += weight[i] * first[i]
        sums[a] = total
        centre[a] += total / mass
        for b in range(a + 1):
            second, total = entries[b], 0.0
            for i in range(count):
                total += weight[i] * first[i] * second[i]
            scatter[a, b] += total
    add_outer(scatter, -1 / mass, sums)
    clusters.size[j], clusters.mass[j] = size, mass


@exact
def enter(buffer: MomentBuffer, j: int, point: Array, weight: float) -> bool:
    """Note that `point` joins cluster j, or leaves it. Returns whether the cluster must now be flushed."""
    place = buffer.filled[j]
    for a in range(len(point)):
        buffer.entries[j, a, place] = point[a]
    buffer.entries[j, len(point), place] = weight
    buffer.filled[j] += np.uint64(1)
    return place == _PAGE - 1


@apart
def recount(buffer: MomentBuffer, clusters: Clusters, rows: RowState) -> None:
    """Work out the moments afresh, which clears the rounding error of many updates."""
    for j in range(clusters.occupied[0]):
        clear(clusters, j)
    clusters.strays[0] = 0
    for i in range(len(rows.label)):
        j = as_index(rows.label[i])
        clusters.strays[0] += j == STRAY
        if j >= 0 and i >= len(rows.observed):
            clusters.hidden[j] += 1
        if j >= 0 and enter(buffer, j, rows.values[i], rows.latent[i]):
            flush(buffer, clusters, j)
    for j in range(clusters.occupied[0]):
        flush(buffer, clusters, j)
