"""A column's rows as the likelihood reads them: exact or rounded, within any limits, and in strata."""

import math
from dataclasses import dataclass, replace

import numpy as np

from unmix.data.cell_edges import at_cell_edges
from unmix.data.observations import Observations
from unmix.data.rounding import MOST_CELLS, rounding_cells, spread_floor, tally
from unmix.data.sketch import Stratum
from unmix.data.strata import few_values, strata_of
from unmix.data.working import working_ends, working_side
from unmix.families.interface import Kernel, Link
from unmix.numerics.arrays import Array

_FEW_CELLS = 5  # fewer tied values with errors are taken for repeats


@dataclass(frozen=True)
class WorkingRows:
    """`floor` is the least spread that ties allow. `rounded` is the step of the cells that values were
    read as, which is NaN if they were uneven and 0 if values were read as exact."""

    strata: list[Stratum]
    floor: float
    rounded: float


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


def _step_beyond_errors(rows: Observations) -> float | None:
    """The step of tied values, if it is so coarse that their errors would not hide it."""
    if not rows.all_exact or rows.side is None or len(few_values(rows.lower, MOST_CELLS)) < _FEW_CELLS:
        return None
    cells = rounding_cells(*_tallied(rows))
    return cells.step if cells and cells.step and 0 < np.median(rows.side) < cells.step / 2 else None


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
        strata += strata_of(*_clipped_ends(kernel, lower, upper, limits), working_side(kernel, other), counts)
        if kernel.link == Link.SHIFT and other.side is not None and not other.side.all():
            sure = other.select((other.side == 0) & (lower == upper))
            if len(sure.lower):
                floor = spread_floor(*_tallied(replace(sure, lower=kernel.to_working(sure.lower))))
    if truncated is not None:
        start, width = working_ends(kernel, *np.array(truncated)[:, np.newaxis])
        if np.isfinite(start[0]):  # each row's density is divided by its chance of being seen
            side = working_side(kernel, rows)
            each = np.ones(1) if rows.counts is None else rows.counts
            counts = np.full(1, float(rows.n)) if len(side) == 1 else each
            strata += strata_of(start, width, side, -counts)
    return WorkingRows(strata, floor, step)


def _clipped_ends(
    kernel: Kernel, lower: Array, upper: Array, limits: tuple[float, float]
) -> tuple[Array, Array]:
    if upper is lower:
        return kernel.to_working(lower), np.zeros(1)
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
            return strata_of(start, width, np.zeros(1), counts), 0.0, cells.step or math.nan
    if kernel.on_log_scale:
        np.log(values, out=values)
    floor = 0.0
    if known_spread is None:
        floor = spread_floor(values, counts) if rows.condensed is None else rows.condensed.floor
    return [Stratum(values) if counts is None else Stratum(values, counts)], floor, 0.0
