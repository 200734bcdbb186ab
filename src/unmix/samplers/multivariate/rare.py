"""Looking through a long table for tight clusters that are too rare to show in a sample of it."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from unmix.numerics.arrays import Array
from unmix.priors.multinormal import whiteners

_SEARCHED_ROWS = 200_000
_TAIL_SHARE, _TAIL_ROWS = 0.04, 1500  # the least likely rows, among which clusters are sought
_NEIGHBOURS = 7
_CANDIDATES = 12
_REFINEMENTS = 8
_MISSED_WHILE_GROWING, _MISSED_BY_TUBE, _MISSED = 0.01, 0.1, 0.001  # shares of a normal cluster's rows
_WINDOW = 1.5  # sds
_VALLEY, _SIGNIFICANCE = 0.5, 2.5
_LEAST_SHARE = 2e-4


def rare_clusters(
    values: Array, log_density: Array, means: Array, covariance: Array
) -> list[NDArray[np.intp]]:
    """The rows of each clear cluster that the known populations do not explain.

    `values` are in random order, and have `log_density` under those populations. These have the `means`, and
    about this `covariance`. A cluster is grown from a row whose neighbours are much closer than that density
    predicts. It is clear if the rows thin out between it and every known population.
    """
    whitener, d = whiteners(covariance), len(covariance)
    searched, means = values[:_SEARCHED_ROWS] @ whitener.T, means @ whitener.T
    log_density = log_density[: len(searched)]
    tail = np.flatnonzero(log_density <= np.quantile(log_density, _TAIL_SHARE))[:_TAIL_ROWS]
    points = searched[tail]
    squares = sum(np.subtract.outer(column, column) ** 2 for column in points.T)
    radius = np.partition(squares, _NEIGHBOURS, axis=1)[:, _NEIGHBOURS] + 1e-300
    surprise = np.where(radius < 4 * d, -d / 2 * np.log(radius) - log_density[tail], -np.inf)
    found = []
    for _ in range(_CANDIDATES):
        if surprise[seed := surprise.argmax()] == -np.inf:
            break
        members = np.asarray(squares)[seed] <= radius[seed]
        surprise[members] = -np.inf
        for _ in range(_REFINEMENTS):
            centre, own = _shape(points[members])
            members = _within(points, centre, own, _MISSED_WHILE_GROWING)
        surprise[members] = -np.inf
        if all(_is_clear(searched, centre, own, mean) for mean in means):
            centre = np.linalg.solve(whitener, centre).astype(float)
            found.append(np.flatnonzero(_within(values, centre, own @ whitener, _MISSED)))
    return found


def _shape(points: Array) -> tuple[Array, Array]:
    """The mean and whitener of a few rows, whose covariance is drawn towards a round one."""
    (n, d), centre = points.shape, points.mean(axis=0)
    scatter = (points - centre).T @ (points - centre)
    round_variance = np.trace(scatter) / (d * max(n - 1, 1)) + 1e-20
    return centre, whiteners((scatter + 3 * d * round_variance * np.eye(d)) / (n - 1 + 3 * d))


def _within(points: Array, centre: Array, whitener: Array, missed: float) -> NDArray[np.bool_]:
    whitened = points @ whitener.T - whitener @ centre
    return np.einsum("ia,ia->i", whitened, whitened) < chdtri(len(centre), missed)


def _is_clear(points: Array, centre: Array, whitener: Array, other: Array) -> bool:
    """Count the rows in a tube from the cluster to the `other` mean, one window at a time."""
    axis = whitener @ (other - centre)
    length = np.linalg.norm(axis)
    windows = int(min(length / _WINDOW, 5))
    if windows < 2:
        return False
    along = (points @ (whitener.T @ axis) - centre @ whitener.T @ axis) / length
    near = (along > -_WINDOW / 2) & (along < (windows - 0.5) * _WINDOW)
    across = np.square((points[near] - centre) @ whitener.T).sum(axis=1) - along[near] ** 2
    inside = along[near][across < chdtri(len(centre) - 1, _MISSED_BY_TUBE)]
    top, *others = np.bincount((inside / _WINDOW + 0.5).astype(np.intp), minlength=windows)
    excess, variance = top - min(others) / _VALLEY, top + min(others) / _VALLEY**2
    return bool(excess > _SIGNIFICANCE * np.sqrt(variance) and top > _LEAST_SHARE / 2 * len(points))
