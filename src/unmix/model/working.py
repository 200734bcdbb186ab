"""Observations on a kernel's working scale, as sorted strata."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unmix.base.observations import Array, Observations
from unmix.base.rounding import MOST_CELLS, rounding_cells, spread_floor, tally
from unmix.base.sketch import Stratum
from unmix.model.kernels.interface import Kernel, Link

_MOST_COMBINATIONS = 4_000_000
_FEW_WIDTHS = 8
_FEW_COUNTS = 256
_SAMPLED = 4096
_MANY_ROWS = 50_000
_RUNS = 8
_STRAYS = 20  # at each end, which must not stretch the runs
_FEW_CELLS = 5  # fewer tied values with errors are taken for repeats
_SLACK = 0.02  # of a rounding step
_CERTAIN = 200.0  # stands for the infinite log rate or log odds of a mean of 0 or 1


@dataclass(frozen=True)
class WorkingRows:
    """`floor` is the least spread that ties allow. `rounded` is the step of the cells that values were
    read as, which is NaN if they were uneven and 0 if values were read as exact."""

    strata: list[Stratum]
    floor: float
    rounded: float


def to_working(kernel: Kernel, values: Array) -> Array:
    if not kernel.on_log_scale:
        return values
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(values, 0))


def working_location(kernel: Kernel, value: float) -> float:
    """The location at which a component's mean, or median if that is its natural centre, is `value`."""
    if kernel.link == Link.SHIFT:
        return float(to_working(kernel, np.array(value)))
    if value == 0 or (value == 1 and kernel.link == Link.LOG_ODDS):
        return _CERTAIN if value else -_CERTAIN
    return math.log(value) - (math.log1p(-value) if kernel.link == Link.LOG_ODDS else 0.0)


def working_side(kernel: Kernel, rows: Observations) -> Array:
    """Each row's side value on the working scale, or one value for all."""
    if rows.side is None:
        return np.full(1, 0.0 if kernel.link == Link.SHIFT else 1.0)
    if not kernel.on_log_scale:
        return rows.side
    return rows.side / (rows.values if rows.all_exact else np.where(rows.lower > 0, rows.values, rows.upper))


def working_ends(kernel: Kernel, lower: Array, upper: Array) -> tuple[Array, Array]:
    """A start and a width, as `Stratum` has them, for rows that include both their ends."""
    is_exact = lower == upper
    if kernel.link != Link.SHIFT:
        lower = np.where(is_exact, lower, np.where(lower > 0, np.ceil(lower) - 1, -np.inf))
        upper = np.floor(upper)
    lower, upper = to_working(kernel, lower), to_working(kernel, upper)
    is_below = lower == -np.inf
    with np.errstate(invalid="ignore"):
        return np.where(is_below, upper, lower), np.where(
            is_below, -np.inf, np.where(is_exact, 0, upper - lower)
        )


def working_rows(
    rows: Observations,
    kernel: Kernel,
    truncated: tuple[float, float] | None,
    rounded: float | None,
    known_spread: float | None,
) -> WorkingRows:
    """Sort and group the rows. `rounded` is the rounding step, 0 for none, or None to read it from ties."""
    if rounded is None and known_spread is None and kernel.link == Link.SHIFT:
        rounded = _step_beyond_errors(rows)
    working = _within_limits(rows, kernel, truncated, rounded, known_spread)
    moved, limits = at_cell_edges(rows, kernel, truncated, working.rounded)
    if moved is rows and limits == truncated:
        return working
    return _within_limits(moved, kernel, limits, working.rounded, known_spread)


def at_cell_edges(
    rows: Observations, kernel: Kernel, truncated: tuple[float, float] | None, step: float
) -> tuple[Observations, tuple[float, float] | None]:
    """Rows rounded to `step` and their truncation, with no limit left inside a rounding cell.

    A limit may have applied before rounding or after it, so nobody knows how much of the cell that it
    cuts lies on each side. With that cell wholly beyond the limit, the likelihood is right either way.
    """
    if not (step > 0 and (rows.lower == rows.upper).any()):
        return rows, truncated
    rows = rows if rows.all_exact else _censored_at_cells(rows, kernel, step)
    if truncated is None:
        return rows, None
    is_exact = rows.lower == rows.upper
    low, high = _whole_cells(rows.select(is_exact), truncated, step)
    is_inside = (rows.lower >= low) & (rows.upper <= high)
    if (low, high) == truncated or not (is_inside | is_exact).all():
        return rows, truncated
    return rows.select(is_inside), (low, high)


def _step_beyond_errors(rows: Observations) -> float | None:
    """The step of tied values, if it is so coarse that their errors would not hide it."""
    if not rows.all_exact or rows.side is None or len(_few_values(rows.lower, MOST_CELLS)) < _FEW_CELLS:
        return None
    cells = rounding_cells(*_tallied(rows))
    return cells.step if cells and cells.step and 0 < np.median(rows.side) < cells.step / 2 else None


def _whole_cells(rows: Observations, limits: tuple[float, float], step: float) -> tuple[float, float]:
    """Limits around exact rows, each moved inwards to the edge of a rounding cell.

    One far from every row stays, and both do if too few rows or cells would be left between them.
    """
    (low, high), first, last = limits, rows.lower.min() - step / 2, rows.lower.max() + step / 2
    if abs(first - low) < step:
        low = first if first - low > -_SLACK * step else first + step
    if abs(high - last) < step:
        high = last if high - last > -_SLACK * step else last - step
    whole = rows.select((rows.lower > low) & (rows.lower < high))
    is_enough = 2 * whole.n >= rows.n and np.ptp(whole.lower) > 1.5 * step
    return (float(low), float(high)) if is_enough else limits


