"""Modes of a mixture's density, and the groups that deep valleys divide it into."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.families.interface import Link
from unmix.numerics.arrays import Array
from unmix.results.fit import LEAST_GROUP, VALLEY
from unmix.results.univariate.mixtures import Mixtures, log_mixtures
from unmix.results.univariate.predictive import Predictor

_LEAST_SHARE = 1e-4
_OFFSETS = np.linspace(-2.5, 2.5, 41)


class Hills(NamedTuple):
    """`group` numbers each component's group from 0. `groups` leaves out those of a few stray rows."""

    modes: int
    groups: int
    group: NDArray[np.intp]


def hills_of(predictor: Predictor, weight: Array, location: Array, spread: Array, size: Array) -> Hills:
    """The hills that one mixture's occupied components make, on the working scale."""
    kernel, side, held = predictor.kernel, predictor.side, size > 0
    if kernel.link == Link.SHIFT:
        centre, width = location, np.hypot(spread, side)
    else:
        centre = side * np.exp(location - (np.logaddexp(0, location) if kernel.link == Link.LOG_ODDS else 0))
        width = np.sqrt(centre + 1)
    ordered = np.sort(centre[held])
    grid = np.append(
        centre[held, np.newaxis] + width[held, np.newaxis] * _OFFSETS, (ordered[1:] + ordered[:-1]) / 2
    )
    if kernel.link != Link.SHIFT:
        grid = np.clip(np.round(grid), 0, side if kernel.link == Link.LOG_ODDS else np.inf)
    grid = np.unique(grid)
    mixture = Mixtures(*(array[np.newaxis, held] for array in (weight, location, spread)))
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
    group = np.searchsorted(edges, centre)
    least = max(min(LEAST_GROUP, size.sum() / 10), _LEAST_SHARE * size.sum())
    return Hills(len(peaks), max(1, int(np.sum(np.bincount(group, size) >= least))), group)
