"""The modes of latent densities, leaving out ripples and single stray rows."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from unmix.latent.cells import Cells
from unmix.numerics.arrays import Array, evenly

LEAST_MASS = 0.01  # between the dips on either side
LEAST_RISE = 1.02  # of the peak over the higher dip
_POINTS = 400


def count_modes(cells: Cells) -> NDArray[np.intp]:
    """One count for each mixture."""
    mesh = _mesh(cells)
    return np.array(
        [len(_peaks(*pair)) for pair in zip(np.exp(cells.logpdf(mesh)), _masses(cells, mesh), strict=True)]
    )


def modes_of(cells: Cells) -> Array:
    """The modes of the mixtures' average."""
    mesh = _mesh(cells)
    return mesh[_peaks(np.exp(cells.logpdf(mesh)).mean(axis=0), _masses(cells, mesh).mean(axis=0))]


def _masses(cells: Cells, mesh: Array) -> Array:
    """Mixtures x points: the weight of the atoms below each point."""
    weights, atoms, _ = cells.mixing()
    totals, mapped = np.pad(np.cumsum(weights, axis=1), ((0, 0), (1, 0))), cells.link.forward(mesh)[0]
    return np.array([total[np.searchsorted(own, mapped)] for total, own in zip(totals, atoms, strict=True)])


def _mesh(cells: Cells) -> Array:
    """Points that are dense wherever the atoms are."""
    weights, atoms, sds = cells.mixing()
    held = weights > 1e-3 / weights.shape[1]
    sides = np.concatenate([(atoms + side * sds)[held] for side in (-1.0, -0.3, 0.3, 1.0)])
    places = np.unique(sides)
    places = places[evenly(len(places), _POINTS)]
    return cells.link.back(np.unique(np.clip(places, *cells.walls)))


def _peaks(heights: Array, masses: Array) -> list[int]:
    """Peaks that fail a test are merged, lowest first, into the neighbour behind their higher dip."""
    padded = np.concatenate([[-1.0], heights, [-1.0]])
    peaks = np.flatnonzero((heights > padded[:-2]) & (heights >= padded[2:])).tolist()
    while len(peaks) > 1:
        dips = [start + int(heights[start:stop].argmin()) for start, stop in pairwise(peaks)]
        floors = np.array([0, *heights[dips], 0])
        shallow = heights[peaks] < LEAST_RISE * np.maximum(floors[:-1], floors[1:])
        failed = np.flatnonzero(shallow | (np.diff([0, *masses[dips], 1]) < LEAST_MASS))
        if not len(failed):
            break
        del peaks[failed[np.argmin(heights[peaks][failed])]]
    return peaks