def _censored_at_cells(rows: Observations, kernel: Kernel, step: float) -> Observations:
    """The rows with a detection limit, or an end of the study, moved to a cell's edge."""
    lower, upper = rows.lower, rows.upper
    is_exact = lower == upper
    below, above = ~is_exact & (to_working(kernel, lower) == -np.inf), upper == np.inf
    lows, highs = np.unique(upper[below]), np.unique(lower[above])
    limits = (lows[0] if len(lows) == 1 else -math.inf, highs[0] if len(highs) == 1 else math.inf)
    low, high = _whole_cells(rows.select(is_exact), limits, step)
    if (low, high) == limits:
        return rows
    below = (below | (is_exact & (upper < low))) & (low != limits[0])
    above = (above | (is_exact & (lower > high))) & (high != limits[1])
    return replace(
        rows,
        lower=np.select([below, above], [-np.inf, high], lower),
        upper=np.select([below, above], [low, np.inf], upper),
    )


def _within_limits(
    rows: Observations,
    kernel: Kernel,
    truncated: tuple[float, float] | None,
    rounded: float | None,
    known_spread: float | None,
) -> WorkingRows:
    limits = truncated or (-math.inf, math.inf)
    is_plain = kernel.link == Link.SHIFT and rows.side is None and not rounded
    strata: list[Stratum] = []
    floor, step = 0.0, rounded or 0.0
    other = rows
    if is_plain and (rows.all_exact or (rows.lower == rows.upper).any()):
        exact = rows if rows.all_exact else rows.select(rows.lower == rows.upper)
        strata, floor, step = _plain_strata(exact, kernel, limits, rounded is None, known_spread)
        other = (
            rows.select(rows.lower != rows.upper) if not rows.all_exact else replace(rows, lower=np.empty(0))
        )
    if len(other.lower):
        counts = np.ones(1) if other.counts is None else other.counts
        lower, upper = other.lower, other.upper
        if rounded:
            half = np.where(lower == upper, rounded / 2, 0.0)
            lower, upper = lower - half, upper + half
        strata += _grouped(*_clipped_ends(kernel, lower, upper, limits), working_side(kernel, other), counts)
        if kernel.link == Link.SHIFT and other.side is not None and not other.side.all():
            sure = other.select((other.side == 0) & (lower == upper))
            if len(sure.lower):
                floor = spread_floor(*_tallied(replace(sure, lower=to_working(kernel, sure.lower))))
    if truncated is not None:
        start, width = working_ends(kernel, *np.array(truncated)[:, np.newaxis])
        if np.isfinite(start[0]):  # each row's density is divided by its chance of being seen
            side = working_side(kernel, rows)
            counts = (
                np.full(1, float(rows.n))
                if len(side) == 1
                else np.ones(1)
                if rows.counts is None
                else rows.counts
            )
            strata += _grouped(start, width, side, -counts)
    return WorkingRows(strata, floor, step)


def _clipped_ends(
    kernel: Kernel, lower: Array, upper: Array, limits: tuple[float, float]
) -> tuple[Array, Array]:
    if upper is lower:
        return to_working(kernel, lower), np.zeros(1)
    return working_ends(kernel, np.maximum(lower, limits[0]), np.minimum(upper, limits[1]))


def _tallied(rows: Observations) -> tuple[Array, Array | None]:
    if rows.counts is None:
        return tally(np.sort(rows.lower))
    order = np.argsort(rows.lower)
    return tally(rows.lower[order], rows.counts[order])


def _plain_strata(
    rows: Observations,
    kernel: Kernel,
    limits: tuple[float, float],
    read_ties: bool,
    known_spread: float | None,
) -> tuple[list[Stratum], float, float]:
    """Strata, a floor and a rounding step for exact values that have no side."""
    values, counts = _tallied(rows)
    cells = rounding_cells(values, counts) if read_ties and rows.condensed is None else None
    if cells is not None and counts is not None:
        start, width = _clipped_ends(kernel, cells.lower, cells.upper, limits)
        # A known spread cannot collapse. It needs cells only where their own variance would be noticed,
        # and values many spreads apart are populations rather than steps.
        blur = np.median(np.abs(width)) ** 2 / 12
        if known_spread is None or (
            cells.step and rows.n * blur**2 > known_spread**4 and blur < 3 * known_spread**2
        ):
            return _grouped(start, width, np.zeros(1), counts), 0.0, cells.step or math.nan
    if kernel.on_log_scale:
        np.log(values, out=values)
    floor = 0.0
    if known_spread is None:
        floor = spread_floor(values, counts) if rows.condensed is None else rows.condensed.floor
    return [Stratum(values) if counts is None else Stratum(values, counts)], floor, 0.0


def _grouped(start: Array, width: Array, side: Array, counts: Array) -> list[Stratum]:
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
        if len(widths := _few_values(width[is_bounded], _FEW_WIDTHS)):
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


def _few_values(column: Array, most: float) -> Array:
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
        distinct.append(_few_values(column, room))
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
