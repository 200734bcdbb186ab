"""Limits of truncation and censoring, moved to the edges of the cells that values were rounded to."""

import math
from dataclasses import replace

import numpy as np

from unmix.data.observations import Observations
from unmix.families.interface import Kernel

_SLACK = 0.02  # of a rounding step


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
    below, above = ~is_exact & (kernel.to_working(lower) == -np.inf), upper == np.inf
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
