"""Modes of a mixture's density, and the groups that deep valleys divide it into."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.families.interface import Link
from unmix.numerics.arrays import Array
from unmix.results.fit import LEAST_GROUP, VALLEY
from unmix.results.univariate.matched import bulk
from unmix.results.univariate.mixtures import Mixtures, log_mixtures
from unmix.results.univariate.predictive import Predictor

_LEAST_SHARE = 1e-4
_OFFSETS = np.linspace(-2.5, 2.5, 41)


class Hills(NamedTuple):
    """`group` numbers each component's hill from 0."""

    modes: int
    group: NDArray[np.intp]


def counts_as_group(sizes: NDArray[Any]) -> NDArray[np.bool_]:
    """Which hills, with these numbers of rows, are more than a few strays."""
    return sizes >= max(min(LEAST_GROUP, sizes.sum() / 10), _LEAST_SHARE * sizes.sum())


def hills_of(predictor: Predictor, components: Mixtures, curves: Mixtures) -> list[Hills]:
    """The hills of each mixture, on the working scale. `curves` are what its `components` are made of."""
    kernel, side, (centre, width) = predictor.kernel, predictor.side, bulk(predictor, components)
    held = np.where(components.weight > 0, centre, np.nan)
    ordered, around = np.sort(held), held[..., np.newaxis] + width[..., np.newaxis] * _OFFSETS
    grid = np.hstack([around.reshape(len(held), -1), (ordered[:, 1:] + ordered[:, :-1]) / 2])
    if kernel.link != Link.SHIFT:
        grid = np.clip(np.round(grid), 0, side if kernel.link == Link.LOG_ODDS else np.inf)
    grid = np.sort(grid)[:, : np.count_nonzero(~np.isnan(grid), axis=1).max()]
    grid = np.fmax.accumulate(grid, axis=1)  # a mixture with fewer components repeats its last point
    heights = log_mixtures(kernel, curves, grid, 0.0, side) + kernel.log_constant(grid, np.array(side))
    return list(map(_hills, grid, heights, centre))


def _hills(grid: Array, height: Array, centre: Array) -> Hills:
    changes = np.append(True, np.abs(height[1:] - height[:-1]) > 1e-10)
    grid, height = grid[changes], height[changes]
    rising = np.concatenate([[True], height[1:] > height[:-1], [False]])
    peaks, valleys = np.flatnonzero(rising[:-1] & ~rising[1:]), np.flatnonzero(~rising[:-1] & rising[1:])
    tops, dips, edges = list(height[peaks]), list(height[valleys]), list(grid[valleys])
    while dips:
        depths = [min(tops[i], tops[i + 1]) - dip for i, dip in enumerate(dips)]
        shallowest = int(np.argmin(depths))
        if depths[shallowest] > -np.log(VALLEY):
            break
        tops[shallowest : shallowest + 2] = [max(tops[shallowest : shallowest + 2])]
        del dips[shallowest], edges[shallowest]
    return Hills(len(peaks), np.searchsorted(edges, centre))
