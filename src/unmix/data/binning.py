"""Sorted values gathered into bins within which they lie about evenly.

The likelihood of a bin is its probability, so a sweep costs the same for any number of rows, and no component
gains by sitting on a point. Bins are halved until none hides a gap, a peak or a steep slope.
"""

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array

_PARTS = 8  # into which a bin is cut to see how evenly it is filled
_STEEP = 0.18  # the most by which the share of either half of a bin may differ from a half
_UNEVEN = 32.0  # chi-square of the parts about a straight line, on 6 degrees of freedom
_FEW = 50  # rows, too few to show a slope; their bin is judged by its flanks
_EDGE = 0.25  # of its count, which each flank of the same width must hold
_VALLEY = 1.25  # of its count, which no flank of half its width may hold
_ROUGH, _FINER = 5.0, 2.5  # times the bins asked for, as with many small groups; all are then made finer
_REACH = 1.5  # mean spacings by which a bin extends into a gap
_HEAPED_FULLER = 3.0  # times as many rows may stay in a bin that is under two steps of heaping wide
_MOST_BINS = 600
_SLOPE = np.linspace(-1, 1, _PARTS) / np.linalg.norm(np.linspace(-1, 1, _PARTS))

Indices = NDArray[np.intp]


def runs(lower: Array, upper: Array, below: Array, fullest: float, steps: Array | None = None) -> Indices:
    """Where each run of cells starts, and where the last one ends.

    The cells are in order and do not overlap. `below` is the count before each, with the total at its end.
    A run holds at most `fullest` rows, unless it is one cell. Heaps have these `steps`, if any.
    """
    first, end, cuts = np.array([0]), np.array([len(lower)]), [np.array([0, len(lower)])]
    while len(first) and sum(map(len, cuts)) < _MOST_BINS + below[-1] / fullest:
        low, high = lower[first, np.newaxis], upper[end - 1, np.newaxis]
        points = low + (high - low) * (np.arange(_PARTS + 1) / _PARTS)
        cell = np.clip(np.searchsorted(lower, points, "right") - 1, first[:, None], end[:, None] - 1)
        width = upper[cell] - lower[cell]
        passed = np.divide(points - lower[cell], width, out=np.ones_like(points), where=width > 0)
        counts = below[cell] + np.minimum(passed, 1) * (below[cell + 1] - below[cell])
        counts[:, 0], counts[:, -1] = below[first], below[end]
        total, span = below[end] - below[first], (high - low)[:, 0] * (1 + 1 / (end - first))
        flanks = [
            (
                below[first] - below[np.searchsorted(upper, low[:, 0] - reach)],
                below[np.searchsorted(lower, high[:, 0] + reach, "right")] - below[end],
            )
            for reach in (span, span / 2)
        ]
        is_at_edge = np.minimum(*flanks[0]) < _EDGE * total
        is_in_valley = np.maximum(*flanks[1]) > _VALLEY * total + 1
        is_cut = ((total <= _FEW) & (is_at_edge | is_in_valley)) | _is_uneven(np.diff(counts), fullest)
        is_cut &= (end - first > 1) & (span > 0)
        if steps is not None:
            is_cut &= (span > 2 * steps[cell[:, _PARTS // 2]]) | (total > _HEAPED_FULLER * fullest)
        first, end = first[is_cut], end[is_cut]
        middle = np.minimum(cell[is_cut, _PARTS // 2] + 1, end - 1)
        cuts.append(middle)
        first, end = np.append(first, middle), np.append(middle, end)
    return np.sort(np.concatenate(cuts))


def _is_uneven(parts: Array, fullest: float) -> NDArray[np.bool_]:
    total = parts.sum(axis=1)
    tilt = np.abs(parts[:, : _PARTS // 2].sum(axis=1) / total - 0.5)
    residuals = parts - parts.mean(axis=1, keepdims=True) - np.outer(parts @ _SLOPE, _SLOPE)
    is_hollow = parts[:, _PARTS // 4 : -_PARTS // 4].sum(axis=1) == 0
    is_steep = tilt > np.maximum(_STEEP, 1 / np.sqrt(total))  # and by two standard errors
    return (
        (total > fullest)
        | is_hollow
        | is_steep
        | (np.square(residuals).sum(axis=1) * _PARTS > _UNEVEN * total)
    )


def bins_of(
    lower: Array, upper: Array, below: Array, fullest: float, steps: Array | None
) -> tuple[Array, Array, Array]:
    """The ends and counts of the `runs`. A value that is alone in its run stays exact.

    Exact values get no cell of their own, so a run of them reaches a little way into the gaps beside it.
    """
    cuts = runs(lower, upper, below, fullest, steps)
    if 1 < fullest <= _FEW and len(cuts) > _ROUGH * below[-1] / fullest:
        cuts = runs(lower, upper, below, fullest / _FINER, steps)
    low, high, cells = lower[cuts[:-1]], upper[cuts[1:] - 1], np.diff(cuts)
    reach = _REACH * (high - low) / np.maximum(cells - 1, 1)
    between = np.concatenate([[-np.inf], (high[:-1] + low[1:]) / 2, [np.inf]])
    low = np.where(upper[cuts[:-1]] > low, low, np.maximum(low - reach, between[:-1]))
    high = np.where(lower[cuts[1:] - 1] < high, high, np.minimum(high + reach, between[1:]))
    return low, high, np.diff(below[cuts])
