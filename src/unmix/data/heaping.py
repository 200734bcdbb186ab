"""Heaps on round numbers, read as values that were rounded more coarsely (Heitjan & Rubin 1990)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unmix.numerics.arrays import Array

_LEAST_HEAPS = 4  # fewer are point masses, not a habit of rounding
_NEIGHBOURS = 3  # on each side, whose median count is what a value would hold without heaping
_STANDS_OUT = 1.3
_STANDARD_ERRORS = 3.0
_LEAST_EXCESS = 3
_COMPARABLE = 1 / 6  # of a heap's excess; a neighbour with this much shows the step of the rounding
_PILE = 0.02  # of the rows
_MOST_STEPS, _WIDEST_STEP = 30.0, 1.6  # times the usual step, and times the values' sd
_FULL = 0.25  # of the highest count nearby, with which a value marks the lattice
_MOSTLY = 0.75  # of the rows
_WIDE_CELL = 3.0  # steps; so wide a cell is a class of a histogram, not a rounded value
_SLACK = 0.2  # of a step; the middle of a cell beside a narrow one is off its value
_WIDEST_CELL = 1.4  # steps
_LEAST_CELLS, _CLEARLY_ROUGH = 20, 2.0
_UNEVEN_FACTOR = 6.0  # cells that meet halfway share their gaps, which hides most of their roughness
_FOURTH_DIFFERENCE = np.array([1, -4, 6, -4, 1]) / np.sqrt(70)
_MEDIAN_CHI_SQUARE = 0.455
_MOST_HEAPS = 2000
_SLIGHT = 0.1  # a gain from heaps under which their step counts for less


def without_heaps(values: Array, counts: Array) -> tuple[Array, Array | None, float]:
    """The counts of distinct values in order, with each heap shared among the values that round to it.

    Also the step of that rounding at each value, or None if there are no heaps; and how much sharing them
    adds to the variance of the counts, in all (Kish 1965).
    """
    if len(values) < _LEAST_HEAPS * _NEIGHBOURS:
        return counts, None, 0.0
    heaps = np.flatnonzero(counts > _LEAST_EXCESS)
    offsets = np.r_[-_NEIGHBOURS:0, 1 : _NEIGHBOURS + 1]
    near = np.pad(counts, _NEIGHBOURS, mode="reflect")[heaps[:, np.newaxis] + _NEIGHBOURS + offsets]
    adjacent, usual = near[:, _NEIGHBOURS - 1 : _NEIGHBOURS + 1], np.median(near, axis=1)
    tallest = np.maximum(adjacent.max(axis=1), usual)
    is_peak = adjacent.min(axis=1) > 3 * near[:, [_NEIGHBOURS - 2, _NEIGHBOURS + 1]].max(axis=1) + 5
    is_heap = ~is_peak & (counts[heaps] > _STANDS_OUT * tallest + _STANDARD_ERRORS * np.sqrt(tallest + 1))
    excess = (counts[heaps] - usual)[is_heap]
    chosen = np.sort(np.argsort(-excess)[:_MOST_HEAPS])
    heaps, excess = heaps[is_heap][chosen], excess[chosen]
    if len(heaps) < _LEAST_HEAPS:
        return counts, None, 0.0

    distance = np.abs(values[heaps, np.newaxis] - values[heaps])
    distance[(distance == 0) | (excess < _COMPARABLE * excess[:, np.newaxis])] = np.inf
    step = distance.min(axis=1)
    # A large pile that is far from any like it, or is the lowest or highest value, is not a heap.
    sd = np.sqrt(np.cov(values, aweights=counts, ddof=0))
    widest = min(_MOST_STEPS * np.median(step), _WIDEST_STEP * sd)
    is_pile = (excess > _PILE * counts.sum()) & ((step > widest) | np.isin(heaps, (0, len(values) - 1)))
    heaps, excess, step = heaps[~is_pile], excess[~is_pile], np.where(step < np.inf, step, widest)[~is_pile]
    rest = counts.copy()
    rest[heaps] -= excess
    below, size = np.append(0.0, np.cumsum(rest)), len(values) + 1
    # A heap's rows go to the values within a step, in proportion to what those hold already. A whole step
    # leaves no ripple where heaps alternate, as on fives and tens. A value just a step away counts half.
    reach = np.outer([0.99, 1.01], step)
    first, end = (
        np.searchsorted(values, values[heaps] - reach),
        np.searchsorted(values, values[heaps] + reach),
    )
    gain = np.broadcast_to(excess / (below[end] - below[first]).sum(axis=0), reach.shape)

    def summed(terms: Array) -> Array:
        changes = np.bincount(first.ravel(), terms.ravel(), size) - np.bincount(
            end.ravel(), terms.ravel(), size
        )
        return np.cumsum(changes)[:-1]

    gains = np.maximum(summed(gain), 0)
    return (
        rest * (1 + gains),
        summed(gain * step) / np.maximum(gains, _SLIGHT),
        float(rest @ (gains * (1 + gains))),
    )


def coarser_cells(lower: Array, upper: Array, counts: Array) -> tuple[Array, Array, Array]:
    """Cells on a coarser lattice if it holds most rows, as whole years do among a few ages in halves."""
    values = (lower + upper) / 2
    highest_near = sliding_window_view(np.pad(counts, 2), 5).max(axis=1)
    gaps = np.diff(values[(counts > _LEAST_EXCESS) & (counts > _FULL * highest_near)])
    if len(gaps) < 2 * _NEIGHBOURS:
        return lower, upper, counts
    step = float(np.quantile(gaps, 0.5, method="lower"))
    anchor = step * np.angle(counts @ np.exp(2j * np.pi * values / step)) / (2 * np.pi)
    places = (values - anchor) / step
    is_on = np.abs(places - np.round(places)) < _SLACK
    is_held = is_on & (upper - lower < _WIDEST_CELL * step)  # cells that double in width are no finer lattice
    has_wide_class = counts[upper - lower > _WIDE_CELL * step].sum() > _PILE * counts.sum()
    if is_on.all() or has_wide_class or counts[is_held].sum() < _MOSTLY * counts.sum():
        return lower, upper, counts
    places, cell = np.unique(np.round(places), return_inverse=True)
    return (
        anchor + step * (places - 0.5),
        anchor + step * (places + 0.5),
        np.bincount(cell, counts).astype(float),
    )


def roughness(lower: Array, upper: Array, counts: Array) -> float:
    """How many times as much neighbouring cells' counts vary as a sample's would, if that is clearly more.

    A value repeats for each visit of one patient, say, and its ties are then no evidence of a peak. This is a
    difference-based estimate of variance (Gasser, Sroka & Jennen-Steinmetz 1986) on root densities.
    """
    if len(counts) < _LEAST_CELLS:
        return 1.0
    width = upper - lower
    residuals = np.convolve(np.sqrt(counts / width), _FOURTH_DIFFERENCE, "valid") * 2 * np.sqrt(width[2:-2])
    variance = float(np.median(residuals**2)) / _MEDIAN_CHI_SQUARE
    if variance < _CLEARLY_ROUGH:
        return 1.0
    is_even = np.ptp(width) < _SLACK * width.min()
    return min(variance * (1 if is_even else _UNEVEN_FACTOR), float(counts @ counts / counts.sum()))
