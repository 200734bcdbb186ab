"""Lining up the components of draws that have the same k."""

import itertools
from typing import NamedTuple

import numpy as np

from unmix.numerics.arrays import Array
from unmix.results.univariate.mixtures import Mixtures

_ROUNDS = 6
_CLOSE_CALL = 3.0  # in log probability


class Relabelled(NamedTuple):
    """`size` is draws x components. `doubt` is how often each is empty or could pass for another."""

    mixtures: Mixtures
    size: Array
    doubt: Array


def relabel(mixtures: Mixtures, size: Array, known: int) -> Relabelled:
    """Start from the order of location, then swap labels wherever that suits each label's usual values.

    Ordering alone would blend a narrow component with a wide one at the same place. The first `known`
    components keep their labels. The result is in order of median location.
    """
    draws, k = np.arange(len(size))[:, np.newaxis], size.shape[1]
    features = np.stack([mixtures.location, np.log(mixtures.spread + 1e-300), np.log(mixtures.weight)])
    order = np.tile(np.arange(k), (len(size), 1))
    order[:, known:] = known + np.lexsort((mixtures.spread[:, known:], mixtures.location[:, known:]))
    close = np.zeros(size.shape, bool)
    for _ in range(_ROUNDS):
        costs = _costs(features[:, draws, order])
        places, close[:] = np.tile(np.arange(k), (len(size), 1)), False
        for a, b in itertools.combinations(range(known, k), 2):
            first, second = costs[draws[:, 0], places[:, a]], costs[draws[:, 0], places[:, b]]
            loss = first[:, b] + second[:, a] - first[:, a] - second[:, b]
            swap = loss < 0
            places[swap, a], places[swap, b] = places[swap, b], places[swap, a]
            close[:, [a, b]] |= (np.abs(loss) < _CLOSE_CALL)[:, np.newaxis]
        order = order[draws, places]
        if (places != np.arange(k)).mean() < 0.002:
            break
    rank = np.lexsort(np.median(features[1::-1, draws, order], axis=1))
    order = order[:, rank]
    size = size[draws, order]
    doubt = (close[:, rank] | (size == 0)).mean(axis=0)
    return Relabelled(Mixtures(*(array[draws, order] for array in mixtures)), size, doubt)


def _costs(features: Array) -> Array:
    """Draws x components x labels: minus the log density under a Student law fitted to each label."""
    low, centre, high = np.quantile(features[:, :: 1 + features.shape[1] // 1000], [0.16, 0.5, 0.84], axis=1)
    scale = np.maximum((high - low) / 2, 1e-13 * np.abs(centre) + 1e-150)
    scaled = (features[..., np.newaxis] - centre[:, np.newaxis, np.newaxis]) / scale[
        :, np.newaxis, np.newaxis
    ]
    return 5 * np.log1p(np.square(np.clip(scaled, -1e100, 1e100)).sum(axis=0) / 7)
