"""Well-separated groups: sets of components that a deep valley in the density divides from the rest."""

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.priors.multinormal import whiteners
from unmix.results.fit import VALLEY

_NEIGHBOURS = 5
_STEPS = np.concatenate([[0.0], 1 / (1 + np.exp(-np.sinh(np.linspace(-3, 3, 25)))), [1.0]])


def group_labels(weight: Array, mean: Array, covariance: Array) -> NDArray[np.intp]:
    """Labels that are the same for the components of one group.

    Passes are sought on the ridgeline of each pair of neighbours (Ray & Lindsay 2005), and hills are joined
    from the highest pass down, so that one broad component cannot chain the others together.
    """
    k = len(weight)
    whitener = whiteners(covariance)
    precision = whitener.transpose(0, 2, 1) @ whitener
    level = np.log(weight + 1e-300) + np.log(np.diagonal(whitener, axis1=1, axis2=2)).sum(axis=1)

    def scores(points: Array) -> Array:
        whitened = (points - mean[:, np.newaxis]) @ whitener.transpose(0, 2, 1)
        return level[:, np.newaxis] - np.einsum("jia,jia->ji", whitened, whitened) / 2

    at_means = scores(mean)
    near = np.zeros((k, k), bool)
    np.put_along_axis(near, np.argsort(-at_means, axis=0)[: _NEIGHBOURS + 1], True, axis=0)
    first, second = np.nonzero(np.triu(near | near.T, 1))
    step = _STEPS[:, np.newaxis, np.newaxis, np.newaxis]
    pull = step * precision[second] @ (mean[second] - mean[first])[..., np.newaxis]
    path = (
        mean[first] + np.linalg.solve((1 - step) * precision[first] + step * precision[second], pull)[..., 0]
    )
    heights = np.logaddexp.reduce(scores(path.reshape(-1, mean.shape[1])), axis=0).reshape(path.shape[:2])
    passes = heights.min(axis=0)

    group, top = np.arange(k), np.logaddexp.reduce(at_means, axis=0)
    for pair in np.argsort(-passes):
        low, high = sorted(group[[first[pair], second[pair]]], key=top.__getitem__)
        if passes[pair] > top[low] + np.log(VALLEY):
            group[group == low] = high
    return group
