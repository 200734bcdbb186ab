"""A box in several columns, and the probability that a normal or Student row falls in it."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv, ndtr, ndtri

from unmix.numerics.arrays import Array

_POINTS = 256
_DF_STEP = 0.01  # on the log scale; degrees of freedom are rounded to it
_AT_ONCE = 256  # components
_EDGE = 1e-15


class Box(NamedTuple):
    """Rows are seen only between corners that may be infinite. If `is_flat`, a background fills it."""

    low: Array
    high: Array
    is_flat: bool = False

    @property
    def is_limited(self) -> NDArray[np.bool_]:
        return np.isfinite(self.low) | np.isfinite(self.high)

    def take(self, columns: Sequence[int]) -> "Box":
        return self._replace(low=self.low[list(columns)], high=self.high[list(columns)])

    def standardised(self, centre: Array, scale: Array) -> "Box":
        return self._replace(low=(self.low - centre) / scale, high=(self.high - centre) / scale)

    def excludes(self, values: Array) -> NDArray[np.bool_]:
        """Which rows lie outside. A gap counts as inside."""
        return np.asarray(((values < self.low) | (values > self.high)).any(axis=-1))

    def probability(self, mean: Array, covariance: Array, df: Array | float = np.inf) -> Array:
        """For each of a list of components, by Genz's (1992) separation of variables on fixed points."""
        limited = np.flatnonzero(self.is_limited)
        low, high = self.low[limited] - mean[:, limited], self.high[limited] - mean[:, limited]
        root: Any = np.linalg.cholesky(
            covariance[:, limited][:, :, limited] * (1 + 1e-12 * np.eye(len(limited)))
        )
        steps = np.round(np.log(np.broadcast_to(df, len(mean))) / _DF_STEP)
        found = np.empty(len(mean))
        for start in range(0, len(mean), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            shrink = np.array([_root_latent(step) for step in steps[part]])
            found[part] = _separated(low[part], high[part], root[part], shrink)
        return found


def _separated(low: Array, high: Array, root: Array, shrink: Array) -> Array:
    """`shrink` is components x points: the root of a Student's latent weight at each."""
    d = low.shape[1]
    inside, normals = np.ones_like(shrink), np.zeros((len(shrink), d, _POINTS))
    for a in range(d):
        shift = (root[:, a, np.newaxis, :a] @ normals[:, :a])[:, 0]
        below, above = (ndtr((end[:, [a]] * shrink - shift) / root[:, a, [a]]) for end in (low, high))
        inside *= above - below
        if a + 1 < d:
            normals[:, a] = ndtri(np.clip(below + _points(d)[a] * (above - below), _EDGE, 1 - _EDGE))
    return inside.mean(axis=1)


@functools.cache
def _points(d: int) -> Array:
    """d x points of Sobol's sequence, centred in their cells. The last row is evenly spaced in order."""
    from scipy.stats import qmc  # slow to import

    points = qmc.Sobol(d, scramble=False).random(_POINTS) + 0.5 / _POINTS
    return points[np.argsort(points[:, 0])].T[::-1]


@functools.cache
def _root_latent(step: float) -> Array:
    half, shares = np.exp(step * _DF_STEP) / 2, (np.arange(_POINTS) + 0.5) / _POINTS
    return np.sqrt(gammaincinv(half, shares) / half) if np.isfinite(half) else np.ones(_POINTS)
