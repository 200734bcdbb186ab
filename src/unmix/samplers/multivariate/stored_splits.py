"""A library of splits that have looked promising, to be tried again from where they ended.

A split made from scratch seldom finds the few divisions that the posterior wavers over. An entry holds
one: the moments of its two sides, and a few rows from each to serve as anchors.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart
from unmix.numerics.triangular import squared_distance
from unmix.samplers.multivariate.state import Clusters, Indices, copy_cluster, new_clusters

ANCHORS = 4
_KEPT, _ROOM = 32, 64
_ALIKE = 0.05  # as a share of the squared distance between the sides


class StoredSplits(NamedTuple):
    """Entry g has slots 2g and 2g + 1 of `sides`, whose `occupied[0]` counts the entries.

    `picking` is the distribution function by which moves pick an entry. It changes only in `review`, so
    entries noted since then have no effect. `gain` adds up the acceptance probabilities of `tries`.
    """

    sides: Clusters
    anchors: NDArray[np.int32]
    picking: Array
    tries: Array
    gain: Array


def new_stored_splits(d: int) -> StoredSplits:
    anchors = np.zeros((_ROOM, 2, ANCHORS), np.int32)
    return StoredSplits(
        new_clusters(d, 2 * _ROOM), anchors, np.zeros(_ROOM + 1), np.zeros(_ROOM), np.zeros(_ROOM)
    )


def review(stored: StoredSplits) -> float:
    """Keep the best entries, and put them all to use. Returns the total of their weights."""
    count = stored.sides.occupied[0]
    rate = (stored.gain[:count] + 0.1) / (stored.tries[:count] + 10)
    best = np.argsort(-rate, kind="stable")[: min(_KEPT, np.sum(rate > 1e-3))]
    for array in (stored.anchors, stored.tries, stored.gain):
        array[: len(best)] = array[best]
    slots = (2 * best[:, np.newaxis] + np.arange(2)).ravel()
    for moments in (stored.sides.size, stored.sides.centre, stored.sides.scatter):
        moments[: len(slots)] = moments[slots]
    stored.sides.occupied[0] = len(best)
    # The square root spreads the tries so as to shorten the longest waits.
    weights = np.zeros(_ROOM)
    weights[: len(best)] = np.sqrt(rate[best])
    stored.picking[1:] = np.cumsum(weights)
    return float(weights.sum())


@apart
def note(
    stored: StoredSplits, sides: Clusters, members: Indices, second: Array, seen: int, chance: float
) -> None:
    """Add a split unless one like it is known. `second` is 1 for the `members` on its second side.

    Only the first `seen` rows can be anchors, since hidden ones come and go.
    """
    known, count = stored.sides, stored.sides.occupied[0]
    if count == len(stored.tries) or min(sides.size[0], sides.size[1]) < 2:
        return
    for g in range(count):
        for swap in range(2):
            difference = 0.0
            for side in range(2):
                slot, whitener = 2 * g + (side ^ swap), sides.whitener[side]
                apart = squared_distance(whitener, sides.centre[0], sides.centre[1]) + 4 / sides.size[side]
                difference += squared_distance(whitener, known.centre[slot], sides.centre[side]) / apart
                difference += 0.1 * math.log(known.size[slot] / sides.size[side]) ** 2
            if difference < 2 * _ALIKE:
                return
    for side in range(2):
        copy_cluster(sides, side, known, 2 * count + side)
        found = 0
        for i in range(len(members)):
            if second[i] == side and members[i] < seen and found < ANCHORS:
                stored.anchors[count, side, found] = members[i]
                found += 1
        for spare in range(found, ANCHORS):
            stored.anchors[count, side, spare] = stored.anchors[count, side, spare - found]
    stored.tries[count], stored.gain[count] = 0.0, 0.3 * chance
    known.occupied[0] += 1
