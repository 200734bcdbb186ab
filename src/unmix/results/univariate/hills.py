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
    rows = zip(components.weight > 0, *bulk(predictor, components), strict=True)
    return [_hills(predictor, curves.take(slice(s, s + 1)), *row) for s, row in enumerate(rows)]


def _hills(
    predictor: Predictor, mixture: Mixtures, held: NDArray[np.bool_], centre: Array, width: Array
) -> Hills:
    kernel, side = predictor.kernel, predictor.side
    ordered = np.sort(centre[held])
    grid = np.append(
        centre[held, np.newaxis] + width[held, np.newaxis] * _OFFSETS, (ordered[1:] + ordered[:-1]) / 2
    )
    if kernel.link != Link.SHIFT:
        grid = np.clip(np.round(grid), 0, side if kernel.link == Link.LOG_ODDS else np.inf)
    grid = np.unique(grid)
    height = log_mixtures(kernel, mixture, grid, 0.0, side)[0] + kernel.log_constant(grid, np.array(side))
    changes = np.append(True, np.abs(np.diff(height)) > 1e-10)
    grid, rising = grid[changes], np.diff(height[changes], prepend=-np.inf, append=-np.inf) > 0
    peaks, valleys = np.flatnonzero(rising[:-1] & ~rising[1:]), np.flatnonzero(~rising[:-1] & rising[1:])
    tops, dips, edges = list(height[changes][peaks]), list(height[changes][valleys]), list(grid[valleys])
    while dips:
        depths = [min(tops[i], tops[i + 1]) - dip for i, dip in enumerate(dips)]
        shallowest = int(np.argmin(depths))
        if depths[shallowest] > -np.log(VALLEY):
            break
        tops[shallowest : shallowest + 2] = [max(tops[shallowest : shallowest + 2])]
        del dips[shallowest], edges[shallowest]
    return Hills(len(peaks), np.searchsorted(edges, centre))
