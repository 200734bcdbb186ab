"""Each row by itself on a problem's standard scale, and which rows the grouped ones stand for."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmix.data.observations import Observations
from unmix.data.problem import Problem
from unmix.data.rounding import rounding_cells
from unmix.data.rows import GroupedRows
from unmix.data.working import working_ends, working_side
from unmix.families.interface import Link
from unmix.numerics.arrays import Array

Indices = NDArray[np.intp]

_ROUNDING = 1e-12  # shares of the rows that differ by less are the same


def standard_rows(rows: Observations, problem: Problem, truncated: tuple[float, float] | None) -> GroupedRows:
    """The rows in their own order. Values that were rounded become intervals."""
    kernel, lower, upper = problem.kernel, rows.lower, rows.upper
    if problem.rounded:
        lower, upper = cell_ends(rows, None if math.isnan(problem.rounded) else problem.rounded)
    if upper is lower:
        lower = upper = kernel.to_working(lower)
    else:
        low, high = truncated or (-math.inf, math.inf)
        start, width = working_ends(kernel, np.maximum(lower, low), np.minimum(upper, high))
        is_open = ~np.isfinite(start)
        start, width = np.where(is_open, 0.0, start), np.where(is_open, 0.0, width)
        lower = np.where(is_open, -np.inf, start + np.minimum(width, 0))
        upper = np.where(is_open, np.inf, start + np.maximum(width, 0))
    side = working_side(kernel, rows)
    if kernel.link == Link.SHIFT:
        lower, upper = ((end - problem.centre) / problem.unit for end in (lower, upper))
        side = side / problem.unit
    counts = np.ones(len(lower)) if rows.counts is None else rows.counts
    return GroupedRows(lower, upper, np.broadcast_to(side, len(lower)), counts)


def cell_ends(rows: Observations, step: float | None) -> tuple[Array, Array]:
    """The rows' ends, with each exact value widened to a cell of this `step`, or to any that ties show."""
    is_exact = rows.lower == rows.upper
    half = is_exact * (step or 0.0) / 2
    lower, upper = rows.lower - half, rows.upper + half
    if step is None:
        values, place = np.unique(lower[is_exact], return_inverse=True)
        counts = np.bincount(place, None if rows.counts is None else rows.counts[is_exact]).astype(float)
        if cells := rounding_cells(values, counts):
            lower[is_exact], upper[is_exact] = cells.lower[place], cells.upper[place]
    return lower, upper


def kept_places(rows: Observations) -> Indices:
    """The places among these rows of those that a result keeps."""
    return np.asarray(replace(rows, side=np.arange(float(len(rows.lower)))).kept().side, np.intp)


def grouped_by(groups: GroupedRows, rows: GroupedRows, labels: Indices) -> tuple[Indices, Indices, Array]:
    """Share out each group's count among the labels of its rows, as `cross_tally` of labels and groups.

    Groups are runs of rows that are open on the same side and have like errors. So rows and groups are paired
    in order, by their cumulative counts, which keeps every group's count however the groups were made.
    """
    kinds = np.column_stack([_openness(groups), groups.side])
    _, classes = np.unique(kinds, axis=0, return_inverse=True)
    classes, own, counts = classes.ravel(), np.zeros(len(labels), np.intp), rows.counts
    order, middle = np.lexsort((groups.middle, classes)), rows.middle
    if classes.any():
        ranked = np.lexsort((rows.side, _openness(rows)))
        below = _shares_below(counts[ranked]) - counts[ranked] / (2 * counts.sum())
        own[ranked] = np.searchsorted(_shares_below(np.bincount(classes, groups.counts))[:-1], below)
    else:  # it is quicker to try the plain bins first
        place = order[np.searchsorted(groups.upper[order][:-1] / 2 + groups.lower[order][1:] / 2, middle)]
        if np.allclose(np.bincount(place, counts, len(order)), groups.counts, rtol=_ROUNDING, atol=0):
            return cross_tally(labels, place, counts)
    shuffled = np.random.default_rng(0).permutation(len(own))  # so that no label gets the lowest of ties
    ranked = shuffled[np.lexsort((middle[shuffled], own[shuffled]))]
    of_rows, of_groups = _shares_below(counts[ranked]), _shares_below(groups.counts[order])
    ends = np.union1d(of_rows, of_groups)
    parts = np.diff(ends, prepend=0.0)
    inside, parts = (ends - parts / 2)[parts > _ROUNDING], parts[parts > _ROUNDING]
    row, place = ranked[np.searchsorted(of_rows, inside)], order[np.searchsorted(of_groups, inside)]
    return cross_tally(labels[row], place, parts * counts.sum())


def _shares_below(counts: NDArray[Any]) -> Array:
    below = np.cumsum(counts)
    return below / below[-1]


def _openness(rows: GroupedRows) -> NDArray[np.int8]:
    return (rows.upper == np.inf).astype(np.int8) - (rows.lower == -np.inf)


def cross_tally(first: Indices, second: Indices, counts: Array) -> tuple[Indices, Indices, Array]:
    """The pairs that occur, in order, and the total count of each."""
    width = int(second.max()) + 1
    keys = first * width + second
    if (int(first.max()) + 1) * width > 4 * len(keys):
        cells, which = np.unique(keys, return_inverse=True)
        return cells // width, cells % width, np.bincount(which, counts).astype(float)
    totals = np.bincount(keys, counts).astype(float)
    cells = np.flatnonzero(totals)
    return cells // width, cells % width, totals[cells]
