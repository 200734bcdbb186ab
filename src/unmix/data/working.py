"""From the user's units to a kernel's working scale."""

import math

import numpy as np

from unmix.data.observations import Observations
from unmix.families.interface import Kernel, Link
from unmix.numerics.arrays import Array

_CERTAIN = 200.0  # stands for the infinite log rate or log odds of a mean of 0 or 1


def working_location(kernel: Kernel, value: float) -> float:
    """The location at which a component's mean, or median if that is its natural centre, is `value`."""
    if kernel.link == Link.SHIFT:
        return float(kernel.to_working(np.array(value)))
    if value == 0 or (value == 1 and kernel.link == Link.LOG_ODDS):
        return _CERTAIN if value else -_CERTAIN
    return math.log(value) - (math.log1p(-value) if kernel.link == Link.LOG_ODDS else 0.0)


def working_side(kernel: Kernel, rows: Observations) -> Array:
    """Each row's side value on the working scale, or one value for all."""
    if rows.side is None:
        return np.full(1, 0.0 if kernel.link == Link.SHIFT else 1.0)
    if not kernel.on_log_scale:
        return rows.side * np.exp(kernel.log_slope(kernel.to_working(rows.values)))
    if kernel.error_scale:
        return rows.side / kernel.error_scale
    return rows.side / (rows.values if rows.all_exact else np.where(rows.lower > 0, rows.values, rows.upper))


def working_ends(kernel: Kernel, lower: Array, upper: Array) -> tuple[Array, Array]:
    """A start and a width, as `Stratum` has them, for rows that include both their ends."""
    is_exact = lower == upper
    if kernel.link != Link.SHIFT:
        lower = np.where(is_exact, lower, np.where(lower > 0, np.ceil(lower) - 1, -np.inf))
        upper = np.floor(upper)
    lower, upper = kernel.to_working(lower), kernel.to_working(upper)
    is_below = lower == -np.inf
    with np.errstate(invalid="ignore"):
        return np.where(is_below, upper, lower), np.where(
            is_below, -np.inf, np.where(is_exact, 0, upper - lower)
        )
