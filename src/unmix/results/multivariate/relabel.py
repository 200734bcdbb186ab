"""Lining up the components of draws that have the same k."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.priors.multinormal import whiteners
from unmix.results.multivariate.mixtures import Mixtures

_ROUNDS = 4


class Relabelled(NamedTuple):
    """`occupied` is draws x components. `doubt` is how often each component is empty or more like another."""

    mixtures: Mixtures
    occupied: NDArray[np.bool_]
    doubt: Array


def relabel(mixtures: Mixtures, occupied: NDArray[np.bool_], pivot: int) -> Relabelled:
    """Match each draw to a reference, by how well the reference's components would fit its components' rows.

    The reference starts as draw `pivot` and becomes the matched draws' average. Components end in order of
    the first column's mean. An empty component is a draw from the prior, so it takes whatever place is left.
    """
    draws = np.arange(len(occupied))[:, np.newaxis]
    reference = mixtures.take(np.array([pivot]))
    order = np.full(occupied.shape, -1)
    for _ in range(_ROUNDS):
        costs = _costs(mixtures, reference) * occupied[..., np.newaxis]
        order, before = _match(costs), order
        matched = Mixtures(*(array[draws, order] for array in mixtures))
        reference = _average(matched, occupied[draws, order])
        if (order == before).all():
            break
    elsewhere = costs.argmin(axis=2)[draws, order] != np.arange(occupied.shape[1])
    occupied = occupied[draws, order]
    rank = np.argsort(reference.mean[0, :, 0])
    doubt = (elsewhere | ~occupied).mean(axis=0)
    return Relabelled(Mixtures(*(array[:, rank] for array in matched)), occupied[:, rank], doubt[rank])


def _costs(mixtures: Mixtures, reference: Mixtures) -> Array:
    """Draws x components x reference components: the expected loss of the one's rows under the other."""
    costs = []
    for weight, mean, whitener in zip(
        reference.weight[0], reference.mean[0], whiteners(reference.covariance[0]), strict=True
    ):
        distance = np.square((mixtures.mean - mean) @ whitener.T).sum(axis=2)
        distance += np.tensordot(mixtures.covariance, whitener.T @ whitener, 2)
        costs.append(distance / 2 - np.log(np.diag(whitener)).sum() - np.log(weight + 1e-300))
    return np.stack(costs, axis=2) * mixtures.weight[..., np.newaxis]


def _match(costs: Array) -> NDArray[np.intp]:
    """For each draw, the component that takes each place."""
    wanted = costs.argmin(axis=2)
    order = wanted.argsort(axis=1)
    contested = np.flatnonzero((np.sort(wanted, axis=1) != np.arange(costs.shape[1])).any(axis=1))
    if len(contested):
        from scipy.optimize import linear_sum_assignment

        for draw in contested:
            order[draw] = linear_sum_assignment(costs[draw].T)[1]
    return order


def _average(mixtures: Mixtures, occupied: NDArray[np.bool_]) -> Mixtures:
    """One mixture whose components have the moments of the matched components' rows."""
    share = (mixtures.weight + 1e-300) * (occupied | ~occupied.any(axis=0))
    share /= share.sum(axis=0)
    mean = np.einsum("sj,sja->ja", share, mixtures.mean)
    deviation = mixtures.mean - mean
    covariance = np.einsum("sj,sjab->jab", share, mixtures.covariance)
    covariance += (share[..., np.newaxis] * deviation).transpose(1, 2, 0) @ deviation.transpose(1, 0, 2)
    return Mixtures(mixtures.weight.mean(axis=0)[np.newaxis], mean[np.newaxis], covariance[np.newaxis])
