"""Splits rows where no smooth process could follow them: at wide empty gaps, and at heaps on one value."""

import math
from typing import NamedTuple

import numpy as np

from unmix.inference.latent.rows import Rows

_GAP = 0.8  # an empty gap is wide if it is this many times the longest stretch of data
_CHANCE = 1e-4  # and if evenly scattered rows would so seldom leave it
_MOST = 30  # gaps, and heaps
_HEAP = 8  # a heap has this many rows, and this many times its neighbours' average
_LEAST_DISTINCT = 4  # values that a stretch needs to have a shape


class Lump(NamedTuple):
    """A few rows, or many on one value, that a single normal cell stands for."""

    rows: Rows
    place: float
    sd: float


def split(rows: Rows) -> tuple[list[Rows], list[Lump]]:
    """Stretches of rows that each have a shape, and the lumps between them. Most data are one stretch."""
    heaps = _heaps(rows)
    lumps = [Lump(rows.take([row]), rows.values[row], rows.reach[row] / 2) for row in np.flatnonzero(heaps)]
    if heaps.all():
        return [], lumps
    rest = rows.take(~heaps) if heaps.any() else rows
    cuts, gaps = _wide_gaps(rest)
    stretches = []
    for index, (start, stop) in enumerate(zip([0, *cuts], [*cuts, len(rest.values)], strict=True)):
        piece = rest.take(slice(start, stop))
        if stop - start >= _LEAST_DISTINCT or not (cuts or lumps):
            stretches.append(piece)
            continue
        count, room = piece.weights.sum(), min(gaps[max(index - 1, 0) : index + 1], default=0.0)
        place = np.average(piece.values, weights=piece.weights)
        sd = max(np.ptp(piece.values) / 2, piece.reach.max() / 2, piece.errors.min(), 0.1 * room / count)
        lumps.append(Lump(piece, place, sd or np.ptp(rows.values) / 2))
    return stretches, lumps


def _heaps(rows: Rows) -> np.ndarray:
    heaps = np.zeros(len(rows.values), bool)
    if rows.errors.any() or rows.weights.max() < _HEAP:
        return heaps
    if len(heaps) == 2:  # two rounded values say nothing of a shape
        return rows.reach > 0
    around = [np.convolve(values, [1, 1, 0, 1, 1])[2:-2] for values in (rows.weights, np.ones(len(heaps)))]
    heights = rows.weights * around[1] / around[0]
    tallest = np.argsort(-heights)[:_MOST]
    heaps[tallest] = heights[tallest] >= _HEAP
    return heaps


def _wide_gaps(rows: Rows) -> tuple[list[int], list[float]]:
    """Where to cut, and the gap at each cut: as many of the widest gaps as are all wide."""
    slack = rows.reach + 2 * rows.errors
    lower = np.minimum.accumulate((rows.values - slack)[::-1])[::-1]
    upper = np.maximum.accumulate(rows.values + slack)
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
