"""Looking through a table for tight clusters that a sample of it, or a chain's moves, would miss.

A cluster is grown from a row whose neighbours are much closer than the known populations predict, by EM with
those populations held fixed. It is clear if the rows thin out between it and every one of them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, expit

from unmix.numerics.arrays import Array
from unmix.numerics.multinormal import LOG_ROOT_2PI
from unmix.priors.multinormal import whiteners

_SEARCHED_ROWS = 200_000
_TAIL_SHARE = 0.04  # the least likely rows, which are searched apart from the rest
_SEEDS, _NEIGHBOURHOOD = 600, 4000  # rows of each part
_NEIGHBOURS = 8
_CANDIDATES = 6  # in each part
_EM_STEPS = 15
_ROUNDING_ROWS = 2  # for each column, that draw a cluster's covariance towards a round one
_MISSED_BY_TUBE = 0.1  # of a normal cluster's rows
_WINDOW, _WINDOWS = 1.5, (3, 5)  # its length in the cluster's sds; the fewest and the most
_TIGHT = 4.0  # times narrower than the populations
_VALLEY, _SIGNIFICANCE = 0.5, 2.5
_LEAST_SHARE = 1e-4  # of the rows, in the window at a cluster's centre


class _Cluster(NamedTuple):
    share: float
    centre: Array
    whitener: Array

    def probability(self, points: Array, log_density: Array) -> Array:
        """That each point is the cluster's, against a background with this density."""
        whitened = points @ self.whitener.T - self.whitener @ self.centre
        height = np.log(self.share) + np.log(np.diag(self.whitener)).sum() - len(self.centre) * LOG_ROOT_2PI
        return expit(height - np.einsum("ia,ia->i", whitened, whitened) / 2 - log_density)


def rare_clusters(
    values: Array, log_density: Array, means: Array, covariance: Array, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Each row's clear cluster, counted from 1 and drawn by its probability, or else 0.

    `values` are in random order, and have `log_density` under the known populations. These have the `means`,
    and about this `covariance`.
    """
    whitener, found = whiteners(covariance), np.zeros(len(values), np.intp)
    points, means = values @ whitener.T, means @ whitener.T
    log_density = log_density - np.log(np.diag(whitener)).sum()
    searched = log_density[:_SEARCHED_ROWS]
    for part in (np.flatnonzero(searched <= np.quantile(searched, _TAIL_SHARE)), np.arange(len(searched))):
        rows = part[:_NEIGHBOURHOOD]
        if len(rows) <= _NEIGHBOURS:
            continue
        near, background, n = points[rows], log_density[rows], len(searched) * len(rows) / len(part)
        surprise, neighbours = _surprises(near, background)
        for _ in range(_CANDIDATES):
            surprise[found[rows[:_SEEDS]] > 0] = -np.inf
            if surprise[seed := surprise.argmax()] == -np.inf:
                break
            shares = np.isin(np.arange(len(rows)), neighbours[seed]).astype(float)
            surprise[shares[:_SEEDS] > 0] = -np.inf
            for _ in range(_EM_STEPS):
                cluster = _fitted(near, shares, n)
                shares = cluster.probability(near, background)
            surprise[shares[:_SEEDS] > 0.5] = -np.inf
            is_new = shares @ (found[rows] == 0) > max(shares.sum() / 2, 1)
            if is_new and all(_is_clear(points[:_SEARCHED_ROWS], cluster, mean) for mean in means):
                found[rng.random(len(points)) < cluster.probability(points, log_density)] = found.max() + 1
    return found


def _surprises(points: Array, log_density: Array) -> tuple[Array, NDArray[np.intp]]:
    """For the first points: the log ratio of the density of neighbours to the model's, and those rows."""
    seeds, d = points[:_SEEDS], points.shape[1]
    squares = (
        np.square(seeds).sum(axis=1)[:, np.newaxis] + np.square(points).sum(axis=1) - 2 * seeds @ points.T
    )
    neighbours = np.argpartition(squares, _NEIGHBOURS, axis=1)[:, : _NEIGHBOURS + 1]
    radius = np.maximum(np.take_along_axis(squares, neighbours, axis=1).max(axis=1), 1e-20)
    is_near = radius < 4 * d  # twice the usual squared distance between two rows of a population
    return np.where(is_near, -d / 2 * np.log(radius) - log_density[:_SEEDS], -np.inf), neighbours


def _fitted(points: Array, shares: Array, n: float) -> _Cluster:
    d, size = points.shape[1], shares.sum() + 1e-100
    centre = shares @ points / size
    scatter = (shares * (points - centre).T) @ (points - centre)
    prior = _ROUNDING_ROWS * (np.trace(scatter) / size + 1e-20) * np.eye(d)
    return _Cluster(size / n, centre, whiteners((scatter + prior) / (size + _ROUNDING_ROWS * d)))


def _is_clear(points: Array, cluster: _Cluster, other: Array) -> bool:
    """Count the rows in a tube from the cluster towards the `other` mean, one window at a time.

    The tube may pass that mean only if the cluster is tight, for then it lies on a field.
    """
    _, centre, whitener = cluster
    axis = whitener @ (other - centre)
    length = np.linalg.norm(axis)
    if length < _WINDOWS[0] * _WINDOW - _WINDOW and length < _TIGHT * np.linalg.norm(other - centre):
        return False
    windows = int(np.clip(length / _WINDOW, *_WINDOWS))
    along = (points @ (whitener.T @ axis) - centre @ whitener.T @ axis) / length
    near = (along > -_WINDOW / 2) & (along < (windows - 0.5) * _WINDOW)
    across = np.square((points[near] - centre) @ whitener.T).sum(axis=1) - along[near] ** 2
    inside = along[near][across < chdtri(len(centre) - 1, _MISSED_BY_TUBE)]
    top, *others = np.bincount((inside / _WINDOW + 0.5).astype(np.intp), minlength=windows)
    excess, variance = top - min(others) / _VALLEY, top + min(others) / _VALLEY**2
    return bool(excess > _SIGNIFICANCE * np.sqrt(variance) and top > _LEAST_SHARE * len(points))
