"""Rows sorted into the strata that the sketch takes."""

import itertools
from typing import Any

import numpy as np

from unmix.data.sketch import Stratum
from unmix.numerics.arrays import Array

_MOST_COMBINATIONS = 4_000_000
_FEW_WIDTHS = 8
_FEW_COUNTS = 256
_SAMPLED = 4096
_MANY_ROWS = 50_000
_RUNS = 8
_STRAYS = 20  # at each end, which must not stretch the runs


def strata_of(start: Array, width: Array, side: Array, counts: Array) -> list[Stratum]:
    """Strata in which rows are all exact, all open one way, or all bounded, and errors all 0 or none.

    Any column may hold one value for all rows.
    """
    start = np.broadcast_to(start, np.broadcast_shapes(start.shape, width.shape, side.shape, counts.shape))
    informative = np.isfinite(start)  # an interval may cover the kernel's whole support
    is_bounded = (width > 0) & (width < np.inf)
    kinds = [width == 0, width == np.inf, width == -np.inf, is_bounded]
    if is_bounded.any():
        # Equal bins differ in their last digits.
        mantissa, exponent = np.frexp(np.where(is_bounded, width, 1.0))
        width = np.where(is_bounded, np.ldexp(np.round(mantissa, 10), exponent), width)
        if len(widths := few_values(width[is_bounded], _FEW_WIDTHS)):
            kinds[-1:] = [width == value for value in widths]
    strata = []
    for kind, has_side in itertools.product(kinds, (side > 0, side == 0)):
        if kind.any() and has_side.any() and (rows := kind & informative & has_side).any():
            columns = [start, counts, side, width]
            columns = columns if rows.all() else [_rows_of(column, rows) for column in columns]
            strata += _divided(_sorted(*columns))
    return strata


def _rows_of(column: Array, rows: Any) -> Array:
    return column if len(column) == 1 else column[rows]


def few_values(column: Array, most: float) -> Array:
    """The distinct values, or none if there are more than `most`. A sample often shows that sooner."""
    sample = column[:: 1 + len(column) // _SAMPLED]
    found = len(np.unique(sample))
    if found > most or found > max(_SAMPLED / 2, 0.99 * len(sample)):
        return np.empty(0)
    distinct = np.unique(column)
    return distinct if len(distinct) <= most else np.empty(0)


def _sorted(x: Array, counts: Array, side: Array, width: Array) -> Stratum:
    """Sort the rows, and merge those that are equal if that can be done in one table."""
    columns, distinct, room = (x, side, width), [], float(max(_MOST_COMBINATIONS, len(x)))
    for column in columns:
        distinct.append(few_values(column, room))
        if len(distinct[-1]) in (0, len(x)):
            order = np.argsort(x)
            return Stratum(x[order], *(_rows_of(other, order) for other in (counts, side, width)))
        room /= len(distinct[-1])
    shape = tuple(map(len, distinct))
    places = [
        np.searchsorted(values, column) if len(values) > 1 else 0
        for values, column in zip(distinct, columns, strict=True)
    ]
    cells, counts, _ = np.broadcast_arrays(np.ravel_multi_index(places, shape), counts, x)
    totals = np.bincount(cells, counts)
    held = np.flatnonzero(totals)
    x, side, width = (
        values[place] for values, place in zip(distinct, np.unravel_index(held, shape), strict=True)
    )
    return Stratum(x, totals[held].astype(float), side, width)


def _divided(stratum: Stratum) -> list[Stratum]:
    """Cut many rows that vary along two axes into runs, which the sketch's first panels then follow.

    Panels over two axes are dear to make, and each chain would halve its way down to these by itself.
    Where x takes few values, as counts do, each gets a run of its own, which needs only one axis.
    """
    x = stratum.x
    if len(x) < _MANY_ROWS or len(stratum.side) == len(stratum.width) == 1:
        return [stratum]
    edges = np.flatnonzero(x[1:] != x[:-1]) + 1
    if len(edges) >= _FEW_COUNTS:
        edges = np.unique(np.searchsorted(x, np.linspace(x[_STRAYS], x[-_STRAYS], _RUNS + 1)[1:-1], "right"))
    return [
        Stratum(*(_rows_of(column, slice(first, last)) for column in vars(stratum).values()))
        for first, last in itertools.pairwise([0, *edges, len(x)])
        if first < last
    ]
