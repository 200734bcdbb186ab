"""The modes of latent densities, leaving out ripples and single stray rows.

Every draw of a flat density has hills, in places that differ from draw to draw. So a low hill is a mode only
if its rise stands out from the posterior's doubt about that rise, as in SiZer (Chaudhuri & Marron 1999).
Rises are measured in the square root of the density, whose doubt depends little on its height.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.latent.cells import CellMixtures
from unmix.numerics.arrays import Array, evenly

LEAST_MASS = 0.01  # between the dips on either side
LEAST_RISE = 1.02  # of the peak over the higher dip
PLAIN_RISE = 2.0  # a hill that rises less than this must also rise by
LEAST_RISE_IN_SDS = 2.0  # this many of the rise's posterior standard deviations
MODE_DRAWS = 400
_POINTS = 400
_WIDE_GAP = 20.0  # times the usual gap between points


class Modes(NamedTuple):
    """The number of modes in each mixture, and where the mixtures' average has its own."""

    counts: NDArray[np.intp]
    places: Array


def find_modes(cells: CellMixtures) -> Modes:
    mesh = _mesh(cells)
    heights, masses = np.exp(cells.logpdf(mesh)), _masses(cells, mesh)
    doubt = _sd_of_rises(heights)
    counts = np.array([len(_peaks(*pair, doubt)) for pair in zip(heights, masses, strict=True)])
    likeliest = int(np.bincount(counts).argmax())
    return Modes(counts, mesh[_peaks(heights.mean(axis=0), masses.mean(axis=0), doubt, likeliest)])


def _sd_of_rises(heights: Array) -> Array:
    """Points x points: the sd, over the mixtures, of the difference between the density's square roots."""
    covariance = np.atleast_2d(np.cov(np.sqrt(heights).T, bias=True))
    variances = np.diag(covariance)
    return np.sqrt(np.maximum(np.add.outer(variances, variances) - 2 * covariance, 0))


def _masses(cells: CellMixtures, mesh: Array) -> Array:
    """Mixtures x points: the weight of the atoms below each point."""
    weights, atoms, _ = cells.mixing()
    totals, mapped = np.pad(np.cumsum(weights, axis=1), ((0, 0), (1, 0))), cells.link.forward(mesh)[0]
    return np.array([total[np.searchsorted(own, mapped)] for total, own in zip(totals, atoms, strict=True)])


def _mesh(cells: CellMixtures) -> Array:
    """Points that are dense wherever the atoms are."""
    weights, atoms, sds = cells.mixing()
    held = weights > 1e-3 / weights.shape[1]
    sides = np.concatenate([(atoms + side * sds)[held] for side in (-1.0, -0.3, 0.3, 1.0)])
    places = np.unique(sides)
    places = places[evenly(len(places), _POINTS)]
    gaps = np.diff(places)  # the dip in a wide one lies far from any atom
    places = np.append(places, (places[1:] - gaps / 2)[gaps > _WIDE_GAP * np.median(gaps)])
    return cells.link.back(np.unique(np.clip(places, *cells.walls)))


def _peaks(heights: Array, masses: Array, doubt: Array, count: int | None = None) -> list[int]:
    """Peaks that fail a test are merged, lowest first, into the neighbour behind their higher dip.

    Given a `count`, the peaks that are most in doubt are merged until only so many are left.
    """
    padded = np.concatenate([[-1.0], heights, [-1.0]])
    peaks = np.flatnonzero((heights > padded[:-2]) & (heights >= padded[2:])).tolist()
    while len(peaks) > 1:
        dips = [start + int(heights[start:stop].argmin()) for start, stop in pairwise(peaks)]
        left, right = np.array([dips[0], *dips]), np.array([*dips, dips[-1]])
        higher_dips = np.where(heights[left] > heights[right], left, right)
        tops, floors = heights[peaks], heights[higher_dips]
        failed = (tops < LEAST_RISE * floors) | (np.diff([0, *masses[dips], 1]) < LEAST_MASS)
        rises = (np.sqrt(tops) - np.sqrt(floors)) / (doubt[peaks, higher_dips] + 1e-100)
        if not failed.any() and count is None:
            failed = (rises < LEAST_RISE_IN_SDS) & (tops < PLAIN_RISE * floors)
        elif not failed.any() and count is not None and len(peaks) > count:
            failed = rises == rises.min()
        if not failed.any():
            break
        del peaks[int(np.argmin(np.where(failed, tops, np.inf)))]
    return peaks
