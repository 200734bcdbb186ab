"""Heaps on round numbers, read as values that were rounded more coarsely (Heitjan & Rubin 1990)."""

import numpy as np

from unmix.numerics.arrays import Array

_LEAST_HEAPS = 4  # fewer are point masses, not a habit of rounding
_NEIGHBOURS = 3  # on each side, whose median count is what a value would hold without heaping
_STANDS_OUT = 1.3
_STANDARD_ERRORS = 3.0
_LEAST_EXCESS = 3
_COMPARABLE = 1 / 6  # of a heap's excess; a neighbour with this much shows the step of the rounding
_POINT_MASS = 0.05  # of the rows; a heap with more, and no other like it, is left as it is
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
    step[(step == np.inf) & (excess < _POINT_MASS * counts.sum())] = (
        step[step < np.inf].max(initial=0.0) or np.inf
    )
    heaps, excess, step = (column[step < np.inf] for column in (heaps, excess, step))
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
