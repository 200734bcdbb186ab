"""Splits rows where no smooth process could follow them: at wide empty gaps, and at heaps on one value."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.latent.rows import WeightedRows
from unmix.numerics.arrays import Array

_GAP = 0.8  # an empty gap is wide if it is this many times the longest segment of data
_CHANCE = 1e-4  # and if evenly scattered rows would so seldom leave it
_MOAT = 2.5  # a tight group stands apart if gaps this many times its width surround it
_GROUP = 20  # and it has this many values
_MOST = 30  # gaps, and heaps
_HEAP = 8  # a heap has this many rows, and this many times its neighbours' average
_HEAP_SHARE = 0.05  # of all rows; smaller heaps are mostly favourite digits, and are smoothed over
_LEAST_DISTINCT = 4  # values that a segment needs to have a shape


class SingleCell(NamedTuple):
    """A few rows, or many on one value, that a single normal cell stands for."""

    rows: WeightedRows
    place: float
    sd: float


def split(rows: WeightedRows) -> tuple[list[WeightedRows], list[SingleCell]]:
    """Segments of rows that each have a shape, and the single cells between them. Most data have one."""
    heaps = _heaps(rows)
    # A heap's cell stays within its interval at every level of noise.
    singles = [
        SingleCell(rows.take([row]), rows.values[row], rows.reach[row] / 8) for row in np.flatnonzero(heaps)
    ]
    if heaps.all():
        return [], singles
    rest = rows.take(~heaps) if heaps.any() else rows
    cuts, gaps = _wide_gaps(rest)
    segments = []
    for index, (start, stop) in enumerate(zip([0, *cuts], [*cuts, len(rest.values)], strict=True)):
        for piece in _tight_groups(rest.take(slice(start, stop))):
            if len(piece.values) >= _LEAST_DISTINCT or len(piece.values) == len(rows.values):
                segments.append(piece)
                continue
            room = min(gaps[max(index - 1, 0) : index + 1], default=0.0)
            sd = max(np.ptp(piece.values) / 2, piece.reach.max() / 2, piece.errors.min())
            sd = max(sd, 0.1 * room / piece.weights.sum()) or np.ptp(rows.values) / 2
            singles.append(SingleCell(piece, np.average(piece.values, weights=piece.weights), sd))
    return segments, singles


def _heaps(rows: WeightedRows) -> NDArray[np.bool_]:
    heaps = np.zeros(len(rows.values), bool)
    if rows.errors.any() or rows.weights.max() < _HEAP:
        return heaps
    if len(heaps) == 2:  # two rounded values say nothing of a shape
        return rows.reach > 0
    around = [np.convolve(values, [1, 0, 1])[1:-1] for values in (rows.weights, np.ones(len(heaps)))]
    heights = rows.weights * around[1] / around[0]
    tallest = np.argsort(-heights)[:_MOST]
    heaps[tallest] = (heights[tallest] >= _HEAP) & (rows.weights[tallest] >= _HEAP_SHARE * rows.weights.sum())
    return heaps


def _extents(rows: WeightedRows) -> tuple[Array, Array]:
    """How low the rows from each one on may truly lie, and how high the rows up to it."""
    slack = rows.reach + 2 * rows.errors
    if not slack.any():
        return rows.values, rows.values
    lowest = np.minimum.accumulate((rows.values - slack)[::-1])[::-1]
    return lowest, np.maximum.accumulate(rows.values + slack)


def _wide_gaps(rows: WeightedRows) -> tuple[list[int], list[float]]:
    """Where to cut, and the gap at each cut: as many of the widest gaps as are all wide."""
    lower, upper = _extents(rows)
    gaps = lower[1:] - upper[:-1]
    widest = np.argpartition(-gaps, _MOST)[:_MOST] if len(gaps) > _MOST else np.arange(len(gaps))
    widest = widest[np.argsort(-gaps[widest])]
    ends = np.append(0, np.cumsum(rows.weights))
    for number in range(len(widest), 0, -1):
        gap, cuts = gaps[widest[number - 1]], np.sort(widest[:number]) + 1
        starts, stops = np.append(0, cuts), np.append(cuts, len(lower))
        longest = np.max(upper[stops - 1] - lower[starts])
        heaviest = np.max(ends[stops] - ends[starts])
        if gap > _GAP * longest > 0 and (heaviest - 2) * math.log1p(gap / longest) > -math.log(_CHANCE):
            return cuts.tolist(), gaps[cuts - 1].tolist()
    return [], []


def _tight_groups(rows: WeightedRows) -> list[WeightedRows]:
    """The groups that stand apart on their own small scale, and then all the other rows."""
    count = len(rows.values)
    if count <= _GROUP:
        return [rows]
    lower, upper = _extents(rows)
    gaps = np.concatenate([[np.inf], lower[1:] - upper[:-1], [np.inf]])
    moats = _MOAT * (upper[_GROUP - 1 :] - lower[: 1 - _GROUP])
    stops = np.flatnonzero(gaps[_GROUP:] > moats) + _GROUP
    groups, left = [], np.ones(count, bool)
    for start in np.flatnonzero(gaps[:-_GROUP] > moats)[:_MOST]:
        ends = stops[(stops >= start + _GROUP) & (stops - start < count)]
        ends = ends[np.minimum(gaps[start], gaps[ends]) > _MOAT * (upper[ends - 1] - lower[start])]
        if len(ends) and left[start : ends[0]].all():
            groups.append(rows.take(slice(start, ends[0])))
            left[start : ends[0]] = False
    return [*groups, *[rows.take(left)] * bool(left.any())] if groups else [rows]
