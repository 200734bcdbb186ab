"""Changes to the clusters' moments, saved up so that they can be added with vector instructions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import exact, inner
from unmix.numerics.multinormal import aligned_zeros
from unmix.numerics.triangular import add_outer, as_index
from unmix.samplers.multivariate.state import SLOTS, Clusters, Indices, clear

_PAGE = 128


class Ledger(NamedTuple):
    """Cluster j has `filled[j]` entries waiting: columns of `entries[j]`, with +1 or -1 in the last place."""

    entries: Array
    filled: NDArray[np.uint64]
    sums: Array


def new_ledger(d: int) -> Ledger:
    return Ledger(aligned_zeros(SLOTS, d + 1, _PAGE), np.zeros(SLOTS, np.uint64), np.zeros(d))


@inner
def post(ledger: Ledger, clusters: Clusters, j: int) -> None:
    """Bring cluster j's moments up to date."""
    entries, sums, count = ledger.entries[j], ledger.sums, as_index(ledger.filled[j])
    if count == 0:
        return
    centre, scatter, sign = clusters.centre[j], clusters.scatter[j], entries[len(sums)]
    if clusters.size[j] == 0:
        for a in range(len(sums)):
            centre[a] = entries[a, 0]
    size = clusters.size[j]
    for i in range(count):
        size += sign[i]
    for a in range(len(sums)):
        first, middle, total = entries[a], centre[a], 0.0
        for i in range(count):
            first[i] -= middle
            total += sign[i] * first[i]
        sums[a] = total
        centre[a] += total / size
        for b in range(a + 1):
            second, total = entries[b], 0.0
            for i in range(count):
                total += sign[i] * first[i] * second[i]
            scatter[a, b] += total
    add_outer(scatter, -1 / size, sums)
    clusters.size[j], ledger.filled[j] = size, 0


@exact
def enter(ledger: Ledger, j: int, point: Array, sign: float) -> bool:
    """Note that `point` joins cluster j, or leaves it. Returns whether the cluster must now be posted."""
    place = ledger.filled[j]
    for a in range(len(point)):
        ledger.entries[j, a, place] = point[a]
    ledger.entries[j, len(point), place] = sign
    ledger.filled[j] += np.uint64(1)
    return place == _PAGE - 1


@inner
def recount(ledger: Ledger, clusters: Clusters, values: Array, label: Indices) -> None:
    """Work out the moments afresh, which clears the rounding error of many updates."""
    for j in range(clusters.occupied[0]):
        clear(clusters, j)
    for i in range(len(label)):
        j = as_index(label[i])
        if j >= 0 and enter(ledger, j, values[i], 1.0):
            post(ledger, clusters, j)
    for j in range(clusters.occupied[0]):
        post(ledger, clusters, j)
